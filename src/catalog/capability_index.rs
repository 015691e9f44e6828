//! How good models are, by public results.
//!
//! The table is searched where it lies, so that it adds nothing to the start.

use std::cmp::Ordering;

use super::{Model, Tier};

/// Sorted lines of a name, a tab and an index. `+` marks the index of an earlier version, which this one should reach.
const TABLE: &str = include_str!("../../catalog/skill.tsv");
const MIN_MEDIUM: u16 = 142;
const MIN_LARGE: u16 = 148;

/// The model's own place in the Epoch Capabilities Index.
pub(crate) fn capability_index(model: &str) -> Option<u16> {
    look_up(model)?.parse().ok()
}

/// `None` for a model of which nothing is known but its price.
pub(super) fn tier(name: &str, model: &Model) -> Option<Tier> {
    let index = look_up(name)?;
    match index.strip_suffix('+') {
        Some(earlier) => Some(tier_of(earlier.parse().ok()?).max(model.tier())),
        None => Some(tier_of(index.parse().ok()?)),
    }
}

fn tier_of(index: u16) -> Tier {
    if index >= MIN_LARGE {
        Tier::Large
    } else if index >= MIN_MEDIUM {
        Tier::Medium
    } else {
        Tier::Small
    }
}

fn look_up(model: &str) -> Option<&'static str> {
    let wanted = model.rsplit('/').next()?.to_ascii_lowercase();
    let mut lines = TABLE;
    while !lines.is_empty() {
        let start = lines[..lines.floor_char_boundary(lines.len() / 2)]
            .rfind('\n')
            .map_or(0, |end| end + 1);
        let (line, after) = lines[start..].split_once('\n')?;
        let (name, index) = line.split_once('\t')?;
        lines = match wanted.as_str().cmp(name) {
            Ordering::Equal => return Some(index.trim_end()),
            Ordering::Less => &lines[..start],
            Ordering::Greater => after,
        };
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::entry;

    #[test]
    fn every_line_is_found() {
        for line in TABLE.lines() {
            let (name, index) = line.split_once('\t').unwrap();
            assert_eq!(look_up(name), Some(index));
        }
        assert_eq!(["", "~", "gpt-5-m"].map(look_up), [None; 3]);
    }

    #[test]
    fn a_tier_follows_results_where_the_price_would_mislead() {
        for (provider, model, tier) in [
            ("openai", "gpt-4-turbo", Tier::Small),
            ("openai", "o1", Tier::Medium),
            ("openai", "gpt-5", Tier::Large),
            ("openrouter", "deepseek/deepseek-v3.2", Tier::Medium),
            (
                "amazon-bedrock",
                "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                Tier::Small,
            ),
        ] {
            assert_eq!(entry(provider).unwrap().models[model].tier(), tier, "{model}");
        }
    }

    #[test]
    fn a_later_version_is_at_least_as_good_but_has_no_index_of_its_own() {
        assert_eq!(tier("moonshotai/Kimi-K2.6", &Model::free()), Some(Tier::Large));
        assert_eq!(capability_index("moonshotai/Kimi-K2.6"), None);
    }
}
