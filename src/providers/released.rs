//! Types of the released API that the router no longer uses. Their methods are adapters in the `released` module.

use std::time::Duration;

use super::{ProviderCall, Quota, StreamDecoder};
use crate::llm::Usage;
use crate::message::Message;

#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    pub model: &'a str,
    pub messages: &'a [&'a Message],
    pub max_tokens: u64,
    pub temperature: Option<f64>,
    pub json_mode: bool,
}

/// A call in progress. Dropping it closes the connection.
pub struct Answer {
    pub quota: Option<Quota>,
    pub(crate) call: ProviderCall,
    pub(crate) reading: Reading,
    /// The number of the last block that holds text.
    pub(crate) text_block: Option<usize>,
}

pub struct Decoder {
    pub reading: Reading,
    pub(crate) stream: StreamDecoder,
    /// The number of the last block that holds text.
    pub(crate) text_block: Option<usize>,
}

/// What a reply has said so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Text that has not been taken yet.
    pub text: String,
    /// Bytes of text and of reasoning, taken or not.
    pub produced: u64,
    pub usage: Option<Usage>,
    /// Whether `usage` covers the whole answer.
    pub usage_is_final: bool,
    /// In OpenAI's words where it has one: `stop`, `length` or `content_filter`.
    pub finish_reason: Option<String>,
    /// Whether the wire's terminal event has come.
    pub is_whole: bool,
    /// Whether nothing more can follow.
    pub is_over: bool,
    pub failure: Option<Failure>,
}

/// Why an attempt ended without a whole answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// Short, and free of the provider's key.
    pub message: String,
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
