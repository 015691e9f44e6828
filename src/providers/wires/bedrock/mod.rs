//! Amazon Bedrock's ConverseStream.

pub(super) mod embeddings;
mod request;
mod stream;

use reqwest::RequestBuilder;

use super::{Features, WireFormat};
use crate::providers::Fitted;
use crate::providers::client::Endpoint;
use crate::providers::decoder::StreamReader;

pub(super) struct Bedrock;

impl WireFormat for Bedrock {
    fn request(&self, fitted: &Fitted, endpoint: &Endpoint) -> RequestBuilder {
        endpoint
            .post(&["model", &fitted.model, "converse-stream"])
            .body(request::body(fitted))
    }

    fn reader(&self) -> Box<dyn StreamReader> {
        Box::new(stream::Reader::default())
    }

    fn features(&self) -> Features {
        Features {
            claude_rules: true,
            calls_need_tools: true,
            ..Features::default()
        }
    }
}
