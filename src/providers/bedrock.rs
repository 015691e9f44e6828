//! Amazon Bedrock's ConverseStream.

use aws_smithy_eventstream::frame::read_message_from;
use aws_smithy_types::event_stream::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use super::decoder::{Reading, parse};
use super::request::{Content, Request, cannot_take, media_type};
use super::sse::{EventTooLong, MAX_EVENT_BYTES};
use super::{Failure, Prompt, Usage, refusal};
use crate::message::FileSource;

/// A message's two lengths and two checksums.
const FRAMING_BYTES: usize = 16;

pub(super) fn request(prompt: &Prompt) -> Result<Request, Failure> {
    let messages = prompt.turns().into_iter().map(|turn| {
        Ok(json!({"role": turn.role(), "content": turn.content.iter().map(block).collect::<Result<Value, Failure>>()?}))
    });
    let mut body = json!({"inferenceConfig": {"maxTokens": prompt.max_tokens}});
    body["messages"] = messages.collect::<Result<_, Failure>>()?;
    if let Some(system) = prompt.system() {
        body["system"] = json!([{"text": system}]);
    }
    if let Some(temperature) = prompt.temperature {
        body["inferenceConfig"]["temperature"] = temperature.into();
    }
    Ok(Request { path: vec!["model".into(), prompt.model.into(), "converse-stream".into()], body })
}

fn block(content: &Content) -> Result<Value, Failure> {
    match content {
        Content::Text(text) => Ok(json!({"text": text})),
        Content::Image(image) => match &image.source {
            FileSource::Url(_) => Err(cannot_take("an image by URL; send its bytes")),
            FileSource::Base64(data) => Ok(
                json!({"image": {"format": media_type(image).trim_start_matches("image/"), "source": {"bytes": data}}}),
            ),
        },
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    delta: Delta,
    stop_reason: Option<String>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Delta {
    text: String,
    reasoning_content: Option<Box<Delta>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_write_input_tokens: u64,
}

/// Reads the whole messages at the front of `unread`, and leaves the rest there.
pub(super) fn read(reading: &mut Reading, unread: &mut Vec<u8>) -> Result<(), Failure> {
    let mut rest = unread.as_slice();
    while !reading.is_over
        && let Some(length) = rest.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
    {
        if length > MAX_EVENT_BYTES {
            return Err(Failure::unavailable(EventTooLong.to_string()));
        }
        let Some((frame, after)) = rest.split_at_checked(length.max(FRAMING_BYTES)) else {
            break;
        };
        let message =
            read_message_from(frame).map_err(|_| Failure::unavailable("the stream held a damaged message"))?;
        read_message(reading, &message)?;
        rest = after;
    }
    unread.drain(..unread.len() - rest.len());
    Ok(())
}

fn read_message(reading: &mut Reading, message: &Message) -> Result<(), Failure> {
    let header = |name: &str| {
        let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
        Some(header.value().as_string().ok()?.as_str())
    };
    if let Some(kind) = header(":exception-type").or(header(":error-code")) {
        let body: Value = parse(message.payload()).unwrap_or_default();
        return Err(refusal::in_stream(&json!({"type": kind, "message": body["message"]})));
    }
    let event: Event = parse(message.payload())?;
    reading.say(&event.delta.text);
    event.delta.reasoning_content.iter().for_each(|reasoning| reading.think(&reasoning.text));
    if let Some(reason) = &event.stop_reason {
        reading.finish(reason);
        reading.is_whole = true;
    }
    if let Some(tokens) = event.usage {
        (reading.usage_is_final, reading.is_over) = (true, reading.is_whole);
        reading.usage = Some(Usage {
            input: tokens.input_tokens,
            cache_read: tokens.cache_read_input_tokens,
            cache_write: tokens.cache_write_input_tokens,
            output: tokens.output_tokens,
            ..Usage::default()
        });
    }
    Ok(())
}
