//! Embeddings from the Gemini API, and from Vertex's two methods. Vertex is told to refuse an input that is too long,
//! as OpenAI does, where it would otherwise cut it short without a word.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{Embedder, Parsed, Post};
use crate::json;
use crate::llm::{EmbeddingInput, Vector};

#[derive(Serialize)]
struct BatchBody<'a> {
    requests: Vec<BatchItem<'a>>,
}

#[derive(Serialize)]
struct BatchItem<'a> {
    model: &'a str,
    content: Content<'a>,
    #[serde(flatten)]
    options: Options<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ContentBody<'a> {
    content: Content<'a>,
    embed_content_config: Options<'a>,
}

#[derive(Serialize)]
struct PredictionBody<'a> {
    instances: Vec<Instance<'a>>,
    parameters: Options<'a>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Instance<'a> {
    content: &'a EmbeddingInput,
    task_type: Option<&'a Value>,
}

#[derive(Serialize)]
struct Content<'a> {
    parts: [Part<'a>; 1],
}

#[derive(Serialize)]
struct Part<'a> {
    text: &'a EmbeddingInput,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Options<'a> {
    task_type: Option<&'a Value>,
    output_dimensionality: Option<u32>,
    auto_truncate: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Contents {
    embedding: Option<Embedding>,
    embeddings: Option<Vec<Embedding>>,
    #[serde(default)]
    usage_metadata: Value,
}

#[derive(Deserialize)]
struct Predictions {
    predictions: Vec<Prediction>,
}

#[derive(Deserialize)]
struct Prediction {
    embeddings: Embedding,
}

#[derive(Deserialize)]
struct Embedding {
    values: Vector,
    #[serde(default)]
    statistics: Value,
}

pub(super) fn write_batch(embedder: &Embedder, inputs: &[&EmbeddingInput]) -> Post {
    let model = format!("models/{}", embedder.model);
    let options = Options { auto_truncate: None, ..options(embedder) };
    let requests = inputs.iter().map(|input| BatchItem { model: &model, content: content(input), options });
    post(embedder, "batchEmbedContents", &BatchBody { requests: requests.collect() })
}

pub(super) fn write_content(embedder: &Embedder, input: &EmbeddingInput) -> Post {
    post(embedder, "embedContent", &ContentBody { content: content(input), embed_content_config: options(embedder) })
}

pub(super) fn write_prediction(embedder: &Embedder, inputs: &[&EmbeddingInput]) -> Post {
    let mut parameters = options(embedder);
    let task_type = parameters.task_type.take();
    let instances = inputs.iter().map(|content| Instance { content, task_type }).collect();
    post(embedder, "predict", &PredictionBody { instances, parameters })
}

pub(super) fn read_contents(body: &[u8]) -> Option<Parsed> {
    let reply: Contents = serde_json::from_slice(body).ok()?;
    let embeddings = reply.embeddings.or(reply.embedding.map(|one| vec![one]))?;
    Some(Parsed {
        vectors: embeddings.into_iter().map(|embedding| embedding.values).collect(),
        tokens: reply.usage_metadata["promptTokenCount"].as_u64(),
    })
}

pub(super) fn read_predictions(body: &[u8]) -> Option<Parsed> {
    let Predictions { predictions } = serde_json::from_slice(body).ok()?;
    // A prediction is a protobuf `Value`, whose numbers are all floats.
    let counts = predictions.iter().map(|prediction| prediction.embeddings.statistics["token_count"].as_f64());
    let tokens = counts.sum::<Option<f64>>().map(|total| total as u64);
    Some(Parsed { vectors: predictions.into_iter().map(|prediction| prediction.embeddings.values).collect(), tokens })
}

fn options<'a>(embedder: &Embedder<'a>) -> Options<'a> {
    let request = embedder.request;
    Options {
        task_type: request.extra.get("task_type"),
        output_dimensionality: request.dimensions,
        auto_truncate: Some(false),
    }
}

fn content(text: &EmbeddingInput) -> Content<'_> {
    Content { parts: [Part { text }] }
}

fn post(embedder: &Embedder, method: &str, body: &impl Serialize) -> Post {
    Post { path: vec!["models".into(), format!("{}:{method}", embedder.model)], body: json::text(body) }
}
