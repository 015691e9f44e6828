//! The cache marks that waypost adds when the caller has set none, at the ends of what will be sent again.

use serde_json::{Map, Value, json};

use super::Fitting;
use crate::json;
use crate::llm::{Block, CacheMark, Content, Message, Request, Reuse, Role};

/// No model caches fewer than 512 tokens. A provider ignores, and does not bill, a mark that is short of its model's least.
pub(crate) const MIN_CACHED_BYTES: usize = 1_500;

pub(super) const BREAKPOINT: &str = "prompt_cache_breakpoint";
pub(super) const BREAKPOINT_OPTIONS: &str = "prompt_cache_options";

impl Fitting<'_> {
    /// Returns the fields that go with the marks.
    pub(super) fn add_cache_marks(&mut self) -> Map<String, Value> {
        if !self.quirks.add_cache_marks || is_too_short(&self.request) {
            return Map::new();
        }
        if self.quirks.cache_breakpoints {
            return self.add_breakpoint();
        }
        if self.quirks.cache_marks == Some(true) && self.to.reuse > Reuse::Nothing {
            self.add_cache_controls();
        }
        Map::new()
    }

    /// OpenAI's newer models write the whole of every prompt to the cache, at a premium, unless they are told where to stop.
    fn add_breakpoint(&mut self) -> Map<String, Value> {
        let explicit = json!({"mode": "explicit"});
        let system_end = self.request.system_end();
        let system = self.request.messages[..system_end].last_mut();
        if self.to.reuse >= Reuse::Instructions
            && let Some(last) = system.and_then(|system| system.blocks.last_mut())
            && last.extra.is_empty()
        {
            last.extra = json::object(&json!({BREAKPOINT: explicit})).into();
        }
        if self.to.reuse == Reuse::Conversation {
            return Map::new();
        }
        json::object(&json!({BREAKPOINT_OPTIONS: explicit}))
    }

    /// It sets four marks at most, which is the providers' limit.
    fn add_cache_controls(&mut self) {
        let reuse = self.to.reuse;
        let marks_tools = self.quirks.tool_cache_marks;
        if marks_tools && let Some(last) = self.request.tools.iter_mut().rfind(|tool| !tool.is_hosted()) {
            // Claude refuses a mark on a tool that is loaded only when it is needed.
            let is_deferred = last.extra.names().any(|name| name == "defer_loading");
            last.cache = (!is_deferred).then_some(CacheMark::FiveMinutes);
        }
        let system_end = self.request.system_end();
        let (system, turns) = self.request.messages.split_at_mut(system_end);
        if reuse >= Reuse::Instructions {
            mark_the_end(system, marks_tools);
        }
        if reuse == Reuse::Conversation {
            let is_answer = |message: &Message| message.role == Role::Assistant;
            let end = turns.iter().rposition(|message| !is_answer(message)).unwrap_or(0);
            let last_answer = turns[..end].iter().rposition(is_answer).unwrap_or(0);
            mark_the_end(turns, marks_tools);
            // This is where the last call's mark was. A provider looks back only 20 blocks for it, and one turn of
            // parallel tool calls can be longer than that.
            mark_the_end(&mut turns[..last_answer], marks_tools);
        }
    }
}

fn mark_the_end(messages: &mut [Message], marks_tools: bool) {
    let takes_mark = |block: &&mut Block| match block.content {
        _ if block.extra.own_type().is_some() => false,
        Content::Text(_) | Content::File(_) => true,
        Content::ToolResult(_) => marks_tools,
        _ => false,
    };
    let callers = messages.iter_mut().filter(|message| message.role != Role::Assistant);
    if let Some(last) = callers.flat_map(|message| &mut message.blocks).rfind(takes_mark) {
        last.cache = Some(CacheMark::FiveMinutes);
    }
}

/// Tools and files are taken to be long enough, as the provider adds to their tokens.
fn is_too_short(request: &Request) -> bool {
    let contents = request.messages.iter().flat_map(Message::contents);
    let bytes = contents.map(|content| content.as_text().map_or(MIN_CACHED_BYTES, str::len));
    request.tools.is_empty() && bytes.sum::<usize>() < MIN_CACHED_BYTES
}
