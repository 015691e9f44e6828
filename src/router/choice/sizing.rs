//! How much of a conversation a target is given, and the cap on its answer, within its context and a budget.

use super::filter::check_file;
use super::size::PER_IMAGE;
use super::{Candidate, Ceiling, HostedCall, MIN_ANSWER_TOKENS, Requirements, Size, SkipReason};
use crate::catalog::{Api, Price, Quirks};
use crate::config::Target;
use crate::llm::File;
use crate::money::Usd;

pub(crate) const DEFAULT_CAP: u64 = 4_096;
/// Reasoning counts towards the cap, and a hard question can take tens of thousands of tokens of it.
const DEFAULT_REASONING_CAP: u64 = 32_000;
/// The Responses API refuses a lower cap.
const MIN_RESPONSES_CAP: u64 = 16;
/// Under a budget, older turns give way until the answer has this much room, or half of all that it could have.
const ROOMY_ANSWER: u64 = 1_024;
/// A guess at the prompt may be far too high, so it leaves the answer an eighth of the context at least.
const MIN_ROOM_DIVISOR: u64 = 8;
/// Stands for the context of a model that has none stated, as the bound of a PDF that could not be read.
pub(super) const LARGEST_CONTEXT: u64 = 2_000_000;

/// One request at one target.
#[derive(Clone, Copy)]
pub(crate) struct Sizing<'a> {
    pub target: &'a Target,
    pub quirks: &'a Quirks,
    pub requirements: &'a Requirements,
}

