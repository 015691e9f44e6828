//! What a request asks of a model.

use super::dial::usual_tier;
use super::size::PER_REQUEST;
use super::{BYTES_PER_TOKEN, Difficulty, Size};
use crate::catalog::{Price, Tier};
use crate::config::{Dial, Tuning};
use crate::llm::{File, Format, Message, Usage};
use crate::money::Usd;
use crate::router::Chat;

/// The answer that costs are estimated for when the caller gives no `max_tokens`.
const TYPICAL_ANSWER: u64 = 512;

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

/// A [`Demand`], and what its released fields have no room for.
#[derive(Clone, Debug)]
pub(crate) struct Requirements {
    pub demand: Demand,
    pub difficulty: Difficulty,
    /// The request's own dial. The planner adds what the combo says.
    pub tuning: Tuning,
    pub has_schema: bool,
    pub is_uncapped: bool,
    pub files: Vec<File>,
    /// The files of each earlier turn, oldest first.
    pub turn_files: Vec<Vec<File>>,
}

impl Requirements {
    pub fn of(chat: &Chat) -> Self {
        let Chat { request, earlier_turns, options } = chat;
        let size = match options.supposed_tokens {
            Some(tokens) => Size { tokens, bound: tokens * BYTES_PER_TOKEN, images: 0 },
            None => Size::of_request(request),
        };
        let files = files_in(&request.messages);
        let needs = Needs {
            tools: options.needs.tools || !request.tools.is_empty(),
            vision: options.needs.vision || files.iter().any(|file| !file.is_pdf()),
            json_mode: options.needs.json_mode || !matches!(request.format, Format::Text),
        };
        let difficulty = Difficulty::of(chat, size.tokens);
        let tuning = Tuning { dial: options.quality.map(Dial::Quality), is_cascade: false };
        let demand = Demand {
            size: size + PER_REQUEST,
            turns: earlier_turns.iter().map(|turn| Size::of_messages(turn)).collect(),
            needs,
            max_tokens: request.sampling.max_tokens,
            difficulty: (usual_tier(difficulty, tuning.dial), "the prompt's difficulty"),
        };
        let turn_files = earlier_turns.iter().map(|turn| files_in(turn)).collect();
        let has_schema = matches!(request.format, Format::Schema(_));
        Self { demand, difficulty, tuning, has_schema, is_uncapped: options.is_uncapped, files, turn_files }
    }

    /// A request's own `quality` wins over its combo's dial.
    pub fn in_combo(self, combo: Tuning) -> Self {
        Self { tuning: Tuning { dial: self.tuning.dial.or(combo.dial), ..combo }, ..self }
    }
}

impl From<Demand> for Requirements {
    fn from(demand: Demand) -> Self {
        Self {
            difficulty: Difficulty::typical_of(demand.difficulty.0),
            tuning: Tuning::default(),
            has_schema: false,
            is_uncapped: false,
            files: Vec::new(),
            turn_files: vec![Vec::new(); demand.turns.len()],
            demand,
        }
    }
}

impl Demand {
    /// The answer's length for an estimate, under the cap `max_tokens`.
    pub fn expected_answer(&self, max_tokens: u64) -> u64 {
        self.max_tokens.unwrap_or(TYPICAL_ANSWER).min(max_tokens)
    }

    pub fn expected_cost(&self, price: &Price, size: Size, max_tokens: u64) -> Usd {
        price.cost(&Usage { input: size.tokens, output: self.expected_answer(max_tokens), ..Usage::default() })
    }

    /// The prompt with the newest `turns` of the conversation.
    pub(crate) fn size_with(&self, turns: usize) -> Size {
        self.size + self.turns.iter().rev().take(turns).copied().sum()
    }
}

fn files_in(messages: &[Message]) -> Vec<File> {
    messages.iter().flat_map(Message::files).cloned().collect()
}
