//! An answer for which a provider searched the web once, as each wire streams it. It has 1,000 tokens in and 100 out.

use serde_json::{Value, json};

use super::Script;
use super::api::Api;
use super::provider::Call;
use super::wires::Wire;

pub const PAGE: &str = "https://tides.example/brest";
pub const QUERY: &str = "tides in Brest";
pub const FOUND: &str = "High tide is at 6.";

/// The options by which a request offers a search.
pub fn offer(api: Api) -> Value {
    match api {
        Api::Chat => json!({"web_search_options": {}}),
        Api::Responses => json!({"tools": [{"type": "web_search"}]}),
        Api::Messages => json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    }
}

/// Searches if the call has a tool for that.
pub fn searches(call: &Call) -> Script {
    if !call.can_search() {
        return Script::says("I cannot search.");
    }
    events(search_events(call))
}

pub fn search_events(call: &Call) -> Vec<Value> {
    match call.wire {
        Wire::Anthropic => anthropic(),
        Wire::Gemini => gemini(),
        _ if call.is_responses() => responses(),
        _ => chat(),
    }
}

pub fn events(events: Vec<Value>) -> Script {
    let frame = |event: &Value| format!("data: {}\n\n", event.as_str().map_or(event.to_string(), Into::into));
    Script::raw(&Vec::from_iter(events.iter().map(|event| frame(event).into_bytes())))
}

/// A message of these whole blocks.
pub fn claude_says(blocks: &[Value], stop_reason: &str, usage: Value) -> Vec<Value> {
    let mut events =
        vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 20, "output_tokens": 1}}})];
    for (index, block) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// A response of these whole items.
pub fn gpt_says(items: &[Value]) -> Vec<Value> {
    let mut events = Vec::new();
    for (index, item) in items.iter().enumerate() {
        events
            .push(json!({"type": "response.output_item.added", "output_index": index, "item": {"type": item["type"]}}));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    let response =
        json!({"status": "completed", "output": items, "usage": {"input_tokens": 1000, "output_tokens": 100}});
    events.push(json!({"type": "response.completed", "response": response}));
    events
}

fn anthropic() -> Vec<Value> {
    let page = json!({"type": "web_search_result", "url": PAGE, "title": "Tides", "encrypted_content": "SEALED-PAGE"});
    let citation = json!({
        "type": "web_search_result_location", "url": PAGE, "title": "Tides", "cited_text": "06:00", "encrypted_index": "SEALED-INDEX",
    });
    let blocks = [
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}),
        json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page]}),
        json!({"type": "text", "text": "", "citations": []}),
    ];
    let usage = json!({"input_tokens": 1000, "output_tokens": 100, "server_tool_use": {"web_search_requests": 1}});
    let delta = |index: usize, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let mut events = claude_says(&blocks, "end_turn", usage);
    events.insert(6, delta(2, json!({"type": "text_delta", "text": FOUND})));
    events.insert(6, delta(2, json!({"type": "citations_delta", "citation": citation})));
    let input = json!({"query": QUERY}).to_string();
    events.insert(2, delta(0, json!({"type": "input_json_delta", "partial_json": input})));
    events
}

fn responses() -> Vec<Value> {
    let action = json!({"type": "search", "query": QUERY, "sources": [{"type": "url", "url": PAGE}]});
    let citation = json!({"type": "url_citation", "url": PAGE, "title": "Tides", "start_index": 0, "end_index": 18});
    gpt_says(&[
        json!({"type": "web_search_call", "id": "ws_0a1b", "status": "completed", "action": action}),
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": FOUND, "annotations": [citation]}]}),
    ])
}

fn chat() -> Vec<Value> {
    let citation = json!({"url": PAGE, "title": "Tides", "start_index": 0, "end_index": 18});
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "server_tool_use": {"web_search_requests": 1}});
    vec![
        json!({"choices": [{"delta": {"content": FOUND}}]}),
        json!({"choices": [{"delta": {"annotations": [{"type": "url_citation", "url_citation": citation}]}}]}),
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}),
        json!("[DONE]"),
    ]
}

fn gemini() -> Vec<Value> {
    let grounding = json!({
        "webSearchQueries": [QUERY, "", QUERY],
        "groundingChunks": [{"web": {"uri": PAGE, "title": "Tides"}}],
        "groundingSupports": [{"segment": {"endIndex": 18}, "groundingChunkIndices": [0]}],
    });
    vec![
        json!({"candidates": [{"content": {"parts": [{"text": FOUND}]}}]}),
        json!({
            "candidates": [{"finishReason": "STOP", "groundingMetadata": grounding}],
            "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100},
        }),
    ]
}

impl Call {
    pub fn can_search(&self) -> bool {
        let tools = self.body["tools"].to_string();
        tools.contains("web_search") || tools.contains("googleSearch") || self.body["web_search_options"].is_object()
    }
}
