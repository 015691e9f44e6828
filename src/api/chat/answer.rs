//! A chat completion, in chunks.

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::whole::{self, Counts};
use crate::api::answer::Priced;
use crate::api::{Answer, Frames, ModelApiError, Writer, content};
use crate::clock;
use crate::llm::{BlockKind, CallerApi, Content, Reasoning, Usage};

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
    usage: Option<Priced<'a, Counts>>,
}

#[derive(Serialize)]
struct Choice<'a> {
    index: u8,
    delta: Said<'a>,
    finish_reason: Option<&'static str>,
}

/// More of the model's message.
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
pub(super) struct Detail<'a> {
    index: usize,
    text: &'a str,
    signature: String,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
pub(super) struct Call<'a> {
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
    pub(crate) fn new(request_id: &str, streams_usage: bool) -> Self {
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
            out.data(&Chunk { usage: Some(answer.priced(Counts::of(&answer.usage))), ..self.chunk(&[]) });
        }
        out.text("[DONE]");
    }

    fn fail(&mut self, error: &ModelApiError, out: &mut Frames) {
        out.data(&error.body(CallerApi::ChatCompletions));
    }

    fn whole(&self, answer: &Answer) -> String {
        whole::completion(&self.id, self.created, answer)
    }
}

impl<'a> Call<'a> {
    pub(crate) fn new(id: &'a str, name: &'a str, arguments: &'a str) -> Self {
        Self { index: None, id: Some(id), r#type: Some("function"), function: Function { name: Some(name), arguments } }
    }
}

impl<'a> Detail<'a> {
    pub(crate) fn of(index: usize, reasoning: &'a Reasoning) -> Option<Self> {
        Some(Self { index, text: &reasoning.text, signature: content::sealed(reasoning)? })
    }
}
