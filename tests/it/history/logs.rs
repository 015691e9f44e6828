//! What the log says of failures.

use crate::support::*;

fn lines(world: &World, message: &str) -> Value {
    let logs = world.logs();
    let lines = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["message"] == message).collect()
}

#[tokio::test]
async fn a_failed_task_has_its_cause_and_true_counts() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(503, "Overloaded"));
    let server = world.start().await;
    server.try_send(json!({"model": "one"})).await;
    server.send(json!({})).await;
    let failed = json!({"state": "failed", "cause": "unavailable", "blame": "model", "fallbacks": 0});
    assert_has(
        &lines(&world, "task ended"),
        json!([failed, {"state": "completed", "fallbacks": 1}]),
    );
    assert_has(
        &lines(&world, "call failed"),
        json!([{"cause": "unavailable", "attempts": 3, "door": "a2a"}]),
    );
    assert_has(
        &lines(&world, "attempt failed"),
        json!(vec![json!({"provider": "a", "model": "one", "status": 503}); 4]),
    );
}

#[tokio::test]
async fn a_breaker_is_logged_when_it_opens_and_closes() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(503, "Overloaded"));
    let server = world.start().await;
    for _ in 0..7 {
        server.send(json!({})).await;
    }
    assert_has(
        &lines(&world, "breaker opened"),
        json!([{"provider": "a", "model": "one", "cause": "unavailable"}]),
    );
    server.admin().post("/api/providers/a/reset", json!({})).await;
    assert_has(
        &lines(&world, "breaker closed"),
        json!([{"provider": "a", "model": "one"}]),
    );
}

#[tokio::test]
async fn a_cooldown_is_logged_when_it_starts_and_at_the_first_answer_after_it() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::refuses(429, "Slow down").header("retry-after", 1));
    let server = world.start().await;
    server.send(json!({})).await;
    world.provider.script("one", Script::says("Hi"));
    until("it has rested", async || {
        server.send(json!({})).await["metadata"]["model"] == "one"
    })
    .await;
    assert_has(
        &lines(&world, "cooldown started"),
        json!([{"model": "one", "cause": "rate limited"}]),
    );
    assert_has(&lines(&world, "cooldown ended"), json!([{"model": "one"}]));
}

#[tokio::test]
async fn a_lockout_is_logged_with_its_cause() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::refuses(401, "Incorrect API key provided"));
    world.start().await.send(json!({})).await;
    assert_has(
        &lines(&world, "lockout started"),
        json!([{"provider": "a", "cause": "key refused"}]),
    );
}
