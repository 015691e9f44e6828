//! OpenAI's responses.

mod answer;
mod compaction;
mod input;
mod output;
mod request;
mod stored;
mod tools;

pub(crate) use request::read;
pub(crate) use stored::{Record, delete, get};
