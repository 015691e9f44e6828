//! Reading plain phrases, and writing tables that a person or a model takes in at a glance.

use std::fmt::Display;

use crate::task::Input;

/// A request for a report is short, so no more of a message than this is searched.
const PHRASE_BYTES: usize = 4096;

/// The user's last message, in lower case.
pub struct Phrase(String);

impl Phrase {
    pub fn of(input: &Input) -> Self {
        let text = input.last_text();
        Self(text[..text.floor_char_boundary(PHRASE_BYTES)].to_lowercase())
    }

    /// Whether any of `words` stands on its own. Only ASCII joins words, so a name is found amid any other script.
    pub fn has(&self, words: &[&str]) -> bool {
        let joins = |c: char| c.is_ascii_alphanumeric();
        words.iter().map(|word| word.to_lowercase()).any(|word| {
            self.0
                .match_indices(&word)
                .any(|(at, _)| !self.0[..at].ends_with(joins) && !self.0[at + word.len()..].starts_with(joins))
        })
    }

    /// The first count such as `200k` or `1m`.
    pub fn token_count(&self) -> Option<u32> {
        self.0.split(|c: char| !c.is_ascii_alphanumeric()).find_map(|word| {
            let (digits, unit) =
                word.strip_suffix('k').zip(Some(1_000)).or(word.strip_suffix('m').zip(Some(1_000_000)))?;
            digits.parse::<u32>().ok()?.checked_mul(unit)
        })
    }
}

/// A Markdown table.
pub fn table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace(['\r', '\n'], " ")).join(" | "))
    };
    [heads.map(str::to_owned), ["---"; N].map(str::to_owned)].into_iter().chain(rows).map(line).collect()
}

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "unknown".into(), |value| value.to_string())
}

pub const SUPPOSED: &str = "No provider is configured, so this uses the main providers' default pools.";
