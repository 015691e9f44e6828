//! Tool names that are too long for most providers. Coding agents make them by joining a server's name to its tool's.

use std::collections::HashMap;
use std::sync::Arc;

use crate::hash;
use crate::llm::{Adjustments, Content, Request, ToolChoice};

const LONGEST_SENT: usize = 64;
const LONGEST_GIVEN: usize = 256;
const DIGEST_DIGITS: usize = 8;

/// The caller's names, by the shorter ones that the model sees.
#[derive(Default)]
pub(super) struct ToolNames(HashMap<Arc<str>, Arc<str>>);

impl ToolNames {
    /// Shortens each long name in the same way every time, so that the provider's prompt cache still hits.
    pub(crate) fn shorten(request: &mut Request, adjustments: &mut Adjustments) -> Self {
        let mut names = Self::default();
        for tool in &mut request.tools {
            names.replace(&mut tool.name);
        }
        if let ToolChoice::Named(name) = &mut request.tool_choice {
            names.replace(name);
        }
        for block in request.messages.iter_mut().flat_map(|message| &mut message.blocks) {
            if let Content::ToolCall(call) = &mut block.content {
                names.replace(&mut call.name);
            }
        }
        if !names.0.is_empty() {
            adjustments.note(
                "tools",
                format!("the model sees names of over {LONGEST_SENT} characters in a shorter form"),
            );
        }
        names
    }

    pub(crate) fn for_caller(&self, name: &Arc<str>) -> Arc<str> {
        self.0.get(name).unwrap_or(name).clone()
    }

    fn replace(&mut self, name: &mut Arc<str>) {
        if name.len() <= LONGEST_SENT || name.len() > LONGEST_GIVEN || !name.is_ascii() {
            return;
        }
        // The end is kept, as it is the tool's own name.
        let end = &name[name.len() - (LONGEST_SENT - DIGEST_DIGITS - 2)..];
        let short: Arc<str> = format!("t{}_{end}", &hash::sha256(name)[..DIGEST_DIGITS]).into();
        self.0.insert(short.clone(), std::mem::replace(name, short));
    }
}
