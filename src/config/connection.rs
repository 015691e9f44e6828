//! All that a call needs to reach a provider, with the variables that are set now.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{Account, Config, Credential, Provider, region};
use crate::catalog::Cloud;
use crate::hash;
use crate::llm::Wire;
use crate::vars::Vars;

/// By the account's id, its connection or what to set before it has one.
pub(crate) struct Connections(HashMap<String, Result<Connection, String>>);

#[derive(Clone)]
pub(crate) struct Connection {
    pub wire: Wire,
    pub cloud: Option<Cloud>,
    /// Up to and including the version, such as `https://api.anthropic.com/v1`. Vertex's goes on to the model's
    /// publisher. Bedrock alone may have none, and then uses its regional endpoint.
    pub base_url: Option<Url>,
    /// Bedrock's, if it is not the function's own.
    pub aws_region: Option<String>,
    /// Without one, Bedrock signs with the function's role.
    pub credential: Credential,
    /// Tells whether the key has changed, without storing it.
    pub key_print: String,
    pub headers: HeaderMap,
    secrets: Vec<SecretString>,
}

/// Why a provider cannot be called. It names variables, and never quotes one.
#[derive(Debug, thiserror::Error)]
pub(super) enum NotSetUp {
    #[error("its key is missing: set {0}")]
    Key(String),
    #[error("its URL is wrong: {0}")]
    Url(url::ParseError),
    #[error("its URL needs a variable: set {0}")]
    UrlVariable(String),
    #[error("{0} does not make a URL: {1}")]
    WrongUrlVariable(String, url::ParseError),
    #[error("one of its headers needs a variable: set {0}")]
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

impl Connections {
    pub(crate) fn new(config: &Config, vars: &Vars) -> Self {
        let mut connections = HashMap::new();
        for provider in config.providers.values() {
            for account in &provider.accounts {
                let connection = Connection::new(provider, account, vars).map_err(|reason| reason.to_string());
                connections.insert(account.id.clone(), connection);
            }
        }
        Self(connections)
    }

    /// The error says what to set.
    pub(crate) fn of(&self, account: &Account) -> Result<&Connection, &str> {
        let connection = self.0.get(&account.id).ok_or("it is not configured")?;
        connection.as_ref().map_err(String::as_str)
    }

    pub(crate) fn key_print(&self, account: &Account) -> &str {
        self.of(account).map_or("", |connection| &connection.key_print)
    }

    /// What to set before `provider` can be called with any of its keys.
    pub(crate) fn missing(&self, provider: &Provider) -> Option<String> {
        if provider.accounts.iter().any(|account| self.of(account).is_ok()) {
            return None;
        }
        self.of(provider.accounts.first()?).err().map(str::to_owned)
    }
}

impl Connection {
    pub(super) fn new(provider: &Provider, account: &Account, vars: &Vars) -> Result<Self, NotSetUp> {
        let key = account.key_env.iter().find_map(|name| vars.secret(name));
        if provider.needs_key && key.is_none() {
            return Err(NotSetUp::Key(account.key_env.join(" or ")));
        }
        let mut connection = Self {
            wire: provider.wire,
            cloud: provider.cloud(),
            base_url: provider
                .base_url
                .as_deref()
                .map(|template| expand(template, vars))
                .transpose()?,
            aws_region: None,
            key_print: hash::fingerprint(key.as_ref().map_or("", ExposeSecret::expose_secret)),
            headers: HeaderMap::new(),
            secrets: Vec::from_iter(key.clone()),
            credential: key.map_or(Credential::None, Credential::Key),
        };
        for header in &provider.headers {
            connection
                .headers
                .insert(header.name.clone(), header.value(vars, &mut connection.secrets)?);
        }
        if let Some(cloud) = connection.cloud {
            connection.credential = Credential::of_cloud(cloud, &account.key_env, vars)?;
        }
        match (connection.cloud, &connection.base_url) {
            (Some(Cloud::Vertex), Some(url)) => {
                connection.base_url = Some(region::vertex_url(url, provider, &connection.credential, vars)?);
            }
            _ => connection.aws_region.clone_from(&provider.region),
        }
        Ok(connection)
    }

    /// Stands for the address, key and model in the signatures that they issue. Stored tasks and callers' histories
    /// hold it, so the text that it is made from must never change.
    pub(crate) fn issuer(&self, model: &str) -> Arc<str> {
        let wire = if self.wire.is_openai() { Wire::OpenAi } else { self.wire };
        let address = self.base_url.as_ref().map_or("", Url::as_str);
        hash::fingerprint(&format!("{wire:?} {address} {} {model}", self.key_print)).into()
    }

    pub(crate) fn add_secret(&mut self, secret: SecretString) {
        self.secrets.push(secret);
    }

    /// `message` without the key, and without any header's secret.
    pub(crate) fn redact(&self, message: &str) -> String {
        let mut secrets: Vec<&str> = self.secrets.iter().map(ExposeSecret::expose_secret).collect();
        // One secret may hold another, and must not be left in part.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.retain(|secret| !secret.is_empty());
        secrets
            .into_iter()
            .fold(message.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

/// Fills in the `${VARIABLE}` of a catalog's URL.
fn expand(template: &str, vars: &Vars) -> Result<Url, NotSetUp> {
    let Some((before, (name, after))) = template
        .split_once("${")
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return template.parse().map_err(NotSetUp::Url);
    };
    let value = vars.get(name).ok_or_else(|| NotSetUp::UrlVariable(name.into()))?;
    format!("{before}{value}{after}")
        .parse()
        .map_err(|error| NotSetUp::WrongUrlVariable(name.into(), error))
}
