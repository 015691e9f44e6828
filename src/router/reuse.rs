//! Judges how much of a prompt will be sent again. Writing to a cache costs more than plain input, so only that much is
//! worth caching.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;

use super::Chat;
use crate::cache::lock;
use crate::clock;
use crate::hash;
use crate::llm::{Message, Reuse, ToolChoice};
use crate::providers::MIN_CACHED_BYTES;

/// How long a provider keeps what is cached.
pub(super) const CACHE_LIFE: Duration = Duration::from_secs(5 * 60);
const MAX_REMEMBERED: usize = 4_096;
/// Instructions that changed in so many calls in a row, as a clock in them would, are taken to change in every call.
const VOLATILE_CHANGES: u8 = 2;
/// Instructions under which the first message changed so often in a row, with no second turn in between, are taken to be
/// those of a batch of lone prompts, though these have tools or name a session.
const BATCH_CHANGES: u8 = 3;

/// What this instance has seen lately, by digest. Forgetting it costs one call its cache.
#[derive(Default)]
pub(super) struct RecentPrompts(Mutex<HashMap<u64, Seen>>);

#[derive(Clone, Copy)]
struct Seen {
    at: Timestamp,
    /// The digest of what it came with: a conversation's instructions, or the first message under some instructions.
    /// For a conversation's progress, it is a count of calls.
    companion: u64,
    /// Of the companion.
    changes_in_a_row: u8,
}

impl RecentPrompts {
    pub(super) fn reuse_of(&self, chat: &Chat) -> Reuse {
        let session = chat
            .options
            .session
            .as_ref()
            .map(|session| hash::number([session.id.as_str()]));
        if let Some(conversation) = chat.first_exchange_digest() {
            if let Some(session) = session {
                self.see(session, session);
            }
            let instructions = chat.instructions_digest();
            let is_volatile = self.keeps_changing(conversation, instructions, VOLATILE_CHANGES);
            // Two conversations may share a scripted first exchange, and take turns. Their instructions then come again.
            let has_new_instructions = !self.see_in_conversation(instructions);
            // An instance that gets only some of the calls would take a change in each user's turn for one in each call.
            let sees_every_call = self.see_call(conversation, chat.earlier_calls());
            if is_volatile && has_new_instructions && sees_every_call {
                return Reuse::Tools;
            }
            return Reuse::Conversation;
        }
        if expects_another_call(chat) {
            // An agent starts many sub-agents at once, which looks like a batch until their second calls.
            let has_parent = session.is_some_and(|session| self.recent(session).is_some());
            if has_parent && chat.request.functions().next().is_some() {
                return Reuse::Conversation;
            }
            if self.keeps_changing(chat.instructions_digest(), chat.opening_digest(), BATCH_CHANGES) {
                return Reuse::Instructions;
            }
            return Reuse::Conversation;
        }
        if bytes_of(chat.conversation_opening()) - bytes_of(chat.system_prompt()) >= MIN_CACHED_BYTES {
            let whole = chat.opening_digest();
            if self.see(whole, whole).is_some() {
                return Reuse::Conversation;
            }
        }
        if !chat.request.tools.is_empty() || bytes_of(chat.system_prompt()) >= MIN_CACHED_BYTES {
            let instructions = chat.instructions_digest();
            if self.see(instructions, instructions).is_some() {
                return Reuse::Instructions;
            }
        }
        Reuse::Nothing
    }

    /// Notes that `prompt` came with `companion`. Returns whether that has now changed so many `times` in a row.
    fn keeps_changing(&self, prompt: u64, companion: u64, times: u8) -> bool {
        let seen = self.see(prompt, companion);
        seen.is_some_and(|seen| seen.changes_in_a_row >= times)
    }

    /// Notes that `instructions` had a second turn, which ends any batch under them. Returns whether they were seen lately.
    fn see_in_conversation(&self, instructions: u64) -> bool {
        let was_seen = self.see(instructions, instructions).is_some();
        if let Some(seen) = lock(&self.0).get_mut(&instructions) {
            seen.changes_in_a_row = 0;
        }
        was_seen
    }

    /// Notes how far `conversation` has come. Returns whether no call was missed since the last one that was seen.
    fn see_call(&self, conversation: u64, earlier_calls: u64) -> bool {
        let progress = hash::number(["progress", conversation.to_string().as_str()]);
        let before = self.recent(progress);
        self.see(progress, earlier_calls);
        before.is_some_and(|before| before.companion + 1 >= earlier_calls)
    }

    fn recent(&self, digest: u64) -> Option<Seen> {
        let seen = lock(&self.0).get(&digest).copied();
        seen.filter(|seen| clock::after(seen.at, CACHE_LIFE) > clock::now())
    }

    /// Notes that `prompt` came with `companion`. Returns that note if the prompt was seen lately.
    fn see(&self, prompt: u64, companion: u64) -> Option<Seen> {
        let now = clock::now();
        let mut recent = lock(&self.0);
        if recent.len() >= MAX_REMEMBERED {
            recent.clear();
        }
        let before = recent
            .get(&prompt)
            .filter(|seen| clock::after(seen.at, CACHE_LIFE) > now);
        let was_seen = before.is_some();
        let changes_in_a_row = match before {
            Some(before) if before.companion != companion => before.changes_in_a_row.saturating_add(1),
            _ => 0,
        };
        let seen = Seen {
            at: now,
            companion,
            changes_in_a_row,
        };
        recent.insert(prompt, seen);
        was_seen.then_some(seen)
    }
}

/// For a call with no history. One that forces its only tool wants data in that tool's shape, and sends no result.
fn expects_another_call(chat: &Chat) -> bool {
    let request = &chat.request;
    let is_extraction = request.tools.len() == 1 && matches!(request.tool_choice, ToolChoice::Named(_));
    chat.options.session.is_some() && !chat.options.is_used_once && !is_extraction
}

fn bytes_of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> usize {
    messages.into_iter().flat_map(Message::texts).map(str::len).sum()
}
