//! On Lambda, the `Errors` metric counts each call that failed or was refused through no fault of its caller.

use std::sync::atomic::Ordering::SeqCst;

use http::StatusCode;

use crate::support::agent::{Agent, Dialect, forecaster};
use crate::support::api::{APIS, Api};
use crate::support::lambda::Lambda;
use crate::support::models::GPT;
use crate::support::*;

const EMBEDDER: &str = "openai/text-embedding-3-small";

/// The value of `Errors` in each metrics line, once every invocation has ended.
async fn errors(world: &World, lambda: &Lambda) -> Vec<f64> {
    until("all invocations end", async || lambda.function.busy.load(SeqCst) == 0).await;
    let logs = world.logs();
    let lines = logs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let metrics = lines.filter(|line| line.get("_aws").is_some());
    metrics.map(|line| line["Errors"].as_f64().unwrap()).collect()
}

/// A world whose provider of embeddings refuses every call with `status`.
async fn with_failing_embedder(status: StatusCode) -> World {
    let refuse = move || async move { (status, axum::Json(json!({"error": {"message": "No"}}))) };
    let url = listen(axum::Router::new().fallback(refuse)).await;
    let config = format!("[providers.openai]\nbase_url = \"{url}\"\napi_key_env = \"A_KEY\"");
    World::on(Backend::Dynamo).await.more_config(&config)
}

async fn embed(client: &Client, model: &str) -> u16 {
    client
        .post("/v1/embeddings", json!({"model": model, "input": "Hi"}))
        .await
        .status
}

/// Sends `tasks` tasks and one call to each API, none of which may be answered.
async fn call_in_vain(client: &Client, model: &str, tasks: usize) {
    for _ in 0..tasks {
        let answer = client.try_send(json!({"model": model})).await;
        assert_ne!(answer["result"]["task"]["state"], "completed", "{answer:?}");
    }
    for api in APIS {
        assert_ne!(api.greet(client, model, json!({})).await.status, 200);
    }
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn every_call_counts_while_a_providers_key_is_refused() {
    let world = World::on(Backend::Dynamo).await;
    world.provider.script("one", Script::refuses(401, "Incorrect API key"));
    let lambda = Lambda::deploy(&world).await;
    call_in_vain(&lambda, "a/one", 20).await;
    assert_eq!(world.provider.calls().len(), 1, "all but the first met the lockout");
    assert_eq!(errors(&world, &lambda).await, [1.0; 23]);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn every_call_counts_while_every_breaker_is_open() {
    let world = World::on(Backend::Dynamo).await;
    for model in ["one", "two"] {
        world.provider.script(model, Script::refuses(500, "Down"));
    }
    let lambda = Lambda::deploy(&world).await;
    call_in_vain(&lambda, "both", 8).await;
    let newest = lambda.admin().get("/api/calls").await.body["calls"][0].take();
    assert_has(&newest, json!({"outcome": "refused", "cause": "resting"}));
    assert_eq!(errors(&world, &lambda).await, [1.0; 11]);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn every_call_counts_while_a_providers_key_is_missing() {
    let world = with_failing_embedder(StatusCode::UNAUTHORIZED).await.env("A_KEY", "");
    let lambda = Lambda::deploy(&world).await;
    call_in_vain(&lambda, "a/one", 3).await;
    assert_ne!(embed(&lambda, EMBEDDER).await, 200);
    assert!(world.provider.calls().is_empty());
    assert_eq!(errors(&world, &lambda).await, [1.0; 7]);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn every_call_for_embeddings_counts_while_a_providers_key_is_refused() {
    let world = with_failing_embedder(StatusCode::UNAUTHORIZED).await;
    let lambda = Lambda::deploy(&world).await;
    for _ in 0..4 {
        assert_ne!(embed(&lambda, EMBEDDER).await, 200);
    }
    assert_eq!(errors(&world, &lambda).await, [1.0; 4]);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_refusal_for_a_budget_or_an_unknown_model_counts_nothing() {
    let world = with_failing_embedder(StatusCode::INTERNAL_SERVER_ERROR).await;
    let lambda = Lambda::deploy(&world).await;
    let (poor, _) = lambda
        .issue(json!({"budget": {"usd": 0.000000001, "period": "total"}}))
        .await;
    call_in_vain(&poor, "a/one", 1).await;
    assert_eq!(embed(&poor, EMBEDDER).await, 402);
    assert_eq!(errors(&world, &lambda).await, [0.0; 5]);

    // A send that names an unknown model never becomes a task, so it has no line.
    call_in_vain(&lambda, "no-such-model", 1).await;
    assert_eq!(errors(&world, &lambda).await, [0.0; 8]);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_refusal_for_a_rate_counts_nothing() {
    let world = World::on(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    let (hasty, _) = lambda.issue(json!({"rpm": 1})).await;
    // One of these is refused even if a new minute begins among them.
    let mut statuses = Vec::new();
    for _ in 0..3 {
        statuses.push(Api::Chat.greet(&hasty, "a/one", json!({})).await.status);
    }
    assert!(statuses.contains(&429), "{statuses:?}");
    assert_eq!(errors(&world, &lambda).await, [0.0; 3]);

    until("a send is refused", async || {
        hasty.try_send(json!({})).await.status == 429
    })
    .await;
    assert!(!errors(&world, &lambda).await.contains(&1.0));
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_cancel_and_a_hang_up_count_nothing() {
    let world = World::on(Backend::Dynamo).await;
    world.provider.script("one", Script::halves());
    let lambda = Lambda::deploy(&world).await;
    let (id, mut frames) = lambda.stream(chat("Hi", json!({}))).await;
    assert_eq!(frames.chunk().await, "Half");
    lambda.result("tasks/cancel", json!({"taskId": id})).await;
    frames.rest().await;
    assert_eq!(errors(&world, &lambda).await, [0.0]);

    // The function learns that its caller has left when it next writes.
    let words = (0..600).flat_map(|_| [Step::text("word "), Step::Pause(100)]);
    world.provider.script("one", Script::of(Vec::from_iter(words)));
    lambda.function.passes_on_hang_ups.store(true, SeqCst);
    let mut frames = Api::Chat.stream(&lambda, "a/one").await;
    Api::Chat.first_text(&mut frames).await;
    drop(frames);
    assert_eq!(errors(&world, &lambda).await, [0.0; 2]);
    assert_eq!(
        column(&lambda.admin().get("/api/calls").await["calls"], "outcome"),
        json!(["stopped", "stopped"])
    );
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn each_step_of_a_tool_loop_has_one_line() {
    let world = World::of_real_models_on(Backend::Dynamo).await;
    world.author_all(forecaster);
    let lambda = Lambda::deploy(&world).await;
    Agent::with_tools(Dialect::V1, GPT)
        .run_loop([&lambda, &lambda])
        .await
        .assert_completed();
    assert_eq!(errors(&world, &lambda).await, [0.0; 3]);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_failure_that_a_fallback_hides_counts_nothing() {
    let world = World::on(Backend::Dynamo).await;
    world.provider.script("one", Script::refuses(401, "Incorrect API key"));
    let lambda = Lambda::deploy(&world).await;
    lambda.greet("both").await.assert_completed();
    assert_eq!(Api::Chat.greet(&lambda, "both", json!({})).await.status, 200);
    assert_eq!(errors(&world, &lambda).await, [0.0; 2]);
}