impl Sizing<'_> {
    /// The call with up to `most_turns` earlier turns, whose worst case is within `ceiling`.
    pub(crate) fn candidate(self, most_turns: usize, ceiling: Option<&Ceiling>) -> Result<Candidate, SkipReason> {
        let price = self.target.spec.price.as_ref();
        let mut turns = self.turns_in_context().min(most_turns);
        let Some(ceiling) = ceiling else {
            return self.with_hosted(self.with_turns(self.cut_in_one_go(turns)), None);
        };
        let price = price.ok_or_else(|| SkipReason::Unpriced(ceiling.clone()))?;
        turns = self.cut_in_one_go(self.turns_in_budget(turns, price, ceiling.usd));
        let unlimited = self.with_hosted(self.with_turns(turns), Some(ceiling))?;
        let Some(max_tokens) = unlimited.cap_within(ceiling.usd) else {
            return Err(SkipReason::OverBudget {
                least: unlimited.least_cost(),
                ceiling: ceiling.clone(),
            });
        };
        let expected_cost = Some(self.requirements.expected_cost(price, unlimited.size, max_tokens));
        Ok(Candidate {
            max_tokens,
            expected_cost,
            ..unlimited
        })
    }

    /// The cap that a prompt of this size would get if no budget applied.
    pub(crate) fn cap_for(self, size: Size) -> u64 {
        let spec = &self.target.spec;
        let default = match spec.max_output {
            Some(limit) if self.requirements.is_uncapped => limit,
            _ if spec.reasoning || self.requirements.is_uncapped => DEFAULT_REASONING_CAP,
            _ => DEFAULT_CAP,
        };
        let wanted = self.requirements.max_tokens.unwrap_or(default);
        // Near the end of the context the cautious guess would leave nothing, so half of what is left is tried.
        let room = spec.context.map(|context| {
            let at_most = context.saturating_sub(size.tokens);
            let guessed = context.saturating_sub(size.cautious_tokens()).max(at_most / 2);
            guessed.max(context.div_ceil(MIN_ROOM_DIVISOR))
        });
        [spec.max_output, room]
            .into_iter()
            .flatten()
            .fold(wanted, u64::min)
            .max(self.least_cap())
    }

    /// A cap is raised here and not by the wire, so that the worst case covers it.
    fn least_cap(self) -> u64 {
        let may_use_responses = match self.quirks.api {
            Api::Chat => false,
            Api::Responses => true,
            _ if self.requirements.hosted.may_need_responses_api() => true,
            Api::ResponsesForHostedTools => false,
            Api::ResponsesForTools | Api::ResponsesForToolsWithEffort => self.requirements.needs.tools,
        };
        if may_use_responses { MIN_RESPONSES_CAP } else { 0 }
    }

    /// The newest turns that the model can read and that leave room for an answer.
    pub(crate) fn turns_in_context(self) -> usize {
        let spec = &self.target.spec;

        let kept_for_answer = if spec.reasoning {
            DEFAULT_REASONING_CAP
        } else {
            DEFAULT_CAP
        };
        let room = spec
            .context
            .map_or(u64::MAX, |context| context - (context / 4).min(kept_for_answer));
        let mut size = self.requirements.size;
        let fits = |(turn, files): &&(Size, Vec<File>)| {
            size = size + *turn;
            let can_read = files.iter().all(|file| check_file(file, spec, self.quirks).is_ok());

            size.cautious_tokens() <= room && can_read
        };
        self.requirements.turns.iter().rev().take_while(fits).count()
    }

    /// Each turn that is dropped changes the start of the prompt, and so empties its cache. Where no more than
    /// `most_turns` fit, the cut is put at a round count of tokens from the start, where it can stay for many calls.
    fn cut_in_one_go(self, most_turns: usize) -> usize {
        let turns = &self.requirements.turns;
        let (dropped, kept) = turns.split_at(turns.len() - most_turns);
        let price = self.target.spec.price.as_ref();
        let tokens_of = |turns: &[(Size, Vec<File>)]| turns.iter().map(|(size, _)| size.tokens).sum::<u64>();
        let has_cache = price.is_some_and(|price| price.base.cache_read.is_some());
        let is_long_enough = tokens_of(kept) + self.requirements.size.tokens >= self.quirks.least_cached_tokens;
        if dropped.is_empty() || !has_cache || !is_long_enough {
            return most_turns;
        }
        let step = (tokens_of(kept) / 4).next_power_of_two();
        let mut cut = tokens_of(dropped);
        let round_cut = cut.next_multiple_of(step);
        let mut left = most_turns;
        while cut < round_cut && left > 1 {
            cut += turns[turns.len() - left].0.tokens;
            left -= 1;
        }
        left
    }

    fn turns_in_budget(self, most_turns: usize, price: &Price, budget: Usd) -> usize {
        if most_turns == 0 {
            return 0;
        }
        let cache = self.requirements.longest_cache;
        let affordable = |turns| price.affordable_answer(self.size_with(turns).bound, budget, cache);
        let cap = self.cap_for(self.size_with(most_turns));
        let wanted = (affordable(0) / 2).clamp(MIN_ANSWER_TOKENS, ROOMY_ANSWER).min(cap);
        // More turns never cost less, so the last count that fits can be found by halving.
        Vec::from_iter(1..=most_turns).partition_point(|turns| affordable(*turns) >= wanted)
    }

    fn with_turns(self, turns: usize) -> Candidate {
        let size = self.size_with(turns);
        let max_tokens = self.cap_for(size);
        let price = self.target.spec.price.as_ref();
        let expected_cost = price.map(|price| self.requirements.expected_cost(price, size, max_tokens));
        Candidate {
            target: self.target.clone(),
            turns,
            size,
            max_tokens,
            longest_cache: self.requirements.longest_cache,
            expected_cost,
            score: 0.0,
            needs_probe: false,
            hosted: HostedCall::default(),
        }
    }

    /// The prompt's size as this target counts its files.
    fn size_with(self, turns: usize) -> Size {
        let mut size = self.requirements.size_with(turns);
        let more_per_image = self.quirks.image_tokens.saturating_sub(PER_IMAGE.bound);
        size.bound += size.images * more_per_image;
        if let Some(prefix) = self.requirements.counted_at(self.target)
            && turns == self.requirements.turns.len()
        {
            let rest = prefix.rest.bound + prefix.rest.images * more_per_image;
            size.bound = size.bound.min(prefix.tokens + rest);
        }
        let earlier_files = self
            .requirements
            .turns
            .iter()
            .rev()
            .take(turns)
            .flat_map(|(_, files)| files);
        let own_files = self.requirements.files.iter().chain(&self.requirements.old_files);
        let mut files = own_files.chain(earlier_files);
        if files.any(File::is_pdf) {
            size.bound = size.bound.min(self.target.spec.context.unwrap_or(LARGEST_CONTEXT));
        }
        size
    }
}
