//! The ids of tool calls, as callers see them. An id is all that every client sends back of a call, so it carries what
//! the next turn needs: which target made the call, and Gemini's signature.

use std::sync::Arc;

use crate::hash;
use crate::llm::{Content, Request, ToolCall};
use crate::router::choice::{Ranking, Selection};

const TARGET_MARK: &str = "__at_";
const TAG_DIGITS: usize = 6;

/// The tag for the calls of `target`. It has none if the next turn would go to it anyway.
pub(super) fn tag_for(selection: &Selection, target: &str) -> Option<String> {
    let is_first = selection
        .targets
        .first()
        .is_some_and(|(first, _)| *first.name == *target);
    let is_certain = is_first && (selection.targets.len() == 1 || selection.ranking == Ranking::Priority);
    if is_certain { None } else { Some(tag(target)) }
}

pub(super) fn for_caller(call: &ToolCall, tag: Option<&str>) -> Arc<str> {
    let id = match tag {
        Some(tag) => format!("{}{TARGET_MARK}{tag}", call.id).into(),
        None => call.id.clone(),
    };
    ToolCall { id, ..call.clone() }.signed_id().into()
}

/// Gives each call and result its provider's own id again. Returns the target of the tool loop in progress, if a
/// call names it.
pub(super) fn restore(request: &mut Request, selection: Option<&Selection>) -> Option<String> {
    let loop_start = request.loop_start();
    let mut loop_tag = None;
    for (n, message) in request.messages.iter_mut().enumerate() {
        for block in &mut message.blocks {
            match &mut block.content {
                Content::ToolCall(call) => {
                    let (tagged, signature) = ToolCall::split_signed_id(&call.id);
                    let (own, tag) = split_tag(tagged);
                    if n >= loop_start {
                        loop_tag = tag.map(str::to_owned);
                    }
                    call.id = own.into();
                    call.signature = signature;
                }
                Content::ToolResult(result) => {
                    let (tagged, _) = ToolCall::split_signed_id(&result.call_id);
                    result.call_id = split_tag(tagged).0.into();
                }
                _ => {}
            }
        }
    }
    let loop_tag = loop_tag?;
    let (target, _) = selection?
        .targets
        .iter()
        .find(|(target, _)| tag(&target.name) == loop_tag)?;
    Some(target.name.to_string())
}

fn tag(target: &str) -> String {
    hash::sha256(target)[..TAG_DIGITS].to_owned()
}

fn split_tag(id: &str) -> (&str, Option<&str>) {
    match id.rsplit_once(TARGET_MARK) {
        Some((own, tag)) if tag.len() == TAG_DIGITS => (own, Some(tag)),
        _ => (id, None),
    }
}
