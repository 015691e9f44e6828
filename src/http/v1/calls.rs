//! The three routes that call a model.

use axum::extract::Request;
use axum::response::Response;
use http::HeaderMap;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::reply;
use crate::app::App;
use crate::http::error::ApiError;
use crate::json::FieldError;
use crate::llm::CallerApi;
use crate::money::Usd;
use crate::protocol::RequestContext;
use crate::protocol::door::{DoorError, chat, messages, relay, responses};
use crate::router::RouteOptions;

const BUDGET: &str = "x-waypost-budget";

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_chat_completion))
        .routes(routes!(create_response))
        .routes(routes!(create_message))
}

/// OpenAI's chat completions
#[utoipa::path(post, path = "/v1/chat/completions", tag = "model",
    params(("x-waypost-budget" = Option<f64>, Header, nullable = false, description = "The most that this call may cost, in USD")),
    request_body(content = Object, example = json!({"model": "auto", "messages": [{"role": "user", "content": "Hello"}]})),
    responses((status = "default", description = "A completion, its chunks or an error, as OpenAI gives them", content((Object = "application/json"), ("text/event-stream")))),
)]
async fn create_chat_completion(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(CallerApi::ChatCompletions, context, request).await
}

/// OpenAI's responses
#[utoipa::path(post, path = "/v1/responses", tag = "model",
    params(("x-waypost-budget" = Option<f64>, Header, nullable = false, description = "The most that this call may cost, in USD")),
    request_body(content = Object, example = json!({"model": "auto", "input": "Hello"})),
    responses((status = "default", description = "A response, its events or an error, as OpenAI gives them", content((Object = "application/json"), ("text/event-stream")))),
)]
async fn create_response(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(CallerApi::Responses, context, request).await
}

/// Anthropic's messages
#[utoipa::path(post, path = "/v1/messages", tag = "model",
    params(("x-waypost-budget" = Option<f64>, Header, nullable = false, description = "The most that this call may cost, in USD")),
    request_body(content = Object, example = json!({"model": "auto", "max_tokens": 1024, "messages": [{"role": "user", "content": "Hello"}]})),
    responses((status = "default", description = "A message, its events or an error, as Anthropic gives them", content((Object = "application/json"), ("text/event-stream")))),
)]
async fn create_message(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(CallerApi::Messages, context, request).await
}

async fn call(api: CallerApi, context: Result<RequestContext, ApiError>, request: Request) -> Response {
    start(api, context, request).await.unwrap_or_else(|error| reply::refusal(api, &error))
}

async fn start(
    api: CallerApi,
    context: Result<RequestContext, ApiError>,
    request: Request,
) -> Result<Response, DoorError> {
    let (context, parts, body) = super::read(context, request).await?;
    let options = RouteOptions { budget: budget(&parts.headers)?, ..RouteOptions::default() };
    let request_id = &context.scope.request_id;
    let (asked, writer) = match api {
        CallerApi::ChatCompletions => chat::read(body, request_id)?,
        CallerApi::Messages => messages::read(body, &parts.headers, request_id)?,
        CallerApi::Responses => Box::pin(responses::read(body, &context)).await?,
    };
    let is_streamed = asked.is_streamed;
    let pending = relay::start(context, asked, options, writer);
    Ok(if is_streamed { reply::stream(api, pending).await } else { reply::whole(api, pending).await })
}

pub(super) fn budget(headers: &HeaderMap) -> Result<Option<Usd>, FieldError> {
    let Some(value) = headers.get(BUDGET) else {
        return Ok(None);
    };
    let dollars = value.to_str().ok().and_then(|text| text.trim().parse().ok());
    let dollars = dollars.ok_or_else(|| FieldError::new(BUDGET, "expected an amount in USD, such as 0.05"))?;
    Usd::from_dollars(dollars).map(Some).map_err(|error| FieldError::new(BUDGET, error))
}
