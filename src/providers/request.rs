//! What the wires' requests have in common.

use std::borrow::Cow;

use serde_json::Value;

use super::{Failure, FailureKind, Prompt};
use crate::message::{File, Message, Part, Role};

/// Only some wires have a switch for JSON mode, and OpenAI's refuses a prompt that does not mention JSON.
const JSON_INSTRUCTION: &str = "Answer with one JSON object and nothing else.";

/// A wire's request, before it has an address and a key.
pub(super) struct Request {
    /// Segments to add to the base URL.
    pub path: Vec<String>,
    pub body: Value,
}

pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Image(&'a File),
}

pub(super) struct Turn<'a> {
    pub is_user: bool,
    pub content: Vec<Content<'a>>,
}

impl<'a> Prompt<'a> {
    /// All system messages as one, since most wires take no more.
    pub(super) fn system(&self) -> Option<String> {
        let given =
            self.messages.iter().filter(|message| message.role == Role::System).flat_map(|message| content(message));
        let texts = given.filter_map(|content| match content {
            Content::Text(text) => Some(text),
            Content::Image(_) => None,
        });
        let texts: Vec<_> = texts.chain(self.json_mode.then_some(JSON_INSTRUCTION.into())).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// The other messages, with neighbours of one role joined and empty text left out: some wires refuse either.
    pub(super) fn turns(&self) -> Vec<Turn<'a>> {
        let mut turns: Vec<Turn> = Vec::new();
        for message in self.messages.iter().filter(|message| message.role != Role::System) {
            let (is_user, content): (_, Vec<_>) = (message.role == Role::User, content(message).collect());
            match turns.last_mut() {
                Some(last) if last.is_user == is_user => last.content.extend(content),
                _ if content.is_empty() => {}
                _ => turns.push(Turn { is_user, content }),
            }
        }
        turns
    }
}

impl Turn<'_> {
    pub fn role(&self) -> &'static str {
        if self.is_user { "user" } else { "assistant" }
    }
}

fn content(message: &Message) -> impl Iterator<Item = Content<'_>> {
    message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => (!text.trim().is_empty()).then(|| Content::Text(text.into())),
        Part::Data(data) => Some(Content::Text(data.to_string().into())),
        Part::File(file) => Some(Content::Image(file)),
    })
}

pub(super) fn media_type(image: &File) -> &str {
    image.media_type.as_deref().unwrap_or("image/jpeg")
}

pub(super) fn cannot_take(what: &str) -> Failure {
    Failure::new(FailureKind::BadRequest, format!("this provider cannot take {what}"))
}
