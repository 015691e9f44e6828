//! The options of a request for a chat completion.

use serde_json::{Map, Value};

use super::answer::ChatWriter;
use super::turns;
use crate::api::{Fields, ParsedRequest, Writer, content, options, unpriced};
use crate::json::FieldError;
use crate::llm::{Adjustments, CallerApi, Effort, Format, Native, Request, Sampling, Tool};

const ONE_ANSWER: &str = "waypost gives one answer for each call; make several calls";
const NO_AUDIO: &str = "waypost carries no audio";
const OLD_FUNCTIONS: &str = "OpenAI has retired this form; use `tools` and `tool_choice`";

pub(crate) fn read(mut body: Fields, request_id: &str) -> Result<(ParsedRequest, Box<dyn Writer>), FieldError> {
    let mut adjustments = Adjustments::default();
    let model = options::model(&mut body)?;
    let is_streamed = body.optional("stream")?.unwrap_or(false);
    let streams_usage = body.take("stream_options")["include_usage"] == true;
    refuse_other_answers(&mut body)?;
    let mut request = Request {
        messages: turns::read(&mut body, &mut adjustments)?,
        tools: read_tools(&mut body, &mut adjustments)?,
        parallel_tool_calls: body.optional("parallel_tool_calls")?,
        format: body.inside("response_format", read_format)?,
        sampling: read_sampling(&mut body)?,
        ..Request::default()
    };
    read_tool_choice(body.take("tool_choice"), &mut request)?;
    let thinking = read_thinking(&mut body, &mut request)?;
    unpriced::remove(&mut body, &mut adjustments);
    request.native = Some(Native { thinking, ..Native::new(CallerApi::ChatCompletions, body.rest()) }.into());
    let writer = ChatWriter::new(request_id, streams_usage);
    Ok((ParsedRequest { model, request, is_streamed, adjustments }, Box::new(writer)))
}

fn refuse_other_answers(body: &mut Fields) -> Result<(), FieldError> {
    if body.optional::<u32>("n")?.is_some_and(|answers| answers != 1) {
        return Err(FieldError::new("n", ONE_ANSWER));
    }
    let modalities: Vec<String> = body.optional("modalities")?.unwrap_or_default();
    if modalities.iter().any(|modality| modality != "text") {
        return Err(FieldError::new("modalities", "waypost gives only text"));
    }
    options::refuse(body, "audio", NO_AUDIO)?;
    options::refuse(body, "functions", OLD_FUNCTIONS)?;
    options::refuse(body, "function_call", OLD_FUNCTIONS)
}

fn read_sampling(body: &mut Fields) -> Result<Sampling, FieldError> {
    let older_cap = options::cap(body, "max_tokens")?;
    Ok(Sampling {
        max_tokens: options::cap(body, "max_completion_tokens")?.or(older_cap),
        temperature: options::number(body, "temperature", 0.0..=2.0)?,
        top_p: options::number(body, "top_p", 0.0..=1.0)?,
        seed: body.optional("seed")?,
        stop: options::stop(body, "stop")?,
    })
}

fn read_tools(body: &mut Fields, adjustments: &mut Adjustments) -> Result<Vec<Tool>, FieldError> {
    let mut tools = Vec::new();
    body.each("tools", |mut fields| {
        match fields.take_type()?.as_str() {
            "function" | "" => {
                let tool = fields.inside("function", |function| options::tool(function, "parameters"))?;
                let cache = content::cache_mark(&mut fields)?;
                tools.push(Tool { cache, extra: fields.rest().into(), ..tool });
            }
            "custom" => return Err(FieldError::new("type", "send a tool that takes free text to /v1/responses")),
            hosted => unpriced::note_hosted_tool(hosted, adjustments),
        }
        Ok(())
    })?;
    Ok(tools)
}

fn read_tool_choice(choice: Value, request: &mut Request) -> Result<(), FieldError> {
    let mut mode = &choice;
    if let Some(allowed) = choice["allowed_tools"]["tools"].as_array() {
        request.tools.retain(|tool| allowed.iter().any(|named| named["function"]["name"] == *tool.name));
        mode = &choice["allowed_tools"]["mode"];
    }
    request.tool_choice = options::tool_choice(mode, &choice["function"]["name"])?;
    Ok(())
}

fn read_format(format: &mut Fields) -> Result<Format, FieldError> {
    let kind = format.take_type()?;
    format.inside("json_schema", |schema| options::format(&kind, schema))
}

/// Reads OpenAI's `reasoning_effort`, or else OpenRouter's `reasoning`, and returns the latter as it was given.
fn read_thinking(body: &mut Fields, request: &mut Request) -> Result<Map<String, Value>, FieldError> {
    request.effort = body.optional("reasoning_effort")?;
    let given = body.get("reasoning").clone();
    if request.effort.is_some() || !given.is_object() {
        return Ok(Map::new());
    }
    body.inside("reasoning", |reasoning| {
        request.thinking_tokens = reasoning.optional("max_tokens")?;
        let by_switch = reasoning.optional("enabled")?.map(|is_on| if is_on { Effort::Medium } else { Effort::None });
        request.effort = reasoning.optional("effort")?.or(request.thinking_tokens.map(Effort::of_tokens)).or(by_switch);
        Ok(())
    })?;
    Ok(Map::from_iter([("reasoning".to_owned(), given)]))
}
