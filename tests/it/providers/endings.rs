//! Only a proper end completes an answer, and one that was cut short says so.

use crate::support::agent::*;
use crate::support::two_providers::{two_providers, world_on};
use crate::support::wires::{DONE, chunk, data, named};
use crate::support::*;

fn half_then(reason: &'static str) -> Script {
    Script::of([Step::text("Half"), Step::FinishWith(reason)])
}

/// As Snowflake Cortex answers.
fn with_no_finish_reason() -> Script {
    let usage = data(
        &json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}}),
        "\n",
    );
    Script::raw(&[chunk(json!({"content": "Whole"}), None), usage, DONE.into()])
}

#[tokio::test]
async fn an_end_that_is_not_known_to_be_proper_fails_and_keeps_the_text() {
    for (wire, reasons) in [
        (
            "openai",
            &["abort", "error", "insufficient_system_resource", "a_new_reason"][..],
        ),
        ("anthropic", &["a_new_reason"]),
        ("gemini", &["OTHER", "MALFORMED_FUNCTION_CALL"]),
        ("bedrock", &["malformed_model_output", "malformed_tool_use"]),
    ] {
        let world = world_on(wire).await;
        let server = world.start().await;
        for reason in reasons {
            world.provider.script("first", half_then(reason));
            let reply = server.greet("fallback").await;
            assert_eq!(
                (reply.state.as_str(), reply.text.as_str()),
                ("failed", "Half"),
                "{reason}"
            );
            assert!(
                reply.status.to_lowercase().contains(&reason.to_lowercase()),
                "{reply:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_message_stop_with_no_stop_reason_fails_and_keeps_the_text() {
    let world = world_on("anthropic").await;
    world.provider.script(
        "first",
        Script::of([Step::text("Half"), Step::Raw(named("message_stop", json!({})))]),
    );
    let reply = world.start().await.greet("fallback").await;
    assert_eq!((reply.state.as_str(), reply.text.as_str()), ("failed", "Half"));
}

#[tokio::test]
async fn each_proper_end_completes_with_no_notice() {
    for (wire, reason) in [
        ("openai", "eos"),
        ("anthropic", "stop_sequence"),
        ("bedrock", "stop_sequence"),
    ] {
        let world = world_on(wire).await;
        world.provider.script("first", half_then(reason));
        let reply = world.start().await.greet("first").await;
        reply.assert_completed();
        assert_eq!(
            (&reply.metadata["finish_reason"], reply.metadata.get("notice")),
            (&json!("stop"), None)
        );
    }
}

#[tokio::test]
async fn only_a_provider_that_is_known_to_send_no_finish_reason_may_omit_it() {
    let more = "[providers.snowflake-cortex]\nbase_url = \"{url}\"\napi_key_env = \"A_KEY\"\nmodels.cortex.context = 9000\n\
        [providers.own]\nwire = \"openai\"\nbase_url = \"{url}\"\nquirks = { finish_reason = false }\nmodels.terse = {}";
    let world = World::new().await.config(&(two_providers("openai") + more));
    let server = world.start().await;
    for (model, state) in [("cortex", "completed"), ("terse", "completed"), ("first", "failed")] {
        world.provider.script(model, with_no_finish_reason());
        let reply = server.greet(model).await;
        assert_eq!(
            (reply.state.as_str(), reply.text.as_str()),
            (state, "Whole"),
            "{reply:?}"
        );
    }
    world.provider.script("terse", Script::of([Step::text("Half")]));
    assert_eq!(
        server.greet("terse").await.state,
        "failed",
        "a stream that merely stops is still cut"
    );
}

#[tokio::test]
async fn an_event_field_named_error_gives_its_cause() {
    let world = world_on("openai").await;
    let error = json!({"code": 400, "message": "the request exceeds the available context size", "type": "invalid_request_error"});
    world.provider.script(
        "first",
        Script::raw(&[format!("error: {error}\n\n").into(), DONE.into()]),
    );
    let reply = world.start().await.greet("first").await;
    assert!(
        reply.state == "failed" && reply.status.contains("exceeds the available context size"),
        "{reply:?}"
    );
}

/// Each wire's reasons for its cap and for its filter, with the name that a caller is given for them.
const CUTS: [(&str, [(&str, &str); 2]); 4] = [
    ("openai", [("length", "length"), ("content_filter", "content_filter")]),
    ("anthropic", [("max_tokens", "length"), ("refusal", "content_filter")]),
    ("gemini", [("MAX_TOKENS", "length"), ("SAFETY", "content_filter")]),
    (
        "bedrock",
        [("max_tokens", "length"), ("guardrail_intervened", "content_filter")],
    ),
];

fn cause_of(finish_reason: &str) -> &'static str {
    if finish_reason == "length" {
        "max_tokens"
    } else {
        "filter"
    }
}

#[tokio::test]
async fn an_answer_cut_by_its_cap_or_a_filter_completes_and_says_so() {
    for (wire, cuts) in CUTS {
        let world = world_on(wire).await;
        let server = world.start().await;
        for (reason, finish_reason) in cuts {
            world.provider.script("first", half_then(reason));
            for dialect in DIALECTS {
                let reply = Agent::new(dialect, json!({"model": "first"})).ask(&server, "Hi").await;
                reply.assert_completed();
                assert_eq!(
                    (reply.text.as_str(), &reply.metadata["finish_reason"]),
                    ("Half", &json!(finish_reason))
                );
                assert_says(&reply.metadata["notice"], cause_of(finish_reason));
                assert!(
                    dialect == Dialect::OmniRoute || reply.status.contains(text(&reply.metadata["notice"])),
                    "{reply:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_cap_or_a_filter_before_any_text_is_named_and_paid_for_once() {
    for (wire, cuts) in CUTS {
        let world = world_on(wire).await;
        let server = world.start().await;
        for (reason, finish_reason) in cuts {
            world.provider.script(
                "first",
                Script::of([Step::Think("Hm."), Step::FinishWith(reason)]).counting(100, 0, 400),
            );
            let reply = server.greet("fallback").await;
            assert!(
                reply.state == "failed" && reply.status.contains(cause_of(finish_reason)),
                "{reply:?}"
            );
            assert_eq!(reply.cost(), 0.0042);
        }
        assert_eq!(world.provider.called(), ["first"; 2], "{wire}");
    }
}

#[tokio::test]
async fn a_prompt_that_gemini_blocks_is_not_sent_on() {
    let world = world_on("gemini").await;
    let blocked =
        json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": {"promptTokenCount": 9}});
    world.provider.script("first", Script::raw(&[data(&blocked, "\r\n")]));
    let reply = world.start().await.greet("fallback").await;
    assert!(reply.state == "failed" && reply.status.contains("filter"), "{reply:?}");
    assert_eq!(world.provider.called(), ["first"]);
}

#[tokio::test]
async fn an_answer_cut_by_a_cap_that_a_budget_lowered_names_the_budget() {
    let world = world_on("openai").await;
    world.provider.script("first", half_then("length"));
    let reply = world
        .start()
        .await
        .prompt("Hi", json!({"model": "first", "budget": 0.01}))
        .await;
    reply.assert_completed();
    assert!(
        world.provider.last_call().cap() < 1000 && reply.has_adjusted("max_tokens"),
        "{reply:?}"
    );
    assert_says(&reply.metadata["notice"], "budget");
}

#[tokio::test]
async fn a_stream_that_goes_on_after_its_finish_reason_and_is_then_cut_fails() {
    let world = world_on("openai").await;
    let pieces = [
        chunk(json!({"content": "Half"}), Some("stop")),
        chunk(json!({"content": " and"}), None),
    ];
    world.provider.script("first", Script::raw(&pieces));
    let reply = world.start().await.greet("first").await;
    assert_eq!((reply.state.as_str(), reply.text.as_str()), ("failed", "Half and"));
}

#[tokio::test]
async fn endless_encrypted_reasoning_is_not_kept() {
    let world = world_on("openai").await;
    let detail = json!({"type": "reasoning.encrypted", "data": "A".repeat(100_000)});
    world.provider.script(
        "first",
        Script::raw(&vec![chunk(json!({"reasoning_details": [detail]}), None); 90]),
    );
    let reply = world.start().await.greet("first").await;
    assert!(reply.status.contains("too long to keep"), "{reply:?}");
}
