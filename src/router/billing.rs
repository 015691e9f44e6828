//! The tokens that an attempt is charged for: the provider's own count where that can be true, and else an estimate.

use std::time::Duration;

use super::choice::{BYTES_PER_TOKEN, Candidate, TOKENS_PER_SEARCH};
use crate::llm::Usage;
use crate::providers::{Cause, Progress};

/// The tokens that a reasoning model is taken to spend in each second before its text.
const THOUGHT_PER_SECOND: u64 = 50;
/// What a model is taken to write after the last that is known of it, if its process dies.
pub(super) const TOKENS_AHEAD: u64 = 300;
/// No real text averages more bytes to a token than this. Short texts get some slack, as a count of them proves little.
const MAX_BYTES_PER_TOKEN: u64 = 32;
const SLACK_BYTES: u64 = 1_024;
/// A prompt's size is only a guess, so its count must be further below that before it is doubted.
const PROMPT_GUESS_MARGIN: u64 = 25;
const PROMPT_SLACK_TOKENS: u64 = 4_096;
/// A count may pass the model's stated limit by this factor, since a limit in a config may be too low.
const LIMIT_MARGIN: u64 = 4;
/// Stands for a limit that is not stated.
const LARGEST_LIMIT: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bill {
    pub usage: Usage,
    pub is_estimate: bool,
    pub is_prompt_guessed: bool,
}

/// `None` if the provider refused before doing any work. `silence` is how long the model took before its text.
/// An estimate stays within the bounds that the budget was checked with.
pub(super) fn bill(
    progress: &Progress,
    cause: Option<Cause>,
    candidate: &Candidate,
    silence: Duration,
) -> Option<Bill> {
    let reported = progress.usage.unwrap_or_default();
    if !did_work(progress, cause) {
        return None;
    }
    let mut usage = reported;
    let believes_prompt = prompt_can_be_true(reported.prompt_tokens(), candidate);
    if !believes_prompt {
        let input = candidate.size.tokens.min(candidate.size.bound);
        usage = Usage {
            input,
            output: usage.output,
            reasoning: usage.reasoning,
            ..Usage::default()
        };
    }
    if !progress.usage_is_final {
        usage.input = usage.input.saturating_add(guess_results(progress, candidate));
    }
    let is_too_many = reported.completion_tokens() > most_output(candidate);
    if is_too_many {
        usage.output = 0;
        usage.reasoning = 0;
    }
    let believes_output =
        progress.usage_is_final && !is_too_many && covers(usage.completion_tokens(), progress.produced);
    if !believes_output {
        let guess = guess_output(progress, cause, candidate, silence);
        usage.output = usage.output.max(guess.saturating_sub(usage.reasoning));
    }
    Some(Bill {
        usage,
        is_estimate: !believes_prompt || !believes_output,
        is_prompt_guessed: !believes_prompt,
    })
}

fn did_work(progress: &Progress, cause: Option<Cause>) -> bool {
    let ended_at_work = cause.is_none_or(|cause| {
        matches!(
            cause,
            Cause::TimedOut
                | Cause::Empty
                | Cause::StoppedAtOnce
                | Cause::BadAnswer
                | Cause::CapSpent
                | Cause::FilteredAnswer
        )
    });
    // A first count is withdrawn by the provider's own error, but not by a connection that breaks.
    let has_count = progress.usage.is_some_and(|usage| usage != Usage::default());
    let count_stands = has_count && (progress.usage_is_final || progress.was_cut);
    ended_at_work || count_stands || progress.has_begun || progress.produced > 0
}

/// A count far above the prompt is believed: a provider may add a hidden prompt, and bills it.
fn prompt_can_be_true(tokens: u64, candidate: &Candidate) -> bool {
    let limit = candidate
        .target
        .spec
        .context
        .unwrap_or(LARGEST_LIMIT)
        .max(candidate.size.tokens);
    let is_far_too_few = candidate.size.tokens
        > tokens
            .saturating_mul(PROMPT_GUESS_MARGIN)
            .saturating_add(PROMPT_SLACK_TOKENS);
    tokens > 0 && !is_far_too_few && tokens <= limit.saturating_mul(LIMIT_MARGIN)
}

/// Some providers ignore the cap, so it is the model's limit that counts.
fn most_output(candidate: &Candidate) -> u64 {
    let spec = &candidate.target.spec;
    let limit = spec
        .max_output
        .or(spec.context)
        .unwrap_or(LARGEST_LIMIT)
        .max(candidate.max_tokens);
    limit.saturating_mul(LIMIT_MARGIN)
}

fn covers(tokens: u64, bytes: u64) -> bool {
    match tokens {
        0 => bytes == 0,
        _ => bytes <= tokens.saturating_mul(MAX_BYTES_PER_TOKEN).saturating_add(SLACK_BYTES),
    }
}

