//! Google's Gemini API.

mod request;
mod schema;
mod stream;

pub(super) use request::body;
pub(super) use schema::note_lost_keywords;
pub(super) use stream::Reader;
