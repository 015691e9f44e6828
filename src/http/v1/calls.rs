//! The routes that call a model.

use axum::extract::Request;
use axum::response::Response;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{reply, routing};
use crate::api::{ModelApiError, chat, embeddings, messages, relay, responses};
use crate::app::App;
use crate::http::error::ApiError;
use crate::http::output;
use crate::llm::CallerApi;
use crate::protocol::RequestContext;

#[derive(IntoParams)]
#[into_params(parameter_in = Header, rename_all = "kebab-case")]
#[expect(dead_code, reason = "it only describes the headers")]
struct OwnHeaders {
    /// The most that this call may cost, in USD.
    #[param(nullable = false)]
    x_waypost_budget: Option<f64>,
    /// From 0, the cheapest model, to 1, the best.
    #[param(nullable = false)]
    x_waypost_quality: Option<f64>,
    /// Labels for the call's record and its spend, with commas between them.
    #[param(nullable = false)]
    x_waypost_tags: Option<String>,
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_chat_completion))
        .routes(routes!(create_response))
        .routes(routes!(create_message))
        .routes(routes!(create_embeddings))
}

/// OpenAI's chat completions
#[utoipa::path(post, path = "/v1/chat/completions", tag = "model",
    params(OwnHeaders),
    request_body(content = Object, example = json!({"model": "auto", "messages": [{"role": "user", "content": "Hello"}]})),
    responses((status = "default", description = "A completion, its chunks or an error, as OpenAI gives them", content((Object = "application/json"), ("text/event-stream")))),
)]
async fn create_chat_completion(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(CallerApi::ChatCompletions, context, request).await
}

/// OpenAI's responses
#[utoipa::path(post, path = "/v1/responses", tag = "model",
    params(OwnHeaders),
    request_body(content = Object, example = json!({"model": "auto", "input": "Hello"})),
    responses((status = "default", description = "A response, its events or an error, as OpenAI gives them", content((Object = "application/json"), ("text/event-stream")))),
)]
async fn create_response(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(CallerApi::Responses, context, request).await
}

/// Anthropic's messages
#[utoipa::path(post, path = "/v1/messages", tag = "model",
    params(OwnHeaders),
    request_body(content = Object, example = json!({"model": "auto", "max_tokens": 1024, "messages": [{"role": "user", "content": "Hello"}]})),
    responses((status = "default", description = "A message, its events or an error, as Anthropic gives them", content((Object = "application/json"), ("text/event-stream")))),
)]
async fn create_message(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    call(CallerApi::Messages, context, request).await
}

/// OpenAI's embeddings
#[utoipa::path(post, path = "/v1/embeddings", tag = "model",
    params(OwnHeaders),
    request_body(content = Object, example = json!({"model": "text-embedding-3-small", "input": "Hello"})),
    responses((status = "default", description = "A list of embeddings or an error, as OpenAI gives them", body = Object)),
)]
async fn create_embeddings(context: Result<RequestContext, ApiError>, request: Request) -> Response {
    let refuse = |error| reply::refusal(CallerApi::ChatCompletions, &error);
    output::with_keepalive(Box::pin(async move { embed(context, request).await.unwrap_or_else(refuse) })).await
}

async fn embed(context: Result<RequestContext, ApiError>, request: Request) -> Result<Response, ModelApiError> {
    let (context, parts, mut body) = super::read(context, request).await?;
    let options = routing::options(&parts.headers, &mut body)?;
    let mut parsed = embeddings::read(body)?;
    let scope = context.scope.clone();
    let call = routing::direct_call(context, std::mem::take(&mut parsed.adjustments), &serde_json::Value::Null);
    let list = embeddings::start(&scope, call, parsed, options).await?;
    let target = list.model.clone();
    let adjustments = list.adjustments.clone();
    let mut response = output::json_in_pieces(list.into_pieces());
    reply::describe(&mut response, &target, &adjustments);
    Ok(response)
}

async fn call(api: CallerApi, context: Result<RequestContext, ApiError>, request: Request) -> Response {
    start(api, context, request).await.unwrap_or_else(|error| reply::refusal(api, &error))
}

async fn start(
    api: CallerApi,
    context: Result<RequestContext, ApiError>,
    request: Request,
) -> Result<Response, ModelApiError> {
    let (context, parts, mut body) = super::read(context, request).await?;
    let options = routing::options(&parts.headers, &mut body)?;
    let metadata = body.get("metadata").clone();
    // Only a response gives its metadata back. Providers refuse tags in theirs.
    if api != CallerApi::Responses && metadata.is_object() {
        body.inside("metadata", |metadata| Ok(metadata.take("tags")))?;
    }
    let request_id = &context.scope.request_id;
    let (mut asked, writer) = match api {
        CallerApi::ChatCompletions => chat::read(body, request_id)?,
        CallerApi::Messages => messages::read(body, &parts.headers, request_id)?,
        CallerApi::Responses => Box::pin(responses::read(body, &context)).await?,
    };
    let services = context.engine.services.clone();
    let scope = context.scope.clone();
    let call = routing::direct_call(context, std::mem::take(&mut asked.adjustments), &metadata);
    let is_streamed = asked.is_streamed;
    let pending = relay::start(services, &scope, call, asked, options, writer);
    Ok(if is_streamed { reply::stream(api, pending).await } else { reply::whole(api, pending).await })
}
