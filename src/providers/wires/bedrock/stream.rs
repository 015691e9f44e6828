//! The messages of AWS's binary event stream.

use aws_smithy_eventstream::frame::read_message_from;
use aws_smithy_types::event_stream::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::llm::Usage;
use crate::providers::counts::count;
use crate::providers::decoder::{StreamReader, parse};
use crate::providers::sse::{EventTooLong, MAX_EVENT_BYTES};
use crate::providers::transcript::{CallPiece, Transcript};
use crate::providers::{CallError, refusal};

/// A message's two lengths and two checksums.
const FRAMING_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Reader {
    /// The start of a message whose end has not come.
    unread: Vec<u8>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    content_block_index: Option<u64>,
    start: Piece,
    delta: Piece,
    stop_reason: Option<String>,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Piece {
    text: String,
    reasoning_content: Option<Reasoning>,
    tool_use: Option<ToolUse>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reasoning {
    text: String,
    signature: String,
    redacted_content: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolUse {
    tool_use_id: String,
    name: String,
    input: String,
}

impl StreamReader for Reader {
    fn feed(&mut self, transcript: &mut Transcript, bytes: &[u8]) -> Result<(), CallError> {
        self.unread.extend_from_slice(bytes);
        let mut rest = self.unread.as_slice();
        while !transcript.is_over()
            && let Some(length) = rest.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
        {
            if length > MAX_EVENT_BYTES {
                return Err(EventTooLong.into());
            }
            let Some((frame, after)) = rest.split_at_checked(length.max(FRAMING_BYTES)) else {
                break;
            };
            let message =
                read_message_from(frame).map_err(|_| CallError::unavailable("the stream held a damaged message"))?;
            read_message(transcript, &message)?;
            rest = after;
        }
        self.unread.drain(..self.unread.len() - rest.len());
        Ok(())
    }
}

fn read_message(transcript: &mut Transcript, message: &Message) -> Result<(), CallError> {
    if let Some(kind) = header(message, ":exception-type").or(header(message, ":error-code")) {
        let body: Value = parse(message.payload()).unwrap_or_default();
        let words = body["message"].as_str().or(header(message, ":error-message"));
        return Err(refusal::in_stream(&json!({"type": kind, "message": words})));
    }
    let event: Event = parse(message.payload())?;
    for piece in [&event.start, &event.delta] {
        read_piece(transcript, event.content_block_index, piece);
    }
    if header(message, ":event-type") == Some("contentBlockStop") {
        transcript.end_block();
    }
    if let Some(reason) = &event.stop_reason {
        transcript.finish(reason);
        transcript.is_whole = true;
    }
    if event.usage.is_object() {
        transcript.count(read_usage(&event.usage));
        if transcript.is_whole {
            transcript.end(None);
        }
    }
    Ok(())
}

fn read_piece(transcript: &mut Transcript, position: Option<u64>, piece: &Piece) {
    match &piece.reasoning_content {
        Some(Reasoning {
            redacted_content: Some(data),
            ..
        }) => transcript.redacted_reasoning(data),
        Some(reasoning) => {
            transcript.start_reasoning();
            transcript.reasoning(&reasoning.text);
            transcript.sign_reasoning(&reasoning.signature);
        }
        None => {}
    }
    transcript.text(&piece.text);
    if let Some(ToolUse {
        tool_use_id,
        name,
        input,
    }) = &piece.tool_use
    {
        transcript.call(CallPiece {
            position,
            id: tool_use_id,
            name,
            arguments: input,
            signature: "",
        });
    }
}

fn header<'a>(message: &'a Message, name: &str) -> Option<&'a str> {
    let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
    Some(header.value().as_string().ok()?.as_str())
}

fn read_usage(usage: &Value) -> Usage {
    let writes = count(usage, &["/cacheWriteInputTokens", "/cacheWriteInputTokenCount"]);
    let details = usage["cacheDetails"].as_array().into_iter().flatten();
    let for_an_hour = details
        .filter(|detail| detail["ttl"] == "1h")
        .map(|detail| count(detail, &["/inputTokens"]));
    let cache_write_1h = for_an_hour.fold(0, u64::saturating_add).min(writes);
    Usage {
        input: count(usage, &["/inputTokens"]),
        cache_read: count(usage, &["/cacheReadInputTokens", "/cacheReadInputTokenCount"]),
        cache_write: writes - cache_write_1h,
        cache_write_1h,
        output: count(usage, &["/outputTokens"]),
        reasoning: 0,
    }
}
