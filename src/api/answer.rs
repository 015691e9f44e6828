//! An answer that has ended properly, with what it cost.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::clock;
use crate::llm::{Content, FinishReason, Usage};
use crate::money::Usd;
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

#[derive(Serialize)]
pub(super) struct Priced<'a, U> {
    #[serde(flatten)]
    usage: U,
    /// A cost that is not known is null, and never zero.
    cost: Option<Usd>,
    cost_basis: Basis,
    #[serde(skip_serializing_if = "Option::is_none")]
    saving: Option<&'a Saving>,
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
        json!(self.priced(usage))
    }

    /// The same, not yet written.
    pub(super) fn priced<U>(&self, usage: U) -> Priced<'_, U> {
        Priced { saving: self.saving.as_ref(), ..Priced::new(usage, &self.cost) }
    }
}

impl<U> Priced<'_, U> {
    fn new(usage: U, cost: &Cost) -> Self {
        let known = (cost.basis != Basis::Unpriced).then_some(cost.actual);
        Self { usage, cost: known, cost_basis: cost.basis, saving: None }
    }
}

pub(super) fn with_cost(usage: Value, cost: &Cost) -> Value {
    json!(Priced::new(usage, cost))
}
