//! From a call's summary to its record, in words that cannot quote its prompt.

use super::{CallContext, StopReason};
use crate::history::{AttemptRecord, BUDGET, CacheTokens, CallOutcome, CallRecord, RATE, SkipRecord};
use crate::providers::Blame;
use crate::router::choice::SkipReason;
use crate::router::{Attempt, CallSummary, Ended, PROCESS_DIED, RouteError};
use crate::{clock, json};

const MAX_NAME_BYTES: usize = 100;
const MAX_ADJUSTMENT_BYTES: usize = 160;
const MAX_MESSAGE_BYTES: usize = 400;
/// More seldom fit beside the attempts, and a record that does not fit must be compressed.
const MAX_SKIPPED: usize = 8;

/// How a call ended.
pub(super) struct Outcome {
    kind: CallOutcome,
    cause: Option<String>,
    blame: Option<Blame>,
    /// What a refused caller was told.
    message: Option<String>,
    pub is_error: bool,
}

pub(super) fn of(context: &CallContext, summary: &CallSummary, outcome: Outcome) -> CallRecord {
    let mut adjustments = context.adjustments.clone();
    adjustments.extend(&summary.adjustments());
    let skipped = summary.skipped();
    let listed_skips = skipped.iter().take(MAX_SKIPPED);
    let last_target = summary.attempts.last().map(|last| &last.target().name);
    let deciding_target = summary.deciding_attempt().map(|attempt| &attempt.target().name);
    let trace_id = context.origin.trace.map(|parent| hex::encode(parent.trace_id));
    let cache = summary.attempts.iter().map(|attempt| CacheTokens::of(attempt.usage()));
    CallRecord {
        id: context.task.as_ref().unwrap_or(&context.scope.request_id).clone(),
        at: context.began_at,
        nonce: context.nonce,
        owner: context.caller.owner.clone(),
        team: context.caller.team().map(String::from),
        door: context.origin.door,
        session: summary.session.as_ref().map(|session| session.id.clone()),
        session_name: summary.session.as_ref().and_then(|session| session.name.clone()),
        asked: json::excerpt(&summary.asked, MAX_NAME_BYTES),
        duration_ms: summary.duration.as_millis() as u64,
        outcome: outcome.kind,
        cause: outcome.cause,
        blame: outcome.blame,
        message: outcome.message,
        prompt_tokens: summary.prompt_tokens(),
        completion_tokens: summary.completion_tokens(),
        cache: Some(cache.sum()),
        cost: summary.cost(),
        basis: summary.cost_basis(),
        adjustments: adjustments
            .lines()
            .iter()
            .map(|line| json::excerpt(line, MAX_ADJUSTMENT_BYTES))
            .collect(),
        tags: context.origin.tags.clone(),
        trace_id: trace_id.or_else(|| context.scope.trace_id.clone()),
        attempts: summary
            .attempts
            .iter()
            .map(|attempt| of_attempt(context, attempt))
            .collect(),
        skipped: listed_skips
            .map(|skip| SkipRecord {
                target: skip.target.name.to_string(),
                cause: skip.reason.label(),
            })
            .collect(),
        answered_by: if deciding_target == last_target {
            None
        } else {
            Some(summary.target())
        },
        attempts_left_out: 0,
        skipped_left_out: skipped.len().saturating_sub(MAX_SKIPPED) as u64,
        adjustments_left_out: 0,
        refusals_left_out: 0,
    }
}

fn of_attempt(context: &CallContext, attempt: &Attempt) -> AttemptRecord {
    let (outcome, cause, finish_reason) = match &attempt.ended {
        Ended::Whole(reason) => (
            CallOutcome::Answered,
            attempt.flaw.as_ref().map(|flaw| flaw.label),
            Some(reason.name()),
        ),
        Ended::Failed(error) => (CallOutcome::Failed, Some(error.cause.label()), None),
        Ended::Stopped(cause) => (CallOutcome::Stopped, Some(cause.as_str()), None),
    };
    AttemptRecord {
        target: attempt.target().name.to_string(),
        catalog_id: attempt.target().provider.catalog_id.clone(),
        outcome,
        status: attempt.status,
        cause: cause.map(String::from),
        blame: attempt.cause().map(|cause| cause.blame()),
        finish_reason: finish_reason.map(String::from),
        offset_ms: clock::between(context.began_at, attempt.began_at).as_millis() as u64,
        duration_ms: attempt.duration.as_millis() as u64,
        first_output_ms: attempt.first_content.map(|wait| wait.as_millis() as u64),
        prompt_tokens: attempt.usage().prompt_tokens(),
        completion_tokens: attempt.usage().completion_tokens(),
        cache: CacheTokens::of(attempt.usage()),
        cost: attempt.cost(),
    }
}

