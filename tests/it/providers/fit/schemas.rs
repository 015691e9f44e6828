//! An answer to a JSON schema is asked for in each target's way, checked, and given as data.

use crate::support::agent::*;
use crate::support::models::*;
use crate::support::rules::list;
use crate::support::*;

/// A provider on Bedrock's wire whose Claude can follow a schema only through a tool.
const BY_TOOL: &str = r#"
[providers.p]
wire = "bedrock"
base_url = "{url}"
api_key_env = "A_KEY"
models.claude-sonnet-4 = { tools = true, json_mode = true, reasoning = true, quirks = { schema = "tool", thinking = "budget" } }
"#;

fn format() -> Value {
    let properties = json!({"city": {"type": "string"}, "degrees": {"type": "integer", "minimum": -90, "maximum": 60}});
    let schema = json!({"type": "object", "properties": properties, "required": ["city"]});
    json!({"type": "json_schema", "json_schema": {"name": "forecast", "schema": schema}})
}

fn forecast() -> Value {
    json!({"city": "Oslo", "degrees": 7})
}

/// The name of a tool that the router added to the caller's own.
fn hidden_tool(call: &provider::Call) -> Option<String> {
    let declared = [
        &call.body["tools"],
        &call.body["toolConfig"]["tools"],
        &call.body["tools"][0]["functionDeclarations"],
    ];
    let name_of = |tool: &Value| {
        ["/name", "/function/name", "/toolSpec/name"]
            .iter()
            .find_map(|place| Some(tool.pointer(place)?.as_str()?.to_owned()))
    };
    declared
        .into_iter()
        .flat_map(list)
        .filter_map(name_of)
        .find(|name| name != "weather" && name != "clock")
}

/// A model that gives this value in whichever way it was asked to.
fn giving(value: Value) -> impl Fn(&provider::Call) -> Script + Clone {
    move |call| match hidden_tool(call) {
        Some(name) => Script::of([Step::call(&name, value.clone()), Step::Finish]),
        None => Script::says(&value.to_string()),
    }
}

#[tokio::test]
async fn every_model_that_takes_a_schema_is_shown_it_and_its_answer_is_data() {
    let world = World::of_real_models().await;
    world.author_all(giving(forecast()));
    let server = world.start().await;
    for target in ALL.into_iter().filter(|target| *target != BEDROCK_LLAMA) {
        for dialect in DIALECTS {
            let reply = Agent::new(dialect, json!({"model": target, "response_format": format()}))
                .ask(&server, "Hi")
                .await;
            reply.assert_completed();
            assert_eq!(
                (&reply.data, &reply.metadata["finish_reason"]),
                (&vec![forecast()], &json!("stop")),
                "{target}"
            );
            assert_eq!(serde_json::from_str::<Value>(&reply.text).unwrap(), forecast());
            assert!(
                world.provider.last_call().body.to_string().contains("degrees"),
                "{target}"
            );
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn an_answer_that_does_not_fit_fails_and_keeps_its_text() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    // Anthropic is never sent `maximum`, but the answer is still held to it.
    for (wrong, cause) in [
        (json!({"degrees": 7}), "city"),
        (json!({"city": "Oslo", "degrees": 99}), "degrees"),
    ] {
        world.author_all(giving(wrong.clone()));
        for target in ONE_ON_EACH_WIRE {
            let reply = server
                .prompt("Hi", json!({"model": target, "response_format": format()}))
                .await;
            assert!(
                reply.state == "failed" && reply.status.contains(cause) && reply.data.is_empty(),
                "{reply:?}"
            );
            assert_eq!(reply.text, wrong.to_string());
        }
    }
}

#[tokio::test]
async fn prose_in_place_of_json_fails() {
    let world = World::of_real_models().await;
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"model": GPT, "response_format": format()}))
        .await;
    assert!(reply.state == "failed" && reply.status.contains("JSON"), "{reply:?}");
    assert_eq!(reply.text, "Hello from gpt-4.1");
}

