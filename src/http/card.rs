//! The cards and the guides: public, and cached for an hour.

use axum::Extension;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, LAST_MODIFIED};
use http::{HeaderMap, StatusCode};
use jiff::fmt::rfc2822::DateTimePrinter;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::error::ApiError;
use super::input::header;
use crate::app::App;
use crate::protocol::card::{Card, Flavour};
use crate::scope::Scope;
use crate::skills::guides::GUIDES;
use crate::{clock, hash, json};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(card))
        .routes(routes!(older_card))
        .routes(routes!(pure_card))
        .routes(routes!(skill_card))
        .route("/a2a/skills/{skill}/.well-known/agent.json", get(skill_card))
        .routes(routes!(guide))
}

/// The agent card, for every dialect
#[utoipa::path(get, path = "/.well-known/agent-card.json", tag = "discovery", security(()), responses((status = 200, body = Card), (status = 304)))]
async fn card(State(app): State<App>, Extension(scope): Extension<Scope>, headers: HeaderMap) -> Response {
    cached(&app, &headers, Card::new(&scope.base_url, app.engine.offered_skills().await, Flavour::Joint))
}

/// The same card under its older name
#[utoipa::path(get, path = "/.well-known/agent.json", tag = "discovery", security(()), responses((status = 200, body = Card), (status = 304)))]
async fn older_card(app: State<App>, scope: Extension<Scope>, headers: HeaderMap) -> Response {
    card(app, scope, headers).await
}

/// The card with only the fields of A2A 1.0
#[utoipa::path(get, path = "/a2a/v1/.well-known/agent-card.json", tag = "discovery", security(()), responses((status = 200, body = Card), (status = 304)))]
async fn pure_card(State(app): State<App>, Extension(scope): Extension<Scope>, headers: HeaderMap) -> Response {
    cached(&app, &headers, Card::new(&scope.base_url, app.engine.offered_skills().await, Flavour::V1_0))
}

/// The card of one skill's endpoint; also at agent.json
#[utoipa::path(get, path = "/a2a/skills/{skill}/.well-known/agent-card.json", tag = "discovery", security(()),
    params(("skill" = String, Path, example = "health-report")), responses((status = 200, body = Card), (status = 304)))]
async fn skill_card(
    State(app): State<App>,
    Extension(scope): Extension<Scope>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let skill = match app.engine.skills.get(&id) {
        Some(skill) => Some(skill.info()),
        None => app.engine.offered_skills().await.into_iter().find(|skill| skill.id == id),
    };
    Ok(cached(
        &app,
        &headers,
        Card::of_skill(&scope.base_url, skill.ok_or_else(|| ApiError::not_found("No such skill"))?, Flavour::Joint),
    ))
}

/// A guide that `list-capabilities` links to
#[utoipa::path(get, path = "/api/agent-skills/{id}/SKILL.md", tag = "discovery", security(()),
    params(("id" = String, Path, example = "waypost-api")), responses((status = 200, body = String, content_type = "text/markdown")))]
async fn guide(Extension(scope): Extension<Scope>, Path(id): Path<String>) -> Result<Response, ApiError> {
    let guide = GUIDES.iter().find(|guide| guide.id == id).ok_or_else(|| ApiError::not_found("No such guide"))?;
    Ok(([(CONTENT_TYPE, "text/markdown; charset=utf-8"), (CACHE_CONTROL, AN_HOUR)], guide.skill_md(&scope.base_url))
        .into_response())
}

const AN_HOUR: &str = "public, max-age=3600";

/// A card is made for each request, so only its ETag can tell that it has not changed.
fn cached(app: &App, request: &HeaderMap, card: Card) -> Response {
    let body = json::text(&card.under(&app.services.access));
    let tag = format!("\"{}\"", &hash::sha256(&body)[..32]);
    let is_known = header(request, "if-none-match").is_some_and(|known| known.contains(&tag));
    let modified = DateTimePrinter::new().timestamp_to_rfc9110_string(&clock::now()).unwrap_or_default();
    let headers = [
        (CACHE_CONTROL, AN_HOUR.into()),
        (ETAG, tag),
        (LAST_MODIFIED, modified),
        (CONTENT_TYPE, "application/json".into()),
    ];
    if is_known { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, body).into_response() }
}
