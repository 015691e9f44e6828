//! What the reports say of a target is what the router would do with it.

use crate::support::client::ask;
use crate::support::*;

const SIBLINGS: &str = r#"
models.good = { context = 1000, free = true }
models.bad = { context = 9000000, free = true }
"#;

/// Calls `model` so many times, whatever comes of it.
async fn call(server: &Client, model: &str, times: usize) {
    for _ in 0..times {
        server.try_send(json!({"model": model})).await;
    }
}

fn with_limit(script: Script, unit: [&'static str; 3], remaining: u64, reset: &str) -> Script {
    script
        .header(unit[0], 100)
        .header(unit[1], remaining)
        .header(unit[2], reset)
}

const REQUESTS: [&str; 3] = [
    "x-ratelimit-limit-requests",
    "x-ratelimit-remaining-requests",
    "x-ratelimit-reset-requests",
];
const TOKENS: [&str; 3] = [
    "x-ratelimit-limit-tokens",
    "x-ratelimit-remaining-tokens",
    "x-ratelimit-reset-tokens",
];

#[tokio::test]
async fn failures_that_open_no_breaker_show_with_their_time_and_cause() {
    for (script, cause) in [
        (Script::refuses(500, "a private detail"), "unavailable"),
        (Script::of([Step::Finish]), "empty answer"),
    ] {
        let world = World::new().await;
        world.provider.script("one", script);
        let server = world.start().await;
        call(&server, "one", 4).await;
        let (report, metadata) = ask(&server, "health-report", "Are all providers healthy?").await;
        let degraded = json!([{"provider": "a", "state": "FAILING", "lastFailure": cause}]);
        assert_has(&metadata, json!({"status": "degraded", "degradedProviders": degraded}));
        assert_has(&metadata["models"][0], json!({"model": "one", "callable": true}));
        assert_says(
            &report,
            &format!(
                "Last failure at {}: {cause}",
                text(&metadata["models"][0]["lastFailure"]["at"])
            ),
        );
        assert!(!json!([report, metadata]).to_string().contains("private"));
    }
}

#[tokio::test]
async fn one_bad_request_is_shown_but_degrades_nothing() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(400, "no"));
    let server = world.start().await;
    call(&server, "one", 1).await;
    let health = server.skill("health-report", json!({"provider": "a"})).await;
    assert_has(
        &health,
        json!({"status": "healthy", "models": [{"lastFailure": {"blame": "request"}}]}),
    );
}

#[tokio::test]
async fn a_model_that_answers_again_is_healthy_again() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(500, "no"));
    let server = world.start().await;
    call(&server, "one", 1).await;
    world.provider.script("one", Script::says("Hi"));
    call(&server, "one", 1).await;
    let health = server.skill("health-report", json!({"provider": "a"})).await;
    assert_has(
        &health,
        json!({"status": "healthy", "models": [{"lastFailure": {"answeredSince": true}}]}),
    );
}

#[tokio::test]
async fn a_locked_model_does_not_lock_its_provider_in_any_report() {
    let world = World::new().await.with_provider("zed", SIBLINGS);
    world
        .provider
        .script("bad", Script::refuses(404, "The model `bad` does not exist"));
    let server = world.start().await;
    call(&server, "zed/bad", 1).await;
    let refusal = server.send(json!({"model": "zed/bad"})).await["artifacts"][0]["content"].take();

    let (report, health) = ask(&server, "health-report", "Is zed up?").await;
    let models = json!([{"model": "good", "callable": true}, {"model": "bad", "callable": false, "state": "LOCKED"}]);
    assert_has(
        &health,
        json!({"degradedProviders": [{"state": "PARTIAL"}], "lockoutCount": 1, "models": models}),
    );
    assert_says(&report, "| zed/bad | locked out |");
    for said in [&refusal, &health["models"][1]["reason"]] {
        assert_says(said, "it is locked out");
    }
    let status = server.admin().get("/api/providers").await.body["providers"][2].take();
    assert_has(
        &status,
        json!({"provider": "zed", "state": null, "blockedModels": [{"model": "bad"}]}),
    );
    assert_eq!(
        server.skill("provider-discovery", json!({"provider": "zed"})).await["recommendedTarget"],
        "zed/good"
    );
    let only_bad = server
        .skill("provider-discovery", json!({"provider": "zed", "min_context": 5000}))
        .await;
    assert_has(&only_bad, json!({"totalCandidates": 1, "recommendedProvider": null}));
    assert_eq!(
        server.skill("quota-management", json!({"queryType": "free"})).await["freeReady"],
        json!(["zed/good"])
    );
}

