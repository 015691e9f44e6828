//! The routes that need the admin key.

mod catalog;
mod config;
mod key_view;
mod keys;
mod markdown;
mod overview;
mod provider_keys;
mod provider_setup;
mod providers;
mod settings;

use axum::Json;
use serde::Serialize;
use utoipa_axum::router::OpenApiRouter;

pub(crate) use key_view::{KeyStatus, KeyView};
pub(crate) use settings::SettingsView;

use crate::app::App;

/// A body for answers with nothing to say: an empty one can hang a streaming function URL.
#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct Done {
    success: bool,
}

impl Done {
    pub(crate) fn json() -> Json<Self> {
        Json(Self { success: true })
    }
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    let areas = [
        settings::routes(),
        config::routes(),
        keys::routes(),
        providers::routes(),
        provider_keys::routes(),
        provider_setup::routes(),
        catalog::routes(),
        overview::routes(),
        markdown::routes(),
    ];
    areas.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge)
}
