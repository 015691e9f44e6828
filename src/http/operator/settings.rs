//! The switch, and what else is in force.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::audit::{Action, Difference};
use crate::clock;
use crate::config::{PriceAge, Retirement, Role};
use crate::http::auth::{Operator, Viewer};
use crate::http::error::ApiError;
use crate::http::input::JsonBody;
use crate::llm::Operation;
use crate::money::Usd;
use crate::settings::{Settings, Snapshot};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Settings)]
pub(crate) struct SettingsView {
    pub a2a_enabled: bool,
    /// What the deployment says, which a stored value overrides.
    pub deployed_enabled: bool,
    /// Whether a stored config takes the place of the deployed file.
    pub config_stored: bool,
    /// Why the stored config is not in use.
    pub config_fault: Option<String>,
    pub combos: Vec<String>,
    #[schema(value_type = Option<f64>)]
    pub daily_budget_usd: Option<Usd>,
    pub task_ttl_seconds: u64,
    /// Null if no provider has prices from the catalog.
    pub prices: Option<PriceAge>,
    /// The models in use that are retired, or soon will be.
    pub retirements: Vec<Retirement>,
}

impl SettingsView {
    pub(super) fn of(settings: &Settings, current: &Snapshot) -> Self {
        let today = clock::day(clock::now());
        Self {
            a2a_enabled: current.enabled,
            deployed_enabled: settings.enabled,
            config_stored: current.stored.config.is_some(),
            config_fault: current.config_fault.as_ref().map(ToString::to_string),
            combos: current.config.combo_names(Operation::Chat).map(str::to_owned).collect(),
            daily_budget_usd: settings.daily_budget,
            task_ttl_seconds: settings.task_ttl.as_secs(),
            prices: current.config.price_age(today),
            retirements: current.config.retirements(today),
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct SettingsPatch {
    /// Null goes back to the deployed value.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<bool>)]
    a2a_enabled: Option<Option<bool>>,
}

/// The settings in force
#[utoipa::path(get, path = "/api/settings", tag = "operator", responses((status = 200, body = SettingsView)))]
pub(super) async fn get_settings(_: Viewer, State(app): State<App>) -> Result<Json<SettingsView>, ApiError> {
    let current = app.services.live.latest().await?;
    Ok(Json(SettingsView::of(&app.services.settings, &current)))
}

/// Turn waypost on or off; other instances follow within 5 s
#[utoipa::path(patch, path = "/api/settings", tag = "operator", request_body = SettingsPatch, responses((status = 200, body = SettingsView)))]
pub(super) async fn patch_settings(
    Operator(actor): Operator,
    State(app): State<App>,
    JsonBody(patch): JsonBody<SettingsPatch>,
) -> Result<Json<SettingsView>, ApiError> {
    if let Some(enabled) = patch.a2a_enabled {
        let deployed = app.services.settings.enabled;
        let event = Action::ChangeSwitch.by(&actor);
        let changed = app.services.live.change_audited(event, "a2a", |stored| {
            let old = std::mem::replace(&mut stored.enabled, enabled);
            (old != enabled)
                .then(|| Difference::of_field("enabled", old.unwrap_or(deployed), enabled.unwrap_or(deployed)))
        });
        changed.await?;
    }
    get_settings(Viewer(Role::Operator), State(app)).await
}
