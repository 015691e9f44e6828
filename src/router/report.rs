//! The account of a routed task that its caller gets: which model, why, what it cost, and what failed on the way.

use serde::{Deserialize, Serialize};

use crate::llm::Usage;
use crate::message::Metadata;
use crate::money::Usd;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub routing_explanation: String,
    pub cost_envelope: Cost,
    pub resilience_trace: Vec<Step>,
    pub policy_verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<String>,
    /// How many earlier turns of the conversation the model was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_turns: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub estimated: Usd,
    /// Of all attempts.
    pub actual: Usd,
    pub(super) currency: Currency,
    pub basis: Basis,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) enum Currency {
    #[default]
    #[serde(rename = "USD")]
    Usd,
}

/// From the most to the least certain. A task has that of its least certain attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Basis {
    #[default]
    Reported,
    Estimated,
    Unpriced,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub event: Event,
    pub(super) provider: String,
    pub(super) model: String,
    pub(super) timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    PrimarySelected,
    FallbackNeeded,
    FallbackSelected,
    Skipped,
    /// Ended after its text had begun, or by the caller.
    Interrupted,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub allowed: bool,
    pub reason: String,
}

/// As OpenAI counts: the cached tokens are among the prompt's, and the reasoning among the completion's.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) cached_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) reasoning_tokens: u64,
}

impl Report {
    /// For a request that no provider saw.
    pub(crate) fn of_refusal(cause: String) -> Self {
        Self {
            routing_explanation: "No model was called.".into(),
            policy_verdict: Verdict { allowed: false, reason: cause },
            ..Self::default()
        }
    }

    /// Makes this report of one step of a task cover its `earlier` steps too.
    pub(crate) fn add_earlier_steps(&mut self, earlier: Self) {
        let cost = &mut self.cost_envelope;
        cost.estimated += earlier.cost_envelope.estimated;
        cost.actual += earlier.cost_envelope.actual;
        cost.basis = cost.basis.max(earlier.cost_envelope.basis);
        self.resilience_trace.splice(0..0, earlier.resilience_trace);
        if let Some(earlier) = earlier.usage {
            let usage = self.usage.get_or_insert_with(|| Tokens::of(Usage::default()));
            usage.prompt_tokens += earlier.prompt_tokens;
            usage.completion_tokens += earlier.completion_tokens;
            usage.cached_tokens += earlier.cached_tokens;
            usage.reasoning_tokens += earlier.reasoning_tokens;
        }
    }

    /// Undoes [`Report::add_earlier_steps`] on a task's results, so that logs and metrics count each step once.
    pub(crate) fn of_last_step(result: &Metadata, earlier_result: &Metadata) -> Self {
        let mut report = Self::deserialize(result).unwrap_or_default();
        if earlier_result.is_empty() {
            return report;
        }
        let earlier = Self::deserialize(earlier_result).unwrap_or_default();
        report.cost_envelope.actual = report.cost_envelope.actual.saturating_sub(earlier.cost_envelope.actual);
        report.resilience_trace.drain(..earlier.resilience_trace.len().min(report.resilience_trace.len()));
        if let (Some(usage), Some(earlier)) = (&mut report.usage, earlier.usage) {
            usage.prompt_tokens = usage.prompt_tokens.saturating_sub(earlier.prompt_tokens);
            usage.completion_tokens = usage.completion_tokens.saturating_sub(earlier.completion_tokens);
        }
        report
    }
}

impl Tokens {
    pub(super) fn of(usage: Usage) -> Self {
        Self {
            prompt_tokens: usage.prompt_tokens(),
            completion_tokens: usage.completion_tokens(),
            cached_tokens: usage.cache_read,
            reasoning_tokens: usage.reasoning,
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
