//! A strict stand-in for API Gateway and Lambda's Runtime API: REST events under a stage, one invocation per
//! process, a checked prelude, a real deadline, and a freeze the moment a response ends.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use nix::sys::signal::Signal;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::process::{Launcher, Process};
use super::{Client, World, listen};

pub const DOMAIN: &str = "abc123.execute-api.us-east-1.amazonaws.com";
const INVOCATION_ID: &str = "an-invocation";
const STAGE: &str = "/live";

/// It derefs to a client at the stage's URL.
pub struct Lambda {
    client: Client,
    pub function: Arc<Function>,
}

pub struct Function {
    launcher: Launcher,
    pub timeout_ms: AtomicU64,
    pub busy: AtomicUsize,
    /// AWS says that a function is not told when its client leaves. It must do no harm if it is.
    pub passes_on_hang_ups: AtomicBool,
    sandboxes: Mutex<Vec<Arc<Sandbox>>>,
    frozen: Mutex<Vec<Arc<Sandbox>>>,
}

struct Sandbox {
    process: Mutex<Option<Process>>,
    queue: mpsc::UnboundedSender<Value>,
    events: tokio::sync::Mutex<mpsc::UnboundedReceiver<Value>>,
    caller: Mutex<Option<oneshot::Sender<Response>>>,
    /// Set when the client left, so that the freeze comes with the request for the next event.
    freezes_at_next: Mutex<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Prelude {
    status_code: u16,
    headers: BTreeMap<String, String>,
    cookies: Vec<String>,
}

type Api = State<(Arc<Function>, Arc<Sandbox>)>;

impl Lambda {
    pub async fn deploy(world: &World) -> Self {
        let function = Arc::new(Function {
            launcher: world.launcher.clone(),
            timeout_ms: 60_000.into(),
            busy: 0.into(),
            passes_on_hang_ups: false.into(),
            sandboxes: Mutex::default(),
            frozen: Mutex::default(),
        });
        let url = listen(axum::Router::new().fallback(gateway).with_state(function.clone())).await;
        Self {
            client: Client::new(&format!("{url}{STAGE}")),
            function,
        }
    }

    /// Waits until every instance is frozen, then destroys them all.
    pub async fn recycle(&self) {
        super::until("all invocations end", async || self.function.busy.load(SeqCst) == 0).await;
        self.destroy();
    }

    fn destroy(&self) {
        self.function.frozen.lock().unwrap().clear();
        self.function
            .sandboxes
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|sandbox| drop(sandbox.process.lock().unwrap().take()));
    }
}

impl Drop for Lambda {
    fn drop(&mut self) {
        self.destroy();
    }
}

impl std::ops::Deref for Lambda {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Function {
    /// Hands `event` to a frozen instance, or to a new one.
    pub async fn invoke(self: &Arc<Self>, event: Value) -> Response {
        self.busy.fetch_add(1, SeqCst);
        let frozen = self.frozen.lock().unwrap().pop();
        let sandbox = match frozen {
            Some(sandbox) => sandbox,
            None => self.cold_start().await,
        };
        let (caller, response) = oneshot::channel();
        *sandbox.caller.lock().unwrap() = Some(caller);
        sandbox.queue.send(event).unwrap();
        sandbox.signal(Signal::SIGCONT);
        tokio::time::timeout(super::TIMEOUT, response).await.unwrap().unwrap()
    }

    async fn cold_start(self: &Arc<Self>) -> Arc<Sandbox> {
        let (queue, events) = mpsc::unbounded_channel();
        let sandbox = Arc::new(Sandbox {
            process: Mutex::default(),
            queue,
            events: events.into(),
            caller: Mutex::default(),
            freezes_at_next: Mutex::default(),
        });
        let api = axum::Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{outcome}", post(respond));
        let url = listen(api.with_state((self.clone(), sandbox.clone()))).await;
        let mut command = self.launcher.command(&[]);
        command.env("AWS_LAMBDA_RUNTIME_API", url.trim_start_matches("http://"));
        command.envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "waypost"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ]);
        *sandbox.process.lock().unwrap() = Some(self.launcher.spawn(command));
        self.sandboxes.lock().unwrap().push(sandbox.clone());
        sandbox
    }

    fn freeze(&self, sandbox: &Arc<Sandbox>) {
        sandbox.signal(Signal::SIGSTOP);
        self.frozen.lock().unwrap().push(sandbox.clone());
        self.busy.fetch_sub(1, SeqCst);
    }
}

