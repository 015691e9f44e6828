//! Sizes an attempt to its budgets and holds its worst case, waiting for other calls' holds if it must.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Routing;
use super::billing::TOKENS_AHEAD;
use super::choice::{Candidate, Ceiling, Requirements, Sizing, SkipReason};
use super::fallback::PlannedAttempt;
use super::planning::Planner;
use super::prepare::PrepareError;
use crate::ledger::{Account, Balance, ExpectedTokens, Headroom, Need};
use crate::llm::Usage;
use crate::money::Usd;

/// A cap is never lowered below this just to leave room for other calls.
const MIN_SHARED_CAP: u64 = 8_192;
/// Agents ask for far more than they use, so a rate does not go by their `max_tokens` beyond this.
const LONGEST_EXPECTED_ANSWER: u64 = 4_096;
/// How often a call that waits for others' holds looks again.
const FIRST_POLL: Duration = Duration::from_millis(20);
const LONGEST_POLL: Duration = Duration::from_millis(500);
/// When no hold has been settled for so long, a waiting call asks whether their calls are still running.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(30);

/// An attempt's size.
pub(super) struct SizedAttempt {
    pub candidate: Candidate,
    /// The budget that lowered its cap, if one did.
    pub lowered_by: Option<Ceiling>,
    pub need: Need,
}

/// A wait for other calls' holds.
struct Wait {
    poll: Duration,
    balance: Balance,
    changed_at: Instant,
}

impl Routing {
    pub(super) async fn size_and_hold(&mut self, next: &PlannedAttempt) -> Result<SizedAttempt, PrepareError> {
        let mut wait: Option<Wait> = None;
        let mut short: Option<Arc<Account>> = None;
        loop {
            let sized = self.size(next).await?;
            let headroom = &self.budget.headroom;
            short.take_if(|account| headroom.has_room(account, sized.need.worst_case));
            if short.is_none() {
                short = self.budget.hold(&sized.need).await?;
            }
            let Some(account) = &short else {
                return Ok(sized);
            };
            match &mut wait {
                // The refusal has shown the balance, and a smaller call may fit at once.
                None => wait = Some(Wait::new()),
                // Boxed, because its future is large and rarely needed.
                Some(wait) => Box::pin(self.wait_for(account, sized.need.worst_case, wait)).await?,
            }
            self.pause(Duration::ZERO).await?;
        }
    }

    pub(super) async fn size(&mut self, next: &PlannedAttempt) -> Result<SizedAttempt, SkipReason> {
        let spent = self.summary.cost();
        self.planner.look_up_count(&self.budget.headroom, spent).await;
        let left = self.budget.headroom.left(spent).map(Ceiling::from);
        let ceiling = self.planner.ceiling(spent, left);
        let sizing = Sizing {
            target: &next.target,
            quirks: &next.quirks,
            requirements: &self.planner.requirements,
        };
        let mut candidate = sizing.candidate(next.most_turns, ceiling.as_ref())?;
        let wanted_cap = sizing.cap_for(candidate.size).min(next.most_tokens);
        let lowered_by = if candidate.max_tokens < wanted_cap {
            ceiling
        } else {
            None
        };
        candidate.max_tokens = candidate.max_tokens.min(wanted_cap);
        let mut sized = SizedAttempt::new(candidate, lowered_by, sizing.requirements, spent);
        if self.leaves_room {
            sized.leave_room(&self.budget.headroom);
        }
        Ok(sized)
    }

    /// Pauses, and reads `account` again. It gives up once the holds on it are no longer being settled.
    async fn wait_for(&mut self, account: &Account, most: Usd, wait: &mut Wait) -> Result<(), PrepareError> {
        let ledger = self.router.ledger.clone();
        if wait.changed_at.elapsed() >= LONGEST_STANDSTILL {
            if !ledger.has_live_holds(account).await? {
                self.hold_deadline = Instant::now();
            }
            wait.changed_at = Instant::now();
        }
        if Instant::now() >= self.hold_deadline {
            return Err(SkipReason::Held {
                most,
                held: self.budget.headroom.held_as_shown(account),
                budget: account.description.clone(),
            }
            .into());
        }
        self.pause(wait.poll.mul_f64(0.5 + fastrand::f64())).await?;
        wait.poll = (wait.poll * 2).min(LONGEST_POLL);
        let balance = ledger.refresh(&mut self.budget.headroom, account).await?;
        if balance != wait.balance {
            wait.balance = balance;
            wait.changed_at = Instant::now();
        }
        Ok(())
    }
}

