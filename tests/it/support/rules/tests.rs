//! The scripted provider refuses what the real ones refuse. Other tests rely on that when they find no refusal.
//! Each table takes a sound request, changes one thing, and names the words of the refusal.

use crate::support::client::Answer;
use crate::support::provider::Provider;
use crate::support::*;

/// A place in the request, the value to put there (null takes it away), and the words of the refusal.
type Case = (&'static str, Value, &'static str);

async fn post(provider: &Provider, path: &str, body: &Value) -> Answer {
    Answer::to(
        http()
            .post(format!("{}{path}", provider.url))
            .header("anthropic-version", "2023-06-01")
            .json(body),
    )
    .await
}

fn changed(sound: &Value, place: &str, value: Value) -> Value {
    let mut body = sound.clone();
    let (parent, name) = place.rsplit_once('/').unwrap();
    match body.pointer_mut(parent).unwrap() {
        Value::Array(items) if value.is_null() => drop(items.remove(name.parse().unwrap())),
        Value::Array(items) => items.insert(name.parse().unwrap(), value),
        Value::Object(fields) if value.is_null() => drop(fields.remove(name)),
        parent => parent[name] = value,
    }
    body
}

async fn assert_refuses(path: &str, sound: Value, cases: Vec<Case>) {
    let provider = Provider::start().await;
    let answer = post(&provider, path, &sound).await;
    assert_eq!(answer.status, 200, "{answer:?}");
    for (place, value, words) in cases {
        let answer = post(&provider, path, &changed(&sound, place, value)).await;
        let is_refused = (400..500).contains(&answer.status) && answer.body.to_string().contains(words);
        assert!(is_refused, "{place} should be refused with `{words}`: {answer:?}");
    }
    assert_eq!(provider.violations().len(), provider.calls().len() - 1);
}

fn chat_completion(model: &str) -> Value {
    let call = json!({"id": "abcDEF123", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "abcDEF123", "content": "1"},
    ]);
    json!({"model": model, "messages": messages, "tools": [{"type": "function", "function": {"name": "f"}}]})
}

/// The messages of a request, with this id for the call and its result.
fn with_call(mut body: Value, id: &str) -> Value {
    body["messages"][1]["tool_calls"][0]["id"] = id.into();
    body["messages"][2]["tool_call_id"] = id.into();
    body["messages"].take()
}

#[tokio::test]
async fn openai_refuses() {
    let sound = chat_completion("gpt-5-mini");
    let open_schema = json!({"name": "n", "strict": true, "schema": {"type": "object"}});
    let cases = vec![
        ("/messages/1", Value::Null, "must be a response to"),
        ("/messages/2", Value::Null, "did not have response messages: abcDEF123"),
        (
            "/messages/2/content",
            json!([{"type": "image_url"}]),
            "only allowed for messages with role 'user'",
        ),
        (
            "/messages",
            with_call(sound.clone(), &"x".repeat(41)),
            "maximum length 40",
        ),
        ("/tools", json!([]), "empty array"),
        ("/max_tokens", json!(9), "Use 'max_completion_tokens'"),
        ("/temperature", json!(0.2), "Only the default (1)"),
        ("/top_k", json!(1), "Unrecognized request argument"),
        ("/response_format", json!({"type": "json_object"}), "the word 'json'"),
        (
            "/response_format",
            json!({"type": "json_schema", "json_schema": open_schema}),
            "additionalProperties",
        ),
    ];
    assert_refuses("/chat/completions", sound, cases).await;
}

#[tokio::test]
async fn mistral_refuses() {
    let sound = chat_completion("mistral-large-latest");
    let cases = vec![
        ("/messages", with_call(sound.clone(), "call_0001"), "with a length of 9"),
        (
            "/messages/3",
            json!({"role": "user", "content": "And?"}),
            "Unexpected role 'user' after role 'tool'",
        ),
        ("/seed", json!(1), "extra_forbidden"),
        ("/temperature", json!(1.8), "less than or equal to 1.5"),
    ];
    assert_refuses("/chat/completions", sound, cases).await;
}

#[tokio::test]
async fn deepseek_refuses() {
    let sound = changed(
        &chat_completion("deepseek-v4-pro"),
        "/messages/1/reasoning_content",
        json!("Hm."),
    );
    let cases = vec![
        ("/messages/1/reasoning_content", Value::Null, "must be passed back"),
        ("/response_format", json!({"type": "json_schema"}), "unavailable now"),
    ];
    assert_refuses("/chat/completions", sound, cases).await;
}

