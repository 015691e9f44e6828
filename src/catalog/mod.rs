//! What is known of providers and their models without any configuration.
//!
//! The data is one JSON line per provider, and only the lines in use are parsed.

mod curated;
mod embeddings;
mod price;
mod quirk_rules;
mod quirks;
mod skill;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use curated::{Cloud, MAIN_PROVIDERS, canonical_id, model_of_price_key};
pub(crate) use embeddings::{EmbeddingApi, embedding_models};
pub(crate) use price::{Price, Rates};
pub(crate) use quirk_rules::Subject;
pub(crate) use quirks::{Api, CallIds, CapName, Quirks, SchemaSupport, SeedName, SystemPlace, Thinking};
pub(crate) use skill::skill_index;

use crate::llm::Wire;
use crate::money::Usd;

const DATA: &str = include_str!("../../catalog/providers.jsonl");
const LINE_START: &str = r#"{"id":""#;

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Entry {
    pub id: String,
    pub name: String,
    pub wire: Wire,
    /// May hold `${VARIABLE}`. Bedrock has none, as it depends on the region.
    pub base_url: Option<String>,
    /// The variables that may hold its key; the first that is set counts.
    pub key_env: Vec<String>,
    pub models: IndexMap<String, Model>,
    /// The models to use when none is named.
    #[serde(skip)]
    pub pool: Vec<String>,
    /// Whether it runs the operator's own models: any name will do, and none is billed.
    #[serde(skip)]
    pub self_hosted: bool,
}

/// A capability that is not known counts as missing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Model {
    /// The input limit, in tokens.
    pub context: Option<u64>,
    pub max_output: Option<u64>,
    pub tools: bool,
    pub vision: bool,
    pub json_mode: bool,
    /// Whether it may think, at the price of output, before it shows anything.
    pub reasoning: bool,
    /// `Some(false)` for a model that refuses a temperature.
    pub temperature: Option<bool>,
    pub retires: Option<Date>,
    /// Unknown is not free.
    pub price: Option<Price>,
    pub tier: Option<Tier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tier {
    Small,
    Medium,
    Large,
}

impl Tier {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Small => "small",
            Self::Medium => "medium",
            Self::Large => "large",
        }
    }
}

impl Model {
    pub(crate) fn free() -> Self {
        Self {
            price: Some(Price::default()),
            ..Self::default()
        }
    }

    pub(crate) fn is_free(&self) -> bool {
        self.price.as_ref().is_some_and(Price::is_zero)
    }

    pub(crate) fn is_retired(&self, today: Date) -> bool {
        self.retires.is_some_and(|date| date <= today)
    }

    /// The tier that the config or public results give it, or else a guess from the price of a million output tokens.
    pub(crate) fn tier(&self) -> Tier {
        let dollars = |amount: u128| Usd::from_picos(amount * 1_000_000);
        self.tier
            .unwrap_or(match self.price.as_ref().filter(|price| !price.is_zero()) {
                Some(price) if price.base.output < dollars(2) => Tier::Small,
                Some(price) if price.base.output >= dollars(15) => Tier::Large,
                _ => Tier::Medium,
            })
    }
}

pub(crate) fn ids() -> impl Iterator<Item = &'static str> {
    DATA.lines().filter_map(id_of).chain(curated::local_ids())
}

pub(crate) fn entry(id: &str) -> Option<Entry> {
    let id = canonical_id(id);
    curated::local_entry(id).or_else(|| parse(DATA.lines().find(|line| id_of(line) == Some(id))?))
}

/// Every provider, parsed one at a time. A whole pass takes tens of milliseconds.
pub(crate) fn entries() -> impl Iterator<Item = Entry> {
    DATA.lines()
        .filter_map(parse)
        .chain(curated::local_ids().filter_map(curated::local_entry))
}

/// By model, the percentage that Vertex adds to the price anywhere but at its global endpoint.
pub(crate) fn regional_surcharges(id: &str) -> IndexMap<String, u32> {
    #[derive(Deserialize)]
    struct Line {
        regional_surcharge: IndexMap<String, u32>,
    }
    find_line::<Line>(DATA, id)
        .map(|line| line.regional_surcharge)
        .unwrap_or_default()
}

fn find_line<T: DeserializeOwned>(data: &str, id: &str) -> Option<T> {
    let line = data.lines().find(|line| id_of(line) == Some(id))?;
    serde_json::from_str(line).ok()
}

fn id_of(line: &str) -> Option<&str> {
    Some(line.strip_prefix(LINE_START)?.split_once('"')?.0)
}

fn parse(line: &str) -> Option<Entry> {
    let mut entry: Entry = serde_json::from_str(line).ok()?;
    for (name, model) in &mut entry.models {
        model.tier = skill::tier(name, model);
    }
    Some(curated::with_pool(entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_parses() {
        assert_eq!(entries().count(), ids().count());
        assert_eq!(ids().count(), 179);
    }

    #[test]
    fn bedrock_lists_model_ids_and_no_price_keys() {
        let bedrock = entry("bedrock").unwrap();
        assert_eq!(bedrock.models.keys().find(|name| name.contains('/')), None);
    }

    #[test]
    fn default_pools_hold_priced_models_with_months_to_live() {
        for id in MAIN_PROVIDERS
            .into_iter()
            .chain(["openrouter", "azure", "vertex", "vertex-anthropic"])
        {
            let entry = entry(id).unwrap();
            assert_eq!(entry.pool.len(), if id == "cerebras" { 2 } else { 3 }, "{id}");
            for model in entry.pool.iter().map(|name| &entry.models[name]) {
                assert!(
                    model.price.is_some() && !model.is_retired(jiff::civil::date(2027, 6, 1)),
                    "{id}"
                );
            }
        }
    }
}
