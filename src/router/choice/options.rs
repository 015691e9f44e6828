//! The options in a request's metadata that bear on the choice of a target.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::Needs;
use crate::json;
use crate::message::Metadata;
use crate::money::Usd;

/// The routing options in a request's metadata.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    pub combo: Option<String>,
    pub model: Option<String>,
    pub budget: Option<Usd>,
    #[serde(deserialize_with = "json::whole")]
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    /// True also for a list of tool definitions.
    #[serde(deserialize_with = "flag_or_list")]
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub json_mode: Option<bool>,
    pub dry_run: Option<bool>,
    /// Tokens, in place of a prompt, when no model is called.
    #[serde(deserialize_with = "json::whole")]
    pub prompt_length: Option<u32>,
}

impl Options {
    pub(crate) fn read(metadata: &Metadata) -> Result<Self, String> {
        let options: Self = json::parse("metadata", metadata)?;
        if options.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)) {
            return Err("metadata.temperature: expected a number from 0 to 2".into());
        }
        if options.max_tokens == Some(0) {
            return Err("metadata.max_tokens: expected 1 or more".into());
        }
        Ok(options)
    }

    /// The combo, target or model that the caller asked for.
    pub(crate) fn named(&self) -> Option<&str> {
        first_name([self.combo.as_deref(), self.model.as_deref()])
    }

    /// The capabilities that the caller asked for by name.
    pub(crate) fn needs(&self) -> Needs {
        Needs {
            tools: self.tools == Some(true),
            vision: self.vision == Some(true),
            json_mode: self.json_mode == Some(true),
        }
    }
}

/// The same as [`Options::named`], whatever else is wrong with `metadata`.
pub(crate) fn named_in(metadata: &Metadata) -> Option<&str> {
    first_name(["combo", "model"].map(|field| metadata.get(field)?.as_str()))
}

fn first_name(names: [Option<&str>; 2]) -> Option<&str> {
    names.into_iter().flatten().map(str::trim).find(|name| !name.is_empty())
}

fn flag_or_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected true, false or a list of tool definitions")]
    enum Tools {
        Flag(bool),
        List(Vec<IgnoredAny>),
    }
    Ok(Option::deserialize(deserializer)?.map(|tools| match tools {
        Tools::Flag(flag) => flag,
        Tools::List(list) => !list.is_empty(),
    }))
}
