//! Titan's and Cohere's embeddings, through Bedrock's `InvokeModel`.

use http::HeaderMap;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::llm::{EmbeddingInput, Vector};
use crate::providers::client::Endpoint;
use crate::providers::embeddings::{Embedder, EmbeddingFormat, Embeddings};

pub(crate) const TITAN: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 1,
    max_tokens: u64::MAX,
    takes_field: |_| false,
    request: titan_request,
    read: read_titan,
};
pub(crate) const COHERE: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 96,
    max_tokens: u64::MAX,
    takes_field: |name| name == "input_type",
    request: cohere_request,
    read: read_cohere,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TitanReply {
    embedding: Vector,
    #[serde(default)]
    input_text_token_count: Value,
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

fn titan_request(embedder: &Embedder, endpoint: &Endpoint, inputs: &[&EmbeddingInput]) -> RequestBuilder {
    let mut body = json!({"inputText": inputs[0]});
    if let Some(dimensions) = embedder.request.dimensions {
        body["dimensions"] = dimensions.into();
    }
    endpoint.post(&["model", embedder.model, "invoke"]).json(&body)
}

fn cohere_request(embedder: &Embedder, endpoint: &Endpoint, inputs: &[&EmbeddingInput]) -> RequestBuilder {
    let input_type = embedder
        .request
        .extra
        .get("input_type")
        .cloned()
        .unwrap_or("search_document".into());
    let mut body = json!({"texts": inputs, "input_type": input_type, "embedding_types": ["float"], "truncate": "NONE"});
    if let Some(dimensions) = embedder.request.dimensions {
        body["output_dimension"] = dimensions.into();
    }
    endpoint.post(&["model", embedder.model, "invoke"]).json(&body)
}

fn read_titan(_: &HeaderMap, body: &[u8]) -> Option<Embeddings> {
    let reply: TitanReply = serde_json::from_slice(body).ok()?;
    Some(Embeddings {
        vectors: vec![reply.embedding],
        tokens: reply.input_text_token_count.as_u64(),
    })
}

fn read_cohere(headers: &HeaderMap, body: &[u8]) -> Option<Embeddings> {
    let reply: CohereReply = serde_json::from_slice(body).ok()?;
    let (CohereVectors::List(vectors) | CohereVectors::ByType { float: vectors }) = reply.embeddings;
    let count = headers
        .get("x-amzn-bedrock-input-token-count")
        .and_then(|count| count.to_str().ok());
    Some(Embeddings {
        vectors,
        tokens: count.and_then(|count| count.parse().ok()),
    })
}
