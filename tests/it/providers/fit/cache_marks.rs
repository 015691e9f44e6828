//! A cache mark reaches the models that cache, in their form, and no others.

use crate::support::agent::*;
use crate::support::conversation::{calls_for, user};
use crate::support::models::*;
use crate::support::*;

fn mark() -> Value {
    json!({"type": "ephemeral"})
}

fn marked(text: &str) -> Value {
    json!({"type": "text", "text": text, "cache_control": mark()})
}

/// Sends marks on a tool, the system prompt, a part and a result, and gives the body that the provider got.
async fn body_sent_to(target: &str) -> Value {
    let world = World::of_real_models().await;
    let mut tools = tools();
    tools[0]["cache_control"] = mark();
    let result = json!({"role": "tool", "tool_call_id": "a", "content": "Rain", "cache_control": mark()});
    let parts = json!([marked("A long text."), {"type": "text", "text": "A question."}]);
    let messages = json!([user(parts), calls_for(&[("a", "Oslo")]), result]);
    let options = json!({"model": target, "tools": tools, "system": [marked("Be brief.")]});
    world
        .start()
        .await
        .converse(&messages, options)
        .await
        .assert_completed();
    world.assert_no_rule_was_broken();
    world.provider.last_call().body
}

#[tokio::test]
async fn anthropic_gets_each_mark_on_its_block() {
    let body = body_sent_to(CLAUDE).await;
    let is_marked = json!({"cache_control": mark()});
    let messages = json!([{"content": [marked("A long text."), {}]}, {}, {"content": [is_marked]}]);
    assert_has(
        &body,
        json!({"tools": [is_marked, {}], "system": [marked("Be brief.")], "messages": messages}),
    );
    assert_eq!(body.to_string().matches("cache_control").count(), 4);
}

#[tokio::test]
async fn bedrock_gets_a_cache_point_after_each_marked_block() {
    let point = json!({"cachePoint": {"type": "default"}});
    let messages = json!([
        {"content": [{"text": "A long text."}, point, {"text": "A question."}]},
        {"content": [{"toolUse": {}}]},
        {"content": [{"toolResult": {}}, point]},
    ]);
    let tools = json!([{"toolSpec": {}}, point, {"toolSpec": {}}]);
    let expected =
        json!({"toolConfig": {"tools": tools}, "system": [{"text": "Be brief."}, point], "messages": messages});
    assert_has(&body_sent_to(BEDROCK_CLAUDE).await, expected);
}

#[tokio::test]
async fn nova_gets_cache_points_but_none_among_its_tools() {
    assert_has(
        &body_sent_to(BEDROCK_NOVA).await["system"],
        json!([{}, {"cachePoint": {}}]),
    );
}

#[tokio::test]
async fn a_model_that_takes_no_marks_gets_none() {
    for target in [BEDROCK_LLAMA, GPT, GEMINI, MISTRAL] {
        let sent = body_sent_to(target).await.to_string();
        assert!(
            !sent.contains("cachePoint") && !sent.contains("cache_control"),
            "{target}: {sent}"
        );
    }
}

#[tokio::test]
async fn a_data_part_marks_the_part_before_it() {
    let world = World::of_real_models().await;
    let parts = json!([{"text": "A long text."}, {"data": {"cache_control": mark()}}, {"text": "A question."}]);
    Agent::new(Dialect::V1, json!({"model": CLAUDE}))
        .ask_with(&*world.start().await, parts)
        .await;
    let content = json!([marked("A long text."), {"type": "text", "text": "A question."}]);
    assert_eq!(world.provider.last_call().body["messages"][0]["content"], content);
}

#[tokio::test]
async fn more_marks_than_claude_takes_are_thinned_and_the_last_is_kept() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let messages = json!([user(Value::from_iter(["1", "2", "3", "4", "5", "6"].map(marked)))]);
    let reply = server.converse(&messages, json!({"model": CLAUDE})).await;
    assert!(reply.has_adjusted("cache_control"), "{reply:?}");
    assert_eq!(
        world.provider.last_call().body["messages"][0]["content"][5],
        marked("6")
    );
    server
        .converse(&messages, json!({"model": BEDROCK_CLAUDE}))
        .await
        .assert_completed();
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_mark_keeps_its_lifetime() {
    let world = World::of_real_models().await;
    let part = json!({"type": "text", "text": "A long text.", "cache_control": {"type": "ephemeral", "ttl": "1h"}});
    world
        .start()
        .await
        .converse(&json!([user(json!([part]))]), json!({"model": CLAUDE}))
        .await;
    assert_eq!(world.provider.last_call().body["messages"][0]["content"][0], part);
}
