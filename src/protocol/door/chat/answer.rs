//! A chat completion, whole or in chunks.

use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::llm::{BlockKind, CallerApi, Content, Reasoning, Usage};
use crate::protocol::door::{Answer, DoorError, Frames, Writer, content};
use crate::{clock, json};

pub(super) struct ChatWriter {
    id: String,
    created: i64,
    model: String,
    streams_usage: bool,
    open: BlockKind,
    /// How many calls, and how many signed blocks of reasoning, are closed.
    calls: usize,
    details: usize,
}

#[derive(Serialize)]
struct Chunk<'a> {
    id: &'a str,
    object: &'static str,
    created: i64,
    model: &'a str,
    choices: &'a [Choice<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Value>,
}

#[derive(Serialize)]
struct Choice<'a> {
    index: u8,
    delta: Said<'a>,
    finish_reason: Option<&'static str>,
}

/// The model's message, or more of it.
#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Said<'a> {
    role: Option<&'static str>,
    content: Option<&'a str>,
    reasoning_content: Option<&'a str>,
    reasoning_details: Option<Vec<Detail<'a>>>,
    tool_calls: Option<Vec<Call<'a>>>,
}

/// OpenRouter's form for signed reasoning, which some clients know to send back.
#[derive(Serialize)]
#[serde(tag = "type", rename = "reasoning.text")]
struct Detail<'a> {
    index: usize,
    text: &'a str,
    signature: String,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Call<'a> {
    index: Option<usize>,
    id: Option<&'a str>,
    r#type: Option<&'static str>,
    function: Function<'a>,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Function<'a> {
    name: Option<&'a str>,
    arguments: &'a str,
}

impl ChatWriter {
    pub fn new(request_id: &str, streams_usage: bool) -> Self {
        Self {
            id: format!("chatcmpl-{request_id}"),
            created: clock::now().as_second(),
            model: String::new(),
            streams_usage,
            open: BlockKind::Text,
            calls: 0,
            details: 0,
        }
    }

    fn write_delta(&self, delta: Said, out: &mut Frames) {
        out.data(&self.chunk(&[Choice { index: 0, delta, finish_reason: None }]));
    }

    fn write_call(&self, call: Call, out: &mut Frames) {
        let tool_calls = Some(vec![Call { index: Some(self.calls), ..call }]);
        self.write_delta(Said { tool_calls, ..Said::default() }, out);
    }

    fn chunk<'a>(&'a self, choices: &'a [Choice<'a>]) -> Chunk<'a> {
        let Self { id, created, model, .. } = self;
        Chunk { id, object: "chat.completion.chunk", created: *created, model, choices, usage: None }
    }
}

impl Writer for ChatWriter {
    fn begin(&mut self, target: &str, _: Usage, out: &mut Frames) {
        self.model = target.into();
        self.write_delta(Said { role: Some("assistant"), content: Some(""), ..Said::default() }, out);
    }

    fn open(&mut self, kind: &BlockKind, out: &mut Frames) {
        self.open = kind.clone();
        if let BlockKind::ToolCall { id, name } = kind {
            self.write_call(Call::new(id, name, ""), out);
        }
    }

    fn more(&mut self, text: &str, out: &mut Frames) {
        match self.open {
            BlockKind::Text => self.write_delta(Said { content: Some(text), ..Said::default() }, out),
            BlockKind::Reasoning | BlockKind::RedactedReasoning => {
                self.write_delta(Said { reasoning_content: Some(text), ..Said::default() }, out);
            }
            BlockKind::ToolCall { .. } => {
                self.write_call(Call { function: Function { name: None, arguments: text }, ..Call::default() }, out);
            }
        }
    }

    fn close(&mut self, content: &Content, out: &mut Frames) {
        match content {
            Content::ToolCall(_) => self.calls += 1,
            Content::Reasoning(reasoning) => {
                if let Some(detail) = Detail::of(self.details, reasoning) {
                    self.write_delta(Said { reasoning_details: Some(vec![detail]), ..Said::default() }, out);
                    self.details += 1;
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, answer: &Answer, out: &mut Frames) {
        out.data(&self.chunk(&[Choice {
            index: 0,
            delta: Said::default(),
            finish_reason: Some(answer.reason.name()),
        }]));
        if self.streams_usage {
            out.data(&Chunk { usage: Some(usage(answer)), ..self.chunk(&[]) });
        }
        out.text("[DONE]");
    }

    fn fail(&mut self, error: &DoorError, out: &mut Frames) {
        out.data(&error.body(CallerApi::ChatCompletions));
    }

    fn whole(&self, answer: &Answer) -> Value {
        json!({
            "id": self.id,
            "object": "chat.completion",
            "created": self.created,
            "model": answer.target,
            "choices": [{"index": 0, "message": message(&answer.turn), "logprobs": null, "finish_reason": answer.reason.name()}],
            "usage": usage(answer),
        })
    }
}

impl<'a> Call<'a> {
    fn new(id: &'a str, name: &'a str, arguments: &'a str) -> Self {
        Self { index: None, id: Some(id), r#type: Some("function"), function: Function { name: Some(name), arguments } }
    }
}

impl<'a> Detail<'a> {
    fn of(index: usize, reasoning: &'a Reasoning) -> Option<Self> {
        Some(Self { index, text: &reasoning.text, signature: content::sealed(reasoning)? })
    }
}

fn message(turn: &[Content]) -> Value {
    let mut text = String::new();
    let mut thought = String::new();
    let mut details = Vec::new();
    let mut calls = Vec::new();
    for content in turn {
        match content {
            Content::Text(more) => text.push_str(more),
            Content::Reasoning(reasoning) => {
                thought.push_str(&reasoning.text);
                details.extend(Detail::of(details.len(), reasoning));
            }
            Content::ToolCall(call) => calls.push(Call::new(&call.id, &call.name, &call.arguments)),
            Content::File(_) | Content::ToolResult(_) => {}
        }
    }
    let mut message = json::object(&Said {
        role: Some("assistant"),
        content: (!text.is_empty() || calls.is_empty()).then_some(&text),
        reasoning_content: (!thought.is_empty()).then_some(&thought),
        reasoning_details: (!details.is_empty()).then_some(details),
        tool_calls: (!calls.is_empty()).then_some(calls),
    });
    // OpenAI's own message always has these two.
    message.entry("content").or_insert(Value::Null);
    message.insert("refusal".into(), Value::Null);
    message.into()
}

fn usage(answer: &Answer) -> Value {
    let usage = &answer.usage;
    answer.with_cost(json!({
        "prompt_tokens": usage.prompt_tokens(),
        "completion_tokens": usage.completion_tokens(),
        "total_tokens": usage.prompt_tokens() + usage.completion_tokens(),
        "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write + usage.cache_write_1h},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }))
}
