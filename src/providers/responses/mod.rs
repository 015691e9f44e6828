//! OpenAI's Responses API. The provider is told to store nothing, so every request holds the whole conversation.

mod input;
mod request;
mod stream;

pub(super) use request::body;
pub(super) use stream::Reader;
