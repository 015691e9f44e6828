//! Which targets to try, and in what order: pure functions of a snapshot, so that a recommendation and a
//! real call agree.

mod demand;
mod filter;
mod rank;
mod select;

use std::collections::HashMap;

use jiff::Timestamp;

pub use demand::{BYTES_PER_TOKEN, Demand, Needs, Options, Size};
pub use rank::Ranking;
pub use select::{Selection, is_allowed, select};

use super::health::Healths;
use crate::config::Target;
use crate::ledger::Totals;
use crate::money::Usd;
use crate::vars::Vars;

/// The shortest answer for which a cap is lowered to fit a budget.
const MIN_ANSWER_TOKENS: u64 = 256;

/// All that a choice depends on besides the request.
pub struct Snapshot<'a> {
    pub now: Timestamp,
    pub health: &'a Healths,
    /// Today's usage by target.
    pub measured: &'a HashMap<String, Totals>,
    /// `None` to take every key as set.
    pub vars: Option<&'a Vars>,
    /// Counts this instance's calls through the combo.
    pub turn: u64,
}

/// The most that a task may cost, and the budget that says so.
#[derive(Clone, Debug)]
pub struct Ceiling {
    pub usd: Usd,
    pub source: String,
    /// Whether its amount would tell the caller of others' spend.
    pub is_private: bool,
}

impl Ceiling {
    pub fn new(usd: Usd, source: String) -> Self {
        Self { usd, source, is_private: false }
    }
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub target: Target,
    /// How many earlier turns of the conversation fit.
    pub turns: usize,
    /// The prompt with those turns.
    pub size: Size,
    /// The cap on the answer.
    pub max_tokens: u64,
    /// `None` for a model with no known price.
    pub expected_cost: Option<Usd>,
    /// From 0 to 1.
    pub score: f64,
    pub needs_probe: bool,
}

#[derive(Clone, Debug)]
pub struct Excluded {
    pub target: Target,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Best first.
    pub candidates: Vec<Candidate>,
    pub excluded: Vec<Excluded>,
}

pub fn plan(selection: &Selection, demand: &Demand, ceiling: Option<&Ceiling>, snapshot: &Snapshot) -> Plan {
    let (mut candidates, mut excluded) = (Vec::new(), Vec::new());
    for (target, weight) in &selection.targets {
        match filter::admit(target, demand, ceiling, snapshot) {
            Ok(candidate) => candidates.push((candidate, *weight)),
            Err(reason) => excluded.push(Excluded { target: target.clone(), reason }),
        }
    }
    Plan { candidates: rank::rank(candidates, selection.ranking, demand, snapshot), excluded }
}

impl Candidate {
    pub fn worst_case(&self) -> Option<Usd> {
        Some(self.target.spec.price.as_ref()?.worst_case(self.size.bound, self.max_tokens))
    }

    /// The same call with the older half of its earlier turns left out, if it has any.
    pub fn with_fewer_turns(&self, demand: &Demand) -> Option<Self> {
        let turns = self.turns / 2;
        let size = demand.turns.iter().rev().take(turns).fold(demand.size, |size, turn| size + *turn);
        (self.turns > 0).then(|| Self { turns, size, ..self.clone() })
    }

    /// The cap under which the call cannot cost more than `budget`, if that leaves a useful answer.
    pub fn cap_within(&self, budget: Usd) -> Option<u64> {
        let cap = self.target.spec.price.as_ref()?.affordable_answer(self.size.bound, budget).min(self.max_tokens);
        (cap >= MIN_ANSWER_TOKENS.min(self.max_tokens)).then_some(cap)
    }
}

#[cfg(test)]
mod tests;
