//! What a provider's finish reason means. The known ones are data in `catalog/finish_reasons.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{CallError, Cause};
use crate::json;
use crate::llm::FinishReason;

const DATA: &str = include_str!("../../catalog/finish_reasons.toml");

static KNOWN: LazyLock<Known> = LazyLock::new(|| toml::from_str(DATA).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    stop: Vec<String>,
    tool_calls: Vec<String>,
    length: Vec<String>,
    content_filter: Vec<String>,
    /// The provider broke off.
    passing: Vec<String>,
}

/// Only a reason that is known to mean a proper end is one.
pub(super) fn read(reason: &str) -> Result<FinishReason, CallError> {
    let reason = reason.to_lowercase();
    let proper = [
        (&KNOWN.stop, FinishReason::Stop),
        (&KNOWN.tool_calls, FinishReason::ToolCalls),
        (&KNOWN.length, FinishReason::Length),
        (&KNOWN.content_filter, FinishReason::ContentFilter),
    ];
    if let Some((_, meaning)) = proper.into_iter().find(|(names, _)| names.contains(&reason)) {
        return Ok(meaning);
    }
    let cause = if KNOWN.passing.contains(&reason) {
        Cause::Unavailable
    } else {
        Cause::BadAnswer
    };
    let message = format!(
        "the provider ended the answer with the finish reason `{}`",
        json::excerpt(&reason, 40)
    );
    Err(CallError::new(cause, message))
}
