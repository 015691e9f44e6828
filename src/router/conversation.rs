//! What a chat's messages show of its session: how it opened, and how much of it a provider has seen before.

use super::Chat;
use crate::access::Owner;
use crate::hash;
use crate::llm::{Content, FileSource, Message, Role};
use crate::session::Session;

/// Anthropic's coding agent opens its system prompt with such a line, which may differ in every request.
pub(super) const ATTRIBUTION: &str = "x-anthropic-billing-header:";

impl Chat {
    /// Puts the call in the session that its client `named`. Without one, a conversation is known by its opening.
    pub(crate) fn join_session(&mut self, owner: &Owner, named: Option<Session>) {
        self.options.session = named;
        if self.options.session.is_none() && self.is_conversation() {
            self.options.session = Some(Session::of_opening(owner, self.opening_digest()));
        }
    }

    /// Whether it has tools or earlier turns, unlike a lone prompt.
    pub(crate) fn is_conversation(&self) -> bool {
        self.request.functions().next().is_some() || self.has_history()
    }

    pub(super) fn has_history(&self) -> bool {
        self.earlier_answers().next().is_some()
    }

    /// How many answers its history holds. One answer may be several messages in a row.
    pub(super) fn earlier_calls(&self) -> u64 {
        let mut calls = 0;
        let mut was_answer = false;
        for message in self.turns() {
            let is_answer = message.role == Role::Assistant;
            calls += u64::from(is_answer && !was_answer);
            was_answer = is_answer;
        }
        calls
    }

    /// The earlier turns, and then the request's own messages.
    pub(crate) fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.earlier_turns.iter().flatten().chain(&self.request.messages)
    }

    /// The system prompt and the first user's message. A sub-agent's differ from its parent's.
    pub(super) fn conversation_opening(&self) -> impl Iterator<Item = &Message> {
        let first_prompt = self.messages().find(|message| message.role == Role::User);
        self.system_prompt().iter().chain(first_prompt)
    }

    pub(super) fn opening_digest(&self) -> u64 {
        hash::number(self.conversation_opening().flat_map(identifying_parts))
    }

    /// Stands for the tools and the system prompt.
    pub(super) fn instructions_digest(&self) -> u64 {
        let tools = self.request.functions().map(|tool| &*tool.name);
        hash::number(tools.chain(self.system_prompt().iter().flat_map(identifying_parts)))
    }

    /// Stands for the first user's message and its answer, which tell a conversation apart whatever its system prompt.
    pub(super) fn first_exchange_digest(&self) -> Option<u64> {
        let prompt = self.messages().find(|message| message.role == Role::User)?;
        let answer = self.earlier_answers().next()?;
        Some(hash::number(identifying_parts(prompt).chain(identifying_parts(answer))))
    }

    /// The messages that the call before this one did not have, newest first: its answer, and all that followed.
    pub(super) fn new_messages(&self) -> impl Iterator<Item = &Message> {
        let mut has_reached_answer = false;
        self.turns().rev().take_while(move |message| {
            let is_answer = message.role == Role::Assistant;
            let is_before_answer = has_reached_answer && !is_answer;
            has_reached_answer |= is_answer;
            !is_before_answer
        })
    }

    pub(super) fn system_prompt(&self) -> &[Message] {
        &self.request.messages[..self.request.system_end()]
    }

    fn earlier_answers(&self) -> impl Iterator<Item = &Message> {
        self.turns().filter(|message| message.role == Role::Assistant)
    }

    /// All but the system prompt. A last message of the model's is the start of its answer, and no earlier turn.
    fn turns(&self) -> impl DoubleEndedIterator<Item = &Message> {
        let own = &self.request.messages[self.request.system_end()..];
        let own = match own.split_last() {
            Some((last, before)) if last.role == Role::Assistant => before,
            _ => own,
        };
        self.earlier_turns.iter().flatten().chain(own)
    }
}

/// The parts of a message that tell it from another.
fn identifying_parts(message: &Message) -> impl Iterator<Item = &str> {
    message.contents().filter_map(|content| match content {
        Content::Text(text) if !text.starts_with(ATTRIBUTION) => Some(&**text),
        Content::ToolCall(call) => Some(&*call.id),
        Content::File(file) => match &file.source {
            FileSource::Url(text) | FileSource::Base64(text) => Some(&**text),
        },
        _ => None,
    })
}
