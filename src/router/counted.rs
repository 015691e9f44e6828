//! Remembers how many tokens a provider counted in a prompt, for the next turn, which starts with that prompt.
//!
//! Without a count, a prompt's worst case is one token for each byte, and an interrupted call cannot tell what it read
//! from the cache. A count is stored under a digest of the whole prompt, so it holds for exactly that text.

use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::choice::{CountedPrefix, Size};
use super::conversation::ATTRIBUTION;
use super::reuse::CACHE_LIFE;
use super::{Attempt, Chat};
use crate::access::Owner;
use crate::llm::{Content, FileSource, Format, Message, Request, Role, ToolChoice, WithExtra};
use crate::scope::Scope;
use crate::store::{Key, Priority, Store, Write};
use crate::{clock, json};

/// A shorter prompt is not cached, and its worst case is small.
pub(super) const MIN_TOKENS: u64 = 1_024;
/// The last turns may have been interrupted, and so have no count.
const TURNS_TO_LOOK_BACK: usize = 3;
const KEPT: Duration = Duration::from_secs(86_400);
const LONGEST_ATTRIBUTION: usize = 200;
/// Fields of a request with which a provider drops a part of the prompt before it counts it.
const SHORTENING_FIELDS: [&str; 6] = [
    "context_management",
    "truncation",
    "truncate_prompt_tokens",
    "transforms",
    "plugins",
    "chat_template_kwargs",
];
const COUNT: &str = "doc";

pub(super) struct PromptDigests {
    store: Store,
    whole: Key,
    /// The prompts of the turns before, newest first, each with the size of all that this one adds to it.
    earlier: Vec<(Key, Size)>,
    turns: usize,
    is_in_session: bool,
    found: OnceLock<Option<CountedPrefix>>,
}

#[derive(Serialize, Deserialize)]
struct Count {
    target: String,
    tokens: u64,
    cached_until: Timestamp,
}

impl PromptDigests {
    /// `None` if the prompt has a file by URL, which may grow while its text stays the same.
    pub(super) fn of(chat: &Chat, owner: &Owner, store: &Store) -> Option<Self> {
        let (system, own) = chat.request.messages.split_at(chat.request.system_end());
        let earlier_turns = chat.earlier_turns.iter().flatten();
        let messages: Vec<_> = system.iter().chain(earlier_turns).chain(own).collect();
        let is_answer = |place: usize| messages[place].role == Role::Assistant;
        let answers = (1..messages.len()).filter(|place| is_answer(*place) && !is_answer(place - 1));
        let last_answers: Vec<_> = answers.rev().take(TURNS_TO_LOOK_BACK).collect();

        let mut digest = Digest(Context::new(&SHA256));
        digest.add(owner.as_str());
        digest.add_options(&chat.request);
        let mut earlier = Vec::new();
        for (place, message) in messages.iter().enumerate() {
            if last_answers.contains(&place) {
                earlier.insert(0, (digest.key(), Size::after_prefix(&chat.request, &messages[place..])));
            }
            digest.add_message(message, place == 0)?;
        }
        Some(Self {
            store: store.clone(),
            whole: digest.key(),
            earlier,
            turns: chat.earlier_turns.len(),
            is_in_session: chat.options.session.is_some(),
            found: OnceLock::new(),
        })
    }

    /// The count of the newest turn that has one. It is read only once, and a failure leaves the prompt uncounted.
    pub(super) async fn look_up(&self) -> Option<&CountedPrefix> {
        if self.found.get().is_none() {
            let mut found = self.first_of(self.earlier.iter().take(1)).await;
            if found.is_none() {
                found = self.first_of(self.earlier.iter().skip(1)).await;
            }
            self.found.set(found).ok();
        }
        self.found()
    }

    /// What [`PromptDigests::look_up`] gave, if it has run.
    pub(super) fn found(&self) -> Option<&CountedPrefix> {
        self.found.get()?.as_ref()
    }

    /// Stores the attempt's count, if that is the provider's own and covers the whole prompt.
    pub(super) fn remember(&self, attempt: &Attempt, scope: &Scope) {
        // A lone prompt seldom has a second turn, so its count is worth a write only where counts are being looked up.
        if !self.is_in_session && self.found.get().is_none() {
            return;
        }
        let Some(bill) = attempt.bill else {
            return;
        };
        // With the provider's own tools, the count adds up several readings of the prompt.
        if bill.is_prompt_guessed || attempt.hosted.steps > 0 || attempt.candidate.turns < self.turns {
            return;
        }
        let rates = attempt.target().spec.price.as_ref().map(|price| price.base);
        let caches_unasked = rates.is_some_and(|rates| rates.cache_read.is_some() && rates.cache_write.is_none());
        let is_cached = caches_unasked || bill.usage.input < bill.usage.prompt_tokens();
        let now = clock::now();
        let count = Count {
            target: attempt.target().name.to_string(),
            // Some servers leave out what they have cached, and would bill it once their cache is cold.
            tokens: bill.usage.prompt_tokens().max(attempt.candidate.size.tokens / 2),
            cached_until: if is_cached { clock::after(now, CACHE_LIFE) } else { now },
        };
        let write = Write::put(self.whole.clone())
            .set_json(COUNT, &count)
            .expires(clock::after(now, KEPT))
            .with_priority(Priority::Deferred);
        let store = self.store.clone();
        scope.spawn(async move {
            if let Err(error) = store.write(write).await {
                tracing::warn!(%error, "a prompt's count was not stored");
            }
        });
    }

