//! Why a webhook is refused, or was not delivered.

use http::StatusCode;

use crate::net::root_cause;

/// Why a webhook could never be called.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HookError {
    #[error("A webhook's url must be an http or https URL")]
    NotHttp,
    #[error(
        "A webhook's address must be public; the operator can admit another host with `[push] allow_hosts` in the config"
    )]
    NotPublic,
    #[error("A webhook's token and credentials may not hold control characters")]
    ControlCharacters,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DeliveryError {
    #[error(transparent)]
    Hook(#[from] HookError),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error("{}", root_cause(.0))]
    Unreachable(reqwest::Error),
    #[error("{0}")]
    Refused(StatusCode),
}

impl DeliveryError {
    /// Whether another attempt may succeed.
    pub(crate) fn is_temporary(&self) -> bool {
        match self {
            Self::Hook(_) | Self::Tls(_) => false,
            Self::Unreachable(_) => true,
            Self::Refused(status) => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        }
    }
}

impl From<reqwest::Error> for DeliveryError {
    /// A webhook's URL may hold a secret, and this error is logged.
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(error.without_url())
    }
}
