//! The JSON-RPC endpoint of all three dialects.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, Request};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::request::Parts;
use serde_json::Value;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::endpoint::DeliveryQuery;
use super::error::{ApiError, json_response};
use super::input::{self, BodyError};
use super::openapi::{RpcRequest, RpcResponse};
use super::{output, switch, unauthorized};
use crate::app::App;
use crate::json;
use crate::memory;
use crate::protocol::jsonrpc::{self, METHOD_NOT_FOUND, PARSE_ERROR, RpcError};
use crate::protocol::standard::{self, A2aError, Kind, Version};
use crate::protocol::{Endpoint, Method, Reply, RequestContext, check_version, omniroute};

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(call))
        .routes(routes!(call_root))
        .routes(routes!(call_skill))
        .routes(routes!(call_combo))
}

/// Call a method of OmniRoute's dialect, A2A 1.0 or A2A 0.3
#[utoipa::path(post, path = "/a2a", tag = "a2a", params(DeliveryQuery), request_body = RpcRequest, responses(
    (status = "default", description = "A result or an error; for a streaming method, events", content((RpcResponse = "application/json"), ("text/event-stream"))),
))]
async fn call(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let (context, envelope) = match read(context, &parts, body, |cause| unreadable(&parts, &cause)).await {
        Ok(read) => read,
        Err(error) => return refuse(&Value::Null, &error),
    };
    let (id, request) = jsonrpc::open(envelope);
    let answered = answer(&context, &parts, &id, request).await;
    answered.unwrap_or_else(|error| refuse(&id, &error))
}

/// The caller and its JSON-RPC envelope. `unreadable` gives the refusal of a body that is not JSON.
pub(super) async fn read(
    context: Result<RequestContext, ApiError>,
    parts: &Parts,
    body: Body,
    unreadable: impl FnOnce(BodyError) -> RpcError,
) -> Result<(RequestContext, Value), RpcError> {
    let (context, body) = unauthorized::admitted(context, parts, body).await?;
    let bytes = input::bytes(&parts.headers, body, &context.engine.services.settings)
        .await
        .map_err(ApiError::from)?;
    let envelope = input::value(&bytes).map_err(unreadable)?;
    memory::free(bytes);
    Ok((context, envelope))
}

/// The same, for clients that post to the base URL
#[utoipa::path(post, path = "/", tag = "a2a", params(DeliveryQuery), request_body = RpcRequest, responses(
    (status = "default", description = "As for /a2a", content((RpcResponse = "application/json"), ("text/event-stream"))),
))]
async fn call_root(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(context, request).await
}

/// The same, with one skill as the default
#[utoipa::path(post, path = "/a2a/skills/{skill}", tag = "a2a", params(("skill" = String, Path, example = "health-report"), DeliveryQuery), request_body = RpcRequest, responses(
    (status = "default", description = "As for /a2a", content((RpcResponse = "application/json"), ("text/event-stream"))),
))]
async fn call_skill(
    skill: Result<Path<String>, PathRejection>,
    context: Result<RequestContext, ApiError>,
    request: Request,
) -> Response {
    let endpoint = Endpoint::Skill(skill.map(|Path(skill)| skill).unwrap_or_default());
    call(context.map(|context| RequestContext { endpoint, ..context }), request).await
}

/// The same, with every prompt routed to one combo
#[utoipa::path(post, path = "/a2a/combos/{name}", tag = "a2a", params(("name" = String, Path, example = "auto"), DeliveryQuery), request_body = RpcRequest, responses(
    (status = "default", description = "As for /a2a", content((RpcResponse = "application/json"), ("text/event-stream"))),
))]
async fn call_combo(
    name: Result<Path<String>, PathRejection>,
    context: Result<RequestContext, ApiError>,
    request: Request,
) -> Response {
    call(at_combo(context, name), request).await
}

