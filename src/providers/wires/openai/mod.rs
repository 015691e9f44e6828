//! OpenAI's chat completions, which most providers copy.

pub(super) mod embeddings;
mod messages;
mod request;
mod stream;
mod usage;

use reqwest::RequestBuilder;

pub(crate) use self::usage::read_usage;
use super::{Features, WireFormat};
use crate::llm::CallerApi;
use crate::providers::Fitted;
use crate::providers::client::Endpoint;
use crate::providers::decoder::{SseReader, StreamReader};

pub(super) struct OpenAi;

impl WireFormat for OpenAi {
    fn request(&self, fitted: &Fitted, endpoint: &Endpoint) -> RequestBuilder {
        endpoint.post(&["chat", "completions"]).body(request::body(fitted))
    }

    fn reader(&self) -> Box<dyn StreamReader> {
        Box::new(SseReader::new(stream::Reader::default()))
    }

    fn features(&self) -> Features {
        Features {
            caller_api: Some(CallerApi::ChatCompletions),
            json_mode: true,
            strict_schemas: true,
            unsigned_reasoning: true,
            ..Features::default()
        }
    }
}
