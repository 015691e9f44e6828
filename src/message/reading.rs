//! From a task's messages to those that a model reads.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::openai_parts::{is_list_of_parts, read_content};
use super::tool_parts::{CACHE_CONTROL, REASONING, TOOL_CALLS, TOOL_RESULTS};
use super::{Message, ModelTurn, Part, Role};
use crate::json::{self, FieldError};
use crate::llm::options::CacheControl;
use crate::llm::{
    self, Adjustments, Block, Content, PdfMeter, Reasoning, ToolCall, ToolResult, check_calls_and_results,
};

/// In OpenAI's form, or with `name` and `arguments` at the top as waypost gives them.
#[derive(Deserialize)]
struct InCall {
    id: String,
    function: Option<Function>,
    #[serde(flatten)]
    own: Function,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: String,
    /// An object, or its JSON text.
    arguments: Value,
}

#[derive(Deserialize)]
struct InResult {
    #[serde(alias = "tool_call_id")]
    id: String,
    content: Value,
    is_error: Option<bool>,
}

pub(crate) fn read_messages(
    messages: &[Message],
    adjustments: &mut Adjustments,
) -> Result<Vec<llm::Message>, FieldError> {
    read_with(messages, adjustments, &mut PdfMeter::default())
}

/// Any skill may have stored a turn, and the caller cannot mend one. So this never fails: a turn whose parts cannot be
/// read, or whose calls and results do not pair up, is read as text.
pub(crate) fn read_earlier_turns(turns: &[Vec<Message>], adjustments: &mut Adjustments) -> Vec<Vec<llm::Message>> {
    let mut meter = PdfMeter::default();
    let read_turn = |turn: &Vec<Message>| match read_with(turn, adjustments, &mut meter) {
        Ok(messages) if check_calls_and_results(&messages).is_ok() => messages,
        Ok(_) | Err(_) => turn
            .iter()
            .map(|message| read_as_text(message, adjustments, &mut meter))
            .collect(),
    };
    // The newest are the likeliest to be sent, so their PDFs are measured first.
    let mut read: Vec<_> = turns.iter().rev().map(read_turn).collect();
    read.reverse();
    read
}

fn read_as_text(message: &Message, adjustments: &mut Adjustments, meter: &mut PdfMeter) -> llm::Message {
    let mut reader = Reader {
        role: message.role,
        blocks: Vec::new(),
        adjustments,
        meter,
    };
    let unreadable = |_| Content::Text("(A file that cannot be read.)".into());
    let contents = message
        .parts
        .iter()
        .map(|part| reader.plain_content(part).unwrap_or_else(unreadable));
    llm::Message::new(message.role, contents)
}

fn read_with(
    messages: &[Message],
    adjustments: &mut Adjustments,
    meter: &mut PdfMeter,
) -> Result<Vec<llm::Message>, FieldError> {
    let mut read = Vec::new();
    for (n, message) in ModelTurn::without_undone_steps(messages) {
        if let Some(turn) = ModelTurn::of(message) {
            read.push(turn.message);
            continue;
        }
        let mut reader = Reader {
            role: message.role,
            blocks: Vec::new(),
            adjustments,
            meter,
        };
        for part in &message.parts {
            reader
                .read_part(part)
                .map_err(|error| error.under(&format!("messages[{n}]")))?;
        }
        read.push(llm::Message::of_blocks(message.role, reader.blocks));
    }
    Ok(read)
}

struct Reader<'a> {
    role: Role,
    blocks: Vec<Block>,
    adjustments: &'a mut Adjustments,
    meter: &'a mut PdfMeter,
}

