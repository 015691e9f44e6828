//! A request for vectors that stand for texts.

use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) type Vector = Vec<f32>;

#[derive(Debug, Default)]
pub(crate) struct EmbeddingRequest {
    pub inputs: Vec<EmbeddingInput>,
    /// The length that each vector must have.
    pub dimensions: Option<u32>,
    /// The caller's other fields, by OpenAI's names or a provider's own.
    pub extra: Map<String, Value>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum EmbeddingInput {
    Text(String),
    /// Ids in the model's own vocabulary.
    Tokens(Vec<u32>),
}

impl EmbeddingInput {
    /// A token is at least a byte of text.
    pub(crate) fn most_tokens(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            Self::Tokens(ids) => ids.len() as u64,
        }
    }

    pub(crate) fn is_tokens(&self) -> bool {
        matches!(self, Self::Tokens(_))
    }
}
