//! What a request asks of a model.

use super::size::PER_REQUEST;
use super::size_floor::SizeFloor;
use super::{BYTES_PER_TOKEN, CountedPrefix, Difficulty, Size};
use crate::catalog::{Price, Tier};
use crate::config::{Dial, Target};
use crate::json;
use crate::llm::{Block, CacheMark, File, Format, Message, Operation, Usage};
use crate::money::Usd;
use crate::providers::HostedNeeds;
use crate::router::{Chat, RouteOptions};
use crate::session::SessionId;

/// The answer that costs are estimated for when the caller gives no `max_tokens`.
const TYPICAL_ANSWER: u64 = 512;
/// A session that opens with so many tokens has a cache to lose from its first call on.
const LONG_OPENING: u64 = 1_024;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub tools: bool,
    pub vision: bool,
    pub json_mode: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Requirements {
    pub operation: Operation,
    pub size: Size,
    pub(super) size_floor: SizeFloor,
    /// Those of the newest turn, which a model must be able to read.
    pub files: Vec<File>,
    /// Those of the request's other turns. A model that cannot read them answers without.
    pub old_files: Vec<File>,
    /// The conversation's earlier turns, oldest first, each with its files.
    pub turns: Vec<(Size, Vec<File>)>,
    /// It is looked up only where a budget or a rate depends on it.
    pub counted: Option<CountedPrefix>,
    pub longest_cache: CacheMark,
    pub needs: Needs,
    pub hosted: HostedNeeds,
    pub has_schema: bool,
    pub max_tokens: Option<u64>,
    /// Whether the model's own limit applies where there is no `max_tokens`.
    pub is_uncapped: bool,
    pub difficulty: Difficulty,
    /// The request's own `quality`, or else its combo's dial.
    pub dial: Option<Dial>,
    pub session: Option<SessionFacts>,
}

/// What a choice goes by for a call in a session.
#[derive(Clone, Debug)]
pub(crate) struct SessionFacts {
    pub id: SessionId,
    /// Whether its tools, system prompt and first message are long enough to be cached. That is the same in every call.
    pub has_long_opening: bool,
    /// A guess at the tokens that the call before did not send. `None` in the first call.
    pub new_tokens: Option<u64>,
    /// What its earlier turns went by, where the ranking goes by difficulty.
    pub(super) earlier_difficulty: Option<Difficulty>,
}

impl Requirements {
    pub(crate) fn of(chat: &Chat) -> Self {
        let Chat {
            request,
            earlier_turns,
            options,
        } = chat;
        let (size, size_floor) = match options.supposed_tokens {
            Some(tokens) => {
                let size = Size {
                    tokens,
                    bound: tokens * BYTES_PER_TOKEN,
                    images: 0,
                };
                (size, SizeFloor::exactly(tokens))
            }
            None => {
                let size = Size::of_request(request);
                (size, SizeFloor::of(request, size))
            }
        };
        let (old_turns, newest_turn) = request.messages.split_at(request.newest_turn_start());
        let files = files_in(newest_turn);
        let needs = Needs {
            tools: options.needs.tools || request.functions().next().is_some(),
            vision: options.needs.vision || files.iter().any(|file| !file.is_pdf()),
            json_mode: options.needs.json_mode || !matches!(request.format, Format::Text),
        };
        Self {
            operation: Operation::Chat,
            size: size + PER_REQUEST,
            size_floor,
            files,
            old_files: files_in(old_turns),
            turns: earlier_turns
                .iter()
                .map(|turn| (Size::of_messages(turn), files_in(turn)))
                .collect(),
            counted: None,
            longest_cache: longest_cache(chat),
            needs,
            hosted: HostedNeeds::of(request),
            has_schema: matches!(request.format, Format::Schema(_)),
            max_tokens: request.sampling.max_tokens,
            is_uncapped: options.is_uncapped,
            difficulty: Difficulty::of(chat, size.tokens),
            dial: options.quality.map(Dial::Quality),
            session: SessionFacts::of(chat, size),
        }
    }

