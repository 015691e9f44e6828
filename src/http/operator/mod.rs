//! The routes that operators use and viewers read. Those of keys also take a key that may issue its own.

mod alerts;
mod audit;
mod catalog;
mod catalog_update;
mod config;
mod config_redaction;
mod key_change;
mod key_list;
mod key_place;
mod key_view;
mod keys;
mod limits_view;
mod manager;
mod markdown;
mod overview;
mod provider_keys;
mod provider_setup;
mod providers;
mod settings;
mod subjects;
mod team_view;
mod teams;

use axum::Json;
use serde::Serialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use catalog::PricePerMillion;
pub(crate) use catalog_update::{CatalogUpdate, ModelChange};
pub(crate) use key_view::{KeyStatus, KeyView};
pub(crate) use limits_view::{BalanceView, LimitsView};
pub(crate) use settings::SettingsView;
pub(crate) use team_view::{TeamStatus, TeamView};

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
    OpenApiRouter::new()
        .routes(routes!(settings::get_settings, settings::patch_settings))
        .routes(routes!(
            config::get_config,
            config::put_config,
            config::patch_config,
            config::delete_config
        ))
        .routes(routes!(key_list::list_keys, keys::issue_key))
        .routes(routes!(keys::get_key, keys::change_key, keys::revoke_key))
        .routes(routes!(keys::rotate_key))
        .routes(routes!(keys::stop_old_secrets))
        .routes(routes!(subjects::list_subjects))
        .routes(routes!(subjects::block_subject, subjects::unblock_subject))
        .routes(routes!(audit::list_audit))
        .routes(routes!(teams::list_teams, teams::create_team))
        .routes(routes!(teams::get_team, teams::change_team, teams::delete_team))
        .routes(routes!(providers::list_providers))
        .routes(routes!(providers::reset_provider))
        .routes(routes!(
            provider_keys::put_provider_key,
            provider_keys::delete_provider_key
        ))
        .merge(provider_setup::routes())
        .routes(routes!(
            catalog::list_catalog,
            catalog_update::update_catalog,
            catalog_update::reset_catalog
        ))
        .routes(routes!(catalog::get_catalog_entry))
        .routes(routes!(alerts::list_alerts))
        .routes(routes!(alerts::send_test_alert))
        .routes(routes!(overview::overview))
        .routes(routes!(markdown::parse_markdown))
}
