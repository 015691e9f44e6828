//! The values of a caller's `anthropic-beta` header. Vertex refuses some that Anthropic takes, and names them.

use crate::llm::{Adjustments, is_name_char};

const HEADER: &str = "anthropic-beta";
/// Callers choose the values, so the list of refused ones is bounded.
const MAX_REMEMBERED: usize = 64;

/// Takes the `refused` values out of the header.
pub(super) fn leave_out(headers: &mut Vec<(String, String)>, refused: &[String], adjustments: &mut Adjustments) {
    for (_, list) in headers.iter_mut().filter(|(name, _)| name == HEADER) {
        // A value with quotes in it could make a refusal seem to name another.
        let is_taken = |value: &&str| is_plain(value) && !refused.iter().any(|refused| refused == value);
        let (taken, left_out): (Vec<_>, Vec<_>) = values(list).partition(is_taken);
        if !left_out.is_empty() {
            let change = format!("left out of `{HEADER}`, as the provider refuses it");
            adjustments.note_each(left_out, change);
            *list = taken.join(",");
        }
    }
    headers.retain(|(name, list)| name != HEADER || !list.is_empty());
}

/// Whether `refusal` names a value that was sent.
pub(super) fn are_refused_in(headers: &[(String, String)], refusal: &str) -> bool {
    let lists = headers.iter().filter(|(name, _)| name == HEADER);
    let mut sent = lists.flat_map(|(_, list)| values(list));
    sent.any(|value| named_in(refusal).any(|named| named == value))
}

/// Adds the values that `refusal` names to `refused`.
pub(super) fn learn(refusal: &str, refused: &mut Vec<String>) {
    for value in named_in(refusal) {
        if !refused.iter().any(|known| known == value) {
            refused.push(value.into());
        }
    }
    refused.drain(..refused.len().saturating_sub(MAX_REMEMBERED));
}

/// As in "Unexpected value(s) `a`, `b` for the `anthropic-beta` header".
fn named_in(refusal: &str) -> impl Iterator<Item = &str> {
    let quoted = refusal.split('`').skip(1).step_by(2);
    quoted.flat_map(values).filter(|value| *value != HEADER)
}

fn values(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|value| !value.is_empty())
}

fn is_plain(value: &str) -> bool {
    value.chars().all(|c| is_name_char(c) || c == '.')
}
