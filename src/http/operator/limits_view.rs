//! What the API shows of both a key and a team: its limits, and its spend against them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Limits;
use crate::config::Config;
use crate::ledger::Balance;
use crate::money::{Budget, Usd};
use crate::router::choice::missing_names;

/// A key's or a team's own limits. For a key, those of its parents and its team hold as well.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Limits)]
pub(crate) struct LimitsView {
    pub budget: Option<Budget>,
    pub rpm: Option<u32>,
    pub tpm: Option<u64>,
    #[schema(value_type = Option<f64>)]
    pub session_budget_usd: Option<Usd>,
    pub combos: Option<Vec<String>>,
    /// Those of `combos` that the config no longer has.
    #[serde(default)]
    pub missing_combos: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Balance)]
pub(crate) struct BalanceView {
    /// In its budget's period; with no budget, in the last 400 days. A key's includes that of its subkeys. A team's is
    /// that of its keys while they were in it.
    #[schema(value_type = f64)]
    pub spent_usd: Usd,
    /// The worst case of its calls in flight.
    #[schema(value_type = f64)]
    pub held_usd: Usd,
    /// What is neither spent nor held of its budget.
    #[schema(value_type = Option<f64>)]
    pub left_usd: Option<Usd>,
}

impl LimitsView {
    pub(super) fn of(limits: &Limits, config: &Config) -> Self {
        Self {
            budget: limits.budget,
            rpm: limits.rpm,
            tpm: limits.tpm,
            session_budget_usd: limits.session_budget,
            combos: limits.combos.clone(),
            missing_combos: missing_names(config, limits.combos.as_deref().unwrap_or_default()),
        }
    }
}

impl BalanceView {
    pub(super) fn of(balance: Balance, budget: Option<Budget>) -> Self {
        Self {
            spent_usd: balance.spent,
            held_usd: balance.held,
            left_usd: budget.map(|budget| balance.left_of(budget)),
        }
    }
}
