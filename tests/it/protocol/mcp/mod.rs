//! The skills as MCP tools.

mod official_client;
mod tools;
mod transport;

use crate::support::client::{Answer, envelope};
use crate::support::*;

const MODERN: &str = "2026-07-28";
const OLDER: &str = "2025-11-25";

/// A request as a client of `version` sends it.
fn request(client: &Client, version: &str, method: &str, mut params: Value) -> reqwest::RequestBuilder {
    let mut request = client
        .request("POST", "/mcp")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", version);
    if version == MODERN {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = version.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        request = request.header("mcp-method", method);
        request = params["name"]
            .as_str()
            .into_iter()
            .fold(request, |request, name| request.header("mcp-name", name));
    }
    request.json(&envelope(method, params))
}

/// The response, also when a slow machine made it come as a stream.
async fn ask(client: &Client, version: &str, method: &str, params: Value) -> Answer {
    let mut answer = Answer::to(request(client, version, method, params)).await;
    if let Some((_, last)) = answer.body.as_str().and_then(|stream| stream.rsplit_once("data: ")) {
        answer.body = serde_json::from_str(last).unwrap();
    }
    answer
}

/// The result of a tool.
async fn call(client: &Client, name: &str, arguments: Value) -> Value {
    let mut answer = ask(
        client,
        MODERN,
        "tools/call",
        json!({"name": name, "arguments": arguments}),
    )
    .await;
    assert!(answer["result"].is_object(), "{answer:?}");
    answer.body["result"].take()
}

fn greeting() -> Value {
    json!({"prompt": "Hi", "combo": "both"})
}

fn greeting_call() -> Value {
    json!({"name": "smart-routing", "arguments": greeting()})
}
