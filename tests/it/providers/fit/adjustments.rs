//! Each target gets the options in a form that it takes, and the caller is told what was changed.

use crate::support::agent::*;
use crate::support::models::*;
use crate::support::*;

#[tokio::test]
async fn options_that_fit_are_sent_as_they_are_and_nothing_is_listed() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for (target, sent) in [
        (GPT, json!({"top_p": 0.9, "stop": ["END"], "seed": 7})),
        (
            GEMINI,
            json!({"generationConfig": {"topP": 0.9, "stopSequences": ["END"], "seed": 7}}),
        ),
        (MISTRAL, json!({"top_p": 0.9, "stop": ["END"], "random_seed": 7})),
    ] {
        let reply = server
            .prompt("Hi", json!({"model": target, "top_p": 0.9, "stop": "END", "seed": 7}))
            .await;
        assert_has(&world.provider.last_call().body, sent);
        assert_eq!(reply.metadata.get("adjustments"), None, "{target}");
    }
}

#[tokio::test]
async fn an_odd_tool_name_in_the_history_is_sent_in_a_form_that_is_taken() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for target in ONE_ON_EACH_WIRE {
        for name in ["functions.weather", "v\u{e6}r i Oslo", &"x".repeat(300)] {
            let call = json!({"id": "call_1", "type": "function", "function": {"name": name, "arguments": "{}"}});
            let messages = json!([
                {"role": "user", "content": "Hi"},
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "call_1", "content": "No such tool"},
            ]);
            let params = json!({"messages": messages, "metadata": {"model": target, "tools": tools()}});
            let answer = server.result("message/send", params).await;
            let listed = answer["metadata"]["adjustments"].to_string();
            assert!(listed.contains("tool name is changed"), "{target}: {answer:?}");
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_temperature_is_clamped_or_left_out() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for (target, asked, sent) in [
        (GPT, 1.5, Some(1.5)),
        (REASONING_GPT, 0.2, None),
        (CLAUDE, 0.2, Some(0.2)),
        (CLAUDE, 1.5, Some(1.0)),
        (NEW_CLAUDE, 0.2, None),
        (BEDROCK_CLAUDE, 1.5, Some(1.0)),
        (BEDROCK_LLAMA, 1.5, Some(1.0)),
        (MISTRAL, 2.0, Some(1.5)),
    ] {
        let reply = server
            .prompt("Hi", json!({"model": target, "temperature": asked}))
            .await;
        assert_eq!(world.provider.last_call().temperature(), sent, "{target}");
        assert_eq!(reply.has_adjusted("temperature"), sent != Some(asked), "{reply:?}");
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn what_a_target_cannot_take_is_listed_by_its_name() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for (target, mut options, listed) in [
        (CLAUDE, json!({"seed": 7}), "seed"),
        (BEDROCK_CLAUDE, json!({"seed": 7}), "seed"),
        (CLAUDE, json!({"temperature": 0.5, "top_p": 0.5}), "top_p"),
        (
            CLAUDE,
            json!({"temperature": 0.5, "reasoning_effort": "low"}),
            "temperature",
        ),
        (GPT, json!({"reasoning_effort": "low"}), "reasoning_effort"),
        (GPT, json!({"stop": ["1", "2", "3", "4", "5"]}), "stop"),
        (GPT, json!({"max_tokens": 1_000_000}), "max_tokens"),
        (REASONING_GPT, json!({"top_p": 0.5}), "top_p"),
        (
            BEDROCK_LLAMA,
            json!({"tools": tools(), "tool_choice": "required"}),
            "tool_choice",
        ),
        (GPT, json!({"tools": [{"name": "open", "strict": true}]}), "tools"),
        (GEMINI, json!({"seed": 1_u64 << 40}), "seed"),
        (GPT, json!({"temprature": 0.5}), "temprature"),
        (GPT, json!({"maxTokens": 50}), "maxTokens"),
    ] {
        options["model"] = target.into();
        let reply = server.prompt("Hi", options).await;
        assert!(
            reply.state == "completed" && reply.has_adjusted(listed),
            "{listed} to {target}: {reply:?}"
        );
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn only_twenty_stray_options_are_named() {
    let world = World::of_real_models().await;
    let mut options = Value::from_iter(('a'..='z').map(|letter| (format!("temperature_{letter}"), 1)));
    options["model"] = GPT.into();
    let reply = world.start().await.prompt("Hi", options).await;
    assert_eq!(items(&reply.metadata["adjustments"]).len(), 21);
}

#[tokio::test]
async fn a_callers_own_metadata_is_neither_listed_nor_sent() {
    let world = World::of_real_models().await;
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"model": GPT, "ticket": "T-17"}))
        .await;
    assert_eq!(reply.metadata.get("adjustments"), None);
    assert!(!world.provider.last_call().body.to_string().contains("T-17"));
}

