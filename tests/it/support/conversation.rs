//! Parts of a conversation, and checks of what a model was shown.

pub use super::files::{JPEG, PDF, PNG};
use super::*;

pub fn image_part(media_type: &str, base64: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}})
}

pub fn pdf_part(filename: &str) -> Value {
    json!({"type": "file", "file": {"file_data": format!("data:application/pdf;base64,{PDF}"), "filename": filename}})
}

pub fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

/// An assistant's message, in OpenAI's form, that asks for the weather in each city under its id.
pub fn calls_for(cities: &[(&str, &str)]) -> Value {
    let call = |(id, city): &(&str, &str)| {
        let function = json!({"name": "weather", "arguments": json!({"city": city}).to_string()});
        json!({"id": id, "type": "function", "function": function})
    };
    json!({"role": "assistant", "content": null, "tool_calls": Value::from_iter(cities.iter().map(call))})
}

pub fn tool_result(id: &str, content: impl Into<Value>) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content.into()})
}

/// Asserts that the model was shown a line with each of these texts, in this order.
#[track_caller]
pub fn assert_shown(call: &provider::Call, texts: &[&str]) {
    let transcript = call.transcript().join("\n");
    let mut rest = transcript.as_str();
    for text in texts {
        let found = rest.split_once(text);
        rest = found
            .unwrap_or_else(|| panic!("{} was not shown `{text}` in its place:\n{transcript}", call.model))
            .1;
    }
}