impl Outcome {
    /// `stop` is why the call was told to stop, if it was.
    pub(super) fn of(summary: &CallSummary, stop: Option<StopReason>) -> Self {
        // The caller gets an interruption joined to the providers' words, which may quote the prompt.
        let Some(error) = summary.interruption.clone().or_else(|| summary.result().err()) else {
            return match summary.rejection {
                Some(flaw) => Self::failed(flaw, Blame::Model),
                None => Self {
                    kind: CallOutcome::Answered,
                    cause: None,
                    blame: None,
                    message: None,
                    is_error: false,
                },
            };
        };
        let waits_for_holds = || {
            summary
                .skipped()
                .iter()
                .any(|skip| matches!(skip.reason, SkipReason::Held { .. }))
        };
        let (cause, blame) = match &error {
            RouteError::Upstream { .. } => {
                return match summary.deciding_attempt().and_then(Attempt::cause) {
                    Some(cause) => Self::failed(cause.label(), cause.blame()),
                    None => Self::failed("the answer failed a check", Blame::Model),
                };
            }
            RouteError::Stopped(cause) => return Self::stopped(cause, stop),
            RouteError::Store(_) if summary.attempts.is_empty() => {
                return Self::refused(StopReason::StoreUnreachable.label(), Blame::Ourselves, None);
            }
            RouteError::Store(_) => return Self::store_unreachable(),
            // What is wrong with a request may be told by quoting it, so the message is not kept.
            RouteError::Invalid(_) => return Self::refused("invalid request", Blame::Request, None),
            RouteError::DeadKey(key) => (key.label(), Blame::Request),
            RouteError::RateLimited { .. } => (RATE, Blame::Request),
            RouteError::NoProvider => ("no provider", Blame::Ourselves),
            RouteError::UnknownModel(_) => ("unknown model", Blame::Request),
            RouteError::Forbidden(_) => ("forbidden", Blame::Request),
            RouteError::OverBudget(_) => (BUDGET, Blame::Request),
            RouteError::SessionStopped(_) => ("session stopped", Blame::Request),
            RouteError::Resting { .. } if waits_for_holds() => (BUDGET, Blame::Request),
            RouteError::Resting { blame, .. } => ("resting", *blame),
            RouteError::TooLong { .. } => ("context too long", Blame::Request),
            RouteError::NoTarget { blame, .. } => ("no target", *blame),
        };
        Self::refused(cause, blame, Some(json::excerpt(&error.to_string(), MAX_MESSAGE_BYTES)))
    }

    pub(super) fn store_unreachable() -> Self {
        Self::failed(StopReason::StoreUnreachable.label(), Blame::Ourselves)
    }

    pub(super) fn process_died() -> Self {
        Self::failed(PROCESS_DIED, Blame::Ourselves)
    }

    pub(super) fn write_to(self, record: &mut CallRecord) {
        record.outcome = self.kind;
        record.cause = self.cause;
        record.blame = self.blame;
    }

    fn failed(cause: &str, blame: Blame) -> Self {
        Self {
            kind: CallOutcome::Failed,
            cause: Some(cause.into()),
            blame: Some(blame),
            message: None,
            is_error: true,
        }
    }

    fn refused(cause: &str, blame: Blame, message: Option<String>) -> Self {
        Self {
            kind: CallOutcome::Refused,
            message,
            is_error: blame != Blame::Request,
            ..Self::failed(cause, blame)
        }
    }

    fn stopped(cause: &str, stop: Option<StopReason>) -> Self {
        Self {
            kind: CallOutcome::Stopped,
            cause: Some(stop.map_or(cause, |reason| reason.label()).into()),
            blame: None,
            message: None,
            is_error: stop.is_none_or(|reason| reason.blame().is_some()),
        }
    }
}
