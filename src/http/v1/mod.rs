//! The routes at which waypost is a model.

mod calls;
mod lookups;
mod reply;

use axum::extract::Request;
use axum::response::Response;
use http::{HeaderMap, Method, StatusCode, Uri};
use utoipa_axum::router::OpenApiRouter;

pub(crate) use self::lookups::escape_model_id;
use super::error::ApiError;
use super::input::{self, BodyError};
use super::switch::{self, SwitchError};
use crate::api::chat::ChatCompletions;
use crate::api::messages::Messages;
use crate::api::{self, ErrorKind, Incoming, ModelApi, ModelApiError};
use crate::app::App;
use crate::gateway::CallContext;
use crate::json::{self, Fields};
use crate::memory;
use crate::protocol::RequestContext;

pub(crate) const PREFIX: &str = "/v1/";
/// A long coding session, with hundreds of tools, has more values than a task may.
const MAX_VALUES: usize = 200_000;
/// OpenAI takes 300,000 tokens, and a client may send each as a number.
const MAX_EMBEDDING_VALUES: usize = 310_000;

pub(crate) fn routes() -> OpenApiRouter<App> {
    calls::routes().merge(lookups::routes())
}

/// The routes, with the framework's own refusals in the shape that the model APIs' clients read.
pub(crate) fn router(app: App) -> axum::Router {
    axum::Router::from(routes())
        .fallback(unknown_route)
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
}

/// Lets a client whose base URL lacks its `/v1` reach the same routes.
pub(crate) fn add_prefix(uri: &mut Uri) {
    let is_under = |route: &str| {
        let rest = uri.path().strip_prefix(route);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    if !api::routes().map(|(path, _)| path).chain(["/models"]).any(is_under) {
        return;
    }
    if let Some(Ok(prefixed)) = uri.path_and_query().map(|rest| format!("/v1{rest}").parse()) {
        *uri = prefixed;
    }
}

/// The caller, while the model APIs are switched on.
async fn admit(context: Result<RequestContext, ApiError>) -> Result<RequestContext, ModelApiError> {
    let context = context?;
    switch::check(&context.engine.services).await?;
    Ok(context)
}

/// Admits the caller, and reads the request's headers and its body.
async fn read(
    context: Result<RequestContext, ApiError>,
    request: Request,
) -> Result<(Incoming, Fields), ModelApiError> {
    let (parts, body) = request.into_parts();
    let (context, body) = super::unauthorized::admitted(admit(context).await, &parts, body).await?;
    let most_values = if parts.uri.path().ends_with("/embeddings") {
        MAX_EMBEDDING_VALUES
    } else {
        MAX_VALUES
    };
    let services = context.engine.services.clone();
    let bytes = input::bytes(&parts.headers, body, &services.settings).await?;
    let value = input::model_request(&bytes, most_values)?;
    memory::free(bytes);
    let fields = Fields::of(value).map_err(|_| BodyError::NotObject)?;
    let context = CallContext::new(context.caller, context.origin, context.scope);
    Ok((
        Incoming {
            services,
            context,
            headers: parts.headers,
        },
        fields,
    ))
}

/// For the routes that the clients of both makers call.
fn api_of(headers: &HeaderMap) -> &'static dyn ModelApi {
    if headers.contains_key("anthropic-version") {
        &Messages
    } else {
        &ChatCompletions
    }
}

async fn unknown_route(uri: Uri, headers: HeaderMap) -> Response {
    let advice = if uri.path().starts_with("/v1/v1/") {
        "This client adds /v1 by itself, so leave that out of its base URL"
    } else {
        "waypost has chat/completions, responses, messages, embeddings and models under /v1"
    };
    let message = format!("There is no route {}. {advice}.", json::excerpt(uri.path(), 100));
    reply::refusal(api_of(&headers), &ModelApiError::new(ErrorKind::NotFound, message))
}

async fn wrong_method(method: Method, uri: Uri, headers: HeaderMap) -> Response {
    // OpenAI has routes there, such as `compact`, that look like a response's id.
    if method == Method::POST && uri.path().starts_with("/v1/responses/") {
        return unknown_route(uri, headers).await;
    }
    // Codex tries a WebSocket first, and only this status makes it go on at once without one.
    let wants_websocket = input::header(&headers, "upgrade").is_some_and(|name| name.eq_ignore_ascii_case("websocket"));
    let error = if wants_websocket {
        ModelApiError::new(ErrorKind::NoWebSocket, "waypost has no WebSocket; send a POST")
    } else {
        let path = json::excerpt(uri.path(), 100);
        ModelApiError::new(ErrorKind::WrongMethod, format!("{path} takes no {method}"))
    };
    reply::refusal(api_of(&headers), &error)
}

impl From<ApiError> for ModelApiError {
    fn from(error: ApiError) -> Self {
        let kind = match error.status {
            StatusCode::UNAUTHORIZED => ErrorKind::Unauthorized,
            StatusCode::FORBIDDEN => ErrorKind::Forbidden,
            StatusCode::PAYLOAD_TOO_LARGE => ErrorKind::TooLarge,
            StatusCode::UNSUPPORTED_MEDIA_TYPE => ErrorKind::UnknownEncoding,
            StatusCode::TOO_MANY_REQUESTS => ErrorKind::RateLimited,
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::REQUEST_TIMEOUT => ErrorKind::Unavailable,
            status if status.is_client_error() => ErrorKind::Invalid,
            _ => ErrorKind::Internal,
        };
        Self {
            retry_after: error.retry_after,
            ..Self::new(kind, error.error)
        }
    }
}

impl From<BodyError> for ModelApiError {
    fn from(error: BodyError) -> Self {
        ApiError::from(error).into()
    }
}

impl From<SwitchError> for ModelApiError {
    fn from(error: SwitchError) -> Self {
        match error {
            SwitchError::Store(error) => error.into(),
            off => Self::new(ErrorKind::NotSetUp, off.to_string()),
        }
    }
}
