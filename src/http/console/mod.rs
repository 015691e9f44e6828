//! The operator's console: static files in the binary, over the same API as any client.

mod files;

use axum::Extension;
use axum::extract::{Path, RawQuery};
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::files::FILES;
use super::error::ApiError;
use crate::app::App;
use crate::scope::Scope;

const PAGE: &str = include_str!("index.html");
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const CACHE_FOREVER: &str = "public, max-age=31536000, immutable";

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(console))
        .routes(routes!(console_asset))
}

/// The console
#[utoipa::path(get, path = "/", tag = "operator", security(()), responses((status = 200, body = String, content_type = "text/html")))]
async fn console(Extension(scope): Extension<Scope>) -> Response {
    // A stage's URL may lack its last slash, so relative links would miss it. A URL's path has no quote or bracket.
    let prefix = url::Url::parse(&scope.base_url)
        .map(|url| url.path().trim_end_matches('/').to_owned())
        .unwrap_or_default();
    let headers = [
        (CONTENT_TYPE, "text/html; charset=utf-8"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
    ];
    (
        headers,
        PAGE.replace("{version}", &FILES.version).replace("{prefix}", &prefix),
    )
        .into_response()
}

/// One of the console's files
#[utoipa::path(get, path = "/console/{file}", tag = "operator", security(()), params(("file" = String, Path, example = "style.css")),
    responses((status = 200, content((String = "text/css"), (String = "text/javascript"), (String = "image/svg+xml")))))]
async fn console_asset(Path(file): Path<String>, RawQuery(version): RawQuery) -> Result<Response, ApiError> {
    let (kind, text) = match file.as_str() {
        "main.js" => ("text/javascript; charset=utf-8", FILES.script.as_str()),
        "style.css" => ("text/css; charset=utf-8", files::STYLE),
        "icon.svg" => ("image/svg+xml", files::ICON),
        _ => return Err(ApiError::not_found("No such file")),
    };
    // During a deployment, a new page may ask an old instance.
    let caching = if version.as_ref() == Some(&FILES.version) {
        CACHE_FOREVER
    } else {
        "no-store"
    };
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, caching)], text).into_response())
}
