//! Which of several models is the stronger.

use super::Candidate;
use crate::catalog::{Tier, capability_index};
use crate::config::Target;
use crate::money::Usd;

/// By tier, then by public results, and then by price. Each counts only if it is known for the whole tier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Strength {
    tier: Tier,
    index: Option<u16>,
    /// Of an output token and an input token.
    price: Option<(Usd, Usd)>,
}

/// The strength of each, among the others.
fn strengths(targets: &[&Target]) -> Vec<Strength> {
    let mut strengths = Vec::new();
    let mut has_unrated = [false; 3];
    let mut has_unpriced = [false; 3];
    for target in targets {
        let tier = target.spec.tier();
        let index = if has_unrated[tier as usize] {
            None
        } else {
            capability_index(target.model())
        };
        let price = target
            .spec
            .price
            .as_ref()
            .map(|price| (price.base.output, price.base.input));
        has_unrated[tier as usize] |= index.is_none();
        has_unpriced[tier as usize] |= price.is_none();
        strengths.push(Strength { tier, index, price });
    }
    for strength in &mut strengths {
        if has_unpriced[strength.tier as usize] {
            strength.price = None;
        }
        if has_unrated[strength.tier as usize] {
            strength.index = None;
        }
    }
    strengths
}

/// The weakest first. Equals keep their order.
pub(crate) fn weakest_first(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut rated = with_strengths(candidates);
    rated.sort_by_key(|(strength, _)| *strength);
    rated.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The strongest first. Equals keep their order.
pub(super) fn strongest_first(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut rated = with_strengths(candidates);
    rated.sort_by_key(|(strength, _)| std::cmp::Reverse(*strength));
    rated.into_iter().map(|(_, candidate)| candidate).collect()
}

/// Of equals, the first.
pub(crate) fn strongest(candidates: &[Candidate]) -> Option<&Candidate> {
    let strengths = strengths(&targets_of(candidates));
    strengths
        .into_iter()
        .zip(candidates)
        .rev()
        .max_by_key(|(strength, _)| *strength)
        .map(|(_, candidate)| candidate)
}

/// Whether public results tell some of these models apart.
pub(super) fn are_rated_apart(targets: &[&Target]) -> bool {
    strengths(targets).windows(2).any(|pair| pair[0].index != pair[1].index)
}

fn with_strengths(candidates: Vec<Candidate>) -> Vec<(Strength, Candidate)> {
    strengths(&targets_of(&candidates))
        .into_iter()
        .zip(candidates)
        .collect()
}

pub(super) fn targets_of(candidates: &[Candidate]) -> Vec<&Target> {
    candidates.iter().map(|candidate| &candidate.target).collect()
}
