//! A history that one provider made, or that a caller wrote loosely, is put in the form that each target takes.

use crate::support::agent::*;
use crate::support::conversation::{assert_shown, calls_for, tool_result, user};
use crate::support::models::*;
use crate::support::*;

const OSLO: &str = r#"weather {"city":"Oslo"} gave: Rain"#;
const ROME: &str = r#"weather {"city":"Rome"} gave: Sun"#;

/// Sends the messages to every model, with these tools, and checks what each is shown.
async fn assert_all_take(messages: Value, tools: Value, shown: &[&str]) {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for target in ALL {
        server
            .converse(&messages, json!({"model": target, "tools": tools}))
            .await
            .assert_completed();
        assert_shown(&world.provider.last_call(), shown);
    }
    world.assert_no_rule_was_broken();
}

fn two_calls(first: &str, second: &str) -> Value {
    let calls = calls_for(&[(first, "Oslo"), (second, "Rome")]);
    json!([
        user("Hi"),
        calls,
        tool_result(first, "Rain"),
        tool_result(second, "Sun")
    ])
}

#[tokio::test]
async fn ids_with_foreign_characters_stay_paired_and_apart() {
    assert_all_take(
        two_calls("functions.weather:0", "functions:weather.0"),
        tools(),
        &[OSLO, ROME],
    )
    .await;
}

#[tokio::test]
async fn long_ids_that_differ_only_at_the_end_stay_paired_and_apart() {
    let stem = "call_".repeat(20);
    assert_all_take(
        two_calls(&format!("{stem}1"), &format!("{stem}2")),
        tools(),
        &[OSLO, ROME],
    )
    .await;
}

#[tokio::test]
async fn an_id_that_every_step_reuses_stays_paired() {
    let messages = json!([
        user("Hi"),
        calls_for(&[("call_0", "Oslo")]),
        tool_result("call_0", "Rain"),
        calls_for(&[("call_0", "Rome")]),
        tool_result("call_0", "Sun"),
    ]);
    assert_all_take(messages, tools(), &[OSLO, ROME]).await;
}

#[tokio::test]
async fn kimi_gets_its_own_id_back() {
    let world = World::of_real_models().await;
    let call = Step::Call {
        id: Some("functions.clock:0"),
        name: "clock".into(),
        arguments: json!({}),
    };
    world.script_all(Script::of([call, Step::Finish]));
    let server = world.start().await;
    for dialect in DIALECTS {
        let mut agent = Agent::with_tools(dialect, KIMI);
        let first = agent.ask(&server, QUESTION).await;
        agent.answer(&server, &first).await;
        let pair = json!([{}, {"tool_calls": [{"id": "functions.clock:0"}]}, {"tool_call_id": "functions.clock:0"}]);
        assert_has(&world.provider.last_call().body["messages"], pair);
    }
}

#[tokio::test]
async fn a_user_may_speak_straight_after_a_result() {
    let messages = json!([
        user("Hi"),
        calls_for(&[("a", "Oslo")]),
        tool_result("a", "Rain"),
        user("And tomorrow?")
    ]);
    assert_all_take(messages, tools(), &[OSLO, "And tomorrow?"]).await;
}

#[tokio::test]
async fn a_history_with_calls_may_come_with_no_tools() {
    assert_all_take(two_calls("a", "b"), Value::Null, &["Oslo", "Rain", "Sun"]).await;
}

#[tokio::test]
async fn a_conversation_may_open_with_the_assistants_greeting() {
    let system = json!({"role": "system", "content": "Be brief."});
    let messages = json!([system, {"role": "assistant", "content": "Welcome!"}, user("Hi")]);
    assert_all_take(messages, Value::Null, &["Be brief.", "Welcome!", "user: Hi"]).await;
}

#[tokio::test]
async fn a_conversation_may_open_with_a_call() {
    assert_all_take(
        json!([calls_for(&[("a", "Oslo")]), tool_result("a", "Rain"), user("So?")]),
        tools(),
        &[OSLO],
    )
    .await;
}

#[tokio::test]
async fn a_conversation_may_end_with_the_assistants_words() {
    let messages = json!([user("Count."), {"role": "assistant", "content": "One, "}]);
    assert_all_take(messages, Value::Null, &["user: Count.", "assistant: One,"]).await;
}

#[tokio::test]
async fn blank_turns_and_parts_are_left_out() {
    let mut calls = calls_for(&[("a", "Oslo")]);
    calls["content"] = "\n\n".into();
    let messages = json!([
        {"role": "system", "content": ""},
        user(json!([{"type": "text", "text": ""}, {"type": "text", "text": "Hi"}])),
        {"role": "assistant", "content": " "},
        user("Well?"),
        calls,
        tool_result("a", "Rain"),
    ]);
    assert_all_take(messages, tools(), &["Hi", "Well?", OSLO]).await;
}

