//! A configured provider, and how it is reached with the variables that are set now.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Endpoint, Target};
use crate::catalog::Model;
use crate::llm::Wire;
use crate::net;
use crate::vars::Vars;

#[derive(Clone, Debug)]
pub struct Provider {
    pub id: String,
    pub name: String,
    pub catalog_id: Option<String>,
    pub wire: Wire,
    /// Only a catalog's URL can hold `${VARIABLE}`.
    pub base_url: Option<String>,
    /// The variables that may hold its key; the first that is set counts.
    pub key_env: Vec<String>,
    pub needs_key: bool,
    pub first_token_timeout: Duration,
    /// The catalog's models, with the config's laid over them.
    pub models: IndexMap<String, Arc<Model>>,
}

impl Provider {
    pub fn target(self: &Arc<Self>, model: &str) -> Option<Target> {
        let spec = self.models.get(model)?.clone();
        Some(Target { name: format!("{}/{model}", self.id).into(), provider: self.clone(), spec })
    }

    pub fn key(&self, vars: &Vars) -> Option<SecretString> {
        self.key_env.iter().find_map(|name| vars.secret(name))
    }

    /// Tells whether the key has changed, without storing it.
    pub fn key_print(&self, vars: &Vars) -> String {
        let key = self.key(vars).unwrap_or_default();
        crate::hash::fingerprint(key.expose_secret())
    }

    /// Whether it can be called. The error says what to set.
    pub fn check(&self, vars: &Vars) -> Result<(), String> {
        if self.needs_key && self.key_env.iter().all(|name| vars.get(name).is_none()) {
            return Err(format!("its key is missing: set {}", self.key_env.join(" or ")));
        }
        let template = self.base_url.as_deref().filter(|url| url.contains('$'));
        template.map_or(Ok(()), |template| expand(template, vars).map(drop))
    }

    pub fn endpoint(&self, vars: &Vars) -> Result<Endpoint, String> {
        self.check(vars)?;
        Ok(Endpoint {
            wire: self.wire,
            base_url: self.base_url.as_deref().map(|template| expand(template, vars)).transpose()?,
            key: self.key(vars),
            catalog_id: self.catalog_id.clone(),
            first_token_timeout: self.first_token_timeout,
        })
    }
}

fn expand(template: &str, vars: &Vars) -> Result<Url, String> {
    let Some((before, (name, after))) =
        template.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return template.parse().map_err(|error| format!("its URL is wrong: {error}"));
    };
    let value = vars.get(name).ok_or_else(|| format!("its URL needs a variable: set {name}"))?;
    format!("{before}{value}{after}").parse().map_err(|error| format!("{name} does not make a URL: {error}"))
}

/// Whether a catalog's provider is a program on this machine, which asks for no key unless told to.
pub(super) fn is_local(base_url: Option<&str>) -> bool {
    let url = base_url.and_then(|url| Url::parse(url).ok());
    url.is_some_and(|url| url.host_str().is_some_and(net::is_loopback_name))
}
