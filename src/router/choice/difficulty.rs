//! The tier of model that a prompt calls for, by keyword rules.

use super::{Needs, Size};
use crate::catalog::Tier;
use crate::llm::{Message, Role};

/// Only this much of the last message is searched for signs of its kind.
const SAMPLE_BYTES: usize = 8 << 10;
const CODE: &[&str] = &[
    "```",
    "traceback",
    "stack trace",
    "refactor",
    "compile",
    "debug",
    "unit test",
    "regex",
    "sql",
    "def ",
    "fn ",
    "function",
    "#include",
    "python",
    "javascript",
    "typescript",
];
const MATHS: &[&str] = &["prove ", "theorem", "lemma", "integral", "derivative", "eigen", "\\frac", "\\sum", "∫", "∑"];

/// The tier, and why.
pub(super) fn difficulty(messages: &[Message], size: Size, needs: Needs) -> (Tier, &'static str) {
    let is_prompt = |message: &&Message| message.role == Role::User && message.texts().next().is_some();
    let texts = messages.iter().rfind(is_prompt).into_iter().flat_map(Message::texts);
    let sample: String =
        texts.take(8).map(|text| text[..text.floor_char_boundary(SAMPLE_BYTES)].to_lowercase()).collect();
    let has_word = |sign: &&str| sample.match_indices(sign).any(|(at, _)| !sample[..at].ends_with(char::is_alphabetic));
    match (MATHS.iter().any(has_word), CODE.iter().any(has_word), size.tokens) {
        (true, ..) => (Tier::Large, "mathematics"),
        (_, true, 2_000..) => (Tier::Large, "a long prompt with code"),
        (_, true, _) => (Tier::Medium, "code"),
        (.., 2_000..) => (Tier::Medium, "a long prompt"),
        _ if needs.tools || needs.vision => (Tier::Medium, "tools or images"),
        _ => (Tier::Small, "a short, plain prompt"),
    }
}
