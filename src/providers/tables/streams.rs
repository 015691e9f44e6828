//! What is read from each stream in `tests/fixtures/provider-streams.jsonl`.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{assert_none_wrong, decoded, quirks_of, rows};
use crate::llm::{Content, Reply, Usage, Wire};
use crate::providers::StreamDecoder;

const ROWS: &str = include_str!("../../../tests/fixtures/provider-streams.jsonl");

#[derive(Deserialize)]
struct Row {
    name: String,
    wire: Wire,
    provider: String,
    #[serde(default)]
    model: String,
    /// Bedrock's is one event a line, as `{"TYPE": PAYLOAD}`.
    stream: String,
    #[serde(flatten)]
    expected: Reading,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Reading {
    text: String,
    reasoning: String,
    calls: Vec<Call>,
    /// A finish reason, or the label of a failure's cause.
    end: String,
    /// Only counts that cover the whole answer.
    usage: Counts,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Call {
    name: String,
    arguments: Value,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Counts {
    input: u64,
    /// With the reasoning.
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl From<Usage> for Counts {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input,
            output: usage.completion_tokens(),
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
        }
    }
}

impl Reading {
    fn of(mut decoder: StreamDecoder) -> Self {
        let mut reply = Reply::default();
        while let Some(event) = decoder.transcript.events.pop_front() {
            reply.push(&event);
        }
        let progress = &decoder.transcript.progress;
        let ending = progress.ending.clone().unwrap();
        let usage = if progress.usage_is_final {
            progress.usage.unwrap_or_default()
        } else {
            Usage::default()
        };
        let end = ending.map_or_else(|error| error.cause.label(), |reason| reason.name());
        let mut reading = Self {
            end: end.into(),
            usage: usage.into(),
            ..Self::default()
        };
        for content in reply.into_message().contents() {
            reading.add(content);
        }
        reading
    }

    fn add(&mut self, content: &Content) {
        match content {
            Content::Text(text) => self.text.push_str(text),
            Content::Reasoning(reasoning) => self.reasoning.push_str(&reasoning.text),
            Content::ToolCall(call) => {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                self.calls.push(Call {
                    name: call.name.to_string(),
                    arguments,
                });
            }
            other => panic!("a reply cannot hold {other:?}"),
        }
    }
}

fn aws_frames(lines: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (kind, payload) in rows::<Map<String, Value>>(lines).into_iter().flatten() {
        let name = if kind.ends_with("Exception") {
            ":exception-type"
        } else {
            ":event-type"
        };
        let header = Header::new(name, HeaderValue::String(kind.into()));
        let message = Message::new(payload.to_string()).add_header(header);
        write_message_to(&message, &mut bytes).unwrap();
    }
    bytes
}

#[test]
fn each_stream_is_read_alike_whole_and_byte_by_byte() {
    let mut wrong = Vec::new();
    for row in rows::<Row>(ROWS) {
        let quirks = quirks_of(&row.provider, &row.model, None);
        let bytes = if row.wire == Wire::Bedrock {
            aws_frames(&row.stream)
        } else {
            row.stream.into_bytes()
        };
        let mut readings = [usize::MAX, 1]
            .map(|size| Reading::of(decoded(row.wire, quirks.clone(), &bytes, size)))
            .into_iter();
        if let Some(found) = readings.find(|found| *found != row.expected) {
            wrong.push(format!("{}, {}: {found:?}", row.provider, row.name));
        }
    }
    assert_none_wrong(&wrong);
}
