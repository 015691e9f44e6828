//! Issuing, limiting, rotating and revoking keys.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use jiff::civil::Date;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Done;
use crate::access::{IssuedKey, Limits};
use crate::app::App;
use crate::clock;
use crate::http::auth::Operator;
use crate::http::error::ApiError;
use crate::http::input::JsonBody;
use crate::ledger::Row;
use crate::money::{Budget, Usd};
use crate::router::choice::select;

const MAX_NAME_CHARS: usize = 100;
const MAX_COMBOS: usize = 100;
const DEFAULT_OVERLAP_SECONDS: u32 = 3600;
const PARALLEL_READS: usize = 16;

/// A field that is left out stays as it is; null lifts a limit.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct KeyChange {
    /// Required for a new key.
    name: Option<String>,
    #[serde(with = "double_option")]
    #[schema(value_type = Option<Budget>)]
    budget: Option<Option<Budget>>,
    /// Tasks a minute.
    #[serde(with = "double_option")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    rpm: Option<Option<NonZeroU32>>,
    /// The combos and targets that it may use.
    #[serde(with = "double_option")]
    #[schema(value_type = Option<Vec<String>>)]
    combos: Option<Option<Vec<String>>>,
    conductor: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// How long the old secret keeps working; an hour unless given.
    overlap_seconds: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Key)]
pub struct KeyView {
    pub id: String,
    pub name: String,
    pub budget: Option<Budget>,
    pub rpm: Option<u32>,
    pub combos: Option<Vec<String>>,
    pub conductor: bool,
    /// In its budget's period; with no budget, in the last 400 days.
    #[schema(value_type = f64)]
    pub spent_usd: Usd,
    /// The worst case of its calls in flight.
    #[schema(value_type = f64)]
    pub held_usd: Usd,
    pub created_at: String,
}

#[derive(Serialize, ToSchema)]
struct KeyList {
    keys: Vec<KeyView>,
}

#[derive(Serialize, ToSchema)]
struct Secret {
    id: String,
    /// Shown only here.
    key: String,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_keys, issue_key))
        .routes(routes!(change_key, revoke_key))
        .routes(routes!(rotate_key))
}

/// The issued keys, with their spend
#[utoipa::path(get, path = "/api/keys", tag = "money", responses((status = 200, body = KeyList)))]
async fn list_keys(_: Operator, State(app): State<App>) -> Result<Json<KeyList>, ApiError> {
    Ok(Json(KeyList { keys: views(&app, app.services.access.keys.list().await?).await? }))
}

/// Issue a key
#[utoipa::path(post, path = "/api/keys", tag = "money", request_body = KeyChange, responses((status = 201, body = Secret)))]
async fn issue_key(
    _: Operator,
    State(app): State<App>,
    JsonBody(change): JsonBody<KeyChange>,
) -> Result<(StatusCode, Json<Secret>), ApiError> {
    change.check(&app).await?;
    let name = change.name.clone().ok_or_else(|| ApiError::bad_request("body: missing field `name`"))?;
    let mut limits = Limits::default();
    change.apply(&mut limits);
    Ok((StatusCode::CREATED, secret(app.services.access.keys.issue(name, limits).await?)))
}

/// Change a key's name or limits
#[utoipa::path(patch, path = "/api/keys/{id}", tag = "money", params(("id" = String, Path)), request_body = KeyChange, responses((status = 200, body = KeyView)))]
async fn change_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
    JsonBody(change): JsonBody<KeyChange>,
) -> Result<Json<KeyView>, ApiError> {
    change.check(&app).await?;
    let apply = |key: &mut IssuedKey| {
        change.name.iter().for_each(|name| key.name.clone_from(name));
        change.apply(&mut key.limits);
    };
    let key = app.services.access.keys.change(&id, apply).await?.ok_or_else(no_such_key)?;
    if let Some(budget) = change.budget.flatten() {
        app.services.ledger.open_budget(&key.id, budget.period).await?;
    }
    views(&app, vec![key]).await?.pop().map(Json).ok_or_else(no_such_key)
}

