//! What the operator asks of a new or a changed key, and whether that can be.

use std::num::NonZeroU32;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use utoipa::ToSchema;

use crate::access::Limits;
use crate::app::App;
use crate::clock;
use crate::http::error::ApiError;
use crate::http::query::{self};
use crate::llm::Operation;
use crate::money::{Budget, Period, Usd};
use crate::router::choice::select;

const MAX_NAME_CHARS: usize = 100;
const MAX_COMBOS: usize = 100;

/// A field that is left out stays as it is; null lifts a limit.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct KeyChange {
    /// Required for a new key.
    pub name: Option<String>,
    #[serde(with = "double_option")]
    #[schema(value_type = Option<BudgetChange>)]
    pub budget: Option<Option<BudgetChange>>,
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
pub(super) struct BudgetChange {
    #[serde(default, deserialize_with = "not_null")]
    #[schema(value_type = f64, required = false, minimum = 0, maximum = 1e15)]
    usd: Option<Usd>,
    period: Option<Period>,
}

/// An amount that is no number turns into null in JSON, and must not pass for one that was left out.
fn not_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Usd>, D::Error> {
    Usd::deserialize(deserializer).map(Some)
}

impl KeyChange {
    pub(super) async fn check(&self, app: &App) -> Result<(), ApiError> {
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

    pub(super) fn check_budget(&self, old: Option<Budget>) -> Result<(), ApiError> {
        match self.budget.flatten().map(|change| change.over(old)) {
            Some(None) => Err(ApiError::bad_request(
                "body.budget: missing field `usd`, as the key has no budget yet",
            )),
            _ => Ok(()),
        }
    }

    /// `None` if it stays as it is.
    pub(super) fn expiry(&self) -> Result<Option<Option<Timestamp>>, ApiError> {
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

    pub(super) fn apply(&self, limits: &mut Limits) {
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
