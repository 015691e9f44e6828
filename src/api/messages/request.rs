//! The options of a request for a message.

use http::HeaderMap;
use serde_json::{Map, Value, json};

use super::answer::MessageWriter;
use super::turns;
use crate::api::{Fields, ParsedRequest, Writer, content, options, unpriced};
use crate::json::FieldError;
use crate::llm::{Adjustments, CallerApi, Effort, Format, Native, Request, Sampling, Schema, Tool, ToolChoice};

/// Tools that Anthropic defines and the caller runs. Every other tool with a type of its own runs at Anthropic.
const CLIENT_TOOLS: [&str; 4] = ["bash_", "computer_", "memory_", "text_editor_"];
/// Headers that would choose the wire's version or the account that pays, or that speak of the caller's own browser.
const KEPT_BACK: [&str; 4] = ["version", "workspace", "organization", "browser"];

pub(crate) fn read(
    mut body: Fields,
    headers: &HeaderMap,
    request_id: &str,
) -> Result<(ParsedRequest, Box<dyn Writer>), FieldError> {
    let mut adjustments = Adjustments::default();
    let model = options::model(&mut body)?;
    let is_streamed = body.optional("stream")?.unwrap_or(false);
    let mut request = Request {
        messages: turns::read(&mut body, &mut adjustments)?,
        tools: read_tools(&mut body, &mut adjustments)?,
        format: read_format(&mut body)?,
        sampling: Sampling {
            max_tokens: options::cap(&mut body, "max_tokens")?,
            temperature: options::number(&mut body, "temperature", 0.0..=2.0)?,
            top_p: options::number(&mut body, "top_p", 0.0..=1.0)?,
            seed: None,
            stop: options::stop(&mut body, "stop_sequences")?,
        },
        ..Request::default()
    };
    body.inside("tool_choice", |choice| read_tool_choice(choice, &mut request))?;
    let thinking = read_thinking(&mut body, &mut request)?;
    unpriced::remove(&mut body, &mut adjustments);
    let native = Native { api: CallerApi::Messages, fields: body.rest(), thinking, headers: beta_headers(headers) };
    request.native = Some(native.into());
    Ok((ParsedRequest { model, request, is_streamed, adjustments }, Box::new(MessageWriter::new(request_id))))
}

fn read_tools(body: &mut Fields, adjustments: &mut Adjustments) -> Result<Vec<Tool>, FieldError> {
    let is_search = |tool: &Value| tool["type"].as_str().is_some_and(|kind| kind.starts_with("tool_search_tool"));
    let loses_search = body.get("tools").as_array().is_some_and(|tools| tools.iter().any(is_search));
    let mut tools = Vec::new();
    body.each("tools", |mut fields| {
        let cache = content::cache_mark(&mut fields)?;
        // Without the provider's search, a deferred tool could never be found.
        if loses_search {
            fields.ignore(&["defer_loading"]);
        }
        match fields.get("type").as_str().unwrap_or("custom") {
            "custom" => {
                fields.ignore(&["type"]);
                let tool = options::tool(&mut fields, "input_schema")?;
                tools.push(Tool { cache, extra: fields.rest().into(), ..tool });
            }
            kind if CLIENT_TOOLS.iter().any(|prefix| kind.starts_with(prefix)) => tools.push(Tool {
                name: fields.clone().required("name")?,
                description: None,
                parameters: Schema::of_parameters(json!({})),
                strict: None,
                cache,
                extra: fields.rest().into(),
            }),
            hosted => unpriced::note_hosted_tool(hosted, adjustments),
        }
        Ok(())
    })?;
    Ok(tools)
}

fn read_tool_choice(choice: &mut Fields, request: &mut Request) -> Result<(), FieldError> {
    request.tool_choice = match choice.take_type()?.as_str() {
        "" | "auto" => ToolChoice::Auto,
        "none" => ToolChoice::None,
        "any" => ToolChoice::Required,
        "tool" => ToolChoice::Named(choice.required("name")?),
        _ => return Err(FieldError::new("type", "expected `auto`, `any`, `tool` or `none`")),
    };
    request.parallel_tool_calls = choice.optional("disable_parallel_tool_use")?.map(|is_disabled: bool| !is_disabled);
    Ok(())
}

/// In `output_config.format`, or in the older `output_format`.
fn read_format(body: &mut Fields) -> Result<Format, FieldError> {
    let read = |format: &mut Fields| options::format(&format.take_type()?, format);
    let older = body.inside("output_format", read)?;
    match body.inside("output_config", |config| config.inside("format", read))? {
        Format::Text => Ok(older),
        format => Ok(format),
    }
}

/// Reads the effort from `thinking` and `output_config.effort`, and returns those two as they were given.
fn read_thinking(body: &mut Fields, request: &mut Request) -> Result<Map<String, Value>, FieldError> {
    let stated: Option<Effort> = body.inside("output_config", |config| config.optional("effort"))?;
    let thinking = body.take("thinking");
    request.thinking_tokens = thinking["budget_tokens"].as_u64();
    request.effort = match (thinking["type"].as_str(), request.thinking_tokens) {
        _ if thinking.is_null() => stated,
        (Some("disabled"), _) => Some(Effort::None),
        (Some("enabled"), Some(tokens)) => Some(Effort::of_tokens(tokens)),
        (Some("enabled"), None) => {
            return Err(FieldError::new("thinking.budget_tokens", "expected a number of tokens"));
        }
        (Some(_), _) => stated.or(Some(Effort::High)),
        (None, _) => return Err(FieldError::new("thinking.type", "expected `enabled`, `adaptive` or `disabled`")),
    };
    let mut given = Map::new();
    given.extend((!thinking.is_null()).then(|| ("thinking".into(), thinking)));
    given.extend(stated.map(|effort| ("output_config".into(), json!({"effort": effort.name()}))));
    Ok(given)
}

fn beta_headers(headers: &HeaderMap) -> Vec<(String, String)> {
    let is_passed = |name: &str| name.starts_with("anthropic-") && !KEPT_BACK.iter().any(|word| name.contains(word));
    let passed = headers.iter().filter(|(name, _)| is_passed(name.as_str()));
    passed.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned()))).collect()
}
