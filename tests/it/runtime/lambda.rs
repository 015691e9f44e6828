//! The Lambda handler, under a stand-in that freezes as AWS does.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::client::{Answer, message};
use crate::support::lambda::{DOMAIN, Lambda};
use crate::support::receiver::{Receiver, admitting};
use crate::support::world::PROVIDER_KEY;
use crate::support::*;

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn frames_arrive_as_sent_and_all_is_written_at_the_freeze() {
    let world = admitting(Backend::Dynamo).await.env("WAYPOST_DAILY_BUDGET_USD", 1);
    world
        .provider
        .script("one", Script::halves().header("x-ratelimit-remaining-requests", 7));
    let lambda = Lambda::deploy(&world).await;
    let (client, key_id) = lambda.issue(json!({"budget": {"usd": 1, "period": "day"}})).await;
    let (id, mut frames) = client.stream(chat("a private prompt", json!({}))).await;
    assert_eq!(frames.chunk().await, "Half");
    world.provider.release(1);
    assert_eq!(frames.rest().await.0, " and half");
    lambda.recycle().await;

    assert_has(
        &client.task(&id).await,
        json!({"state": "completed", "artifacts": [{"content": "Half and half"}]}),
    );
    assert_has(
        &lambda.admin().get("/api/keys").await["keys"][0],
        json!({"spent_usd": 0.00006, "held_usd": 0}),
    );
    assert_eq!(
        lambda.admin().get("/api/providers").await["providers"][0]["quota"]["remaining"],
        7
    );
    assert_eq!(lambda.get("/api/a2a/status").await["tasks"]["counts"]["completed"], 1);

    let logs = world.logs();
    let lines: Vec<Value> = logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = json!({"task_id": id, "key_id": key_id, "trace_id": "1-abc-def", "model": "one", "prompt_tokens": 10, "completion_tokens": 5, "cost_usd": 0.00006});
    let metrics = json!({"Function": "waypost", "CostUsd": 0.00006, "Errors": 0, "Fallbacks": 0, "DailyBudgetUsedPercent": 0.006});
    assert_has(&json!(lines), json!([line, metrics]));
    assert_eq!(items(&lines[1]["_aws"]["CloudWatchMetrics"][0]["Metrics"]).len(), 5);
    assert!(
        ["private", "Half", PROVIDER_KEY, client.key.as_ref().unwrap()]
            .iter()
            .all(|secret| !logs.contains(secret))
    );
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn spans_and_the_record_are_sent_before_the_freeze() {
    let (sender, exports) = std::sync::mpsc::channel();
    let collect = move |body: bytes::Bytes| async move {
        pause(200).await;
        sender.send(body).unwrap();
    };
    let collector = listen(axum::Router::new().fallback(collect)).await;
    let world = World::on(Backend::Dynamo)
        .await
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector);
    let world = world.env("OTEL_EXPORTER_OTLP_TIMEOUT", 60_000);
    let lambda = Lambda::deploy(&world).await;
    let id = lambda.send(json!({})).await["task"]["id"].take();
    assert!(String::from_utf8_lossy(&exports.try_recv().unwrap()).contains(text(&id)));
    lambda.recycle().await;
    assert_eq!(
        lambda.get(&format!("/api/calls/{}", text(&id))).await["outcome"],
        "answered"
    );
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_task_whose_client_left_is_finished_before_the_freeze() {
    let world = admitting(Backend::Dynamo).await;
    world.provider.script(
        "one",
        Script::of([
            Step::text("a"),
            Step::Gate,
            Step::text("b"),
            Step::Pause(300),
            Step::text("c"),
            Step::Finish,
        ]),
    );
    let lambda = Lambda::deploy(&world).await;
    for is_told in [false, true] {
        lambda.function.passes_on_hang_ups.store(is_told, SeqCst);
        let (id, frames) = lambda.stream(chat("Hi", json!({}))).await;
        drop(frames);
        pause(300).await;
        world.provider.release(1);
        lambda.recycle().await;
        assert_has(
            &lambda.task(&id).await,
            json!({"state": "completed", "artifacts": [{"content": "abc"}]}),
        );
    }
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_response_with_no_body_states_its_length() {
    let world = World::on(Backend::Dynamo).await;
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let answer = Lambda::deploy(&world).await.post("/mcp", notification).await;
    assert_eq!((answer.status, answer.header("content-length")), (202, "0"));
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn an_answer_that_outlasts_the_deadline_fails_cleanly() {
    let world = admitting(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    lambda.get("/api/a2a/tasks").await;
    lambda.function.timeout_ms.store(6000, SeqCst);
    let (id, frames) = lambda.stream(chat("Hi", json!({}))).await;
    let (_, last) = frames.rest().await;
    assert_has(
        &last,
        json!({"task": {"state": "failed"}, "metadata": {"cost_envelope": {"basis": "estimated"}}}),
    );
    assert_says(&last["metadata"]["error"], "time limit");
    lambda.recycle().await;
    assert_has(
        &lambda.task(&id).await,
        json!({"state": "failed", "artifacts": [{"content": "Half"}, {"type": "error"}]}),
    );
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_send_that_does_not_wait_is_run_once_by_its_job() {
    let (world, receiver) = (admitting(Backend::Dynamo).await, Receiver::start(0).await);
    let lambda = Lambda::deploy(&world).await;
    let mut params = message("Hi");
    params["configuration"] = json!({"returnImmediately": true, "taskPushNotificationConfig": {"url": receiver.url}});
    let task = lambda.result("SendMessage", params).await["task"].take();
    assert_eq!(task["status"]["state"], "TASK_STATE_SUBMITTED");
    lambda.recycle().await;
    assert_eq!(world.provider.calls().len(), 0);

    world.provider.release(2);
    while let Some(job) = { world.aws.cloud().jobs.pop() } {
        assert!(!job.to_string().contains("Hi"));
        let (first, second) = tokio::join!(lambda.function.invoke(job.clone()), lambda.function.invoke(job));
        assert!(first.status() == 200 && second.status() == 200);
    }
    assert_eq!(world.provider.calls().len(), 1);
    let delivered = json!({"task": {"id": task["id"], "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [{"parts": [{"text": "Half and half"}]}]}});
    assert_has(&receiver.bodies(), json!([delivered]));
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_task_whose_job_never_arrives_fails() {
    let world = admitting(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    let mut params = message("Hi");
    params["configuration"] = json!({"returnImmediately": true});
    let id = text(&lambda.result("SendMessage", params).await["task"]["id"]).to_owned();

    // Five minutes pass.
    let mut item = world.store().get(&format!("task#{id}"), "head").await.unwrap();
    let mut head = item.json("head");
    head["l"] = (head["l"].as_i64().unwrap() - 300_000).into();
    item.set_json("head", &head);
    world.store().put(&[item]).await;

    assert_says(&lambda.task(&id).await["artifacts"][0]["content"], "never arrived");
    let late = world.aws.cloud().jobs.pop().unwrap();
    assert_eq!(
        (
            lambda.function.invoke(late).await.status().as_u16(),
            world.provider.calls().len()
        ),
        (200, 0)
    );
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn urls_and_cookies_fit_the_stage_or_the_function_url() {
    let world = admitting(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    let base = format!("https://{DOMAIN}/live");
    let card = lambda.nobody().get("/.well-known/agent-card.json").await;
    assert_eq!(
        column(&card["supportedInterfaces"], "url"),
        json!(["a2a", "a2a/rest", "a2a"].map(|path| format!("{base}/{path}")))
    );
    assert_says(&lambda.get("").await.body, "\"/live/console/");
    let login = lambda.post("/api/auth/login", json!({"password": ADMIN_KEY})).await;
    assert!(login.headers["set-cookie"].to_str().unwrap().ends_with("; Secure"));
    assert_eq!(lambda.get("/api/a2a/tasks?skill=a%20%26%20b&limit=7").await["limit"], 7);
    let as_job = Answer::to(
        lambda
            .request("POST", "/events")
            .json(&json!({"waypostJob": {"kind": "conductorSync"}})),
    )
    .await;
    assert_eq!(as_job.status, 404);

    let context = json!({"domainName": "id.lambda-url.us-east-1.on.aws", "stage": "$default", "timeEpoch": 1, "http": {"method": "GET", "sourceIp": "192.0.2.7"}});
    let event = json!({"version": "2.0", "rawPath": "/.well-known/agent.json", "rawQueryString": "", "headers": {}, "requestContext": context, "isBase64Encoded": false});
    let mut unreadable = event.clone();
    unreadable["rawQueryString"] = "a=\"b\"".into();
    assert_eq!(lambda.function.invoke(unreadable).await.status(), 400);
    let body = axum::body::to_bytes(lambda.function.invoke(event).await.into_body(), usize::MAX)
        .await
        .unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&body).unwrap()["url"],
        "https://id.lambda-url.us-east-1.on.aws/a2a"
    );
    for event in [
        json!({"Records": []}),
        json!("a private text"),
        json!({"waypostJob": {"kind": "a private text"}}),
    ] {
        assert_eq!(lambda.function.invoke(event).await.status(), 502);
    }
    assert!(!world.logs().contains("private"));
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn anonymous_callers_off_loopback_can_neither_list_nor_operate() {
    let world = admitting(Backend::Dynamo)
        .await
        .keyless()
        .env("REQUIRE_API_KEY", "false");
    let lambda = Lambda::deploy(&world).await;
    assert_eq!(lambda.send(json!({"model": "two"})).await["task"]["state"], "completed");
    assert_eq!(
        [
            lambda.get("/api/a2a/tasks").await.status,
            lambda.get("/api/keys").await.status
        ],
        [403, 401]
    );
    assert_eq!(lambda.get("/api/calls").await.status, 403);
}
