//! A request for a response: its options, and the stored items that it refers to.

use serde_json::{Map, Value, json};

use super::answer::ResponseWriter;
use super::input::Input;
use super::output::Shape;
use super::tools::function_name;
use super::{compaction, stored};
use crate::api::{Fields, ModelApiError, ParsedRequest, Writer, content, options, unpriced};
use crate::json::{self, FieldError};
use crate::llm::{Adjustments, CallerApi, Content, Format, Message, Native, Request, Role, Sampling, ToolChoice};
use crate::protocol::RequestContext;

/// The options that a response repeats, each with what it says if the request does not.
fn repeated_options() -> Value {
    json!({
        "instructions": null,
        "previous_response_id": null,
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": true,
        "text": {"format": {"type": "text"}},
        "reasoning": {"effort": null, "summary": null},
        "temperature": 1,
        "top_p": 1,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "max_output_tokens": null,
        "metadata": {},
        "safety_identifier": null,
        "prompt_cache_key": null,
    })
}

pub(crate) async fn read(
    mut body: Fields,
    context: &RequestContext,
) -> Result<(ParsedRequest, Box<dyn Writer>), ModelApiError> {
    let model = options::model(&mut body)?;
    let is_streamed = body.optional("stream")?.unwrap_or(false);
    let is_stored = body.optional("store")?.unwrap_or(true);
    options::refuse(&mut body, "background", "waypost answers within the call; use A2A for a task that runs apart")?;
    options::refuse(&mut body, "conversation", "waypost keeps no conversation objects; use `previous_response_id`")?;
    options::refuse(&mut body, "prompt", "waypost keeps no prompt templates; send `instructions`")?;
    let repeated = repeat_options(&body);
    body.ignore(&["metadata", "stream_options"]);

    let previous: Option<String> = body.optional("previous_response_id")?;
    let earlier = match &previous {
        Some(id) => stored::history(context, id).await?,
        None => Vec::new(),
    };
    let own = stored::resolve_references(context, own_items(&mut body)?).await?;
    let history = is_stored.then(|| stored::History::of(&earlier, &own)).transpose()?;

    let has_input = !own.is_empty();
    let mut input = Input::default();
    input.tools.read(&mut body, &mut input.reading.adjustments)?;
    if let Some(instructions) = body.optional("instructions")? {
        input.add(Role::System, Content::Text(instructions));
    }
    for (name, items) in [("previous_response_id", earlier), ("input", own)] {
        Fields::of(Map::from_iter([(name.to_owned(), items.into())]).into())?
            .each(name, |item| input.read_item(item))?;
    }
    let Input { messages, tools, asks_to_compact, reading } = input;
    let mut adjustments = reading.adjustments;
    let mut request = Request { messages, tools: tools.functions, ..Request::default() };
    read_options(body, &mut request, &mut adjustments)?;
    if asks_to_compact {
        request.messages.push(Message::from_text(Role::User, compaction::INSTRUCTION));
        request.tool_choice = ToolChoice::None;
        request.format = Format::Text;
    }
    if has_input {
        content::ensure_a_turn(&mut request.messages, &mut adjustments);
    }
    let shape = Shape::new(repeated, tools.declared, is_stored, asks_to_compact);
    Ok((ParsedRequest { model, request, is_streamed, adjustments }, Box::new(ResponseWriter::new(shape, history))))
}

fn repeat_options(body: &Fields) -> Map<String, Value> {
    let mut options = json::object(&repeated_options());
    let given = options.keys().map(|name| (name.clone(), body.get(name).clone()));
    let given = given.filter(|(_, value)| !value.is_null()).collect();
    json::overlay(&mut options, &given);
    // A response states these of a function even if the request did not.
    let tools = options.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten();
    for function in tools.filter(|tool| tool["type"] == "function").filter_map(Value::as_object_mut) {
        for name in ["description", "parameters", "strict"] {
            function.entry(name).or_insert(Value::Null);
        }
    }
    options
}

fn own_items(body: &mut Fields) -> Result<Vec<Value>, FieldError> {
    match body.take("input") {
        Value::String(text) => Ok(vec![json!({"role": "user", "content": text})]),
        Value::Array(items) => Ok(items),
        Value::Null => Ok(Vec::new()),
        _ => Err(FieldError::new("input", "expected text or a list of items")),
    }
}

fn read_options(mut body: Fields, request: &mut Request, adjustments: &mut Adjustments) -> Result<(), FieldError> {
    read_tool_choice(&body.take("tool_choice"), request)?;
    request.parallel_tool_calls = body.optional("parallel_tool_calls")?;
    let read_format = |format: &mut Fields| options::format(&format.take_type()?, format);
    request.format = body.inside("text", |text| text.inside("format", read_format))?;
    request.sampling = Sampling {
        max_tokens: options::cap(&mut body, "max_output_tokens")?,
        temperature: options::number(&mut body, "temperature", 0.0..=2.0)?,
        top_p: options::number(&mut body, "top_p", 0.0..=1.0)?,
        ..Sampling::default()
    };
    let reasoning = body.take("reasoning");
    request.effort = json::parse("reasoning.effort", &reasoning["effort"])?;
    let thinking = Map::from_iter(reasoning.is_object().then(|| ("reasoning".to_owned(), reasoning)));
    // Signed reasoning is always given back, and nothing else that `include` can name exists here.
    let included: Vec<String> = body.optional("include")?.unwrap_or_default();
    if included.iter().any(|name| name != "reasoning.encrypted_content") {
        adjustments.note("include", "only `reasoning.encrypted_content` is given");
    }
    body.ignore_value("truncation", "disabled");
    unpriced::remove(&mut body, adjustments);
    request.native = Some(Native { thinking, ..Native::new(CallerApi::Responses, body.rest()) }.into());
    Ok(())
}

fn read_tool_choice(choice: &Value, request: &mut Request) -> Result<(), FieldError> {
    let name_of = |tool: &Value| Some(function_name(tool["namespace"].as_str(), tool["name"].as_str()?));
    let mut mode = choice;
    if let Some(allowed) = choice["tools"].as_array() {
        let allowed: Vec<_> = allowed.iter().filter_map(name_of).collect();
        request.tools.retain(|tool| allowed.contains(&tool.name));
        mode = &choice["mode"];
    }
    request.tool_choice = options::tool_choice(mode, &name_of(choice).as_deref().into())?;
    Ok(())
}
