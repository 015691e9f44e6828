//! Tools and earlier calls reach each target in a form that it takes.

use crate::support::agent::*;
use crate::support::conversation::{assert_shown, calls_for, tool_result, user};
use crate::support::models::*;
use crate::support::*;

#[tokio::test]
async fn parameters_that_are_combined_at_the_top_reach_every_wire() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let by_city = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let by_code = json!({"type": "object", "properties": {"code": {"type": "string"}}});
    for parameters in [
        json!({"oneOf": [by_city, by_code]}),
        json!({"anyOf": [by_city, by_code]}),
        json!({"allOf": [by_city]}),
        json!({"$ref": "#/$defs/place", "$defs": {"place": by_city}}),
        json!({"additionalProperties": by_city}),
    ] {
        for target in ONE_ON_EACH_WIRE {
            let tools = json!([{"name": "find", "parameters": parameters}]);
            server
                .prompt("Hi", json!({"model": target, "tools": tools}))
                .await
                .assert_completed();
            assert!(
                world.provider.last_call().body.to_string().contains("city"),
                "{parameters} to {target}"
            );
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn references_that_are_written_out_count_towards_a_budget() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let long = json!({"type": "string", "description": "word ".repeat(1000)});
    for (uses, state) in [(1, "completed"), (7, "rejected")] {
        let properties = Value::from_iter((0..uses).map(|n| (format!("p{n}"), json!({"$ref": "#/$defs/long"}))));
        let tools = json!([{"name": "find", "parameters": {"properties": properties, "$defs": {"long": long}}}]);
        let reply = server
            .prompt("Hi", json!({"model": GEMINI, "tools": tools, "budget": 0.05}))
            .await;
        assert_eq!(reply.state, state, "{reply:?}");
    }
}

#[tokio::test]
async fn a_model_without_tools_reads_earlier_calls_as_text() {
    let world = World::new().await.with_provider("c", "models.plain.tools = false");
    let messages = json!([
        user("Hi"),
        calls_for(&[("a", "Oslo")]),
        tool_result("a", "Rain"),
        user("Sum it up.")
    ]);
    let reply = world.start().await.converse(&messages, json!({"model": "plain"})).await;
    assert!(reply.has_adjusted("messages"), "{reply:?}");
    let call = world.provider.last_call();
    assert_eq!(
        column(&call.body["messages"], "role"),
        json!(["user", "assistant", "user"])
    );
    assert_shown(&call, &["Oslo", "Rain", "Sum it up."]);
}

#[tokio::test]
async fn text_beside_a_call_goes_back_before_it() {
    let world = World::of_real_models().await;
    let steps = [
        Step::text("Before."),
        Step::call("clock", json!({})),
        Step::text("After."),
        Step::Finish,
    ];
    world.script_all(Script::of(steps));
    let server = world.start().await;
    let mut agent = Agent::with_tools(Dialect::V1, BEDROCK_CLAUDE);
    let schema = json!({"type": "object", "properties": {"time": {"type": "string"}}});
    agent.metadata["response_format"] = json!({"type": "json_schema", "json_schema": {"schema": schema}});
    let paused = agent.ask(&server, QUESTION).await;
    agent.answer(&server, &paused).await;
    assert_shown(&world.provider.last_call(), &["Before.", "After.", "call: clock"]);
}