    async fn first_of(&self, prompts: impl Iterator<Item = &(Key, Size)>) -> Option<CountedPrefix> {
        let mut reads = Vec::new();
        for (key, rest) in prompts {
            reads.push(self.read(key, *rest));
        }
        join_all(reads).await.into_iter().flatten().next()
    }

    async fn read(&self, key: &Key, rest: Size) -> Option<CountedPrefix> {
        let item = self.store.get(key.clone()).await.ok()??;
        let count: Count = item.json(COUNT).ok()?;
        Some(CountedPrefix {
            target: count.target,
            tokens: count.tokens,
            is_cached: count.cached_until > clock::now(),
            rest,
        })
    }
}

/// Of all that a provider's count depends on. Cache marks move from turn to turn, and are left out.
struct Digest(Context);

impl Digest {
    fn key(&self) -> Key {
        let digest = self.0.clone().finish();
        Key::new(format!("counted#{}", hex::encode(&digest.as_ref()[..16])), "prompt")
    }

    fn add(&mut self, text: &str) {
        self.0.update(&(text.len() as u64).to_le_bytes());
        self.0.update(text.as_bytes());
    }

    fn add_options(&mut self, request: &Request) {
        let sends_tools = request.tool_choice != ToolChoice::None;
        let api = request.native.as_ref().map(|native| native.api);
        self.add(&format!(
            "{:?}",
            (api, request.effort, sends_tools, request.tools.len())
        ));
        for name in SHORTENING_FIELDS {
            let field = request.native.as_ref().and_then(|native| native.fields.get(name));
            self.add(&json::text(&field));
        }
        for tool in &request.tools {
            self.add(&tool.name);
            self.add(tool.description.as_deref().unwrap_or_default());
            self.add(&json::text(tool.parameters.value()));
            self.add(tool.extra.own_type().unwrap_or_default());
        }
        match &request.format {
            Format::Schema(format) => self.add(&json::text(format)),
            Format::Text | Format::JsonObject => self.add(""),
        }
    }

    fn add_message(&mut self, message: &Message, is_first: bool) -> Option<()> {
        self.add(&format!("{:?} {}", message.role, message.blocks.len()));
        for (place, block) in message.blocks.iter().enumerate() {
            // The attribution line differs in every request, and the margin after a counted prefix covers it.
            let is_attribution = |text: &str| text.starts_with(ATTRIBUTION) && text.len() <= LONGEST_ATTRIBUTION;
            if is_first && place == 0 && block.content.as_text().is_some_and(is_attribution) {
                continue;
            }
            self.add(block.extra.own_type().unwrap_or_default());
            // Such as an image's `detail`, which can make it count a hundred times as much.
            if matches!(block.content, Content::File(_)) {
                let options = block.extra.without("cache_control");
                self.add(&json::text(&WithExtra(json!({}), &options)));
            }
            self.add_content(&block.content)?;
        }
        Some(())
    }

    fn add_content(&mut self, content: &Content) -> Option<()> {
        match content {
            Content::Text(text) => self.add_all(&["text", text]),
            Content::File(file) => match &file.source {
                FileSource::Base64(data) => self.add_all(&["file", &file.media_type, data]),
                FileSource::Url(_) => return None,
            },
            Content::ToolCall(call) => {
                let signature = call.signature.as_ref().map_or("", |signature| &signature.value);
                self.add_all(&["call", &call.id, &call.name, &call.arguments, signature]);
            }
            Content::ToolResult(result) => {
                self.add_all(&["result", &result.call_id, &result.content.len().to_string()]);
                for content in &result.content {
                    self.add_content(content)?;
                }
            }
            Content::Reasoning(reasoning) => {
                self.add_all(&["reasoning", &reasoning.text, &json::text(&reasoning.signature)]);
            }
        }
        Some(())
    }

    fn add_all(&mut self, texts: &[&str]) {
        for text in texts {
            self.add(text);
        }
    }
}
