//! The tool names in earlier calls. A model may have made one up, and it stays in the history of every later request.

use super::Fitting;
use crate::llm::{Content, MAX_NAME_BYTES, is_name, is_name_char};

impl Fitting<'_> {
    /// The name of an offered tool has been checked already, so it is never changed here.
    pub(super) fn fit_call_names(&mut self) {
        for block in self.request.blocks_mut() {
            let Content::ToolCall(call) = &mut block.content else {
                continue;
            };
            if !is_name(&call.name) {
                let mut plain = call.name.replace(|c| !is_name_char(c), "_");
                plain.truncate(MAX_NAME_BYTES);
                call.name = if plain.is_empty() {
                    "unnamed".into()
                } else {
                    plain.into()
                };
                self.adjustments.note(
                    "messages",
                    "an earlier call's tool name is changed to one that providers take",
                );
            }
        }
    }
}