#[tokio::test]
async fn anthropic_refuses() {
    let call = json!({"type": "tool_use", "id": "a", "name": "f", "input": {}});
    let messages = json!([
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "1"}]},
    ]);
    let tools = json!([{"name": "f", "input_schema": {"type": "object"}}]);
    let sound = json!({"model": "claude-sonnet-4-5", "max_tokens": 2000, "messages": messages, "tools": tools});
    let jpeg_as_png = json!({"type": "base64", "media_type": "image/png", "data": "/9j/4AAQ"});
    let bounded = json!({"type": "json_schema", "schema": {"type": "integer", "minimum": 1}});
    let marked = json!({"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}});
    let cases = vec![
        ("/messages/0/content/0/text", json!(" "), "non-whitespace"),
        (
            "/messages/0/content/0",
            json!({"type": "image", "source": jpeg_as_png}),
            "does not match",
        ),
        ("/messages/1", Value::Null, "unexpected `tool_use_id`"),
        (
            "/messages/2/content/0",
            json!({"type": "text", "text": "First"}),
            "without `tool_result` blocks",
        ),
        (
            "/messages/1/content/0/id",
            json!("functions.f:0"),
            "should match pattern",
        ),
        ("/messages/1/content/0", call, "must be unique"),
        (
            "/messages/1/content/0",
            json!({"type": "thinking", "thinking": "Hm", "signature": "x"}),
            "Invalid `signature`",
        ),
        (
            "/thinking",
            json!({"type": "enabled", "budget_tokens": 1024}),
            "must start with a thinking block",
        ),
        (
            "/thinking",
            json!({"type": "enabled", "budget_tokens": 2000}),
            "must be greater than",
        ),
        ("/thinking", json!({"type": "adaptive"}), "not supported on this model"),
        ("/temperature", json!(1.5), "range: 0..1"),
        (
            "/output_config",
            json!({"format": bounded}),
            "'minimum' is not supported",
        ),
        ("/system", json!(vec![marked; 5]), "maximum of 4"),
        ("/seed", json!(1), "Extra inputs"),
    ];
    assert_refuses("/messages", sound, cases).await;
}

#[tokio::test]
async fn a_claude_that_thinks_refuses() {
    let sound = json!({
        "model": "claude-sonnet-4-5", "max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 1024},
        "messages": [{"role": "user", "content": "Hi"}], "tools": [{"name": "f", "input_schema": {"type": "object"}}],
    });
    let cases = vec![
        ("/temperature", json!(0.5), "only be set to 1"),
        ("/tool_choice", json!({"type": "any"}), "forces tool use"),
        ("/thinking/budget_tokens", json!(1000), "greater than or equal to 1024"),
        ("/model", json!("claude-opus-4-7"), "thinking.type.adaptive"),
    ];
    assert_refuses("/messages", sound, cases).await;
}

#[tokio::test]
async fn gemini_refuses() {
    let call =
        json!({"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "skip_thought_signature_validator"});
    let contents = json!([
        {"role": "user", "parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [call]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"output": "1"}}}]},
    ]);
    let parameters = json!({"type": "object", "properties": {"uniqueItems": {"type": "string"}}});
    let tools = json!([{"functionDeclarations": [{"name": "f", "parameters": parameters}]}]);
    let cases = vec![
        (
            "/contents/1/parts/0/thoughtSignature",
            Value::Null,
            "missing a thought_signature",
        ),
        (
            "/contents/1/parts/0/thoughtSignature",
            json!("AAAA"),
            "Corrupted thought signature",
        ),
        (
            "/contents/0",
            Value::Null,
            "function call turn comes immediately after a user turn",
        ),
        (
            "/contents/1",
            Value::Null,
            "function response turn comes immediately after",
        ),
        ("/contents/1/parts/0", call, "number of function response parts"),
        ("/contents/0/parts/0/text", json!(""), "must have a text parameter"),
        ("/contents/2/parts/0/functionResponse/response", json!("1"), "Struct"),
        (
            "/tools/0/functionDeclarations/0/parameters/properties/uniqueItems/const",
            json!("x"),
            "Cannot find field",
        ),
        (
            "/generationConfig",
            json!({"thinkingConfig": {"thinkingBudget": 0}}),
            "only works in thinking mode",
        ),
    ];
    let sound = json!({"contents": contents, "tools": tools});
    assert_refuses(
        "/models/gemini-3.1-pro-preview:streamGenerateContent",
        sound.clone(),
        cases,
    )
    .await;
    let cases = vec![
        (
            "/generationConfig",
            json!({"responseMimeType": "application/json"}),
            "with a response mime type",
        ),
        (
            "/generationConfig",
            json!({"thinkingConfig": {"thinkingLevel": "low"}}),
            "level is not supported",
        ),
    ];
    assert_refuses("/models/gemini-2.5-flash:streamGenerateContent", sound, cases).await;
}

#[tokio::test]
async fn bedrock_refuses() {
    let messages = json!([
        {"role": "user", "content": [{"text": "Hi"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "f", "input": {}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"text": "1"}]}}]},
    ]);
    let tool = json!({"toolSpec": {"name": "f", "inputSchema": {"json": {"type": "object"}}}});
    let sound = json!({"messages": messages, "toolConfig": {"tools": [tool]}});
    let cases = vec![
        ("/messages/0", Value::Null, "must start with a user message"),
        ("/messages/1", Value::Null, "must alternate"),
        ("/messages/0/content/0/text", json!("\n"), "is blank"),
        (
            "/messages/0/content/0",
            json!({"document": {"name": "a.pdf"}}),
            "document file name",
        ),
        (
            "/messages/1/content/0/toolUse/toolUseId",
            json!("x".repeat(65)),
            "toolUseId' failed to satisfy",
        ),
        (
            "/messages/2/content/0/toolResult/toolUseId",
            json!("b"),
            "Expected toolResult blocks",
        ),
        ("/messages/2/content/1", json!({"text": "And?"}), "in the same turn"),
        ("/toolConfig", Value::Null, "toolConfig field must be defined"),
        (
            "/toolConfig/tools/0",
            Value::Null,
            "'toolConfig.tools' failed to satisfy",
        ),
        (
            "/toolConfig/toolChoice",
            json!({"any": {}}),
            "doesn't support the toolConfig.toolChoice.any",
        ),
        (
            "/system",
            json!([{"text": "x"}, {"cachePoint": {"type": "default"}}]),
            "did not allow prompt caching",
        ),
        (
            "/inferenceConfig",
            json!({"temperature": 1.5}),
            "less than or equal to 1",
        ),
    ];
    assert_refuses(
        "/model/us.meta.llama3-3-70b-instruct-v1:0/converse-stream",
        sound.clone(),
        cases,
    )
    .await;
    let forged = json!({"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "x"}}});
    let cases = vec![("/messages/1/content/0", forged, "Invalid `signature`")];
    assert_refuses("/model/us.anthropic.claude-sonnet-4-6/converse-stream", sound, cases).await;
}
