//! A call as the API gives it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::KeyNames;
use crate::clock;
use crate::history::{AttemptRecord, CacheTokens, CallOutcome, CallRecord};
use crate::money::{CostBasis, Usd};
use crate::origin::Door;
use crate::providers::Blame;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Call)]
pub(crate) struct CallView {
    pub id: String,
    pub at: String,
    /// Of all steps, without the time between them.
    pub duration_ms: u64,
    pub key: String,
    pub key_name: String,
    pub key_revoked: bool,
    /// The team that its key was in at the time.
    pub team: Option<String>,
    pub team_name: Option<String>,
    pub door: Door,
    /// The id of its session, unless it is a lone prompt.
    pub session: Option<String>,
    /// The combo, target or name that was asked for.
    pub asked: String,
    pub outcome: CallOutcome,
    pub cause: Option<String>,
    /// Whose fault it was: `request`, `key` (the provider's), `model`, `provider` or `ourselves`.
    #[schema(value_type = Option<String>)]
    pub blame: Option<Blame>,
    /// What a refused caller was told.
    pub message: Option<String>,
    /// The one whose answer was given, or else the last one that was called.
    pub target: Option<String>,
    pub finish_reason: Option<String>,
    /// Of all attempts, as are the other tokens and `cost_usd`.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// Among the prompt's tokens, as are `cache_write_tokens`. Both are null where they were not recorded.
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    #[schema(value_type = f64)]
    pub cost_usd: Usd,
    pub cost_basis: CostBasis,
    pub adjustments: Vec<String>,
    pub tags: Vec<String>,
    pub trace_id: Option<String>,
    /// A task that calls tools makes a call for each step.
    pub steps: u64,
    /// Refusals of this key for the same cause, just before this one, that have no record.
    pub refusals_left_out: u64,
    /// Attempts in the middle that did not fit the record.
    pub attempts_left_out: u64,
    pub attempts: Vec<AttemptView>,
    /// Skipped targets that did not fit the record.
    #[serde(default)]
    pub skipped_left_out: u64,
    /// The targets that were not called.
    #[serde(default)]
    pub skipped: Vec<SkipView>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = SkippedTarget)]
pub(crate) struct SkipView {
    pub step: u64,
    pub target: String,
    pub cause: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Attempt)]
pub(crate) struct AttemptView {
    pub step: u64,
    pub target: String,
    pub outcome: CallOutcome,
    /// The provider's HTTP status, if it replied.
    pub status: Option<u16>,
    pub cause: Option<String>,
    #[schema(value_type = Option<String>)]
    pub blame: Option<Blame>,
    pub at: String,
    pub duration_ms: u64,
    pub first_output_ms: Option<u64>,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    #[schema(value_type = f64)]
    pub cost_usd: Usd,
}

impl CallView {
    pub(super) fn of(record: CallRecord, names: &KeyNames) -> Self {
        let (key_name, key_revoked) = names.of(record.owner.as_str());
        let last = record.deciding_attempt().cloned();
        // A call with no tokens used no cache, whichever release recorded it.
        let cache = record.cache.or((record.prompt_tokens == 0).then(CacheTokens::default));
        let mut adjustments = record.adjustments;
        if record.adjustments_left_out > 0 {
            adjustments.push(format!(
                "and {} more, which did not fit this record",
                record.adjustments_left_out
            ));
        }
        Self {
            id: record.id,
            at: clock::iso(record.at),
            duration_ms: record.duration_ms,
            key: record.owner.to_string(),
            key_name,
            key_revoked,
            team_name: record.team.as_deref().map(|team| names.of(team).0),
            team: record.team,
            door: record.door,
            session: record.session.map(|id| id.to_string()),
            asked: record.asked,
            outcome: record.outcome,
            cause: record.cause,
            blame: record.blame,
            message: record.message,
            target: last.as_ref().map(|last| last.target.clone()),
            finish_reason: last.and_then(|last| last.finish_reason),
            prompt_tokens: record.prompt_tokens,
            completion_tokens: record.completion_tokens,
            cached_tokens: cache.map(|cache| cache.read),
            cache_write_tokens: cache.map(|cache| cache.written),
            cost_usd: record.cost,
            cost_basis: record.basis,
            adjustments,
            tags: record.tags.as_slice().into(),
            trace_id: record.trace_id,
            steps: 1,
            refusals_left_out: record.refusals_left_out,
            attempts_left_out: record.attempts_left_out,
            skipped_left_out: record.skipped_left_out,
            skipped: record
                .skipped
                .into_iter()
                .map(|skip| SkipView {
                    step: 1,
                    target: skip.target,
                    cause: skip.cause,
                })
                .collect(),
            attempts: record
                .attempts
                .into_iter()
                .map(|attempt| AttemptView::of(attempt, record.at, cache.is_some()))
                .collect(),
        }
    }

    /// These steps and the `next`, as one call that ended as `next` did.
    pub(super) fn followed_by(mut self, next: Self) -> Self {
        let steps = self.steps + 1;
        self.attempts.extend(
            next.attempts
                .into_iter()
                .map(|attempt| AttemptView { step: steps, ..attempt }),
        );
        self.skipped
            .extend(next.skipped.into_iter().map(|skip| SkipView { step: steps, ..skip }));
        Self {
            at: self.at,
            duration_ms: self.duration_ms + next.duration_ms,
            session: next.session.or(self.session),
            target: next.target.or(self.target),
            prompt_tokens: self.prompt_tokens + next.prompt_tokens,
            completion_tokens: self.completion_tokens + next.completion_tokens,
            cached_tokens: sum_if_known(self.cached_tokens, next.cached_tokens),
            cache_write_tokens: sum_if_known(self.cache_write_tokens, next.cache_write_tokens),
            cost_usd: self.cost_usd + next.cost_usd,
            cost_basis: self.cost_basis.max(next.cost_basis),
            adjustments: union(self.adjustments, next.adjustments),
            tags: union(self.tags, next.tags),
            trace_id: next.trace_id.or(self.trace_id),
            steps,
            attempts_left_out: self.attempts_left_out + next.attempts_left_out,
            attempts: self.attempts,
            skipped_left_out: self.skipped_left_out + next.skipped_left_out,
            skipped: self.skipped,
            ..next
        }
    }
}

impl AttemptView {
    fn of(record: AttemptRecord, call_began: Timestamp, is_cache_known: bool) -> Self {
        Self {
            step: 1,
            target: record.target,
            outcome: record.outcome,
            status: record.status,
            cause: record.cause,
            blame: record.blame,
            at: clock::iso(clock::after(call_began, Duration::from_millis(record.offset_ms))),
            duration_ms: record.duration_ms,
            first_output_ms: record.first_output_ms,
            prompt_tokens: record.prompt_tokens,
            completion_tokens: record.completion_tokens,
            cached_tokens: is_cache_known.then_some(record.cache.read),
            cache_write_tokens: is_cache_known.then_some(record.cache.written),
            cost_usd: record.cost,
        }
    }
}

fn sum_if_known(first: Option<u64>, second: Option<u64>) -> Option<u64> {
    Some(first? + second?)
}

fn union(first: Vec<String>, second: Vec<String>) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(first.into_iter().chain(second))
        .into_iter()
        .collect()
}
