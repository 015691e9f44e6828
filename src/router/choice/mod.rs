//! Which targets to try, and in what order: pure functions of a snapshot, so that a recommendation and a
//! real call agree.

mod demand;
mod dial;
mod difficulty;
mod filter;
mod obstacle;
mod options;
mod rank;
mod select;
mod size;
mod sizing;
mod strength;
mod why;

use std::collections::HashMap;

use jiff::Timestamp;

pub(crate) use demand::Requirements;
pub use demand::{Demand, Needs};
pub(crate) use difficulty::Difficulty;
pub(crate) use filter::availability;
pub(crate) use obstacle::Obstacle;
pub use options::Options;
pub use rank::Ranking;
pub use select::{Selection, is_allowed, select};
pub use size::{BYTES_PER_TOKEN, Size};
pub(super) use sizing::{DEFAULT_CAP, Sizing};
pub(super) use strength::{strongest, weakest_first};

use self::dial::Aim;
use super::health::Healths;
use crate::config::{QuirkBook, Target};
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

/// A [`Plan`] whose reasons can still be told apart.
pub(crate) struct Choice {
    /// Best first.
    pub candidates: Vec<Candidate>,
    pub left_out: Vec<(Target, Obstacle)>,
    aim: Aim,
}

/// The plan for a request of text and images, by the catalog's quirks alone.
pub fn plan(selection: &Selection, demand: &Demand, ceiling: Option<&Ceiling>, snapshot: &Snapshot) -> Plan {
    choose(selection, &Requirements::from(demand.clone()), ceiling, snapshot, &QuirkBook::default()).into()
}

pub(crate) fn choose(
    selection: &Selection,
    requirements: &Requirements,
    ceiling: Option<&Ceiling>,
    snapshot: &Snapshot,
    quirks: &QuirkBook,
) -> Choice {
    let mut candidates = Vec::new();
    let mut left_out = Vec::new();
    for (target, weight) in &selection.targets {
        let sizing = Sizing { target, quirks: &quirks.of(target), requirements };
        match filter::admit(sizing, ceiling, snapshot) {
            Ok(candidate) => candidates.push((candidate, *weight)),
            Err(obstacle) => left_out.push((target.clone(), obstacle)),
        }
    }
    let aim = selection.ranking.aim(&candidates, requirements);
    let candidates = rank::rank(candidates, selection.ranking, aim, requirements, snapshot);
    Choice { candidates, left_out, aim }
}

impl Choice {
    /// Takes out the candidates against which `obstacle` finds something.
    pub fn leave_out(&mut self, obstacle: impl Fn(&Target) -> Option<Obstacle>) {
        for candidate in std::mem::take(&mut self.candidates) {
            match obstacle(&candidate.target) {
                Some(obstacle) => self.left_out.push((candidate.target, obstacle)),
                None => self.candidates.push(candidate),
            }
        }
    }
}

impl From<Choice> for Plan {
    fn from(choice: Choice) -> Self {
        Self { candidates: choice.candidates, excluded: Excluded::all(&choice.left_out) }
    }
}

impl Excluded {
    pub(super) fn all(left_out: &[(Target, Obstacle)]) -> Vec<Self> {
        left_out.iter().map(|(target, why)| Self { target: target.clone(), reason: why.to_string() }).collect()
    }
}

impl Candidate {
    pub fn worst_case(&self) -> Option<Usd> {
        Some(self.target.spec.price.as_ref()?.worst_case(self.size.bound, self.max_tokens))
    }

    /// The cap under which the call cannot cost more than `budget`, if that leaves a useful answer.
    pub fn cap_within(&self, budget: Usd) -> Option<u64> {
        let cap = self.target.spec.price.as_ref()?.affordable_answer(self.size.bound, budget).min(self.max_tokens);
        (cap >= MIN_ANSWER_TOKENS.min(self.max_tokens)).then_some(cap)
    }
}

#[cfg(test)]
mod tests;
