//! Falling back, and what providers' failures teach every instance.

use futures_util::future::join_all;

use crate::on_both_stores;
use crate::support::aws::Fault;
use crate::support::world::PROVIDER_KEY;
use crate::support::*;

on_both_stores!(a_breaker_is_shared_and_admits_one_probe);

async fn health_of_a(server: &Client) -> Value {
    server.admin().get("/api/providers").await["providers"][0].clone()
}

#[tokio::test]
async fn any_failure_before_content_moves_on_unseen() {
    let world = World::new().await;
    let server = world.start().await;
    for (script, reason, failures, state) in [
        (Script::of([Step::Error("Overloaded")]), "Overloaded", 1, None),
        (Script::of([Step::text("\n "), Step::Reset]), "", 1, None),
        (Script::of([]), "ended before", 1, None),
        (Script::refuses(529, "busy"), "HTTP 529: busy", 1, None),
        (
            Script::refuses(302, "moved").header("location", "/v1/messages"),
            "HTTP 302",
            1,
            None,
        ),
        (Script::of([Step::Finish]), "no text", 0, None),
        (Script::refuses(400, "bad field"), "bad field", 0, None),
        (
            Script::refuses(400, "Cannot get https://x.example/insufficient_quota/api_key_invalid"),
            "Cannot get",
            0,
            None,
        ),
        (Script::refuses(403, "Your input was flagged"), "flagged", 0, None),
        (Script::refuses(402, "pay up"), "pay up", 0, Some("LOCKED")),
        (Script::refuses(401, "who?"), "refused its key", 0, Some("LOCKED")),
        (
            Script::refuses(404, "no such model"),
            "no such model",
            0,
            Some("LOCKED"),
        ),
        (
            Script::refuses_with(429, json!({"error": {"code": "insufficient_quota"}})),
            "HTTP 429",
            0,
            Some("LOCKED"),
        ),
        (
            Script::refuses(400, "Your credit balance is too low"),
            "credit",
            0,
            Some("LOCKED"),
        ),
        (
            Script::refuses(429, "slow down").header("retry-after", 60),
            "slow down",
            0,
            Some("COOLDOWN"),
        ),
    ] {
        world.provider.script("one", script);
        let (answer, last) = server.stream(chat("Hi", json!({}))).await.1.rest().await;
        let trace = &last["metadata"]["resilience_trace"];
        assert_eq!(
            (answer.as_str(), &last["metadata"]["provider"]),
            ("Hello from two", &json!("b")),
            "{reason}"
        );
        assert_eq!(
            column(trace, "event"),
            json!(["primary_selected", "fallback_needed", "fallback_selected"])
        );
        assert_says(&trace[1]["reason"], reason);
        assert_has(
            &health_of_a(&server).await,
            json!({"failures": failures, "state": state}),
        );
        server.admin().post("/api/providers/a/reset", json!({})).await;
    }
}

#[tokio::test]
async fn a_dead_and_a_silent_provider_give_one_clean_failure() {
    let more = "[providers.dead]\nwire = \"openai\"\nbase_url = \"{dead}\"\nmodels.m = {}\n\
        [providers.mute]\nwire = \"gemini\"\nbase_url = \"{url}\"\nfirst_token_timeout_ms = 200\nmodels.m = {}\n\
        [combos.hopeless]\ntargets = [\"dead/m\", \"mute/m\"]";
    let world = World::new().await.more_config(more);
    world.provider.script("m", Script::of([Step::Gate]));
    let server = world.start().await;
    let failed = server.try_send(json!({"combo": "hopeless"})).await;
    assert_eq!(failed.error(), (502, -32603));
    assert_says(
        &failed["error"]["message"],
        "dead/m: cannot be reached: Connection refused",
    );
    assert_says(&failed["error"]["message"], "mute/m: no content within 200 ms");
    assert_eq!(
        column(&failed["error"]["data"]["resilience_trace"], "provider"),
        json!(["dead", "dead", "mute", "mute", "dead", "dead", "dead", "dead"])
    );
    assert_has(
        &server.task(text(&failed["error"]["data"]["taskId"])).await,
        json!({"state": "failed", "artifacts": [{"type": "error"}]}),
    );
    assert_eq!(server.send(json!({})).await["task"]["state"], "completed");
}

#[tokio::test]
async fn a_failure_after_content_keeps_the_half_and_never_completes() {
    let world = World::new().await;
    let server = world.start().await;
    for ending in [
        vec![],
        vec![Step::Error("Overloaded")],
        vec![Step::Pause(100), Step::Reset],
    ] {
        world
            .provider
            .script("one", Script::of([vec![Step::text("Half")], ending].concat()));
        let (id, frames) = server.stream(chat("Hi", json!({}))).await;
        assert_has(
            &frames.rest().await.1,
            json!({"task": {"state": "failed"}, "metadata": {"cost_envelope": {"basis": "estimated"}}}),
        );
        assert_has(
            &server.task(&id).await,
            json!({"state": "failed", "artifacts": [{"content": "Half"}, {"type": "error"}]}),
        );
    }
    assert_eq!(world.provider.called(), ["one"; 3]);
}