impl Reader<'_> {
    fn read_part(&mut self, part: &Part) -> Result<(), FieldError> {
        match part {
            Part::Data(data) if part.is_cache_mark() => self.mark_last_block(&data[CACHE_CONTROL]),
            Part::Data(data) if part.is_tool_part_of(self.role) => self.read_tool_part(data),
            Part::Data(data) if self.role == Role::Assistant && data[REASONING].is_array() => {
                let details = data[REASONING].as_array().into_iter().flatten();
                self.blocks
                    .extend(details.map(|detail| Block::from(Content::Reasoning(reasoning(detail)))));
                Ok(())
            }
            plain => {
                let content = self.plain_content(plain)?;
                self.blocks.push(content.into());
                Ok(())
            }
        }
    }

    fn plain_content(&mut self, part: &Part) -> Result<Content, FieldError> {
        match part {
            Part::Text(text) => Ok(Content::Text(text.as_str().into())),
            Part::Data(data) => Ok(Content::Text(data.to_string().into())),
            Part::File(file) => file
                .read(self.adjustments, self.meter)
                .map_err(|error| FieldError::new("file", error)),
        }
    }

    fn mark_last_block(&mut self, control: &Value) -> Result<(), FieldError> {
        let control: CacheControl = json::parse(CACHE_CONTROL, control)?;
        let nothing_before = || FieldError::new(CACHE_CONTROL, "a cache mark comes after the part that it marks");
        self.blocks.last_mut().ok_or_else(nothing_before)?.cache = Some(control.into());
        Ok(())
    }

    fn read_tool_part(&mut self, data: &Value) -> Result<(), FieldError> {
        let key = if self.role == Role::Assistant {
            TOOL_CALLS
        } else {
            TOOL_RESULTS
        };
        if self.role == Role::Assistant {
            for call in json::parse::<Vec<InCall>>(key, &data[key])? {
                self.blocks.push(Content::ToolCall(call.read()?).into());
            }
        } else {
            for result in json::parse::<Vec<InResult>>(key, &data[key])? {
                let block = self.read_result(result)?;
                self.blocks.push(block);
            }
        }
        let others: IndexMap<_, _> = data
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != key)
            .collect();
        if !others.is_empty() {
            self.blocks.push(Content::Text(json::text(&others).into()).into());
        }
        Ok(())
    }

    /// A cache mark inside a result marks the whole of it.
    fn read_result(&mut self, result: InResult) -> Result<Block, FieldError> {
        let parts = match result.content {
            list if is_list_of_parts(&list) => read_content("tool_results.content", list)?,
            other => vec![Part::Text(as_text(other))],
        };
        let mut content = Vec::new();
        let mut cache = None;
        for part in &parts {
            match part {
                Part::Data(data) if part.is_cache_mark() => {
                    cache = Some(json::parse::<CacheControl>(CACHE_CONTROL, &data[CACHE_CONTROL])?.into());
                }
                plain => content.push(self.plain_content(plain)?),
            }
        }
        let call_id = ToolCall::split_signed_id(&result.id).0.into();
        let result = ToolResult {
            call_id,
            content,
            is_error: result.is_error == Some(true),
        };
        Ok(Block {
            cache,
            ..Content::ToolResult(result).into()
        })
    }
}

impl InCall {
    fn read(self) -> Result<ToolCall, FieldError> {
        let Function { name, arguments } = self.function.unwrap_or(self.own);
        if name.is_empty() {
            return Err(FieldError::new(TOOL_CALLS, "a call needs the `name` of its tool"));
        }
        let (id, signature) = ToolCall::split_signed_id(&self.id);
        let text = as_text(arguments);
        let arguments = if text.trim().is_empty() { "{}" } else { &text };
        Ok(ToolCall {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
            signature,
        })
    }
}

/// Details in another gateway's form keep only their text.
fn reasoning(detail: &Value) -> Reasoning {
    let text = || detail["text"].as_str().unwrap_or_default().into();
    Reasoning::deserialize(detail).unwrap_or_else(|_| Reasoning {
        text: text(),
        ..Reasoning::default()
    })
}

fn as_text(mut value: Value) -> String {
    json::restore_integers(&mut value);
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}