#[tokio::test]
async fn a_provider_whose_breaker_is_open_is_not_recommended() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(500, "no"));
    let server = world.start().await;
    call(&server, "one", 5).await;
    let (report, metadata) = ask(&server, "provider-discovery", "Is provider a available?").await;
    assert_has(
        &metadata,
        json!({"recommendedProvider": null, "candidates": [{"id": "a", "health": "breaker open"}]}),
    );
    assert!(!text(&report).contains("Recommended"), "{report}");
}

#[tokio::test]
async fn a_health_report_covers_just_the_provider_that_was_asked_about() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(500, "no"));
    let server = world.start().await;
    call(&server, "one", 1).await;
    call(&server, "two", 2).await;
    let (_, metadata) = ask(&server, "health-report", "Is b up?").await;
    let telemetry = json!({"count": 2, "errorRate": 0});
    assert_has(
        &metadata,
        json!({"status": "healthy", "providerSummary": {"total": 1}, "telemetry": telemetry}),
    );
    assert_eq!(
        ask(&server, "health-report", "Is Mistral up?").await.1["status"],
        "unknown"
    );
}

#[tokio::test]
async fn a_cooldown_shows_in_the_quota_and_ranks_last() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::refuses(429, "slow down").header("retry-after", 600));
    let server = world.start().await;
    call(&server, "one", 1).await;
    let (report, metadata) = ask(&server, "quota-management", "Is provider a rate limited?").await;
    assert_says(&report, "| a | it is rate limited for");
    assert_has(
        &metadata["quotas"],
        json!([{"provider": "a", "callable": false, "cooldowns": [{"model": "one"}]}]),
    );
    assert_eq!(
        ask(&server, "quota-management", "Who has the most quota?").await.1["providers"],
        json!(["b", "a"])
    );
}

#[tokio::test]
async fn tokens_and_requests_are_labelled() {
    let world = World::new().await;
    world.provider.script(
        "one",
        with_limit(with_limit(Script::says("Hi"), REQUESTS, 70, "1h"), TOKENS, 20, "1h"),
    );
    let server = world.start().await;
    call(&server, "one", 1).await;
    let (report, metadata) = ask(&server, "quota-management", "How much quota is left?").await;
    assert_says(&report, "20 of 100 tokens");
    assert_says(&report, "70 of 100 requests");
    assert_has(
        &metadata["quotas"][0],
        json!({"unit": "tokens", "remaining": 20, "reset": false}),
    );
    let (_, metadata) = ask(&server, "quota-management", "How many requests are left?").await;
    assert_has(&metadata["quotas"][0], json!({"unit": "requests", "remaining": 70}));
}

#[tokio::test]
async fn a_reading_whose_reset_has_passed_is_marked() {
    let world = World::new().await;
    world.provider.script(
        "one",
        with_limit(Script::says("Hi"), REQUESTS, 5, "2020-01-01T00:00:00Z"),
    );
    let server = world.start().await;
    call(&server, "one", 1).await;
    let (report, metadata) = ask(&server, "quota-management", "Quota status").await;
    assert_says(
        &report,
        "reset at 2020-01-01T00:00:00.000Z, before which it was 5 of 100 requests",
    );
    assert_has(&metadata["quotas"][0], json!({"reset": true, "percentLeft": 100}));
}

