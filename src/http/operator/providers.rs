//! Providers' health, and their keys.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Done;
use crate::app::App;
use crate::config::hint;
use crate::http::auth::Operator;
use crate::http::error::ApiError;
use crate::http::input::JsonBody;
use crate::router::health::ProviderStatus;
use crate::store::{Claim, Key};
use crate::{catalog, clock};

const MAX_KEY_BYTES: usize = 4096;
const WRITE_LEASE: Duration = Duration::from_secs(20);

#[derive(Serialize, ToSchema)]
struct Providers {
    providers: Vec<ProviderStatus>,
}

#[derive(Deserialize, ToSchema)]
struct ProviderKey {
    key: String,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_providers))
        .routes(routes!(reset_provider))
        .routes(routes!(put_provider_key))
}

/// Each configured provider's health and quota
#[utoipa::path(get, path = "/api/providers", tag = "operator", responses((status = 200, body = Providers)))]
async fn list_providers(_: Operator, State(app): State<App>) -> Result<Json<Providers>, ApiError> {
    app.services.live.latest().await?;
    Ok(Json(Providers { providers: app.services.router.statuses().await? }))
}

/// Clear a provider's breaker, cooldowns and lockouts
#[utoipa::path(post, path = "/api/providers/{id}/reset", tag = "operator", params(("id" = String, Path)), responses((status = 200, body = Done)))]
async fn reset_provider(_: Operator, State(app): State<App>, Path(id): Path<String>) -> Result<Json<Done>, ApiError> {
    let config = &app.services.live.latest().await?.config;
    let provider = config.provider(&id).ok_or_else(|| {
        ApiError::not_found(format!("No such provider is configured{}", hint(&id, config.providers.keys())))
    })?;
    app.services.router.health.reset(&provider.id).await?;
    Ok(Done::json())
}

/// Store a provider's key in Secrets Manager; 409 if the deployment has no secret for that
#[utoipa::path(put, path = "/api/providers/{id}/key", tag = "operator", params(("id" = String, Path)), request_body = ProviderKey, responses((status = 200, body = Done)))]
async fn put_provider_key(
    _: Operator,
    State(app): State<App>,
    Path(id): Path<String>,
    JsonBody(body): JsonBody<ProviderKey>,
) -> Result<Json<Done>, ApiError> {
    let live = &app.services.live;
    let key = body.key.trim();
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) || !key.chars().all(|c| c.is_ascii_graphic()) {
        return Err(ApiError::bad_request("A key is one word of printable ASCII, up to 4096 bytes"));
    }
    let names = live
        .latest()
        .await?
        .config
        .provider(&id)
        .map(|provider| provider.key_env.clone())
        .or_else(|| Some(catalog::entry(&id)?.key_env));
    let names = names.ok_or_else(|| ApiError::not_found(format!("No such provider{}", hint(&id, catalog::ids()))))?;
    let name = names.first().ok_or_else(|| ApiError::bad_request("This provider takes no key"))?;
    let no_secret = || {
        ApiError::new(
            StatusCode::CONFLICT,
            format!("This server has no secret to keep keys in; start it with {name} set"),
        )
    };
    let secret = live.secrets.provider_secret().ok_or_else(no_secret)?;
    // Secrets Manager has no conditional write, so two keys stored at once would lose one.
    let store = &app.services.store;
    let claim = Key::new("secret", "claim");
    while store.claim(claim.clone(), WRITE_LEASE).await? != Claim::Won {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let stored = live.secrets.store(secret, name, &key.into()).await;
    store.delete(claim).await?;
    stored.map_err(|error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    let changed = Some(clock::now());
    live.change(|stored| std::mem::replace(&mut stored.secrets_changed, changed) != changed).await?;
    Ok(Done::json())
}
