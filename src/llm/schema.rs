//! A caller's JSON schema, and the check of an answer against it.

use std::collections::HashMap;
use std::sync::Arc;

use boon::{CompileError, Compiler, Draft, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::{Map, Value};

use crate::json::excerpt;

/// The compiler knows schemas by their address. Nothing is fetched from it.
const ADDRESS: &str = "schema:///caller";
const MAX_ERROR_BYTES: usize = 300;
/// References that double at each level would otherwise make the check of one value take for ever.
const MAX_BRANCHES: u64 = 10_000;
const MAX_INLINED_BYTES: usize = 64 << 10;

/// Keywords whose schemas apply to the same value as the schema that holds them.
const BRANCHES: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// Keywords that hold a schema, or a list of them, for the parts of a value.
const PARTS: [&str; 8] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
];
/// Keywords that hold schemas under names of the caller's choosing.
const NAMED: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

#[derive(Clone, Debug)]
pub(crate) struct Schema(Arc<Value>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidSchema {
    #[error("expected an object")]
    NotAnObject,
    #[error("its references unfold into more than {MAX_BRANCHES} branches, or into themselves")]
    TooManyBranches,
    #[error("it refers to `{0}`; a `$ref` must point inside the schema")]
    OutsideReference(String),
    #[error("{0}")]
    Malformed(String),
}

/// Where and how a value departs from a schema.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Mismatch(String);

impl Schema {
    pub fn new(mut value: Value) -> Self {
        crate::json::restore_integers(&mut value);
        Self(Arc::new(value))
    }

    pub fn value(&self) -> &Value {
        &self.0
    }

    pub fn is_for_object(&self) -> bool {
        self.0["type"] == "object"
    }

    pub fn check(&self) -> Result<(), InvalidSchema> {
        self.compile().map(drop)
    }

    pub fn validate(&self, value: &Value) -> Result<(), Mismatch> {
        let (schemas, index) = self.compile().map_err(|error| Mismatch(error.to_string()))?;
        schemas.validate(value, index).map_err(|error| Mismatch(describe(&error)))
    }

    /// Whether [`Schema::validate`] has to pass over a pattern.
    pub fn has_unchecked_pattern(&self) -> bool {
        let mut found = false;
        visit_subschemas(&mut self.value().clone(), &mut |schema| found |= remove_unchecked_pattern(schema));
        found
    }

    /// The schema with each `$ref` replaced by what it points to. `None` if it is recursive, or grows too large.
    pub fn without_references(&self) -> Option<Value> {
        let mut value = self.value().clone();
        let keywords = value.as_object_mut()?;
        keywords.shift_remove("$defs");
        keywords.shift_remove("definitions");
        let mut allowance = MAX_INLINED_BYTES;
        inline_references(self.value(), &mut value, &mut allowance, 0).then_some(value)
    }

    fn compile(&self) -> Result<(Schemas, SchemaIndex), InvalidSchema> {
        let mut value = self.value().clone();
        // Schemas in use often name no draft, or the wrong one, so each is tried.
        value.as_object_mut().ok_or(InvalidSchema::NotAnObject)?.shift_remove("$schema");
        let mut counted = HashMap::new();
        let mut most_branches = 0;
        visit_subschemas(&mut value, &mut |schema| {
            remove_unchecked_pattern(schema);
            most_branches = most_branches.max(count_branches(self.value(), schema, &mut counted, 0));
        });
        if most_branches > MAX_BRANCHES {
            return Err(InvalidSchema::TooManyBranches);
        }
        compile_as(Draft::V2020_12, &value)
            .or_else(|error| compile_as(Draft::V7, &value).map_err(|_| error))
            .or_else(|error| compile_as(Draft::V4, &value).map_err(|_| error))
    }
}

/// Calls `visit` on a schema and on each schema inside it. A property's name is never taken for a keyword.
pub(crate) fn visit_subschemas(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = schema else {
        return;
    };
    visit(keywords);
    for (keyword, value) in keywords {
        let holds_schemas = BRANCHES.contains(&keyword.as_str()) || PARTS.contains(&keyword.as_str());
        match value {
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|inner| visit_subschemas(inner, visit));
            }
            Value::Array(list) if holds_schemas => list.iter_mut().for_each(|inner| visit_subschemas(inner, visit)),
            inner if holds_schemas => visit_subschemas(inner, visit),
            _ => {}
        }
    }
}

/// Returns whether every reference could be replaced.
fn inline_references(root: &Value, schema: &mut Value, allowance: &mut usize, depth: usize) -> bool {
    const MAX_DEPTH: usize = 12;
    let mut is_done = true;
    visit_subschemas(schema, &mut |keywords| {
        let Some(reference) = keywords.shift_remove("$ref").filter(|_| is_done) else {
            return;
        };
        let target = reference.as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        let mut target = target.cloned().unwrap_or_default();
        *allowance = allowance.saturating_sub(target.to_string().len());
        is_done = depth < MAX_DEPTH && *allowance > 0 && inline_references(root, &mut target, allowance, depth + 1);
        match target {
            Value::Object(inlined) if is_done => {
                for (keyword, value) in inlined {
                    keywords.entry(keyword).or_insert(value);
                }
            }
            _ => is_done = false,
        }
    });
    is_done
}

