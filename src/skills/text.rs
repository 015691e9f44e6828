//! Tables and lists that a person or a model takes in at a glance.

use std::fmt::Display;

use serde::Serialize;

use crate::json;

pub(crate) const SUPPOSED: &str = "No provider is configured, so this uses the main providers' default pools.";
const MAX_ROWS: usize = 40;

/// A Markdown table.
pub(crate) fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut text = line(&heads) + &line(&["---"; N]);
    text.extend(rows.into_iter().map(|row| line(&row)));
    text
}

/// A table that says so when it is too long to show whole. With no rows it is nothing.
pub(crate) fn short_table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    match rows.len() {
        0 => String::new(),
        1..=MAX_ROWS => table(heads, rows),
        count => format!(
            "{}\nThe metadata has all {count} rows.",
            table(heads, rows.into_iter().take(MAX_ROWS))
        ),
    }
}

fn line(cells: &[impl AsRef<str>]) -> String {
    let cells: Vec<_> = cells
        .iter()
        .map(|cell| cell.as_ref().replace('|', "\\|").replace(['\r', '\n'], " "))
        .collect();
    format!("| {} |\n", cells.join(" | "))
}

pub(crate) fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "unknown".into(), |value| value.to_string())
}

/// `a, b and c`.
pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, before)) if !before.is_empty() => format!("{} and {last}", before.join(", ")),
        _ => items.concat(),
    }
}

/// `2,000,000`.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 request` or `2,000 requests`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A variant of an enum, by its name in JSON.
pub(crate) fn label(variant: &impl Serialize) -> String {
    json::text(variant).replace('"', "")
}

/// How many rows `top` leaves.
pub(crate) fn max_rows(top: Option<u64>) -> usize {
    top.and_then(|top| top.try_into().ok()).unwrap_or(usize::MAX)
}