#[tokio::test]
async fn a_rate_limit_keeps_every_instance_away_for_its_hint() {
    let violation = json!({"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]});
    let billing_words = "You exceeded your current quota, please check your plan and billing details.";
    let gemini = json!({"error": {"message": billing_words, "status": "RESOURCE_EXHAUSTED", "details": [violation, {"retryDelay": "12s"}]}});
    for (script, millis) in [
        (Script::refuses(429, "slow down").header("retry-after", 20), 20_000),
        (Script::refuses_with(429, gemini), 12_000),
    ] {
        let world = World::new().await;
        world.provider.script("one", script);
        let (a, b) = (world.start().await, world.start().await);
        a.send(json!({})).await;
        assert_says(
            &b.send(json!({})).await["metadata"]["routing_explanation"],
            "Left out: a/one: it is rate limited for",
        );
        assert_eq!(world.provider.called(), ["one", "two", "two"]);
        let health = health_of_a(&b).await;
        let elapsed = world.provider.calls()[0].at.elapsed().as_millis() as u64;
        assert_eq!(health["state"], "COOLDOWN");
        assert!(
            (millis - elapsed - 2..=millis).contains(&health["retryAfterMs"].as_u64().unwrap()),
            "{health}"
        );
    }
}

#[tokio::test]
async fn a_context_error_moves_on_only_to_a_larger_model() {
    let more = "models.small.context = 1000\nmodels.same.context = 1000\n\
        [combos.sizes]\ntargets = [\"c/small\", \"c/same\", \"a/one\"]";
    let world = World::new().await.with_provider("c", more);
    world.provider.script(
        "small",
        Script::refuses(400, "This model's maximum context length is 1000 tokens"),
    );
    let server = world.start().await;
    server.send(json!({"combo": "sizes"})).await;
    assert_eq!(world.provider.called(), ["small", "one"]);
    assert_has(
        &server.skill("health-report", json!({})).await,
        json!({"status": "healthy", "telemetry": {"errorRate": 0}}),
    );
}

#[tokio::test]
async fn a_key_that_a_provider_quotes_goes_nowhere() {
    let world = World::new().await.env("WAYPOST_LOG", "trace");
    let server = world.start().await;
    for (status, padding) in [(400, 0), (500, 280), (401, 0)] {
        world.provider.script(
            "one",
            Script::refuses(status, &format!("{}Bad key {PROVIDER_KEY}", "x".repeat(padding))),
        );
        let failed = server.try_send(json!({"model": "one"})).await;
        let task = server.task(text(&failed["error"]["data"]["taskId"])).await;
        assert!(
            !format!("{failed:?}{task}{}{}", health_of_a(&server).await, world.logs()).contains("sk-"),
            "{failed:?}"
        );
    }
}

#[tokio::test]
async fn a_lockout_ends_when_the_key_changes() {
    let world = World::new().await;
    world.provider.author("one", |call| {
        if call.headers["authorization"] == "Bearer new" {
            Script::says("In")
        } else {
            Script::refuses(401, "no")
        }
    });
    world.start().await.send(json!({})).await;
    assert_says(
        &world.start().await.send(json!({"model": "one"})).await["artifacts"][0]["content"],
        "locked out for",
    );
    assert_eq!(
        world.env("A_KEY", "new").start().await.send(json!({})).await["artifacts"][0]["content"],
        "In"
    );
}

/// Lets the waits of the model `a/one` run out.
async fn pass_time(world: &World) {
    let past = json!("2020-01-01T00:00:00Z");
    let rewind = |health: &mut Value| {
        let breaker = &mut health["models"]["one"]["breaker"];
        breaker["open_until"] = past.clone();
        if let Some(until) = breaker.pointer_mut("/probe/1") {
            *until = past.clone();
        }
    };
    world.store().change_shared("health#a", rewind).await;
}

async fn a_breaker_is_shared_and_admits_one_probe(backend: Backend) {
    let world = World::on(backend).await;
    let calls_to_one = || world.provider.called().iter().filter(|model| *model == "one").count();
    world.provider.script("one", Script::refuses(500, "down"));
    let first = world.start().await;
    for _ in 0..7 {
        first.send(json!({})).await;
    }
    world.start().await.send(json!({})).await;
    assert_eq!(
        (calls_to_one(), &health_of_a(&first).await["state"]),
        (5, &json!("OPEN"))
    );

    world
        .provider
        .script("one", Script::of([Step::Gate, Step::text("Back"), Step::Finish]));
    // The first prober dies, and the second succeeds.
    for probes in [1, 2] {
        pass_time(&world).await;
        let servers = [world.start().await, world.start().await, world.start().await];
        let streams = join_all((0..12).map(|n| servers[n % 3].stream(chat("Hi", json!({}))))).await;
        until("all are routed", async || {
            world.provider.calls().len() == 13 + 12 * probes
        })
        .await;
        assert_eq!(calls_to_one(), 5 + probes);
        if probes == 2 {
            world.provider.release(1);
            join_all(streams.into_iter().map(|(_, frames)| frames.rest())).await;
        }
    }
    assert_has(
        &health_of_a(&*world.start().await).await,
        json!({"state": null, "failures": 0}),
    );
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn failover_waits_for_no_write() {
    let world = World::on(Backend::Dynamo).await;
    world
        .provider
        .script("one", Script::of([Step::Gate, Step::Error("Overloaded")]));
    let server = world.start().await;
    let (_, mut frames) = server.stream(chat("Hi", json!({}))).await;
    until("the first target is called", async || world.provider.calls().len() == 1).await;
    world.aws.inject(|_, _| Some(Fault::Delay(3_600_000)));
    world.provider.release(1);
    assert_eq!(frames.chunk().await, "Hello from two");
    // Any wait for the store would have ended in this warning first.
    assert!(!world.logs().contains("health was not updated"));
}
