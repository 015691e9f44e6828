//! A provider's address, key and headers from its table, and where a stored config may send its secrets.

use std::time::Duration;

use indexmap::IndexMap;
use toml::Spanned;
use url::Url;

use super::document::{KeyVariables, ProviderTable};
use super::headers::Header;
use super::provider::is_local;
use super::quirks::ProviderQuirks;
use super::region;
use super::resolve::Resolver;
use super::{Account, ConfigError, Provider, origin_key};
use crate::catalog::{Cloud, Entry};
use crate::llm::Wire;
use crate::net;

/// Variables with these beginnings hold waypost's own secrets and are never sent to a provider.
pub(super) const OWN_VARIABLES: [&str; 4] = ["AWS_", "WAYPOST_", "OMNIROUTE_", "CONDUCTOR_"];

/// Every instance rereads the health of each key every second.
const MAX_KEYS: usize = 32;

impl Resolver<'_> {
    /// The provider without its models.
    pub(super) fn provider(
        &self,
        id: &str,
        table: &ProviderTable,
        entry: Option<&Entry>,
    ) -> Result<Provider, ConfigError> {
        let wire = table.wire.or(entry.map(|entry| entry.wire)).unwrap_or(Wire::OpenAi);
        let catalog_url = entry.and_then(|entry| entry.base_url.clone());
        let catalog_keys = entry.map(|entry| entry.key_env.clone()).unwrap_or_default();
        let stated_keys = table
            .api_key_env
            .as_ref()
            .map(|names| self.key_variables(names, &catalog_keys));
        let stated_keys = stated_keys.transpose()?;
        let needs_key = match &stated_keys {
            Some(names) => !names.is_empty(),
            None => !catalog_keys.is_empty() && wire != Wire::Bedrock && !is_local(catalog_url.as_deref()),
        };
        let accounts = match &stated_keys {
            Some(names) if names.len() > 1 => {
                let account = |name: &String| Account {
                    id: format!("{id}#{name}"),
                    key_env: vec![name.clone()],
                };
                names.iter().map(account).collect()
            }
            _ => vec![Account {
                id: id.to_owned(),
                key_env: stated_keys.as_ref().unwrap_or(&catalog_keys).clone(),
            }],
        };
        let mut provider = Provider {
            id: id.to_owned(),
            name: table
                .name
                .clone()
                .or(entry.map(|entry| entry.name.clone()))
                .unwrap_or_else(|| id.to_owned()),
            catalog_id: entry.map(|entry| entry.id.clone()),
            wire,
            base_url: table
                .base_url
                .as_ref()
                .map(|url| self.url(url))
                .transpose()?
                .or(catalog_url),
            key_env: stated_keys.unwrap_or(catalog_keys),
            accounts,
            needs_key,
            prices_as_of: None,
            allows_stored_data: table.allow_stored_data,
            stated_timeout: table
                .first_token_timeout_ms
                .map(|millis| Duration::from_millis(millis.get().into())),
            models: IndexMap::new(),
            embedding_models: IndexMap::new(),
            headers: self.headers(table)?,
            region: None,
            project: None,
            quirks: ProviderQuirks::default(),
        };
        self.read_region_and_project(&mut provider, table)?;
        Ok(provider)
    }

    fn headers(&self, table: &ProviderTable) -> Result<Vec<Header>, ConfigError> {
        let mut headers: Vec<Header> = Vec::new();
        for (name, value) in &table.headers {
            let header = Header::parse(name.as_ref(), value).map_err(|error| self.error_at(name, error.to_string()))?;
            if headers.iter().any(|earlier| earlier.name == header.name) {
                return Err(self.error_at(name, "`headers` has this name already; capitals make no difference"));
            }
            headers.push(header);
        }
        Ok(headers)
    }

    fn read_region_and_project(&self, provider: &mut Provider, table: &ProviderTable) -> Result<(), ConfigError> {
        let is_vertex = provider.cloud() == Some(Cloud::Vertex);
        if is_vertex {
            provider.region.clone_from(&self.places.vertex_location);
        }
        if let Some(region) = &table.region {
            let (is_right, expected) = match provider.wire {
                Wire::Bedrock => (
                    region::is_aws_region(region.as_ref()),
                    "is an AWS region, such as eu-west-1",
                ),
                _ if is_vertex => (
                    region::is_location(region.as_ref()),
                    "is a location, such as global or us-east5",
                ),
                _ => (
                    false,
                    "is only for Bedrock and Vertex; other providers have their region in `base_url`",
                ),
            };
            if !is_right {
                return Err(self.error_at(region, format!("`region` {expected}")));
            }
            provider.region = Some(region.as_ref().clone());
        }
        if let Some(project) = &table.project {
            if !is_vertex || project.as_ref().is_empty() {
                return Err(self.error_at(
                    project,
                    "`project` is the id of a Google Cloud project, and only for Vertex",
                ));
            }
            provider.project = Some(project.as_ref().clone());
        }
        Ok(())
    }

    fn key_variables(
        &self,
        stated: &Spanned<KeyVariables>,
        catalog_keys: &[String],
    ) -> Result<Vec<String>, ConfigError> {
        let names = match stated.as_ref() {
            KeyVariables::One(name) if name.is_empty() => return Ok(Vec::new()),
            KeyVariables::One(name) => std::slice::from_ref(name),
            KeyVariables::Several(names) => names,
        };
        if !(1..=MAX_KEYS).contains(&names.len()) {
            return Err(self.error_at(stated, format!("`api_key_env` lists 1 to {MAX_KEYS} variables")));
        }
        let mut variables = Vec::new();
        for name in names {
            let name = name.trim().to_owned();
            check_key_variable(&name, catalog_keys).map_err(|message| self.error_at(stated, message))?;
            if variables.contains(&name) {
                return Err(self.error_at(stated, "`api_key_env` lists a variable twice"));
            }
            variables.push(name);
        }
        Ok(variables)
    }

    fn url(&self, text: &Spanned<String>) -> Result<String, ConfigError> {
        if text.as_ref().contains("${") {
            return Err(self.error_at(text, "only the catalog's URLs expand variables; write the URL out"));
        }
        let Some(url) = net::web_url(text.as_ref()).filter(|url| url.username().is_empty() && url.password().is_none())
        else {
            let expected = "`base_url` is an http or https URL with no credentials, such as http://127.0.0.1:8080/v1";
            return Err(self.error_at(text, expected));
        };
        if ["/chat/completions", "/responses", "/messages"]
            .iter()
            .any(|end| url.path().trim_end_matches('/').ends_with(end))
        {
            return Err(self.error_at(
                text,
                "`base_url` ends at the version, such as /v1; waypost adds the rest",
            ));
        }
        Ok(url.into())
    }

    /// Keeps whoever can store a config from reading keys by pointing them at a server of their own.
    pub(super) fn may_send_credential(&self, provider: &Provider, entry: Option<&Entry>) -> bool {
        let Some(trusted) = self.trusted else {
            return true;
        };
        let deployed = trusted
            .providers
            .values()
            .map(|other| (&other.base_url, &other.key_env, other.wire));
        let pairs = deployed.chain(entry.map(|entry| (&entry.base_url, &entry.key_env, entry.wire)));
        let here: Vec<_> = pairs
            .filter(|(url, ..)| same_origin(url.as_deref(), provider.base_url.as_deref()))
            .collect();
        let is_paired = |name: &String| here.iter().any(|(_, names, _)| names.contains(name));
        let is_for_origin = |name: &str| {
            provider
                .base_url
                .as_deref()
                .is_some_and(|url| origin_key::may_go_to(name, url))
        };
        let keys_may_go = provider
            .key_env
            .iter()
            .all(|name| is_paired(name) || is_for_origin(name));
        let signs_elsewhere = provider.wire == Wire::Bedrock && provider.base_url.is_some();
        keys_may_go && (!signs_elsewhere || here.iter().any(|(.., wire)| *wire == Wire::Bedrock))
    }

    /// A secret must also keep its header, since a server may repeat or record the others.
    pub(super) fn may_send_headers(&self, provider: &Provider) -> bool {
        let Some(trusted) = self.trusted else {
            return true;
        };
        let deployed = trusted.providers.values();
        let here = deployed.filter(|other| same_origin(other.base_url.as_deref(), provider.base_url.as_deref()));
        let allowed: Vec<_> = here.flat_map(|other| &other.headers).collect();
        provider
            .headers
            .iter()
            .filter(|header| header.is_secret())
            .all(|header| allowed.contains(&header))
    }
}

/// `catalog_keys` are the provider's usual variables, which may begin as waypost's own do.
pub(crate) fn check_key_variable(name: &str, catalog_keys: &[String]) -> Result<(), String> {
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    if name.is_empty() || !is_plain {
        return Err("`api_key_env` is the name of a variable, such as MY_API_KEY, never the key itself".into());
    }
    if OWN_VARIABLES.iter().any(|own| name.starts_with(own)) && !catalog_keys.iter().any(|usual| usual == name) {
        return Err(format!("`api_key_env` may not begin with {}", OWN_VARIABLES.join(", ")));
    }
    Ok(())
}

pub(super) fn same_origin(a: Option<&str>, b: Option<&str>) -> bool {
    let origin = |url: Option<&str>| Some(Url::parse(url?).ok()?.origin());
    a == b || origin(a).is_some_and(|a| Some(a) == origin(b))
}
