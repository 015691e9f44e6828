//! What a target's hosted tools add to a call's worst case, and how many searches a budget leaves room for.

use std::sync::Arc;

use super::sizing::LARGEST_CONTEXT;
use super::{Candidate, Ceiling, MIN_ANSWER_TOKENS, Sizing, SkipReason};
use crate::catalog::{Api, Model, Quirks};
use crate::llm::CacheMark;
use crate::money::Usd;
use crate::providers::{Host, HostedPlan, HostedPlanError, is_long_cache};
use crate::router::fees::SearchFee;

/// What one search is taken to add to a prompt at most, with the model's words before it. Providers state no limit.
pub(crate) const TOKENS_PER_SEARCH: u64 = 32_000;
/// The most that a provider's own description of one of its tools has.
const TOKENS_PER_TOOL: u64 = 5_120;
/// The limit under a budget, where the caller gave none.
const DEFAULT_SEARCHES: u64 = 5;
const MAX_SEARCHES: u64 = 1_024;
const NO_ROOM: &str = "a budget leaves no room for it";

/// One call's hosted tools at its target.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostedCall {
    pub plan: HostedPlan,
    pub search_fee: SearchFee,
    /// The most that they add to the tokens that the model reads. Searches and their fees count only under a budget.
    pub most_tokens: u64,
    pub most_fees: Usd,
    /// Whether the provider may bill for something that its answer does not count.
    pub has_unknown_fees: bool,
    /// Whether a search is only offered, beside the caller's own tools and under a budget.
    is_agents_offer: bool,
}

impl Sizing<'_> {
    /// Gives a call that no budget has lowered yet its hosted tools.
    pub(super) fn with_hosted(self, mut call: Candidate, ceiling: Option<&Ceiling>) -> Result<Candidate, SkipReason> {
        let needs = &self.requirements.hosted;
        let spec = &self.target.spec;
        let ceiling = ceiling.filter(|_| !spec.is_free());
        let host = Host {
            wire: self.target.provider.wire,
            quirks: self.quirks,
            allows_stored_data: self.target.provider.allows_stored_data,
            is_budgeted: ceiling.is_some(),
        };
        let plan = HostedPlan::new(needs, host).map_err(|error| match (error, ceiling) {
            (HostedPlanError::Unbounded(what), Some(ceiling)) => SkipReason::Unbounded(what, ceiling.clone()),
            (HostedPlanError::Unbounded(why) | HostedPlanError::Lacks(why), _) => SkipReason::NotHosted(why),
        })?;
        if needs.has_unsized_input || needs.reads_gemini_file {
            call.size.bound = call.size.bound.max(spec.context.unwrap_or(LARGEST_CONTEXT));
        }

        if needs.asks_for_long_cache || asks_for_long_cache(self.quirks) {
            call.target.spec = Arc::new(with_long_cache(spec));
            call.longest_cache = CacheMark::OneHour;
        }
        let is_on_chat = host.wire.is_openai() && self.quirks.api == Api::Chat;
        let is_offered = plan.search.as_ref().is_some_and(|search| !search.is_forced);
        call.hosted = HostedCall {
            search_fee: SearchFee::of(self.target, self.quirks, &plan),
            most_tokens: TOKENS_PER_TOOL * plan.sent_tools() as u64,
            most_fees: Usd::ZERO,
            has_unknown_fees: needs.unpriced_input.is_some()
                || (is_on_chat && plan.sent_tools() > 0 && !self.quirks.search_fee_per_call),
            is_agents_offer: ceiling.is_some() && needs.has_functions() && is_offered,
            plan,
        };
        if let Some(ceiling) = ceiling {
            call.fit_searches_to_budget(ceiling.usd);
        }
        Ok(call)
    }
}

impl Candidate {
    /// Keeps an agent's offer of a search from raising the worst case past `most`.
    pub(crate) fn keep_offer_within(&mut self, most: Usd) {
        if self.hosted.is_agents_offer {
            self.fit_searches(|call| call.worst_case() <= Some(most));
        }
    }

