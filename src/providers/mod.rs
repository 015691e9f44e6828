//! Calls to providers. A request is fitted to its target and written in the target's wire, and the reply's
//! bytes are read back as events, usage and an ending.

mod azure;
mod betas;
mod call;
mod client;
mod counts;
mod decoder;
mod embeddings;
mod error;
mod finish;
mod fit;
#[cfg(test)]
mod fuzz_tests;
mod headers;
mod hosted;
mod refusal;
pub(crate) mod sse;
#[cfg(test)]
mod tables;
mod think_tags;
mod tokens;
mod transcript;
mod wires;

pub(crate) use call::{ProviderCall, Timeouts};
pub(crate) use client::Client;
use decoder::StreamDecoder;
pub(crate) use embeddings::{Batch, BatchReply, Embedder};
pub(crate) use error::{Blame, CallError, Cause, Parameter};
pub(crate) use fit::{Destination, Fitted, MIN_CACHED_BYTES, fit, write_calls_as_text};
pub(crate) use headers::{Quota, QuotaUnit};
pub(crate) use hosted::{Host, HostedNeeds, HostedPlan, HostedPlanError, is_long_cache};
use transcript::ReadAs;
pub(crate) use transcript::{HostedUse, Progress};
