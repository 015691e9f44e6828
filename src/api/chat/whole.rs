//! A chat completion that is not streamed.

use serde::Serialize;

use super::answer::{Call, Detail};
use crate::api::answer::{Answer, Priced};
use crate::json;
use crate::llm::{Content, Usage};

#[derive(Serialize)]
struct Completion<'a> {
    id: &'a str,
    object: &'static str,
    created: i64,
    model: &'a str,
    choices: [Choice<'a>; 1],
    usage: Priced<'a, Counts>,
}

#[derive(Serialize)]
struct Choice<'a> {
    index: u8,
    message: Message<'a>,
    logprobs: (),
    finish_reason: &'static str,
}

/// OpenAI's own message always has `content` and `refusal`, even if they are null.
#[derive(Default, Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Detail<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    refusal: (),
}

#[derive(Serialize)]
pub(super) struct Counts {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
    prompt_tokens_details: PromptDetails,
    completion_tokens_details: CompletionDetails,
}

#[derive(Serialize)]
struct PromptDetails {
    cached_tokens: u64,
    cache_write_tokens: u64,
}

#[derive(Serialize)]
struct CompletionDetails {
    reasoning_tokens: u64,
}

pub(super) fn completion(id: &str, created: i64, answer: &Answer) -> String {
    let choice = Choice { index: 0, message: message(&answer.turn), logprobs: (), finish_reason: answer.reason.name() };
    let usage = answer.priced(Counts::of(&answer.usage));
    json::text(&Completion { id, object: "chat.completion", created, model: &answer.target, choices: [choice], usage })
}

fn message(turn: &[Content]) -> Message<'_> {
    let mut message = Message { role: "assistant", ..Message::default() };
    let mut text = String::new();
    for content in turn {
        match content {
            Content::Text(more) => text.push_str(more),
            Content::Reasoning(reasoning) => {
                message.reasoning_content.push_str(&reasoning.text);
                message.reasoning_details.extend(Detail::of(message.reasoning_details.len(), reasoning));
            }
            Content::ToolCall(call) => message.tool_calls.push(Call::new(&call.id, &call.name, &call.arguments)),
            Content::File(_) | Content::ToolResult(_) => {}
        }
    }
    message.content = (!text.is_empty() || message.tool_calls.is_empty()).then_some(text);
    message
}

impl Counts {
    pub(crate) fn of(usage: &Usage) -> Self {
        Self {
            prompt_tokens: usage.prompt_tokens(),
            completion_tokens: usage.completion_tokens(),
            total_tokens: usage.prompt_tokens() + usage.completion_tokens(),
            prompt_tokens_details: PromptDetails {
                cached_tokens: usage.cache_read,
                cache_write_tokens: usage.cache_write + usage.cache_write_1h,
            },
            completion_tokens_details: CompletionDetails { reasoning_tokens: usage.reasoning },
        }
    }
}
