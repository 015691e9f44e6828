//! JSON from waypost's own types, whose serialisation cannot fail, and into them from callers' values.

use serde::Serialize;
use serde::de::{Deserialize, Deserializer};
use serde_json::Value;

use crate::message::Metadata;

pub fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The fields of a struct.
pub fn object(value: &impl Serialize) -> Metadata {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => fields,
        _ => Metadata::new(),
    }
}

/// Reads a caller's JSON value or object. The error names the field, as a path under `root`.
pub fn parse<'de, T: Deserialize<'de>>(root: &str, value: impl Deserializer<'de>) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => format!("{root}: {}", error.inner()),
        path => format!("{root}.{path}: {}", error.inner()),
    })
}

/// `text`, cut to about `limit` bytes, for a message that quotes it.
pub fn excerpt(text: &str, limit: usize) -> String {
    match text.floor_char_boundary(limit) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}
