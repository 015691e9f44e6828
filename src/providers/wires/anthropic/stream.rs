//! The events of a streamed message.

use serde::Deserialize;
use serde_json::Value;

use crate::llm::Usage;
use crate::providers::counts::count;
use crate::providers::decoder::{EventReader, or_empty, parse};
use crate::providers::transcript::{CallPiece, Transcript};
use crate::providers::{CallError, refusal};

#[derive(Default)]
pub(super) struct Reader {
    /// The call whose block is open, with the input that came with its start.
    open_call: Option<OpenCall>,
    /// The pieces of the open thinking block's signature.
    signature: String,
    /// The counts so far, without those of any compaction.
    usage: Usage,
}

struct OpenCall {
    position: Option<u64>,
    /// Empty from Anthropic, which streams the input. Some compatible servers send it whole here instead.
    input: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: Option<String>,
    index: Option<u64>,
    message: Value,
    content_block: Option<Piece>,
    delta: Option<Piece>,
    usage: Value,
    error: Value,
}

/// The start of a block, more of one, or the message's end.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    r#type: Option<String>,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Value,
    partial_json: Option<String>,
    stop_reason: Option<String>,
    stop_sequence: Option<String>,
}

impl EventReader for Reader {
    fn read(&mut self, transcript: &mut Transcript, data: &[u8]) -> Result<(), CallError> {
        let event: Event = parse(data)?;
        let kind = or_empty(&event.r#type);
        if !event.error.is_null() || kind == "error" {
            return Err(refusal::in_stream(&parse(data)?));
        }
        if let Some(block) = event.content_block {
            self.start_block(transcript, event.index, block);
        }
        if let Some(delta) = &event.delta {
            self.read_piece(transcript, delta);
        }
        for usage in [&event.message["usage"], &event.usage]
            .into_iter()
            .filter(|usage| usage.is_object())
        {
            self.usage = read_usage(usage, self.usage);
            transcript.count(with_compactions(self.usage, usage));
        }
        match kind {
            "ping" => transcript.pings += 1,
            "content_block_stop" => self.end_block(transcript),
            "message_stop" => {
                self.end_block(transcript);
                transcript.complete();
            }
            _ => {}
        }
        Ok(())
    }
}

impl Reader {
    fn start_block(&mut self, transcript: &mut Transcript, position: Option<u64>, block: Piece) {
        self.end_block(transcript);
        match or_empty(&block.r#type) {
            "thinking" => transcript.start_reasoning(),
            "redacted_thinking" => transcript.redacted_reasoning(or_empty(&block.data)),
            "tool_use" => {
                let id = or_empty(&block.id);
                transcript.call(CallPiece {
                    position,
                    id,
                    name: or_empty(&block.name),
                    ..CallPiece::default()
                });
                self.open_call = Some(OpenCall {
                    position,
                    input: block.input,
                });
                return;
            }
            _ => {}
        }
        self.read_piece(transcript, &block);
    }

    fn read_piece(&mut self, transcript: &mut Transcript, piece: &Piece) {
        transcript.reasoning(or_empty(&piece.thinking));
        transcript.text(or_empty(&piece.text));
        self.signature.push_str(or_empty(&piece.signature));
        transcript.signature_bytes += or_empty(&piece.signature).len();
        let arguments = or_empty(&piece.partial_json);
        if let Some(call) = &mut self.open_call
            && !arguments.is_empty()
        {
            call.input = Value::Null;
            transcript.call(CallPiece {
                position: call.position,
                arguments,
                ..CallPiece::default()
            });
        }
        if let Some(reason) = &piece.stop_reason {
            transcript.finish(reason);
            transcript.progress.stop_sequence.clone_from(&piece.stop_sequence);
        }
    }

    fn end_block(&mut self, transcript: &mut Transcript) {
        transcript.sign_reasoning(&std::mem::take(&mut self.signature));
        transcript.end_block();
        if let Some(OpenCall { position, input }) = self.open_call.take()
            && input.as_object().is_some_and(|input| !input.is_empty())
        {
            transcript.call(CallPiece {
                position,
                arguments: &input.to_string(),
                ..CallPiece::default()
            });
        }
    }
}

/// A later event may leave out any count of the prompt, or give it as zero, so those stay as `known`.
fn read_usage(usage: &Value, known: Usage) -> Usage {
    let newest = |pointer, known| {
        Some(count(usage, &[pointer]))
            .filter(|count| *count > 0)
            .unwrap_or(known)
    };
    let writes = newest(
        "/cache_creation_input_tokens",
        known.cache_write.saturating_add(known.cache_write_1h),
    );
    let cache_write_1h = newest("/cache_creation/ephemeral_1h_input_tokens", known.cache_write_1h).min(writes);
    let completion = count(usage, &["/output_tokens"]);
    let reasoning = count(usage, &["/output_tokens_details/thinking_tokens"]).min(completion);
    Usage {
        input: newest("/input_tokens", known.input),
        cache_read: newest("/cache_read_input_tokens", known.cache_read),
        cache_write: writes - cache_write_1h,
        cache_write_1h,
        output: completion - reasoning,
        reasoning,
    }
}

/// Summing up a long conversation is billed, but its counts are left out of the message's own.
fn with_compactions(mut sum: Usage, usage: &Value) -> Usage {
    let iterations = usage["iterations"].as_array().into_iter().flatten();
    for compaction in iterations.filter(|iteration| iteration["type"] == "compaction") {
        let more = read_usage(compaction, Usage::default());
        sum.input = sum.input.saturating_add(more.input);
        sum.cache_read = sum.cache_read.saturating_add(more.cache_read);
        sum.cache_write = sum.cache_write.saturating_add(more.cache_write);
        sum.cache_write_1h = sum.cache_write_1h.saturating_add(more.cache_write_1h);
        sum.output = sum.output.saturating_add(more.completion_tokens());
    }
    sum
}
