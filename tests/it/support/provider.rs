//! A provider that speaks all four wires and does as each model's script says.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use waypost::providers::Wire;

use super::wires::{self, Tokens};

#[derive(Clone, Debug)]
pub enum Step {
    Text(String),
    /// Waits for one [`Provider::release`].
    Gate,
    Pause(u64),
    Error(&'static str),
    /// The terminal event, with the usage. Without it the body just ends.
    Finish,
    /// Breaks the connection.
    Reset,
}

#[derive(Clone, Debug)]
pub struct Script {
    pub steps: Vec<Step>,
    pub tokens: Tokens,
    refusal: Option<(u16, Value)>,
    headers: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub model: String,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub at: std::time::Instant,
}

type Author = Arc<dyn Fn(&Call) -> Script + Send + Sync>;

pub struct Provider {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    scripts: Mutex<HashMap<String, Author>>,
    calls: Mutex<Vec<Call>>,
    billed: Mutex<Vec<Tokens>>,
    gate: Semaphore,
    hang_ups: AtomicUsize,
}

impl Step {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Script {
    pub fn of(steps: impl Into<Vec<Step>>) -> Self {
        Self {
            steps: steps.into(),
            tokens: Tokens { prompt: 10, completion: 5, ..Tokens::default() },
            refusal: None,
            headers: Vec::new(),
        }
    }

    pub fn says(text: &str) -> Self {
        Self::of([Step::text(text), Step::Finish])
    }

    /// "Half", then " and half" once it is released.
    pub fn halves() -> Self {
        Self::of([Step::text("Half"), Step::Gate, Step::text(" and half"), Step::Finish])
    }

    pub fn refuses(status: u16, message: &str) -> Self {
        Self::refuses_with(status, serde_json::json!({"error": {"message": message}}))
    }

    pub fn refuses_with(status: u16, body: Value) -> Self {
        Self { refusal: Some((status, body)), ..Self::of([]) }
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn counting(self, prompt: u64, cached: u64, completion: u64) -> Self {
        Self { tokens: Tokens { prompt, cached, completion, reasoning: 0 }, ..self }
    }
}

impl Provider {
    pub async fn start() -> Self {
        let shared = Arc::new(Shared {
            scripts: Mutex::default(),
            calls: Mutex::default(),
            billed: Mutex::default(),
            gate: Semaphore::new(0),
            hang_ups: 0.into(),
        });
        Self { url: super::listen(axum::Router::new().fallback(answer).with_state(shared.clone())).await, shared }
    }

    /// A model with no script says "Hello from" and its name.
    pub fn script(&self, model: &str, script: Script) {
        self.author(model, move |_| script.clone());
    }

    pub fn author(&self, model: &str, author: impl Fn(&Call) -> Script + Send + Sync + 'static) {
        self.shared.scripts.lock().unwrap().insert(model.into(), Arc::new(author));
    }

    pub fn release(&self, gates: usize) {
        self.shared.gate.add_permits(gates);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    pub fn last_call(&self) -> Call {
        self.calls().pop().unwrap()
    }

    /// The models called, in order.
    pub fn called(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.model).collect()
    }

    /// How many answers the client hung up on.
    pub fn hang_ups(&self) -> usize {
        self.shared.hang_ups.load(SeqCst)
    }

    /// Picodollars for every finished answer, at the prices of the model `one`.
    pub fn bill(&self) -> u128 {
        let billed = self.shared.billed.lock().unwrap();
        billed
            .iter()
            .map(|t| u128::from((t.prompt - t.cached) * 2_000_000 + t.cached * 500_000 + t.completion * 8_000_000))
            .sum()
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    axum::Json(body): axum::Json<Value>,
) -> Response {
    let mut segments = uri.path().rsplit('/');
    let (wire, model) = match segments.next().unwrap() {
        "completions" => (Wire::OpenAi, super::text(&body["model"])),
        "messages" => (Wire::Anthropic, super::text(&body["model"])),
        "converse-stream" => (Wire::Bedrock, segments.next().unwrap()),
        last => (Wire::Gemini, last.strip_suffix(":streamGenerateContent").unwrap()),
    };
    if wire == Wire::Bedrock {
        super::aws::record("bedrock:InvokeModelWithResponseStream");
    }
    let call =
        Call { model: model.into(), uri: uri.to_string(), headers, body: body.clone(), at: std::time::Instant::now() };
    let author = shared.scripts.lock().unwrap().get(model).cloned();
    let script = author.map_or_else(|| Script::says(&format!("Hello from {model}")), |author| author(&call));
    shared.calls.lock().unwrap().push(call);
    let headers: HeaderMap =
        script.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    if let Some((status, body)) = script.refusal {
        return (StatusCode::from_u16(status).unwrap(), headers, body.to_string()).into_response();
    }
    let (sender, mut receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = play(&shared, wire, &script, &sender) => {}
            () = sender.closed() => drop(shared.hang_ups.fetch_add(1, SeqCst)),
        }
    });
    (headers, Body::from_stream(stream::poll_fn(move |cx| receiver.poll_recv(cx)))).into_response()
}

async fn play(shared: &Shared, wire: Wire, script: &Script, out: &mpsc::UnboundedSender<std::io::Result<Vec<u8>>>) {
    let send = |bytes| drop(out.send(Ok(bytes)));
    send(wires::opening(wire, script.tokens));
    for step in &script.steps {
        match step {
            Step::Text(text) => send(wires::content(wire, text)),
            Step::Gate => shared.gate.acquire().await.unwrap().forget(),
            Step::Pause(millis) => super::pause(*millis).await,
            Step::Error(message) => send(wires::error(wire, message)),
            Step::Reset => drop(out.send(Err(std::io::ErrorKind::ConnectionReset.into()))),
            Step::Finish => {
                shared.billed.lock().unwrap().push(script.tokens);
                send(wires::ending(wire, script.tokens));
            }
        }
    }
}
