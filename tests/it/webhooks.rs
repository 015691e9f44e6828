//! Push notifications, to a receiver on loopback.

use std::sync::{Arc, Mutex};

use http::{HeaderMap, StatusCode};

use crate::support::client::message;
use crate::support::*;

pub struct Receiver {
    pub url: String,
    seen: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
}

impl Receiver {
    /// Answers 503 to its first `failures` calls. Its path `/moved` redirects to the root.
    pub async fn start(failures: usize) -> Self {
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let log = seen.clone();
        let receive = move |uri: http::Uri, headers: HeaderMap, body: String| async move {
            let mut log = log.lock().unwrap();
            log.push((headers, serde_json::from_str(&body).unwrap()));
            let status = if log.len() <= failures { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
            (if uri.path() == "/moved" { StatusCode::TEMPORARY_REDIRECT } else { status }, [("location", "/")])
        };
        Self { url: listen(axum::Router::new().fallback(receive)).await, seen }
    }

    pub fn bodies(&self) -> Value {
        self.seen.lock().unwrap().iter().map(|(_, body)| body.clone()).collect()
    }

    async fn await_calls(&self, count: usize) -> (HeaderMap, Value) {
        until("the webhook arrives", async || self.seen.lock().unwrap().len() == count).await;
        self.seen.lock().unwrap()[count - 1].clone()
    }
}

async fn admitting() -> World {
    let world = World::new().await.more_config("[push]\nallow_hosts = [\"127.0.0.1\"]");
    world.provider.script("one", Script::halves());
    world
}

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
    let (world, new, old) = (admitting().await, Receiver::start(1).await, Receiver::start(0).await);
    let (a, b) = (world.start().await, world.start().await);
    let (id, _frames) = a.stream(chat("Hi", json!({}))).await;
    let config = json!({"taskId": id, "id": "new", "url": new.url, "authentication": {"scheme": "Bearer", "credentials": "hook-secret"}});
    assert_eq!(b.result("CreateTaskPushNotificationConfig", config.clone()).await, config);
    b.result(
        "tasks/pushNotificationConfig/set",
        json!({"taskId": id, "pushNotificationConfig": {"url": old.url, "token": "hook-token"}}),
    )
    .await;
    let shown = b.admin().result("ListTaskPushNotificationConfigs", json!({"taskId": id})).await;
    assert!(items(&shown["configs"]).len() == 2 && !shown.to_string().contains("hook-"), "{shown}");
    world.provider.release(1);

    let (headers, body) = new.await_calls(2).await;
    assert_eq!(
        (&headers["authorization"], &body["task"]["status"]["state"]),
        (&"Bearer hook-secret".parse().unwrap(), &json!("TASK_STATE_COMPLETED"))
    );
    let (headers, body) = old.await_calls(1).await;
    assert_eq!(headers["x-a2a-notification-token"], "hook-token");
    assert_has(&body, json!({"kind": "task", "id": id, "status": {"state": "completed"}}));
    assert!(!world.logs().contains("hook-"));
}

#[tokio::test]
async fn a_cancel_notifies_and_neither_a_redirect_nor_a_deleted_hook_is_called() {
    let (world, receiver) = (admitting().await, Receiver::start(0).await);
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
    server.result("DeleteTaskPushNotificationConfig", json!({"taskId": id, "id": "deleted"})).await;
    server.result("CancelTask", json!({"id": id})).await;
    until("the delivery ends", async || world.logs().contains("307 Temporary Redirect")).await;
    assert_has(&receiver.bodies(), json!([{"task": {"status": {"state": "TASK_STATE_CANCELED"}}}]));
}
