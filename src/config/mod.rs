//! The routing config: which providers and models may be used, and the combos that rank them.

mod combos;
mod connection;
mod credential;
mod document;
mod embeddings;
pub(crate) mod endpoint;
mod error;
mod headers;
mod link;
pub(crate) mod origin_key;
pub(crate) mod patch;
mod place;
mod provider;
mod quirks;
mod resolve;
mod tuning;

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use credential::{Credential, EntraApp, Grant, ServiceAccount};
pub(crate) use embeddings::embedding_targets;
pub(crate) use endpoint::Endpoint;
pub use error::{ConfigError, hint};
pub(crate) use link::{Link, LinkBook, Links};
pub use provider::Provider;
pub(crate) use quirks::QuirkBook;
pub(crate) use tuning::{Dial, Share, Tuning, Tunings};

use crate::catalog::{self, Model};
use crate::vars::Vars;

/// What the deployment itself says: its config file, and the providers named by flag or variable.
#[derive(Clone, Debug, Default)]
pub struct Deployed {
    pub path: Option<PathBuf>,
    pub text: String,
    /// Each `ID` or `ID/MODEL`.
    pub named: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub providers: IndexMap<String, Arc<Provider>>,
    /// What the built-in combos rank.
    pub pool: Vec<Target>,
    pub combos: IndexMap<String, Combo>,
    /// Hosts that webhooks may reach although their addresses are not public.
    pub push_hosts: Vec<String>,
}

/// One model at one provider.
#[derive(Clone, Debug)]
pub struct Target {
    /// `provider/model`.
    pub name: Arc<str>,
    pub provider: Arc<Provider>,
    pub spec: Arc<Model>,
}

#[derive(Clone, Debug)]
pub struct Combo {
    pub strategy: Strategy,
    pub targets: Vec<Target>,
    /// One for each target under the weighted strategy.
    pub weights: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    #[default]
    Priority,
    Weighted,
    RoundRobin,
    Cheapest,
    Fastest,
    Auto,
}

pub const BUILT_IN_COMBOS: [&str; 6] = ["auto", "fast-coding", "auto/cheap", "auto/fast", "auto/smart", "auto/coding"];

impl Target {
    pub fn model(&self) -> &str {
        &self.name[self.provider.id.len() + 1..]
    }
}

/// A config, and what its released fields have no room for.
#[derive(Clone, Default)]
pub(crate) struct Resolved {
    pub config: Arc<Config>,
    /// The same providers with their embedding models, and the combos of those. Its pool is empty.
    pub embeddings: Arc<Config>,
    pub quirks: Arc<QuirkBook>,
    pub links: Arc<LinkBook>,
    pub tunings: Arc<Tunings>,
}

impl Resolved {
    pub fn deployed(deployed: &Deployed, vars: &Vars) -> Result<Self, ConfigError> {
        let file = deployed.path.as_ref().map(|path| path.display().to_string());
        resolve::resolve(&deployed.text, &deployed.named, None, place::default_location(vars))
            .map_err(|error| error.in_file(file))
    }

    pub fn stored(text: &str, deployed: &Deployed, trusted: &Self) -> Result<Self, ConfigError> {
        resolve::resolve(text, &deployed.named, Some(trusted), trusted.links.default_location.clone())
    }

    pub fn into_config(self) -> Config {
        Arc::unwrap_or_clone(self.config)
    }
}

impl Config {
    pub fn deployed(deployed: &Deployed) -> Result<Self, ConfigError> {
        Resolved::deployed(deployed, &Vars::default()).map(Resolved::into_config)
    }

    /// A document that takes the place of the deployed file. It may send a credential only where the
    /// catalog or `trusted` does.
    pub fn stored(text: &str, deployed: &Deployed, trusted: &Self) -> Result<Self, ConfigError> {
        let trusted = Resolved {
            config: Arc::new(trusted.clone()),
            ..Resolved::deployed(deployed, &Vars::default()).unwrap_or_default()
        };
        Resolved::stored(text, deployed, &trusted).map(Resolved::into_config)
    }

    /// The main providers' default pools, to advise on when none is named. Never called.
    pub fn default_pools() -> Result<Self, ConfigError> {
        resolve::resolve("", &catalog::MAIN_PROVIDERS.map(str::to_owned), None, None).map(Resolved::into_config)
    }

    /// Any model that a configured provider is known to have, in the pool or not.
    pub fn target(&self, name: &str) -> Option<Target> {
        let (provider, model) = name.split_once('/')?;
        self.provider(provider)?.target(model)
    }

    /// By its id, or by another name for the same catalog entry.
    pub fn provider(&self, id: &str) -> Option<&Arc<Provider>> {
        let alias = || {
            self.providers.values().find(|provider| catalog::canonical_id(&provider.id) == catalog::canonical_id(id))
        };
        self.providers.get(id).or_else(alias)
    }

    pub fn combo_names(&self) -> impl Iterator<Item = &str> {
        let built_in = BUILT_IN_COMBOS.into_iter().filter(|name| !self.combos.contains_key(*name));
        self.combos.keys().map(String::as_str).chain(built_in)
    }
}

#[cfg(test)]
mod tests;
