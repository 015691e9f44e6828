//! The tool names in earlier calls. A model may have made one up, and it stays in the history of every later request.

use super::Fitting;
use crate::llm::Content;

const LONGEST_NAME: usize = 64;

impl Fitting<'_> {
    /// The name of an offered tool has been checked already, so it is never changed here.
    pub(super) fn fit_call_names(&mut self) {
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
        for block in self.request.messages.iter_mut().flat_map(|message| &mut message.blocks) {
            let Content::ToolCall(call) = &mut block.content else {
                continue;
            };
            if call.name.contains(is_odd) || !(1..=LONGEST_NAME).contains(&call.name.len()) {
                let mut plain = call.name.replace(is_odd, "_");
                plain.truncate(LONGEST_NAME);
                call.name = if plain.is_empty() { "unnamed".into() } else { plain.into() };
                self.adjustments.note("messages", "an earlier call's tool name is changed to one that providers take");
            }
        }
    }
}