impl Sandbox {
    fn signal(&self, signal: Signal) {
        self.process
            .lock()
            .unwrap()
            .iter()
            .for_each(|process| process.signal(signal));
    }
}

async fn gateway(
    State(function): State<Arc<Function>>,
    Query(query): Query<BTreeMap<String, String>>,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let path = parts.uri.path().strip_prefix(STAGE).unwrap();
    let mut headers: BTreeMap<_, _> = parts
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
        .collect();
    headers.insert("host", DOMAIN);
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let context = json!({
        "stage": &STAGE[1..], "domainName": DOMAIN, "path": parts.uri.path(), "httpMethod": parts.method.as_str(), "requestId": "gateway-1",
        "requestTimeEpoch": 1, "identity": {"sourceIp": "192.0.2.7"},
    });
    let event = json!({
        "resource": "/{proxy+}", "path": if path.is_empty() { "/" } else { path }, "httpMethod": parts.method.as_str(), "headers": headers,
        "queryStringParameters": query, "requestContext": context, "body": BASE64_STANDARD.encode(body), "isBase64Encoded": true,
    });
    function.invoke(event).await
}

async fn next(State((function, sandbox)): Api) -> Response {
    if std::mem::take(&mut *sandbox.freezes_at_next.lock().unwrap()) {
        function.freeze(&sandbox);
    }
    let event = sandbox.events.lock().await.recv().await.unwrap();
    let deadline = jiff::Timestamp::now().as_millisecond() as u64 + function.timeout_ms.load(SeqCst);
    let headers = [
        ("lambda-runtime-aws-request-id", uuid::Uuid::new_v4().to_string()),
        ("lambda-runtime-invocation-id", INVOCATION_ID.into()),
        ("lambda-runtime-deadline-ms", deadline.to_string()),
        (
            "lambda-runtime-invoked-function-arn",
            "arn:aws:lambda:us-east-1:000000000000:function:waypost".into(),
        ),
        ("lambda-runtime-trace-id", "Root=1-abc-def;Sampled=0".into()),
    ];
    (headers, event.to_string()).into_response()
}

async fn respond(State((function, sandbox)): Api, request: Request) -> StatusCode {
    let caller = sandbox.caller.lock().unwrap().take().unwrap();
    assert_eq!(request.headers()["lambda-runtime-invocation-id"], INVOCATION_ID);
    if request.headers().get("lambda-runtime-function-response-mode").is_none() {
        let status = if request.uri().path().ends_with("/error") {
            StatusCode::BAD_GATEWAY
        } else {
            StatusCode::OK
        };
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap();
        function.freeze(&sandbox);
        caller.send((status, body).into_response()).ok();
        return StatusCode::ACCEPTED;
    }
    for (name, value) in [
        ("lambda-runtime-function-response-mode", "streaming"),
        ("content-type", "application/vnd.awslambda.http-integration-response"),
        ("transfer-encoding", "chunked"),
    ] {
        assert_eq!(request.headers()[name], value);
    }
    // `cargo lambda watch` takes the prelude and its end from a chunk each.
    let mut body = request.into_body().into_data_stream();
    let prelude: Prelude = serde_json::from_slice(&body.next().await.unwrap().unwrap()).unwrap();
    assert_eq!(body.next().await.unwrap().unwrap(), [0; 8].as_slice());
    let cookies = prelude.cookies.into_iter().map(|cookie| ("set-cookie".into(), cookie));
    let response = prelude.headers.into_iter().chain(cookies).fold(
        Response::builder().status(prelude.status_code),
        |response, (name, value)| response.header(name, value),
    );
    let (frames, mut received) = mpsc::unbounded_channel::<Result<bytes::Bytes, String>>();
    caller
        .send(
            response
                .body(Body::from_stream(stream::poll_fn(move |cx| received.poll_recv(cx))))
                .unwrap(),
        )
        .ok();
    loop {
        tokio::select! {
            biased;
            frame = body.next() => match frame {
                Some(Ok(frame)) => drop(frames.send(Ok(frame))),
                _ => break function.freeze(&sandbox),
            },
            () = frames.closed(), if function.passes_on_hang_ups.load(SeqCst) => {
                break *sandbox.freezes_at_next.lock().unwrap() = true;
            }
        }
    }
    StatusCode::ACCEPTED
}
