//! Token counts as providers really write them. An odd count never fails an answer: it reads as unknown.

use serde_json::Value;

use crate::llm::Usage;

/// A total that is further than this beyond its parts is wrong itself.
const MAX_UNLISTED_TOKENS: u64 = 1 << 20;

/// The first count above zero at any of the JSON `pointers`, or zero. `12.0` and `"12"` are counts, and `-1` is not.
pub(super) fn count(usage: &Value, pointers: &[&str]) -> u64 {
    let numbers = pointers.iter().filter_map(|pointer| match usage.pointer(pointer)? {
        Value::String(text) => text.parse::<f64>().ok(),
        other => other.as_f64(),
    });
    // The cast makes a negative number zero, and one that is too large the largest.
    numbers
        .map(|number| number as u64)
        .find(|count| *count > 0)
        .unwrap_or(0)
}

/// Makes the parts add up to the provider's `total`. Tokens that are in no part are a prompt that went uncounted,
/// or else output that was not shown.
pub(super) fn reconcile(mut usage: Usage, total: u64) -> Usage {
    let unlisted = total.saturating_sub(usage.prompt_tokens().saturating_add(usage.completion_tokens()));
    match (usage.prompt_tokens(), usage.completion_tokens()) {
        _ if unlisted > MAX_UNLISTED_TOKENS => {}
        (0, 0) => {}
        (0, _) => usage.input = unlisted,
        (_, 0) => usage.output = unlisted,
        _ => usage.reasoning += unlisted,
    }
    usage
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_odd_count_is_read_or_unknown() {
        for (value, expected) in [
            (json!(12), 12),
            (json!(12.0), 12),
            (json!("12"), 12),
            (json!(-1), 0),
            (json!(null), 0),
            (json!({}), 0),
            (json!(u64::MAX), u64::MAX),
        ] {
            assert_eq!(count(&json!({"n": value}), &["/n"]), expected, "{value}");
        }
    }

    #[test]
    fn tokens_that_only_the_total_shows_are_counted() {
        let usage = |input, output, reasoning| Usage {
            input,
            output,
            reasoning,
            ..Usage::default()
        };
        for (parts, total, expected) in [
            (usage(10, 5, 0), 15, usage(10, 5, 0)),
            (usage(10, 5, 0), 115, usage(10, 5, 100)),
            (usage(10, 0, 0), 15, usage(10, 5, 0)),
            (usage(0, 5, 0), 15, usage(10, 5, 0)),
            (usage(10, 5, 0), 0, usage(10, 5, 0)),
            (usage(10, 5, 0), u64::MAX, usage(10, 5, 0)),
        ] {
            assert_eq!(reconcile(parts, total), expected, "{parts:?} of {total}");
        }
    }
}
