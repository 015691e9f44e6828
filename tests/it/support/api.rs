//! A caller at the APIs under `/v1`, in terms that fit all three.

use serde_json::{Value, json};

use super::client::Answer;
use super::rules::{list, string};
use super::{Client, Frames};

pub const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

impl Api {
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    /// A request with a cap of 256 tokens, and with `more` laid over it.
    pub fn request(self, model: &str, prompt: &str, more: Value) -> Value {
        let messages = json!([{"role": "user", "content": prompt}]);
        let mut body = match self {
            Self::Chat | Self::Messages => json!({"model": model, "messages": messages, "max_tokens": 256}),
            Self::Responses => json!({"model": model, "input": messages, "max_output_tokens": 256}),
        };
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        body
    }

    pub async fn greet(self, server: &Client, model: &str, more: Value) -> Answer {
        server.post(self.path(), self.request(model, "Hi", more)).await
    }

    pub async fn stream(self, server: &Client, model: &str) -> Frames {
        let body = self.request(model, "Hi", json!({"stream": true}));
        Frames::of(server.request("POST", self.path()).json(&body).send().await.unwrap())
            .await
            .unwrap()
    }

    /// The text of a whole answer.
    pub fn text(self, answer: &Value) -> String {
        match self {
            Self::Chat => string(&answer["choices"][0]["message"]["content"]).into(),
            Self::Responses => list(&answer["output"])
                .iter()
                .map(|item| string(&item["content"][0]["text"]))
                .collect(),
            Self::Messages => list(&answer["content"])
                .iter()
                .map(|block| string(&block["text"]))
                .collect(),
        }
    }

    /// The text that a frame adds.
    pub fn delta(self, frame: &Value) -> &str {
        match self {
            Self::Chat => string(&frame["choices"][0]["delta"]["content"]),
            Self::Responses if frame["type"] == "response.output_text.delta" => string(&frame["delta"]),
            Self::Responses => "",
            Self::Messages => string(&frame["delta"]["text"]),
        }
    }

    /// Whether a client would take this frame for the proper end of its stream.
    pub fn is_proper_end(self, frame: &Value) -> bool {
        match self {
            Self::Chat => frame == "[DONE]" || frame["choices"][0]["finish_reason"].is_string(),
            Self::Responses => frame["type"] == "response.completed" || frame["type"] == "response.incomplete",
            Self::Messages => frame["type"] == "message_stop" || frame["delta"]["stop_reason"].is_string(),
        }
    }

    /// Reads up to the first text.
    pub async fn first_text(self, frames: &mut Frames) -> String {
        loop {
            let frame = frames.next().await.unwrap();
            if !self.delta(&frame).is_empty() {
                return self.delta(&frame).into();
            }
        }
    }
}

impl Answer {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
