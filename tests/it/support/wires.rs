//! The bytes of each provider wire, as the providers' own SDKs read them.

use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    OpenAi,
    Anthropic,
    Gemini,
    Bedrock,
}

pub const WIRES: [(Wire, &str); 4] = [
    (Wire::OpenAi, "openai"),
    (Wire::Anthropic, "anthropic"),
    (Wire::Gemini, "gemini"),
    (Wire::Bedrock, "bedrock"),
];

pub const DONE: &[u8] = b"data: [DONE]\n\n";

/// `cached` is within `prompt`, and `reasoning` within `completion`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub prompt: u64,
    pub cached: u64,
    pub completion: u64,
    pub reasoning: u64,
}

/// What comes before the text of an answer that has only text.
pub fn opening(wire: Wire, tokens: Tokens) -> Vec<u8> {
    match wire {
        Wire::Anthropic => [message_start(wire, tokens), text_start(0), ping(wire)].concat(),
        _ => message_start(wire, tokens),
    }
}

/// A piece of an answer that has only text.
pub fn content(wire: Wire, text: &str) -> Vec<u8> {
    text_delta(wire, 0, text)
}

/// The proper end of an answer that has only text.
pub fn ending(wire: Wire, tokens: Tokens) -> Vec<u8> {
    let end = message_end(wire, proper_reason(wire, false), tokens);
    match wire {
        Wire::Anthropic => [block_stop(wire, 0), end].concat(),
        _ => end,
    }
}

pub fn message_start(wire: Wire, tokens: Tokens) -> Vec<u8> {
    match wire {
        Wire::OpenAi => [
            b": warming up\n\n".to_vec(),
            chunk(json!({"role": "assistant", "content": ""}), None),
        ]
        .concat(),
        Wire::Anthropic => {
            let usage = json!({"input_tokens": tokens.prompt - tokens.cached, "cache_read_input_tokens": tokens.cached, "output_tokens": 1});
            let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
            named("message_start", json!({"message": message}))
        }
        Wire::Gemini => gemini_part(json!({"text": ""})),
        Wire::Bedrock => binary("event", "messageStart", &json!({"role": "assistant"})),
    }
}

/// Only Anthropic announces a block of text.
pub fn text_start(index: usize) -> Vec<u8> {
    named(
        "content_block_start",
        json!({"index": index, "content_block": {"type": "text", "text": ""}}),
    )
}

pub fn text_delta(wire: Wire, index: usize, text: &str) -> Vec<u8> {
    match wire {
        Wire::OpenAi => chunk(json!({"content": text}), None),
        Wire::Anthropic => anthropic_delta(index, json!({"type": "text_delta", "text": text})),
        Wire::Gemini => gemini_part(json!({"text": text})),
        Wire::Bedrock => bedrock_delta(index, json!({"text": text})),
    }
}

pub fn block_stop(wire: Wire, index: usize) -> Vec<u8> {
    match wire {
        Wire::Anthropic => named("content_block_stop", json!({"index": index})),
        Wire::Bedrock => binary("event", "contentBlockStop", &json!({"contentBlockIndex": index})),
        Wire::OpenAi | Wire::Gemini => Vec::new(),
    }
}

/// A sign of life with no content. Gemini and Bedrock have none.
pub fn ping(wire: Wire) -> Vec<u8> {
    match wire {
        Wire::OpenAi => b": OPENROUTER PROCESSING\n\n".to_vec(),
        Wire::Anthropic => named("ping", json!({})),
        Wire::Gemini | Wire::Bedrock => Vec::new(),
    }
}

/// The finish reason of an answer that ended as it should.
pub fn proper_reason(wire: Wire, has_calls: bool) -> &'static str {
    match (wire, has_calls) {
        (Wire::OpenAi, false) => "stop",
        (Wire::OpenAi, true) => "tool_calls",
        (Wire::Anthropic | Wire::Bedrock, false) => "end_turn",
        (Wire::Anthropic | Wire::Bedrock, true) => "tool_use",
        (Wire::Gemini, _) => "STOP",
    }
}

