//! What goes wrong in the middle of a tool loop or a conversation, and how each goes on.

use crate::support::agent::*;
use crate::support::client::message;
use crate::support::conversation::{assert_shown, image_part};
use crate::support::models::*;
use crate::support::*;

#[tokio::test]
async fn a_rate_limit_pauses_a_loop_again_with_the_same_calls() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    let mut agent = Agent::with_tools(Dialect::V1, CLAUDE);
    let paused = agent.ask(&server, QUESTION).await;
    world.script_all(Script::refuses(429, "Rate limit reached").header("retry-after", 60));
    let again = agent.answer(&server, &paused).await;
    assert_eq!((again.state.as_str(), &again.calls), ("input-required", &paused.calls));
    assert_eq!(again.metadata["retry_after_ms"], 60_000);

    world.author_all(forecaster);
    server.admin().post("/api/providers/anthropic/reset", json!({})).await;
    let second = agent.answer(&server, &again).await;
    let last = agent.answer(&server, &second).await;
    assert_eq!((last.cost(), &last.metadata["retry_after_ms"]), (0.003, &Value::Null));
    assert_eq!(without_thoughts(&world.provider.last_call()), WHOLE_LOOP);
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_false_image_or_a_dry_run_leaves_a_paused_task_as_it_was() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    let mut agent = Agent::with_tools(Dialect::V1, CLAUDE);
    let paused = agent.ask(&server, QUESTION).await;
    let false_image = json!({"id": paused.calls[0]["id"], "content": [image_part("image/png", "bm90IGFuIGltYWdl")]});
    let refused = agent
        .try_give(&server, json!([false_image, result_of(&paused.calls[1])]))
        .await;
    assert_says(&refused["error"]["message"], "bytes are not");

    let mut params = message("");
    params["message"]["taskId"] = paused.id.as_str().into();
    params["message"]["parts"] =
        json!([{"data": {"tool_results": Value::from_iter(paused.calls.iter().map(result_of))}}]);
    params["metadata"] = json!({"dry_run": true});
    assert_says(&server.rpc("SendMessage", params).await["error"]["message"], "dry_run");
    assert_eq!(agent.answer(&server, &paused).await.calls[0]["name"], "clock");
}

#[tokio::test]
async fn a_call_of_a_tool_that_was_not_offered_fails_the_task() {
    let world = World::of_real_models().await;
    world.script_all(Script::of([Step::call("oracle", json!({})), Step::Finish]));
    let server = world.start().await;
    for options in [json!({"model": GPT}), json!({"model": GPT, "tools": tools()})] {
        let reply = server.prompt("Hi", options).await;
        assert!(reply.state == "failed" && reply.status.contains("oracle"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_tool_is_forced_for_one_step_only() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    let mut agent = Agent::new(
        Dialect::V1,
        json!({"model": GPT, "tools": tools(), "tool_choice": "required"}),
    );
    let last = agent.run_loop([&server, &server]).await;
    let forced: Vec<_> = world
        .provider
        .calls()
        .iter()
        .map(|call| call.body["tool_choice"] == "required")
        .collect();
    assert_eq!(forced, [true, false, false]);
    assert!(last.has_adjusted("tool_choice"), "{last:?}");
}

#[tokio::test]
async fn data_that_looks_like_tool_results_does_not_spoil_a_conversation() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let send = async |parts: Value, metadata: Value| {
        let mut params = message("");
        params["message"]["contextId"] = "talk".into();
        params["message"]["parts"] = parts;
        params["metadata"] = metadata;
        Reply::of_task(&server.result("SendMessage", params).await["task"]).assert_completed();
    };
    for results in [
        json!("first"),
        json!([{"id": "second"}]),
        json!([{"id": "third", "content": "?"}]),
    ] {
        send(
            json!([{"data": {"tool_results": results}}]),
            json!({"skill": "health-report"}),
        )
        .await;
    }
    send(json!([{"text": "Well?"}]), json!({"model": CLAUDE})).await;
    assert_shown(&world.provider.last_call(), &["first", "second", "third", "Well?"]);
    world.assert_no_rule_was_broken();
}
