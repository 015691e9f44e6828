//! What the router hands to a wire and gets back, whichever wire it is.

use std::time::Duration;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::message::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wire {
    OpenAi,
    Anthropic,
    Gemini,
    Bedrock,
}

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

#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    pub model: &'a str,
    pub messages: &'a [&'a Message],
    pub max_tokens: u64,
    pub temperature: Option<f64>,
    pub json_mode: bool,
}

/// Tokens in disjoint buckets: each token is in exactly one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_1h: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Usage {
    /// Every token of the prompt, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        let cached = [self.cache_read, self.cache_write, self.cache_write_1h];
        cached.into_iter().fold(self.input, u64::saturating_add)
    }

    /// Every token of the answer, shown or not.
    pub fn completion_tokens(&self) -> u64 {
        self.output.saturating_add(self.reasoning)
    }
}

/// A provider's own word on its tightest rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    pub limit: Option<u64>,
    pub remaining: u64,
    pub reset_at: Option<Timestamp>,
}

/// Why an attempt ended without a whole answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// Short, and free of the provider's key.
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(super) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Unavailable, message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// No connection, 408, 5xx, an error inside a 200, or a stream that was cut or unreadable.
    Unavailable,
    /// The provider had the request and fell silent, so it may be at work on it still.
    TimedOut,
    RateLimited {
        wait: Option<Duration>,
    },
    OutOfMoney,
    Unauthorized,
    /// 403 or 404: this model alone is out of reach.
    ModelRefused,
    ContextTooLong,
    /// The provider, or its wire, cannot take this request.
    BadRequest,
    /// The stream ended properly but held no text.
    Empty,
}

impl FailureKind {
    /// Words that are safe to show to any caller, unlike a provider's message, which may quote a prompt.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unavailable => "unavailable",
            Self::TimedOut => "timed out",
            Self::RateLimited { .. } => "rate limited",
            Self::OutOfMoney => "out of money",
            Self::Unauthorized => "key refused",
            Self::ModelRefused => "model refused",
            Self::ContextTooLong => "context too long",
            Self::BadRequest => "request refused",
            Self::Empty => "empty answer",
        }
    }
}