#[tokio::test]
async fn the_daily_cap_is_shown_beside_a_keys_budget() {
    let world = World::new().await.env("WAYPOST_DAILY_BUDGET_USD", 10);
    world.provider.script("one", Script::says("Hi").counting(1000, 0, 100));
    let server = world.start().await;
    let (mine, id) = server.issue(json!({"budget": {"usd": 1, "period": "day"}})).await;
    call(&mine, "one", 1).await;
    call(&server, "one", 1).await;
    let (report, metadata) = ask(&mine, "quota-management", "How much of today's budget is left?").await;
    assert_says(&report, "$0.9972 left of $1 a day");
    assert_says(&report, "daily cap, for all keys together, is $10");
    assert_has(
        &metadata["dailyCap"],
        json!({"usd": 10, "spentByYou": 0.0028, "remaining": null, "usedUp": false}),
    );
    let (_, metadata) = ask(&server.admin(), "quota-management", "Show the budgets of all keys").await;
    assert_has(
        &metadata,
        json!({"dailyCap": {"remaining": 9.9944}, "keyBudgets": [{"id": id, "remaining": 0.9972}]}),
    );
}

#[tokio::test]
async fn no_number_of_invalid_requests_makes_a_model_unhealthy_or_changes_the_recommendation() {
    let world = World::new().await;
    world.provider.script("one", Script::refuses(400, "a private detail"));
    let server = world.start().await;
    let recommended = async || server.skill("provider-discovery", json!({})).await["recommendedTarget"].take();
    assert_eq!(recommended().await, "a/one");

    call(&server, "one", 12).await;
    assert_eq!(world.provider.calls().len(), 12);
    let (report, metadata) = ask(&server, "health-report", "Are all providers healthy?").await;
    assert_has(&metadata, json!({"status": "healthy", "degradedProviders": []}));
    let last_failure = json!({"cause": "request refused", "blame": "request"});
    assert_has(
        &metadata["models"][0],
        json!({"model": "one", "callable": true, "lastFailure": last_failure}),
    );
    assert_says(
        &report,
        &format!(
            "Last failure at {}: request refused",
            text(&metadata["models"][0]["lastFailure"]["at"])
        ),
    );
    assert!(!json!([report, metadata]).to_string().contains("private"));
    assert_eq!(recommended().await, "a/one");
}

#[tokio::test]
async fn the_count_of_failed_calls_is_that_of_the_failed_attempts_in_the_records() {
    let world = World::new().await;
    let server = world.start().await;
    let failures = [
        Script::of([Step::text("Half"), Step::Error("Overloaded")]),
        Script::of([Step::text("Half")]),
        Script::refuses(400, "no"),
        Script::refuses(500, "no"),
    ];
    // The answer after each failure keeps the breaker closed.
    for failure in failures {
        world.provider.script("one", failure);
        call(&server, "both", 2).await;
        world.provider.script("one", Script::says("Hi"));
        call(&server, "both", 1).await;
    }
    // One attempt is stopped before its first word, and one after it.
    for script in [Script::of([Step::Gate]), Script::halves()] {
        let calls_before = world.provider.calls().len();
        let has_text = script.steps.len() > 1;
        world.provider.script("one", script);
        let (id, mut frames) = server.stream(chat("Hi", json!({}))).await;
        until("the provider is called", async || {
            world.provider.calls().len() > calls_before
        })
        .await;
        if has_text {
            frames.chunk().await;
        }
        server.result("tasks/cancel", json!({"taskId": id})).await;
        frames.rest().await;
    }

    let records = server.get("/api/calls").await;
    let attempts = items(&records["calls"])
        .iter()
        .flat_map(|call| items(&call["attempts"]));
    let attempts: Vec<_> = attempts.filter(|attempt| attempt["target"] == "a/one").collect();
    let failed = attempts.iter().filter(|attempt| attempt["outcome"] == "failed").count();
    assert_eq!((attempts.len(), failed), (14, 8), "{records:?}");

    let (report, metadata) = ask(&server, "health-report", "Show the health of each model").await;
    assert_has(
        &metadata["models"][0],
        json!({"model": "one", "calls": 14, "unanswered": 8}),
    );
    let row = text(&report)
        .lines()
        .find(|line| line.starts_with("| a/one |"))
        .unwrap_or_else(|| panic!("{report}"));
    assert!(row.contains("| 14 | 8 |"), "{row}");
}
