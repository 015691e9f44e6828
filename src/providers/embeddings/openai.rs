//! OpenAI's embeddings, and the servers that copy them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::{Embedder, Parsed, Post};
use crate::catalog::EmbeddingApi;
use crate::json;
use crate::llm::{EmbeddingInput, Vector};

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    input: &'a [&'a EmbeddingInput],
    encoding_format: Option<&'static str>,
    dimensions: Option<u32>,
    /// Mistral's name for `dimensions`.
    output_dimension: Option<u32>,
    #[serde(flatten)]
    extra: Option<&'a Map<String, Value>>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Encoded,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Encoded {
    Floats(Vector),
    Base64(String),
}

pub(super) fn write(embedder: &Embedder, inputs: &[&EmbeddingInput]) -> Post {
    let request = embedder.request;
    let is_mistral = embedder.api == EmbeddingApi::Mistral;
    let body = Body {
        model: embedder.model,
        input: inputs,
        encoding_format: (embedder.api == EmbeddingApi::OpenAi).then_some("base64"),
        dimensions: request.dimensions.filter(|_| !is_mistral),
        output_dimension: request.dimensions.filter(|_| is_mistral),
        extra: (!is_mistral).then_some(&request.extra),
    };
    Post { path: vec!["embeddings".into()], body: json::text(&body) }
}

pub(super) fn read(body: &[u8]) -> Option<Parsed> {
    let reply: Reply = serde_json::from_slice(body).ok()?;
    let mut vectors = vec![None; reply.data.len()];
    for (position, item) in reply.data.into_iter().enumerate() {
        *vectors.get_mut(item.index.unwrap_or(position))? = Some(item.embedding.decode()?);
    }
    let counts = ["prompt_tokens", "total_tokens"].map(|name| reply.usage[name].as_u64());
    Some(Parsed {
        vectors: vectors.into_iter().collect::<Option<_>>()?,
        tokens: counts.into_iter().flatten().find(|count| *count > 0),
    })
}

impl Encoded {
    fn decode(self) -> Option<Vector> {
        match self {
            Self::Floats(vector) => Some(vector),
            Self::Base64(text) => {
                let bytes = BASE64_STANDARD.decode(text).ok()?;
                let (numbers, rest) = bytes.as_chunks();
                rest.is_empty().then(|| numbers.iter().copied().map(f32::from_le_bytes).collect())
            }
        }
    }
}