/// The router takes a blank name for none, and the prompt would go to any model.
fn at_combo(
    context: Result<RequestContext, ApiError>,
    name: Result<Path<String>, PathRejection>,
) -> Result<RequestContext, ApiError> {
    let context = context?;
    let name = name
        .ok()
        .filter(|name| !name.trim().is_empty())
        .ok_or_else(|| ApiError::not_found("No such combo"))?;
    Ok(RequestContext {
        endpoint: Endpoint::Combo(name.0),
        ..context
    })
}

async fn answer(
    context: &RequestContext,
    parts: &Parts,
    id: &Value,
    request: Result<jsonrpc::Request, RpcError>,
) -> Result<Response, RpcError> {
    let jsonrpc::Request { method, params } = request?;
    switch::check(&context.engine.services).await?;
    check_version(requested_version(parts).as_deref()).map_err(|error| error.rpc(Version::V1_0))?;
    let unknown = || {
        RpcError::new(
            StatusCode::OK,
            METHOD_NOT_FOUND,
            format!("Method not found: {}", json::excerpt(&method, 100)),
        )
    };
    let (version, operation) = match Method::of(&method, &params).ok_or_else(unknown)? {
        Method::Standard(version, operation) => (version, operation),
        Method::OmniRoute(method) => {
            return Ok(match omniroute::call(context, method, params).await? {
                Reply::One(result, retry_after) => succeed(id, &result, retry_after),
                Reply::Many(frames) => output::events(frames),
            });
        }
    };
    check_content_type(parts, Kind::ContentTypeNotSupported).map_err(|error| error.rpc(version))?;
    let results = match Box::pin(standard::call(context, version, operation, params)).await {
        Ok(Reply::One(result, retry_after)) => return Ok(succeed(id, &result, retry_after)),
        Ok(Reply::Many(results)) => results,
        // 0.3's clients read a refused stream only as an event, and 1.0's only as plain JSON.
        Err(error) if version == Version::V0_3 && operation.streams() && !error.needs_status() => {
            stream::iter([Err(error)]).boxed()
        }
        Err(error) => return Err(error.rpc(version)),
    };
    let id = id.clone();
    Ok(output::events(results.map(move |result| {
        json::text(&jsonrpc::Response::new(
            &id,
            result.map_err(|error| error.rpc(version)).as_ref(),
        ))
    })))
}

/// The refusal of a body that could not be parsed. Only standard A2A refuses a wrong content type, and without a
/// body the `A2A-Version` header is the one sign that the caller speaks it.
fn unreadable(parts: &Parts, cause: &BodyError) -> RpcError {
    match check_content_type(parts, Kind::ContentTypeNotSupported) {
        Err(error) if requested_version(parts).is_some() => error.rpc(Version::V1_0),
        _ => RpcError::new(StatusCode::OK, PARSE_ERROR, cause.to_string()),
    }
}

pub(super) fn succeed(id: &Value, result: &Value, retry_after: Option<Duration>) -> Response {
    json_response(StatusCode::OK, retry_after, &jsonrpc::Response::new(id, Ok(result)))
}

pub(super) fn refuse(id: &Value, error: &RpcError) -> Response {
    json_response(error.status, error.retry_after, &jsonrpc::Response::new(id, Err(error)))
}

pub(crate) fn requested_version(parts: &Parts) -> Option<String> {
    let in_query = || {
        Query::<HashMap<String, String>>::try_from_uri(&parts.uri)
            .ok()?
            .0
            .remove("A2A-Version")
    };
    input::header(&parts.headers, "a2a-version")
        .map(str::to_owned)
        .or_else(in_query)
}

/// For standard A2A only. OmniRoute's callers often send JSON as `text/plain`, which is the default of `fetch`.
pub(crate) fn check_content_type(parts: &Parts, refusal: Kind) -> Result<(), A2aError> {
    match input::header(&parts.headers, "content-type") {
        Some(kind) if kind.starts_with("text/") => Err(A2aError::new(refusal, "Send the request as application/json")),
        _ => Ok(()),
    }
}
