//! Issuing, limiting, rotating and revoking keys.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Done;
use super::key_change::KeyChange;
use super::key_view::{KeyView, old_secrets_until, views};
use crate::access::{IssuedKey, Limits};
use crate::app::App;
use crate::http::auth::Operator;
use crate::http::error::ApiError;
use crate::http::input::JsonBody;
use crate::http::query::Filters;

const DEFAULT_OVERLAP_SECONDS: u32 = 3600;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rotation {
    /// How long the old secret keeps working; an hour unless given. With 0, every old secret stops.
    overlap_seconds: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct KeysQuery {
    /// Whether revoked keys are listed too.
    revoked: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct KeyList {
    keys: Vec<KeyView>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Secret {
    id: String,
    /// Shown only here.
    key: String,
    /// When each old secret that still works will stop.
    old_secrets_until: Vec<String>,
}

/// The issued keys, with their spend
#[utoipa::path(get, path = "/api/keys", tag = "money", params(KeysQuery), responses((status = 200, body = KeyList)))]
pub(super) async fn list_keys(
    _: Operator,
    State(app): State<App>,
    Filters(query): Filters<KeysQuery>,
) -> Result<Json<KeyList>, ApiError> {
    let keys = &app.services.access.keys;
    let listed = if query.revoked == Some(true) {
        keys.list_all().await?
    } else {
        keys.list().await?
    };
    Ok(Json(KeyList {
        keys: views(&app.services, listed).await?,
    }))
}

/// One key, revoked or not
#[utoipa::path(get, path = "/api/keys/{id}", tag = "money", params(("id" = String, Path)), responses((status = 200, body = KeyView)))]
pub(super) async fn get_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<KeyView>, ApiError> {
    view(&app, app.services.access.keys.find(&id).await?).await
}

/// Issue a key
#[utoipa::path(post, path = "/api/keys", tag = "money", request_body = KeyChange, responses((status = 201, body = Secret)))]
pub(super) async fn issue_key(
    _: Operator,
    State(app): State<App>,
    JsonBody(change): JsonBody<KeyChange>,
) -> Result<(StatusCode, Json<Secret>), ApiError> {
    change.check(&app).await?;
    let name = change
        .name
        .clone()
        .ok_or_else(|| ApiError::bad_request("body: missing field `name`"))?;
    change.check_budget(None)?;
    let expires_at = change.expiry()?.flatten();
    let mut limits = Limits::default();
    change.apply(&mut limits);
    Ok((
        StatusCode::CREATED,
        secret(app.services.access.keys.issue(name, limits, expires_at).await?),
    ))
}

/// Change a key's name, limits or expiry
#[utoipa::path(patch, path = "/api/keys/{id}", tag = "money", params(("id" = String, Path)), request_body = KeyChange, responses((status = 200, body = KeyView)))]
pub(super) async fn change_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
    JsonBody(change): JsonBody<KeyChange>,
) -> Result<Json<KeyView>, ApiError> {
    change.check(&app).await?;
    let keys = &app.services.access.keys;
    change.check_budget(keys.find(&id).await?.ok_or_else(no_such_key)?.limits.budget)?;
    let expiry = change.expiry()?;
    let apply = |key: &mut IssuedKey| {
        key.expires_at = expiry.unwrap_or(key.expires_at);
        if let Some(name) = &change.name {
            key.name.clone_from(name);
        }
        change.apply(&mut key.limits);
    };
    let key = keys.change(&id, apply).await?.ok_or_else(no_such_key)?;
    if change.budget.is_some()
        && let Some(budget) = key.limits.budget
    {
        app.services.ledger.open_budget(&key.id, budget.period).await?;
    }
    view(&app, Some(key)).await
}

/// Revoke a key; other instances follow within 5 s
#[utoipa::path(delete, path = "/api/keys/{id}", tag = "money", params(("id" = String, Path)), responses((status = 200, body = Done)))]
pub(super) async fn revoke_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<Done>, ApiError> {
    app.services
        .access
        .keys
        .revoke(&id)
        .await?
        .then(Done::json)
        .ok_or_else(no_such_key)
}

/// Give a key a new secret; its tasks and spend stay
#[utoipa::path(post, path = "/api/keys/{id}/rotate", tag = "money", params(("id" = String, Path)), request_body = Option<Rotation>, responses((status = 200, body = Secret)))]
pub(super) async fn rotate_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
    JsonBody(rotation): JsonBody<Rotation>,
) -> Result<Json<Secret>, ApiError> {
    let overlap = Duration::from_secs(rotation.overlap_seconds.unwrap_or(DEFAULT_OVERLAP_SECONDS).into());
    app.services
        .access
        .keys
        .rotate(&id, overlap)
        .await?
        .map(secret)
        .ok_or_else(no_such_key)
}

/// Stop the secrets that were rotated out; other instances follow within 5 s
#[utoipa::path(delete, path = "/api/keys/{id}/old-secrets", tag = "money", params(("id" = String, Path)), responses((status = 200, body = KeyView)))]
pub(super) async fn stop_old_secrets(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<KeyView>, ApiError> {
    view(
        &app,
        app.services
            .access
            .keys
            .change(&id, IssuedKey::stop_old_secrets)
            .await?,
    )
    .await
}

async fn view(app: &App, key: Option<IssuedKey>) -> Result<Json<KeyView>, ApiError> {
    views(&app.services, Vec::from_iter(key))
        .await?
        .pop()
        .map(Json)
        .ok_or_else(no_such_key)
}

fn secret((key, secret): (IssuedKey, SecretString)) -> Json<Secret> {
    let old_secrets_until = old_secrets_until(&key);
    Json(Secret {
        id: key.id.to_string(),
        key: secret.expose_secret().into(),
        old_secrets_until,
    })
}

fn no_such_key() -> ApiError {
    ApiError::not_found("No such key; give its id, not its name")
}