    /// An agent offers a search in every call and seldom uses it, so that gets a quarter of the budget at most, and never
    /// shortens the answer. Any other search gets half, or what one search takes if it is forced.
    fn fit_searches_to_budget(&mut self, budget: Usd) {
        if self.hosted.plan.search.is_none() {
            return;
        }
        let plain = self.worst_case().unwrap_or_default();
        let with_share = |parts: u128| plain + Usd::from_picos(budget.picos() / parts);
        if self.hosted.is_agents_offer {
            self.keep_offer_within(with_share(4).min(budget));
        } else {
            self.fit_searches(|call| call.worst_case() <= Some(with_share(2)) && call.cap_within(budget).is_some());
        }
    }

    /// Allows the most searches with which the call `fits`. If even one is too many, an offer is left out.
    fn fit_searches(&mut self, fits: impl Fn(&Self) -> bool) {
        let Some(search) = self.hosted.plan.search.clone() else {
            return;
        };
        let is_fixed = self.hosted.search_fee.is_per_call || search.is_in_every_call();
        let limit = search.lowered_to.or(search.max_uses).unwrap_or(DEFAULT_SEARCHES);
        let most = if is_fixed { 1 } else { limit.clamp(1, MAX_SEARCHES) };
        // Halving keeps the limit the same from call to call while the budget shrinks.
        for count in std::iter::successors(Some(most), |count| (*count > 1).then(|| count.div_ceil(2))) {
            self.allow_searches(count, is_fixed);
            if fits(self) {
                return;
            }
        }
        if !search.is_forced {
            self.hosted.plan.leave_out_search(NO_ROOM);
            self.hosted.most_tokens = self.tools_tokens();
            self.hosted.most_fees = Usd::ZERO;
        }
    }

    /// After each search the model reads all that came before once more.
    fn allow_searches(&mut self, count: u64, is_fixed: bool) {
        let context = self.target.spec.context.unwrap_or(LARGEST_CONTEXT);

        let mean_results = TOKENS_PER_SEARCH.saturating_mul(count.saturating_add(1)) / 2;
        let first_reading = self.size.bound + self.tools_tokens();
        let mean_reading = first_reading.saturating_add(mean_results).min(context);
        self.hosted.most_tokens = mean_reading.saturating_mul(count).saturating_add(self.tools_tokens());
        self.hosted.most_fees = self.hosted.search_fee.usd.times(count);
        if let Some(search) = &mut self.hosted.plan.search {
            search.lowered_to = (!is_fixed && search.max_uses != Some(count)).then_some(count);
        }
    }

    fn tools_tokens(&self) -> u64 {
        TOKENS_PER_TOOL * self.hosted.plan.sent_tools() as u64
    }

    /// The least that a budget must leave for the call.
    pub(super) fn least_cost(&self) -> Usd {
        let shortest = Self {
            max_tokens: self.max_tokens.min(MIN_ANSWER_TOKENS),
            ..self.clone()
        };
        shortest.worst_case().unwrap_or_default()
    }

    /// The most tokens that the model can read in the whole call.
    pub(crate) fn prompt_bound(&self) -> u64 {
        self.size.bound.saturating_add(self.hosted.most_tokens)
    }
}

fn asks_for_long_cache(quirks: &Quirks) -> bool {
    quirks.body.get("prompt_cache_options").is_some_and(is_long_cache)
}

/// OpenAI bills a write to its longer cache at 2.5 times the price of input. Only a call that asks for that is held to it.
fn with_long_cache(spec: &Model) -> Model {
    let mut spec = spec.clone();
    if let Some(price) = &mut spec.price {
        let of_tiers = price.tiers.iter_mut().map(|(_, rates)| rates);
        for rates in of_tiers.chain([&mut price.base]) {
            let long_write = Usd::from_picos((rates.input.picos() * 5).div_ceil(2));
            rates.cache_write_1h.get_or_insert(long_write);
        }
    }
    spec
}
