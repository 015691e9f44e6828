//! The inputs of the built-in skills as JSON Schema, for callers that see a skill as a tool.
//!
//! A client hands these to its own model, so they keep to the keywords that every provider takes.

use serde_json::{Value, json};

use super::question::Report;
use crate::message::Metadata;
use crate::task::PROMPT_ARGUMENT;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Texts,
    Flag,
    Count,
    Number,
    Object,
    OneOf(&'static [&'static str]),
    SomeOf(&'static [&'static str]),
}

type Field = (&'static str, Kind, &'static str);

const CAPABILITIES: Kind = Kind::SomeOf(&["chat", "vision", "tools", "json_mode", "reasoning"]);

const ROUTING_FIELDS: &[Field] = &[
    (
        PROMPT_ARGUMENT,
        Kind::Text,
        "What to ask. The model sees nothing of your conversation, so give all it needs.",
    ),
    ("system", Kind::Text, "Instructions for the model."),
    (
        "model",
        Kind::Text,
        "A model, as `provider/model` or by its bare name. Leave it out for the router's choice.",
    ),
    (
        "combo",
        Kind::Text,
        "A set of models to choose from, such as `auto` or `auto/cheap`.",
    ),
    ("budget", Kind::Number, "The most that this call may cost, in USD."),
    ("quality", Kind::Number, "From 0, the cheapest model, to 1, the best."),
    ("max_tokens", Kind::Count, "The longest answer, in tokens."),
    ("temperature", Kind::Number, "From 0 to 2."),
    ("top_p", Kind::Number, "From 0 to 1."),
    ("seed", Kind::Count, "For repeatable sampling, where the model has it."),
    ("stop", Kind::Texts, "Texts at which the answer ends."),
    (
        "reasoning_effort",
        Kind::OneOf(&["none", "minimal", "low", "medium", "high", "xhigh", "max"]),
        "How long the model may think.",
    ),
    ("json_mode", Kind::Flag, "Ask for a JSON object."),
    (
        "response_format",
        Kind::Object,
        r#"{"type":"json_schema","json_schema":{"schema":…}} for an answer that is checked against a schema."#,
    ),
    ("tools", Kind::Flag, "Choose only among models that can call tools."),
    ("vision", Kind::Flag, "Choose only among models that can see images."),
    (
        "dry_run",
        Kind::Flag,
        "Only recommend a model. This calls none and costs nothing.",
    ),
    (
        "prompt_length",
        Kind::Count,
        "With `dry_run`, the size in tokens to suppose for the prompt.",
    ),
];

/// Each report lists those that it reads.
const REPORT_FIELDS: &[Field] = &[
    ("provider", Kind::Texts, "Only these providers, such as `anthropic`."),
    (
        "account",
        Kind::Texts,
        "Only these provider tables of the config, where a provider has several.",
    ),
    (
        "model",
        Kind::Texts,
        "Only these models, each in full or by a part of its name.",
    ),
    ("combo", Kind::Text, "Only the models of this combo."),
    (
        "key",
        Kind::Texts,
        "Only these keys, by name or id. Only the operator can name another caller's.",
    ),
    ("team", Kind::Texts, "Only these teams, by name or id."),
    ("tag", Kind::Text, "Only the calls that had this tag."),
    (
        "range",
        Kind::Text,
        "Days in UTC, such as `7d`, `ytd`, `yesterday` or `last month`.",
    ),
    ("from", Kind::Text, "The first day, as YYYY-MM-DD."),
    ("to", Kind::Text, "The last day, as YYYY-MM-DD."),
    (
        "by",
        Kind::SomeOf(&["provider", "model", "key", "team", "tag", "day", "week", "month"]),
        "What a row stands for.",
    ),
    ("order", Kind::OneOf(&["most", "least"]), "Which end comes first."),
    ("top", Kind::Count, "How many rows to give."),
    (
        "queryType",
        Kind::OneOf(&["summary", "ranking", "free_suggestion"]),
        "The kind of report.",
    ),
    ("prompt_length", Kind::Count, "The tokens of a prompt to price."),
    ("max_tokens", Kind::Count, "The tokens of its answer."),
    ("calls", Kind::Count, "How many such calls to price."),
    ("capability", CAPABILITIES, "Only models that have all of these."),
    ("without", CAPABILITIES, "Only models that have none of these."),
    ("min_context", Kind::Count, "The smallest context window, in tokens."),
    ("max_context", Kind::Count, "The largest context window, in tokens."),
    ("min_output", Kind::Count, "The smallest limit on an answer, in tokens."),
    ("max_input_price", Kind::Number, "In USD for a million tokens."),
    ("max_output_price", Kind::Number, "In USD for a million tokens."),
    (
        "exclusive",
        Kind::Flag,
        "Leave out a model whose price is exactly at the limit.",
    ),
    ("free", Kind::Flag, "Only free models."),
    ("configured", Kind::Flag, "Only providers that are configured here."),
    ("ready", Kind::Flag, "Only models that can be called now."),
];