    pub(crate) fn of_embeddings(size: Size, options: &RouteOptions) -> Self {
        Self {
            operation: Operation::Embeddings,
            size,
            size_floor: SizeFloor::default(),
            files: Vec::new(),
            old_files: Vec::new(),
            turns: Vec::new(),
            counted: None,
            longest_cache: CacheMark::FiveMinutes,
            needs: Needs::default(),
            hosted: HostedNeeds::default(),
            has_schema: false,
            // A budget must leave room for some answer, so one token stands for the vectors.
            max_tokens: Some(1),
            is_uncapped: false,
            difficulty: Difficulty::typical_of(Tier::Small),
            dial: options.quality.map(Dial::Quality),
            session: None,
        }
    }

    /// A session goes by its hardest prompt so far, so that it never moves down to a model whose cache is cold.
    pub(crate) fn go_by_hardest_prompt(&mut self, chat: &Chat) {
        if let Some(session) = &mut self.session
            && let Some(earlier) = Difficulty::hardest_earlier(chat)
        {
            session.earlier_difficulty = Some(earlier);
            self.difficulty = Difficulty(self.difficulty.0.max(earlier.0));
        }
    }

    /// The answer's length for an estimate, under the cap `max_tokens`.
    pub(crate) fn expected_answer(&self, max_tokens: u64) -> u64 {
        self.max_tokens.unwrap_or(TYPICAL_ANSWER).min(max_tokens)
    }

    /// In a session, what the call before sent is taken to be in the cache.
    pub(crate) fn expected_cost(&self, price: &Price, size: Size, max_tokens: u64) -> Usd {
        let new_tokens = self.session.as_ref().and_then(|session| session.new_tokens);
        let sent_before = new_tokens.map_or(0, |new| size.tokens.saturating_sub(new));
        let cached = if sent_before >= LONG_OPENING { sent_before } else { 0 };
        price.cost(&Usage {
            input: size.tokens - cached,
            cache_read: cached,
            output: self.expected_answer(max_tokens),
            ..Usage::default()
        })
    }

    pub(crate) fn counted_at(&self, target: &Target) -> Option<&CountedPrefix> {
        self.counted.as_ref().filter(|prefix| *prefix.target == *target.name)
    }

    /// The prompt with the newest `turns` of the conversation.
    pub(crate) fn size_with(&self, turns: usize) -> Size {
        self.size + self.turns.iter().rev().take(turns).map(|(size, _)| *size).sum()
    }
}

impl SessionFacts {
    /// `size` is that of the chat's request.
    fn of(chat: &Chat, size: Size) -> Option<Self> {
        let session = chat.options.session.as_ref()?;
        let tokens_of = |message| Size::of_messages(std::slice::from_ref(message)).tokens;
        let of_tools = size
            .tokens
            .saturating_sub(Size::of_messages(&chat.request.messages).tokens);
        let opening = of_tools + chat.conversation_opening().map(tokens_of).sum::<u64>();
        Some(Self {
            id: session.id.clone(),
            has_long_opening: opening >= LONG_OPENING,
            new_tokens: chat.has_history().then(|| chat.new_messages().map(tokens_of).sum()),
            earlier_difficulty: None,
        })
    }

    /// The cost by which targets are compared. It does not depend on the call, so that their order never changes.
    pub(super) fn typical_cost(&self, price: &Price) -> Usd {
        let cache_read = if self.has_long_opening { 20_000 } else { 0 };
        price.cost(&Usage {
            input: 1_000,
            cache_read,
            output: TYPICAL_ANSWER,
            ..Usage::default()
        })
    }
}

/// The longest time for which the request may ask to be cached. What is passed on unread could ask for any.
fn longest_cache(chat: &Chat) -> CacheMark {
    let request = &chat.request;
    let is_long = |mark| mark == Some(CacheMark::OneHour);
    let may_be_long = |block: &Block| is_long(block.cache) || block.extra.own_type().is_some();
    let names_a_time = request
        .native
        .as_ref()
        .is_some_and(|native| json::text(&native.fields).contains("\"ttl\""));
    let mut blocks = chat.messages().flat_map(|message| &message.blocks);
    if names_a_time || blocks.any(may_be_long) || request.tools.iter().any(|tool| is_long(tool.cache)) {
        CacheMark::OneHour
    } else {
        CacheMark::FiveMinutes
    }
}

fn files_in(messages: &[Message]) -> Vec<File> {
    messages.iter().flat_map(Message::files).cloned().collect()
}
