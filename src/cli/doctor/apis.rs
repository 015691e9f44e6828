//! The checks of `/mcp` and `/v1`. None of them can reach a model, so none costs money.

use http::{Method, StatusCode};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::Doctor;
use super::Level::{Fail, Pass, Warn};

use crate::cli::failure::Failure;

/// Each is sent an empty request, which the API itself must refuse.
const POSTED: [&[&str]; 5] = [
    &["v1", "chat", "completions"],
    &["v1", "responses"],
    &["v1", "messages"],
    &["v1", "messages", "count_tokens"],
    &["v1", "embeddings"],
];

struct Answer {
    status: StatusCode,
    /// Null if it is not JSON.
    body: Value,
}

impl Doctor<'_> {
    pub(super) async fn mcp(&mut self) -> Result<(), Failure> {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        // With these headers, this also shows that no proxy drops them.
        let request = self
            .client
            .request(Method::POST, &["mcp"])
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/list")
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}}));
        let answer = Answer::to(request).await?;
        match answer.body["result"]["tools"].as_array() {
            Some(tools) => self.add("mcp", Pass, format!("/mcp lists {} tools", tools.len())),
            None => self.unexpected("mcp", "mcp", &answer),
        }
        Ok(())
    }

    pub(super) async fn model_apis(&mut self) -> Result<(), Failure> {
        let listed = Answer::to(self.client.request(Method::GET, &["v1", "models"])).await?;
        let Some(models) = listed.body["data"].as_array() else {
            self.unexpected("v1", "v1/models", &listed);
            return Ok(());
        };
        let mut all_answer = true;
        for path in POSTED {
            let answer = Answer::to(self.client.request(Method::POST, path).json(&json!({}))).await?;
            if answer.status != StatusCode::BAD_REQUEST || !answer.body["error"]["message"].is_string() {
                self.unexpected("v1", &path.join("/"), &answer);
                all_answer = false;
            }
        }
        if all_answer {
            let detail = format!(
                "OpenAI's and Anthropic's routes answer, and this key has {} models",
                models.len()
            );
            self.add("v1", Pass, detail);
        }
        Ok(())
    }

    fn unexpected(&mut self, check: &str, path: &str, Answer { status, body }: &Answer) {
        // Only waypost's own routes refuse with `error` as text.
        if *status == StatusCode::NOT_FOUND && body["error"].is_string() {
            return self.add(
                check,
                Warn,
                format!("the server has no /{path}. Deploy a newer waypost."),
            );
        }
        let detail = match body["error"]["message"].as_str() {
            Some(message) => format!("/{path} answered {status}: {message}"),
            None => {
                format!("/{path} answered {status}, not as waypost does. Let any proxy in front pass that path on.")
            }
        };
        self.add(check, Fail, detail);
    }
}

impl Answer {
    async fn to(request: RequestBuilder) -> Result<Self, Failure> {
        let response = request.send().await.map_err(Failure::unreachable)?;
        Ok(Self {
            status: response.status(),
            body: response.json().await.unwrap_or_default(),
        })
    }
}
