//! Anthropic's Messages API.

use serde::Deserialize;
use serde_json::{Value, json};

use super::decoder::{Reading, parse};
use super::request::{Content, Request, media_type};
use super::{Failure, Prompt, refusal};
use crate::message::FileSource;

pub(super) const VERSION: &str = "2023-06-01";

pub(super) fn request(prompt: &Prompt) -> Request {
    let messages = prompt
        .turns()
        .into_iter()
        .map(|turn| json!({"role": turn.role(), "content": Value::from_iter(turn.content.iter().map(block))}));
    let mut body = json!({"model": prompt.model, "stream": true, "max_tokens": prompt.max_tokens});
    body["messages"] = messages.collect();
    if let Some(system) = prompt.system() {
        body["system"] = system.into();
    }
    if let Some(temperature) = prompt.temperature {
        body["temperature"] = temperature.into();
    }
    Request { path: vec!["messages".into()], body }
}

fn block(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image(image) => match &image.source {
            FileSource::Url(url) => json!({"type": "image", "source": {"type": "url", "url": url}}),
            FileSource::Base64(data) => {
                json!({"type": "image", "source": {"type": "base64", "media_type": media_type(image), "data": data}})
            }
        },
    }
}

#[derive(Deserialize)]
struct Event {
    r#type: Option<String>,
    message: Option<Start>,
    #[serde(alias = "content_block")]
    delta: Option<Delta>,
    usage: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    stop_reason: Option<String>,
}

/// Cumulative: a later count replaces an earlier one.
#[derive(Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheWrites>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: Option<u64>,
}

pub(super) fn read(reading: &mut Reading, data: &[u8]) -> Result<(), Failure> {
    let event: Event = parse(data)?;
    if let Some(error) = &event.error {
        return Err(refusal::in_stream(error));
    }
    if let Some(delta) = event.delta {
        reading.say(&delta.text.unwrap_or_default());
        reading.think(&delta.thinking.unwrap_or_default());
        delta.stop_reason.iter().for_each(|reason| reading.finish(reason));
    }
    if let Some(tokens) = event.usage.or(event.message.and_then(|start| start.usage)) {
        reading.usage_is_final = reading.finish_reason.is_some();
        let usage = reading.usage.get_or_insert_default();
        let writes =
            tokens.cache_creation_input_tokens.unwrap_or(usage.cache_write.saturating_add(usage.cache_write_1h));
        let long_writes = tokens.cache_creation.and_then(|writes| writes.ephemeral_1h_input_tokens);
        usage.input = tokens.input_tokens.unwrap_or(usage.input);
        usage.output = tokens.output_tokens.unwrap_or(usage.output);
        usage.cache_read = tokens.cache_read_input_tokens.unwrap_or(usage.cache_read);
        usage.cache_write_1h = long_writes.unwrap_or(usage.cache_write_1h).min(writes);
        usage.cache_write = writes - usage.cache_write_1h;
    }
    if event.r#type.as_deref() == Some("message_stop") {
        (reading.is_whole, reading.is_over) = (true, true);
    }
    Ok(())
}
