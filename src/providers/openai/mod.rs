//! OpenAI's chat completions, which most providers copy.

mod messages;
mod request;
mod stream;
mod usage;

pub(super) use request::body;
pub(super) use stream::Reader;
pub(super) use usage::read_usage;
