//! The config document. Its ETag is its version.

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, ETAG};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Done;
use crate::app::App;
use crate::http::auth::Operator;
use crate::http::error::ApiError;
use crate::http::input;

/// Every instance rereads the document every 5 s.
const MAX_CONFIG_BYTES: usize = 128 << 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PutQuery {
    /// Check the document and store nothing.
    dry_run: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    /// Null after a dry run.
    version: Option<u64>,
    targets: Vec<String>,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_config, put_config, delete_config))
}

/// The stored config, or else the deployed file
#[utoipa::path(get, path = "/api/config", tag = "operator", responses(
    (status = 200, body = String, content_type = "application/toml", headers(("ETag" = String, description = "Its version"))),
))]
async fn get_config(_: Operator, State(app): State<App>) -> Result<Response, ApiError> {
    let stored = app.services.live.latest().await?.stored.clone();
    let text = Some(stored.config.unwrap_or_else(|| app.services.settings.deployed.text.clone()))
        .filter(|text| !text.is_empty());
    let headers = [(CONTENT_TYPE, "application/toml".into()), (ETAG, format!("\"{}\"", stored.config_version))];
    Ok((headers, text.unwrap_or_else(|| "\n".into())).into_response())
}

/// Store a config in place of the deployed file; 400 names the line at fault, 412 means that it has changed since
#[utoipa::path(put, path = "/api/config", tag = "operator",
    params(PutQuery, ("If-Match" = Option<String>, Header, description = "The ETag that the change was made from")),
    request_body(content = String, content_type = "application/toml"), responses((status = 200, body = Accepted)))]
async fn put_config(
    _: Operator,
    State(app): State<App>,
    Query(query): Query<PutQuery>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Accepted>, ApiError> {
    let bytes = input::bytes(body).await?;
    let text = std::str::from_utf8(&bytes).map_err(|_| ApiError::bad_request("The config is not UTF-8 text"))?;
    if text.len() > MAX_CONFIG_BYTES {
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "A stored config is limited to 128 KiB"));
    }
    let config = app.services.live.check(text).map_err(|error| ApiError::bad_request(error.to_string()))?;
    let targets = config.pool.iter().map(|target| target.name.to_string()).collect();
    let version = if query.dry_run == Some(true) { None } else { Some(replace(&app, &headers, Some(text)).await?) };
    Ok(Json(Accepted { version, targets }))
}

/// Go back to the deployed file
#[utoipa::path(delete, path = "/api/config", tag = "operator", responses((status = 200, body = Done)))]
async fn delete_config(_: Operator, State(app): State<App>, headers: HeaderMap) -> Result<Json<Done>, ApiError> {
    replace(&app, &headers, None).await.map(|_| Done::json())
}

async fn replace(app: &App, headers: &HeaderMap, text: Option<&str>) -> Result<u64, ApiError> {
    let expected = input::header(headers, "if-match").filter(|tag| *tag != "*").map(crate::net::unquoted);
    let changed = app.services.live.change(|stored| {
        let is_current = expected.is_none_or(|version| version == stored.config_version.to_string());
        stored.config = text.map(str::to_owned);
        stored.config_version += 1;
        is_current
    });
    let stale = || {
        ApiError::new(
            StatusCode::PRECONDITION_FAILED,
            "The config has changed since that version; get it again and repeat the change",
        )
    };
    changed.await?.map(|stored| stored.config_version).ok_or_else(stale)
}
