//! Versions, headers and statuses.

use super::*;
use crate::support::lambda::Lambda;

#[tokio::test]
async fn the_handshake_agrees_on_a_version_and_opens_no_session() {
    let world = World::new().await;
    let server = world.start().await;
    let same = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"].map(|version| (version, version));
    for (asked, agreed) in same.into_iter().chain([("2030-01-01", OLDER), (MODERN, OLDER)]) {
        let answer = server
            .post("/mcp", envelope("initialize", json!({"protocolVersion": asked})))
            .await;
        assert_has(
            &answer["result"],
            json!({"protocolVersion": agreed, "capabilities": {"tools": {}}}),
        );
        assert!(!answer.headers.contains_key("mcp-session-id"));
        assert_eq!(ask(&server, agreed, "ping", json!({})).await["result"], json!({}));
    }
    let notified = server
        .post("/mcp", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
        .await;
    assert_eq!((notified.status, notified.body), (202, json!("")));
    for method in ["GET", "DELETE"] {
        assert_eq!(Answer::to(server.request(method, "/mcp")).await.status, 405);
    }
}

#[tokio::test]
async fn only_modern_results_have_a_type_and_a_lifetime() {
    let world = World::new().await;
    let server = world.start().await;
    let marks = json!({"resultType": "complete", "ttlMs": 300_000, "cacheScope": "private"});
    for method in ["server/discover", "tools/list"] {
        assert_has(&ask(&server, MODERN, method, json!({})).await["result"], marks.clone());
    }
    let older = ask(&server, OLDER, "tools/list", json!({})).await;
    assert_eq!(
        older["result"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["tools"]
    );
}

#[tokio::test]
async fn a_request_that_breaks_its_versions_rules_is_refused() {
    let world = World::new().await;
    let server = world.start().await;
    let meta = |version: &str| json!({"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}});
    let no_capabilities = json!({"io.modelcontextprotocol/protocolVersion": MODERN});
    let report = "health-report";
    // The three headers, the body's method and `_meta`, and the status and code.
    let cases = [
        ([MODERN, "tools/call", report], "tools/call", meta(MODERN), (200, None)),
        (
            [MODERN, "tools/call", "=?base64?aGVhbHRoLXJlcG9ydA==?="],
            "tools/call",
            meta(MODERN),
            (200, None),
        ),
        (["", "", ""], "tools/call", json!({}), (200, None)),
        (
            [MODERN, "tools/call", "cost-analysis"],
            "tools/call",
            meta(MODERN),
            (400, Some(-32020)),
        ),
        (
            [MODERN, "tools/call", ""],
            "tools/call",
            meta(MODERN),
            (400, Some(-32020)),
        ),
        (
            [MODERN, "tools/list", report],
            "tools/call",
            meta(MODERN),
            (400, Some(-32020)),
        ),
        (
            [OLDER, "tools/list", ""],
            "tools/list",
            meta(MODERN),
            (400, Some(-32020)),
        ),
        (["", "tools/list", ""], "tools/list", meta(MODERN), (400, Some(-32020))),
        (
            ["2030-01-01", "tools/list", ""],
            "tools/list",
            meta("2030-01-01"),
            (400, Some(-32022)),
        ),
        (["1999-01-01", "", ""], "tools/list", json!({}), (400, Some(-32022))),
        ([MODERN, "tools/list", ""], "tools/list", json!({}), (400, Some(-32602))),
        (
            [MODERN, "tools/list", ""],
            "tools/list",
            no_capabilities,
            (400, Some(-32602)),
        ),
        ([MODERN, "ping", ""], "ping", meta(MODERN), (404, Some(-32601))),
        (
            [MODERN, "initialize", ""],
            "initialize",
            meta(MODERN),
            (404, Some(-32601)),
        ),
        ([OLDER, "", ""], "prompts/list", json!({}), (200, Some(-32601))),
    ];
    for (values, method, meta, expected) in cases {
        let headers = ["mcp-protocol-version", "mcp-method", "mcp-name"]
            .into_iter()
            .zip(values);
        let request = server
            .request("POST", "/mcp")
            .json(&envelope(method, json!({"name": report, "_meta": meta})));
        let given = headers.filter(|(_, value)| !value.is_empty());
        let answer = Answer::to(given.fold(request, |request, (name, value)| request.header(name, value))).await;
        assert_eq!(
            (answer.status, answer["error"]["code"].as_i64()),
            expected,
            "{values:?} {method} {answer:?}"
        );
        assert_eq!(answer["id"], 1);
    }
}

#[tokio::test]
async fn what_is_not_one_request_gets_400() {
    let world = World::new().await;
    let server = world.start().await;
    let bodies = [
        ("{", -32700),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, -32600),
        (r#"{"id":1,"method":"ping"}"#, -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
        (
            r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"health-report"}}"#,
            -32600,
        ),
    ];
    for (body, code) in bodies {
        assert_eq!(
            Answer::to(server.request("POST", "/mcp").body(body)).await.error(),
            (400, code),
            "{body}"
        );
    }
}

#[tokio::test]
async fn it_needs_a_key_and_the_switch() {
    let world = World::new().await.env("WAYPOST_ENABLED", "false");
    let server = world.start().await;
    for version in [MODERN, OLDER] {
        assert_eq!(
            ask(&server.nobody(), version, "tools/list", json!({})).await.status,
            401
        );
        let off = ask(&server, version, "tools/call", greeting_call()).await;
        assert_eq!(off.status, 503);
        assert_says(&off["error"]["message"], "waypost enable");
    }
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn a_foreign_origin_is_refused_even_with_a_key() {
    let world = World::new().await.env("WAYPOST_CORS_ORIGINS", "https://app.example");
    let server = world.start().await;
    for (origin, status) in [("https://other.example", 403), ("https://app.example", 200)] {
        let answer = Answer::to(request(&server, MODERN, "tools/list", json!({})).header("origin", origin)).await;
        assert_eq!(answer.status, status, "{origin}");
    }
}

/// Starts a call whose answer never ends, and hangs up once it is a stream. Returns a client of the same key.
async fn hang_up(world: &World, server: &Client) -> Client {
    world.provider.script("one", Script::halves());
    let (client, _) = server.issue(json!({"budget": {"usd": 1, "period": "day"}})).await;
    let response = request(&client, MODERN, "tools/call", greeting_call())
        .send()
        .await
        .unwrap();
    until("the provider is called", async || !world.provider.calls().is_empty()).await;
    drop(Frames::of(response).await.unwrap());
    until("the provider's connection closes", async || {
        world.provider.hang_ups() == 1
    })
    .await;
    client
}

async fn assert_cancelled_and_charged(client: &Client) {
    assert_eq!(
        column(&client.get("/api/a2a/tasks").await["tasks"], "state"),
        json!(["cancelled"])
    );
    let key = async || client.admin().get("/api/keys").await["keys"][0].clone();
    until("the hold is settled", async || picos(&key().await["held_usd"]) == 0).await;
    assert!(picos(&key().await["spent_usd"]) > 0);
}

#[tokio::test]
async fn a_client_that_hangs_up_cancels_its_call_and_pays_for_it() {
    let world = World::new().await;
    let server = world.start().await;
    assert_cancelled_and_charged(&hang_up(&world, &server).await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs DynamoDB"]
async fn on_lambda_that_cancel_is_stored_before_the_freeze() {
    let world = World::on(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    lambda
        .function
        .passes_on_hang_ups
        .store(true, std::sync::atomic::Ordering::SeqCst);
    let client = hang_up(&world, &lambda).await;
    lambda.recycle().await;
    assert_cancelled_and_charged(&client).await;
}
