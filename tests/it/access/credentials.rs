//! Keys, sessions, origins, and who may see what.

use futures_util::future::join_all;

use crate::on_both_stores;
use crate::support::client::{Answer, envelope};
use crate::support::*;

on_both_stores!(
    a_session_holds_on_every_instance_until_it_ends,
    guesses_are_counted_across_instances
);

#[tokio::test]
async fn a_key_is_taken_in_every_documented_form() {
    let world = World::new().await;
    let instance = world.start().await;
    let server = instance.nobody();
    let refused = Answer::to(server.request("POST", "/a2a").body("{")).await;
    assert_eq!(
        (refused.error(), &refused.headers["www-authenticate"]),
        ((401, -32600), &"Bearer".parse().unwrap())
    );
    for (name, value, status) in [
        ("authorization", format!("bEaReR  {CALLER_KEY}"), 200),
        ("authorization", CALLER_KEY.into(), 200),
        ("x-api-key", CALLER_KEY.into(), 200),
        ("authorization", "Bearer wrong".into(), 401),
        ("authorization", "Bearer".into(), 401),
        ("cookie", "auth_token=wps_made_up".into(), 401),
    ] {
        assert_eq!(
            Answer::to(server.request("GET", "/api/a2a/tasks").header(name, &value))
                .await
                .status,
            status,
            "{value}"
        );
    }
}

#[tokio::test]
async fn operator_routes_refuse_a_callers_key() {
    let world = World::new().await.env("REQUIRE_API_KEY", "false");
    let server = world.start().await;
    let document = server.get("/api/openapi/spec").await;
    let paths = document["paths"].as_object().unwrap();
    let operators = paths.iter().filter(|(path, _)| {
        ["/api/keys", "/api/settings", "/api/config", "/api/providers"]
            .iter()
            .any(|start| path.starts_with(start))
    });
    let routes: Vec<_> = operators
        .flat_map(|(path, methods)| {
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(move |method| (method.to_uppercase(), path))
        })
        .collect();
    assert_eq!(routes.len(), 19);
    for (method, path) in routes {
        assert_eq!(
            server.call(&method, path, json!({})).await.status,
            403,
            "{method} {path}"
        );
        assert_eq!(
            server.nobody().call(&method, path, json!({})).await.status,
            401,
            "{method} {path}"
        );
    }
    assert_eq!(server.nobody().send(json!({})).await["task"]["state"], "completed");
}

#[tokio::test]
async fn another_callers_task_does_not_exist() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = world.start().await;
    let ((id, _frames), (other, _)) = (
        server.stream(chat("Hi", json!({}))).await,
        server.issue(json!({})).await,
    );
    assert_eq!(
        other.rpc("tasks/get", json!({"taskId": id})).await.error(),
        (404, -32601)
    );
    assert_eq!(
        other.rpc("tasks/cancel", json!({"taskId": id})).await.error(),
        (404, -32603)
    );
    for method in [
        "GetTask",
        "CancelTask",
        "SubscribeToTask",
        "ListTaskPushNotificationConfigs",
    ] {
        assert_eq!(
            other.rpc(method, json!({"id": id, "taskId": id})).await.error(),
            (200, -32001),
            "{method}"
        );
    }
    assert_eq!(other.get(&format!("/api/a2a/tasks/{id}")).await.status, 404);
    assert_eq!(
        (
            &other.get("/api/a2a/tasks").await["total"],
            &server.admin().get("/api/a2a/tasks").await["total"]
        ),
        (&json!(0), &json!(1))
    );
    assert_eq!(
        server
            .admin()
            .post(&format!("/api/a2a/tasks/{id}/cancel"), json!({}))
            .await["task"]["state"],
        "cancelled"
    );
}

#[tokio::test]
async fn an_open_server_refuses_other_sites() {
    let world = World::new()
        .await
        .keyless()
        .env("WAYPOST_CORS_ORIGINS", "https://app.example/ , http://localhost:3000");
    let server = world.start().await;
    for (name, value, status) in [
        ("origin", "https://evil.example", 403),
        ("origin", "null", 403),
        ("origin", "http://localhost:3001", 403),
        ("host", "evil.example", 401),
        ("origin", "https://app.example", 200),
        ("origin", &server.url, 200),
        ("host", "[::1]:20128", 200),
    ] {
        let call = server
            .request("POST", "/a2a")
            .json(&envelope("message/send", chat("Hi", json!({}))));
        let answer = Answer::to(call.header(name, value)).await;
        assert_eq!(answer.status, status, "{value}");
    }
}

#[tokio::test]
async fn listed_origins_get_cors_on_preflights_errors_and_streams() {
    let world = World::new().await.env("WAYPOST_CORS_ORIGINS", "https://app.example");
    let server = world.start().await;
    let stream = || {
        server
            .request("POST", "/a2a")
            .json(&envelope("message/stream", chat("Hi", json!({}))))
    };
    for (origin, allowed) in [("https://app.example", true), ("https://evil.example", false)] {
        let preflight = server
            .nobody()
            .request("OPTIONS", "/a2a")
            .header("access-control-request-headers", "authorization");
        for (request, status) in [
            (preflight, 204),
            (server.nobody().request("POST", "/a2a"), 401),
            (stream(), 200),
        ] {
            let answer = Answer::to(request.header("origin", origin)).await;
            assert_eq!(
                (
                    answer.status,
                    answer
                        .headers
                        .get("access-control-allow-origin")
                        .is_some_and(|given| given == origin)
                ),
                (status, allowed)
            );
        }
    }
}

