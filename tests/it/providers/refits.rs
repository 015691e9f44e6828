//! A target that refuses the form of a request is called again in another, and only an answer teaches anything.

use crate::support::two_providers::{two_providers, world_on};
use crate::support::*;

#[tokio::test]
async fn a_refusal_that_the_refit_does_not_cure_teaches_nothing() {
    let world = world_on("openai").await;
    let server = world.start().await;
    world
        .provider
        .script("first", Script::refuses(400, "Invalid value: 'stream_options'"));
    assert_eq!(server.greet("first").await.state, "failed");
    world.provider.script("first", Script::says("Fine."));
    server.greet("first").await.assert_completed();
    assert_eq!(world.provider.last_call().body["stream_options"]["include_usage"], true);
}

#[tokio::test]
async fn a_refusal_that_the_refit_cures_is_met_once() {
    let world = world_on("openai").await;
    world
        .provider
        .author("first", |call| match call.body.get("stream_options") {
            Some(_) => Script::refuses(400, "Unrecognized request argument supplied: stream_options"),
            None => Script::says("Fine."),
        });
    let server = world.start().await;
    server.greet("first").await.assert_completed();
    server.greet("first").await.assert_completed();
    assert_eq!(world.provider.calls().len(), 3);
}

#[tokio::test]
async fn a_default_cap_that_is_too_much_is_lowered_and_a_callers_own_is_not() {
    let world = World::new().await.with_provider("c", "models.thinker.reasoning = true");
    let server = world.start().await;
    for (status, message) in [
        (400, "This model's maximum context length is 8192 tokens."),
        (
            413,
            "Request too large for model `thinker` on tokens per minute (TPM): Limit 8000",
        ),
        (402, "This request requires more credits, or fewer max_tokens."),
    ] {
        world.provider.author("thinker", move |call| match call.cap() > 5000 {
            true => Script::refuses(status, message),
            false => Script::says("It fits."),
        });
        assert_eq!(server.greet("thinker").await.text, "It fits.", "{message}");
        let stated = server
            .prompt("Hi", json!({"model": "thinker", "max_tokens": 32_000}))
            .await;
        assert_eq!(stated.state, "failed", "{message}");
    }
}

#[tokio::test]
async fn a_bare_404_from_one_model_leaves_its_sibling_in_the_chain() {
    let combo = "[combos.c]\ntargets = [\"p/first\", \"p/sibling\"]";
    let world = World::new().await.config(&(two_providers("openai") + combo));
    world.provider.script("first", Script::refuses_in_text(404, ""));
    let server = world.start().await;
    for _ in 0..8 {
        assert_eq!(server.greet("c").await.text, "Hello from sibling");
    }
}
