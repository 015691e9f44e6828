//! The body of a request for a chat completion.

use serde::Serialize;
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use super::messages::{Message, messages};
use crate::catalog::{CapName, SeedName, Thinking};
use crate::json;
use crate::llm::{self, Effort, Format, ToolChoice, WithExtra};
use crate::providers::Fitted;
use crate::providers::anthropic::CacheControl;

#[skip_serializing_none]
#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    messages: Vec<WithExtra<'a, Message<'a>>>,
    max_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    stream_options: Option<StreamOptions>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    seed: Option<i64>,
    random_seed: Option<i64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stop: &'a [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WithExtra<'a, Tool<'a>>>,
    tool_choice: Option<Choice<'a>>,
    parallel_tool_calls: Option<bool>,
    /// The answer's format and how hard to think, with the caller's and the config's own fields laid over that.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Reasoning {
    #[serde(rename = "reasoning_effort")]
    Effort(&'static str),
    #[serde(rename = "reasoning")]
    OpenRouter {
        effort: &'static str,
    },
    Thinking {
        r#type: &'static str,
    },
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
    cache_control: Option<CacheControl>,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Function<'a> {
    name: &'a str,
    description: Option<&'a str>,
    parameters: Option<&'a Value>,
    strict: Option<bool>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Choice<'a> {
    Mode(&'static str),
    Named(Tool<'a>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonObject,
    JsonSchema { json_schema: JsonSchema<'a> },
}

#[skip_serializing_none]
#[derive(Serialize)]
struct JsonSchema<'a> {
    name: &'a str,
    description: Option<&'a str>,
    schema: &'a Value,
    strict: Option<bool>,
}

pub(crate) fn body(fitted: &Fitted) -> String {
    let request = &fitted.request;
    let quirks = fitted.quirks();
    let cap_under = |name| (quirks.cap_name == name).then_some(fitted.max_tokens);
    let seed_under = |name| request.sampling.seed.filter(|_| quirks.seed == name);
    let effort = request.effort.filter(|_| !fitted.passed.says_thinking);
    let mut rest =
        Map::from_iter(response_format(&request.format).map(|format| ("response_format".into(), json!(format))));
    rest.extend(json::object(&effort.map(|effort| reasoning(effort, quirks.thinking))));
    json::overlay(&mut rest, &fitted.passed.fields);
    fitted.write(&Body {
        model: &fitted.model,
        stream: true,
        messages: request.messages.iter().flat_map(|message| messages(message, quirks)).collect(),
        max_tokens: cap_under(CapName::MaxTokens),
        max_completion_tokens: cap_under(CapName::MaxCompletionTokens),
        stream_options: quirks.stream_options.then_some(StreamOptions { include_usage: true }),
        temperature: request.sampling.temperature,
        top_p: request.sampling.top_p,
        seed: seed_under(SeedName::Seed),
        random_seed: seed_under(SeedName::RandomSeed),
        stop: &request.sampling.stop,
        tools: request.tools.iter().map(|given| WithExtra(tool(given), &given.extra)).collect(),
        tool_choice: choice(&request.tool_choice),
        parallel_tool_calls: request.parallel_tool_calls,
        rest,
    })
}

fn reasoning(effort: Effort, thinking: Thinking) -> Reasoning {
    match thinking {
        Thinking::OpenRouter => Reasoning::OpenRouter { effort: effort.name() },
        Thinking::Switch => Reasoning::Thinking { r#type: if effort == Effort::None { "disabled" } else { "enabled" } },
        _ => Reasoning::Effort(effort.name()),
    }
}

fn tool(tool: &llm::Tool) -> Tool<'_> {
    let function = Function {
        name: &tool.name,
        description: tool.description.as_deref(),
        parameters: Some(tool.parameters.value()),
        strict: tool.strict,
    };
    Tool { function, cache_control: tool.cache.map(CacheControl::from) }
}

fn choice(choice: &ToolChoice) -> Option<Choice<'_>> {
    Some(match choice {
        ToolChoice::Auto => return None,
        ToolChoice::None => Choice::Mode("none"),
        ToolChoice::Required => Choice::Mode("required"),
        ToolChoice::Named(name) => {
            Choice::Named(Tool { function: Function { name, ..Function::default() }, cache_control: None })
        }
    })
}

fn response_format(format: &Format) -> Option<ResponseFormat<'_>> {
    Some(match format {
        Format::Text => return None,
        Format::JsonObject => ResponseFormat::JsonObject,
        Format::Schema(format) => ResponseFormat::JsonSchema {
            json_schema: JsonSchema {
                name: &format.name,
                description: format.description.as_deref(),
                schema: format.schema.value(),
                strict: format.strict,
            },
        },
    })
}
