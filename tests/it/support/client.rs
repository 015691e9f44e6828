//! A caller.

use http::{HeaderMap, Method};
use serde_json::{Value, json};

use super::{ADMIN_KEY, CALLER_KEY, text};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub key: Option<String>,
    http: reqwest::Client,
}

/// It indexes as its body.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Text if it is not JSON.
    pub body: Value,
}

pub struct Frames {
    response: reqwest::Response,
    unread: Vec<u8>,
}

/// OmniRoute's params for a prompt through the combo `both`, unless `metadata` names another.
pub fn chat(prompt: &str, mut metadata: Value) -> Value {
    if metadata.get("model").is_none() && metadata.get("combo").is_none() {
        metadata["combo"] = "both".into();
    }
    json!({"messages": [{"role": "user", "content": prompt}], "metadata": metadata})
}

/// A2A 1.0's params for a new message through the combo `both`.
pub fn message(prompt: &str) -> Value {
    let message = json!({"messageId": uuid::Uuid::new_v4(), "role": "ROLE_USER", "parts": [{"text": prompt}]});
    json!({"message": message, "metadata": {"combo": "both"}})
}

pub fn envelope(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

/// A report's text and its metadata.
pub async fn ask(client: &Client, skill: &str, question: &str) -> (Value, Value) {
    let mut result = client
        .result(
            "message/send",
            json!({"skill": skill, "messages": [{"content": question}]}),
        )
        .await;
    (result["artifacts"][0]["content"].take(), result["metadata"].take())
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self {
            url: url.into(),
            key: Some(CALLER_KEY.into()),
            http: super::http(),
        }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self {
            key: Some(key.into()),
            ..self.clone()
        }
    }

    pub fn admin(&self) -> Self {
        self.with_key(ADMIN_KEY)
    }

    pub fn nobody(&self) -> Self {
        Self {
            key: None,
            ..self.clone()
        }
    }

    /// A client with a newly issued key, and the key's id.
    pub async fn issue(&self, mut limits: Value) -> (Self, String) {
        limits["name"] = "test".into();
        let issued = self.admin().post("/api/keys", limits).await;
        assert_eq!(issued.status, 201, "{issued:?}");
        (self.with_key(text(&issued["key"])), text(&issued["id"]).into())
    }

    pub fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let request = self.http.request(
            Method::from_bytes(method.as_bytes()).unwrap(),
            format!("{}{path}", self.url),
        );
        self.key.iter().fold(request, |request, key| request.bearer_auth(key))
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, body).await
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        Answer::to(self.request(method, path).json(&body)).await
    }

    pub async fn rpc(&self, method: &str, params: Value) -> Answer {
        self.post("/a2a", envelope(method, params)).await
    }

    /// The result of a call that must succeed.
    pub async fn result(&self, method: &str, params: Value) -> Value {
        let mut answer = self.rpc(method, params).await;
        assert!(answer.body.get("result").is_some(), "{answer:?}");
        answer.body["result"].take()
    }

    /// The answer to "Hi" through `message/send`.
    pub async fn try_send(&self, metadata: Value) -> Answer {
        self.rpc("message/send", chat("Hi", metadata)).await
    }

    /// The result of "Hi" through `message/send`.
    pub async fn send(&self, metadata: Value) -> Value {
        self.result("message/send", chat("Hi", metadata)).await
    }

    /// The output of `tasks/send`.
    pub async fn skill(&self, id: &str, input: Value) -> Value {
        self.result("tasks/send", json!({"skillId": id, "input": input})).await["output"].take()
    }

    pub async fn task(&self, id: &str) -> Value {
        self.result("tasks/get", json!({"taskId": id})).await["task"].take()
    }

    pub async fn await_state(&self, id: &str, state: &str) -> Value {
        super::until(state, async || self.task(id).await["state"] == state).await;
        self.task(id).await
    }

    pub async fn frames(&self, method: &str, params: Value) -> Frames {
        Frames::of(
            self.request("POST", "/a2a")
                .json(&envelope(method, params))
                .send()
                .await
                .unwrap(),
        )
        .await
        .unwrap()
    }

    /// Starts a `message/stream`, and reads the task's id from its first frame.
    pub async fn stream(&self, params: Value) -> (String, Frames) {
        let mut frames = self.frames("message/stream", params).await;
        let first = frames.next().await.unwrap();
        assert_eq!(first["params"]["chunk"], json!({"type": "text", "content": ""}));
        (text(&first["params"]["task"]["id"]).into(), frames)
    }
}

impl Answer {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        Self::of(request.send().await.unwrap()).await.unwrap()
    }

    pub async fn of(response: reqwest::Response) -> reqwest::Result<Self> {
        let (status, headers, body) = (
            response.status().as_u16(),
            response.headers().clone(),
            response.text().await?,
        );
        Ok(Self {
            status,
            headers,
            body: serde_json::from_str(&body).unwrap_or(body.into()),
        })
    }

    /// The HTTP status and the JSON-RPC error code.
    pub fn error(&self) -> (u16, i64) {
        (
            self.status,
            self["error"]["code"]
                .as_i64()
                .unwrap_or_else(|| panic!("no error: {self:?}")),
        )
    }
}

impl std::ops::Index<&str> for Answer {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.body[field]
    }
}

impl Frames {
    /// The error is the body of an answer that is not a stream.
    pub async fn of(response: reqwest::Response) -> Result<Self, String> {
        if response.headers()["content-type"] != "text/event-stream" {
            return Err(response.text().await.unwrap_or_default());
        }
        Ok(Self {
            response,
            unread: Vec::new(),
        })
    }

    /// `None` once the stream has ended or broken.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                match line.strip_prefix(b"data: ") {
                    Some(b"[DONE]\n") => return Some("[DONE]".into()),
                    Some(data) => return Some(serde_json::from_slice(data).unwrap()),
                    None => {}
                }
            } else {
                self.unread.extend(self.response.chunk().await.ok()??);
            }
        }
    }

    /// The text of the next frame, in any dialect.
    pub async fn chunk(&mut self) -> String {
        text_of(&self.next().await.unwrap())
    }

    pub async fn all(mut self) -> Vec<Value> {
        let mut all = Vec::new();
        while let Some(frame) = self.next().await {
            all.push(frame);
        }
        all
    }

    /// The text of the remaining frames, and the last one's `params` or `result`.
    pub async fn rest(self) -> (String, Value) {
        let all = self.all().await;
        let last = all.last().and_then(|last| last.get("params").or(last.get("result")));
        (all.iter().map(text_of).collect(), last.cloned().unwrap_or_default())
    }
}

pub fn text_of(frame: &Value) -> String {
    let places = [
        "/params/chunk/content",
        "/result/artifactUpdate/artifact/parts/0/text",
        "/result/task/artifacts/0/parts/0/text",
        "/result/artifact/parts/0/text",
        "/result/artifacts/0/parts/0/text",
    ];
    places
        .iter()
        .find_map(|place| frame.pointer(place)?.as_str())
        .unwrap_or_default()
        .into()
}
