//! A caller's JSON schema, and the check of an answer against it.

use std::collections::HashMap;
use std::sync::Arc;

use boon::{CompileError, Compiler, Draft, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde::Serialize;
use serde_json::{Map, Value};

use super::schema_cost::{count_branches, has_costly_patterns, is_quick_to_check};
use crate::json::{self, excerpt};

/// The compiler knows schemas by their address. Nothing is fetched from it.
const ADDRESS: &str = "schema:///caller";
const MAX_ERROR_BYTES: usize = 300;
/// References that double at each level would otherwise make the check of one value take for ever.
const MAX_BRANCHES: u64 = 10_000;
const MAX_INLINED_BYTES: usize = 64 << 10;
/// Writing out references adds at most this many times a schema's size, so that many small tools stay small together.
const MAX_GROWTH: usize = 8;

/// Keywords whose schemas apply to the same value as the schema that holds them.
pub(super) const BRANCHES: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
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
const NAMED: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Schema(Arc<Value>);

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum InvalidSchema {
    #[error("expected an object")]
    NotAnObject,
    #[error("its references unfold into more than {MAX_BRANCHES} branches, or into themselves")]
    TooManyBranches,
    #[error("it refers to `{0}`; a `$ref` must point inside the schema, as `#/$defs/name` does")]
    OutsideReference(String),
    #[error("its patterns are too many or too large to check an answer against")]
    CostlyPatterns,
    #[error("{0}")]
    Malformed(String),
}

/// Where and how a value departs from a schema.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Mismatch(String);

impl Schema {
    pub(crate) fn new(mut value: Value) -> Self {
        json::restore_integers(&mut value);
        Self(Arc::new(value))
    }

    /// The schema of a tool's parameters. Providers want to be told both of these, even of a tool that takes nothing.
    pub(crate) fn of_parameters(mut value: Value) -> Self {
        if let Value::Object(keywords) = &mut value {
            let says_no_more = keywords
                .keys()
                .all(|keyword| ["type", "title", "description"].contains(&keyword.as_str()));
            keywords.entry("type").or_insert("object".into());
            if says_no_more {
                keywords.insert("properties".into(), Map::new().into());
            }
        }
        Self::new(value)
    }

    pub(crate) fn value(&self) -> &Value {
        &self.0
    }

    pub(crate) fn is_for_object(&self) -> bool {
        self.0["type"] == "object"
    }

    /// For a schema that answers will be checked against.
    pub(crate) fn check(&self) -> Result<(), InvalidSchema> {
        compile(&self.for_answers()?).map(drop)
    }

    /// For a schema that is only passed on, as a tool's is. Its patterns are the provider's to read.
    pub(crate) fn check_form(&self) -> Result<(), InvalidSchema> {
        let mut value = self.without_draft()?;
        remove_all_patterns(&mut value);
        compile(&value).map(drop)
    }

    pub(crate) fn validate(&self, value: &Value) -> Result<(), Mismatch> {
        let as_mismatch = |error: InvalidSchema| Mismatch(error.to_string());
        let schema = self.for_answers().map_err(as_mismatch)?;
        if !is_quick_to_check(&schema, value) {
            return Err(Mismatch(
                "it is too deep or too large to be checked against so many branches".into(),
            ));
        }
        let (schemas, index) = compile(&schema).map_err(as_mismatch)?;
        schemas
            .validate(value, index)
            .map_err(|error| Mismatch(describe(&error)))
    }

    /// Whether [`Schema::validate`] has to pass over a pattern.
    pub(crate) fn has_unchecked_pattern(&self) -> bool {
        let mut found = false;
        visit_subschemas(&mut self.value().clone(), &mut |schema| {
            found |= remove_unchecked_pattern(schema)
        });
        found
    }

    /// The schema with each `$ref` replaced by what it points to. `None` if it is recursive, or grows too large.
    pub(crate) fn without_references(&self) -> Option<Value> {
        let mut value = self.value().clone();
        let keywords = value.as_object_mut()?;
        keywords.shift_remove("$defs");
        keywords.shift_remove("definitions");
        let mut allowance = MAX_INLINED_BYTES.min(json::text(self.value()).len() * MAX_GROWTH);
        inline_references(self.value(), &mut value, &mut allowance, 0).then_some(value)
    }

    /// Schemas in use often name no draft, or the wrong one, so each is tried.
    fn without_draft(&self) -> Result<Value, InvalidSchema> {
        let mut value = self.value().clone();
        value
            .as_object_mut()
            .ok_or(InvalidSchema::NotAnObject)?
            .shift_remove("$schema");
        Ok(value)
    }

    /// With only references that are plain pointers from the top, since the cost of following others cannot be told.
    fn for_answers(&self) -> Result<Value, InvalidSchema> {
        let mut value = self.without_draft()?;
        let mut counted = HashMap::new();
        let mut most_branches = 0;
        let mut outside = None;
        visit_subschemas(&mut value, &mut |schema| {
            remove_unchecked_pattern(schema);
            schema.retain(|keyword, _| keyword != "$id" && keyword != "id");
            outside = outside.take().or_else(|| unusual_reference(schema));
            most_branches = most_branches.max(count_branches(self.value(), schema, &mut counted, 0));
        });
        match outside {
            Some(reference) => Err(InvalidSchema::OutsideReference(reference)),
            None if most_branches > MAX_BRANCHES => Err(InvalidSchema::TooManyBranches),
            None if has_costly_patterns(&value) => Err(InvalidSchema::CostlyPatterns),
            None => Ok(value),
        }
    }
}

fn unusual_reference(schema: &Map<String, Value>) -> Option<String> {
    let reference = |keyword| schema.get(keyword).and_then(Value::as_str);
    let by_name = reference("$ref").filter(|target| *target != "#" && !target.starts_with("#/"));
    let unusual = by_name.or(reference("$dynamicRef")).or(reference("$recursiveRef"));
    unusual.map(|target| excerpt(target, MAX_ERROR_BYTES))
}

/// Wherever they stand, since a reference can make a schema of any object.
fn remove_all_patterns(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, value| name != "patternProperties" && !(name == "pattern" && value.is_string()));
            fields.values_mut().for_each(remove_all_patterns);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_all_patterns),
        _ => {}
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
        let Some(reference) = keywords.shift_remove("$ref") else {
            return;
        };
        if !is_done {
            return;
        }
        let target = reference
            .as_str()
            .and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        let mut target = target.cloned().unwrap_or_default();
        *allowance = allowance.saturating_sub(target.to_string().len());
        is_done = depth < MAX_DEPTH && *allowance > 0 && inline_references(root, &mut target, allowance, depth + 1);
        match target {
            Value::Object(inlined) if is_done => {
                // An empty `properties` is only there because providers want the keyword.
                keywords
                    .retain(|keyword, value| keyword != "properties" || !value.as_object().is_some_and(Map::is_empty));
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

fn compile(schema: &Value) -> Result<(Schemas, SchemaIndex), InvalidSchema> {
    compile_as(Draft::V2020_12, schema)
        .or_else(|error| compile_as(Draft::V7, schema).map_err(|_| error))
        .or_else(|error| compile_as(Draft::V4, schema).map_err(|_| error))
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
    let text = if place.is_empty() {
        error.kind.to_string()
    } else {
        format!("at {place}, {}", error.kind)
    };
    excerpt(&text, MAX_ERROR_BYTES)
}

#[cfg(test)]
#[path = "schema_tests.rs"]
mod tests;
