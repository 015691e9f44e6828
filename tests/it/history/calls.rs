//! The record of a call, and who may find it.

use super::{calls, days_ago, send_with};
use crate::on_both_stores;
use crate::support::agent::{Agent, Dialect, forecaster};
use crate::support::client::message;
use crate::support::models::ONE_ON_EACH_WIRE;
use crate::support::world::PROVIDER_KEY;
use crate::support::*;

on_both_stores!(
    another_process_tells_a_call_attempt_by_attempt,
    pages_give_every_call_once_and_newest_first
);

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

async fn another_process_tells_a_call_attempt_by_attempt(backend: Backend) {
    let world = World::on(backend).await;
    world.provider.script("one", Script::refuses(503, "Overloaded"));
    world.provider.script("two", Script::says("Hello"));
    let server = world.start().await;
    let (client, key) = server.issue(json!({})).await;
    let parent = format!("00-{TRACE}-00f067aa0ba902b7-01");
    let sent = send_with(
        &client,
        ("traceparent", &parent),
        json!({"tags": ["nightly"], "temperature": 1.5}),
    )
    .await;
    let id = text(&sent["result"]["task"]["id"]);

    let other = world.start().await;
    until("the record is committed", async || {
        calls(&other.admin(), "").await != json!([])
    })
    .await;
    let call = other.admin().get(&format!("/api/calls/{id}")).await.body;
    let attempts = json!([
        {"target": "a/one", "outcome": "failed", "status": 503, "cause": "unavailable", "blame": "model", "cost_usd": 0},
        {"target": "b/two", "outcome": "answered", "status": 200, "cause": null, "cost_usd": 0.000105},
    ]);
    let expected = json!({
        "id": id, "key": key, "key_name": "test", "door": "a2a", "asked": "both", "outcome": "answered", "cause": null,
        "target": "b/two", "prompt_tokens": 10, "completion_tokens": 5, "cost_usd": 0.000105, "cost_basis": "reported",
        "tags": ["nightly"], "trace_id": TRACE, "attempts": attempts,
    });
    assert_has(&call, expected);
    assert_says(&call["adjustments"][0], "temperature");
    assert_eq!(calls(&other.admin(), "").await, json!([call]));
}

async fn pages_give_every_call_once_and_newest_first(backend: Backend) {
    let world = World::on(backend).await.env("WAYPOST_SHARDS", 5);
    let server = world.start().await;
    let clients = [server.issue(json!({})).await.0, server.admin(), Client::clone(&server)];
    let mut sent = Vec::new();
    for n in 0..9 {
        sent.insert(0, clients[n % 3].send(json!({})).await["task"]["id"].take());
        pause(2).await;
    }
    let mut listed = Vec::new();
    let mut cursor = json!("");
    while !cursor.is_null() {
        let page = server
            .admin()
            .get(&format!("/api/calls?limit=4&cursor={}", text(&cursor)))
            .await;
        listed.push(column(&page["calls"], "id"));
        cursor = page["next"].clone();
    }
    assert_eq!(json!(listed), json!([sent[..4], sent[4..8], sent[8..]]));
}

#[tokio::test]
async fn each_filter_finds_its_calls() {
    let world = World::new().await;
    world.provider.script("two", Script::refuses(400, "No"));
    let server = world.start().await;
    let (client, key) = server.issue(json!({})).await;
    client.send(json!({"tags": "a, b"})).await;
    pause(2).await;
    server.try_send(json!({"model": "b/two"})).await;
    let admin = server.admin();
    let last_at = calls(&admin, "").await[0]["at"].take();
    for (query, outcomes) in [
        (format!("key={key}"), json!(["answered"])),
        ("key=default".into(), json!(["failed"])),
        ("outcome=failed&tag=&model=".into(), json!(["failed"])),
        ("model=both".into(), json!(["answered"])),
        ("model=a/one".into(), json!(["answered"])),
        ("model=two".into(), json!(["failed"])),
        ("tag=b".into(), json!(["answered"])),
        ("door=mcp".into(), json!([])),
        (format!("from={}", text(&last_at)), json!(["failed"])),
        (
            format!("from={}&to={}", days_ago(1), days_ago(0)),
            json!(["failed", "answered"]),
        ),
        (format!("to={}", days_ago(2)), json!([])),
        ("to=1969-01-01".into(), json!([])),
        ("from=9999-01-01".into(), json!([])),
    ] {
        assert_eq!(column(&calls(&admin, &query).await, "outcome"), outcomes, "{query}");
    }
}

#[tokio::test]
async fn a_bad_filter_is_named() {
    let world = World::new().await;
    let server = world.start().await;
    for query in [
        "from=monday",
        "outcome=good",
        "key=support-bot",
        "cursor=1",
        "limit=x",
        "tags=a",
    ] {
        let refusal = server.admin().get(&format!("/api/calls?{query}")).await;
        assert_eq!(refusal.status, 400, "{query}");
        assert_says(&refusal["error"], query.split_once('=').unwrap().0);
    }
}

