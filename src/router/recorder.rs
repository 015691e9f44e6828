//! Tells the history what a request came to, in words that cannot quote its prompt.

use std::sync::Arc;

use super::attempt::{Attempt, Ended};
use super::choice::SkipReason;
use super::{Event, Report, RouteError, Router};
use crate::access::{Caller, Owner};
use crate::history::{AttemptRecord, BUDGET, CallOutcome, CostBasis, History, RATE, Recording};
use crate::providers::Blame;
use crate::scope::Scope;

pub(super) struct Recorder {
    recording: Recording,
    /// Whether a target was passed over for money that other calls hold.
    found_budget_held: bool,
}

impl Router {
    pub(crate) fn with_history(self, history: History) -> Self {
        Self { history: Arc::new(history), ..self }
    }

    /// `name` is the combo or model that the caller asked for, if it named one.
    pub(super) fn recorder(&self, scope: &Scope, caller: &Caller, name: Option<&str>) -> Recorder {
        let recording = self.history.begin(scope, &caller.owner, name.unwrap_or("auto"));
        Recorder { recording, found_budget_held: false }
    }

    /// A key's rate turns a request away at its door, so the door must say so.
    pub(crate) fn record_rate_refusal(&self, scope: &Scope, owner: &Owner, name: Option<&str>, message: &str) {
        let mut recording = self.history.begin(scope, owner, name.unwrap_or("auto"));
        recording.end(CallOutcome::Refused, RATE, Some(Blame::Request), Some(message));
    }
}

impl Recorder {
    pub(crate) fn skipped(&mut self, skip_reason: &SkipReason) {
        self.found_budget_held |= matches!(skip_reason, SkipReason::Held { .. });
    }

    pub(crate) fn attempted(&mut self, attempt: &Attempt) {
        let (outcome, cause, finish_reason) = match &attempt.ended {
            Ended::Whole(reason) => (CallOutcome::Answered, None, Some(reason.name().into())),
            Ended::Failed(error) => (CallOutcome::Failed, Some(error.cause.label().into()), None),
            Ended::Stopped(cause) => (CallOutcome::Stopped, Some(cause.clone()), None),
        };
        let basis = match attempt.bill {
            _ if attempt.totals.unpriced > 0 => CostBasis::Unpriced,
            Some(bill) if bill.is_estimate => CostBasis::Estimated,
            _ => CostBasis::Reported,
        };
        let record = AttemptRecord {
            target: attempt.candidate.target.name.to_string(),
            outcome,
            status: attempt.status,
            cause,
            blame: attempt.ended.cause().map(|cause| cause.blame()),
            finish_reason,
            offset_ms: 0,
            duration_ms: attempt.time.as_millis() as u64,
            first_output_ms: attempt.first_content.map(|wait| wait.as_millis() as u64),
            prompt_tokens: attempt.totals.prompt_tokens,
            completion_tokens: attempt.totals.completion_tokens,
            cost: attempt.totals.cost,
        };
        self.recording.add_attempt(record, basis, attempt.adjustments.lines());
    }

    pub(crate) fn passed_over(&mut self, cause: &'static str) {
        self.recording.pass_over(cause);
    }

    /// A cascade gives the answer of `target`, which need not be the last that it called.
    pub(crate) fn gave(&mut self, target: &str) {
        self.recording.answer_from(target);
    }

    /// The last attempt ended properly, but its answer failed a check.
    pub(crate) fn rejected(&mut self, cause: &'static str) {
        self.recording.end(CallOutcome::Failed, cause, Some(Blame::Model), None);
    }

    pub(crate) fn stopped(&mut self, cause: &str) {
        self.recording.end(CallOutcome::Stopped, cause, None, None);
    }

    /// Takes in why a request failed, and hands the error on. Where providers were called, the attempts say why.
    pub(crate) fn failed(&mut self, error: RouteError) -> RouteError {
        let (outcome, cause, blame) = match &error {
            RouteError::Upstream { .. } => return error,
            RouteError::Stopped(cause) => (CallOutcome::Stopped, cause.as_str(), None),
            RouteError::Store(_) => (CallOutcome::Failed, "store unreachable", Some(Blame::Ourselves)),
            RouteError::Invalid(_) => (CallOutcome::Refused, "invalid request", Some(Blame::Request)),
            RouteError::NoProvider => (CallOutcome::Refused, "no provider", Some(Blame::Ourselves)),
            RouteError::UnknownModel(_) => (CallOutcome::Refused, "unknown model", Some(Blame::Request)),
            RouteError::Forbidden(_) => (CallOutcome::Refused, "forbidden", Some(Blame::Request)),
            RouteError::OverBudget(_) => (CallOutcome::Refused, BUDGET, Some(Blame::Request)),
            RouteError::Resting { .. } if self.found_budget_held => {
                (CallOutcome::Refused, BUDGET, Some(Blame::Request))
            }
            RouteError::Resting { .. } => (CallOutcome::Refused, "resting", Some(Blame::Provider)),
            RouteError::TooLong { .. } => (CallOutcome::Refused, "context too long", Some(Blame::Request)),
            RouteError::NoTarget(_) => (CallOutcome::Refused, "no target", Some(Blame::Request)),
        };
        // What is wrong with a request may be told by quoting it.
        let is_safe = outcome == CallOutcome::Refused && !matches!(error, RouteError::Invalid(_));
        self.recording.end(outcome, cause, blame, is_safe.then(|| error.to_string()).as_deref());
        error
    }
}

impl Report {
    /// How often the request moved on to another target. A second try at the same one has a reason, and is not that.
    pub(crate) fn fallbacks(&self) -> usize {
        let selected = self.resilience_trace.iter().filter(|step| step.event == Event::FallbackSelected);
        selected.filter(|step| step.reason.is_none()).count()
    }
}
