//! How much a strong model gains over a weak one on the work at hand, as learned in `training/`.

mod features;
mod model;
mod remembered;

use crate::catalog::Tier;
use crate::llm::{Message, Role};
use crate::router::Chat;

/// How many prompts are read, going back from a follow-up to the work that it carries on.
const MAX_PROMPTS: usize = 8;
const MAX_PARTS: usize = 8;
/// Coding agents put notes of their own into the user's message, as parts that begin so.
const AGENT_NOTES: [&str; 2] = ["<system-reminder>", "<environment_context>"];
/// With no text to read, a prompt of this many tokens counts as middling and a shorter one as easy.
const LONG_PROMPT_TOKENS: u64 = 2_000;

/// From 0 to 1: the share of typical prompts that are easier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Difficulty(pub f64);

impl Difficulty {
    /// The difficulty of the newest prompt. The system prompt, answers and tool results have no part in it.
    pub(crate) fn of(chat: &Chat, tokens: u64) -> Self {
        let mut hardest = None;
        for prompt in chat.messages().rev().filter_map(prompt_in).take(MAX_PROMPTS) {
            let reading = model::read(&prompt);
            hardest = Some(reading.difficulty.max(hardest.unwrap_or(0.0)));
            if !reading.is_follow_up {
                break;
            }
        }
        let by_size = Self::typical_of(if tokens < LONG_PROMPT_TOKENS {
            Tier::Small
        } else {
            Tier::Medium
        });
        hardest.map_or(by_size, Self)
    }

    /// The difficulty of the hardest prompt before the newest.
    pub(crate) fn hardest_earlier(chat: &Chat) -> Option<Self> {
        let earlier_prompts = chat.messages().rev().filter_map(prompt_in).skip(1);
        let difficulties = earlier_prompts.map(|prompt| remembered::difficulty_of(&prompt));
        difficulties.reduce(f64::max).map(Self)
    }

    pub(crate) fn typical_of(tier: Tier) -> Self {
        Self(match tier {
            Tier::Small => 0.2,
            Tier::Medium => 0.5,
            Tier::Large => 0.8,
        })
    }
}

/// What the user wrote in a message, if anything.
fn prompt_in(message: &Message) -> Option<String> {
    let is_written = |text: &&str| {
        let text = text.trim_start();
        !text.is_empty()
            && !AGENT_NOTES
                .iter()
                .any(|mark| text.starts_with(mark) && text.trim_end().ends_with('>'))
    };
    if message.role != Role::User {
        return None;
    }
    let mut parts: Vec<_> = message.texts().filter(is_written).collect();
    if parts.len() > MAX_PARTS {
        parts.drain(MAX_PARTS / 2..parts.len() - MAX_PARTS / 2);
    }
    match parts.as_slice() {
        [] => None,
        parts => Some(
            parts
                .iter()
                .map(|part| features::sample(part))
                .collect::<Vec<_>>()
                .join("\n"),
        ),
    }
}

#[cfg(test)]
mod tests;