pub(super) fn of_smart_routing() -> Value {
    let mut schema = object(ROUTING_FIELDS.iter().copied());
    schema["required"] = json!([PROMPT_ARGUMENT]);
    schema
}

pub(super) fn of_report(report: Report) -> Value {
    let question = (
        PROMPT_ARGUMENT,
        Kind::Text,
        "A question in English. Any other arguments are laid over it.",
    );
    let measures: &[&str] = match report {
        Report::Discovery => &["price", "input_price", "output_price", "context", "output"],
        Report::Health => &["latency", "errors", "requests"],
        _ => &["requests", "tokens"],
    };
    let measure = ("measure", Kind::OneOf(measures), "What to order by.");
    let fields = REPORT_FIELDS
        .iter()
        .copied()
        .chain([measure])
        .filter(|(name, ..)| report.reads(name));
    object([question].into_iter().chain(fields))
}

fn object(fields: impl Iterator<Item = Field>) -> Value {
    let properties = fields.map(|(name, kind, description)| {
        let mut schema = kind.schema();
        schema["description"] = description.into();
        (name.to_owned(), schema)
    });
    json!({"type": "object", "properties": properties.collect::<Metadata>(), "additionalProperties": false})
}

impl Kind {
    fn schema(self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::Texts => json!({"type": "array", "items": Self::Text.schema()}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Count => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::Object => json!({"type": "object"}),
            Self::OneOf(values) => json!({"type": "string", "enum": values}),
            Self::SomeOf(values) => json!({"type": "array", "items": Self::OneOf(values).schema()}),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::skills::question::Measure;

    const REPORTS: [Report; 4] = [Report::Cost, Report::Discovery, Report::Quota, Report::Health];

    /// The name under which a tool offers `field`, since a model needs only one way to say a thing.
    fn argument_for(field: &str) -> &str {
        match field {
            "providers" => "provider",
            "models" => "model",
            "keys" => "key",
            "teams" => "team",
            "query" => "queryType",
            "capabilities" | "vision" | "tools" | "json_mode" | "reasoning" => "capability",
            same => same,
        }
    }

    #[test]
    fn every_field_that_a_report_reads_is_an_argument_of_its_tool() {
        for report in REPORTS {
            let arguments = &of_report(report)["properties"];
            for field in report.fields() {
                assert!(arguments[argument_for(field)].is_object(), "{report:?} lacks `{field}`");
            }
        }
    }

    #[test]
    fn every_measure_is_offered_by_some_tool() {
        let mut offered = Vec::new();
        for report in REPORTS {
            let measures = &of_report(report)["properties"]["measure"]["enum"];
            offered.extend_from_slice(measures.as_array().unwrap());
        }
        // Serde's error names every variant, each in backticks.
        let error = serde_json::from_value::<Measure>(json!("none"))
            .unwrap_err()
            .to_string();
        let (_, measures) = error.split_once("expected one of ").unwrap();
        for measure in measures.split(", ") {
            assert!(offered.contains(&json!(measure.trim_matches('`'))), "{measure}");
        }
    }
}
