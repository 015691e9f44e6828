//! JSON from waypost's own types, whose serialisation cannot fail, and into them from callers' values.

mod exact;
mod fields;
mod long_text;

use serde::Serialize;
use serde::de::{self, Deserialize, Deserializer};
use serde_json::{Map, Value};

pub(crate) use self::exact::{arguments_text, keep_arguments_exact};
pub(crate) use self::fields::Fields;
pub(crate) use self::long_text::long_text;

pub(crate) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// JSON text without the characters that JSON allows in a string but on which some clients split lines.
pub(crate) fn escape_line_breaks(mut text: String) -> String {
    for line_break in ['\u{85}', '\u{2028}', '\u{2029}'] {
        if text.contains(line_break) {
            text = text.replace(line_break, &format!("\\u{:04x}", line_break as u32));
        }
    }
    text
}

/// What `text` counts towards the limit on an answer. A control character takes six bytes as JSON, and an answer made
/// of them would not fit a small function's memory if each counted as one.
pub(crate) fn size_as_answer(text: &str) -> usize {
    let is_long_in_json = |byte: &u8| *byte < b' ' && !matches!(byte, b'\n' | b'\r' | b'\t');
    text.len() + 5 * text.bytes().filter(is_long_in_json).count()
}

/// JSON text in which each escape for half a character has become that for U+FFFD.
pub(crate) fn without_lone_surrogates(text: &[u8]) -> Vec<u8> {
    let mut mended = text.to_vec();
    let unit_at = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < text.len() {
        at += match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                mended[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ if text[at] == b'\\' => 2,
            _ => 1,
        };
    }
    mended
}

/// The fields of a struct.
pub(crate) fn object(value: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

/// Lays `newer` over `fields`. Where both have an object under one name, the two objects are joined in the same way.
pub(crate) fn overlay(fields: &mut Map<String, Value>, newer: &Map<String, Value>) {
    for (name, value) in newer {
        match (fields.get_mut(name), value) {
            (Some(Value::Object(inner)), Value::Object(newer_inner)) => overlay(inner, newer_inner),
            _ => {
                fields.insert(name.clone(), value.clone());
            }
        }
    }
}

/// A field of a caller's JSON that is missing or wrong.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct FieldError {
    /// Such as `params.messages[0].role`.
    pub path: String,
    pub problem: String,
}

impl FieldError {
    pub fn new(path: impl Into<String>, problem: impl ToString) -> Self {
        Self {
            path: path.into(),
            problem: problem.to_string(),
        }
    }

    /// The same error, as seen from the object or the list that holds the field at `parent`.
    pub(crate) fn under(self, parent: &str) -> Self {
        let path = if self.path.is_empty() {
            parent.to_owned()
        } else {
            format!("{parent}.{}", self.path)
        };
        Self { path, ..self }
    }
}

/// Every dialect shows it to the caller as text.
impl From<FieldError> for String {
    fn from(error: FieldError) -> Self {
        error.to_string()
    }
}

/// Reads a caller's JSON value or object. The error names the field, as a path under `root`.
pub(crate) fn parse<'de, T: Deserialize<'de>>(root: &str, value: impl Deserializer<'de>) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => FieldError::new(root, error.inner()),
        index if index.starts_with('[') => FieldError::new(format!("{root}{index}"), error.inner()),
        path => FieldError::new(format!("{root}.{path}"), error.inner()),
    })
}

/// `text`, cut to about `limit` bytes, for a message that quotes it.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    let end = text.floor_char_boundary(limit);
    if end < text.len() {
        format!("{}…", &text[..end])
    } else {
        text.to_owned()
    }
}

/// A count, which a client built on protobuf writes as `100.0`.
pub(crate) fn whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(number) if number.fract() != 0.0 || !(0.0..=u32::MAX.into()).contains(&number) => {
            Err(de::Error::custom("expected a whole number from 0 to 4294967295"))
        }
        number => Ok(number.map(|number| number as u32)),
    }
}

/// Turns `3.0` back into `3` at any depth. A client built on protobuf writes every number as a float.
pub(crate) fn restore_integers(value: &mut Value) {
    /// Past this, a float no longer holds every whole number.
    const MAX_EXACT: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        Value::Number(number) if number.is_f64() => {
            let whole = number
                .as_f64()
                .filter(|number| number.fract() == 0.0 && number.abs() <= MAX_EXACT);
            if let Some(whole) = whole {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// How deep a JSON text goes and about how many values it holds, found without parsing it.
#[derive(Default)]
pub(crate) struct Shape {
    pub depth: usize,
    pub values: usize,
    /// Whether a number has more digits than a float is sure to hold.
    pub has_wide_number: bool,
}

impl Shape {
    pub(crate) fn of(mut bytes: &[u8]) -> Self {
        const MAX_EXACT_DIGITS: usize = 15;
        let mut shape = Self::default();
        let mut depth = 0_usize;
        let mut digits = 0;
        while let Some((byte, rest)) = bytes.split_first() {
            bytes = rest;
            match byte {
                b'"' => bytes = after_string(rest),
                b'[' | b'{' => {
                    depth += 1;
                    shape.depth = shape.depth.max(depth);
                    shape.values += 1;
                }
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' => {
                    shape.values += 1;
                    digits = 0;
                }
                b'0'..=b'9' => {
                    digits += 1;
                    shape.has_wide_number |= digits > MAX_EXACT_DIGITS;
                }
                _ => {}
            }
        }
        shape
    }
}

/// What follows the string whose contents `bytes` start with. A quote after an odd number of backslashes is escaped.
fn after_string(bytes: &[u8]) -> &[u8] {
    let is_closing = |at: &usize| bytes[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
    memchr::memchr_iter(b'"', bytes)
        .find(is_closing)
        .map_or(&[], |at| &bytes[at + 1..])
}

/// About the bytes that `value` takes in memory once parsed, where even a `0` takes a hundred.
pub(crate) fn weight(value: &impl Serialize) -> usize {
    let text = text(value);
    text.len() + 100 * Shape::of(text.as_bytes()).values
}
