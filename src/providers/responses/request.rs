//! The body of a request for a response.

use serde::Serialize;
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::input::{Item, items};
use crate::catalog::Quirks;
use crate::json;
use crate::llm::{self, Effort, Format, ToolChoice, WithExtra};
use crate::providers::Fitted;

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    input: Vec<WithExtra<'a, Item<'a>>>,
    max_output_tokens: u64,
    temperature: Option<f64>,
    top_p: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WithExtra<'a, Tool<'a>>>,
    tool_choice: Option<Choice<'a>>,
    parallel_tool_calls: Option<bool>,
    /// A model that does not reason refuses it.
    include: Option<[&'static str; 1]>,
    /// [`Options`], with the caller's and the config's own fields laid over them.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Options<'a> {
    text: Option<Text<'a>>,
    reasoning: Option<Reasoning>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Reasoning {
    effort: &'static str,
    summary: Option<&'static str>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: Option<&'a str>,
    parameters: &'a Value,
    /// Without it this API makes the schema strict by itself, and every optional parameter becomes required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Choice<'a> {
    Mode(&'static str),
    Named { r#type: &'static str, name: &'a str },
}

#[derive(Serialize)]
struct Text<'a> {
    format: TextFormat<'a>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TextFormat<'a> {
    JsonObject,
    JsonSchema { name: &'a str, description: Option<&'a str>, schema: &'a Value, strict: bool },
}

pub(crate) fn body(fitted: &Fitted) -> String {
    let request = &fitted.request;
    let quirks = fitted.quirks();
    let effort = request.effort.filter(|_| !fitted.passed.says_thinking);
    let mut rest = json::object(&Options {
        text: text_format(&request.format).map(|format| Text { format }),
        reasoning: effort.map(|effort| reasoning(effort, quirks)),
    });
    json::overlay(&mut rest, &fitted.passed.fields);
    fitted.write(&Body {
        model: &fitted.model,
        stream: true,
        store: false,
        input: request.messages.iter().flat_map(items).collect(),
        max_output_tokens: fitted.max_tokens,
        temperature: request.sampling.temperature,
        top_p: request.sampling.top_p,
        tools: request.tools.iter().map(|given| WithExtra(tool(given), &given.extra)).collect(),
        tool_choice: choice(&request.tool_choice),
        parallel_tool_calls: request.parallel_tool_calls,
        include: fitted.reasons.then_some(["reasoning.encrypted_content"]),
        rest,
    })
}

fn reasoning(effort: Effort, quirks: &Quirks) -> Reasoning {
    let wants_summary = effort > Effort::None && quirks.reasoning_summary;
    Reasoning { effort: effort.name(), summary: wants_summary.then_some("auto") }
}

fn tool(tool: &llm::Tool) -> Tool<'_> {
    Tool {
        name: &tool.name,
        description: tool.description.as_deref(),
        parameters: tool.parameters.value(),
        strict: tool.strict.unwrap_or(false),
    }
}

fn choice(choice: &ToolChoice) -> Option<Choice<'_>> {
    match choice {
        ToolChoice::Auto => None,
        ToolChoice::None => Some(Choice::Mode("none")),
        ToolChoice::Required => Some(Choice::Mode("required")),
        ToolChoice::Named(name) => Some(Choice::Named { r#type: "function", name }),
    }
}

fn text_format(format: &Format) -> Option<TextFormat<'_>> {
    match format {
        Format::Text => None,
        Format::JsonObject => Some(TextFormat::JsonObject),
        Format::Schema(format) => Some(TextFormat::JsonSchema {
            name: &format.name,
            description: format.description.as_deref(),
            schema: format.schema.value(),
            strict: format.strict.unwrap_or(false),
        }),
    }
}
