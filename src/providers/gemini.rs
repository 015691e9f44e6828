//! Google's Gemini API.

use serde::Deserialize;
use serde_json::{Value, json};

use super::decoder::{Reading, parse};
use super::request::{Content, Request, media_type};
use super::{Failure, Prompt, Usage, refusal};
use crate::message::FileSource;

pub(super) fn request(prompt: &Prompt) -> Request {
    let contents = prompt.turns().into_iter().map(|turn| {
        json!({"role": if turn.is_user { "user" } else { "model" }, "parts": Value::from_iter(turn.content.iter().map(part))})
    });
    let mut body = json!({"generationConfig": {"maxOutputTokens": prompt.max_tokens}});
    body["contents"] = contents.collect();
    if let Some(system) = prompt.system() {
        body["systemInstruction"] = json!({"parts": [{"text": system}]});
    }
    if let Some(temperature) = prompt.temperature {
        body["generationConfig"]["temperature"] = temperature.into();
    }
    if prompt.json_mode {
        body["generationConfig"]["responseMimeType"] = "application/json".into();
    }
    Request { path: vec!["models".into(), format!("{}:streamGenerateContent", prompt.model)], body }
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"text": text}),
        Content::Image(image) => match &image.source {
            FileSource::Url(url) => json!({"fileData": {"mimeType": media_type(image), "fileUri": url}}),
            FileSource::Base64(data) => json!({"inlineData": {"mimeType": media_type(image), "data": data}}),
        },
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Vec<Candidate>,
    prompt_feedback: Feedback,
    usage_metadata: Tokens,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Parts,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parts {
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    text: String,
    thought: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

pub(super) fn read(reading: &mut Reading, data: &[u8]) -> Result<(), Failure> {
    let chunk: Chunk = parse(data)?;
    if let Some(error) = &chunk.error {
        return Err(refusal::in_stream(error));
    }
    let candidate = chunk.candidates.into_iter().next().unwrap_or_default();
    for part in candidate.content.parts {
        if part.thought { reading.think(&part.text) } else { reading.say(&part.text) }
    }
    if let Some(reason) = candidate.finish_reason.or(chunk.prompt_feedback.block_reason) {
        reading.finish(&reason);
        reading.is_whole = true;
    }
    let tokens = chunk.usage_metadata;
    if tokens.prompt_token_count > 0 {
        let cache_read = tokens.cached_content_token_count.min(tokens.prompt_token_count);
        reading.usage_is_final = reading.is_whole;
        reading.usage = Some(Usage {
            input: tokens.prompt_token_count - cache_read,
            cache_read,
            output: tokens.candidates_token_count,
            reasoning: tokens.thoughts_token_count,
            ..Usage::default()
        });
    }
    Ok(())
}
