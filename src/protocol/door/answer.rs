//! An answer that has ended properly, with what it cost.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::clock;
use crate::llm::{Content, FinishReason, Usage};
use crate::router::{Account, Basis, Cost, Saving};

pub(crate) struct Answer {
    pub target: String,
    pub ended_at: Timestamp,
    /// Its tool calls have the ids and names that the caller sees.
    pub turn: Vec<Content>,
    pub reason: FinishReason,
    pub stop_sequence: Option<String>,
    /// Of the call that answered.
    pub usage: Usage,
    /// Of all attempts.
    cost: Cost,
    saving: Option<Saving>,
    /// Words for a person, if the answer is not all that the model had to say.
    pub notice: Option<String>,
    /// Whether its record could not be stored.
    pub is_lost: bool,
}

impl Answer {
    pub(super) fn new(turn: Vec<Content>, reason: FinishReason, notice: Option<String>, account: &Account) -> Self {
        Self {
            target: account.target(),
            ended_at: clock::now(),
            turn,
            reason,
            stop_sequence: account.stop_sequence.clone(),
            usage: account.usage,
            cost: account.report.cost_envelope.clone(),
            saving: account.saving.clone(),
            notice,
            is_lost: false,
        }
    }

    /// A door's `usage`, with the fields that waypost adds.
    pub(super) fn with_cost(&self, usage: Value) -> Value {
        let mut usage = with_cost(usage, &self.cost);
        if let Some(saving) = &self.saving {
            usage["saving"] = json!(saving);
        }
        usage
    }
}

/// A cost that is not known is null, and never zero.
pub(super) fn with_cost(mut usage: Value, cost: &Cost) -> Value {
    usage["cost"] = json!((cost.basis != Basis::Unpriced).then_some(cost.actual));
    usage["cost_basis"] = json!(cost.basis);
    usage
}
