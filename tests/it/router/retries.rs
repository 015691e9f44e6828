//! The last target gets more tries, and a caller who must wait is told for how long.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::join_all;

use crate::support::client::message;
use crate::support::two_providers::{calls_to, world_on};
use crate::support::*;

/// Makes `first` fail this many times and then answer.
fn fail_at_first(world: &World, times: usize, failure: Script) {
    let tries = AtomicUsize::new(0);
    world.provider.author("first", move |_| {
        if tries.fetch_add(1, SeqCst) < times {
            failure.clone()
        } else {
            Script::says("Back.")
        }
    });
}

fn unavailable() -> Script {
    Script::refuses(503, "Service Unavailable")
}

fn rate_limited() -> Script {
    Script::refuses(429, "Rate limit reached")
}

#[tokio::test]
async fn the_only_target_gets_another_try_after_a_passing_failure() {
    let world = world_on("anthropic").await;
    let server = world.start().await;
    for failure in [
        unavailable(),
        Script::of([Step::Error("Overloaded")]),
        Script::of([Step::Reset]),
    ] {
        fail_at_first(&world, 1, failure);
        assert_eq!(server.greet("first").await.text, "Back.");
    }
    assert_eq!(world.provider.calls().len(), 6);
}

#[tokio::test]
async fn the_only_target_gets_three_tries_in_all() {
    let world = world_on("openai").await;
    world.provider.script("first", unavailable());
    let reply = world.start().await.greet("first").await;
    assert_eq!((reply.state.as_str(), world.provider.calls().len()), ("failed", 3));
}

#[tokio::test]
async fn another_target_comes_before_another_try() {
    let world = world_on("openai").await;
    fail_at_first(&world, 1, unavailable());
    world.start().await.greet("fallback").await;
    assert_eq!(world.provider.called(), ["first", "spare"]);
}

#[tokio::test]
async fn a_failure_that_will_not_pass_gets_one_try() {
    for failure in [
        Script::refuses(400, "Invalid value"),
        Script::refuses(401, "Incorrect API key"),
        rate_limited().header("retry-after", 30),
    ] {
        let world = world_on("openai").await;
        fail_at_first(&world, 1, failure);
        assert_ne!(world.start().await.greet("first").await.state, "completed");
        assert_eq!(world.provider.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_short_hint_is_waited_out() {
    let world = world_on("openai").await;
    fail_at_first(&world, 1, rate_limited().header("retry-after", 2));
    assert_eq!(world.start().await.greet("first").await.text, "Back.");
    let calls = world.provider.calls();
    assert!((calls[1].at - calls[0].at).as_millis() >= 1990);
}

#[tokio::test]
async fn a_caller_is_told_how_long_every_target_rests() {
    let world = world_on("openai").await;
    world.provider.script("first", rate_limited().header("retry-after", 90));
    world.provider.script("spare", rate_limited().header("retry-after", 60));
    world.start().await.greet("fallback").await;
    let other = world.start().await;
    let mut standard = message("Hi");
    standard["metadata"] = json!({"combo": "fallback"});
    let rejected = other.rpc("SendMessage", standard).await;
    let refused = other.try_send(json!({"combo": "fallback"})).await;
    assert_eq!(rejected["result"]["task"]["status"]["state"], "TASK_STATE_REJECTED");
    for (answer, metadata) in [
        (&rejected, &rejected["result"]["task"]["metadata"]),
        (&refused, &refused["result"]["metadata"]),
    ] {
        let millis = metadata["retry_after_ms"].as_u64().unwrap();
        assert!((30_000..=60_000).contains(&millis), "{millis}");
        assert_eq!(answer.headers["retry-after"], millis.div_ceil(1000).to_string());
    }
    assert_eq!(world.provider.calls().len(), 2);
}

/// Ten calls to `first` that are all in flight before any is refused.
async fn ten_refusals_at_once(world: &World, server: &Client, refusal: Script) {
    world.provider.script("first", refusal.once_released());
    let release = async {
        until("all ten are in flight", async || calls_to(world, "first") == 10).await;
        world.provider.release(10);
    };
    tokio::join!(join_all((0..10).map(|_| server.greet("fallback"))), release);
}

/// What is left of the rest of `p`, which is nothing if the test was slow enough for it to pass.
async fn rest_in_millis(server: &Client) -> u64 {
    let providers = server.admin().get("/api/providers").await;
    let p = items(&providers["providers"])
        .iter()
        .find(|provider| provider["provider"] == "p")
        .unwrap();
    p["retryAfterMs"].as_u64().unwrap_or(0)
}

#[tokio::test]
async fn rate_limits_that_arrive_together_are_one_event() {
    let world = world_on("openai").await;
    let server = world.start().await;
    ten_refusals_at_once(&world, &server, rate_limited()).await;
    assert!(rest_in_millis(&server).await <= 5000);
}

#[tokio::test]
async fn rate_limits_with_a_hint_do_not_lengthen_the_next_rest() {
    let world = world_on("openai").await;
    let server = world.start().await;
    ten_refusals_at_once(&world, &server, rate_limited().header("retry-after", 1)).await;
    pause(1100).await;
    world.provider.script("first", rate_limited());
    server.greet("fallback").await;
    assert_eq!(calls_to(&world, "first"), 11);
    assert!(rest_in_millis(&server).await <= 5000);
}
