//! Each failure falls on its owner: the request, the key, the model or the provider.

use futures_util::future::join_all;

use crate::support::two_providers::{calls_to, is_served, two_providers, world_on};
use crate::support::wires::{binary, data, named};
use crate::support::*;

fn anthropic_error(status: u16, kind: &str, message: &str) -> Script {
    Script::refuses_with(
        status,
        json!({"type": "error", "error": {"type": kind, "message": message}}),
    )
}

fn bedrock_error(status: u16, kind: &str, message: &str) -> Script {
    Script::refuses_with(status, json!({"message": message})).header("x-amzn-errortype", kind)
}

fn too_large_for_a_minute(status: u16) -> Script {
    let message = "Request too large for model `first` in organization `org_1` service tier `on_demand` on tokens per \
        minute (TPM): Limit 6000, Requested 12089, please reduce your message size and try again.";
    let error = json!({"message": message, "type": "tokens", "code": "rate_limit_exceeded"});
    Script::refuses_with(status, json!({"error": error})).header("retry-after", 61)
}

/// Six requests meet this failure, and each must be answered by the other provider.
/// Gives whether the model and then its sibling are served afterwards.
async fn served_after(wire: &str, failure: Script) -> [bool; 2] {
    let world = world_on(wire).await;
    world.provider.script("first", failure);
    let server = world.start().await;
    for _ in 0..6 {
        assert_eq!(server.greet("fallback").await.text, "Hello from spare");
    }
    [
        is_served(&world, &server, "first").await,
        is_served(&world, &server, "sibling").await,
    ]
}

#[tokio::test]
async fn a_fault_of_the_request_touches_no_other_request() {
    let credit = "This request requires more credits, or fewer max_tokens. You requested up to 4096 tokens, but can only afford 1493.";
    let context =
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000 `inputs` tokens.";
    let invalid =
        json!({"error": {"type": "invalid_request_error", "message": "Output blocked by an invalid tool schema"}});
    let validation = binary(
        "exception",
        "validationException",
        &json!({"message": "The tool schema is invalid."}),
    );
    for (case, wire, failure) in [
        (
            "OpenRouter's 402",
            "openai",
            Script::refuses_with(402, json!({"error": {"message": credit, "code": 402}})),
        ),
        ("a 429 for size", "openai", too_large_for_a_minute(429)),
        ("Groq's 413", "openai", too_large_for_a_minute(413)),
        (
            "an error in OpenAI's stream",
            "openai",
            Script::of([Step::Raw(data(&invalid, "\n"))]),
        ),
        (
            "an error in Anthropic's stream",
            "anthropic",
            Script::of([Step::Raw(named("error", invalid.clone()))]),
        ),
        (
            "an error in Bedrock's stream",
            "bedrock",
            Script::of([Step::Raw(validation)]),
        ),
    ] {
        assert_eq!(served_after(wire, failure).await, [true, true], "{case}");
    }
    // The spare is no larger, so this one is not sent on.
    let world = world_on("openai").await;
    world.provider.script("first", Script::refuses(403, context));
    let server = world.start().await;
    server.greet("first").await;
    assert!(is_served(&world, &server, "first").await, "Together's 403");
}

#[tokio::test]
async fn a_fault_of_the_account_locks_its_provider() {
    let limit = "You have reached your specified API usage limits. You will regain access on 2027-01-01 at 00:00 UTC.";
    let bad_key = json!({"code": 400, "message": "API key not valid. Please pass a valid API key.", "status": "INVALID_ARGUMENT"});
    for (case, wire, failure) in [
        (
            "Anthropic's limit",
            "anthropic",
            anthropic_error(400, "invalid_request_error", limit),
        ),
        (
            "Gemini's bad key",
            "gemini",
            Script::refuses_with(400, json!({"error": bad_key})),
        ),
        (
            "DeepSeek's balance",
            "openai",
            Script::refuses(402, "Insufficient Balance"),
        ),
    ] {
        assert_eq!(served_after(wire, failure).await, [false, false], "{case}");
    }
}

#[tokio::test]
async fn a_fault_of_the_model_touches_that_model_alone() {
    let not_granted = "You don't have access to the model with the specified model ID.";
    for (case, wire, failure) in [
        (
            "an invalid id",
            "bedrock",
            bedrock_error(400, "ValidationException", "The provided model identifier is invalid."),
        ),
        (
            "no grant",
            "bedrock",
            bedrock_error(403, "AccessDeniedException", not_granted),
        ),
        (
            "an unknown model",
            "anthropic",
            anthropic_error(404, "not_found_error", "model: first"),
        ),
        (
            "a rate limit",
            "openai",
            Script::refuses(429, "Rate limit reached").header("retry-after", 60),
        ),
        ("failures", "openai", Script::refuses(500, "The server had an error")),
    ] {
        assert_eq!(served_after(wire, failure).await, [false, true], "{case}");
    }
}