#[tokio::test]
async fn only_the_changes_for_the_target_that_answered_are_listed() {
    let world = World::of_real_models().await;
    world
        .provider
        .script(model_of(CLAUDE), Script::refuses(529, "Overloaded"));
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"combo": pair(CLAUDE, GPT), "temperature": 1.5}))
        .await;
    assert_eq!(
        (
            world.provider.last_call().temperature(),
            reply.metadata.get("adjustments")
        ),
        (Some(1.5), None)
    );
}

#[tokio::test]
async fn any_mix_of_options_is_taken_by_every_model() {
    let choices = json!({
        "temperature": [0, 0.7, 2],
        "top_p": [0.1, 1],
        "seed": [7, 1_u64 << 40],
        "stop": ["\n", ["END"], ["1", "2", "3", "4", "5", "6"]],
        "max_tokens": [50, 1500, 500_000],
        "reasoning_effort": ["none", "minimal", "low", "medium", "high", "xhigh"],
        "tool_choice": ["auto", "none", "required", {"type": "function", "function": {"name": "clock"}}],
        "system": ["Be brief.", " "],
    });
    let world = World::of_real_models().await;
    let server = world.start().await;
    let mut random = fastrand::Rng::with_seed(seed());
    for target in ALL.into_iter().cycle().take(fuzz_cases(300) as usize) {
        let mut options = json!({"model": target, "tools": tools()});
        for (name, values) in choices.as_object().unwrap() {
            if random.bool() {
                options[name] = random.choice(items(values)).unwrap().clone();
            }
        }
        let reply = server.prompt("Hi", options.clone()).await;
        assert_eq!(reply.state, "completed", "{options}: {}", reply.status);
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn the_cap_is_lowered_to_fit_beside_the_prompt() {
    let world = World::new()
        .await
        .with_provider("c", "models.small = { context = 8192, max_output = 8192 }");
    world.provider.author("small", |call| match 5000 + call.cap() <= 8192 {
        true => Script::says("It fits.").counting(5000, 0, 3),
        false => Script::refuses(400, "This model's maximum context length is 8192 tokens."),
    });
    let reply = world
        .start()
        .await
        .prompt(&"the ".repeat(5000), json!({"model": "small"}))
        .await;
    assert_eq!((reply.text.as_str(), world.provider.calls().len()), ("It fits.", 1));
}

#[tokio::test]
async fn a_provider_that_names_the_other_cap_field_gets_it() {
    let world = World::new().await;
    let message =
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    let error = json!({"message": message, "type": "invalid_request_error", "param": "max_tokens", "code": "unsupported_parameter"});
    world
        .provider
        .author("one", move |call| match call.body.get("max_tokens") {
            Some(_) => Script::refuses_with(400, json!({"error": error})),
            None => Script::says("Taken."),
        });
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"model": "one", "max_tokens": 77}))
        .await;
    assert_eq!((reply.text.as_str(), world.provider.last_call().cap()), ("Taken.", 77));
}
