//! Anthropic's Messages API.

mod request;
mod schema;
mod stream;

pub(super) use request::{CacheControl, ThinkingFields, body};
pub(super) use schema::output_schema;
pub(super) use stream::Reader;

pub(super) const VERSION: &str = "2023-06-01";
