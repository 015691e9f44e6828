//! The options that all three doors have in common, though each has its own names for them.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::Fields;
use crate::json::{self, FieldError};
use crate::llm::{Extra, Format, Schema, SchemaFormat, Tool, ToolChoice};

pub(super) fn model(body: &mut Fields) -> Result<String, FieldError> {
    let name: String = body.required("model")?;
    match name.trim() {
        "" => Err(FieldError::new("model", "expected a combo such as `auto`, or a model such as `provider/model`")),
        name => Ok(name.to_owned()),
    }
}

pub(super) fn cap(body: &mut Fields, name: &str) -> Result<Option<u64>, FieldError> {
    match json::whole(body.take(name)).map_err(|error| FieldError::new(name, error))? {
        Some(0) => Err(FieldError::new(name, "expected 1 or more")),
        cap => Ok(cap.map(u64::from)),
    }
}

pub(super) fn number(body: &mut Fields, name: &str, range: RangeInclusive<f64>) -> Result<Option<f64>, FieldError> {
    let number = body.optional(name)?;
    if number.is_some_and(|number| !range.contains(&number)) {
        return Err(FieldError::new(name, format!("expected a number from {} to {}", range.start(), range.end())));
    }
    Ok(number)
}

pub(super) fn stop(body: &mut Fields, name: &str) -> Result<Vec<String>, FieldError> {
    let mut sequences: Vec<String> = match body.take_text(name) {
        Some(one) => vec![one],
        None => body.optional(name)?.unwrap_or_default(),
    };
    // An empty sequence stops nothing, and some providers refuse it.
    sequences.retain(|sequence| !sequence.is_empty());
    Ok(sequences)
}

/// A function whose schema is in the field `parameters_name`.
pub(super) fn tool(function: &mut Fields, parameters_name: &str) -> Result<Tool, FieldError> {
    let parameters = match function.take(parameters_name) {
        Value::Null => json!({}),
        given => given,
    };
    Ok(Tool {
        name: function.required("name")?,
        description: function.optional("description")?,
        parameters: Schema::of_parameters(parameters),
        strict: function.optional("strict")?,
        cache: None,
        extra: Extra::default(),
    })
}

/// A format of the type `kind`, whose schema, if it has one, is among `fields`.
pub(super) fn format(kind: &str, fields: &mut Fields) -> Result<Format, FieldError> {
    match kind {
        "" | "text" => Ok(Format::Text),
        "json_object" => Ok(Format::JsonObject),
        "json_schema" => {
            let schema = Schema::new(fields.required("schema")?);
            schema.check().map_err(|error| FieldError::new("schema", format!("not a JSON schema: {error}")))?;
            Ok(Format::Schema(SchemaFormat {
                name: SchemaFormat::label(fields.optional("name")?),
                description: fields.optional("description")?,
                schema,
                strict: fields.optional("strict")?,
            }))
        }
        _ => Err(FieldError::new("type", "expected `text`, `json_object` or `json_schema`")),
    }
}

/// Refuses a field that waypost cannot honour, and without which the answer would not be the one that was asked for.
pub(super) fn refuse(body: &mut Fields, name: &str, reason: &str) -> Result<(), FieldError> {
    match body.take(name) {
        Value::Null | Value::Bool(false) => Ok(()),
        _ => Err(FieldError::new(name, reason)),
    }
}

/// OpenAI's `tool_choice`, which is either a `mode` or the `name` of a tool.
pub(super) fn tool_choice(mode: &Value, name: &Value) -> Result<ToolChoice, FieldError> {
    match (mode.as_str(), name.as_str()) {
        (_, Some(name)) => Ok(ToolChoice::Named(name.into())),
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(ToolChoice::None),
        (Some("required" | "any"), _) => Ok(ToolChoice::Required),
        _ if mode.is_null() => Ok(ToolChoice::Auto),
        _ => Err(FieldError::new("tool_choice", "expected `auto`, `none`, `required` or a function in `tools`")),
    }
}