impl Planner {
    /// What the first attempt is likely to hold.
    pub(crate) fn first_need(&self, headroom: &Headroom) -> Option<Need> {
        let choice = self.choose(headroom.left(Usd::ZERO).map(Ceiling::from));
        let first = choice.candidates.into_iter().next()?;
        let mut sized = SizedAttempt::new(first, None, &self.requirements, Usd::ZERO);
        sized.leave_room(headroom);
        Some(Need {
            tokens: None,
            ..sized.need
        })
    }

    /// Reads what a provider has counted of the prompt before. That takes a round trip, so it is done only for a rate of
    /// tokens, or if the prompt by its bytes could take more than its share of a budget.
    pub(crate) async fn look_up_count(&mut self, headroom: &Headroom, spent: Usd) {
        let Some(prompt) = &self.prompt else {
            return;
        };
        let share = self.ceiling(spent, headroom.fair_share(spent).map(Ceiling::from));
        if self.has_token_rate || share.is_some_and(|share| self.could_cost_more_than(share.usd)) {
            self.requirements.counted = Box::pin(prompt.look_up()).await.cloned();
        }
    }

    fn could_cost_more_than(&self, amount: Usd) -> bool {
        let bound = self.requirements.size_with(usize::MAX).bound;
        let mut prices = self
            .selection
            .targets
            .iter()
            .filter_map(|(target, _)| target.spec.price.as_ref());
        prices.any(|price| price.worst_case(bound, MIN_SHARED_CAP, self.requirements.longest_cache) > amount)
    }
}

impl SizedAttempt {
    /// For a call that has `spent` so much on earlier attempts.
    fn new(candidate: Candidate, lowered_by: Option<Ceiling>, requirements: &Requirements, spent: Usd) -> Self {
        let prefix = requirements.counted_at(&candidate.target);
        let mut usage = Usage {
            input: candidate.size.tokens,
            output: candidate.max_tokens.min(TOKENS_AHEAD),
            ..Usage::default()
        };
        if let Some(prefix) = prefix.filter(|prefix| prefix.is_cached) {
            usage.cache_read = prefix.tokens;
            usage.input = prefix.rest.tokens;
        }
        let price = candidate.target.spec.price.as_ref();
        let need = Need {
            spent,
            worst_case: candidate.worst_case().unwrap_or_default(),
            estimate: price.map_or(Usd::ZERO, |price| price.cost(&usage)),
            can_shrink: false,
            tokens: Some(ExpectedTokens {
                prompt: usage.input,
                answer: requirements.expected_answer(candidate.max_tokens.min(LONGEST_EXPECTED_ANSWER)),
            }),
        };
        Self {
            candidate,
            lowered_by,
            need,
        }
    }

    /// Limits an offered search, and then the cap, so that the attempt holds no more than its share of what is free.
    fn leave_room(&mut self, headroom: &Headroom) {
        let Some(share) = headroom.fair_share(self.need.spent) else {
            return;
        };
        self.candidate.keep_offer_within(share.usd);
        self.need.worst_case = self.candidate.worst_case().unwrap_or_default();
        if self.candidate.max_tokens <= MIN_SHARED_CAP {
            return;
        }
        if self.need.worst_case > share.usd {
            let affordable = self.candidate.cap_within(share.usd).unwrap_or(0).max(MIN_SHARED_CAP);
            // Some models' budget for thinking follows the cap, and each change of that empties their cache.
            self.candidate.max_tokens = 1 << affordable.ilog2();
            self.need.worst_case = self.candidate.worst_case().unwrap_or_default();
            self.lowered_by = Some(Ceiling {
                is_share: true,
                ..share.into()
            });
        }
        self.need.can_shrink = self.candidate.max_tokens > MIN_SHARED_CAP;
    }
}

impl Wait {
    fn new() -> Self {
        Self {
            poll: FIRST_POLL,
            balance: Balance::default(),
            changed_at: Instant::now(),
        }
    }
}
