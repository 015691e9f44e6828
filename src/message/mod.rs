//! A task's messages, as every A2A dialect sends them and as they are stored, and how a model reads them.

mod files;
mod openai_parts;
mod reading;
mod tool_parts;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use files::BadFile;
pub(crate) use openai_parts::read_content;
pub(crate) use reading::{read_earlier_turns, read_messages};
pub(crate) use tool_parts::{CacheControl, MODEL_TURN, ModelTurn};

pub use crate::llm::Role;

/// Free-form JSON that belongs to a caller or a skill.
pub type Metadata = serde_json::Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    /// The sender's `messageId`, in dialects that have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Text(String),
    /// Structured data. A model reads it as JSON text, unless it holds tool calls, their results or a cache mark.
    Data(Value),
    /// In a request, an image, a PDF or a text file. A skill may answer with any file.
    File(File),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub source: FileSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileSource {
    Base64(String),
    /// Passed on to the provider; waypost never fetches it.
    Url(String),
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, id: None, metadata: Metadata::new() }
    }

    pub fn from_text(role: Role, text: impl Into<String>) -> Self {
        Self::new(role, vec![Part::Text(text.into())])
    }

    /// The text parts, joined by line breaks.
    pub fn text(&self) -> String {
        self.texts().collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Data(_) | Part::File(_) => None,
        })
    }
}
