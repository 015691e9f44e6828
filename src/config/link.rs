//! All that a call needs to reach a provider, with the variables that are set now.

use std::collections::HashMap;

use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::headers::Header;
use super::{Config, Credential, Endpoint, Provider, place};
use crate::catalog::Cloud;
use crate::llm::Wire;
use crate::vars::Vars;

/// What the config says of each provider's calls, beyond the released fields of [`Provider`].
#[derive(Debug, Default)]
pub(crate) struct LinkBook {
    /// By the provider's id.
    pub(super) settings: HashMap<String, LinkSettings>,
    /// Vertex's, for a provider that has no `region`.
    pub(super) default_location: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct LinkSettings {
    pub headers: Vec<Header>,
    pub region: Option<String>,
    pub project: Option<String>,
}

/// By the provider's id, its link or why it has none.
pub(crate) struct Links(HashMap<String, Result<Link, String>>);

/// An [`Endpoint`] with its cloud, its region and its headers.
#[derive(Clone)]
pub(crate) struct Link {
    pub wire: Wire,
    pub cloud: Option<Cloud>,
    /// Bedrock alone may have none. Vertex's goes on to the model's publisher.
    pub base_url: Option<Url>,
    /// Bedrock's, if it is not the function's own.
    pub aws_region: Option<String>,
    pub credential: Credential,
    pub headers: HeaderMap,
    secrets: Vec<SecretString>,
}

/// Why a provider cannot be called. It names variables, and never quotes one.
#[derive(Debug, thiserror::Error)]
pub(super) enum NotSetUp {
    #[error("{0}")]
    KeyOrUrl(String),
    #[error("a header of its needs a variable: set {0}")]
    HeaderVariable(String),
    #[error("its credential is incomplete: set {0}")]
    CredentialVariable(String),
    #[error("its project is unknown: set GOOGLE_VERTEX_PROJECT, or `project` in the config")]
    Project,
    #[error("the file that {0} names cannot be read: {1}")]
    File(String, std::io::ErrorKind),
    #[error("{0} {1}")]
    Wrong(String, &'static str),
}

impl LinkBook {
    /// How each of the config's providers is reached with `vars`.
    pub fn links(&self, config: &Config, vars: &Vars) -> Links {
        let link = |provider| self.link(provider, vars).map_err(|reason| reason.to_string());
        Links(config.providers.iter().map(|(id, provider)| (id.clone(), link(provider))).collect())
    }

    pub(super) fn link(&self, provider: &Provider, vars: &Vars) -> Result<Link, NotSetUp> {
        let mut link = Link::from(provider.endpoint(vars).map_err(NotSetUp::KeyOrUrl)?);
        let Some(settings) = self.settings.get(&provider.id) else {
            return Ok(link);
        };
        for header in &settings.headers {
            link.headers.insert(header.name.clone(), header.value(vars, &mut link.secrets)?);
        }
        if let Some(cloud) = link.cloud {
            link.credential = Credential::of_cloud(cloud, &provider.key_env, vars)?;
        }
        match (link.cloud, &link.base_url) {
            (Some(Cloud::Vertex), Some(url)) => link.base_url = Some(place::vertex_url(url, &link, settings, vars)?),
            _ => link.aws_region.clone_from(&settings.region),
        }
        Ok(link)
    }

    pub(super) fn headers(&self, provider: &Provider) -> &[Header] {
        self.settings.get(&provider.id).map_or(&[], |settings| &settings.headers)
    }
}

impl Links {
    /// The error says what to set.
    pub fn of(&self, provider: &Provider) -> Result<Link, String> {
        self.0.get(&provider.id).cloned().unwrap_or_else(|| Err("it is not configured".into()))
    }

    /// What to set before the provider `id` can be called.
    pub fn missing(&self, id: &str) -> Option<String> {
        self.0.get(id)?.as_ref().err().cloned()
    }
}

impl Link {
    pub fn add_secret(&mut self, secret: SecretString) {
        self.secrets.push(secret);
    }

    /// `message` without the key, and without any header's secret.
    pub fn redact(&self, message: &str) -> String {
        let mut secrets: Vec<&str> = self.secrets.iter().map(ExposeSecret::expose_secret).collect();
        // One secret may hold another, and must not be left in part.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.retain(|secret| !secret.is_empty());
        secrets.into_iter().fold(message.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

impl From<Endpoint> for Link {
    fn from(endpoint: Endpoint) -> Self {
        Self {
            wire: endpoint.wire,
            cloud: Cloud::of(endpoint.catalog_id.as_deref()),
            base_url: endpoint.base_url,
            aws_region: None,
            headers: HeaderMap::new(),
            secrets: endpoint.key.iter().cloned().collect(),
            credential: endpoint.key.map_or(Credential::None, Credential::Key),
        }
    }
}