pub fn message_end(wire: Wire, reason: &str, tokens: Tokens) -> Vec<u8> {
    let Tokens {
        prompt,
        cached,
        completion,
        reasoning,
    } = tokens;
    match wire {
        Wire::OpenAi => {
            let usage = json!({
                "prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion,
                "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens_details": {"reasoning_tokens": reasoning},
            });
            [
                chunk(json!({}), Some(reason)),
                data(&json!({"choices": [], "usage": usage}), "\n"),
                DONE.to_vec(),
            ]
            .concat()
        }
        Wire::Anthropic => {
            let delta = json!({"delta": {"stop_reason": reason, "stop_sequence": null}, "usage": {"output_tokens": completion}});
            [named("message_delta", delta), named("message_stop", json!({}))].concat()
        }
        Wire::Gemini => {
            let usage = json!({"promptTokenCount": prompt, "cachedContentTokenCount": cached, "candidatesTokenCount": completion - reasoning, "thoughtsTokenCount": reasoning});
            data(
                &json!({"candidates": [{"finishReason": reason}], "usageMetadata": usage}),
                "\r\n",
            )
        }
        Wire::Bedrock => {
            let usage = json!({"inputTokens": prompt - cached, "cacheReadInputTokens": cached, "outputTokens": completion, "totalTokens": prompt + completion});
            let metadata = json!({"usage": usage, "metrics": {"latencyMs": 1}});
            [
                binary("event", "messageStop", &json!({"stopReason": reason})),
                binary("event", "metadata", &metadata),
            ]
            .concat()
        }
    }
}

/// An error inside a 200.
pub fn error(wire: Wire, message: &str) -> Vec<u8> {
    match wire {
        Wire::OpenAi => data(&json!({"error": {"message": message, "type": "server_error"}}), "\n"),
        Wire::Anthropic => named(
            "error",
            json!({"error": {"type": "overloaded_error", "message": message}}),
        ),
        Wire::Gemini => format!(
            "{:#}\n",
            json!({"error": {"code": 503, "message": message, "status": "UNAVAILABLE"}})
        )
        .into(),
        Wire::Bedrock => binary("exception", "internalServerException", &json!({"message": message})),
    }
}

pub fn anthropic_delta(index: usize, delta: Value) -> Vec<u8> {
    named("content_block_delta", json!({"index": index, "delta": delta}))
}

pub fn gemini_part(part: Value) -> Vec<u8> {
    data(
        &json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}),
        "\r\n",
    )
}

/// Bedrock pads each event with a field `p` that its documentation does not name.
pub fn bedrock_delta(index: usize, delta: Value) -> Vec<u8> {
    binary(
        "event",
        "contentBlockDelta",
        &json!({"contentBlockIndex": index, "delta": delta, "p": "abc"}),
    )
}

pub fn data(value: &Value, line_end: &str) -> Vec<u8> {
    format!("data: {value}{line_end}{line_end}").into()
}

pub fn chunk(delta: Value, finish_reason: Option<&str>) -> Vec<u8> {
    let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
    data(
        &json!({"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices, "usage": null}),
        "\n",
    )
}

pub fn named(name: &str, mut value: Value) -> Vec<u8> {
    value["type"] = name.into();
    [format!("event: {name}\n").into(), data(&value, "\n")].concat()
}

pub fn binary(kind: &str, name: &str, payload: &Value) -> Vec<u8> {
    let headers = [
        (format!(":{kind}-type"), name),
        (":content-type".into(), "application/json"),
        (":message-type".into(), kind),
    ];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.to_owned().into())));
    let mut bytes = Vec::new();
    aws_smithy_eventstream::frame::write_message_to(
        &Message::new_from_parts(headers.into(), payload.to_string()),
        &mut bytes,
    )
    .unwrap();
    bytes
}
