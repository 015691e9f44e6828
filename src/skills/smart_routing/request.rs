//! From a task's input to what the router is asked.

use super::options::ModelOptions;
use super::strays;
use crate::json;
use crate::llm::{Adjustments, Format, Request, Sampling};
use crate::message::{Message, ModelTurn, read_messages};
use crate::router::choice::Options;
use crate::router::{Chat, RouteOptions};
use crate::task::{Input, TaskError};

pub(crate) struct Prompt {
    pub chat: Chat,
    pub is_dry_run: bool,
    /// Whether the input holds a model's turn that paused the task.
    pub continues_loop: bool,
    /// Whether the caller gave a `response_format` other than text. `json_mode` alone asks for no check.
    pub checks_answer: bool,
    /// What was changed or passed over in reading the input.
    pub adjustments: Adjustments,
}

impl Prompt {
    pub fn read(input: &Input, earlier_turns: &[Vec<Message>]) -> Result<Self, TaskError> {
        let options = Options::read(&input.metadata).map_err(TaskError::Invalid)?;
        let mut prompt = Self::of(&input.messages, earlier_turns, &options)?;
        let request = &mut prompt.chat.request;
        let model_options: ModelOptions = json::parse("metadata", &input.metadata)?;
        prompt.checks_answer = model_options.has_format();
        model_options.apply(request, &mut prompt.adjustments)?;
        if matches!(&request.format, Format::Schema(format) if format.schema.has_unchecked_pattern()) {
            let change = "a `pattern` that looks ahead or refers back is not checked in the answer";
            prompt.adjustments.note("response_format", change);
        }
        strays::note(&input.metadata, &mut prompt.adjustments);
        Ok(prompt)
    }

    /// With only the options that bear on the choice of a target.
    pub fn of(messages: &[Message], earlier_turns: &[Vec<Message>], options: &Options) -> Result<Self, TaskError> {
        let mut adjustments = Adjustments::default();
        let request = Request {
            messages: read_messages(messages, &mut adjustments)?,
            format: if options.json_mode == Some(true) { Format::JsonObject } else { Format::Text },
            sampling: Sampling {
                max_tokens: options.max_tokens.map(u64::from),
                temperature: options.temperature,
                ..Sampling::default()
            },
            ..Request::default()
        };
        let earlier_turns = earlier_turns.iter().map(|turn| read_messages(turn, &mut adjustments));
        let earlier_turns = earlier_turns.collect::<Result<_, _>>()?;
        let is_dry_run = options.dry_run == Some(true);
        let mut route = route_options(options, is_dry_run);
        let last_turn = messages.iter().rev().find_map(ModelTurn::of);
        let continues_loop = last_turn.is_some();
        if let Some(turn) = last_turn {
            route.budget = route.budget.map(|budget| budget.saturating_sub(turn.spent));
            route.preferred = Some(turn.target);
        }
        let chat = Chat { request, earlier_turns, options: route };
        Ok(Self { chat, is_dry_run, continues_loop, checks_answer: false, adjustments })
    }
}

/// `prompt_length` stands for the prompt only in a call that `is_supposed`, not made.
pub(crate) fn route_options(options: &Options, is_supposed: bool) -> RouteOptions {
    RouteOptions {
        name: options.named().map(str::to_owned),
        budget: options.budget,
        needs: options.needs(),
        preferred: None,
        supposed_tokens: options.prompt_length.filter(|_| is_supposed).map(u64::from),
    }
}
