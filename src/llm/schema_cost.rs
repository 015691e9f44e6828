//! What it would cost to check a value against a schema. One thread serves many callers and the validator cannot be
//! interrupted, so the work is counted, from above, before it is begun.

use std::collections::HashMap;

use regex_syntax::ast::{Ast, RepetitionKind, RepetitionRange, parse::Parser};
use serde_json::{Map, Value};

use super::schema::BRANCHES;

/// A step is one value checked against one schema. Each may leave an error in memory.
const MAX_STEPS: u64 = 250_000;
/// The validator recurses, on the thread's own stack.
const MAX_NESTING: usize = 200;
/// Of all the patterns in a schema. A pattern's weight is about the number of states that it compiles to.
const MAX_PATTERN_WEIGHT: u64 = 100_000;
const UNICODE_CLASS_WEIGHT: u64 = 700;
/// So many bytes of text, each tried against one state of a pattern, take about as long as a step.
const MATCHES_PER_STEP: u64 = 1_000;

const FOR_ITEMS: [&str; 5] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
];
const FOR_ANY_PROPERTY: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];

/// How many schemas one value is checked against. `counted` remembers the count behind each reference.
pub(super) fn count_branches(
    root: &Value,
    schema: &Map<String, Value>,
    counted: &mut HashMap<String, u64>,
    depth: usize,
) -> u64 {
    const MAX_DEPTH: usize = 200;
    if depth > MAX_DEPTH {
        return u64::MAX;
    }
    let mut total = 1_u64;
    for branch in branches(schema).filter_map(Value::as_object) {
        total = total.saturating_add(count_branches(root, branch, counted, depth + 1));
    }
    let Some(pointer) = schema
        .get("$ref")
        .and_then(Value::as_str)
        .and_then(|target| target.strip_prefix('#'))
    else {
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

/// The schemas that apply to the same value as `schema` does.
fn branches(schema: &Map<String, Value>) -> impl Iterator<Item = &Value> {
    let combined = BRANCHES.iter().filter_map(|keyword| schema.get(*keyword));
    let combined = combined.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let dependent = ["dependentSchemas", "dependencies"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword));
    combined.chain(dependent.filter_map(Value::as_object).flat_map(Map::values))
}

pub(super) fn has_costly_patterns(schema: &Value) -> bool {
    total_weight(schema) > MAX_PATTERN_WEIGHT
}

/// Of the patterns at any place, since a reference can make a schema of any object.
fn total_weight(value: &Value) -> u64 {
    match value {
        Value::Object(fields) => {
            let inner = fields.values().map(total_weight);
            patterns(fields).map(weight).chain(inner).fold(0, u64::saturating_add)
        }
        Value::Array(items) => items.iter().map(total_weight).fold(0, u64::saturating_add),
        _ => 0,
    }
}

fn patterns(schema: &Map<String, Value>) -> impl Iterator<Item = &str> {
    let of_names = schema
        .get("patternProperties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys);
    schema
        .get("pattern")
        .and_then(Value::as_str)
        .into_iter()
        .chain(of_names.map(String::as_str))
}

fn weight(pattern: &str) -> u64 {
    /// Even the shortest pattern takes a while to compile.
    const LEAST: u64 = 100;
    // The validator parses a pattern once more for each escape that it translates.
    let parsing = (pattern.len() * (1 + pattern.matches('\\').count() / 8)) as u64;
    // What cannot be parsed here may yet be mended by the validator, so it is taken to be large.
    let states = Parser::new()
        .parse(pattern)
        .map_or(MAX_PATTERN_WEIGHT / 2, |tree| states(&tree, pattern));
    states.saturating_add(parsing + LEAST)
}

fn states(tree: &Ast, pattern: &str) -> u64 {
    let sum = |parts: &[Ast]| {
        parts
            .iter()
            .map(|part| states(part, pattern))
            .fold(1, u64::saturating_add)
    };
    match tree {
        Ast::Concat(concat) => sum(&concat.asts),
        Ast::Alternation(alternation) => sum(&alternation.asts),
        Ast::Group(group) => states(&group.ast, pattern),
        Ast::Repetition(repetition) => {
            let times = match repetition.op.kind {
                RepetitionKind::Range(
                    RepetitionRange::Exactly(most) | RepetitionRange::AtLeast(most) | RepetitionRange::Bounded(_, most),
                ) => most.max(1),
                _ => 1,
            };
            states(&repetition.ast, pattern).saturating_mul(times.into())
        }
        leaf => {
            let text = &pattern[leaf.span().start.offset..leaf.span().end.offset];
            let unicode_classes = text.matches("\\p").count() + text.matches("\\P").count();
            text.len() as u64 + unicode_classes as u64 * UNICODE_CLASS_WEIGHT
        }
    }
}

pub(super) fn is_quick_to_check(schema: &Value, value: &Value) -> bool {
    let mut walk = Walk {
        root: schema,
        steps_left: MAX_STEPS,
        weights: HashMap::new(),
    };
    walk.visit(schema, value, 0).is_some()
}

/// Goes wherever the validator might. Each method gives `None` once that is too far.
struct Walk<'a> {
    root: &'a Value,
    steps_left: u64,
    weights: HashMap<&'a str, u64>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, value: &Value, depth: usize) -> Option<()> {
        self.spend(1)?;
        let Value::Object(keywords) = schema else {
            return Some(());
        };
        let moves_references = ["$id", "id", "$dynamicRef", "$recursiveRef"]
            .iter()
            .any(|key| schema[key].is_string());
        if depth > MAX_NESTING || moves_references {
            return None;
        }
        let listed = ["enum", "required"]
            .iter()
            .filter_map(|keyword| schema[keyword].as_array())
            .map(Vec::len);
        self.spend(listed.sum::<usize>() as u64 / 64)?;
        if let Some(reference) = schema["$ref"].as_str() {
            self.visit(self.resolve(reference)?, value, depth + 1)?;
        }
        for branch in branches(keywords) {
            self.visit(branch, value, depth + 1)?;
        }
        match value {
            Value::Object(fields) => self.visit_fields(keywords, fields, depth + 1),
            Value::Array(items) => self.visit_items(schema, items, depth + 1),
            Value::String(text) => self.spend_on_text(keywords, text),
            _ => Some(()),
        }
    }

    fn visit_fields(
        &mut self,
        schema: &'a Map<String, Value>,
        fields: &Map<String, Value>,
        depth: usize,
    ) -> Option<()> {
        self.spend(fields.len() as u64 / 16)?;
        for (name, field) in fields {
            let named = schema.get("properties").and_then(|properties| properties.get(name));
            let for_others = if named.is_none() {
                FOR_ANY_PROPERTY.as_slice()
            } else {
                &[]
            };
            let for_others = for_others.iter().filter_map(|key| schema.get(*key));
            let by_pattern = schema
                .get("patternProperties")
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(Map::values);
            for inner in named.into_iter().chain(for_others).chain(by_pattern) {
                self.visit(inner, field, depth)?;
            }
            self.spend_on_text(schema, name)?;
            if let Some(for_names) = schema.get("propertyNames") {
                self.visit(for_names, &name.as_str().into(), depth)?;
            }
        }
        Some(())
    }

    fn visit_items(&mut self, schema: &'a Value, items: &[Value], depth: usize) -> Option<()> {
        self.spend(items.len() as u64 / 16)?;
        for inner in FOR_ITEMS.iter().filter_map(|keyword| schema.get(keyword)) {
            for (place, item) in items.iter().enumerate() {
                let for_item = if inner.is_array() { &inner[place] } else { inner };
                self.visit(for_item, item, depth)?;
            }
        }
        Some(())
    }

    fn spend_on_text(&mut self, schema: &'a Map<String, Value>, text: &str) -> Option<()> {
        let weights = patterns(schema).map(|pattern| *self.weights.entry(pattern).or_insert_with(|| weight(pattern)));
        let states = weights.fold(1, u64::saturating_add);
        self.spend(states.saturating_mul(text.len() as u64) / MATCHES_PER_STEP)
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        // The pointer may be percent-encoded. The decoder is that of forms, whose own marks are escaped first.
        let escaped = reference
            .strip_prefix('#')?
            .replace('+', "%2B")
            .replace('&', "%26")
            .replace('=', "%3D");
        let pointer = url::form_urlencoded::parse(escaped.as_bytes())
            .next()
            .map(|(decoded, _)| decoded);
        self.root.pointer(&pointer.unwrap_or_default())
    }

    fn spend(&mut self, steps: u64) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }
}