#[tokio::test]
async fn a_locked_model_is_not_reported_as_healthy() {
    let world = world_on("bedrock").await;
    world.provider.script(
        "first",
        bedrock_error(400, "ValidationException", "The provided model identifier is invalid."),
    );
    let server = world.start().await;
    server.greet("fallback").await;
    assert_eq!(server.skill("health-report", json!({})).await["status"], "degraded");
}

#[tokio::test]
async fn a_proxys_html_page_locks_nothing() {
    let world = world_on("openai").await;
    let server = world.start().await;
    for status in [401, 403, 404] {
        let page = "<!DOCTYPE html><html><head><title>Attention Required!</title></head><body>Blocked</body></html>";
        world.provider.script(
            "first",
            Script::refuses_in_text(status, page).header("content-type", "text/html"),
        );
        assert_eq!(server.greet("fallback").await.text, "Hello from spare");
        assert!(is_served(&world, &server, "first").await, "{status}");
    }
}

#[tokio::test]
async fn a_bare_404_points_at_the_url() {
    let world = world_on("openai").await;
    let server = world.start().await;
    for body in ["404 page not found", "", r#"{"detail":"Not Found"}"#] {
        world.provider.script("first", Script::refuses_in_text(404, body));
        let reply = server.greet("first").await;
        assert!(reply.status.contains("base_url"), "{body}: {}", reply.status);
    }
}

#[tokio::test]
async fn a_402_with_a_hint_is_a_short_rest() {
    let world = world_on("openai").await;
    world.provider.script(
        "first",
        Script::refuses(402, "Insufficient credits for in-flight requests").header("retry-after", 1),
    );
    let server = world.start().await;
    server.greet("fallback").await;
    pause(1100).await;
    assert!(is_served(&world, &server, "first").await);
}

#[tokio::test]
async fn a_bad_model_does_not_shut_its_sibling() {
    let world = World::new()
        .await
        .config(&(two_providers("openai") + "[combos.c]\ntargets = [\"p/first\", \"p/sibling\"]"));
    world
        .provider
        .script("first", Script::refuses(500, "The server had an error"));
    world.provider.script(
        "sibling",
        Script::of([Step::Pause(300), Step::text("Fine."), Step::Finish]),
    );
    let server = world.start().await;
    for _ in 0..4 {
        for reply in join_all((0..8).map(|_| server.greet("c"))).await {
            assert_eq!(reply.text, "Fine.", "{reply:?}");
        }
    }
    // The first eight fail together and count as one, so it takes some of the next eight to open the breaker.
    assert!(calls_to(&world, "first") <= 16);
}

const FIVE_MODELS: [&str; 5] = ["m1", "m2", "m3", "m4", "m5"];

/// Five more models of `p`, all failing, and the combo `five` of them.
async fn five_failing_models() -> World {
    let models = FIVE_MODELS.map(|model| format!("models.{model} = {{}}\n")).concat();
    let targets = json!(FIVE_MODELS.map(|model| format!("p/{model}")));
    let world = World::new().await.config(&format!(
        "{}{models}[combos.five]\ntargets = {targets}",
        two_providers("openai")
    ));
    for model in FIVE_MODELS {
        world
            .provider
            .script(model, Script::refuses(500, "The server had an error"));
    }
    world
}

#[tokio::test]
async fn one_prompt_that_fails_on_five_models_shuts_nothing() {
    let world = five_failing_models().await;
    let server = world.start().await;
    assert_eq!(server.greet("five").await.state, "failed");
    for model in ["sibling", "m1", "m5"] {
        assert!(is_served(&world, &server, model).await, "{model}");
    }
}

#[tokio::test]
async fn several_models_failing_for_several_requests_shut_their_provider() {
    let world = five_failing_models().await;
    let server = world.start().await;
    for _ in 0..2 {
        join_all((0..4).map(|_| server.greet("five"))).await;
    }
    assert!(!is_served(&world, &server, "sibling").await);
    assert!(is_served(&world, &server, "spare").await);
}

#[tokio::test]
async fn a_provider_with_no_connection_is_left_alone_with_all_its_models() {
    let world = World::new()
        .await
        .config(&two_providers("openai").replace("{url}/p", "{dead}"));
    let server = world.start().await;
    for _ in 0..6 {
        server.greet("fallback").await.assert_completed();
    }
    assert_eq!(server.greet("sibling").await.state, "rejected");
}

#[tokio::test]
async fn our_own_deadline_blames_nobody() {
    let world = world_on("openai").await.env("WAYPOST_TASK_TIMEOUT_SECONDS", 1);
    world.provider.script("first", Script::of([Step::Gate]));
    let server = world.start().await;
    for reply in join_all((0..8).map(|_| server.greet("first"))).await {
        assert!(reply.status.contains("time limit"), "{reply:?}");
    }
    assert!(is_served(&world, &server, "first").await);
}
