//! The account of a routed task that its caller gets: which model, why, what it cost, and what failed on the way.

use serde::{Deserialize, Serialize};

use crate::money::Usd;

/// How a routed task ends, with the cause for its caller.
#[derive(Debug)]
pub enum End {
    Completed,
    Failed(String),
    /// By policy, before any provider was called.
    Refused(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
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

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    pub estimated: Usd,
    /// Of all attempts.
    pub actual: Usd,
    pub(super) currency: Currency,
    pub basis: Basis,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) enum Currency {
    #[default]
    #[serde(rename = "USD")]
    Usd,
}

/// From the most to the least certain. A task has that of its least certain attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    #[default]
    Reported,
    Estimated,
    Unpriced,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub event: Event,
    pub(super) provider: String,
    pub(super) model: String,
    pub(super) timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    PrimarySelected,
    FallbackNeeded,
    FallbackSelected,
    Skipped,
    /// Ended after its text had begun, or by the caller.
    Interrupted,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub allowed: bool,
    pub reason: String,
}

/// As OpenAI counts: the cached tokens are among the prompt's, and the reasoning among the completion's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tokens {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) cached_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) reasoning_tokens: u64,
}

impl Report {
    pub fn refusal(cause: String) -> (End, Self) {
        let report = Self {
            routing_explanation: "No model was called.".into(),
            policy_verdict: Verdict { allowed: false, reason: cause.clone() },
            ..Self::default()
        };
        (End::Refused(cause), report)
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
