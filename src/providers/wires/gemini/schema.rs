//! Gemini's own form of a schema, which refuses every keyword that it does not know.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::llm::{Adjustments, Format, Request, Schema, visit_subschemas};

const TAKEN: [&str; 20] = [
    "type",
    "format",
    "title",
    "description",
    "nullable",
    "enum",
    "items",
    "minItems",
    "maxItems",
    "properties",
    "required",
    "minProperties",
    "maxProperties",
    "minLength",
    "maxLength",
    "pattern",
    "anyOf",
    "default",
    "minimum",
    "maximum",
];
const FORMATS: [&str; 6] = ["date-time", "enum", "float", "double", "int32", "int64"];
/// These set no limit on what a model writes, so their loss is not worth listing.
const HARMLESS: [&str; 5] = ["$schema", "$id", "$comment", "examples", "additionalProperties"];

pub(super) enum GeminiSchema {
    /// In Gemini's own form, with the keywords that it lost.
    Own(Value, IndexSet<String>),
    /// Plain JSON Schema, which goes in a field of its own. It is used for what the other form cannot say:
    /// recursion, tuples, and values or objects of any shape.
    Json(Value),
}

impl GeminiSchema {
    pub(crate) fn of(schema: &Schema) -> Self {
        Self::own(schema).unwrap_or_else(|| {
            let mut value = schema.value().clone();
            visit_subschemas(&mut value, &mut |keywords| drop(keywords.shift_remove("$schema")));
            Self::Json(value)
        })
    }

    fn own(schema: &Schema) -> Option<Self> {
        let mut value = schema.without_references()?;
        let mut lost = IndexSet::new();
        let mut can_be_said = true;
        visit_subschemas(&mut value, &mut |keywords| {
            reword(keywords);
            can_be_said &= has_a_known_shape(keywords);
            keywords.retain(|keyword, value| {
                let is_taken = is_taken(keyword, value);
                if !is_taken && !HARMLESS.contains(&keyword.as_str()) {
                    lost.insert(keyword.clone());
                }
                is_taken
            });
        });
        can_be_said.then_some(Self::Own(value, lost))
    }
}

pub(super) fn note_lost_keywords(request: &Request, adjustments: &mut Adjustments) {
    let mut note = |option: &str, schemas: Vec<&Schema>| {
        let lost = schemas.into_iter().flat_map(|schema| match GeminiSchema::of(schema) {
            GeminiSchema::Own(_, lost) => lost,
            GeminiSchema::Json(_) => IndexSet::new(),
        });
        let lost = Vec::from_iter(lost.collect::<IndexSet<_>>()).join(", ");
        if !lost.is_empty() {
            let lost = crate::json::excerpt(&lost, 200);
            adjustments.note(
                option,
                format!("schema keywords that the model does not take are left out: {lost}"),
            );
        }
    };
    note("tools", request.tools.iter().map(|tool| &tool.parameters).collect());
    if let Format::Schema(format) = &request.format {
        note("response_format", vec![&format.schema]);
    }
}

/// Says in Gemini's words what it has no keyword for.
fn reword(keywords: &mut Map<String, Value>) {
    if let Some(branches) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".into(), branches);
    }
    if let Some(only) = keywords.shift_remove("const") {
        keywords.insert("enum".into(), vec![only].into());
    }
    let mut is_nullable = false;
    for keyword in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = keywords.get_mut(keyword) {
            let before = choices.len();
            let is_null = |choice: &Value| match keyword {
                "type" => choice == "null",
                "enum" => choice.is_null(),
                _ => choice["type"] == "null",
            };
            choices.retain(|choice| !is_null(choice));
            is_nullable |= choices.len() < before;
        }
    }
    if is_nullable {
        keywords.insert("nullable".into(), true.into());
    }
    if let Some(Value::Array(types)) = keywords.get("type")
        && let [only] = types.as_slice()
    {
        keywords.insert("type".into(), only.clone());
    }
    for keyword in ["anyOf", "allOf"] {
        if let Some([Value::Object(only)]) = keywords.get(keyword).and_then(Value::as_array).map(Vec::as_slice) {
            let only = only.clone();
            keywords.shift_remove(keyword);
            for (name, value) in only {
                keywords.entry(name).or_insert(value);
            }
            reword(keywords);
        }
    }
    if keywords.get("enum").is_some_and(is_list_of_text) {
        keywords.entry("type").or_insert("string".into());
    }
    let known: Vec<_> = keywords
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys)
        .cloned()
        .collect();
    if let Some(Value::Array(required)) = keywords.get_mut("required") {
        required.retain(|name| known.iter().any(|known| name == known));
    }
}

fn has_a_known_shape(keywords: &Map<String, Value>) -> bool {
    let properties = keywords.get("properties").and_then(Value::as_object);
    let has_properties = properties.is_some_and(|fields| !fields.is_empty() && fields.values().all(Value::is_object));
    match keywords.get("type") {
        _ if keywords.contains_key("allOf") || keywords.contains_key("prefixItems") => false,
        Some(name) if name == "object" => has_properties,
        Some(name) if name == "array" => keywords.get("items").is_some_and(Value::is_object),
        Some(name) => name.is_string(),
        None => keywords.contains_key("anyOf"),
    }
}

fn is_taken(keyword: &str, value: &Value) -> bool {
    match keyword {
        "format" => value.as_str().is_some_and(|format| FORMATS.contains(&format)),
        "enum" => is_list_of_text(value),
        _ => TAKEN.contains(&keyword),
    }
}

fn is_list_of_text(value: &Value) -> bool {
    let is_text = |item: &Value| item.as_str().is_some_and(|text| !text.is_empty());
    value.as_array().is_some_and(|items| items.iter().all(is_text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of_property(property: Value) -> GeminiSchema {
        let schema = json!({"type": "object", "properties": {"p": property}, "$defs": {"n": {"type": "number"}}});
        GeminiSchema::of(&Schema::new(schema))
    }

    #[test]
    fn a_schema_is_said_in_the_keywords_that_gemini_takes() {
        let list = json!({"type": "array", "items": {"type": "string"}});
        let named_like_a_keyword = json!({"type": "object", "properties": {"uniqueItems": {"type": "boolean"}}});
        for (given, expected) in [
            (
                json!({"type": "array", "items": {"type": "string", "$schema": "x"}, "uniqueItems": true}),
                list,
            ),
            (named_like_a_keyword.clone(), named_like_a_keyword),
            (
                json!({"type": ["string", "null"], "format": "uri"}),
                json!({"type": "string", "nullable": true}),
            ),
            (
                json!({"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}]}),
                json!({"type": "number", "nullable": true}),
            ),
            (json!({"const": "a"}), json!({"type": "string", "enum": ["a"]})),
            (json!({"type": "integer", "enum": [1, 2]}), json!({"type": "integer"})),
        ] {
            let GeminiSchema::Own(schema, _) = of_property(given.clone()) else {
                panic!("{given}")
            };
            assert_eq!(schema, json!({"type": "object", "properties": {"p": expected}}));
        }
    }

    #[test]
    fn what_that_form_cannot_say_stays_json_schema() {
        for given in [
            json!({"$ref": "#"}),
            json!({"type": "object"}),
            json!({"type": "array"}),
            json!({}),
            json!(true),
        ] {
            assert!(matches!(of_property(given.clone()), GeminiSchema::Json(_)), "{given}");
        }
    }
}
