//! A call that is refused before it is routed still leaves a record.

use super::{record, records};
use crate::support::agent::{Agent, Dialect, QUESTION, Reply, result_of, tools};
use crate::support::api::APIS;
use crate::support::client::{Answer, envelope, message};
use crate::support::models::GPT;
use crate::support::*;

/// One call for a model by each way in.
async fn call_every_way(client: &Client) -> Vec<Answer> {
    let mut answers = Vec::new();
    for api in APIS {
        answers.push(api.greet(client, "a/one", json!({})).await);
    }
    answers.push(
        client
            .post("/v1/embeddings", json!({"model": "a/one", "input": "Hi"}))
            .await,
    );
    answers.push(client.try_send(json!({})).await);
    answers.push(client.rpc("SendMessage", message("Hi")).await);
    let tool_call = envelope(
        "tools/call",
        json!({"name": "smart-routing", "arguments": {"prompt": "Hi"}}),
    );
    let request = client
        .request("POST", "/mcp")
        .header("accept", "application/json, text/event-stream");
    answers.push(Answer::to(request.json(&tool_call)).await);
    answers
}

/// The same key's id, with another secret.
fn with_wrong_secret(client: &Client) -> Client {
    let mut key = client.key.clone().unwrap();
    let last = key.pop().unwrap();
    key.push(if last == '0' { '1' } else { '0' });
    client.with_key(&key)
}

/// Asserts that the calls of a key that has stopped working are recorded, and that nothing else is.
async fn assert_only_its_calls_are_recorded(server: &Client, client: &Client, key_id: &str, cause: &str) {
    until("the key stops working", async || {
        client.get("/v1/models").await.status == 401
    })
    .await;
    assert_eq!(client.rpc("tasks/get", json!({"taskId": "any"})).await.status, 401);
    for answer in call_every_way(&with_wrong_secret(client)).await {
        assert_eq!(answer.status, 401, "{answer:?}");
    }

    let answers = call_every_way(client).await;
    for answer in &answers {
        assert_eq!(answer.status, 401, "{answer:?}");
        let expected = json!({"key": key_id, "outcome": "refused", "cause": cause, "blame": "request", "attempts": []});
        assert_has(&record(server, answer.header("x-request-id")).await, expected);
    }
    let all = records(server, answers.len()).await;
    assert_eq!(items(&all).len(), answers.len(), "{all}");
}

#[tokio::test]
async fn a_call_with_an_expired_key_is_recorded() {
    let world = World::new().await;
    let server = world.start().await;
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    let (client, id) = server.issue(json!({"expires_at": soon})).await;
    assert_only_its_calls_are_recorded(&server, &client, &id, "key expired").await;
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn a_call_with_a_revoked_key_is_recorded() {
    let world = World::new().await;
    let server = world.start().await;
    let (client, id) = server.issue(json!({})).await;
    assert_eq!(
        server
            .admin()
            .call("DELETE", &format!("/api/keys/{id}"), json!({}))
            .await
            .status,
        200
    );
    assert_only_its_calls_are_recorded(&server, &client, &id, "key revoked").await;
    assert!(world.provider.calls().is_empty());
}

/// Answers tool calls until a budget refuses the next step, and asserts that the refusal is recorded.
async fn assert_the_refused_step_is_recorded(world: &World, client: &Client, mut options: Value) {
    options["tags"] = json!(["loop"]);
    // Each step costs $0.0035.
    world.script_all(Script::of([Step::call("clock", json!({})), Step::Finish]).counting(500, 0, 250));
    let mut agent = Agent::new(Dialect::V1, options);
    let mut reply = agent.ask(client, QUESTION).await;
    let refusal = loop {
        let answer = agent.try_give(client, json!([result_of(&reply.calls[0])])).await;
        if answer["result"].is_null() {
            break answer;
        }
        reply = Reply::of_task(&answer["result"]["task"]);
    };
    assert_says(&refusal["error"]["message"], "budget");

    let answered_steps = world.provider.calls().len();
    let refused = client.admin().get("/api/calls?outcome=refused&tag=loop").await;
    assert_has(
        &refused["calls"],
        json!([{"id": reply.id, "cause": "budget", "cost_usd": 0, "attempts": []}]),
    );
    let whole = record(client, &reply.id).await;
    assert_has(
        &whole,
        json!({"outcome": "refused", "cause": "budget", "cost_usd": reply.cost()}),
    );
    assert_eq!(items(&whole["attempts"]).len(), answered_steps);
}

#[tokio::test]
async fn a_step_that_its_tasks_budget_refuses_is_recorded() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let options = json!({"model": GPT, "tools": tools(), "max_tokens": 256, "budget": 0.02});
    assert_the_refused_step_is_recorded(&world, &server, options).await;
}

#[tokio::test]
async fn a_step_that_its_keys_budget_refuses_is_recorded() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let (client, _) = server.issue(json!({"budget": {"usd": 0.02, "period": "total"}})).await;
    let options = json!({"model": GPT, "tools": tools(), "max_tokens": 256});
    assert_the_refused_step_is_recorded(&world, &client, options).await;
}

#[tokio::test]
async fn a_dead_keys_long_body_is_not_kept_but_its_call_is_recorded() {
    let world = World::new().await;
    let server = world.start().await;
    let (client, id) = server.issue(json!({})).await;
    server
        .admin()
        .call("DELETE", &format!("/api/keys/{id}"), json!({}))
        .await;
    let body = json!({"model": "a/one", "messages": [{"role": "user", "content": "x".repeat(2 << 20)}]});
    let refused = client.post("/v1/chat/completions", body).await;
    assert_eq!(refused.status, 401);
    let call = record(&server, refused.header("x-request-id")).await;
    assert_has(&call, json!({"cause": "key revoked", "asked": "unknown"}));
}
