//! OpenAI's embeddings, and the servers that copy them.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::catalog::EmbeddingApi;
use crate::llm::{EmbeddingInput, Vector};
use crate::providers::client::Endpoint;
use crate::providers::embeddings::{Embedder, EmbeddingFormat, Embeddings};

pub(crate) const COMPATIBLE: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 128,
    max_tokens: 300_000,
    takes_field: |_| true,
    request,
    read,
};
pub(crate) const OPENAI: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 512,
    ..COMPATIBLE
};
pub(crate) const MISTRAL: EmbeddingFormat = EmbeddingFormat {
    max_tokens: 16_000,
    takes_field: |_| false,
    ..COMPATIBLE
};

#[skip_serializing_none]
#[derive(Default, Serialize)]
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

fn request(embedder: &Embedder, endpoint: &Endpoint, inputs: &[&EmbeddingInput]) -> RequestBuilder {
    let mut body = Body {
        model: embedder.model,
        input: inputs,
        ..Body::default()
    };
    if embedder.api == EmbeddingApi::Mistral {
        body.output_dimension = embedder.request.dimensions;
    } else {
        body.dimensions = embedder.request.dimensions;
        body.extra = Some(&embedder.request.extra);
    }
    if embedder.api == EmbeddingApi::OpenAi {
        body.encoding_format = Some("base64");
    }
    endpoint.post(&["embeddings"]).json(&body)
}

fn read(_: &HeaderMap, body: &[u8]) -> Option<Embeddings> {
    let reply: Reply = serde_json::from_slice(body).ok()?;
    let mut vectors = vec![None; reply.data.len()];
    for (position, item) in reply.data.into_iter().enumerate() {
        *vectors.get_mut(item.index.unwrap_or(position))? = Some(item.embedding.decode()?);
    }
    let counts = ["prompt_tokens", "total_tokens"].map(|name| reply.usage[name].as_u64());
    Some(Embeddings {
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
                rest.is_empty()
                    .then(|| numbers.iter().copied().map(f32::from_le_bytes).collect())
            }
        }
    }
}