#[tokio::test]
async fn a_caller_sees_only_its_own() {
    let world = World::new().await;
    let server = world.start().await;
    let (client, key) = server.issue(json!({})).await;
    let path = format!("/api/calls/{}", text(&client.send(json!({})).await["task"]["id"]));
    assert_eq!(client.get(&path).await.status, 200);
    assert_eq!(server.get(&path).await.status, 404);
    assert_eq!(server.nobody().get(&path).await.status, 401);
    assert_eq!(calls(&server, "").await, json!([]));
    assert_eq!(calls(&server, &format!("key={key}")).await, json!([]));
}

#[tokio::test]
async fn nothing_that_a_provider_quotes_is_kept_or_logged() {
    let world = World::new().await;
    world.provider.script(
        "one",
        Script::refuses(400, &format!("Cannot take `my diary` with {PROVIDER_KEY}")),
    );
    world.provider.script(
        "two",
        Script::of([Step::text("Dear diary"), Step::Error("lost in the diary")]),
    );
    let server = world.start().await;
    server.rpc("message/send", chat("my diary", json!({}))).await;
    let calls = calls(&server, "").await;
    assert_has(
        &calls,
        json!([{"outcome": "failed", "attempts": [{"status": 400}, {"status": 200}]}]),
    );
    let kept = format!("{calls}{}", world.logs());
    assert!(!kept.contains("diary") && !kept.contains(PROVIDER_KEY), "{kept}");
}

#[tokio::test]
async fn the_steps_of_a_tool_loop_are_one_call() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    let last = Agent::with_tools(Dialect::V1, ONE_ON_EACH_WIRE[0])
        .run_loop([&server, &server])
        .await;
    let call = server.get(&format!("/api/calls/{}", last.id)).await.body;
    let attempts = json!([{"step": 1}, {"step": 2}, {"step": 3}]);
    assert_has(
        &call,
        json!({"steps": 3, "finish_reason": "stop", "cost_usd": last.cost(), "attempts": attempts}),
    );
    assert_eq!(
        column(&calls(&server, "").await, "finish_reason"),
        json!(["stop", "tool_calls", "tool_calls"])
    );
}

#[tokio::test]
async fn a_cancelled_call_is_stopped_and_charged() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = world.start().await;
    let (id, mut frames) = server.stream(chat("Hi", json!({}))).await;
    frames.chunk().await;
    server.result("tasks/cancel", json!({"taskId": id})).await;
    frames.rest().await;
    let call = server.get(&format!("/api/calls/{id}")).await.body;
    assert_has(
        &call,
        json!({"outcome": "stopped", "blame": null, "cost_basis": "estimated"}),
    );
    assert_says(&call["cause"], "cancelled");
    assert!(picos(&call["cost_usd"]) > 0);
}

#[tokio::test]
async fn a_job_keeps_the_tags_and_the_trace_of_its_send() {
    let world = World::new().await;
    let server = world.start().await;
    let mut params = message("Hi");
    params["configuration"] = json!({"returnImmediately": true});
    let request = server
        .request("POST", "/a2a")
        .json(&client::envelope("SendMessage", params));
    let request = request.header("traceparent", format!("00-{TRACE}-00f067aa0ba902b7-00"));
    request
        .header("x-waypost-tags", "équipe".as_bytes())
        .send()
        .await
        .unwrap();
    until("the job has run", async || calls(&server, "").await != json!([])).await;
    assert_has(
        &calls(&server, "").await,
        json!([{"tags": ["équipe"], "trace_id": TRACE}]),
    );
}

#[tokio::test]
async fn with_no_days_nothing_is_kept() {
    let world = World::new().await.env("WAYPOST_HISTORY_DAYS", 0);
    let server = world.start().await;
    let path = format!("/api/calls/{}", text(&server.send(json!({})).await["task"]["id"]));
    assert_says(&server.get(&path).await["error"], "WAYPOST_HISTORY_DAYS");
    let world = world.env("WAYPOST_HISTORY_DAYS", 7);
    assert_eq!(world.start().await.get(&path).await.status, 404);
}

#[tokio::test]
async fn a_call_that_is_stopped_between_attempts_keeps_none_of_the_providers_words() {
    let world = World::new().await;
    world.provider.script(
        "one",
        Script::refuses(429, "cannot process SECRET").header("retry-after", 4),
    );
    let server = world.start().await;
    let request = server
        .request("POST", "/v1/responses")
        .json(&json!({"model": "a/one", "input": "SECRET"}));
    let hang_up = async {
        until("it waits to try again", async || {
            world.logs().contains("attempt failed")
        })
        .await;
    };
    tokio::select! {
        _ = request.send() => {}
        () = hang_up => {}
    }
    until("it is recorded", async || {
        !items(&server.get("/api/calls").await["calls"]).is_empty()
    })
    .await;
    assert!(!(server.get("/api/calls").await.body.to_string() + &world.logs()).contains("SECRET"));
}

#[tokio::test]
async fn a_task_that_fails_on_its_answer_is_a_failed_call() {
    let world = World::new().await;
    let server = world.start().await;
    server
        .try_send(json!({"model": "a/one", "response_format": {"type": "json_object"}}))
        .await;
    let failed = json!([{"cause": "the answer does not fit its format", "blame": "model"}]);
    assert_has(&server.get("/api/calls?outcome=failed").await["calls"], failed);
}
