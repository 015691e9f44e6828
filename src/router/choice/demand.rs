//! What a request asks of a model. Sizes come from bytes: a tokenizer would cost more than the rest of a cold start.

use std::ops::Add;

use serde::Deserialize;

use crate::catalog::{Price, Tier};
use crate::json;
use crate::message::{Message, Metadata, Part, Role};
use crate::money::Usd;
use crate::providers::Usage;

pub const BYTES_PER_TOKEN: u64 = 4;
/// The answer that costs are estimated for when the caller gives no `max_tokens`.
const TYPICAL_ANSWER: u64 = 512;

// A token is at least a byte of text; these cover what providers add to the text.
const PER_REQUEST: Size = Size { tokens: 0, bound: 256, images: 0 };
const PER_MESSAGE: Size = Size { tokens: 4, bound: 16, images: 0 };
const PER_PART: u64 = 2;
const PER_IMAGE: Size = Size { tokens: 1_000, bound: 16_384, images: 1 };

/// Only this much of the last message is searched for signs of its kind.
const SAMPLE_BYTES: usize = 8 << 10;
const CODE: &[&str] = &[
    "```",
    "traceback",
    "stack trace",
    "refactor",
    "compile",
    "debug",
    "unit test",
    "regex",
    "sql",
    "def ",
    "fn ",
    "function",
    "#include",
    "python",
    "javascript",
    "typescript",
];
const MATHS: &[&str] = &["prove ", "theorem", "lemma", "integral", "derivative", "eigen", "\\frac", "\\sum", "∫", "∑"];

/// The routing options in a request's metadata.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Options {
    pub combo: Option<String>,
    pub model: Option<String>,
    pub budget: Option<Usd>,
    #[serde(deserialize_with = "json::whole")]
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub tools: Option<bool>,
    pub vision: Option<bool>,
    pub json_mode: Option<bool>,
    pub dry_run: Option<bool>,
    /// Tokens, in place of a prompt, when no model is called.
    #[serde(deserialize_with = "json::whole")]
    pub prompt_length: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// A guess.
    pub tokens: u64,
    /// What the prompt cannot exceed.
    pub bound: u64,
    pub images: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub tools: bool,
    pub vision: bool,
    pub json_mode: bool,
}

#[derive(Clone, Debug)]
pub struct Demand {
    pub size: Size,
    /// The conversation's earlier turns, oldest first.
    pub turns: Vec<Size>,
    pub needs: Needs,
    pub max_tokens: Option<u64>,
    /// The tier that the prompt calls for, and why.
    pub difficulty: (Tier, &'static str),
}

impl Options {
    pub fn read(metadata: &Metadata) -> Result<Self, String> {
        let options: Self = json::parse("metadata", metadata)?;
        if options.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)) {
            return Err("metadata.temperature: expected a number from 0 to 2".into());
        }
        if options.max_tokens == Some(0) {
            return Err("metadata.max_tokens: expected 1 or more".into());
        }
        Ok(options)
    }

    /// The combo, target or model that the caller asked for.
    pub fn named(&self) -> Option<&str> {
        [&self.combo, &self.model].into_iter().flatten().map(|name| name.trim()).find(|name| !name.is_empty())
    }
}

impl Size {
    pub fn of(messages: &[Message]) -> Self {
        let text = |bytes: usize| Self {
            tokens: (bytes as u64).div_ceil(BYTES_PER_TOKEN),
            bound: bytes as u64 + PER_PART,
            images: 0,
        };
        let parts = messages.iter().flat_map(|message| &message.parts).map(|part| match part {
            Part::Text(content) => text(content.len()),
            Part::Data(data) => text(json::text(data).len()),
            Part::File(_) => PER_IMAGE,
        });
        parts.chain(messages.iter().map(|_| PER_MESSAGE)).fold(Self::default(), Add::add)
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens + other.tokens, bound: self.bound + other.bound, images: self.images + other.images }
    }
}

impl Demand {
    pub fn of(messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options) -> Self {
        Self::sized(Size::of(messages), messages, earlier_turns, options)
    }

    /// For a call that will not be made, so `prompt_length` may stand for the prompt.
    pub fn supposed(messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options) -> Self {
        let given = options.prompt_length.map(u64::from).map(|tokens| Size {
            tokens,
            bound: tokens * BYTES_PER_TOKEN,
            images: 0,
        });
        Self::sized(given.unwrap_or_else(|| Size::of(messages)), messages, earlier_turns, options)
    }

    fn sized(size: Size, messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options) -> Self {
        let needs = Needs {
            tools: options.tools == Some(true),
            vision: options.vision == Some(true) || size.images > 0,
            json_mode: options.json_mode == Some(true),
        };
        Self {
            size: size + PER_REQUEST,
            turns: earlier_turns.iter().map(|turn| Size::of(turn)).collect(),
            needs,
            max_tokens: options.max_tokens.map(u64::from),
            difficulty: difficulty(messages, size, needs),
        }
    }

    /// The answer's length for an estimate, under the cap `max_tokens`.
    pub fn expected_answer(&self, max_tokens: u64) -> u64 {
        self.max_tokens.unwrap_or(TYPICAL_ANSWER).min(max_tokens)
    }

    pub fn expected_cost(&self, price: &Price, size: Size, max_tokens: u64) -> Usd {
        price.cost(&Usage { input: size.tokens, output: self.expected_answer(max_tokens), ..Usage::default() })
    }
}

fn difficulty(messages: &[Message], size: Size, needs: Needs) -> (Tier, &'static str) {
    let parts =
        messages.iter().rfind(|message| message.role == Role::User).into_iter().flat_map(|message| &message.parts);
    let texts = parts.filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
    let sample: String =
        texts.take(8).map(|text| text[..text.floor_char_boundary(SAMPLE_BYTES)].to_lowercase()).collect();
    let has_word = |sign: &&str| sample.match_indices(sign).any(|(at, _)| !sample[..at].ends_with(char::is_alphabetic));
    match (MATHS.iter().any(has_word), CODE.iter().any(has_word), size.tokens) {
        (true, ..) => (Tier::Large, "mathematics"),
        (_, true, 2_000..) => (Tier::Large, "a long prompt with code"),
        (_, true, _) => (Tier::Medium, "code"),
        (.., 2_000..) => (Tier::Medium, "a long prompt"),
        _ if needs.tools || needs.vision => (Tier::Medium, "tools or images"),
        _ => (Tier::Small, "a short, plain prompt"),
    }
}
