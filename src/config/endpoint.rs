//! A provider's address and key, as they are at the moment of a call.

use std::time::Duration;

use secrecy::SecretString;

use crate::llm::Wire;

/// Where and how to reach one provider.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub wire: Wire,
    /// Up to and including the version, such as `https://api.anthropic.com/v1`. Bedrock alone may
    /// have none, and then uses its regional endpoint.
    pub base_url: Option<url::Url>,
    /// Without one, Bedrock signs with the function's role and the other wires send no credential.
    pub key: Option<SecretString>,
    /// Selects a provider's departures from its wire.
    pub catalog_id: Option<String>,
    pub first_token_timeout: Duration,
}
