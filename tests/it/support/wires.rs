//! The bytes of each provider wire, as the providers' own SDKs read them.

use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};
use waypost::providers::Wire;

pub const WIRES: [(Wire, &str); 4] =
    [(Wire::OpenAi, "openai"), (Wire::Anthropic, "anthropic"), (Wire::Gemini, "gemini"), (Wire::Bedrock, "bedrock")];

/// `cached` is within `prompt`, and `reasoning` within `completion`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub prompt: u64,
    pub cached: u64,
    pub completion: u64,
    pub reasoning: u64,
}

/// What comes before any content.
pub fn opening(wire: Wire, tokens: Tokens) -> Vec<u8> {
    match wire {
        Wire::OpenAi => {
            [b": warming up\n\n".to_vec(), chunk(json!({"role": "assistant", "content": ""}), None)].concat()
        }
        Wire::Anthropic => {
            let usage = json!({"input_tokens": tokens.prompt - tokens.cached, "cache_read_input_tokens": tokens.cached, "output_tokens": 1});
            let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
            let block = json!({"index": 0, "content_block": {"type": "text", "text": ""}});
            [
                named("message_start", json!({"message": message})),
                named("content_block_start", block),
                named("ping", json!({})),
            ]
            .concat()
        }
        Wire::Gemini => data(&json!({"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}}]}), "\r\n"),
        Wire::Bedrock => binary("event", "messageStart", &json!({"role": "assistant"})),
    }
}

pub fn content(wire: Wire, text: &str) -> Vec<u8> {
    match wire {
        Wire::OpenAi => chunk(json!({"content": text}), None),
        Wire::Anthropic => {
            named("content_block_delta", json!({"index": 0, "delta": {"type": "text_delta", "text": text}}))
        }
        Wire::Gemini => {
            data(&json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}), "\r\n")
        }
        Wire::Bedrock => {
            binary("event", "contentBlockDelta", &json!({"contentBlockIndex": 0, "delta": {"text": text}, "p": "abc"}))
        }
    }
}

pub fn ending(wire: Wire, tokens: Tokens) -> Vec<u8> {
    let Tokens { prompt, cached, completion, reasoning } = tokens;
    match wire {
        Wire::OpenAi => {
            let usage = json!({
                "prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion,
                "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens_details": {"reasoning_tokens": reasoning},
            });
            [
                chunk(json!({}), Some("stop")),
                data(&json!({"choices": [], "usage": usage}), "\n"),
                b"data: [DONE]\n\n".to_vec(),
            ]
            .concat()
        }
        Wire::Anthropic => {
            let delta = json!({"delta": {"stop_reason": "end_turn", "stop_sequence": null}, "usage": {"output_tokens": completion}});
            [
                named("content_block_stop", json!({"index": 0})),
                named("message_delta", delta),
                named("message_stop", json!({})),
            ]
            .concat()
        }
        Wire::Gemini => {
            let usage = json!({"promptTokenCount": prompt, "cachedContentTokenCount": cached, "candidatesTokenCount": completion - reasoning, "thoughtsTokenCount": reasoning});
            data(&json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}), "\r\n")
        }
        Wire::Bedrock => {
            let usage = json!({"inputTokens": prompt - cached, "cacheReadInputTokens": cached, "outputTokens": completion, "totalTokens": prompt + completion});
            let metadata = json!({"usage": usage, "metrics": {"latencyMs": 1}});
            [binary("event", "messageStop", &json!({"stopReason": "end_turn"})), binary("event", "metadata", &metadata)]
                .concat()
        }
    }
}

/// An error inside a 200.
pub fn error(wire: Wire, message: &str) -> Vec<u8> {
    match wire {
        Wire::OpenAi => data(&json!({"error": {"message": message, "type": "server_error"}}), "\n"),
        Wire::Anthropic => named("error", json!({"error": {"type": "overloaded_error", "message": message}})),
        Wire::Gemini => {
            format!("{:#}\n", json!({"error": {"code": 503, "message": message, "status": "UNAVAILABLE"}})).into()
        }
        Wire::Bedrock => binary("exception", "internalServerException", &json!({"message": message})),
    }
}

fn data(value: &Value, line_end: &str) -> Vec<u8> {
    format!("data: {value}{line_end}{line_end}").into()
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> Vec<u8> {
    let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
    data(
        &json!({"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices, "usage": null}),
        "\n",
    )
}

fn named(name: &str, mut value: Value) -> Vec<u8> {
    value["type"] = name.into();
    [format!("event: {name}\n").into(), data(&value, "\n")].concat()
}

fn binary(kind: &str, name: &str, payload: &Value) -> Vec<u8> {
    let headers =
        [(format!(":{kind}-type"), name), (":content-type".into(), "application/json"), (":message-type".into(), kind)];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.to_owned().into())));
    let mut bytes = Vec::new();
    aws_smithy_eventstream::frame::write_message_to(
        &Message::new_from_parts(headers.into(), payload.to_string()),
        &mut bytes,
    )
    .unwrap();
    bytes
}
