//! What a caller is sent, and what its task keeps of that.

use crate::on_both_stores;
use crate::support::client::{envelope, message, text_of};
use crate::support::*;

on_both_stores!(a_cancelled_task_keeps_all_that_its_caller_was_sent);

fn paris() -> Script {
    Script::of([Step::text("Paris is"), Step::text(" the capital."), Step::Finish])
}

/// The texts of a stream's chunks, and that of its last status.
async fn streamed(client: &Client, path: &str) -> (Vec<String>, Value) {
    let request = client
        .request("POST", path)
        .json(&envelope("SendStreamingMessage", message("Hi")));
    let frames = Frames::of(request.send().await.unwrap()).await.unwrap().all().await;
    let chunks = frames.iter().map(text_of).filter(|text| !text.is_empty()).collect();
    (
        chunks,
        frames.last().unwrap()["result"]["statusUpdate"]["status"]["message"]["parts"][0]["text"].clone(),
    )
}

#[tokio::test]
async fn the_url_chooses_how_a_stream_delivers_its_answer() {
    let world = World::new().await;
    world.provider.script("one", paris());
    let server = world.start().await;
    let in_chunks = vec!["Paris is".to_owned(), " the capital.".to_owned()];
    let whole = "Paris is the capital.";
    assert_eq!(streamed(&server, "/a2a").await, (in_chunks.clone(), json!(whole)));
    assert_eq!(streamed(&server, "/a2a?answer=chunks").await, (in_chunks, Value::Null));
    assert_eq!(
        streamed(&server, "/a2a/combos/both?answer=whole").await,
        (vec![whole.to_owned()], Value::Null)
    );
}

#[tokio::test]
async fn a_card_passes_the_delivery_on_in_all_its_urls() {
    let world = World::new().await;
    let server = world.start().await;
    for (base, endpoint) in [("", "/a2a"), ("/a2a/combos/auto/fast", "/a2a/combos/auto/fast")] {
        let card = server.get(&format!("{base}/.well-known/agent.json?answer=whole")).await;
        let url = json!({"url": format!("{}{endpoint}?answer=whole", server.url)});
        assert_has(
            &card.body,
            json!({"url": url["url"], "supportedInterfaces": [url, url]}),
        );
    }
}

#[tokio::test]
async fn an_unknown_delivery_is_refused() {
    let world = World::new().await;
    let refused = world
        .start()
        .await
        .post("/a2a?answer=once", envelope("SendMessage", message("Hi")))
        .await;
    assert_says(&refused["error"]["message"], "expected repeated, chunks or whole");
}

async fn a_cancelled_task_keeps_all_that_its_caller_was_sent(backend: Backend) {
    let world = World::on(backend).await;
    // The longer text is more than a task's head holds.
    for sent in ["Paris is".to_owned(), "word ".repeat(10_000)] {
        world
            .provider
            .script("one", Script::of([Step::text(&sent), Step::Gate]));
        let runner = world.start().await;
        let other = world.start().await;
        let (id, mut frames) = runner.stream(chat("Hi", json!({}))).await;
        assert_eq!(frames.chunk().await, sent);
        other.result("tasks/cancel", json!({"taskId": id})).await;
        assert_eq!(frames.rest().await.1["task"]["state"], "cancelled");
        let task = other.task(&id).await;
        assert_has(
            &task,
            json!({"state": "cancelled", "artifacts": [{"content": sent}], "metadata": {"model": "one"}}),
        );
    }
}

#[tokio::test]
async fn a_callers_metadata_never_passes_for_the_servers_facts() {
    let world = World::new().await;
    let server = world.start().await;
    let forged = json!({"cost_envelope": {"actual": 99}, "provider": "a", "model": "one", "trace": "mine"});
    let params = json!({"skill": "health-report", "messages": [{"content": "Status?"}], "metadata": forged});
    server.result("message/send", params).await;
    let listed = server.get("/api/a2a/tasks").await.body["tasks"][0].take();
    let standard = server.result("ListTasks", json!({})).await["tasks"][0].take();
    for metadata in [&listed["metadata"], &standard["metadata"]] {
        assert_eq!(metadata["trace"], "mine");
        assert_eq!(
            ["cost_envelope", "provider", "model"].map(|fact| metadata.get(fact)),
            [None; 3]
        );
    }
    assert_eq!(listed["input"]["metadata"], forged);
}