/// The tokens of what the provider's own tools found, which only its last count includes.
fn guess_results(progress: &Progress, candidate: &Candidate) -> u64 {
    let tokens = progress.hosted.bytes / BYTES_PER_TOKEN;
    let searches = progress.hosted.searches + progress.hosted.fetches;
    tokens
        .min(searches.saturating_mul(TOKENS_PER_SEARCH))
        .min(candidate.target.spec.context.unwrap_or(LARGEST_LIMIT))
}

fn guess_output(progress: &Progress, cause: Option<Cause>, candidate: &Candidate, silence: Duration) -> u64 {
    if cause == Some(Cause::CapSpent) {
        return candidate.max_tokens;
    }
    let was_thinking = candidate.target.spec.reasoning && progress.is_accepted;
    let thought = if was_thinking {
        silence.as_secs() * THOUGHT_PER_SECOND
    } else {
        0
    };
    progress
        .produced
        .div_ceil(BYTES_PER_TOKEN)
        .max(thought)
        .min(candidate.max_tokens)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Deployed};
    use crate::router::choice::Size;
    use crate::vars::Vars;

    fn candidate(prompt_tokens: u64) -> Candidate {
        let text = "[providers.p]\nwire = 'openai'\nbase_url = 'http://127.0.0.1:9'\nmodels.m = { context = 100000, reasoning = true }";
        let target = Config::deployed(
            &Deployed {
                text: text.into(),
                ..Deployed::default()
            },
            &Vars::default(),
        )
        .unwrap()
        .pool
        .remove(0);
        let size = Size {
            tokens: prompt_tokens,
            bound: prompt_tokens * 4,
            images: 0,
        };
        Candidate {
            target,
            turns: 0,
            size,
            max_tokens: 4096,
            longest_cache: crate::llm::CacheMark::FiveMinutes,
            expected_cost: None,
            score: 0.0,
            needs_probe: false,
            hosted: Default::default(),
        }
    }

    #[test]
    fn only_a_count_that_can_be_true_is_believed() {
        for (what, guess, bytes, (input, output), expected) in [
            ("a plain count", 100, 400, (90, 110), (90, 110, false)),
            ("a hidden prompt", 10, 400, (50_000, 110), (50_000, 110, false)),
            ("no output for 12 KB", 100, 12_000, (90, 0), (90, 3000, true)),
            ("one token for 12 KB", 100, 12_000, (90, 1), (90, 3000, true)),
            ("no prompt", 100, 400, (0, 110), (100, 110, true)),
            (
                "one token for a long prompt",
                50_000,
                400,
                (1, 110),
                (50_000, 110, true),
            ),
            (
                "many times the limits",
                100,
                400,
                (u64::MAX, u64::MAX),
                (100, 100, true),
            ),
        ] {
            let usage = Some(Usage {
                input,
                output,
                ..Usage::default()
            });
            let progress = Progress {
                produced: bytes,
                usage,
                usage_is_final: true,
                ..Progress::default()
            };
            let Bill { usage, is_estimate, .. } = bill(&progress, None, &candidate(guess), Duration::ZERO).unwrap();
            assert_eq!((usage.input, usage.output, is_estimate), expected, "{what}");
        }
    }

    #[test]
    fn a_stream_that_fails_is_billed_once_the_model_has_been_at_work() {
        let counted = Progress {
            usage: Some(Usage {
                input: 90,
                ..Usage::default()
            }),
            ..Progress::default()
        };
        for (what, progress, expected) in [
            ("an error after the opening count", counted.clone(), None),
            (
                "cut after the opening count",
                Progress {
                    was_cut: true,
                    ..counted
                },
                Some(90),
            ),
            (
                "cut before anything",
                Progress {
                    was_cut: true,
                    ..Progress::default()
                },
                None,
            ),
            (
                "hidden thinking had begun",
                Progress {
                    has_begun: true,
                    ..Progress::default()
                },
                Some(100),
            ),
        ] {
            let billed = bill(&progress, Some(Cause::Unavailable), &candidate(100), Duration::ZERO);
            assert_eq!(billed.map(|bill| bill.usage.input), expected, "{what}");
        }
    }

    #[test]
    fn silence_is_billed_as_thought_only_once_the_provider_has_taken_the_request() {
        for (is_accepted, thought) in [(false, 0), (true, 500)] {
            let progress = Progress {
                is_accepted,
                ..Progress::default()
            };
            let billed = bill(
                &progress,
                Some(Cause::TimedOut),
                &candidate(100),
                Duration::from_secs(10),
            );
            assert_eq!(billed.unwrap().usage.output, thought);
        }
    }

    #[test]
    fn a_refusal_is_free_and_a_spent_cap_is_not() {
        let billed = |cause| bill(&Progress::default(), Some(cause), &candidate(100), Duration::ZERO);
        assert_eq!(billed(Cause::Invalid), None);
        assert_eq!(billed(Cause::CapSpent).unwrap().usage.output, 4096);
    }
}
