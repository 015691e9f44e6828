//! Why a target is not called.

use std::time::Duration;

use jiff::civil::Date;

use super::Ceiling;
use crate::money::Usd;
use crate::router::health::BlockState;

/// Each reads as the end of a sentence about the target, with its fix where there is one.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SkipReason {
    #[error("it lacks {0}")]
    Lacks(&'static str),
    #[error("it cannot read {0}")]
    CannotRead(String),
    #[error("its context of {context} tokens is too small for about {tokens}")]
    ContextTooSmall { context: u64, tokens: u64 },
    #[error("it was retired on {0}")]
    Retired(Date),
    /// A key or a part of its address is missing.
    #[error("{0}")]
    NotSetUp(String),
    #[error("{} for {} s more{}", state.phrase(), wait.as_millis().div_ceil(1000), advice(*state, cause, provider))]
    Resting { state: BlockState, wait: Duration, cause: Option<String>, provider: String },
    #[error("its breaker is half open, and another call is the probe")]
    BeingProbed,
    #[error("its price is unknown and {} applies: give it a `price`, or `free = true`", .0.source)]
    Unpriced(Ceiling),
    #[error(
        "it could cost ${least} and {} leaves {}: raise that budget, or shorten the prompt or max_tokens",
        ceiling.source,
        amount(ceiling)
    )]
    OverBudget { least: Usd, ceiling: Ceiling },
    #[error("it could cost ${most}, and calls in flight still hold ${held} of {budget}: try again when they end")]
    Held { most: Usd, held: Usd, budget: String },
    #[error("its context is no larger than that of {0}")]
    NoLargerThan(String),
    #[error("its vectors would not compare with those of {0}")]
    OtherModel(String),
    #[error("its provider has just failed: {0}")]
    ProviderFailed(&'static str),
}

impl SkipReason {
    /// How long until the same request is worth sending again, if waiting is all that it takes.
    pub(crate) fn wait(&self) -> Option<Duration> {
        match self {
            Self::Resting { wait, .. } => Some(*wait),
            Self::BeingProbed | Self::Held { .. } => Some(Duration::from_secs(1)),
            _ => None,
        }
    }

    /// Whether the wait is for other calls, and not for a target to mend.
    pub(crate) fn is_rate_limit(&self) -> bool {
        matches!(self, Self::Resting { state: BlockState::Cooldown, .. } | Self::Held { .. })
    }

    pub(crate) fn is_about_money(&self) -> bool {
        matches!(self, Self::Unpriced(_) | Self::OverBudget { .. })
    }
}

fn advice(state: BlockState, cause: &Option<String>, provider: &str) -> String {
    let cause = cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default();
    match state {
        BlockState::Cooldown => String::new(),
        BlockState::Locked => format!("{cause}, or until `waypost providers reset {provider}`"),
        BlockState::Open | BlockState::HalfOpen => cause,
    }
}

fn amount(ceiling: &Ceiling) -> String {
    if ceiling.is_private { "too little".into() } else { format!("${}", ceiling.usd) }
}
