//! The chunks of a streamed chat completion.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::usage::{read_searches, read_timings, read_usage};
use crate::json;
use crate::llm::FinishReason;
use crate::providers::decoder::{EventReader, or_empty, parse};
use crate::providers::transcript::{CallPiece, Transcript};
use crate::providers::{CallError, finish, refusal};

#[derive(Default)]
pub(super) struct Reader {
    /// OpenRouter's record of the reasoning, which it wants back whole in a tool loop.
    reasoning_details: Vec<Value>,
    has_usage: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Value,
    x_groq: Value,
    timings: Value,
    error: Value,
    /// Some servers send an error's fields at the top.
    message: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    delta: Option<Delta>,
    /// A server that ignores `stream` sends the whole message at once.
    message: Option<Box<Delta>>,
    finish_reason: Option<String>,
    /// The reason that OpenRouter was given. Its own is `tool_calls` even when the cap cut the call short.
    native_finish_reason: Value,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    /// Text, or a list of blocks from Mistral's reasoning models.
    content: Value,
    refusal: Option<String>,
    annotations: Value,
    reasoning: Value,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<ToolCall>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolCall {
    index: Value,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Option<String>,
    /// A piece of JSON text, though some servers send the object itself.
    arguments: Option<Box<RawValue>>,
}

impl EventReader for Reader {
    fn read(&mut self, transcript: &mut Transcript, data: &[u8]) -> Result<(), CallError> {
        if data.trim_ascii() == b"[DONE]" {
            transcript.complete();
            return Ok(());
        }
        let chunk: Chunk = parse(data)?;
        let is_error = !chunk.error.is_null() || (chunk.message.is_string() && chunk.choices.is_none());
        let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
        match (choice.delta, choice.message) {
            (Some(delta), _) => self.read_delta(transcript, delta),
            (None, Some(whole)) if transcript.progress.produced == 0 => self.read_delta(transcript, *whole),
            (None, _) => {}
        }
        if let Some(reason) = choice
            .finish_reason
            .filter(|reason| !reason.is_empty() && reason != "null")
        {
            self.sign_reasoning(transcript);
            let cap_reason = choice
                .native_finish_reason
                .as_str()
                .filter(|native| names_the_cap(native));
            transcript.finish(cap_reason.unwrap_or(&reason));
            transcript.is_whole = true;
        }
        let places = [&chunk.usage, &choice.usage, &chunk.x_groq["usage"]];
        for usage in places.into_iter().filter(|usage| usage.is_object()) {
            self.has_usage = true;
            transcript.progress.hosted.searches = read_searches(usage);
            transcript.count(read_usage(usage, transcript.read_as.quirks.reasoning_apart));
        }
        if chunk.timings.is_object() && !self.has_usage {
            transcript.count(read_timings(&chunk.timings));
        }
        if is_error {
            return Err(refusal::in_stream(&parse(data)?));
        }
        match [&choice.error, &chunk.x_groq["error"]]
            .into_iter()
            .find(|error| !error.is_null())
        {
            Some(error) => Err(refusal::in_stream(error)),
            None => Ok(()),
        }
    }
}

impl Reader {
    fn read_delta(&mut self, transcript: &mut Transcript, delta: Delta) {
        // vLLM sends the same reasoning under both names.
        let reasoning = delta.reasoning.as_str().filter(|text| !text.is_empty());
        transcript.reasoning(reasoning.unwrap_or(or_empty(&delta.reasoning_content)));
        for detail in delta.reasoning_details.into_iter().flatten() {
            transcript.signature_bytes += self.add_detail(detail);
        }
        read_content(transcript, &delta.content);
        transcript.refusal(or_empty(&delta.refusal));
        for annotation in delta.annotations.as_array().into_iter().flatten() {
            transcript.annotate(annotation, &annotation["url_citation"]);
        }
        for call in delta.tool_calls.into_iter().flatten() {
            let function = call.function.unwrap_or_default();
            let comes_with_name = function.name.as_ref().is_some_and(|name| !name.is_empty());
            let mut arguments = json::arguments_text(function.arguments.as_deref());
            // Groq writes this for a tool that has no parameters.
            if arguments == "null" && comes_with_name {
                arguments.clear();
            }
            transcript.call(CallPiece {
                position: call.index.as_u64(),
                id: or_empty(&call.id),
                name: or_empty(&function.name),
                arguments: &arguments,
                signature: call.extra_content["google"]["thought_signature"]
                    .as_str()
                    .unwrap_or_default(),
            });
        }
    }

    /// The pieces of one detail come with the same type and index, and its signature comes last.
    /// Returns how many more bytes are kept.
    fn add_detail(&mut self, detail: Value) -> usize {
        let continues = |last: &&mut Value| {
            let is_same = last["type"] == detail["type"] && last["index"] == detail["index"];
            is_same && last["data"].is_null() && last["signature"].as_str().is_none_or(str::is_empty)
        };
        let (Some(Value::Object(last)), Value::Object(fields)) =
            (self.reasoning_details.last_mut().filter(continues), &detail)
        else {
            let bytes = json::text(&detail).len();
            self.reasoning_details.push(detail);
            return bytes;
        };
        let mut bytes = 0;
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match (last.get_mut(name), value) {
                (Some(Value::String(text)), Value::String(more)) if name == "text" || name == "summary" => {
                    text.push_str(more);
                    bytes += more.len();
                }
                (Some(known), _) if known == value => {}
                _ => {
                    last.insert(name.clone(), value.clone());
                    bytes += name.len() + json::text(value).len();
                }
            }
        }
        bytes
    }

    /// The details serve as the signature, since they too must go back unchanged and only to their issuer.
    fn sign_reasoning(&mut self, transcript: &mut Transcript) {
        if !self.reasoning_details.is_empty() {
            transcript.redacted_reasoning(&json::text(&std::mem::take(&mut self.reasoning_details)));
        }
    }
}

fn names_the_cap(reason: &str) -> bool {
    finish::read(reason) == Ok(FinishReason::Length)
}

fn read_content(transcript: &mut Transcript, content: &Value) {
    let Value::Array(blocks) = content else {
        return transcript.text(content.as_str().unwrap_or_default());
    };
    for block in blocks {
        for thought in block["thinking"].as_array().into_iter().flatten() {
            transcript.reasoning(thought["text"].as_str().unwrap_or_default());
        }
        transcript.text(block["text"].as_str().unwrap_or_default());
    }
}
