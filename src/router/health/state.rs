//! What is stored of a provider's health, and what it means at a given time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::breaker::Breaker;
use crate::clock;
use crate::providers::{Blame, Quota, QuotaDetail, QuotaUnit};

/// A provider's hint is trusted this far.
pub(super) const LONGEST_HINT: Duration = Duration::from_secs(86_400);
/// For a reading that names no reset. Most limits are per minute.
const QUOTA_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// In a row, of the provider or of any one of its models.
    pub failures: u32,
    pub last_failure: Option<String>,
    #[serde(flatten)]
    pub(super) breaker: Breaker,
    /// The models that have failed since the provider last answered.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) failing_models: BTreeSet<String>,
    /// The print of the key that was refused or ran dry, and the lockout's end.
    pub(super) lock: Option<(String, Timestamp)>,
    pub models: BTreeMap<String, ModelHealth>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelHealth {
    pub(super) cool_until: Option<Timestamp>,
    /// Rate limits that came with no hint, since the last success.
    pub(super) strikes: u32,
    pub(super) locked_until: Option<Timestamp>,
    pub quota: Option<QuotaReading>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) quota_detail: Option<QuotaDetail>,
    #[serde(skip_serializing_if = "Breaker::is_clear")]
    pub(super) breaker: Breaker,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_failure: Option<LastFailure>,
}

/// Kept for reports, whoever was at fault. Failures that follow within seconds do not replace it, which bounds the
/// writes that a caller's bad requests can cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastFailure {
    pub at: Timestamp,
    /// Never the provider's own words, which may quote a prompt.
    pub cause: String,
    pub blame: Blame,
    pub has_answered_since: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotaReading {
    pub quota: Quota,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Trouble {
    Open,
    HalfOpen,
    Cooldown,
    Locked,
}

/// What keeps calls away, and until when. A half-open breaker whose wait is over admits a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub trouble: Trouble,
    pub until: Timestamp,
}

impl Health {
    /// What keeps calls from the whole provider, while its key has this print.
    pub fn block(&self, key_print: impl FnOnce() -> String, now: Timestamp) -> Option<Block> {
        match self.lock.as_ref().filter(|(print, until)| *until > now && *print == key_print()) {
            Some((_, until)) => Some(Block { trouble: Trouble::Locked, until: *until }),
            None => self.breaker.block(now),
        }
    }

    /// Whether a call of `model` may go out. That makes it the one probe, until `until`, of each half-open breaker
    /// in its way. With no model, only the provider's own breaker counts.
    pub(crate) fn admit(&mut self, model: Option<&str>, request: &str, until: Timestamp, now: Timestamp) -> bool {
        let of_model = model.and_then(|model| self.models.get_mut(model)).map(|model| &mut model.breaker);
        let mut breakers: Vec<_> = [&mut self.breaker].into_iter().chain(of_model).collect();
        let is_admitted = breakers.iter().all(|breaker| breaker.admits(request, now));
        if is_admitted {
            breakers.iter_mut().for_each(|breaker| breaker.start_probe(request, until));
        }
        is_admitted
    }

    /// The failures in a row that stand against one model. A provider's count does only if its other models failed too.
    pub(crate) fn streak_of(&self, model: &str) -> u32 {
        let own = self.models.get(model).map_or(0, |model| model.breaker.streak);
        if self.failing_models.len() == 1 { own } else { own.max(self.breaker.streak) }
    }

    /// The reading with the smallest share left, among those that still hold if any does.
    pub fn tightest_quota(&self, now: Timestamp) -> Option<QuotaReading> {
        let readings = self.models.values().filter_map(|model| model.quota);
        readings.min_by(|a, b| b.holds(now).cmp(&a.holds(now)).then(a.share_left(now).total_cmp(&b.share_left(now))))
    }
}

impl ModelHealth {
    /// Each limit that was last read, tightest first. A reading that the release stored has no unit.
    pub(crate) fn readings(&self) -> impl Iterator<Item = (Option<QuotaUnit>, QuotaReading)> {
        let tightest = self.quota.map(|reading| (self.quota_detail.map(|detail| detail.unit), reading));
        let other = self.quota.zip(self.quota_detail.and_then(|detail| detail.other));
        let other = other.map(|(reading, (unit, quota))| (Some(unit), QuotaReading { quota, ..reading }));
        tightest.into_iter().chain(other)
    }

    pub fn block(&self, now: Timestamp) -> Option<Block> {
        let is_used_up = |reading: &QuotaReading| reading.quota.remaining == 0 && reading.quota.reset_at.is_some();
        let used_up_until = self.quota.filter(is_used_up).map(|reading| reading.ends());
        let waits = [(Trouble::Locked, self.locked_until), (Trouble::Cooldown, self.cool_until.max(used_up_until))];
        let in_force = waits.into_iter().find_map(|(trouble, until)| {
            let until = until.filter(|until| *until > now)?;
            Some(Block { trouble, until })
        });
        in_force.or_else(|| self.breaker.block(now))
    }
}

impl QuotaReading {
    /// Whether the limit has not been reset since.
    pub fn holds(&self, now: Timestamp) -> bool {
        now < self.ends()
    }

    /// From 0 to 1; 1 if the limit is unknown or has been reset.
    pub fn share_left(&self, now: Timestamp) -> f64 {
        self.quota.share_left().filter(|_| self.holds(now)).unwrap_or(1.0)
    }

    fn ends(&self) -> Timestamp {
        self.quota.reset_at.unwrap_or(clock::after(self.at, QUOTA_LIFE)).min(clock::after(self.at, LONGEST_HINT))
    }
}

impl Trouble {
    /// In a word or two.
    pub(crate) fn summary(self) -> &'static str {
        match self {
            Self::Open => "breaker open",
            Self::HalfOpen => "breaker half open",
            Self::Cooldown => "rate limited",
            Self::Locked => "locked out",
        }
    }

    pub fn phrase(self) -> &'static str {
        match self {
            Self::Open => "its breaker is open",
            Self::HalfOpen => "its breaker is half open",
            Self::Cooldown => "it is rate limited",
            Self::Locked => "it is locked out",
        }
    }
}
