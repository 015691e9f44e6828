//! OpenAI's chat completions, which most providers copy.

use serde::Deserialize;
use serde_json::{Value, json};

use super::decoder::{Reading, parse};
use super::request::{Content, Request, Turn};
use super::{Failure, Prompt, Usage, refusal};

pub(super) fn request(prompt: &Prompt, catalog_id: Option<&str>) -> Request {
    let system = prompt.system().map(|text| json!({"role": "system", "content": text}));
    let messages: Vec<_> = system.into_iter().chain(prompt.turns().iter().map(message)).collect();
    let mut body = json!({"model": prompt.model, "stream": true});
    body["messages"] = messages.into();
    body[if catalog_id == Some("openai") { "max_completion_tokens" } else { "max_tokens" }] = prompt.max_tokens.into();
    // Mistral refuses fields that it does not know, and reports usage unasked.
    if catalog_id != Some("mistral") {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(temperature) = prompt.temperature {
        body["temperature"] = temperature.into();
    }
    if prompt.json_mode {
        body["response_format"] = json!({"type": "json_object"});
    }
    Request { path: vec!["chat".into(), "completions".into()], body }
}

fn message(turn: &Turn) -> Value {
    let texts = turn.content.iter().map(|content| match content {
        Content::Text(text) => Some(text.as_ref()),
        Content::Image(_) => None,
    });
    // Many compatible servers take only a string.
    let content = match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.join("\n\n").into(),
        None => turn.content.iter().map(part).collect(),
    };
    Value::from_iter([("role", turn.role().into()), ("content", content)] as [(&str, Value); 2])
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image(image) => json!({"type": "image_url", "image_url": {"url": image.url()}}),
    }
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Text>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Text {
    Plain(String),
    /// Mistral's reasoning models.
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

pub(super) fn read(reading: &mut Reading, data: &[u8]) -> Result<(), Failure> {
    read_chunk(reading, data, false)
}

/// xAI does not count reasoning in `completion_tokens`.
pub(super) fn read_with_reasoning_apart(reading: &mut Reading, data: &[u8]) -> Result<(), Failure> {
    read_chunk(reading, data, true)
}

fn read_chunk(reading: &mut Reading, data: &[u8], reasoning_apart: bool) -> Result<(), Failure> {
    if data.trim_ascii() == b"[DONE]" {
        reading.is_over = true;
        return if reading.is_whole {
            Ok(())
        } else {
            Err(Failure::unavailable("the stream ended with no finish reason"))
        };
    }
    let chunk: Chunk = parse(data)?;
    if let Some(error) = &chunk.error {
        return Err(refusal::in_stream(error));
    }
    if let Some(choice) = chunk.choices.into_iter().flatten().next() {
        if let Some(delta) = choice.delta {
            match delta.content {
                Some(Text::Plain(text)) => reading.say(&text),
                Some(Text::Blocks(blocks)) => {
                    blocks.iter().flat_map(|block| &block.text).for_each(|text| reading.say(text))
                }
                None => {}
            }
            reading.say(&delta.refusal.unwrap_or_default());
            reading.think(&delta.reasoning.or(delta.reasoning_content).unwrap_or_default());
        }
        match choice.finish_reason.as_deref() {
            None | Some("") => {}
            Some("error") => return Err(Failure::unavailable("the provider ended the answer with an error")),
            Some(reason) => {
                reading.finish(reason);
                reading.is_whole = true;
            }
        }
    }
    if let Some(usage) = chunk.usage.and_then(|tokens| tokens.usage(reasoning_apart)) {
        (reading.usage, reading.usage_is_final) = (Some(usage), reading.is_whole);
    }
    Ok(())
}

impl Tokens {
    /// `None` for the empty or zero counts that some servers send in place of usage.
    fn usage(self, reasoning_apart: bool) -> Option<Usage> {
        let (prompt, completion) = (self.prompt_tokens.filter(|&tokens| tokens > 0)?, self.completion_tokens?);
        let cached = self.prompt_tokens_details.unwrap_or_default();
        let cache_read = cached.cached_tokens.unwrap_or(0).min(prompt);
        let cache_write = cached.cache_write_tokens.unwrap_or(0).min(prompt - cache_read);
        let reasoning = self.completion_tokens_details.and_then(|details| details.reasoning_tokens).unwrap_or(0);
        let output = if reasoning_apart || reasoning > completion { completion } else { completion - reasoning };
        Some(Usage {
            input: prompt - cache_read - cache_write,
            cache_read,
            cache_write,
            cache_write_1h: 0,
            output,
            reasoning,
        })
    }
}