async fn a_session_holds_on_every_instance_until_it_ends(backend: Backend) {
    let world = World::on(backend).await;
    let (a, b) = (world.start().await, world.start().await);
    let log_in = async || a.nobody().post("/api/auth/login", json!({"password": ADMIN_KEY})).await;
    let (first, second) = (log_in().await, log_in().await);
    let cookie = first.headers["set-cookie"].to_str().unwrap();
    assert!(
        cookie.contains("HttpOnly; SameSite=Strict") && cookie.contains("Max-Age=43200"),
        "{cookie}"
    );
    let by_cookie = |method| {
        b.nobody()
            .request(method, "/api/settings")
            .header("cookie", format!("a=b; {}", cookie.split(';').next().unwrap()))
    };
    assert_eq!(Answer::to(by_cookie("PATCH")).await.status, 200);
    assert_eq!(
        Answer::to(by_cookie("PATCH").header("origin", "https://evil.example"))
            .await
            .status,
        403
    );

    let is_in = async |server: &Client, login: &Answer| {
        server.with_key(text(&login["token"])).get("/api/auth/status").await["authenticated"] == true
    };
    assert!(is_in(&b, &first).await);
    a.with_key(text(&first["token"]))
        .post("/api/auth/logout", json!({}))
        .await;
    assert!(!is_in(&b, &first).await && is_in(&b, &second).await);
    let world = world.env("WAYPOST_ADMIN_KEY", "another-admin-key-of-32-characters");
    assert!(!is_in(&*world.start().await, &second).await);
}

async fn guesses_are_counted_across_instances(backend: Backend) {
    let world = World::on(backend).await;
    let servers = [world.start().await, world.start().await];
    let guess = |n: usize, password| {
        Answer::to(
            servers[n % 2]
                .request("POST", "/api/auth/login")
                .header("x-forwarded-for", format!("10.0.0.{n}"))
                .json(&json!({"password": password})),
        )
    };
    let statuses: Vec<_> = join_all((0..12).map(|n| guess(n, "wrong")))
        .await
        .iter()
        .map(|answer| answer.status)
        .collect();
    assert_eq!(
        [401, 429].map(|status| statuses.iter().filter(|seen| **seen == status).count()),
        [5, 7]
    );
    let barred = guess(0, "wrong").await;
    assert_eq!(barred.status, 429);
    assert!((800..=900).contains(&barred.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
}

#[tokio::test]
async fn a_key_is_rotated_with_an_overlap_and_revoked_everywhere() {
    let world = World::new().await;
    let (a, b) = (world.start().await, world.start().await);
    let (old, id) = a.issue(json!({})).await;
    let task = old.send(json!({})).await;
    let rotate = async |body| {
        a.with_key(text(
            &a.admin().post(&format!("/api/keys/{id}/rotate"), body).await["key"],
        ))
    };
    let status = async |client: &Client| client.get("/api/a2a/tasks").await.status;
    let new = rotate(json!({})).await;
    assert_eq!(
        (status(&old).await, &new.task(text(&task["task"]["id"])).await["state"]),
        (200, &json!("completed"))
    );
    let newest = rotate(json!({"overlap_seconds": 0})).await;
    assert_eq!(
        [status(&old).await, status(&new).await, status(&newest).await],
        [401, 401, 200]
    );

    let (listed, secret) = (a.admin().get("/api/keys").await, newest.key.clone().unwrap());
    assert_has(
        &listed.body,
        json!({"keys": [{"id": id, "name": "test", "budget": null, "spent_usd": 0.00006}]}),
    );
    let stored = world.store().get("shared#0", &format!("key#{id}")).await.unwrap();
    assert!(!format!("{stored:?}{listed:?}").contains(&secret[20..]));

    assert_eq!(status(&b.with_key(&secret)).await, 200);
    assert_eq!(
        a.admin()
            .call("DELETE", &format!("/api/keys/{id}"), json!({}))
            .await
            .status,
        200
    );
    until("the other instance refuses it", async || {
        status(&b.with_key(&secret)).await == 401
    })
    .await;
}

#[tokio::test]
async fn the_switch_is_off_by_default_and_stored_for_every_instance() {
    let world = World::new().await.env("WAYPOST_ENABLED", "");
    let (a, b) = (world.start().await, world.start().await);
    let refused = b.rpc("no/such/method", json!({})).await;
    assert_eq!(refused.error(), (503, -32000));
    assert_says(&refused["error"]["message"], "waypost enable");
    assert_eq!(
        (
            b.post("/api/a2a/tasks", json!({})).await.status,
            b.get("/api/a2a/tasks").await.status
        ),
        (503, 200)
    );
    assert_eq!(
        a.admin()
            .call("PATCH", "/api/settings", json!({"a2aEnabled": true}))
            .await["a2aEnabled"],
        true
    );
    until("the other instance is on", async || {
        b.try_send(json!({})).await.status == 200
    })
    .await;
    assert_eq!(
        a.admin()
            .call("PATCH", "/api/settings", json!({"a2aEnabled": null}))
            .await["a2aEnabled"],
        false
    );
}
