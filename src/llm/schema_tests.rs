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
        (
            json!({"properties": {"a": {"required": "b"}}}),
            "at /properties/a/required",
        ),
        (json!({"$ref": "#/$defs/missing"}), "#/$defs/missing"),
        (json!({"$ref": "file:///schema.json"}), "must point inside"),
        (json!({"pattern": "("}), "regex"),
        (json!({"$ref": "#"}), "into themselves"),
        (
            json!({"$ref": "#a", "$defs": {"a": {"$anchor": "a"}}}),
            "must point inside",
        ),
        (
            json!({"$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}}),
            "must point inside",
        ),
        (json!({"dependentSchemas": {"a": {"$ref": "#"}}}), "into themselves"),
        (
            json!({"allOf": vec![json!({"pattern": "\\p{L}{60}"}); 50]}),
            "patterns are too many",
        ),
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
        json!({"$id": "https://example.com/a", "properties": {"b": {"$id": "#/properties/b"}}}),
        json!({"pattern": "^[\\w.+-]{1,64}@[\\w.-]{1,255}$"}),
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

#[test]
fn a_check_that_would_double_at_each_level_of_the_answer_is_not_begun() {
    let branch = json!({"items": {"$ref": "#"}});
    let schema = Schema::new(json!({"oneOf": [branch, branch]}));
    let deep = (0..60).fold(json!([]), |inner, _| json!([inner]));
    assert!(schema.validate(&deep).unwrap_err().to_string().contains("too deep"));
}

#[test]
fn a_long_answer_and_a_recursive_one_are_checked() {
    let node = json!({"properties": {"name": {"pattern": "^[a-z]+$"}, "children": {"items": {"$ref": "#"}}}});
    let deep = (0..30).fold(json!({"name": "leaf"}), |inner, _| json!({"children": [inner]}));
    let long = json!({"children": vec![json!({"name": "leaf"}); 10_000]});
    for value in [deep, long] {
        Schema::new(node.clone()).validate(&value).unwrap();
    }
}

#[test]
fn a_tools_patterns_are_not_compiled() {
    Schema::new(json!({"allOf": vec![json!({"pattern": "\\p{L}{6000}"}); 50]}))
        .check_form()
        .unwrap();
}

#[test]
fn references_are_written_out_only_in_proportion_to_their_schema() {
    let used =
        |times| json!({"allOf": vec![json!({"$ref": "#/$defs/a"}); times], "$defs": {"a": {"title": "a".repeat(999)}}});
    assert!(Schema::new(used(5)).without_references().is_some());
    assert!(Schema::new(used(50)).without_references().is_none());
}
