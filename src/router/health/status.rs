//! Each configured provider's health, as reports and the console show it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Block, Health, Healths, Trouble};
use crate::clock;
use crate::config::Provider;
use crate::settings::Current;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderStatus {
    pub provider: String,
    pub name: String,
    /// Null while it is well.
    pub state: Option<Trouble>,
    /// What to set before it can be called.
    pub missing: Option<String>,
    /// In a row.
    pub failures: u32,
    pub retry_after_ms: u64,
    pub last_failure: Option<String>,
    /// Its targets in the pool.
    pub targets: Vec<String>,
    /// Models that are rate limited or locked out on their own.
    pub blocked_models: Vec<BlockedModel>,
    pub quota: QuotaStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockedModel {
    pub model: String,
    pub state: Trouble,
    pub retry_after_ms: u64,
}

/// The tightest rate limit that the provider last reported. What it has not said is null.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuotaStatus {
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    pub reset_at: Option<String>,
    pub observed_at: Option<String>,
    /// 100 once the limit has been reset.
    pub percent_left: Option<f64>,
}

impl ProviderStatus {
    /// In the config's order.
    pub fn all(current: &Current, healths: &Healths) -> Vec<Self> {
        let (well, now) = (Health::default(), clock::now());
        current
            .config
            .providers
            .values()
            .map(|provider| Self::of(provider, healths.get(&provider.id).unwrap_or(&well), current, now))
            .collect()
    }

    pub fn is_well(&self) -> bool {
        self.state.is_none() && self.missing.is_none()
    }

    /// In a word or two.
    pub fn summary(&self) -> &'static str {
        match self.state {
            _ if self.missing.is_some() => "not set up",
            None => "healthy",
            Some(Trouble::Open) => "breaker open",
            Some(Trouble::HalfOpen) => "breaker half open",
            Some(Trouble::Cooldown) => "rate limited",
            Some(Trouble::Locked) => "locked out",
        }
    }

    fn of(provider: &Provider, health: &Health, current: &Current, now: Timestamp) -> Self {
        let wait = |block: Block| clock::between(now, block.until).as_millis() as u64;
        let models: Vec<_> = health.models.iter().filter_map(|(name, model)| Some((name, model.block(now)?))).collect();
        let block = health
            .block(|| provider.key_print(&current.vars), now)
            .or(models.iter().map(|(_, block)| *block).max_by_key(|block| block.until));
        let quota = health.tightest_quota(now).map(|reading| QuotaStatus {
            limit: reading.quota.limit,
            remaining: Some(reading.quota.remaining),
            reset_at: reading.quota.reset_at.map(clock::iso),
            observed_at: Some(clock::iso(reading.at)),
            percent_left: reading.quota.share_left().map(|_| (reading.share_left(now) * 1e4).round() / 100.0),
        });
        let targets = current.config.pool.iter().filter(|target| target.provider.id == provider.id);
        Self {
            provider: provider.id.clone(),
            name: provider.name.clone(),
            state: block.map(|block| block.trouble),
            missing: provider.check(&current.vars).err(),
            failures: health.failures,
            retry_after_ms: block.map_or(0, wait),
            last_failure: health.last_failure.clone(),
            targets: targets.map(|target| target.name.to_string()).collect(),
            blocked_models: models
                .into_iter()
                .map(|(model, block)| BlockedModel {
                    model: model.clone(),
                    state: block.trouble,
                    retry_after_ms: wait(block),
                })
                .collect(),
            quota: quota.unwrap_or_default(),
        }
    }
}
