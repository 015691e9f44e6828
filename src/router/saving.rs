//! What a request cost, beside what the strongest model that could have taken it would have cost.

use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::report::Basis;
use crate::config::Target;
use crate::money::Usd;

/// Always an estimate: it prices the tokens of the answer that was given, and another model would have written another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Saving {
    /// For all attempts.
    pub paid: Usd,
    pub strongest: String,
    pub strongest_cost: Usd,
    /// In dollars. It is below zero where the calls before the strongest one were wasted.
    saved: f64,
    basis: Basis,
}

impl Saving {
    /// `None` unless every price is known. The last of `attempts` gave the answer.
    pub(super) fn of(attempts: &[Attempt], strongest: &Target) -> Option<Self> {
        if attempts.iter().any(|attempt| attempt.totals.unpriced > 0) {
            return None;
        }
        let strongest_cost = strongest.spec.price.as_ref()?.cost(&attempts.last()?.bill?.usage);
        let paid = attempts.iter().map(|attempt| attempt.totals.cost).sum();
        Some(Self::new(paid, strongest.name.to_string(), strongest_cost))
    }

    /// For a task of several steps.
    pub(crate) fn with_earlier_steps(self, earlier: &Self) -> Self {
        Self::new(self.paid + earlier.paid, self.strongest, self.strongest_cost + earlier.strongest_cost)
    }

    fn new(paid: Usd, strongest: String, strongest_cost: Usd) -> Self {
        Self { paid, strongest, strongest_cost, saved: strongest_cost.dollars_above(paid), basis: Basis::Estimated }
    }
}
