//! The released ways to change a provider's health.

use jiff::Timestamp;

use crate::clock;
use crate::router::health::{Finding, Health, HealthBoard, Observation, Signal, Source};
use crate::store::{StoreError, unique_id};

impl Health {
    /// No signal shortens a wait.
    pub fn apply(&mut self, signal: Signal, source: &Source, now: Timestamp) {
        observations(signal, source, now).iter().for_each(|observation| self.observe(observation));
    }

    /// Whether a call may go out. On a half-open breaker, that makes it the one probe until `until`.
    pub fn admit_probe(&mut self, id: &str, until: Timestamp, now: Timestamp) -> bool {
        self.admit(None, id, until, now)
    }
}

impl HealthBoard {
    /// An answer is not failed for want of this write.
    pub async fn report(&self, provider: &str, signal: Signal, source: &Source) {
        self.observe(provider, &observations(signal, source, clock::now())).await;
    }

    /// Whether the call `id` may go through a half-open breaker. Only one in the whole deployment may.
    pub async fn claim_probe(&self, provider: &str, id: &str, until: Timestamp) -> Result<bool, StoreError> {
        self.admit(provider, None, id, until).await
    }
}

/// A signal stands for a whole call, so its beginning is reported with it.
fn observations(signal: Signal, source: &Source, now: Timestamp) -> Vec<Observation> {
    let findings = match signal {
        Signal::Answered => vec![Finding::Answered],
        Signal::Failed(kind) => vec![Finding::Begun, Finding::Failed(kind.cause())],
        Signal::Quota(quota) => vec![Finding::Quota(quota, None)],
        Signal::Abandoned => vec![Finding::Abandoned],
    };
    let request = source.probe.clone().unwrap_or_else(unique_id);
    let observation = |finding| Observation {
        began: now,
        request: request.clone(),
        key_print: source.key_print.clone(),
        at: now,
        findings: vec![(source.model.clone(), finding)],
    };
    findings.into_iter().map(observation).collect()
}
