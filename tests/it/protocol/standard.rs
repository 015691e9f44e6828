//! Standard A2A where it depends on the engine. `tests/interop` has the official clients.

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::from_value;

use crate::on_both_stores;
use crate::support::client::{Answer, message};
use crate::support::*;

on_both_stores!(
    a_subscriber_anywhere_gets_the_same_text,
    a_retried_send_pays_once,
    a_conversation_is_its_owners_and_ends
);

#[tokio::test]
async fn the_official_rust_types_read_our_answers() {
    let world = World::new().await;
    let server = world.start().await;
    for path in [
        "/.well-known/agent-card.json",
        "/a2a/v1/.well-known/agent-card.json",
        "/a2a/skills/health-report/.well-known/agent-card.json",
    ] {
        let card = server.nobody().get(path).await;
        assert_eq!(
            from_value::<a2a::AgentCard>(card.body).unwrap().supported_interfaces[0].protocol_version,
            "1.0"
        );
        assert_eq!(
            Answer::to(
                server
                    .request("GET", path)
                    .header("if-none-match", &card.headers["etag"])
            )
            .await
            .status,
            304
        );
    }
    from_value::<a2a::SendMessageResponse>(server.result("SendMessage", message("Hi")).await).unwrap();
    let events: Vec<_> = server
        .frames("SendStreamingMessage", message("Hi"))
        .await
        .all()
        .await
        .into_iter()
        .map(|mut frame| frame["result"].take())
        .collect();
    events
        .iter()
        .for_each(|event| drop(from_value::<a2a::StreamResponse>(event.clone()).unwrap()));
    let expected = json!([
        {"task": {"status": {"state": "TASK_STATE_WORKING"}}},
        {"artifactUpdate": {"append": false, "lastChunk": false}},
        {"artifactUpdate": {"append": true, "lastChunk": true}},
        {"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}, "metadata": {"provider": "a"}}},
    ]);
    assert_has(&json!(events), expected);
    assert_eq!(
        from_value::<a2a::ListTasksResponse>(server.result("ListTasks", json!({})).await)
            .unwrap()
            .tasks
            .len(),
        2
    );
}

#[tokio::test]
async fn a_task_of_one_dialect_reads_in_all() {
    let world = World::new().await;
    let server = world.start().await;
    let id = server.send(json!({"budget": 0})).await["task"]["id"].take();
    assert_has(
        &server.result("tasks/get", json!({"id": id})).await,
        json!({"kind": "task", "status": {"state": "rejected"}, "task": {"state": "failed"}}),
    );
    let task = server
        .get(&format!("/a2a/rest/tasks/{}?historyLength=0", text(&id)))
        .await
        .body;
    assert_eq!(
        (&task["status"]["state"], task.get("history"), task.get("task")),
        (&json!("TASK_STATE_REJECTED"), None, None)
    );
    let sent = server
        .post(
            "/a2a/skills/health-report",
            client::envelope("SendMessage", message("Hi")),
        )
        .await;
    assert_eq!(
        server.task(text(&sent["result"]["task"]["id"])).await["skill"],
        "health-report"
    );
}

#[tokio::test]
async fn each_version_has_its_errors() {
    let world = World::new().await;
    let server = world.start().await;
    let id = server.send(json!({})).await["task"]["id"].take();
    let with = |field: &str, value: Value| {
        let mut params = message("Hi");
        params["message"][field] = value;
        params
    };
    for (method, params, code) in [
        ("SendMessage", with("taskId", json!("unknown")), -32001),
        ("SendMessage", with("taskId", id.clone()), -32004),
        (
            "SendMessage",
            with("parts", json!([{"raw": "AAAA", "mediaType": "audio/wav"}])),
            -32005,
        ),
        ("SendStreamingMessage", with("parts", json!([])), -32602),
        ("CancelTask", json!({"id": id}), -32002),
        ("SubscribeToTask", json!({"id": id}), -32004),
        ("ListTasks", json!({"pageToken": "junk"}), -32602),
    ] {
        assert_eq!(server.rpc(method, params).await.error(), (200, code), "{method}");
    }
    assert_eq!(
        server
            .post("/a2a?A2A-Version=2.0", client::envelope("GetTask", json!({"id": id})))
            .await
            .error(),
        (200, -32009)
    );
    assert_has(
        &json!(
            server
                .frames("tasks/resubscribe", json!({"id": "unknown"}))
                .await
                .all()
                .await
        ),
        json!([{"error": {"code": -32001}}]),
    );
    assert_has(
        &server.get("/a2a/rest/tasks/unknown").await.body,
        json!({"error": {"code": 404, "details": [{"reason": "TASK_NOT_FOUND"}]}}),
    );
    let as_text = |path| {
        Answer::to(
            server
                .request("POST", path)
                .header("content-type", "text/plain")
                .header("a2a-version", "1.0")
                .body("Hi"),
        )
    };
    assert_eq!(
        (
            as_text("/a2a").await.error(),
            as_text("/a2a/rest/message:send").await.status
        ),
        ((200, -32005), 415)
    );
    assert_eq!(
        server.post("/a2a", json!({"method": "GetTask"})).await.error(),
        (200, -32600)
    );
    assert_eq!(server.get("/api/a2a/tasks").await["total"], 1);
    let open = World::new().await.keyless();
    assert_eq!(
        open.start()
            .await
            .rpc("agent/getAuthenticatedExtendedCard", json!({}))
            .await
            .error(),
        (200, -32007)
    );
}

#[tokio::test]
async fn a_cursor_is_not_shifted_by_new_tasks() {
    let world = World::new().await;
    let server = world.start().await;
    join_all([(); 5].map(|()| server.result("SendMessage", message("Hi")))).await;
    let all = column(&server.result("ListTasks", json!({})).await["tasks"], "id");
    let (mut seen, mut token) = (Vec::new(), json!(""));
    while seen.is_empty() || token != "" {
        let page = server
            .result(
                "ListTasks",
                json!({"pageSize": 2, "pageToken": token, "status": "TASK_STATE_COMPLETED"}),
            )
            .await;
        seen.extend(items(&page["tasks"]).iter().map(|task| task["id"].clone()));
        token = page["nextPageToken"].clone();
        server.result("SendMessage", message("Hi")).await;
    }
    assert_eq!(json!(seen), all);
}

async fn a_subscriber_anywhere_gets_the_same_text(backend: Backend) {
    let world = World::alone_on(backend).await;
    let words = |prompt: &str| (0..25).map(|n| format!("{prompt}.{n} ")).collect::<Vec<_>>();
    world.provider.author("one", move |call| {
        let steps = words(text(&call.body["messages"][0]["content"]))
            .into_iter()
            .flat_map(|word| [Step::Text(word), Step::Pause(100)]);
        // The gate keeps the task running until its subscriber has joined.
        Script::of(
            steps
                .chain([Step::Gate, Step::text("end"), Step::Finish])
                .collect::<Vec<_>>(),
        )
    });
    let (a, b) = (world.start().await, world.start().await);
    let mut random = fastrand::Rng::with_seed(seed());
    for batch in 0..4 {
        let join = async |(n, delay): (u64, u64)| {
            let (id, first) = a.stream(chat(&format!("{batch}.{n}"), json!({}))).await;
            pause(delay).await;
            (
                first,
                b.frames(
                    ["SubscribeToTask", "tasks/resubscribe"][n as usize % 2],
                    json!({"id": id}),
                )
                .await,
            )
        };
        let pairs = join_all((0..25).map(|n| (n, random.u64(..2600))).map(join)).await;
        world.provider.release(25);
        for (first, second) in pairs {
            let ((expected, _), (followed, last)) = tokio::join!(first.rest(), second.rest());
            assert!(
                expected.ends_with(".24 end") && followed == expected,
                "{followed}\n{expected}"
            );
            assert!(
                last["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"
                    || last["status"]["state"] == "completed",
                "{last}"
            );
        }
    }
}

async fn a_retried_send_pays_once(backend: Backend) {
    let world = World::on(backend).await;
    world.provider.script(
        "one",
        Script::of([
            Step::text("Half"),
            Step::Pause(300),
            Step::text(" and half"),
            Step::Finish,
        ]),
    );
    let (servers, mut params) = ([world.start().await, world.start().await], message(&"Hi ".repeat(1000)));
    params["metadata"]["mine"] = json!({"a": 2, "b": 1});
    let results: Vec<_> = stream::iter(0..8)
        .map(|n: usize| servers[n % 2].result("SendMessage", params.clone()))
        .buffered(4)
        .collect()
        .await;
    for result in &results {
        assert_has(
            &result["task"],
            json!({"id": results[0]["task"]["id"], "artifacts": [{"parts": [{"text": "Half and half"}]}]}),
        );
    }
    params["metadata"] = json!({"mine": {"b": 1, "a": 2}, "combo": "both"});
    servers[0].result("SendMessage", params.clone()).await;
    assert_eq!(world.provider.calls().len(), 1);
    servers[0].admin().result("SendMessage", params.clone()).await;
    params["message"]["parts"][0]["text"] = "The same id, but new words".into();
    servers[0].result("SendMessage", params).await;
    assert_eq!(world.provider.calls().len(), 3);
}

async fn a_conversation_is_its_owners_and_ends(backend: Backend) {
    let world = World::on(backend).await;
    let (a, b) = (world.start().await, world.start().await);
    let context = a.result("SendMessage", message("One")).await["task"]["contextId"].take();
    let turns = async |client: &Client, prompt: &str| {
        let mut params = message(prompt);
        params["message"]["contextId"] = context.clone();
        client.result("SendMessage", params).await["task"]["metadata"]["context_turns"].take()
    };
    assert_eq!((turns(&b, "Two").await, turns(&a, "Three").await), (json!(1), json!(2)));
    assert_eq!(
        column(&world.provider.last_call().body["messages"], "content"),
        json!(["One", "Hello from one", "Two", "Hello from one", "Three"])
    );
    assert_eq!(turns(&a.admin(), "Mine").await, 0);
    pause(1100).await;
    assert_eq!(
        turns(&*world.env("WAYPOST_CONTEXT_TTL_SECONDS", 1).start().await, "Later").await,
        0
    );
}

#[tokio::test]
async fn an_embedded_skill_is_on_the_card_and_can_pause_for_input() {
    let world = World::new().await.example("word_count");
    let (a, b) = (world.start().await, world.start().await);
    assert_eq!(
        a.get("/.well-known/agent-card.json").await["skills"][6]["id"],
        "word-count"
    );
    assert_eq!(
        a.skill("word-count", json!({"prompt": "one two"})).await,
        json!({"words": 2})
    );

    let mut first = message(" ");
    first["metadata"] = json!({"skill": "word-count"});
    let paused = a.result("SendMessage", first).await["task"].take();
    assert_has(
        &paused["status"],
        json!({"state": "TASK_STATE_INPUT_REQUIRED", "message": {"parts": [{"text": "Which text shall I count?"}]}}),
    );
    let waiting = a.frames("SubscribeToTask", json!({"id": paused["id"]})).await;
    let mut answer = message("one two three");
    answer["message"]["taskId"] = paused["id"].clone();
    answer["configuration"] = json!({"returnImmediately": true});
    for _ in 0..2 {
        b.result("SendMessage", answer.clone()).await;
    }
    assert_eq!(waiting.rest().await.0, "3 words");
    let done = a.await_state(text(&paused["id"]), "completed").await;
    assert_has(
        &done,
        json!({"artifacts": [{"content": "3 words"}], "input": {"messages": [{}, {"role": "assistant"}, {}]}}),
    );
}

#[tokio::test]
async fn a_conversation_that_outgrows_its_model_goes_on_with_fewer_turns() {
    let world = World::new().await;
    let fits = |call: &provider::Call| items(&call.body["messages"]).len() <= 5;
    world.provider.author("one", move |call| {
        if fits(call) {
            Script::says("Yes")
        } else {
            Script::refuses(400, "exceeds the context size")
        }
    });
    let server = world.start().await;
    for turns in [0, 1, 2, 1, 2, 2, 1] {
        let mut params = message("Hi");
        params["message"]["contextId"] = "long".into();
        assert_has(
            &server.result("SendMessage", params).await["task"]["metadata"],
            json!({"model": "one", "context_turns": turns}),
        );
        pause(2).await;
    }
}
