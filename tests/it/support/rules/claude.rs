//! The rules of Claude's models, which hold on Anthropic's wire and on Bedrock's.

use serde_json::Value;

use super::{Checked, is_among, is_within, string, subschemas};

/// The options that Claude judges together, wherever the wire keeps them.
pub struct Options<'a> {
    pub model: &'a str,
    pub thinking: &'a Value,
    pub max_tokens: &'a Value,
    pub temperature: &'a Value,
    pub top_p: &'a Value,
    pub forces_a_tool: bool,
    pub ends_with_assistant: bool,
}

/// The version in a name such as `claude-3-7-sonnet-20250219` or `us.anthropic.claude-opus-4-6-v1`.
pub fn version(model: &str) -> Option<(u8, u8)> {
    let (_, name) = model.split_once("claude-")?;
    let mut numbers = name.split('-').filter_map(|word| word.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

pub fn is_since(model: &str, first: (u8, u8)) -> bool {
    version(model).is_some_and(|version| version >= first)
}

pub fn is_before(model: &str, first: (u8, u8)) -> bool {
    version(model).is_some_and(|version| version < first)
}

pub fn check_options(options: &Options) -> Checked {
    let Options {
        model,
        temperature,
        top_p,
        ..
    } = *options;
    require!(is_within(temperature, 0.0..=1.0), "temperature: range: 0..1");
    require!(is_within(top_p, 0.0..=1.0), "top_p: range: 0..1");
    if is_since(model, (4, 1)) {
        require!(
            temperature.is_null() || top_p.is_null(),
            "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
        );
    }
    if is_since(model, (4, 6)) {
        require!(
            !options.ends_with_assistant,
            "This model does not support assistant message prefill. The conversation must end with a user message."
        );
    }
    if is_since(model, (4, 7)) {
        require!(
            is_within(temperature, 1.0..=1.0),
            "`temperature` is deprecated for this model."
        );
        require!(is_within(top_p, 0.99..=1.0), "`top_p` is deprecated for this model.");
    }
    if is_since(model, (5, 5)) && !model.contains("haiku") {
        require!(
            !options.forces_a_tool,
            "tool_choice: type \"tool\" and \"any\" are not supported for this model."
        );
    }
    check_thinking(options)
}

fn check_thinking(options: &Options) -> Checked {
    match string(&options.thinking["type"]) {
        "enabled" => check_budget(options)?,
        "adaptive" => require!(
            !is_before(options.model, (4, 6)),
            "adaptive thinking is not supported on this model"
        ),
        _ => return Ok(()),
    }
    require!(
        is_within(options.temperature, 1.0..=1.0),
        "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."
    );
    require!(
        is_within(options.top_p, 0.95..=1.0),
        "`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled or in adaptive mode."
    );
    Ok(())
}

fn check_budget(options: &Options) -> Checked {
    require!(
        !is_since(options.model, (4, 7)),
        "\"thinking.type.enabled\" is not supported for this model. \
         Use \"thinking.type.adaptive\" and \"output_config.effort\" to control thinking behavior."
    );
    let budget = options.thinking["budget_tokens"].as_u64();
    require!(
        budget >= Some(1024),
        "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    );
    require!(
        budget < options.max_tokens.as_u64(),
        "`max_tokens` must be greater than `thinking.budget_tokens`."
    );
    require!(
        !options.forces_a_tool,
        "Thinking may not be enabled when tool_choice forces tool use."
    );
    Ok(())
}

/// With a thinking budget, the assistant's first message of a tool loop that is still going on must open with thinking.
pub fn check_loop_opens_with_thinking(
    messages: &[Value],
    is_result: fn(&Value) -> bool,
    is_thinking: fn(&Value) -> bool,
) -> Checked {
    let is_prompt = |message: &Value| message["role"] == "user" && !is_result(&message["content"][0]);
    let at = messages.iter().rposition(is_prompt).map_or(0, |prompt| prompt + 1);
    require!(
        at + 1 >= messages.len() || is_thinking(&messages[at]["content"][0]),
        "messages.{at}.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`. \
         When `thinking` is enabled, a final `assistant` message must start with a thinking block \
         (preceding the lastmost set of `tool_use` and `tool_result` blocks)."
    );
    Ok(())
}

pub fn check_input_schema(place: &str, schema: &Value) -> Checked {
    require!(schema["type"] == "object", "{place}.type: Input should be 'object'");
    require!(
        ["oneOf", "allOf", "anyOf"]
            .iter()
            .all(|keyword| schema.get(keyword).is_none()),
        "{place}: input_schema does not support oneOf, allOf, or anyOf at the top level"
    );
    Ok(())
}

/// A schema that Claude is to be held to: that of its own output format, or of a strict tool.
pub fn check_strict_schema(place: &str, schema: &Value) -> Checked {
    const REFUSED: &str =
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf maxItems uniqueItems propertyNames oneOf not";
    for schema in subschemas(schema) {
        let kind = string(&schema["type"]);
        for (keyword, _) in schema.as_object().into_iter().flatten() {
            require!(
                !is_among(keyword, REFUSED),
                "{place}: For '{kind}' type, property '{keyword}' is not supported"
            );
        }
        require!(
            is_within(&schema["minItems"], 0.0..=1.0),
            "{place}: For 'array' type, 'minItems' values other than 0 or 1 are not supported"
        );
        require!(
            kind != "object" || schema["additionalProperties"] == false,
            "{place}: For 'object' type, 'additionalProperties' must be explicitly set to false"
        );
    }
    Ok(())
}

/// The marks in the order in which Claude reads them: tools, system, messages.
pub fn check_cache_marks(marks: &[&Value]) -> Checked {
    require!(
        marks.len() <= 4,
        "A maximum of 4 blocks with cache_control may be provided. Found {}.",
        marks.len()
    );
    require!(
        marks.is_sorted_by_key(|mark| mark["ttl"] != "1h"),
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    );
    Ok(())
}
