//! Embeddings from the Gemini API, and from Vertex's two methods. Vertex is told to refuse an input that is too long,
//! as OpenAI does, where it would otherwise cut it short without a word.

use http::HeaderMap;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::llm::{EmbeddingInput, Vector};
use crate::providers::client::Endpoint;
use crate::providers::embeddings::{Embedder, EmbeddingFormat, Embeddings};

pub(crate) const GEMINI: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 100,
    max_tokens: u64::MAX,
    takes_field: |name| name == "task_type",
    request: batch_request,
    read: read_contents,
};
pub(crate) const VERTEX_CONTENT: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 1,
    request: content_request,
    ..GEMINI
};
pub(crate) const VERTEX_PREDICT: EmbeddingFormat = EmbeddingFormat {
    max_inputs: 250,
    max_tokens: 20_000,
    request: prediction_request,
    read: read_predictions,
    ..GEMINI
};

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

fn batch_request(embedder: &Embedder, endpoint: &Endpoint, inputs: &[&EmbeddingInput]) -> RequestBuilder {
    let model = format!("models/{}", embedder.model);
    let mut requests = Vec::new();
    for text in inputs {
        let mut request = json!({"model": model, "content": {"parts": [{"text": text}]}});
        add_task_type(&mut request, "taskType", embedder);
        add_dimensions(&mut request, embedder);
        requests.push(request);
    }
    post(embedder, endpoint, "batchEmbedContents").json(&json!({"requests": requests}))
}

fn content_request(embedder: &Embedder, endpoint: &Endpoint, inputs: &[&EmbeddingInput]) -> RequestBuilder {
    let mut config = json!({});
    add_task_type(&mut config, "taskType", embedder);
    add_dimensions(&mut config, embedder);
    config["autoTruncate"] = false.into();
    let body = json!({"content": {"parts": [{"text": inputs[0]}]}, "embedContentConfig": config});
    post(embedder, endpoint, "embedContent").json(&body)
}

fn prediction_request(embedder: &Embedder, endpoint: &Endpoint, inputs: &[&EmbeddingInput]) -> RequestBuilder {
    let mut instances = Vec::new();
    for text in inputs {
        let mut instance = json!({"content": text});
        add_task_type(&mut instance, "task_type", embedder);
        instances.push(instance);
    }
    let mut parameters = json!({});
    add_dimensions(&mut parameters, embedder);
    parameters["autoTruncate"] = false.into();
    post(embedder, endpoint, "predict").json(&json!({"instances": instances, "parameters": parameters}))
}

fn read_contents(_: &HeaderMap, body: &[u8]) -> Option<Embeddings> {
    let reply: Contents = serde_json::from_slice(body).ok()?;
    let embeddings = reply.embeddings.or(reply.embedding.map(|one| vec![one]))?;
    Some(Embeddings {
        vectors: embeddings.into_iter().map(|embedding| embedding.values).collect(),
        tokens: reply.usage_metadata["promptTokenCount"].as_u64(),
    })
}

fn read_predictions(_: &HeaderMap, body: &[u8]) -> Option<Embeddings> {
    let Predictions { predictions } = serde_json::from_slice(body).ok()?;
    // A prediction is a protobuf `Value`, whose numbers are all floats.
    let counts = predictions
        .iter()
        .map(|prediction| prediction.embeddings.statistics["token_count"].as_f64());
    let tokens = counts.sum::<Option<f64>>().map(|total| total as u64);
    Some(Embeddings {
        vectors: predictions
            .into_iter()
            .map(|prediction| prediction.embeddings.values)
            .collect(),
        tokens,
    })
}

fn add_task_type(object: &mut Value, name: &str, embedder: &Embedder) {
    if let Some(task_type) = embedder.request.extra.get("task_type") {
        object[name] = task_type.clone();
    }
}

fn add_dimensions(object: &mut Value, embedder: &Embedder) {
    if let Some(dimensions) = embedder.request.dimensions {
        object["outputDimensionality"] = dimensions.into();
    }
}

fn post(embedder: &Embedder, endpoint: &Endpoint, method: &str) -> RequestBuilder {
    endpoint.post(&["models", &format!("{}:{method}", embedder.model)])
}
