//! The options in a task's metadata that go to the model, under OpenAI's names.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::{self, FieldError};
use crate::llm::{Adjustments, Effort, Extra, Format, Request, Schema, SchemaFormat, Tool, ToolChoice};
use crate::message::{CacheControl, Message, Role, read_content, read_messages};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ModelOptions {
    /// A list of definitions. `true` only asks for a model that can call tools.
    tools: Value,
    tool_choice: Value,
    parallel_tool_calls: Option<bool>,
    response_format: Option<ResponseFormat>,
    reasoning_effort: Option<Effort>,
    stop: Option<Stop>,
    top_p: Option<f64>,
    seed: Value,
    /// Text, or a list of parts.
    system: Value,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text or a list of texts")]
enum Stop {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat {
    Text,
    JsonObject,
    JsonSchema { json_schema: JsonSchema },
}

#[derive(Deserialize)]
struct JsonSchema {
    name: Option<String>,
    description: Option<String>,
    schema: Value,
    strict: Option<bool>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    description: Option<String>,
    #[serde(alias = "input_schema", alias = "inputSchema")]
    parameters: Option<Value>,
    strict: Option<bool>,
}

impl ModelOptions {
    pub(crate) fn has_format(&self) -> bool {
        !matches!(self.response_format, None | Some(ResponseFormat::Text))
    }

    pub(crate) fn apply(self, request: &mut Request, adjustments: &mut Adjustments) -> Result<(), FieldError> {
        let definitions = self.tools.as_array().into_iter().flatten().enumerate();
        request.tools =
            definitions.map(|(n, tool)| read_tool(&format!("metadata.tools[{n}]"), tool)).collect::<Result<_, _>>()?;
        request.tool_choice = read_tool_choice(&self.tool_choice)?;
        request.parallel_tool_calls = self.parallel_tool_calls;
        request.effort = self.reasoning_effort;
        match self.response_format {
            None | Some(ResponseFormat::Text) => {}
            Some(ResponseFormat::JsonObject) => request.format = Format::JsonObject,
            Some(ResponseFormat::JsonSchema { json_schema }) => request.format = Format::Schema(json_schema.into()),
        }
        if self.top_p.is_some_and(|top_p| !(0.0..=1.0).contains(&top_p)) {
            return Err(FieldError::new("metadata.top_p", "expected a number from 0 to 1"));
        }
        request.sampling.top_p = self.top_p;
        request.sampling.seed = read_seed(self.seed)?;
        request.sampling.stop = read_stop(self.stop)?;
        if !self.system.is_null() {
            let system = Message::new(Role::System, read_content("metadata.system", self.system)?);
            request.messages.splice(0..0, read_messages(&[system], adjustments)?);
        }
        Ok(())
    }
}

impl From<JsonSchema> for SchemaFormat {
    fn from(given: JsonSchema) -> Self {
        Self {
            name: Self::label(given.name),
            description: given.description.map(Into::into),
            schema: Schema::new(given.schema),
            strict: given.strict,
        }
    }
}

/// In OpenAI's form, or with the function's fields at the top.
fn read_tool(path: &str, tool: &Value) -> Result<Tool, FieldError> {
    if tool.get("type").is_some_and(|kind| kind != "function") {
        return Err(FieldError::new(format!("{path}.type"), "only tools of the type `function` are supported"));
    }
    let function: Function = match tool.get("function") {
        Some(function) => json::parse(&format!("{path}.function"), function)?,
        None => json::parse(path, tool)?,
    };
    let cache: Option<CacheControl> = json::parse(&format!("{path}.cache_control"), &tool["cache_control"])?;
    Ok(Tool {
        name: function.name.into(),
        description: function.description.map(Into::into),
        parameters: Schema::of_parameters(function.parameters.unwrap_or_else(|| json!({}))),
        strict: function.strict,
        cache: cache.map(Into::into),
        extra: Extra::default(),
    })
}

fn read_tool_choice(choice: &Value) -> Result<ToolChoice, FieldError> {
    let named = choice["function"]["name"].as_str().or(choice["name"].as_str());
    match (choice.as_str(), named) {
        _ if choice.is_null() => Ok(ToolChoice::Auto),
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(ToolChoice::None),
        (Some("required"), _) => Ok(ToolChoice::Required),
        (_, Some(name)) => Ok(ToolChoice::Named(name.into())),
        _ => {
            let expected = r#"expected "auto", "none", "required" or {"type":"function","function":{"name":"…"}}"#;
            Err(FieldError::new("metadata.tool_choice", expected))
        }
    }
}

fn read_seed(mut seed: Value) -> Result<Option<i64>, FieldError> {
    json::restore_integers(&mut seed);
    json::parse("metadata.seed", seed)
}

fn read_stop(stop: Option<Stop>) -> Result<Vec<String>, FieldError> {
    let sequences = match stop {
        None => Vec::new(),
        Some(Stop::One(text)) => vec![text],
        Some(Stop::Many(texts)) => texts,
    };
    if sequences.iter().any(String::is_empty) {
        return Err(FieldError::new("metadata.stop", "a stop sequence may not be empty"));
    }
    Ok(sequences)
}
