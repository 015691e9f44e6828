//! The Model Context Protocol, with each registered skill as a tool. There is no session: a request stands alone.

mod result;
mod tools;
mod version;

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use self::version::Version;
use super::RequestContext;
use super::jsonrpc::{self, INVALID_REQUEST, METHOD_NOT_FOUND, RpcError};
use crate::json;

const INSTRUCTIONS: &str = "waypost routes prompts to language models. `smart-routing` gets a model's answer, which \
    costs money. The built-in reports on cost, quota, health and providers call no model.";
/// The skills change only with a deployment.
const CACHE_TTL_MS: u64 = 300_000;

/// A request that is sound in its version of the protocol.
pub(crate) struct Request {
    method: String,
    params: Value,
    version: Version,
}

/// The id to answer with, and the request. A notification is `None`, as none of them has any effect without a session.
pub(crate) fn open(envelope: Value, headers: &HeaderMap) -> (Value, Result<Option<Request>, RpcError>) {
    let has_id = envelope.get("id").is_some();
    let (id, request) = jsonrpc::open(envelope);
    let request = request.map_err(|error| RpcError {
        status: StatusCode::BAD_REQUEST,
        ..error
    });
    let request = request.and_then(|jsonrpc::Request { method, params }| {
        if !has_id && method.starts_with("notifications/") {
            return Ok(None);
        }
        if id.is_null() {
            let message = "Invalid request: it needs an `id` that is a string or a number";
            return Err(RpcError::new(StatusCode::BAD_REQUEST, INVALID_REQUEST, message));
        }
        let version = Version::of_request(&method, &params, headers)?;
        Ok(Some(Request {
            method,
            params,
            version,
        }))
    });
    (id, request)
}

impl Request {
    /// What the client wants reports of progress to be marked with, if it wants any.
    pub(crate) fn progress_token(&self) -> Option<Value> {
        self.params
            .pointer("/_meta/progressToken")
            .filter(|token| token.is_string() || token.is_number())
            .cloned()
    }

    /// Dropping this future cancels the task of a tool call.
    pub(crate) async fn answer(self, context: &RequestContext) -> Result<Value, RpcError> {
        let Self {
            method,
            params,
            version,
        } = self;
        let mut result = match (method.as_str(), version.has_handshake()) {
            ("initialize", true) => json!({
                "protocolVersion": version.name(),
                "capabilities": capabilities(),
                "serverInfo": server_info(),
                "instructions": INSTRUCTIONS,
            }),
            ("ping", true) => json!({}),
            ("server/discover", false) => cacheable(json!({
                "supportedVersions": version::SUPPORTED,
                "capabilities": capabilities(),
                "instructions": INSTRUCTIONS,
            })),
            ("tools/list", true) => tools::list(&context.engine.skills, &params)?,
            ("tools/list", false) => cacheable(tools::list(&context.engine.skills, &params)?),
            ("tools/call", _) => tools::call(context, version, params).await?,
            (_, has_handshake) => {
                // To the older clients a 404 means that their session has ended.
                let status = if has_handshake {
                    StatusCode::OK
                } else {
                    StatusCode::NOT_FOUND
                };
                let message = format!("Method not found: {}", json::excerpt(&method, 100));
                return Err(RpcError::new(status, METHOD_NOT_FOUND, message));
            }
        };
        if !version.has_handshake() {
            result["resultType"] = "complete".into();
            result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
        }
        Ok(result)
    }
}

/// The notification that a call is still running.
pub(crate) fn progress(token: &Value, seconds: u64) -> Value {
    let params = json!({"progressToken": token, "progress": seconds, "message": format!("Working for {seconds} s")});
    json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
}

fn capabilities() -> Value {
    json!({"tools": {}})
}

fn server_info() -> Value {
    json!({"name": "waypost", "version": env!("CARGO_PKG_VERSION")})
}

/// Private, because a shared cache would hand the result to callers who have no key.
fn cacheable(mut result: Value) -> Value {
    result["ttlMs"] = CACHE_TTL_MS.into();
    result["cacheScope"] = "private".into();
    result
}
