//! Push notifications, to a receiver on loopback.

use crate::support::aws::Fault;
use crate::support::client::message;
use crate::support::receiver::{Receiver, admitting};
use crate::support::*;

#[tokio::test]
async fn a_receiver_that_the_config_does_not_admit_is_refused() {
    let (world, receiver) = (World::new().await, Receiver::start(0).await);
    let server = world.start().await;
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let mut params = message("Hi");
        params["configuration"] =
            json!({"taskPushNotificationConfig": {"url": receiver.url.replace("127.0.0.1", host)}});
        let refused = server.rpc("SendMessage", params).await;
        assert_eq!(refused.error(), (200, -32602));
        assert_says(&refused["error"]["message"], "allow_hosts");
    }
    assert_eq!((receiver.bodies(), world.provider.calls().len()), (json!([]), 0));
}

#[tokio::test]
async fn each_webhook_gets_its_own_dialect_with_retries() {
    let (world, new, old) = (
        admitting(Backend::Sqlite).await,
        Receiver::start(1).await,
        Receiver::start(0).await,
    );
    let (a, b) = (world.start().await, world.start().await);
    let (id, _frames) = a.stream(chat("Hi", json!({}))).await;
    let config = json!({"taskId": id, "id": "new", "url": new.url, "authentication": {"scheme": "Bearer", "credentials": "hook-secret"}});
    assert_eq!(
        b.result("CreateTaskPushNotificationConfig", config.clone()).await,
        config
    );
    b.result(
        "tasks/pushNotificationConfig/set",
        json!({"taskId": id, "pushNotificationConfig": {"url": old.url, "token": "hook-token"}}),
    )
    .await;
    let shown = b
        .admin()
        .result("ListTaskPushNotificationConfigs", json!({"taskId": id}))
        .await;
    assert!(
        items(&shown["configs"]).len() == 2 && !shown.to_string().contains("hook-"),
        "{shown}"
    );
    world.provider.release(1);

    let (headers, body) = new.await_calls(2).await;
    assert_eq!(
        (&headers["authorization"], &body["task"]["status"]["state"]),
        (&"Bearer hook-secret".parse().unwrap(), &json!("TASK_STATE_COMPLETED"))
    );
    let (headers, body) = old.await_calls(1).await;
    assert_eq!(headers["x-a2a-notification-token"], "hook-token");
    assert_has(
        &body,
        json!({"kind": "task", "id": id, "status": {"state": "completed"}}),
    );
    assert!(!world.logs().contains("hook-"));
}

#[tokio::test]
async fn a_cancel_notifies_and_neither_a_redirect_nor_a_deleted_hook_is_called() {
    let (world, receiver) = (admitting(Backend::Sqlite).await, Receiver::start(0).await);
    let server = world.start().await;
    let (id, _frames) = server.stream(chat("Hi", json!({}))).await;
    for (name, path) in [("kept", "/moved"), ("deleted", "/")] {
        server
            .result(
                "CreateTaskPushNotificationConfig",
                json!({"taskId": id, "id": name, "url": format!("{}{path}", receiver.url)}),
            )
            .await;
    }
    server
        .result(
            "DeleteTaskPushNotificationConfig",
            json!({"taskId": id, "id": "deleted"}),
        )
        .await;
    server.result("CancelTask", json!({"id": id})).await;
    until("the delivery ends", async || {
        world.logs().contains("307 Temporary Redirect")
    })
    .await;
    assert_has(
        &receiver.bodies(),
        json!([{"task": {"status": {"state": "TASK_STATE_CANCELED"}}}]),
    );
}

/// Starts a task with a webhook, and returns its id and its stream. The first write that ends the task will be applied,
/// but none of its attempts gets a reply.
async fn start_task_whose_end_gets_no_reply(world: &World, server: &Client, receiver: &Receiver) -> (Value, Frames) {
    let mut first_write = None;
    let mut first_end = None;
    world.aws.inject(move |_, request| {
        let is_working = request["Item"]["li"]["S"].as_str()?.contains("working");
        if is_working {
            // A renewal of the lease could get in first, and the end would then be refused rather than applied.
            let is_renewal = first_write.get_or_insert_with(|| request.clone()) != request;
            return is_renewal.then_some(Fault::Down);
        }
        let is_first_end = first_end.get_or_insert_with(|| request.clone()) == request;
        is_first_end.then_some(Fault::LoseReply)
    });
    let mut params = message("Hi");
    params["configuration"] = json!({"taskPushNotificationConfig": {"url": receiver.url}});
    let mut frames = server.frames("SendStreamingMessage", params).await;
    let id = frames.next().await.unwrap()["result"]["task"]["id"].take();
    (id, frames)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs DynamoDB"]
async fn an_end_whose_write_is_applied_but_reports_an_error_still_notifies() {
    let world = admitting(Backend::Dynamo).await;
    let server = world.start().await;
    let receiver = Receiver::start(0).await;
    let (_, frames) = start_task_whose_end_gets_no_reply(&world, &server, &receiver).await;
    world.provider.release(1);

    let (_, last) = frames.rest().await;
    assert_eq!(last["statusUpdate"]["status"]["state"], "TASK_STATE_COMPLETED");
    let (_, body) = receiver.await_calls(1).await;
    assert_eq!(body["task"]["status"]["state"], "TASK_STATE_COMPLETED");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs DynamoDB"]
async fn a_cancel_whose_write_is_applied_but_reports_an_error_still_notifies() {
    let world = admitting(Backend::Dynamo).await;
    let server = world.start().await;
    let receiver = Receiver::start(0).await;
    let (id, _frames) = start_task_whose_end_gets_no_reply(&world, &server, &receiver).await;

    let refused = server.rpc("CancelTask", json!({"id": id})).await;
    assert_says(&refused["error"]["message"], "the store is unreachable");
    let (_, body) = receiver.await_calls(1).await;
    assert_eq!(body["task"]["status"]["state"], "TASK_STATE_CANCELED");
}
