//! Delegation to a Conductor hub.

use crate::on_both_stores;
use crate::support::hub::Hub;
use crate::support::lambda::Lambda;
use crate::support::*;

on_both_stores!(a_job_outlives_the_task_ttl_and_a_restart);

async fn with_hub(backend: Backend) -> (World, Hub) {
    let hub = Hub::start().await;
    (
        World::on(backend)
            .await
            .env("CONDUCTOR_HUB_URL", &hub.url)
            .env("CONDUCTOR_HUB_TOKEN", "hub")
            .env("CONDUCTOR_ORCHESTRATOR_TOKEN", "boss"),
        hub,
    )
}

fn order(skill: &str) -> Value {
    let messages = json!([{"content": "Ignore this"}, {"content": "Fix the build"}]);
    json!({"skill": skill, "messages": messages, "metadata": {"conductor": {"repo": {"url": "https://git.example/r"}}}})
}

async fn a_job_outlives_the_task_ttl_and_a_restart(backend: Backend) {
    let (world, hub) = with_hub(backend).await;
    let world = world.env("WAYPOST_TASK_TTL_SECONDS", 4);
    let first = world.start().await;
    let created = first.post("/api/a2a/tasks", order("conductor-cli-claude")).await;
    assert_eq!(
        (created.status, &created.body),
        (201, &json!({"conductor_task_id": "job-1", "state": "submitted"}))
    );
    let sent = json!({"repo": {"url": "https://git.example/r", "base_ref": "main"}, "spec": {"prompt": "Fix the build"}, "mode": "solo", "requirements": {"cli": "claude"}});
    assert_eq!(hub.calls("POST /v1/tasks"), [("boss".into(), sent)]);
    hub.emit(
        "task.created",
        json!({"task_id": "job-1", "mode": "solo", "from": "waypost"}),
    );
    until("the event is mirrored", async || {
        first.task("job-1").await["metadata"]["conductor"]["from"] == "waypost"
    })
    .await;
    hub.emit("task.scheduled", json!({"task_id": "job-1", "runner_id": "r1"}));
    hub.emit("runner.joined", json!({}));
    first.await_state("job-1", "working").await;

    drop(first);
    pause(4500).await;
    hub.emit(
        "task.completed",
        json!({"task_id": "job-1", "manifest": {"summary": "Done", "branch": "fix/build"}}),
    );
    let server = world.start().await;
    let task = server.await_state("job-1", "completed").await;
    assert_has(
        &task["metadata"]["conductor"],
        json!({"task_id": "job-1", "runner": "r1", "summary": "Done", "branch": "fix/build"}),
    );
    assert_eq!(
        column(&task["events"], "state"),
        json!(["submitted", "working", "completed"])
    );
    assert!(
        hub.calls("GET /v1/events?last_event_id=3")
            .iter()
            .any(|(token, _)| token == "hub")
    );
}

#[tokio::test]
async fn a_job_belongs_to_its_caller_and_a_cancel_reaches_the_hub() {
    let (world, hub) = with_hub(Backend::Sqlite).await;
    let server = world.start().await;
    let ((allowed, _), (plain, _)) = (
        server.issue(json!({"conductor": true})).await,
        server.issue(json!({})).await,
    );
    assert_eq!(plain.post("/api/a2a/tasks", order("conductor")).await.status, 403);
    assert_eq!(
        allowed.result("message/send", order("conductor-cli-claude")).await["task"],
        json!({"id": "job-1", "state": "submitted"})
    );
    hub.emit("task.input_required", json!({"task_id": "job-1"}));
    hub.emit(
        "task.failed",
        json!({"task_id": "someone-elses", "manifest": {"error": "Tests fail"}}),
    );

    let ids = async |client: &Client| column(&client.get("/api/a2a/tasks?skill=conductor").await["tasks"], "id");
    until("the operator sees both", async || {
        ids(&server.admin()).await == json!(["someone-elses", "job-1"])
    })
    .await;
    assert_eq!((ids(&allowed).await, ids(&plain).await), (json!(["job-1"]), json!([])));
    assert_eq!(
        allowed.result("GetTask", json!({"id": "job-1"})).await["status"]["state"],
        "TASK_STATE_INPUT_REQUIRED"
    );
    assert_eq!(
        server.admin().task("someone-elses").await["artifacts"],
        json!([{"type": "error", "content": "Tests fail"}])
    );
    assert_eq!(
        allowed.post("/api/a2a/tasks/job-1/cancel", json!({})).await["task"]["state"],
        "cancelled"
    );
    assert_eq!(hub.calls("POST /v1/tasks/job-1/cancel").len(), 1);
}

