//! The health report's metadata.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Subject, sum};
use crate::clock;
use crate::ledger::Row;
use crate::providers::Blame;
use crate::router::TargetHealth;
use crate::router::choice::SkipReason;
use crate::router::health::{BlockState, LastFailure};
use crate::skills::text::label;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Degraded {
    provider: String,
    state: String,
    failures: u32,
    retry_after_ms: u64,
    last_failure: Option<String>,
    last_failure_at: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ModelFacts {
    provider: String,
    model: String,
    callable: bool,
    state: Option<String>,
    /// The router's own words for why it would not be called.
    reason: Option<String>,
    retry_after_ms: u64,
    calls: u64,
    unanswered: u64,
    last_failure: Option<Failure>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    at: String,
    cause: String,
    blame: Blame,
    answered_since: bool,
}

impl Subject {
    pub(crate) fn last_failure(&self) -> Option<&LastFailure> {
        self.targets.iter().filter_map(TargetHealth::last_failure).max_by_key(|failure| failure.at)
    }
}

impl Degraded {
    /// `None` if all that was asked about is well.
    pub(super) fn of(subject: &Subject) -> Option<Self> {
        if subject.targets.iter().all(TargetHealth::is_well) {
            return None;
        }
        let outage = subject.whole.outage();
        let state = match outage.and_then(TargetHealth::block_state) {
            Some(trouble) => label(&trouble),
            None if subject.whole.targets.iter().any(TargetHealth::is_well) => "PARTIAL".into(),
            None => "FAILING".into(),
        };
        let cause = match outage.and_then(|standing| standing.skip_reason.as_ref()) {
            Some(SkipReason::Resting { cause, .. }) => cause.clone(),
            other => other.map(SkipReason::to_string),
        };
        let failure = subject.last_failure();
        Some(Self {
            provider: subject.whole.provider.id.clone(),
            state,
            failures: subject.targets.iter().map(|standing| standing.streak).max().unwrap_or(0),
            retry_after_ms: outage.map_or(0, TargetHealth::wait_ms),
            last_failure: cause.or_else(|| Some(failure?.cause.clone())),
            last_failure_at: failure.map(|failure| clock::iso(failure.at)),
        })
    }
}

impl ModelFacts {
    pub(crate) fn of(standing: &TargetHealth, usage: &[Row]) -> Self {
        let totals = sum(usage, |target| *target == *standing.target.name);
        let failing = || standing.is_failing().then(|| "FAILING".to_owned());
        Self {
            provider: standing.target.provider.id.clone(),
            model: standing.target.model().into(),
            callable: standing.is_callable(),
            state: standing.block_state().as_ref().map(label).or_else(failing),
            reason: standing.skip_reason.as_ref().map(SkipReason::to_string),
            retry_after_ms: standing.wait_ms(),
            calls: totals.attempts,
            unanswered: totals.failed(),
            last_failure: standing.last_failure().map(|failure| Failure {
                at: clock::iso(failure.at),
                cause: failure.cause.clone(),
                blame: failure.blame,
                answered_since: failure.has_answered_since,
            }),
        }
    }
}

pub(crate) fn rate_limit(standing: &TargetHealth) -> Value {
    let target = &standing.target;
    json!({"provider": target.provider.id, "model": target.model(), "retryAfterMs": standing.wait_ms()})
}

/// The models that are locked out on their own, or one for a provider that is as a whole.
pub(super) fn lockouts(subject: &Subject) -> usize {
    let now = clock::now();
    let is_locked = |standing: &&TargetHealth| {
        matches!(standing.skip_reason, Some(SkipReason::Resting { state: BlockState::Locked, .. }))
    };
    let has_own_lock =
        |standing: &&TargetHealth| standing.health.block(now).is_some_and(|block| block.state == BlockState::Locked);
    let locked = subject.targets.iter().filter(is_locked);
    locked.clone().filter(has_own_lock).count().max(locked.count().min(1))
}
