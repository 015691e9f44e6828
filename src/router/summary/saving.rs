//! What a request cost, beside what the strongest model that could have taken it would have cost.

use serde::{Deserialize, Serialize};

use super::CallSummary;
use crate::money::{CostBasis, Usd};

/// Always an estimate: it prices the tokens of the answer that was given, and another model would have written another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Saving {
    /// For all attempts.
    pub paid: Usd,
    pub strongest: String,
    pub strongest_cost: Usd,
    /// In dollars. It is below zero where the calls before the strongest one were wasted.
    saved: f64,
    basis: CostBasis,
}

impl CallSummary {
    /// Only for a whole answer from a model that the router chose, and only if every price is known.
    pub(crate) fn saving(&self) -> Option<Saving> {
        self.result().ok()?;
        let strongest = self.choice.as_ref()?.strongest()?;
        let strongest_cost = strongest
            .spec
            .price
            .as_ref()?
            .cost(&self.deciding_attempt()?.bill?.usage);
        Some(Saving::new(
            self.known_cost()?,
            strongest.name.to_string(),
            strongest_cost,
        ))
    }
}

impl Saving {
    /// For a task of several steps.
    pub(crate) fn with_earlier_steps(self, earlier: &Self) -> Self {
        Self::new(
            self.paid + earlier.paid,
            self.strongest,
            self.strongest_cost + earlier.strongest_cost,
        )
    }

    fn new(paid: Usd, strongest: String, strongest_cost: Usd) -> Self {
        Self {
            paid,
            strongest,
            strongest_cost,
            saved: strongest_cost.dollars_above(paid),
            basis: CostBasis::Estimated,
        }
    }
}
