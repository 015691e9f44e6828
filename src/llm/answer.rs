//! Reads an answer in the format that was asked for.

use serde_json::Value;

use super::Format;
use super::schema::Mismatch;

/// Why an answer is not in the format that was asked for. Each message completes a sentence that starts "The answer".
#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error("is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("is not a JSON object")]
    NotAnObject,
    #[error("does not fit the schema: {0}")]
    Schema(#[from] Mismatch),
}

impl Format {
    /// The answer as data. Plain text has none.
    pub(crate) fn read_answer(&self, text: &str) -> Result<Option<Value>, FormatError> {
        if matches!(self, Self::Text) {
            return Ok(None);
        }
        let data: Value = serde_json::from_str(text)?;
        match self {
            Self::Schema(format) => format.schema.validate(&data)?,
            _ if !data.is_object() => return Err(FormatError::NotAnObject),
            _ => {}
        }
        Ok(Some(data))
    }
}
