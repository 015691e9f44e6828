//! The Responses API as a provider's wire.

use ring::digest::{SHA256, digest};

use super::{PDF, PNG, THINKER, world};
use crate::support::agent::*;
use crate::support::wires::{Tokens, named};
use crate::support::world::PROVIDER_KEY;
use crate::support::*;

fn event(kind: &str, fields: Value) -> Vec<u8> {
    named(&format!("response.{kind}"), fields)
}

#[tokio::test]
async fn a_tool_loop_gives_the_model_its_encrypted_reasoning_back() {
    let world = world().await;
    world.provider.author("thinker", forecaster);
    let server = world.start().await;
    let mut agent = Agent::with_tools(Dialect::V1, THINKER);
    agent.metadata["reasoning_effort"] = "high".into();
    agent.run_loop([&server, &server]).await.assert_completed();
    let call = world.provider.last_call();
    assert_eq!(without_thoughts(&call), WHOLE_LOOP);
    assert_eq!(call.transcript()[1], "thought: Two cities.");
    assert_has(
        &call.body,
        json!({"store": false, "tools": [{"strict": false}, {"strict": false}]}),
    );
    world.assert_no_rule_was_broken();
}

/// Stored tasks and callers' histories hold the issuer, and lose their reasoning if it changes.
#[tokio::test]
async fn signatures_have_the_issuer_of_an_openai_provider_at_the_same_address() {
    let fingerprint = |text: &str| hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..4]);
    let world = world().await;
    world.provider.author("thinker", forecaster);
    let server = world.start().await;
    let mut agent = Agent::with_tools(Dialect::OmniRoute, THINKER);
    agent.metadata["reasoning_effort"] = "high".into();
    agent.ask(&server, QUESTION).await;
    let issuer = fingerprint(&format!(
        "OpenAi {}/r {} thinker",
        world.provider.url,
        fingerprint(PROVIDER_KEY)
    ));
    let details = agent.messages[1]["reasoning_details"].to_string();
    assert!(details.contains(&issuer), "{issuer} is not in {details}");
}

