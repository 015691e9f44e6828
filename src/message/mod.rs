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
pub(crate) use tool_parts::{MODEL_TURN, ModelTurn};

pub use crate::llm::Role;

/// Free-form JSON that belongs to a caller or a skill.
pub type Metadata = serde_json::Map<String, Value>;

/// One message of a task or a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order.
    pub parts: Vec<Part>,
    /// The sender's `messageId`, in dialects that have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Whatever its sender added.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
}

/// A piece of a message or an artifact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Part {
    /// Plain text.
    Text(String),
    /// Structured data. A model reads it as JSON text, unless it holds tool calls, their results or a cache mark.
    Data(Value),
    /// In a request, an image, a PDF or a text file. A skill may answer with any file.
    File(File),
}

/// A file in a message or an artifact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// Its bytes, or where they are.
    pub source: FileSource,
    /// Such as `image/png`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// Such as `report.pdf`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Where a file's bytes are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileSource {
    /// In the message itself.
    Base64(String),
    /// Passed on to the provider; waypost never fetches it.
    Url(String),
}

impl Message {
    /// A message with no id or metadata.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self {
            role,
            parts,
            id: None,
            metadata: Metadata::new(),
        }
    }

    /// A message of one text part.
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
