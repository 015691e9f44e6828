//! A Conductor hub that keeps its feed open, repeats its events and sends junk among them.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Script {
    /// Method and path, Bearer token, and body.
    pub calls: Vec<(String, String, Value)>,
    pub refusal: Option<u16>,
    pub hangs: bool,
    /// The answer to a call about one job.
    pub job: Value,
    events: Vec<Value>,
}

pub struct Hub {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Hub {
    pub async fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        Self {
            url: super::listen(axum::Router::new().fallback(answer).with_state(script.clone())).await,
            script,
        }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn emit(&self, kind: &str, payload: Value) {
        let events = &mut self.script().events;
        events.push(json!({"id": (events.len() + 1).to_string(), "type": kind, "payload": payload}));
    }

    /// The token and body of each call whose method and path start with `line`.
    pub fn calls(&self, line: &str) -> Vec<(String, Value)> {
        self.script()
            .calls
            .iter()
            .filter(|call| call.0.starts_with(line))
            .map(|call| (call.1.clone(), call.2.clone()))
            .collect()
    }
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let body = serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).unwrap_or_default();
    let token = parts.headers["authorization"].to_str().unwrap().replace("Bearer ", "");
    script
        .lock()
        .unwrap()
        .calls
        .push((format!("{} {}", parts.method, parts.uri), token, body));
    if script.lock().unwrap().hangs {
        return std::future::pending().await;
    }
    let script = script.lock().unwrap();
    if let Some(status) = script.refusal {
        return (
            StatusCode::from_u16(status).unwrap(),
            json!({"error": "no thanks"}).to_string(),
        )
            .into_response();
    }
    let cli = |profile| json!({"clis": [{"profile": profile, "models": [{"id": "m1"}]}]});
    axum::Json(match parts.uri.path() {
        "/v1/tasks" => json!({"id": format!("job-{}", script.calls.iter().filter(|call| call.0 == "POST /v1/tasks").count())}),
        "/v1/runners" => json!([{"id": "r1", "online": true, "capabilities": cli("claude")}, {"id": "r2", "online": false, "capabilities": cli("codex")}, 7]),
        "/v1/events" => {
            let junk = format!("data: not json\n\n: hello\n\ndata: {{\"id\":\"x\"}}\n\ndata: {}\n\n", "j".repeat(1_100_000 * usize::from(script.events.len() == 1)));
            let frames: Vec<_> = script.events.iter().chain(&script.events).map(|event| Ok::<_, Infallible>(format!("{junk}data: {event}\n\n"))).collect();
            return Body::from_stream(stream::iter(frames).chain(stream::pending())).into_response();
        }
        _ => script.job.clone(),
    })
    .into_response()
}
