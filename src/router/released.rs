//! Types of the released API that the router no longer uses. Their methods are adapters in the `released` module.

use tokio_util::sync::CancellationToken;

use super::choice::Options;
use crate::access::Caller;
use crate::message::Message;
use crate::providers::{FailureKind, Quota};
use crate::scope::Scope;

/// What is to be routed, and for whom.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub caller: &'a Caller,
    pub messages: &'a [Message],
    pub earlier_turns: &'a [Vec<Message>],
    pub options: &'a Options,
}

/// Where an answer goes, and what ends it early.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    /// Takes each piece of text. An error, which says why, ends the answer.
    pub text: &'a (dyn Fn(String) -> Result<(), String> + Sync),
    pub stop: &'a CancellationToken,
    /// Writes of health and money run here, beside the answer and never in its way.
    pub scope: &'a Scope,
}

/// How a routed task ends, with the cause for its caller.
#[derive(Debug)]
pub enum End {
    Completed,
    Failed(String),
    /// By policy, before any provider was called.
    Refused(String),
}

/// The call that a signal comes from.
#[derive(Clone, Debug)]
pub struct Source {
    pub model: String,
    pub key_print: String,
    pub probe: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Answered,
    Failed(FailureKind),
    Quota(Quota),
    /// The caller left before the provider had shown anything.
    Abandoned,
}
