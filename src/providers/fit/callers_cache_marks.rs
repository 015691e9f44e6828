//! The caller's own marks, which ask a provider to cache the start of a prompt.

use serde_json::{Map, Value};

use super::Fitting;
use super::added_cache_marks::{BREAKPOINT, BREAKPOINT_OPTIONS};
use crate::llm::{Block, CacheMark, Content, Request};

const OPTION: &str = "cache_control";
/// Anthropic and Bedrock refuse a request with more.
const MAX_MARKS: usize = 4;

impl Fitting<'_> {
    /// Whether the caller has marked a part, or has asked the provider to place a mark by itself.
    pub(super) fn has_callers_marks(&mut self) -> bool {
        let asks = |fields: &Map<String, Value>| fields.contains_key(OPTION) || fields.contains_key(BREAKPOINT_OPTIONS);
        let native = self.request.native.as_ref();
        let has_option = asks(&self.quirks.body) || native.is_some_and(|native| asks(&native.fields));
        let is_breakpoint = |block: &mut Block| block.extra.names().any(|name| name == BREAKPOINT);
        let has_breakpoint = self.request.blocks_mut().any(is_breakpoint);
        let takes_marks = self.quirks.cache_marks == Some(true);
        has_option || has_breakpoint || (takes_marks && marks(&mut self.request).next().is_some())
    }

    pub(super) fn fit_callers_marks(&mut self) {
        if self.quirks.cache_marks != Some(true) {
            if remove(marks(&mut self.request)) {
                self.adjustments
                    .note(OPTION, "left out, as the model takes no cache marks");
            }
            return;
        }
        if !self.quirks.tool_cache_marks && remove(self.request.tools.iter_mut().map(|tool| &mut tool.cache)) {
            self.adjustments
                .note(OPTION, "left out on tools, as the model takes no cache marks there");
        }
        let blocks = self.request.blocks_mut();
        let on_reasoning = blocks.filter(|block| matches!(block.content, Content::Reasoning(_)));
        if remove(on_reasoning.map(|block| &mut block.cache)) {
            self.adjustments
                .note(OPTION, "left out on reasoning, which cannot be marked");
        }
        // A later mark covers all that an earlier one does.
        let surplus = marks(&mut self.request).count().saturating_sub(MAX_MARKS);
        if remove(marks(&mut self.request).take(surplus)) {
            self.adjustments.note(
                OPTION,
                format!("only the last {MAX_MARKS} are sent, as the model takes no more"),
            );
        }
        let is_short = |mark: &&mut Option<CacheMark>| **mark == Some(CacheMark::FiveMinutes);
        for mark in marks(&mut self.request).skip_while(|mark| !is_short(mark)) {
            if mark.replace(CacheMark::FiveMinutes) == Some(CacheMark::OneHour) {
                self.adjustments.note(
                    OPTION,
                    "a mark for an hour is sent as five minutes, as it follows such a mark",
                );
            }
        }
    }
}

/// The places that have a mark, in the order in which a provider reads them.
fn marks(request: &mut Request) -> impl Iterator<Item = &mut Option<CacheMark>> {
    let on_tools = request.tools.iter_mut().map(|tool| &mut tool.cache);
    let blocks = request.messages.iter_mut().flat_map(|message| &mut message.blocks);
    on_tools
        .chain(blocks.map(|block| &mut block.cache))
        .filter(|mark| mark.is_some())
}

/// Returns whether there was any mark to remove.
fn remove<'a>(marks: impl Iterator<Item = &'a mut Option<CacheMark>>) -> bool {
    marks.filter_map(Option::take).count() > 0
}