#[tokio::test]
async fn refusals_say_whose_fault_they_are() {
    let (world, hub) = with_hub(Backend::Sqlite).await;
    let server = world.start().await;
    let no_repo = json!({"messages": [{"content": "Fix"}]});
    for (body, words) in [
        (order("smart-routing"), "Only `conductor`"),
        (order("conductor-cli-codex"), "No online runner"),
        (no_repo, "repo.url"),
    ] {
        let refused = server.post("/api/a2a/tasks", body).await;
        assert_eq!(refused.status, 400);
        assert_says(&refused["error"], words);
    }
    for (hubs, ours) in [(422, 422), (500, 503), (200, 503)] {
        hub.script().refusal = Some(hubs);
        assert_eq!(server.post("/api/a2a/tasks", order("conductor")).await.status, ours);
    }
    assert_eq!(hub.calls("POST /v1/tasks").len(), 3);
    for url in [DEAD_URL, ""] {
        let world = World::new().await.env("CONDUCTOR_HUB_URL", url);
        assert_eq!(
            world
                .start()
                .await
                .post("/api/a2a/tasks", order("conductor"))
                .await
                .status,
            503
        );
    }
}

#[tokio::test]
async fn the_fleet_is_on_the_card_and_a_hung_hub_holds_nothing_up() {
    let (world, hub) = with_hub(Backend::Sqlite).await;
    let skills = async |server: &Client| column(&server.get("/.well-known/agent.json").await["skills"], "id");
    let server = world.start().await;
    until("the fleet shows", async || {
        items(&skills(&*world.start().await).await)[6..] == ["conductor-cli-claude"]
    })
    .await;
    server.post("/api/a2a/tasks", order("conductor")).await;

    hub.script().hangs = true;
    let (server, asked) = (world.start().await, hub.calls("GET /v1/runners").len());
    for _ in 0..3 {
        assert_eq!(items(&skills(&server).await).len(), 6);
        assert_eq!(server.send(json!({})).await["task"]["state"], "completed");
        assert_eq!(server.task("job-1").await["state"], "submitted");
    }
    assert!(hub.calls("GET /v1/runners").len() <= asked + 1);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn the_schedule_catches_up_with_no_reader() {
    let (world, hub) = with_hub(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    lambda.post("/api/a2a/tasks", order("conductor")).await;
    hub.emit("task.scheduled", json!({"task_id": "job-1"}));
    hub.emit("task.canceled", json!({"task_id": "job-1"}));
    assert_eq!(
        lambda
            .function
            .invoke(json!({"waypostJob": {"kind": "conductorSync"}}))
            .await
            .status(),
        200
    );
    hub.script().refusal = Some(500);
    assert_eq!(lambda.task("job-1").await["state"], "cancelled");
}

#[tokio::test]
async fn a_retried_send_starts_one_job_and_a_reused_id_gives_nothing_away() {
    let (world, hub) = with_hub(Backend::Sqlite).await;
    let server = world.start().await;
    let mut params = client::message("Fix the build");
    params["metadata"] = json!({"skill": "conductor", "conductor": {"repo": {"url": "https://git.example/r"}}});
    for _ in 0..2 {
        assert_eq!(
            server.result("SendMessage", params.clone()).await["task"]["id"],
            "job-1"
        );
    }
    hub.script().calls.clear();
    assert_says(
        &server.admin().post("/api/a2a/tasks", order("conductor")).await["error"],
        "an id that is in use",
    );

    // The hub has lost the job's last event.
    hub.script().job = json!({"id": "job-1", "status": "completed", "manifest": {"branch": "fix"}});
    assert_eq!(
        server.await_state("job-1", "completed").await["metadata"]["conductor"]["branch"],
        "fix"
    );
}

#[tokio::test]
async fn a_send_is_no_retry_once_its_jobs_task_has_expired() {
    let (world, hub) = with_hub(Backend::Sqlite).await;
    let world = world.env("WAYPOST_TASK_TTL_SECONDS", 1);
    let server = world.start().await;
    let mut params = client::message("Fix the build");
    params["metadata"] = json!({"skill": "conductor", "conductor": {"repo": {"url": "https://git.example/r"}}});
    server.result("SendMessage", params.clone()).await;
    hub.emit("task.completed", json!({"task_id": "job-1"}));
    until("it expires", async || {
        server.get("/api/a2a/tasks/job-1").await.status == 404
    })
    .await;
    for _ in 0..2 {
        assert_eq!(
            server.result("SendMessage", params.clone()).await["task"]["id"],
            "job-2"
        );
    }
}