#[tokio::test]
async fn a_json_object_can_be_asked_of_every_wire() {
    let world = World::of_real_models().await;
    world.author_all(giving(forecast()));
    let server = world.start().await;
    for target in [GPT, CLAUDE, GEMINI, BEDROCK_CLAUDE, DEEPSEEK] {
        let reply = server
            .prompt(
                "Hi",
                json!({"model": target, "response_format": {"type": "json_object"}}),
            )
            .await;
        assert_eq!(reply.text, forecast().to_string(), "{reply:?}");
        assert!(
            world
                .provider
                .last_call()
                .body
                .to_string()
                .to_lowercase()
                .contains("json"),
            "{target}"
        );
    }
}

#[tokio::test]
async fn tools_keep_working_beside_a_schema() {
    let world = World::of_real_models().await;
    world.author_all(|call| {
        if call.results() < 3 {
            forecaster(call)
        } else {
            giving(forecast())(call)
        }
    });
    let server = world.start().await;
    for target in ALL.into_iter().filter(|target| *target != BEDROCK_LLAMA) {
        let mut agent = Agent::with_tools(Dialect::V1, target);
        agent.metadata["response_format"] = format();
        let last = agent.run_loop([&server, &server]).await;
        last.assert_completed();
        assert_eq!(last.data.last(), Some(&forecast()), "{target}");
        let sent = world.provider.last_call().body.to_string();
        assert!(
            sent.contains("The weather in a city.") && sent.contains("degrees"),
            "{target}: {sent}"
        );
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn the_hidden_tool_is_forced_when_nothing_forbids_it() {
    let world = World::new().await.config(BY_TOOL);
    world.provider.author("claude-sonnet-4", giving(forecast()));
    world
        .start()
        .await
        .prompt("Hi", json!({"response_format": format()}))
        .await
        .assert_completed();
    let call = world.provider.last_call();
    assert_eq!(
        call.body["toolConfig"]["toolChoice"]["tool"]["name"],
        hidden_tool(&call).unwrap()
    );
}

#[tokio::test]
async fn the_hidden_tool_is_not_forced_over_thinking_or_the_callers_choice() {
    let world = World::new().await.config(BY_TOOL);
    world.provider.author("claude-sonnet-4", giving(forecast()));
    let server = world.start().await;
    for mut options in [
        json!({"reasoning_effort": "low"}),
        json!({"tools": tools(), "tool_choice": "auto"}),
    ] {
        options["response_format"] = format();
        let reply = server.prompt("Hi", options).await;
        assert_eq!(
            (&reply.text, &reply.metadata["finish_reason"]),
            (&forecast().to_string(), &json!("stop")),
            "{reply:?}"
        );
        assert_eq!(
            world.provider.last_call().body["toolConfig"]["toolChoice"].get("tool"),
            None
        );
    }
}

#[tokio::test]
async fn only_the_hidden_tools_input_becomes_text() {
    let world = World::new().await.config(BY_TOOL);
    world.provider.script(
        "claude-sonnet-4",
        Script::of([Step::call("weather", json!({"city": "Rome"})), Step::Finish]),
    );
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"tools": tools(), "response_format": format()}))
        .await;
    assert_eq!((reply.state.as_str(), reply.text.as_str()), ("input-required", ""));
    assert_has(
        &json!(reply.calls),
        json!([{"name": "weather", "arguments": {"city": "Rome"}}]),
    );
}

#[tokio::test]
async fn words_before_the_hidden_tool_do_not_spoil_the_answer() {
    let world = World::new().await.config(BY_TOOL);
    world.provider.author("claude-sonnet-4", |call| {
        Script::of([
            Step::text("Here it is."),
            Step::call(&hidden_tool(call).unwrap(), forecast()),
            Step::Finish,
        ])
    });
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"reasoning_effort": "low", "response_format": format()}))
        .await;
    reply.assert_completed();
    assert_eq!((reply.text, reply.data), (forecast().to_string(), vec![forecast()]));
}

#[tokio::test]
async fn json_mode_admits_schemas_and_a_target_without_it_is_left_out() {
    let world = World::new()
        .await
        .more_config("[combos.c]\ntargets = [\"b/two\", \"a/one\"]");
    world.provider.author("one", giving(forecast()));
    world
        .start()
        .await
        .prompt("Hi", json!({"combo": "c", "response_format": format()}))
        .await
        .assert_completed();
    assert_eq!(world.provider.called(), ["one"]);
}
