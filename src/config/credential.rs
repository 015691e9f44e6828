//! What proves to a provider who is calling. Azure and Vertex each take several kinds, and the name of the variable
//! that is set tells which kind it holds.

use std::sync::Arc;

use secrecy::SecretString;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::connection::NotSetUp;
use crate::catalog::Cloud;
use crate::net;
use crate::vars::Vars;

const ENTRA_AUTHORITY: &str = "https://login.microsoftonline.com";
const BOM: char = '\u{feff}';

#[derive(Clone)]
pub(crate) enum Credential {
    /// Bedrock then signs with the function's role.
    None,
    Key(SecretString),
    /// An access token that the operator keeps fresh.
    Token(SecretString),
    Grant(Grant),
}

/// A secret that is exchanged for an access token.
#[derive(Clone)]
pub(crate) enum Grant {
    Google(Arc<ServiceAccount>),
    Entra(Arc<EntraApp>),
}

/// The fields of a service account's JSON key.
#[derive(Deserialize)]
pub(crate) struct ServiceAccount {
    pub client_email: String,
    #[serde(deserialize_with = "secret")]
    pub private_key: SecretString,
    pub private_key_id: Option<String>,
    pub token_uri: Url,
    pub project_id: Option<String>,
}

pub(crate) struct EntraApp {
    pub token_url: Url,
    pub client_id: String,
    pub client_secret: SecretString,
}

impl Credential {
    /// From the first of `variables` that is set.
    pub(super) fn of_cloud(cloud: Cloud, variables: &[String], vars: &Vars) -> Result<Self, NotSetUp> {
        let Some((name, value)) = variables.iter().find_map(|name| Some((name, vars.get(name)?))) else {
            return Ok(Self::None);
        };
        let grant = match (cloud, name.strip_suffix("CLIENT_SECRET")) {
            (Cloud::Azure, Some(prefix)) => Grant::Entra(entra_app(prefix, value, vars)?.into()),
            (Cloud::Vertex, _) if value.trim_start_matches(BOM).starts_with('{') => {
                Grant::Google(service_account(name, value)?.into())
            }
            (Cloud::Vertex, _) if name.ends_with("_CREDENTIALS") => {
                let text =
                    std::fs::read_to_string(value).map_err(|error| NotSetUp::File(name.clone(), error.kind()))?;
                Grant::Google(service_account(name, &text)?.into())
            }
            _ if name.ends_with("_TOKEN") => return Ok(Self::Token(value.into())),
            _ => return Ok(Self::Key(value.into())),
        };
        Ok(Self::Grant(grant))
    }

    /// The Google Cloud project that it belongs to, if it says.
    pub(super) fn project(&self) -> Option<&str> {
        match self {
            Self::Grant(Grant::Google(account)) => account.project_id.as_deref(),
            _ => None,
        }
    }
}

/// The parser's own message may quote the key, so it is left out.
fn service_account(variable: &str, json: &str) -> Result<ServiceAccount, NotSetUp> {
    let problem = "is not a service account's JSON key, with `client_email`, `private_key` and `token_uri`";
    serde_json::from_str(json.trim_start_matches(BOM)).map_err(|_| NotSetUp::Wrong(variable.into(), problem))
}

/// The app's other variables begin as its secret's does.
fn entra_app(prefix: &str, client_secret: &str, vars: &Vars) -> Result<EntraApp, NotSetUp> {
    let required = |name: String| vars.get(&name).ok_or(NotSetUp::CredentialVariable(name));
    let tenant = required(format!("{prefix}TENANT_ID"))?;
    let client_id = required(format!("{prefix}CLIENT_ID"))?;
    let authority = net::web_url(vars.get("AZURE_AUTHORITY_HOST").unwrap_or(ENTRA_AUTHORITY));
    let authority = authority.ok_or(NotSetUp::Wrong(
        "AZURE_AUTHORITY_HOST".into(),
        "is not an http or https URL",
    ))?;
    Ok(EntraApp {
        token_url: net::joined(authority, [tenant, "oauth2", "v2.0", "token"]),
        client_id: client_id.into(),
        client_secret: client_secret.into(),
    })
}

fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SecretString, D::Error> {
    String::deserialize(deserializer).map(SecretString::from)
}