/// Look-ahead and back-references are valid in a schema, but cannot be matched in bounded time.
fn remove_unchecked_pattern(schema: &mut Map<String, Value>) -> bool {
    use regex_syntax::ast::ErrorKind::{UnsupportedBackreference, UnsupportedLookAround};
    let Some(Value::String(pattern)) = schema.get("pattern") else {
        return false;
    };
    let parsed = regex_syntax::ast::parse::Parser::new().parse(pattern);
    let is_unchecked =
        parsed.is_err_and(|error| matches!(error.kind(), UnsupportedLookAround | UnsupportedBackreference));
    is_unchecked && schema.shift_remove("pattern").is_some()
}

/// How many schemas one value is checked against. `counted` remembers the count behind each reference.
fn count_branches(root: &Value, schema: &Map<String, Value>, counted: &mut HashMap<String, u64>, depth: usize) -> u64 {
    const MAX_DEPTH: usize = 200;
    if depth > MAX_DEPTH {
        return u64::MAX;
    }
    let mut total = 1_u64;
    for value in BRANCHES.iter().filter_map(|keyword| schema.get(*keyword)) {
        let branches = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for branch in branches.iter().filter_map(Value::as_object) {
            total = total.saturating_add(count_branches(root, branch, counted, depth + 1));
        }
    }
    let Some(pointer) = schema.get("$ref").and_then(Value::as_str).and_then(|target| target.strip_prefix('#')) else {
        return total;
    };
    if !counted.contains_key(pointer) {
        // A reference that is met again before its count is known leads back to itself.
        counted.insert(pointer.to_owned(), u64::MAX);
        let target = root.pointer(pointer).and_then(Value::as_object);
        let count = target.map_or(0, |target| count_branches(root, target, counted, depth + 1));
        counted.insert(pointer.to_owned(), count);
    }
    total.saturating_add(counted[pointer])
}

fn compile_as(draft: Draft, schema: &Value) -> Result<(Schemas, SchemaIndex), InvalidSchema> {
    let mut compiler = Compiler::new();
    compiler.set_default_draft(draft);
    // The default loader would read a `file:` reference from this machine's disk.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.add_resource(ADDRESS, schema.clone())?;
    let mut schemas = Schemas::new();
    let index = compiler.compile(ADDRESS, &mut schemas)?;
    Ok((schemas, index))
}

impl From<CompileError> for InvalidSchema {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::ValidationError { src, .. } => Self::Malformed(describe(&src)),
            CompileError::UnsupportedUrlScheme { url } | CompileError::LoadUrlError { url, .. } => {
                Self::OutsideReference(excerpt(&url, MAX_ERROR_BYTES))
            }
            other => Self::Malformed(excerpt(&other.to_string().replace(ADDRESS, ""), MAX_ERROR_BYTES)),
        }
    }
}

/// The innermost of the first causes, which is the one that names a field.
fn describe(mut error: &ValidationError) -> String {
    while let Some(cause) = error.causes.first() {
        error = cause;
    }
    let place = error.instance_location.to_string();
    let text = if place.is_empty() { error.kind.to_string() } else { format!("at {place}, {}", error.kind) };
    excerpt(&text, MAX_ERROR_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_a_schema_is_refused_with_its_cause() {
        let mut doubling = json!({"$ref": "#/$defs/0", "$defs": {"40": {}}});
        for level in 0..40 {
            let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
            doubling["$defs"][level.to_string()] = json!({"allOf": [next, next]});
        }
        for (schema, cause) in [
            (json!("object"), "expected an object"),
            (json!({"type": "objekt"}), "at /type"),
            (json!({"properties": {"a": {"required": "b"}}}), "at /properties/a/required"),
            (json!({"$ref": "#/$defs/missing"}), "#/$defs/missing"),
            (json!({"$ref": "file:///schema.json"}), "must point inside"),
            (json!({"pattern": "("}), "regex"),
            (json!({"$ref": "#"}), "into themselves"),
            (doubling, "more than 10000 branches"),
        ] {
            let error = Schema::new(schema).check().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_schemas_that_generators_write_are_taken() {
        for schema in [
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}),
            json!({"minimum": 0, "exclusiveMinimum": true}),
            json!({"type": "string", "pattern": "^(?!\\.)[a-z.]+$"}),
            json!({"properties": {"children": {"items": {"$ref": "#"}, "minItems": 1.0}}}),
        ] {
            Schema::new(schema).check().unwrap();
        }
    }

    #[test]
    fn a_mismatch_names_its_place() {
        let schema = Schema::new(json!({"properties": {"age": {"type": "integer"}}}));
        assert!(schema.validate(&json!({"age": 3})).is_ok());
        assert_eq!(
            schema.validate(&json!({"age": "3"})).unwrap_err().to_string(),
            "at /age, want integer, but got string"
        );
    }
}
