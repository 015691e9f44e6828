//! Which targets to try, and in what order: pure functions of a conditions, so that a recommendation and a
//! real call agree.

mod dial;
mod difficulty;
mod filter;
mod options;
mod rank;
mod requirements;
mod select;
mod size;
mod sizing;
mod skip_reason;
mod strength;
mod why;

use std::collections::HashMap;

use jiff::Timestamp;

pub(crate) use difficulty::Difficulty;
pub(crate) use filter::availability;
pub(crate) use options::Options;
pub(crate) use rank::Ranking;
pub(crate) use requirements::{Needs, Requirements};
pub(crate) use select::{Selection, is_allowed, select};
pub(crate) use size::{BYTES_PER_TOKEN, Size};
pub(super) use sizing::{DEFAULT_CAP, Sizing};
pub(crate) use skip_reason::SkipReason;
pub(super) use strength::{strongest, weakest_first};

use self::dial::Aim;
use super::health::Healths;
use crate::config::{Connections, Target};
use crate::ledger::Totals;
use crate::money::Usd;

/// The shortest answer for which a cap is lowered to fit a budget.
const MIN_ANSWER_TOKENS: u64 = 256;

/// All that a choice depends on besides the request.
pub(crate) struct Conditions<'a> {
    pub now: Timestamp,
    pub health: &'a Healths,
    /// Today's usage by target.
    pub measured: &'a HashMap<String, Totals>,
    /// `None` to take every provider as set up.
    pub connections: Option<&'a Connections>,
    /// Counts this instance's calls through the combo.
    pub turn: u64,
}

/// The most that a task may cost, and the budget that says so.
#[derive(Clone, Debug)]
pub(crate) struct Ceiling {
    pub usd: Usd,
    pub source: String,
    /// Whether its amount would tell the caller of others' spend.
    pub is_private: bool,
}

impl Ceiling {
    pub(crate) fn new(usd: Usd, source: String) -> Self {
        Self { usd, source, is_private: false }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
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
pub(crate) struct Skipped {
    pub target: Target,
    pub reason: SkipReason,
}

pub(crate) struct Choice {
    /// Best first.
    pub candidates: Vec<Candidate>,
    pub skipped: Vec<Skipped>,
    aim: Aim,
}

pub(crate) fn choose(
    selection: &Selection,
    requirements: &Requirements,
    ceiling: Option<&Ceiling>,
    conditions: &Conditions,
) -> Choice {
    let mut candidates = Vec::new();
    let mut skipped = Vec::new();
    for (target, weight) in &selection.targets {
        let sizing = Sizing { target, quirks: &target.quirks(), requirements };
        match filter::admit(sizing, ceiling, conditions) {
            Ok(candidate) => candidates.push((candidate, *weight)),
            Err(reason) => skipped.push(Skipped { target: target.clone(), reason }),
        }
    }
    let aim = selection.ranking.aim(&candidates, requirements);
    let candidates = rank::rank(candidates, selection.ranking, aim, conditions);
    Choice { candidates, skipped, aim }
}

impl Choice {
    /// Takes out the candidates against which `reason_to_skip` finds something.
    pub(crate) fn skip(&mut self, reason_to_skip: impl Fn(&Target) -> Option<SkipReason>) {
        for candidate in std::mem::take(&mut self.candidates) {
            match reason_to_skip(&candidate.target) {
                Some(reason) => self.skipped.push(Skipped { target: candidate.target, reason }),
                None => self.candidates.push(candidate),
            }
        }
    }
}

impl Candidate {
    pub(crate) fn worst_case(&self) -> Option<Usd> {
        Some(self.target.spec.price.as_ref()?.worst_case(self.size.bound, self.max_tokens))
    }

    /// The cap under which the call cannot cost more than `budget`, if that leaves a useful answer.
    pub(crate) fn cap_within(&self, budget: Usd) -> Option<u64> {
        let cap = self.target.spec.price.as_ref()?.affordable_answer(self.size.bound, budget).min(self.max_tokens);
        (cap >= MIN_ANSWER_TOKENS.min(self.max_tokens)).then_some(cap)
    }
}

#[cfg(test)]
mod tests;
