//! The health report's metadata.

use serde_json::{Value, json};

use super::{CoveredProvider, sum};
use crate::clock;
use crate::ledger::Row;

use crate::router::TargetHealth;
use crate::router::choice::SkipReason;
use crate::router::health::BlockState;
use crate::skills::text::label;

/// `None` if all that was asked about is healthy.
pub(super) fn degraded(provider: &CoveredProvider) -> Option<Value> {
    if provider.targets.iter().all(TargetHealth::is_well) {
        return None;
    }
    let outage = provider.whole.outage();
    let state = match outage.and_then(TargetHealth::block_state) {
        Some(state) => label(&state),
        None if provider.whole.targets.iter().any(TargetHealth::is_well) => "PARTIAL".into(),
        None => "FAILING".into(),
    };
    let cause = match outage.and_then(|health| health.skip_reason.as_ref()) {
        Some(SkipReason::Resting { cause, .. }) => cause.clone(),
        other => other.map(SkipReason::to_string),
    };
    let failure = provider.last_failure();
    Some(json!({
        "provider": provider.whole.provider.id,
        "state": state,
        "failures": provider.targets.iter().map(|health| health.streak).max().unwrap_or(0),
        "retryAfterMs": outage.map_or(0, TargetHealth::wait_ms),
        "lastFailure": cause.or(failure.map(|failure| failure.cause.clone())),
        "lastFailureAt": failure.map(|failure| clock::iso(failure.at)),
    }))
}

pub(super) fn model(health: &TargetHealth, usage: &[Row]) -> Value {
    let totals = sum(usage, |target| *target == *health.target.name);
    let state = match health.block_state() {
        Some(state) => Some(label(&state)),
        None if health.is_failing() => Some("FAILING".into()),
        None => None,
    };
    json!({
        "provider": health.target.provider.id,
        "model": health.target.model(),
        "callable": health.is_callable(),
        "state": state,
        "reason": health.skip_reason.as_ref().map(SkipReason::to_string),
        "retryAfterMs": health.wait_ms(),
        "calls": totals.attempts,
        "unanswered": totals.failed(),
        "lastFailure": health.last_failure().map(|failure| json!({
            "at": clock::iso(failure.at),
            "cause": failure.cause,
            "blame": failure.blame,
            "answeredSince": failure.has_answered_since,
        })),
    })
}

pub(crate) fn rate_limit(health: &TargetHealth) -> Value {
    let target = &health.target;
    json!({"provider": target.provider.id, "model": target.model(), "retryAfterMs": health.wait_ms()})
}

/// The models that are locked out on their own, or one for a provider that is as a whole.
pub(super) fn lockouts(provider: &CoveredProvider) -> usize {
    let now = clock::now();
    let is_locked = |health: &&TargetHealth| {
        matches!(
            health.skip_reason,
            Some(SkipReason::Resting {
                state: BlockState::Locked,
                ..
            })
        )
    };
    let has_own_lock = |health: &&TargetHealth| {
        health
            .health
            .block(now)
            .is_some_and(|block| block.state == BlockState::Locked)
    };
    let locked = provider.targets.iter().filter(is_locked);
    locked.clone().filter(has_own_lock).count().max(locked.count().min(1))
}
