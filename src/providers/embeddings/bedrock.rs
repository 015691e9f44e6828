//! Titan's and Cohere's embeddings, through Bedrock's `InvokeModel`.

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{Embedder, Parsed, Post};
use crate::json;
use crate::llm::{EmbeddingInput, Vector};

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TitanBody<'a> {
    input_text: &'a EmbeddingInput,
    dimensions: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TitanReply {
    embedding: Vector,
    #[serde(default)]
    input_text_token_count: Value,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct CohereBody<'a> {
    texts: &'a [&'a EmbeddingInput],
    input_type: &'a Value,
    embedding_types: [&'static str; 1],
    truncate: &'static str,
    output_dimension: Option<u32>,
}

#[derive(Deserialize)]
struct CohereReply {
    embeddings: CohereVectors,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CohereVectors {
    List(Vec<Vector>),
    ByType { float: Vec<Vector> },
}

pub(super) fn write_titan(embedder: &Embedder, input: &EmbeddingInput) -> Post {
    post(embedder, &TitanBody { input_text: input, dimensions: embedder.request.dimensions })
}

pub(super) fn write_cohere(embedder: &Embedder, inputs: &[&EmbeddingInput]) -> Post {
    let usual_type = Value::from("search_document");
    let body = CohereBody {
        texts: inputs,
        input_type: embedder.request.extra.get("input_type").unwrap_or(&usual_type),
        embedding_types: ["float"],
        truncate: "NONE",
        output_dimension: embedder.request.dimensions,
    };
    post(embedder, &body)
}

pub(super) fn read_titan(body: &[u8]) -> Option<Parsed> {
    let reply: TitanReply = serde_json::from_slice(body).ok()?;
    Some(Parsed { vectors: vec![reply.embedding], tokens: reply.input_text_token_count.as_u64() })
}

pub(super) fn read_cohere(headers: &HeaderMap, body: &[u8]) -> Option<Parsed> {
    let reply: CohereReply = serde_json::from_slice(body).ok()?;
    let (CohereVectors::List(vectors) | CohereVectors::ByType { float: vectors }) = reply.embeddings;
    let count = headers.get("x-amzn-bedrock-input-token-count").and_then(|count| count.to_str().ok());
    Some(Parsed { vectors, tokens: count.and_then(|count| count.parse().ok()) })
}

fn post(embedder: &Embedder, body: &impl Serialize) -> Post {
    Post { path: vec!["model".into(), embedder.model.into(), "invoke".into()], body: json::text(body) }
}
