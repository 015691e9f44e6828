//! Issuing, limiting, rotating and revoking keys.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use utoipa::{IntoParams, ToSchema};

use super::Done;
use super::key_view::{KeyView, old_secrets_until, views};
use crate::access::{IssuedKey, Limits};
use crate::app::App;
use crate::clock;
use crate::http::auth::Operator;
use crate::http::error::ApiError;
use crate::http::input::JsonBody;
use crate::http::query::{self, Filters};
use crate::llm::Operation;
use crate::money::{Budget, Period, Usd};
use crate::router::choice::select;

const MAX_NAME_CHARS: usize = 100;
const MAX_COMBOS: usize = 100;
const DEFAULT_OVERLAP_SECONDS: u32 = 3600;

/// A field that is left out stays as it is; null lifts a limit.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct KeyChange {
    /// Required for a new key.
    name: Option<String>,
    #[serde(with = "double_option")]
    #[schema(value_type = Option<BudgetChange>)]
    budget: Option<Option<BudgetChange>>,
    /// Tasks a minute.
    #[serde(with = "double_option")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    rpm: Option<Option<NonZeroU32>>,
    /// The combos and targets that it may use.
    #[serde(with = "double_option")]
    #[schema(value_type = Option<Vec<String>>)]
    combos: Option<Option<Vec<String>>>,
    conductor: Option<bool>,
    /// A time, or the last day of UTC on which it works.
    #[serde(with = "double_option")]
    #[schema(value_type = Option<String>)]
    expires_at: Option<Option<String>>,
}

/// What is left out stays as it is. A first budget needs `usd`, and is for a month unless given.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BudgetChange {
    #[serde(default, deserialize_with = "not_null")]
    #[schema(value_type = f64, required = false, minimum = 0, maximum = 1e15)]
    usd: Option<Usd>,
    period: Option<Period>,
}

/// An amount that is no number turns into null in JSON, and must not pass for one that was left out.
fn not_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Usd>, D::Error> {
    Usd::deserialize(deserializer).map(Some)
}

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

impl KeyChange {
    async fn check(&self, app: &App) -> Result<(), ApiError> {
        if self
            .name
            .as_ref()
            .is_some_and(|name| name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS)
        {
            return Err(ApiError::bad_request(format!(
                "body.name: expected 1 to {MAX_NAME_CHARS} characters"
            )));
        }
        let Some(Some(combos)) = &self.combos else {
            return Ok(());
        };
        if !(1..=MAX_COMBOS).contains(&combos.len()) {
            let message = format!("body.combos: expected 1 to {MAX_COMBOS} names, or null for all");
            return Err(ApiError::bad_request(message));
        }
        let config = &app.services.live.latest().await?.config;
        for name in combos {
            if select(config, Operation::Embeddings, name).is_err() {
                select(config, Operation::Chat, name).map_err(ApiError::bad_request)?;
            }
        }
        Ok(())
    }

    fn check_budget(&self, old: Option<Budget>) -> Result<(), ApiError> {
        match self.budget.flatten().map(|change| change.over(old)) {
            Some(None) => Err(ApiError::bad_request(
                "body.budget: missing field `usd`, as the key has no budget yet",
            )),
            _ => Ok(()),
        }
    }

    /// `None` if it stays as it is.
    fn expiry(&self) -> Result<Option<Option<Timestamp>>, ApiError> {
        let Some(Some(text)) = &self.expires_at else {
            return Ok(self.expires_at.as_ref().map(|_| None));
        };
        let expiry = query::end("body.expires_at", text.trim())?;
        if expiry <= clock::now() {
            return Err(ApiError::bad_request(
                "body.expires_at: it is in the past; to stop a key now, revoke it",
            ));
        }
        Ok(Some(Some(expiry)))
    }

    fn apply(&self, limits: &mut Limits) {
        limits.budget = self.budget.map_or(limits.budget, |change| change?.over(limits.budget));
        limits.rpm = self.rpm.map_or(limits.rpm, |rpm| rpm.map(u32::from));
        limits.combos = self.combos.clone().unwrap_or(limits.combos.take());
        limits.conductor = self.conductor.unwrap_or(limits.conductor);
    }
}

impl BudgetChange {
    /// `None` if neither this nor the old budget gives an amount.
    fn over(self, old: Option<Budget>) -> Option<Budget> {
        let usd = self.usd.or(old.map(|old| old.usd))?;
        Some(Budget {
            usd,
            period: self.period.or(old.map(|old| old.period)).unwrap_or(Period::Month),
        })
    }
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