/// Revoke a key; other instances follow within 5 s
#[utoipa::path(delete, path = "/api/keys/{id}", tag = "money", params(("id" = String, Path)), responses((status = 200, body = Done)))]
async fn revoke_key(_: Operator, State(app): State<App>, Path(id): Path<String>) -> Result<Json<Done>, ApiError> {
    app.services.access.keys.revoke(&id).await?.then(Done::json).ok_or_else(no_such_key)
}

/// Give a key a new secret; its tasks and spend stay
#[utoipa::path(post, path = "/api/keys/{id}/rotate", tag = "money", params(("id" = String, Path)), request_body = Option<Rotation>, responses((status = 200, body = Secret)))]
async fn rotate_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
    JsonBody(rotation): JsonBody<Rotation>,
) -> Result<Json<Secret>, ApiError> {
    let overlap = Duration::from_secs(rotation.overlap_seconds.unwrap_or(DEFAULT_OVERLAP_SECONDS).into());
    app.services.access.keys.rotate(&id, overlap).await?.map(secret).ok_or_else(no_such_key)
}

impl KeyChange {
    async fn check(&self, app: &App) -> Result<(), ApiError> {
        if self.name.as_ref().is_some_and(|name| name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS) {
            return Err(ApiError::bad_request(format!("body.name: expected 1 to {MAX_NAME_CHARS} characters")));
        }
        let Some(Some(combos)) = &self.combos else {
            return Ok(());
        };
        if !(1..=MAX_COMBOS).contains(&combos.len()) {
            return Err(ApiError::bad_request(format!(
                "body.combos: expected 1 to {MAX_COMBOS} names, or null for all"
            )));
        }
        let config = &app.services.live.latest().await?.config;
        let embeddings = &app.services.live.loaded().await?.embeddings;
        let mut for_chat = combos.iter().filter(|name| select(embeddings, name).is_err());
        for_chat.try_for_each(|name| select(config, name).map(drop).map_err(ApiError::bad_request))
    }

    fn apply(&self, limits: &mut Limits) {
        limits.budget = self.budget.unwrap_or(limits.budget);
        limits.rpm = self.rpm.map_or(limits.rpm, |rpm| rpm.map(u32::from));
        limits.combos = self.combos.clone().unwrap_or(limits.combos.take());
        limits.conductor = self.conductor.unwrap_or(limits.conductor);
    }
}

async fn views(app: &App, keys: Vec<IssuedKey>) -> Result<Vec<KeyView>, ApiError> {
    let ledger = &app.services.ledger;
    let usage = if keys.iter().all(|key| key.limits.budget.is_some()) {
        Vec::new()
    } else {
        ledger.usage(None, Date::ZERO).await?
    };
    let usage: &[Row] = &usage;
    let views = stream::iter(keys).map(|key| async move {
        let Limits { budget, rpm, combos, conductor } = key.limits;
        let (spent_usd, held_usd) = match budget {
            Some(budget) => {
                ledger.balance(&key.id, budget.period).await.map(|balance| (balance.spent, balance.held))?
            }
            None => {
                (usage.iter().filter(|row| row.owner == key.id.as_str()).map(|row| row.totals.cost).sum(), Usd::ZERO)
            }
        };
        Ok(KeyView {
            id: key.id.to_string(),
            name: key.name,
            budget,
            rpm,
            combos,
            conductor,
            spent_usd,
            held_usd,
            created_at: clock::iso(key.created_at),
        })
    });
    views.buffered(PARALLEL_READS).try_collect().await
}

fn secret((key, secret): (IssuedKey, SecretString)) -> Json<Secret> {
    Json(Secret { id: key.id.to_string(), key: secret.expose_secret().into() })
}

fn no_such_key() -> ApiError {
    ApiError::not_found("No such key; give its id, not its name")
}
