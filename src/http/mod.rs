//! The routes. Both runtimes hand their requests to [`HttpService`].

mod a2a_rest;
mod auth;
mod calls;
mod card;
mod console;
mod cookies;
mod cors;
mod endpoint;
mod error;
mod input;
mod login;
mod mcp;
mod monitoring;
mod openapi;
mod operator;
mod origin;
mod output;
mod peer;
mod protected_resource;
mod query;
mod rpc;
mod sessions;
mod sign_in;
mod spend;
mod status;
mod switch;
mod task_history;
mod tasks;
mod unauthorized;
mod usage;
mod v1;

use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, StatusCode, Uri};
use tower::ServiceExt;
use utoipa_axum::router::OpenApiRouter;

pub(crate) use calls::CallView;
pub(crate) use operator::{BalanceView, KeyStatus, KeyView, LimitsView, TeamStatus, TeamView};
pub(crate) use operator::{CatalogUpdate, ModelChange, PricePerMillion, SettingsView};
pub(crate) use sessions::SessionView;
pub(crate) use spend::{SpendRow, SpendView};

use self::error::ApiError;
use self::peer::Peer;
use crate::app::App;
use crate::cache::lock;
use crate::scope::Scope;

#[derive(Clone)]
pub(crate) struct HttpService {
    app: App,
    /// Only `/a2a`. Building all routes takes a tenth of a cold start, and most instances never need the others.
    rpc_only: axum::Router,
    v1_only: Arc<OnceLock<axum::Router>>,
    all: Arc<OnceLock<axum::Router>>,
}

/// Every route with its description, so that the two cannot drift.
fn routes() -> OpenApiRouter<App> {
    let areas = [
        rpc::routes(),
        a2a_rest::routes(),
        mcp::routes(),
        v1::routes(),
        card::routes(),
        status::routes(),
        monitoring::routes(),
        tasks::routes(),
        task_history::routes(),
        usage::routes(),
        spend::routes(),
        calls::routes(),
        sessions::routes(),
        login::routes(),
        sign_in::routes(),
        protected_resource::routes(),
        operator::routes(),
        openapi::routes(),
        console::routes(),
    ];
    areas.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge)
}

impl HttpService {
    pub(crate) fn new(app: App) -> Self {
        Self {
            rpc_only: axum::Router::from(rpc::routes()).with_state(app.clone()),
            v1_only: Arc::default(),
            all: Arc::default(),
            app,
        }
    }

    fn router(&self, path: &str) -> axum::Router {
        let all = || axum::Router::from(routes()).with_state(self.app.clone());
        let router = match path {
            "/a2a" => &self.rpc_only,
            _ if path.starts_with(v1::PREFIX) => self.v1_only.get_or_init(|| v1::router(self.app.clone())),
            _ => self.all.get_or_init(all),
        };
        router.clone()
    }

    pub(crate) async fn handle(self, mut request: Request, mut scope: Scope, address: Option<IpAddr>) -> Response {
        let settings = &self.app.services.settings;
        if let Some(url) = &settings.public_url {
            scope.base_url = url.as_str().into();
        }
        let request_id = HeaderValue::try_from(&scope.request_id);
        drop_extra_slashes(request.uri_mut());
        v1::add_prefix(request.uri_mut());
        let is_model_api = request.uri().path().starts_with(v1::PREFIX);
        let budget_left = scope.budget_left.clone();
        let cors_headers = cors::CorsHeaders::of(&request, &settings.cors_origins);
        let mut response = if request.method() == Method::OPTIONS {
            StatusCode::NO_CONTENT.into_response()
        } else {
            endpoint::escape_combo_name(request.uri_mut());
            v1::escape_model_id(request.uri_mut());
            request.extensions_mut().insert(scope);
            let peer = Peer::of(&request, address, settings);
            request.extensions_mut().insert(peer);
            let silence = if peer.is_proxied {
                output::LONGEST_SILENCE_AT_A_PROXY
            } else {
                output::LONGEST_SILENCE
            };
            let router = self.router(request.uri().path());
            output::with_keepalive(silence, Box::pin(respond(router, request))).await
        };
        let headers = response.headers_mut();
        if let Some(left) = *lock(&budget_left)
            && let Ok(left) = HeaderValue::try_from(left.to_string())
        {
            headers.insert("x-waypost-budget-left", left);
        }
        cors_headers.write(headers);
        headers
            .entry(CACHE_CONTROL)
            .or_insert(HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Ok(id) = request_id {
            if is_model_api {
                headers.insert("x-waypost-request-id", id.clone());
                // Anthropic's SDKs read this one.
                headers.insert("request-id", id.clone());
            }
            headers.insert("x-request-id", id);
        }
        response
    }
}

async fn respond(router: axum::Router, request: Request) -> Response {
    match AssertUnwindSafe(router.oneshot(request)).catch_unwind().await {
        Ok(Ok(response)) => error::as_json(response).await,
        Err(_) => ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "Internal error").into_response(),
    }
}

/// Base URLs often end in a slash, so `//a2a` and `/a2a/` are `/a2a`.
fn drop_extra_slashes(uri: &mut Uri) {
    if uri.path().contains("//") || (uri.path().ends_with('/') && uri.path() != "/") {
        let segments: Vec<_> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        if let Ok(tidy) = format!("/{}?{}", segments.join("/"), uri.query().unwrap_or_default()).parse() {
            *uri = tidy;
        }
    }
}
