//! Why a request got no whole answer. Each door gives these its own status and shape.

use std::time::Duration;

use super::choice::{SkipReason, Skipped};
use super::{Account, NO_PROVIDER, Report, describe_skipped};

use crate::llm::InvalidRequest;
use crate::providers::Cause;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RouteError {
    #[error(transparent)]
    Invalid(#[from] InvalidRequest),
    #[error("{NO_PROVIDER}")]
    NoProvider,
    #[error("{0}")]
    UnknownModel(String),
    /// The caller's key may not use what it named.
    #[error("{0}")]
    Forbidden(String),
    /// A target could take the request, but not within a budget.
    #[error("{0}")]
    OverBudget(String),
    /// A target could take the request, but not now.
    #[error("{message}")]
    Resting { message: String, retry_after: Duration, is_rate_limit: bool },
    /// A target could take the request if it were shorter.
    #[error("{message}")]
    TooLong { message: String, tokens: u64, context: u64 },
    /// No target can take such a request.
    #[error("{0}")]
    NoTarget(String),
    /// Providers were called, and none gave a whole answer.
    #[error("{message}")]
    Upstream { message: String, cause: Cause, retry_after: Option<Duration> },
    /// By the caller, the deadline or the answer's limit.
    #[error("{0}")]
    Stopped(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// An error, with the account of what was tried and spent before it.
#[derive(Debug)]
pub(crate) struct RouteFailure {
    pub error: RouteError,
    pub account: Box<Account>,
}

impl RouteError {
    /// For a request whose every target was left out. Of their reasons, the one that is soonest mended decides.
    pub(super) fn no_target(left_out: &[Skipped]) -> Self {
        let message = format!("No model can take this request. {}", describe_skipped(left_out, 10));
        let waits = left_out
            .iter()
            .filter_map(|Skipped { reason: skip_reason, .. }| Some((skip_reason.wait()?, skip_reason.is_rate_limit())));
        let contexts = left_out.iter().filter_map(|Skipped { reason: skip_reason, .. }| match skip_reason {
            SkipReason::ContextTooSmall { context, tokens } => Some((*context, *tokens)),
            _ => None,
        });
        if let Some((retry_after, is_rate_limit)) = waits.min() {
            Self::Resting { message, retry_after, is_rate_limit }
        } else if left_out.iter().any(|Skipped { reason: skip_reason, .. }| skip_reason.is_about_money()) {
            Self::OverBudget(message)
        } else if let Some((context, tokens)) = contexts.max() {
            Self::TooLong { message, tokens, context }
        } else {
            Self::NoTarget(message)
        }
    }

    /// Whether policy turned the request away before any provider was called.
    pub(crate) fn is_refusal(&self) -> bool {
        !matches!(self, Self::Upstream { .. } | Self::Stopped(_) | Self::Store(_))
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Resting { retry_after, .. } => Some(*retry_after),
            Self::Upstream { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}

impl From<RouteError> for RouteFailure {
    /// For an error that came before any provider was called.
    fn from(error: RouteError) -> Self {
        let account = Account { report: Report::of_refusal(error.to_string()), ..Account::default() };
        Self { error, account: account.into() }
    }
}
