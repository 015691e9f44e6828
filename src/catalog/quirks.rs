//! How a model departs from its wire. The departures are data in `catalog/quirks.toml`, and a config can add its own.

use std::sync::LazyLock;

use serde::Deserialize;
use toml::Table;

use crate::llm::{Effort, Wire};

const DATA: &str = include_str!("../../catalog/quirks.toml");

/// A test reads the same data, so a fault in it cannot reach a release.
static RULES: LazyLock<Rules> = LazyLock::new(|| toml::from_str(DATA).unwrap_or_default());

/// `docs/configuration.md` describes each of these.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Quirks {
    pub api: Api,
    /// What the provider calls the model, if not by the model's own name.
    pub deployment: Option<String>,
    pub cap_name: CapName,
    pub stream_options: bool,
    pub temperature: bool,
    pub max_temperature: f64,
    pub top_p: bool,
    pub top_p_with_temperature: bool,
    pub sampling_with_thinking: bool,
    pub max_stops: usize,
    pub seed: SeedName,

    pub thinking: Thinking,
    pub efforts: Vec<Effort>,
    pub effort_with_tools: bool,
    pub adaptive_thinking: bool,
    pub reasoning_summary: bool,
    pub replays_reasoning: bool,
    pub needs_call_signatures: bool,
    pub think_tags: bool,

    pub schema: SchemaSupport,
    pub json_with_tools: bool,
    pub forced_tool: bool,
    pub parallel_tool_calls: bool,
    pub call_ids: CallIds,
    pub max_call_id: usize,
    pub result_status: bool,

    pub system: SystemPlace,
    pub starts_with_user: bool,
    pub prefill: bool,
    pub user_after_tool: bool,

    pub files_in_results: bool,
    /// `None` takes a model that sees images to read PDFs too.
    pub pdf: Option<bool>,
    pub pdf_urls: bool,
    pub image_urls: bool,
    pub refused_media: Vec<String>,
    pub image_tokens: u64,

    /// `None` sends them only to a Bedrock model that has a price for its cache.
    pub cache_marks: Option<bool>,
    pub tool_cache_marks: bool,

    pub reasoning_apart: bool,
    pub finish_reason: bool,
    pub unknown_fields: bool,
    pub body: serde_json::Map<String, serde_json::Value>,
}

/// Which of OpenAI's two APIs a model is called with. A proxy may speak only chat completions, so the catalog moves
/// just the requests that those refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Api {
    Chat,
    Responses,
    /// For a model that reasons unless it is told not to.
    ResponsesForTools,
    /// For a model that reasons only when it is told to.
    ResponsesForToolsWithEffort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CapName {
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SeedName {
    Seed,
    RandomSeed,
    None,
}

/// How a model is told to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Thinking {
    /// `reasoning_effort`.
    Effort,
    /// `reasoning.effort`.
    OpenRouter,
    /// On or off.
    Switch,
    /// A number of tokens.
    Budget,
    /// Claude decides how much, within an effort.
    Adaptive,
    /// Gemini's `thinkingLevel`.
    Level,
    /// Amazon's `reasoningConfig`.
    Nova,
    /// It cannot be told.
    Fixed,
}

/// How a model is held to a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SchemaSupport {
    Native,
    /// It is given a tool whose parameters are the schema.
    Tool,
    /// It has a JSON mode, and reads the schema in its prompt.
    JsonObject,
    /// It reads the schema in its prompt.
    Prompt,
    /// It is left out of requests that have a schema.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CallIds {
    Any,
    /// Letters, digits, `_` and `-`.
    Plain,
    /// Exactly nine letters or digits.
    Nine,
    /// Gemini's calls and results go without, and are paired by their order.
    None,
}

/// Where a system message may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SystemPlace {
    Anywhere,
    First,
    None,
}

impl Default for Quirks {
    /// A server that copies OpenAI's chat completions.
    fn default() -> Self {
        Self {
            api: Api::Chat,
            deployment: None,
            cap_name: CapName::MaxTokens,
            stream_options: true,
            temperature: true,
            max_temperature: 2.0,
            top_p: true,
            top_p_with_temperature: true,
            sampling_with_thinking: true,
            max_stops: 4,
            seed: SeedName::Seed,
            thinking: Thinking::Effort,
            efforts: vec![Effort::Low, Effort::Medium, Effort::High],
            effort_with_tools: true,
            adaptive_thinking: true,
            reasoning_summary: true,
            replays_reasoning: false,
            needs_call_signatures: false,
            think_tags: true,
            schema: SchemaSupport::Native,
            json_with_tools: true,
            forced_tool: true,
            parallel_tool_calls: true,
            call_ids: CallIds::Any,
            max_call_id: 256,
            result_status: true,
            system: SystemPlace::Anywhere,
            starts_with_user: false,
            prefill: true,
            user_after_tool: true,
            files_in_results: false,
            pdf: None,
            pdf_urls: false,
            image_urls: true,
            refused_media: Vec::new(),
            image_tokens: 16_384,
            cache_marks: None,
            tool_cache_marks: true,
            reasoning_apart: false,
            finish_reason: true,
            unknown_fields: true,
            body: serde_json::Map::new(),
        }
    }
}

/// What rules choose by.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub wire: Wire,
    pub catalog_id: Option<&'a str>,
    pub model: &'a str,
    pub reasons: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    rule: Vec<Rule>,
}

/// A list that is empty matches anything.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    wires: Vec<Wire>,
    providers: Vec<String>,
    models: Vec<String>,
    reasoning: Option<bool>,
    quirks: Table,
}

impl Quirks {
    /// The catalog's rules for `subject`, with each of `overrides` laid over them in turn.
    pub fn of<'a>(subject: Subject, overrides: impl IntoIterator<Item = &'a Table>) -> Self {
        let model = subject.model.to_lowercase();
        let subject = Subject { model: &model, ..subject };
        let mut merged = Table::new();
        for rule in RULES.rule.iter().filter(|rule| rule.applies_to(subject)) {
            merged.extend(rule.quirks.clone());
        }
        for table in overrides {
            merged.extend(table.clone());
        }
        // Each table was read alone before it got here, and no field depends on another.
        Self::read(merged).unwrap_or_default()
    }

    pub fn read(table: Table) -> Result<Self, toml::de::Error> {
        table.try_into()
    }
}

impl Rule {
    fn applies_to(&self, subject: Subject) -> bool {
        let is_provider = |pattern: &String| subject.catalog_id.is_some_and(|id| matches(pattern, id));
        let is_model = |pattern: &String| matches(pattern, subject.model);
        (self.wires.is_empty() || self.wires.contains(&subject.wire))
            && (self.providers.is_empty() || self.providers.iter().any(is_provider))
            && (self.models.is_empty() || self.models.iter().any(is_model))
            && self.reasoning.is_none_or(|reasoning| reasoning == subject.reasons)
    }
}

/// In `pattern`, a `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest_of_pattern)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let Some(rest) = name.strip_prefix(start) else {
        return false;
    };
    (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|tail| matches(rest_of_pattern, tail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_can_be_read() {
        let rules: Rules = toml::from_str(DATA).unwrap();
        assert!(!rules.rule.is_empty());
        for rule in rules.rule {
            Quirks::read(rule.quirks).unwrap();
        }
    }

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name, expected) in [
            ("o3", "o3", true),
            ("o3", "o3-mini", false),
            ("o3*", "o3", true),
            ("*claude*-4-5*", "us.anthropic.claude-haiku-4-5-v1", true),
            ("*claude*-4-5", "claude-haiku-4-5-v1", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }
}