#[tokio::test]
async fn a_catalog_model_leaves_chat_completions_only_for_a_request_that_they_refuse() {
    let world = world().await;
    let server = world.start().await;
    for (model, tools, effort, is_responses) in [
        ("gpt-5.6", json!(null), json!("high"), false),
        ("gpt-5.6", tools(), json!(null), true),
        ("gpt-5.6", tools(), json!("none"), false),
        ("gpt-5.4", tools(), json!(null), false),
        ("gpt-5.4", tools(), json!("high"), true),
    ] {
        let metadata = json!({"model": format!("openai/{model}"), "tools": tools, "reasoning_effort": effort});
        let reply = server.prompt("Hi", metadata.clone()).await;
        reply.assert_completed();
        assert_eq!(world.provider.last_call().is_responses(), is_responses, "{metadata}");
        assert!(!reply.has_adjusted("reasoning_effort"), "{reply:?}");
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_proxy_without_the_responses_api_is_called_with_chat_completions() {
    let world = world().await;
    world.provider.author("gpt-5.4", |call| match call.is_responses() {
        true => Script::refuses_with(404, json!({"detail": "Not Found"})),
        false => Script::says("Hello"),
    });
    let metadata = json!({"model": "openai/gpt-5.4", "tools": tools(), "reasoning_effort": "high"});
    let reply = world.start().await.prompt("Hi", metadata).await;
    assert!(
        reply.text == "Hello" && reply.has_adjusted("reasoning_effort"),
        "{reply:?}"
    );
}

#[tokio::test]
async fn an_account_that_may_not_see_summaries_is_asked_for_one_only_once() {
    let world = world().await;
    let message = "Your organization must be verified to generate reasoning summaries.";
    let error = json!({"message": message, "param": "reasoning.summary", "code": "unsupported_value"});
    world
        .provider
        .author("thinker", move |call| match call.body["reasoning"].get("summary") {
            Some(_) => Script::refuses_with(400, json!({"error": error})),
            None => Script::says("Hello"),
        });
    let server = world.start().await;
    for _ in 0..2 {
        server
            .prompt("Hi", json!({"model": THINKER, "reasoning_effort": "low"}))
            .await
            .assert_completed();
    }
    assert_eq!(world.provider.calls().len(), 3);
    assert_eq!(world.provider.last_call().body["reasoning"], json!({"effort": "low"}));
}

#[tokio::test]
async fn what_the_api_does_not_take_is_adjusted_and_listed() {
    let world = world().await;
    let metadata = json!({"model": THINKER, "max_tokens": 1, "stop": ["END"], "seed": 7});
    let reply = world.start().await.prompt("Hi", metadata).await;
    assert!(
        ["max_tokens", "stop", "seed"]
            .iter()
            .all(|option| reply.has_adjusted(option)),
        "{reply:?}"
    );
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_schema_goes_in_the_format_of_the_text() {
    let world = world().await;
    world.provider.script("thinker", Script::says(r#"{"n":1}"#));
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let format = json!({"type": "json_schema", "json_schema": {"name": "count", "schema": schema}});
    let reply = world
        .start()
        .await
        .prompt("Count", json!({"model": THINKER, "response_format": format}))
        .await;
    assert_eq!(reply.data, [json!({"n": 1})]);
    assert_eq!(world.provider.last_call().body["text"]["format"]["schema"], schema);
}

#[tokio::test]
async fn images_and_pdfs_reach_the_model() {
    let world = world().await;
    let parts = json!([
        {"raw": PNG, "mediaType": "image/png"},
        {"raw": PDF, "mediaType": "application/pdf"},
        {"url": "https://example.com/a.pdf", "mediaType": "application/pdf"},
    ]);
    let server = world.start().await;
    Agent::new(Dialect::V1, json!({"model": THINKER}))
        .ask_with(&server, parts)
        .await
        .assert_completed();
    let shown = [
        "user: <image/png>",
        "user: <application/pdf>",
        "user: <https://example.com/a.pdf>",
    ];
    assert_eq!(world.provider.last_call().transcript(), shown);
}

#[tokio::test]
async fn cached_and_reasoning_tokens_are_billed_once() {
    let world = world().await;
    let mut script = Script::says("Hello");
    script.tokens = Tokens {
        prompt: 1000,
        cached: 800,
        completion: 100,
        reasoning: 90,
    };
    world.provider.script("thinker", script);
    let reply = world.start().await.prompt("Hi", json!({"model": THINKER})).await;
    assert_eq!(picos(&json!(reply.cost())), world.provider.bill());
}

#[tokio::test]
async fn only_a_proper_end_completes_an_answer() {
    let world = world().await;
    let server = world.start().await;
    let error = named(
        "error",
        json!({"code": "invalid_prompt", "message": "Not this", "param": null}),
    );
    for (last, state, words) in [
        (Step::FinishWith("max_output_tokens"), "completed", "length"),
        (Step::FinishWith("content_filter"), "completed", "content_filter"),
        (Step::FinishWith("steered"), "failed", "steered"),
        (Step::Raw(error), "failed", "Not this"),
        (Step::Error("It broke"), "failed", "It broke"),
        (Step::Raw(wires::DONE.into()), "failed", "ended before"),
    ] {
        world.provider.script("thinker", Script::of([Step::text("Half"), last]));
        let reply = server.prompt("Hi", json!({"model": THINKER})).await;
        assert!(reply.state == state && reply.text.starts_with("Half"), "{reply:?}");
        assert!(format!("{reply:?}").contains(words), "{reply:?}");
    }
}

#[tokio::test]
async fn items_that_come_only_whole_are_read() {
    let world = world().await;
    let server = world.start().await;
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "Look."}]});
    let call = json!({"type": "function_call", "call_id": "c1", "name": "weather", "arguments": r#"{"city":"Oslo"}"#});
    let response = json!({"object": "response", "status": "completed", "output": [message, call]});
    let completed = event("completed", json!({"response": response}));
    let done = |at, item| event("output_item.done", json!({"output_index": at, "item": item}));
    let bodies = [
        vec![done(0, &message), done(1, &call), completed.clone()],
        vec![completed],
        vec![response.to_string().into()],
    ];
    for body in bodies {
        world.provider.script("thinker", Script::raw(&body));
        let reply = Agent::with_tools(Dialect::V1, THINKER).ask(&server, QUESTION).await;
        assert_eq!(reply.text, "Look.");
        assert_eq!(
            reply.calls,
            [json!({"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}})]
        );
    }
}

#[tokio::test]
async fn an_event_may_repeat_more_than_a_mebibyte_of_tools() {
    let world = world().await;
    let created = event(
        "created",
        json!({"response": {"tools": [{"description": "x".repeat(2 << 20)}]}}),
    );
    world.provider.script(
        "thinker",
        Script::of([Step::Raw(created), Step::text("Hello"), Step::Finish]),
    );
    assert_eq!(
        world.start().await.prompt("Hi", json!({"model": THINKER})).await.text,
        "Hello"
    );
}
