//! A configured provider, with its models and all that the config says of calling it.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use url::Url;

use super::Target;
use super::headers::Header;
use super::quirks::ProviderQuirks;
use crate::catalog::{Cloud, Model};
use crate::llm::{Operation, Wire};
use crate::net;
use crate::vars::Vars;

const FIRST_TOKEN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Provider {
    pub id: String,
    pub name: String,
    pub catalog_id: Option<String>,
    pub wire: Wire,
    /// Only a catalog's URL can hold `${VARIABLE}`.
    pub base_url: Option<String>,
    /// The variables that may hold its key; the first that is set counts.
    pub key_env: Vec<String>,
    pub needs_key: bool,
    /// The config's `first_token_timeout_ms`.
    pub stated_timeout: Option<Duration>,
    /// The catalog's models for chat, with the config's laid over them.
    pub models: IndexMap<String, Arc<Model>>,
    pub embedding_models: IndexMap<String, Arc<Model>>,
    pub(super) headers: Vec<Header>,
    pub(super) region: Option<String>,
    pub(super) project: Option<String>,
    pub(super) quirks: ProviderQuirks,
}

impl Provider {
    pub(crate) fn target(self: &Arc<Self>, operation: Operation, model: &str) -> Option<Target> {
        let models = match operation {
            Operation::Chat => &self.models,
            Operation::Embeddings => &self.embedding_models,
        };
        let spec = models.get(model)?.clone();
        Some(Target {
            name: format!("{}/{model}", self.id).into(),
            provider: self.clone(),
            spec,
        })
    }

    pub(crate) fn has_key(&self, vars: &Vars) -> bool {
        self.key_env.iter().any(|name| vars.get(name).is_some())
    }

    pub(crate) fn first_token_timeout(&self) -> Duration {
        self.stated_timeout.unwrap_or(FIRST_TOKEN_TIMEOUT)
    }

    pub(super) fn cloud(&self) -> Option<Cloud> {
        Cloud::of(self.catalog_id.as_deref())
    }
}

/// Whether a catalog's provider is a program on this machine, which asks for no key unless told to.
pub(super) fn is_local(base_url: Option<&str>) -> bool {
    let url = base_url.and_then(|url| Url::parse(url).ok());
    url.is_some_and(|url| url.host_str().is_some_and(net::is_loopback_name))
}
