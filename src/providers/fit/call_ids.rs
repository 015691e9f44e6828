//! The ids of earlier tool calls. One is rewritten only for a target that would refuse it, and the same way every time,
//! so that the provider's prompt cache still hits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Fitting;
use crate::catalog::{CallIds, Quirks};
use crate::hash;
use crate::llm::{Content, is_name_char};

impl Fitting<'_> {
    pub(super) fn fit_call_ids(&mut self) {
        let mut used = HashSet::new();
        let mut sent_as = HashMap::new();
        for block in self.request.blocks_mut() {
            match &mut block.content {
                Content::ToolCall(call) => {
                    let id = free_id(&call.id, &used, self.quirks);
                    if id != call.id {
                        self.adjustments
                            .note("messages", "tool call ids are rewritten into the model's form");
                    }
                    used.insert(id.clone());
                    sent_as.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
                Content::ToolResult(result) => {
                    if let Some(id) = sent_as.get(&result.call_id) {
                        result.call_id = id.clone();
                    }
                }
                _ => {}
            }
        }
    }
}

/// Some providers number their calls from 0 in each turn. Those that mind an id's form also refuse a repeated one.
fn free_id(id: &Arc<str>, used: &HashSet<Arc<str>>, quirks: &Quirks) -> Arc<str> {
    let is_plain = id.chars().all(is_name_char);
    let has_form = match quirks.call_ids {
        CallIds::Any | CallIds::None => true,
        CallIds::Plain => is_plain && !used.contains(id),
        CallIds::Nine => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()) && !used.contains(id),
    };
    if has_form && (1..=quirks.max_call_id).contains(&id.len()) {
        return id.clone();
    }
    // The number of calls before it keeps two uses of one id apart.
    let digest = hash::sha256(&format!("{} {id}", used.len()));
    match quirks.call_ids {
        CallIds::Nine => digest[..9].into(),
        CallIds::Any | CallIds::None | CallIds::Plain => format!("call_{}", &digest[..24]).into(),
    }
}
