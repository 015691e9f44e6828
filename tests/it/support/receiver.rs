//! A receiver of webhooks.

use std::sync::{Arc, Mutex};

use http::{HeaderMap, StatusCode};

use super::{Backend, Script, Value, World, listen, until};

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
            let status = if log.len() <= failures {
                StatusCode::SERVICE_UNAVAILABLE
            } else {
                StatusCode::OK
            };
            (
                if uri.path() == "/moved" {
                    StatusCode::TEMPORARY_REDIRECT
                } else {
                    status
                },
                [("location", "/")],
            )
        };
        Self {
            url: listen(axum::Router::new().fallback(receive)).await,
            seen,
        }
    }

    pub fn bodies(&self) -> Value {
        self.seen.lock().unwrap().iter().map(|(_, body)| body.clone()).collect()
    }

    pub async fn await_calls(&self, count: usize) -> (HeaderMap, Value) {
        until("the webhook arrives", async || self.seen.lock().unwrap().len() == count).await;
        self.seen.lock().unwrap()[count - 1].clone()
    }
}

/// A world that may call receivers, and whose first model stops halfway.
pub async fn admitting(backend: Backend) -> World {
    let world = World::on(backend)
        .await
        .more_config("[push]\nallow_hosts = [\"127.0.0.1\"]");
    world.provider.script("one", Script::halves());
    world
}
