//! Metadata is the caller's own, so an unknown key is no error. One that looks like an option is listed as ignored.

use crate::llm::Adjustments;
use crate::message::Metadata;

/// The keys of metadata that waypost reads.
pub(super) const OPTIONS: [&str; 21] = [
    "model",
    "combo",
    "budget",
    "quality",
    "max_tokens",
    "temperature",
    "tools",
    "vision",
    "json_mode",
    "dry_run",
    "prompt_length",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "reasoning_effort",
    "stop",
    "top_p",
    "seed",
    "system",
    "skill",
    "session",
];

/// Other APIs' options, each with ours for the same purpose if there is one.
const FOREIGN: [(&str, Option<&str>); 23] = [
    ("max_completion_tokens", Some("max_tokens")),
    ("max_output_tokens", Some("max_tokens")),
    ("max_new_tokens", Some("max_tokens")),
    ("stop_sequences", Some("stop")),
    ("system_prompt", Some("system")),
    ("instructions", Some("system")),
    ("reasoning", Some("reasoning_effort")),
    ("thinking", Some("reasoning_effort")),
    ("json_schema", Some("response_format")),
    ("response_schema", Some("response_format")),
    ("functions", Some("tools")),
    ("function_call", Some("tool_choice")),
    ("strong_share", Some("quality")),
    ("n", None),
    ("top_k", None),
    ("min_p", None),
    ("frequency_penalty", None),
    ("presence_penalty", None),
    ("logit_bias", None),
    ("logprobs", None),
    ("top_logprobs", None),
    ("service_tier", None),
    ("verbosity", None),
];

/// A shorter word is one letter away from too many others.
const SHORTEST_TO_MISSPELL: usize = 5;
const LONGEST_KEY: usize = 32;
const MAX_NAMED: usize = 20;

pub(super) fn note(metadata: &Metadata, adjustments: &mut Adjustments) {
    let unknown = metadata
        .keys()
        .filter(|key| key.len() <= LONGEST_KEY && !OPTIONS.contains(&key.as_str()));
    let mut ignored = unknown.filter_map(|key| Some((key, advice_on(key)?)));
    for (key, advice) in ignored.by_ref().take(MAX_NAMED) {
        adjustments.note(key, advice);
    }
    if ignored.next().is_some() {
        adjustments.note("metadata", "more keys that look like options are ignored");
    }
}

/// `None` for a key that looks like no option.
fn advice_on(key: &str) -> Option<String> {
    let written = letters_of(key);
    let foreign = FOREIGN.into_iter().find(|(name, _)| letters_of(name) == written);
    let near = OPTIONS
        .into_iter()
        .find(|option| is_near(&written, &letters_of(option)));
    match (foreign, near) {
        (Some((_, Some(ours))), _) | (None, Some(ours)) => Some(format!("ignored; did you mean `{ours}`?")),
        (Some((_, None)), _) => Some("ignored, as waypost has no such option".into()),
        (None, None) => None,
    }
}

/// So that `maxTokens` and `max-tokens` compare equal to `max_tokens`.
fn letters_of(key: &str) -> String {
    key.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

fn is_near(written: &str, option: &str) -> bool {
    let allowed = usize::from(option.len() >= SHORTEST_TO_MISSPELL);
    strsim::damerau_levenshtein(written, option) <= allowed
}
