//! The record of one call while it is being made.

use std::sync::Arc;
use std::time::Instant;

use super::refusals::last_refusal_write;
use super::{AttemptRecord, CallOutcome, CallRecord, CostBasis, History, item, spans};
use crate::access::Owner;
use crate::cache::lock;
use crate::providers::Blame;
use crate::scope::{Fault, Scope};
use crate::store::Write;
use crate::{clock, json};

const MAX_NAME_BYTES: usize = 100;
const MAX_ADJUSTMENT_BYTES: usize = 160;
const MAX_MESSAGE_BYTES: usize = 400;

/// When it is dropped, the call is logged, traced and stored. Its outcome is that of the last thing it was told.
pub(crate) struct Recording {
    history: Arc<History>,
    scope: Scope,
    began: Instant,
    /// Taken when it is dropped.
    record: Option<Box<CallRecord>>,
}

impl History {
    pub(crate) fn begin(self: &Arc<Self>, scope: &Scope, owner: &Owner, asked: &str) -> Recording {
        let origin = &scope.origin;
        let id = origin.task.as_ref().unwrap_or(&scope.request_id).clone();
        let mut record = CallRecord::new(id, clock::now(), owner.clone(), json::excerpt(asked, MAX_NAME_BYTES));
        record.door = origin.door;
        record.tags = origin.tags.clone();
        record.trace_id = origin.trace.map(|parent| hex::encode(parent.trace_id)).or_else(|| scope.trace_id.clone());
        Recording { history: self.clone(), scope: scope.clone(), began: Instant::now(), record: Some(record.into()) }
    }

    fn store(&self, scope: &Scope, write: Write) {
        let store = self.store.clone();
        scope.spawn(async move {
            if let Err(error) = store.write_in_passing(write).await {
                tracing::warn!(%error, "a call's record was not stored");
            }
        });
    }
}

impl Recording {
    /// Adds an attempt that has just ended, with what was changed in the request for its target.
    pub(crate) fn add_attempt(&mut self, mut attempt: AttemptRecord, basis: CostBasis, adjustments: &[String]) {
        let Some(record) = &mut self.record else {
            return;
        };
        attempt.offset_ms = (self.began.elapsed().as_millis() as u64).saturating_sub(attempt.duration_ms);
        if attempt.outcome == CallOutcome::Failed {
            log_failed_attempt(&self.scope, record, &attempt);
        }
        record.outcome = attempt.outcome;
        record.cause.clone_from(&attempt.cause);
        record.blame = attempt.blame;
        record.prompt_tokens = record.prompt_tokens.saturating_add(attempt.prompt_tokens);
        record.completion_tokens = record.completion_tokens.saturating_add(attempt.completion_tokens);
        record.cost += attempt.cost;
        record.basis = record.basis.max(basis);
        let lines = self.scope.origin.adjustments.iter().chain(adjustments);
        record.adjustments = lines.map(|line| json::excerpt(line, MAX_ADJUSTMENT_BYTES)).collect();
        record.attempts.push(attempt);
    }

    /// Ends the call otherwise than its last attempt did. `message` must be in waypost's own words.
    pub(crate) fn end(&mut self, outcome: CallOutcome, cause: &str, blame: Option<Blame>, message: Option<&str>) {
        if let Some(record) = &mut self.record {
            record.outcome = outcome;
            record.cause = Some(cause.into());
            record.blame = blame;
            record.message = message.map(|text| json::excerpt(text, MAX_MESSAGE_BYTES));
        }
    }

    /// Says why the last attempt's answer was not given, although it ended properly.
    pub(crate) fn pass_over(&mut self, cause: &'static str) {
        if let Some(last) = self.record.as_mut().and_then(|record| record.attempts.last_mut()) {
            last.cause = Some(cause.into());
        }
    }

    pub(crate) fn answer_from(&mut self, target: &str) {
        if let Some(record) = &mut self.record {
            record.outcome = CallOutcome::Answered;
            record.cause = None;
            record.blame = None;
            record.answered_by = record.attempts.last().filter(|last| last.target != target).map(|_| target.into());
        }
    }

    /// Tells whoever runs the call why it failed, or learns from them why they stopped it.
    fn share_fault(&self, record: &mut CallRecord) {
        match (record.outcome, &record.cause) {
            (CallOutcome::Stopped, _) => {
                if let Some(fault) = self.scope.fault() {
                    record.cause = Some(fault.cause);
                }
            }
            (_, Some(cause)) => self.scope.set_fault(Fault::new(cause, record.blame.map(Blame::name))),
            (_, None) => {}
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let Some(mut record) = self.record.take() else {
            return;
        };
        let history = &self.history;
        record.duration_ms = self.began.elapsed().as_millis() as u64;
        self.share_fault(&mut record);
        if record.outcome == CallOutcome::Refused {
            let cause = record.cause.as_deref().unwrap_or_default();
            let Some(admitted) = lock(&history.floods).admit(&record.owner, cause, clock::now()) else {
                return;
            };
            record.refusals_left_out = admitted.left_out;
            if admitted.is_noted {
                history.store(&self.scope, last_refusal_write(&record));
            }
        }
        let parent = self.scope.origin.trace;
        if let Some(exporter) = history.exporter.as_ref().filter(|_| parent.is_none_or(|parent| parent.is_sampled)) {
            let trace_id = parent.map_or_else(|| uuid::Uuid::new_v4().into_bytes(), |parent| parent.trace_id);
            record.trace_id = Some(hex::encode(trace_id));
            exporter.export(&self.scope, &spans::of(&record, trace_id, parent.map(|parent| parent.span_id)));
        }
        // A task has a line of its own.
        if record.outcome != CallOutcome::Answered || self.scope.origin.task.is_none() {
            log_call(&self.scope, &record);
        }
        if history.days > 0 {
            history.store(&self.scope, item::write(*record, history.shards, history.kept()));
        }
    }
}

fn log_failed_attempt(scope: &Scope, call: &CallRecord, attempt: &AttemptRecord) {
    let (provider, model) = attempt.provider_and_model();
    tracing::warn!(
        request_id = scope.request_id,
        call_id = call.id,
        key_id = call.owner.as_str(),
        provider,
        model,
        status = attempt.status,
        cause = attempt.cause,
        blame = attempt.blame.map(Blame::name),
        latency_ms = attempt.duration_ms,
        "attempt failed"
    );
}

fn log_call(scope: &Scope, call: &CallRecord) {
    let (provider, model) = call.deciding_attempt().map(AttemptRecord::provider_and_model).unzip();
    tracing::info!(
        request_id = scope.request_id,
        trace_id = call.trace_id,
        call_id = call.id,
        key_id = call.owner.as_str(),
        door = call.door.name(),
        cause = call.cause,
        blame = call.blame.map(Blame::name),
        provider,
        model,
        prompt_tokens = call.prompt_tokens,
        completion_tokens = call.completion_tokens,
        cost_usd = call.cost.dollars(),
        latency_ms = call.duration_ms,
        attempts = call.attempts.len(),
        refusals_left_out = (call.refusals_left_out > 0).then_some(call.refusals_left_out),
        "call {}",
        call.outcome.name()
    );
}
