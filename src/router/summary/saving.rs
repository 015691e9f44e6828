//! What a request cost, beside what the strongest model that could have taken it would have cost with its cache warm.

use serde::{Deserialize, Serialize};

use super::CallSummary;
use crate::config::Target;
use crate::llm::{Reuse, Usage};
use crate::money::{CostBasis, Usd};
use crate::router::Attempt;

/// The part of a prompt that is new is only a guess, so a cache counts as warm unless it missed this many times that.
const NEW_TOKENS_MARGIN: u64 = 2;

/// Always an estimate: it prices the tokens of the answer that was given, and another model would have written another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Saving {
    /// For all attempts.
    pub paid: Usd,
    pub strongest: String,
    pub strongest_cost: Usd,
    /// In dollars. It is below zero where calls were wasted, or a cache was lost.
    saved: f64,
    basis: CostBasis,
}

impl CallSummary {
    /// Only for a whole answer from a model that the router chose, and only if every price is known.
    pub(crate) fn saving(&self) -> Option<Saving> {
        self.result().ok()?;
        let choice = self.choice.as_ref()?;
        let strongest = choice.strongest()?;
        let attempt = self.deciding_attempt()?;
        let mut usage = attempt.bill?.usage;
        if self.reuse == Reuse::Conversation {
            let has_stayed = self.attempts.len() == 1 && self.last_target.as_deref() == Some(&*attempt.target().name);
            usage = with_warm_cache(attempt, choice.new_tokens, has_stayed, strongest);
        }
        let strongest_cost = strongest.spec.price.as_ref()?.cost(&usage);
        Some(Saving::new(
            self.known_cost()?,
            strongest.name.to_string(),
            strongest_cost,
        ))
    }
}

/// The attempt's usage if its whole conversation had gone to the strongest model: all that the call before sent is read
/// from the cache, and the rest is written to it. `new_tokens` is a guess at that rest, unless this is the first call.
///
/// A session that `has_stayed` on its target and still missed the cache has paused, or changed its history. It would have
/// missed at the strongest model too.
fn with_warm_cache(attempt: &Attempt, new_tokens: Option<u64>, has_stayed: bool, strongest: &Target) -> Usage {
    let least_cached = strongest.quirks().least_cached_tokens;
    let usage = attempt.usage();
    let prompt = usage.prompt_tokens();
    let guessed = attempt.candidate.size.tokens.max(1);
    let new = new_tokens.map_or(prompt, |new| prompt.saturating_mul(new.min(guessed)) / guessed);
    let missed = prompt - usage.cache_read;
    let most_new = new.saturating_mul(NEW_TOKENS_MARGIN);
    let is_strongest = attempt.target().name == strongest.name;
    let has_cache = is_strongest || usage.cache_write_tokens() > 0;
    let was_cacheable = prompt.saturating_sub(most_new) >= attempt.target().quirks().least_cached_tokens;
    let was_warm = new_tokens.is_none() || (usage.cache_read > 0 && missed <= most_new);
    let would_miss_alike = was_warm || (has_stayed && has_cache && was_cacheable);
    let could_be_warm = usage.cache_read.max(prompt - new) >= least_cached;
    if is_strongest && (would_miss_alike || !could_be_warm) {
        return usage;
    }
    if prompt < least_cached {
        return usage.uncached();
    }
    let uncached = match (could_be_warm, would_miss_alike) {
        (false, _) => prompt,
        (true, true) => missed,
        (true, false) => new,
    };
    let for_an_hour = usage.cache_write_1h.min(uncached);
    Usage {
        input: 0,
        cache_read: prompt - uncached,
        cache_write: uncached - for_an_hour,
        cache_write_1h: for_an_hour,
        ..usage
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
