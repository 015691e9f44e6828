//! A conversation with a model, in the one form that every caller's dialect and every provider's wire maps to.
//!
//! Everything here is plain data or a pure function. Text is shared rather than copied, so a request can be cloned
//! and reshaped for each target at little cost.

mod adjustments;
mod answer;
mod check;
mod embedding;
mod event;
mod file;
mod hosted;
mod message;
mod native;
mod note;
mod operation;
pub(crate) mod options;
mod pdf;
mod references;
mod repair;
mod reply;
mod request;
mod reuse;
mod schema;
mod schema_cost;
mod usage;
mod wire;

pub(crate) use adjustments::Adjustments;
pub(crate) use answer::FormatError;
pub(crate) use check::{
    InvalidRequest, MAX_NAME_BYTES, check_calls_and_results, is_json_object, is_name, is_name_char,
};
pub(crate) use embedding::{EmbeddingInput, EmbeddingRequest, Vector};
pub(crate) use event::{BlockKind, Event, FinishReason};
pub(crate) use file::{File, FileSource, FileUrl, IMAGE_TYPES, PDF_TYPE, sniff_media_type};
pub(crate) use hosted::{Hosted, SEARCH_OPTIONS, WEB_SEARCH, WebSearch};
pub use message::Role;
pub(crate) use message::{Block, CacheMark, Content, EMPTY_TEXT, Message, Reasoning, Signature, ToolCall, ToolResult};
pub(crate) use native::{CallerApi, Extra, Native, WithExtra};
pub(crate) use note::{Citation, HostedItem, Note, Source, Span};
pub(crate) use operation::Operation;
pub(crate) use pdf::{PdfMeter, PdfSize};
pub(crate) use references::{RECORDINGS, names_stored_data};
pub(crate) use reply::Reply;
pub(crate) use request::{Effort, Format, Request, Sampling, SchemaFormat, ThinkingDisplay, Tool, ToolChoice};
pub(crate) use reuse::Reuse;
pub(crate) use schema::{Schema, visit_subschemas};
pub(crate) use usage::Usage;
pub(crate) use wire::Wire;
