//! Amazon Bedrock's ConverseStream.

mod request;
mod stream;

pub(super) use request::body;
pub(super) use stream::Reader;
