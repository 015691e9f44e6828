//! A call's record names the targets that were not called, and why.

use super::record;
use crate::support::agent::tools;
use crate::support::api::Api;
use crate::support::*;

const CONFIG: &str = r#"
[providers.p]
wire = "openai"
base_url = "{url}/v1"
models.able = { context = 200000, tools = true, price = { input = 1, output = 1 } }
models.toolless = { context = 200000, tools = false, price = { input = 1, output = 1 } }
models.expensive = { context = 200000, tools = true, price = { input = 9000, output = 9000 } }
models.small = { context = 1000, tools = true, price = { input = 1, output = 1 } }

[providers.dead]
wire = "openai"
base_url = "{dead}"
models.first = {}
models.second = {}

[combos]
choosy = { targets = ["p/toolless", "p/expensive", "p/small", "p/able"] }
siblings = { targets = ["dead/first", "dead/second", "p/able"] }
"#;

/// The record of "Hi" to this model or combo.
async fn record_of_greeting(server: &Client, model: &str) -> Value {
    record(server, &server.greet(model).await.id).await
}

#[tokio::test]
async fn a_call_that_its_first_target_answers_has_skipped_none() {
    let world = World::new().await;
    let server = world.start().await;
    assert_has(
        &record_of_greeting(&server, "both").await,
        json!({"skipped": [], "skipped_left_out": 0}),
    );
}

#[tokio::test]
async fn each_target_that_cannot_take_the_request_is_named_with_its_cause() {
    let world = World::new().await.more_config(CONFIG);
    let server = world.start().await;
    let options = json!({"model": "choosy", "tools": tools(), "budget": 0.1, "max_tokens": 256});
    let reply = server.prompt(&"word ".repeat(5000), options).await;
    let call = record(&server, &reply.id).await;
    assert_has(
        &call,
        json!({"outcome": "answered", "attempts": [{"target": "p/able"}], "skipped_left_out": 0}),
    );

    let mut skipped = items(&call["skipped"]).to_vec();
    skipped.sort_by_key(|skip| skip["target"].to_string());
    let expected = [
        json!({"step": 1, "target": "p/expensive", "cause": "budget"}),
        json!({"step": 1, "target": "p/small", "cause": "context too small"}),
        json!({"step": 1, "target": "p/toolless", "cause": "lacks tools"}),
    ];
    assert_eq!(skipped, expected);
}

#[tokio::test]
async fn a_lockout_is_named_and_its_refusal_blames_the_key() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(401, "Incorrect API key"));
    let server = world.start().await;
    server.greet("both").await.assert_completed();
    let skipped = json!([{"target": "a/one", "cause": "locked out (key refused)"}]);
    assert_has(
        &record_of_greeting(&server, "both").await,
        json!({"outcome": "answered", "skipped": skipped}),
    );

    let refused = json!({"outcome": "refused", "cause": "resting", "blame": "key", "attempts": [], "skipped": skipped});
    assert_has(&record_of_greeting(&server, "a/one").await, refused.clone());
    let answer = Api::Chat.greet(&server, "a/one", json!({})).await;
    assert_has(&record(&server, answer.header("x-request-id")).await, refused);
}

#[tokio::test]
async fn an_open_breaker_is_named() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(500, "Down"));
    let server = world.start().await;
    for _ in 0..5 {
        server.greet("both").await.assert_completed();
    }
    let skipped = json!([{"target": "a/one", "cause": "breaker open (unavailable)"}]);
    let expected = json!({"attempts": [{"target": "b/two"}], "skipped": skipped});
    assert_has(&record_of_greeting(&server, "both").await, expected);
}

#[tokio::test]
async fn a_model_whose_provider_has_just_failed_is_named() {
    let world = World::new().await.more_config(CONFIG);
    let server = world.start().await;
    let attempts = json!([{"target": "dead/first"}, {"target": "p/able"}]);
    let skipped = json!([{"target": "dead/second", "cause": "provider just failed"}]);
    assert_has(
        &record_of_greeting(&server, "siblings").await,
        json!({"attempts": attempts, "skipped": skipped}),
    );
}

#[tokio::test]
async fn those_that_do_not_fit_in_the_record_are_counted() {
    const TOOLLESS: usize = 60;
    let mut models = String::from("models.able = { tools = true }\n");
    let mut targets = Vec::new();
    for n in 0..TOOLLESS {
        models += &format!("models.a-model-with-no-tools-{n} = {{ tools = false }}\n");
        targets.push(format!("p/a-model-with-no-tools-{n}"));
    }
    targets.push("p/able".into());
    let world = World::new()
        .await
        .with_provider("p", &format!("{models}[combos.many]\ntargets = {targets:?}"));
    let server = world.start().await;
    let reply = server.prompt("Hi", json!({"model": "many", "tools": tools()})).await;

    let call = record(&server, &reply.id).await;
    assert_has(
        &call,
        json!({"outcome": "answered", "attempts": [{"target": "p/able"}]}),
    );
    let listed = items(&call["skipped"]).len();
    assert!((1..TOOLLESS).contains(&listed), "{call}");
    assert_eq!(call["skipped_left_out"], TOOLLESS - listed);
}
