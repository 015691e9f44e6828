//! What is known of providers and their models without any configuration.
//!
//! The data is one JSON line per provider, and only the lines in use are parsed.

pub(crate) mod bedrock;
mod capability_index;
mod curated;
mod embeddings;
mod models_dev;
mod price;
mod quirk_rules;
mod quirks;
mod update;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub(crate) use capability_index::capability_index;
pub(crate) use curated::{Cloud, MAIN_PROVIDERS, canonical_id, model_of_price_key};
pub(crate) use embeddings::EmbeddingApi;
pub(crate) use models_dev::Published;
pub(crate) use price::{Price, Rates};
pub(crate) use quirk_rules::Subject;
pub(crate) use quirks::{Api, CallIds, CapName, Quirks, SchemaSupport, SearchSupport, SeedName, SystemPlace, Thinking};
pub(crate) use update::{Change, fill_in};

use self::curated::built_in_date;
use self::update::Update;
use crate::llm::Wire;
use crate::money::Usd;

const DATA: &str = include_str!("../../catalog/providers.jsonl");
const LINE_START: &str = r#"{"id":""#;

/// The built-in data, with the operator's updates laid over it. The default has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    /// By the provider's id.
    pub updates: BTreeMap<String, Update>,
}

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
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// Whether it is on its way out, with or without a date.
    pub is_deprecated: bool,
    /// Unknown is not free.
    pub price: Option<Price>,
    #[serde(skip)]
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

/// As it is built in.
pub(crate) fn entry(id: &str) -> Option<Entry> {
    Catalog::default().entry(id)
}

impl Catalog {
    pub(crate) fn entry(&self, id: &str) -> Option<Entry> {
        self.as_listed(canonical_id(id)).map(bedrock::with_surcharges)
    }

    /// Every provider, parsed one at a time. A whole pass takes tens of milliseconds.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        let listed = DATA.lines().filter_map(|line| self.parse(line));
        let local = curated::local_ids().filter_map(curated::local_entry);
        listed.map(bedrock::with_surcharges).chain(local)
    }

    /// The date of the data that a provider's prices come from.
    pub(crate) fn date_of(&self, id: &str) -> Date {
        self.update(id).map_or(built_in_date(id), |update| update.as_of)
    }

    fn update(&self, id: &str) -> Option<&Update> {
        self.updates.get(id).filter(|update| !update.is_outdated(id))
    }

    /// With its prices as they are published, before any surcharge.
    fn as_listed(&self, id: &str) -> Option<Entry> {
        curated::local_entry(id).or_else(|| self.parse(DATA.lines().find(|line| id_of(line) == Some(id))?))
    }

    fn parse(&self, line: &str) -> Option<Entry> {
        let mut entry: Entry = serde_json::from_str(line).ok()?;
        if let Some(update) = self.update(&entry.id) {
            entry.models.extend(update.models.clone());
        }
        for (name, model) in &mut entry.models {
            model.tier = capability_index::tier(name, model);
        }
        Some(curated::with_pool(entry))
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_parses() {
        assert_eq!(Catalog::default().entries().count(), ids().count());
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
            let size = if ["cerebras", "deepseek"].contains(&id) { 2 } else { 3 };
            assert_eq!(entry.pool.len(), size, "{id}");
            for model in entry.pool.iter().map(|name| &entry.models[name]) {
                assert!(
                    model.price.is_some() && !model.is_retired(jiff::civil::date(2027, 6, 1)),
                    "{id}"
                );
            }
        }
    }
}
