//! The refusal of a request whose key does not work. A call that was made with an expired or revoked key is recorded.

use std::sync::Arc;

use axum::body::Body;
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::Value;

use super::error::ApiError;
use super::input;
use crate::access::{Caller, DeadKey};
use crate::app::App;
use crate::gateway::{CallContext, Gateway};
use crate::origin::Door;
use crate::router::choice::named_in;
use crate::router::{CallSummary, RouteError};
use crate::scope::Scope;

/// Of each body, since a dead key must not be able to fill the memory.
const MAX_BYTES_KEPT: usize = 1 << 20;
/// What a record says was asked for, if the body could not be read.
const UNREAD: &str = "unknown";
/// The methods of A2A and MCP that start or continue a task.
const SENDS: [&str; 6] = [
    "message/send",
    "message/stream",
    "tasks/send",
    "SendMessage",
    "SendStreamingMessage",
    "tools/call",
];
const REST_SENDS: [&str; 2] = ["/message:send", "/message:stream"];
/// Where the APIs and dialects have the `model` or `combo` of a call.
const OPTION_PLACES: [&str; 6] = [
    "",
    "/metadata",
    "/message/metadata",
    "/params/metadata",
    "/params/message/metadata",
    "/params/arguments",
];

/// Left with a request whose key has died. Only its body can tell whether it is a call.
#[derive(Clone)]
struct DeadKeyRequest {
    gateway: Arc<Gateway>,
    context: CallContext,
    reason: DeadKey,
}

pub(super) async fn refuse(app: &App, parts: &mut Parts, scope: Scope, secret: &str) -> ApiError {
    let mut advice = "send a valid key as `Authorization: Bearer KEY`".to_owned();
    if let Some((lineage, reason)) = app.services.access.keys.dead_with_secret(secret).await {
        if let DeadKey::Expired(_) | DeadKey::ParentExpired(_) = reason {
            advice = reason.to_string();
        }
        if let Ok(origin) = super::origin::of(parts) {
            let context = CallContext::new(Caller::issued(&lineage), origin, scope);
            parts.extensions.insert(DeadKeyRequest {
                gateway: app.services.gateway.clone(),
                context,
                reason,
            });
        }
    }
    ApiError::new(StatusCode::UNAUTHORIZED, format!("Unauthorized: {advice}"))
}

/// As [`input::admitted`], for a route that may call a model.
pub(super) async fn admitted<T, E>(admission: Result<T, E>, parts: &Parts, body: Body) -> Result<(T, Body), E> {
    match (admission, parts.extensions.get::<DeadKeyRequest>()) {
        (Err(refusal), Some(request)) if parts.method == Method::POST => {
            Box::pin(request.record(parts, body)).await;
            Err(refusal)
        }
        (admission, _) => input::admitted(admission, body).await,
    }
}

impl DeadKeyRequest {
    async fn record(&self, parts: &Parts, body: Body) {
        let bytes = input::read_refused(body, MAX_BYTES_KEPT).await;
        let body = bytes.and_then(|bytes| input::value(&bytes).ok());
        let is_call = match (self.context.origin.door, &body) {
            (Door::A2a | Door::Mcp, _) if REST_SENDS.iter().any(|end| parts.uri.path().ends_with(end)) => true,
            (Door::A2a | Door::Mcp, Some(body)) => SENDS.iter().any(|method| body["method"] == *method),
            (Door::A2a | Door::Mcp, None) => false,
            _ => true,
        };
        if is_call {
            let summary =
                CallSummary::refused(body.as_ref().map_or(UNREAD, asked_in), RouteError::DeadKey(self.reason));
            self.gateway.refuse(&self.context, summary);
        }
    }
}

fn asked_in(body: &Value) -> &str {
    let mut options = OPTION_PLACES
        .iter()
        .filter_map(|place| body.pointer(place).and_then(Value::as_object));
    options.find_map(named_in).unwrap_or("auto")
}
