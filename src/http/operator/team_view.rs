//! A team as the operator sees it, with its money.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::key_view::PARALLEL_READS;
use super::limits_view::{BalanceView, LimitsView};
use crate::access::{IssuedKey, Team};
use crate::app::App;
use crate::clock;
use crate::config::Config;
use crate::ledger::Balance;
use crate::money::Usd;
use crate::store::StoreError;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Team)]
pub(crate) struct TeamView {
    pub id: String,
    pub name: String,
    pub status: TeamStatus,
    #[serde(flatten)]
    pub limits: LimitsView,
    #[serde(flatten)]
    pub balance: BalanceView,
    /// How many of its keys work, not counting subkeys.
    pub keys: usize,
    pub created_at: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TeamStatus {
    Active,
    Deleted,
}

pub(super) fn live_keys<'a>(keys: &'a [IssuedKey], team: &'a str) -> impl Iterator<Item = &'a IssuedKey> {
    keys.iter()
        .filter(move |key| key.team.as_deref() == Some(team) && !key.revoked && !key.is_expired())
}

pub(super) async fn views(app: &App, teams: Vec<Team>) -> Result<Vec<TeamView>, StoreError> {
    let ledger = &app.services.ledger;
    let spent_without_budget = async {
        if teams.iter().all(|team| team.limits.budget.is_some()) {
            return Ok(HashMap::new());
        }
        ledger.spent_by_key().await
    };
    let (spent, keys) = tokio::try_join!(spent_without_budget, app.services.access.keys.list())?;
    let (spent, keys) = (&spent, &keys);
    let settings = app.services.live.current().await?;
    let config = &*settings.config;
    let views = stream::iter(teams).map(|team| async move {
        let balance = match team.limits.budget {
            Some(budget) => ledger.balance(&team.id, budget.period).await?,
            None => Balance {
                spent: spent.get(&team.id).copied().unwrap_or_default(),
                held: Usd::ZERO,
            },
        };
        let live = live_keys(keys, &team.id).count();
        Ok(TeamView::of(team, balance, live, config))
    });
    views.buffered(PARALLEL_READS).try_collect().await
}

impl TeamView {
    pub(super) fn of(team: Team, balance: Balance, keys: usize, config: &Config) -> Self {
        Self {
            id: team.id,
            name: team.name,
            status: if team.deleted {
                TeamStatus::Deleted
            } else {
                TeamStatus::Active
            },
            limits: LimitsView::of(&team.limits, config),
            balance: BalanceView::of(balance, team.limits.budget),
            keys,
            created_at: clock::iso(team.created_at),
        }
    }
}
