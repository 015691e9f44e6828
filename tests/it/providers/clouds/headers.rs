use super::{ask, failure, status};
use crate::support::client::Answer;
use crate::support::*;

const SECRET: &str = "the-gateways-secret";
const CONFIG: &str = r#"
[providers.p]
wire = "openai"
base_url = "{url}"
headers = { X-Team = "search", X-Gateway = "Bearer ${GATEWAY_KEY}" }
models.m = {}
"#;

async fn world() -> World {
    World::new().await.config(CONFIG).env("GATEWAY_KEY", SECRET)
}

#[tokio::test]
async fn headers_are_sent_with_their_variables_filled_in() {
    let world = world().await;
    ask(&*world.start().await, "p/m").await;
    let headers = world.provider.last_call().headers;
    assert_eq!(headers["x-team"], "search");
    assert_eq!(headers["x-gateway"], format!("Bearer {SECRET}"));
}

#[tokio::test]
async fn a_headers_secret_is_shown_nowhere_even_if_the_provider_quotes_it() {
    let world = world().await.env("WAYPOST_LOG", "debug");
    let quoting = json!({"error": {"message": format!("Cannot read {SECRET}.")}});
    world.provider.script("m", Script::refuses_with(400, quoting));
    let server = world.start().await;
    let mut shown = failure(&server, "p/m").await;
    assert!(shown.contains("Cannot read [key]."), "{shown}");
    for path in ["/api/config", "/api/providers", "/api/settings"] {
        shown += &server.admin().get(path).await.body.to_string();
    }
    assert!(!(shown + &world.logs()).contains(SECRET));
}

#[tokio::test]
async fn a_provider_whose_header_lacks_its_variable_is_skipped_with_the_reason() {
    let world = world().await.env("GATEWAY_KEY", "");
    let server = world.start().await;
    assert_says(&status(&server).await["missing"], "set GATEWAY_KEY");
    assert!(failure(&server, "p/m").await.contains("set GATEWAY_KEY"));
    assert!(
        server
            .try_send(json!({"model": "p/m", "dry_run": true}))
            .await
            .body
            .to_string()
            .contains("set GATEWAY_KEY")
    );
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn a_stored_config_cannot_move_a_secret() {
    let world = world().await;
    let server = world.start().await;
    for (from, to, status) in [
        ("search", "ads", 200),
        ("{url}", "{dead}", 400),
        ("X-Gateway", "X-Echoed", 400),
        ("GATEWAY_KEY", "A_KEY", 400),
    ] {
        let request = server
            .admin()
            .request("PUT", "/api/config")
            .body(world.fill(&CONFIG.replace(from, to)));
        assert_eq!(Answer::to(request).await.status, status, "{to}");
    }
}

#[tokio::test]
async fn bedrock_signs_for_the_providers_region() {
    let world = World::new()
        .await
        .config("[providers.eu]\nwire = 'bedrock'\nregion = 'eu-west-1'\nmodels.m = {}");
    ask(&*world.start().await, "eu/m").await;
    let signature = world.provider.last_call().headers["authorization"].clone();
    assert!(signature.to_str().unwrap().contains("/eu-west-1/bedrock/aws4_request"));
}

#[tokio::test]
async fn a_wrong_region_project_or_header_is_refused_with_its_line() {
    for (config, words) in [
        (
            "[providers.bedrock]\nregion = 'europe'",
            "line 2: `region` is an AWS region",
        ),
        (
            "[providers.vertex]\nregion = 'example.com/'",
            "line 2: `region` is a location",
        ),
        (
            "[providers.openai]\nregion = 'eu'",
            "line 2: `region` is only for Bedrock and Vertex",
        ),
        (
            "[providers.openai]\nproject = 'p'",
            "line 2: `project` is the id of a Google Cloud project",
        ),
        (
            "[providers.openai]\nheaders.host = 'a'",
            "line 2: `headers`: waypost sets `host` itself",
        ),
    ] {
        let said = World::new().await.config(config).refusal(&["config", "check"]).await;
        assert!(said.contains(words), "{said}");
    }
}
