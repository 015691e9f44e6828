//! The doors at which waypost is a model: OpenAI's chat completions, responses and embeddings, and Anthropic's messages.
//!
//! A door only reads a request into [`ParsedRequest`] and writes an answer out through a [`Writer`]. The [`relay`] between the
//! two is the same for all, and calls the router as a task does.

mod answer;
mod call_ids;
pub(crate) mod chat;
mod content;
pub(crate) mod embeddings;
mod error;
mod fields;
mod frames;
pub(crate) mod messages;
pub(crate) mod models;
mod options;
pub(crate) mod relay;
pub(crate) mod responses;
mod sequence;
mod tool_names;
mod unpriced;

pub(crate) use answer::Answer;
pub(crate) use error::{ErrorKind, ModelApiError};
pub(crate) use fields::Fields;

use self::frames::Frames;
use self::responses::Record;
use crate::llm::{Adjustments, BlockKind, Content, Request, Usage};

/// A call, as its door has read it.
pub(crate) struct ParsedRequest {
    /// A combo, a target or a bare model name.
    pub model: String,
    pub request: Request,
    pub is_streamed: bool,
    /// What the door itself has changed or left out.
    pub adjustments: Adjustments,
}

/// Writes one answer in the form of its door.
///
/// A stream is `begin`, then `open`, any number of `more` and `close` for one block at a time, and then either `end` or
/// `fail`. An answer that is not streamed is only `whole`.
pub(crate) trait Writer: Send {
    fn begin(&mut self, target: &str, usage: Usage, out: &mut Frames);
    fn open(&mut self, kind: &BlockKind, out: &mut Frames);
    fn more(&mut self, text: &str, out: &mut Frames);
    fn close(&mut self, content: &Content, out: &mut Frames);
    fn end(&mut self, answer: &Answer, out: &mut Frames);
    fn fail(&mut self, error: &ModelApiError, out: &mut Frames);
    /// As JSON.
    fn whole(&self, answer: &Answer) -> String;

    /// What to store of the answer, if its caller asked for that.
    fn record(&mut self, _answer: &Answer) -> Option<Record> {
        None
    }
}