#[tokio::test]
async fn a_system_message_after_a_result_keeps_its_place() {
    let messages = json!([
        user("Hi"),
        calls_for(&[("a", "Oslo")]),
        tool_result("a", "Rain"),
        {"role": "system", "content": "Mind the budget."},
        calls_for(&[("b", "Rome")]),
        tool_result("b", "Sun"),
    ]);
    assert_all_take(messages, tools(), &[OSLO, "Mind the budget.", ROME]).await;
}

#[tokio::test]
async fn the_system_option_is_the_system_prompt() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for target in ONE_ON_EACH_WIRE {
        server
            .prompt("Hi", json!({"model": target, "system": "Be brief."}))
            .await
            .assert_completed();
        assert_eq!(
            world.provider.last_call().transcript(),
            ["system: Be brief.", "user: Hi"]
        );
    }
}

#[tokio::test]
async fn a_coding_agents_schemas_reach_every_model_with_their_properties() {
    let labels =
        json!({"type": "object", "propertyNames": {"pattern": "^[a-z]+$"}, "additionalProperties": {"type": "string"}});
    let properties = json!({
        "uniqueItems": {"type": "boolean"},
        "paths": {"type": "array", "uniqueItems": true, "items": {"type": "object", "properties": {"labels": labels}}},
        "mode": {"const": "fast"},
        "limit": {"type": ["integer", "null"], "exclusiveMinimum": 0},
    });
    let schema =
        json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": properties});
    let tools = json!([{"name": "edit", "description": "", "parameters": schema}, {"name": "bare"}]);
    let world = World::of_real_models().await;
    let server = world.start().await;
    for target in ALL {
        server
            .prompt("Hi", json!({"model": target, "tools": tools}))
            .await
            .assert_completed();
        let sent = world.provider.last_call().body.to_string().to_lowercase();
        assert!(
            sent.contains(r#""uniqueitems":{"type":"boolean"}"#) && sent.contains("labels"),
            "{target}: {sent}"
        );
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn each_tool_choice_reaches_each_wire_in_its_form() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let named = json!({"type": "function", "function": {"name": "clock"}});
    let gemini = |config| json!({"toolConfig": {"functionCallingConfig": config}});
    for (target, choice, sent) in [
        (GPT, json!("required"), json!({"tool_choice": "required"})),
        (GPT, json!("none"), json!({"tool_choice": "none"})),
        (GPT, named.clone(), json!({"tool_choice": named})),
        (CLAUDE, json!("required"), json!({"tool_choice": {"type": "any"}})),
        (CLAUDE, json!("none"), json!({"tool_choice": {"type": "none"}})),
        (
            CLAUDE,
            named.clone(),
            json!({"tool_choice": {"type": "tool", "name": "clock"}}),
        ),
        (GEMINI, json!("required"), gemini(json!({"mode": "ANY"}))),
        (GEMINI, json!("none"), gemini(json!({"mode": "NONE"}))),
        (
            GEMINI,
            named.clone(),
            gemini(json!({"mode": "ANY", "allowedFunctionNames": ["clock"]})),
        ),
        (
            BEDROCK_CLAUDE,
            json!("required"),
            json!({"toolConfig": {"toolChoice": {"any": {}}}}),
        ),
        (
            BEDROCK_CLAUDE,
            named.clone(),
            json!({"toolConfig": {"toolChoice": {"tool": {"name": "clock"}}}}),
        ),
    ] {
        server
            .prompt("Hi", json!({"model": target, "tools": tools(), "tool_choice": choice}))
            .await;
        assert_has(&world.provider.last_call().body, sent);
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn bedrock_is_offered_no_tools_when_none_may_be_called() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    server
        .prompt(
            "Hi",
            json!({"model": BEDROCK_CLAUDE, "tools": tools(), "tool_choice": "none"}),
        )
        .await
        .assert_completed();
    assert_eq!(world.provider.last_call().body.get("toolConfig"), None);
}

#[tokio::test]
async fn a_target_without_tools_is_left_out() {
    let world = World::new().await.with_provider(
        "c",
        "models.able.tools = true\n[combos.c]\ntargets = [\"a/one\", \"c/able\"]",
    );
    let reply = Agent::with_tools(Dialect::V1, "c")
        .ask(&*world.start().await, QUESTION)
        .await;
    assert_eq!(world.provider.called(), ["able"]);
    assert_says(&reply.metadata["routing_explanation"], "a/one");
}
