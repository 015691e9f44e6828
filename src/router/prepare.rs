//! Readies one attempt: sizes it to its target and its budgets, holds its worst case, and sets its timeouts.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::attempt::Attempt;
use super::choice::SkipReason;
use super::fallback::{PlannedAttempt, ruled_out};
use super::{RouteError, Routing};
use crate::catalog::Quirks;
use crate::clock;
use crate::config::{Connection, Target};
use crate::ledger::NotAdmitted;
use crate::providers::Timeouts;
use crate::store::StoreError;

/// How long a model that reasons may be silent, unless the config says.
const REASONING_WAIT: Duration = Duration::from_secs(5 * 60);
/// Added to a probe's timeout for its report to be stored.
const PROBE_GRACE: Duration = Duration::from_secs(5);

/// An attempt that is sized and paid for, ready to be made.
pub(crate) struct Prepared {
    pub(super) attempt: Attempt,
    pub(super) quirks: Arc<Quirks>,
    pub(super) connection: Connection,
    pub(super) timeouts: Timeouts,
    pub(super) is_probe: bool,
}

/// Why an attempt is not made.
pub(super) enum PrepareError {
    Skipped(SkipReason),
    /// The whole call ends, so no other target is tried.
    Interrupted(RouteError),
}

impl Routing {
    /// Checks an attempt against what those before it have shown and spent, and holds its worst case.
    pub(super) async fn prepare(
        &mut self,
        next: &PlannedAttempt,
        has_fallback: bool,
    ) -> Result<Prepared, PrepareError> {
        if let Some(reason) = ruled_out(next, &self.summary.attempts, self.planner.requirements.operation) {
            return Err(reason.into());
        }
        self.pause(next.wait).await?;
        let connection = self.planner.settings.connections.of(next.target.account());
        let connection = connection
            .map_err(|missing| SkipReason::NotSetUp(missing.into()))?
            .clone();
        let sized = self.size_and_hold(next).await?;
        let mut timeouts = timeouts_of(&next.target);
        // Half of the time that is left is kept for the next target, where a silent one would use it all.
        let time_left = clock::between(clock::now(), self.deadline);
        let is_hurried = has_fallback && timeouts.reset_by_keep_alive && time_left / 2 < timeouts.first_output;
        if is_hurried {
            timeouts.first_output = time_left / 2;
        }
        if next.needs_probe {
            let until = clock::after(clock::now(), timeouts.first_output + PROBE_GRACE);
            // A claim that cannot be stored is not won, and other targets may still answer.
            if !Box::pin(self.health.claim_probe(&next.target, until))
                .await
                .unwrap_or(false)
            {
                return Err(SkipReason::BeingProbed.into());
            }
        }
        let announced = self.next_reason.take().map(String::from);
        let reason = next.again.map(|why| format!("tried again: {why}")).or(announced);
        let attempt = Attempt {
            is_hurried,
            ..Attempt::new(sized.candidate, reason, sized.lowered_by)
        };
        Ok(Prepared {
            attempt,
            quirks: next.quirks.clone(),
            connection,
            timeouts,
            is_probe: next.needs_probe,
        })
    }

    pub(super) async fn pause(&mut self, time: Duration) -> Result<(), PrepareError> {
        if !time.is_zero() {
            self.stop.run_until_cancelled(sleep(time)).await;
        }
        if self.stop.is_cancelled() {
            return Err(PrepareError::Interrupted(RouteError::Stopped(
                "the task was stopped".into(),
            )));
        }
        Ok(())
    }
}

impl From<SkipReason> for PrepareError {
    fn from(reason: SkipReason) -> Self {
        Self::Skipped(reason)
    }
}

impl From<NotAdmitted> for PrepareError {
    fn from(refusal: NotAdmitted) -> Self {
        Self::Interrupted(refusal.into())
    }
}

impl From<StoreError> for PrepareError {
    fn from(error: StoreError) -> Self {
        Self::Interrupted(error.into())
    }
}

/// A timeout in the config wins. Without one, a model that reasons gets minutes. Such a model's pings show that it is
/// thinking, so they reset its timeout. A keep-alive may come from any proxy, so it never resets a configured one.
fn timeouts_of(target: &Target) -> Timeouts {
    let is_stated = target.provider.stated_timeout.is_some();
    let reasons = target.spec.reasoning;
    Timeouts {
        first_output: if reasons && !is_stated {
            REASONING_WAIT
        } else {
            target.provider.first_token_timeout()
        },
        reset_by_keep_alive: reasons && !is_stated,
        reset_by_ping: reasons || !is_stated,
    }
}
