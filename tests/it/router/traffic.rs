//! The rules of health and of budgets, under concurrent and mixed traffic on several processes.

use std::collections::HashSet;

use futures_util::future::join_all;

use crate::on_both_stores;
use crate::support::agent::*;
use crate::support::process::Instance;
use crate::support::two_providers::{calls_to, two_providers};
use crate::support::*;

on_both_stores!(
    random_failures_touch_no_other_call,
    a_target_that_is_down_is_left_alone_by_every_process,
    calls_wait_for_each_others_holds_and_keep_their_caps,
    mixed_traffic_never_overshoots_a_budget,
);

async fn three_processes(world: &World) -> Vec<Instance> {
    join_all([(); 3].map(|()| world.start())).await
}

async fn world_for_many_calls(backend: Backend, config: &str) -> World {
    let world = if backend == Backend::Dynamo {
        World::alone_on(backend).await
    } else {
        World::new().await
    };
    world.config(config)
}

/// The number that a call's prompt consists of.
fn number_of(call: &provider::Call) -> u64 {
    call.transcript()[0].trim_start_matches("user: ").parse().unwrap()
}

/// A number under 100 that is fixed for each prompt.
fn luck_of(number: u64) -> u8 {
    fastrand::Rng::with_seed(seed() << 32 ^ number).u8(..100)
}

/// Failures come back at once and answers slowly, so at first a breaker hears of nothing but failures.
async fn random_failures_touch_no_other_call(backend: Backend) {
    let calls = if backend == Backend::Dynamo { 90 } else { 450 };
    let is_doomed = |number| luck_of(number) < 10;
    let world = world_for_many_calls(backend, &two_providers("openai")).await;
    world
        .provider
        .author("first", move |call| match is_doomed(number_of(call)) {
            true => Script::refuses(500, "The server had an error"),
            false => Script::of([Step::Pause(1500), Step::text("Fine."), Step::Finish]),
        });
    let servers = three_processes(&world).await;
    let send = async |number: u64| {
        pause(number * 3000 / calls).await;
        (
            number,
            servers[number as usize % 3]
                .prompt(&number.to_string(), json!({"model": "first"}))
                .await,
        )
    };
    for (number, reply) in join_all((0..calls).map(send)).await {
        assert_eq!(
            reply.state,
            if is_doomed(number) { "failed" } else { "completed" },
            "{number}: {}",
            reply.status
        );
    }
}

async fn a_target_that_is_down_is_left_alone_by_every_process(backend: Backend) {
    let world = World::on(backend).await.config(&two_providers("openai"));
    let servers = three_processes(&world).await;
    // A good past must not keep it in use.
    for n in 0..15 {
        servers[n % 3].greet("fallback").await;
    }
    world
        .provider
        .script("first", Script::refuses(503, "Service Unavailable"));
    for n in 0..24 {
        assert_eq!(servers[n % 3].greet("fallback").await.text, "Hello from spare");
        servers[(n + 1) % 3].greet("sibling").await.assert_completed();
    }
    // About five, and one more for each process that has not yet heard.
    assert!(
        (3..=9).contains(&(calls_to(&world, "first") - 15)),
        "{}",
        calls_to(&world, "first") - 15
    );
}

async fn calls_wait_for_each_others_holds_and_keep_their_caps(backend: Backend) {
    let world = world_for_many_calls(backend, &two_providers("openai")).await;
    world.provider.script(
        "first",
        Script::of([Step::Pause(100), Step::text("Fine."), Step::Finish]),
    );
    let servers = three_processes(&world).await;
    // There is room for four holds of about $0.042.
    let key = servers[0]
        .issue(json!({"budget": {"usd": 0.2, "period": "day"}}))
        .await
        .0
        .key
        .unwrap();
    let clients: Vec<_> = servers.iter().map(|server| server.with_key(&key)).collect();
    for reply in join_all((0..18).map(|n| clients[n % 3].greet("first"))).await {
        reply.assert_completed();
    }
    assert_eq!(
        HashSet::from_iter(world.provider.calls().iter().map(provider::Call::cap)),
        HashSet::from([4096])
    );
}

/// Answers, calls and failures of several kinds. An answer uses all of its cap.
fn mixed_script(call: &provider::Call) -> Script {
    let step = match luck_of(number_of(call) * 7 + call.results() as u64 + call.model.len() as u64 * 1000) {
        0..5 => return Script::refuses(500, "The server had an error"),
        5..10 => return Script::refuses(400, "Invalid value"),
        10..13 => return Script::refuses(429, "Rate limit reached").header("retry-after-ms", 50),
        13..50 if call.results() == 0 => Step::call("clock", json!({})),
        _ => Step::text("Fine."),
    };
    Script::of([Step::Pause(30), step, Step::Finish]).counting(300, 0, call.cap())
}

async fn mixed_traffic_never_overshoots_a_budget(backend: Backend) {
    // These are the prices at which the scripted provider adds up its bill.
    let world = world_for_many_calls(
        backend,
        &two_providers("anthropic").replace("output = 10", "output = 8"),
    )
    .await;
    world.provider.author("first", mixed_script);
    world.provider.author("spare", mixed_script);
    let servers = three_processes(&world).await;
    let key = servers[0]
        .issue(json!({"budget": {"usd": 0.15, "period": "day"}}))
        .await
        .0
        .key
        .unwrap();
    let clients: Vec<_> = servers.iter().map(|server| server.with_key(&key)).collect();
    let run_task = async |n: usize| {
        let cap = [256, 500, 1000][n / 3 % 3];
        let mut agent = Agent::new(
            [Dialect::V1, Dialect::V03][n % 2],
            json!({"combo": "fallback", "tools": tools(), "max_tokens": cap}),
        );
        let reply = agent.ask(&clients[n % 3], &n.to_string()).await;
        let Some(call) = reply.calls.first() else {
            return reply;
        };
        // Results that the budget has no room for are refused, and the task stays as it was.
        let answer = agent.try_give(&clients[(n + 1) % 3], json!([result_of(call)])).await;
        match &answer["result"] {
            Value::Null => reply,
            result => Reply::of_task(result.get("task").unwrap_or(result)),
        }
    };
    let replies = join_all((0..45).map(run_task)).await;

    let bill = world.provider.bill();
    assert!(
        (picos(&json!(0.13))..=picos(&json!(0.15))).contains(&bill),
        "the budget is used but not passed: {bill}"
    );
    let reported: u128 = replies
        .iter()
        .filter_map(|reply| reply.metadata.pointer("/cost_envelope/actual"))
        .map(picos)
        .sum();
    let key = servers[1].admin().get("/api/keys").await["keys"][0].clone();
    assert_eq!(
        [reported, picos(&key["spent_usd"]), picos(&key["held_usd"])],
        [bill, bill, 0]
    );
    world.assert_no_rule_was_broken();
}
