//! An answer that has ended properly, with what it cost.

use serde_json::{Value, json};

use crate::llm::{Content, FinishReason, Usage};
use crate::money::Usd;
use crate::router::{Account, Basis};

pub(crate) struct Answer {
    pub target: String,
    /// Its tool calls have the ids and names that the caller sees.
    pub turn: Vec<Content>,
    pub reason: FinishReason,
    pub stop_sequence: Option<String>,
    /// Of the call that answered.
    pub usage: Usage,
    /// Of all attempts.
    cost: Usd,
    basis: Basis,
    /// Words for a person, if the answer is not all that the model had to say.
    pub notice: Option<String>,
    /// Whether its record could not be stored.
    pub is_lost: bool,
}

impl Answer {
    pub(super) fn new(turn: Vec<Content>, reason: FinishReason, notice: Option<String>, account: &Account) -> Self {
        let report = &account.report;
        let target = report.provider.iter().chain(&report.model).map(String::as_str);
        Self {
            target: Vec::from_iter(target).join("/"),
            turn,
            reason,
            stop_sequence: account.stop_sequence.clone(),
            usage: account.usage,
            cost: report.cost_envelope.actual,
            basis: report.cost_envelope.basis,
            notice,
            is_lost: false,
        }
    }

    /// A door's `usage`, with the two fields that waypost adds. A cost that is not known is null, and never zero.
    pub(super) fn with_cost(&self, mut usage: Value) -> Value {
        usage["cost"] = json!((self.basis != Basis::Unpriced).then_some(self.cost));
        usage["cost_basis"] = json!(self.basis);
        usage
    }
}
