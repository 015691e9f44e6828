//! From a task's input to what the router is asked.

use serde_json::Value;

use super::options::ModelOptions;
use super::strays;
use crate::json;
use crate::llm::{Adjustments, Format, Request, Sampling, ToolChoice};
use crate::message::{Message, ModelTurn, read_earlier_turns, read_messages};
use crate::router::choice::{Options, Requirements};
use crate::router::{Chat, RouteOptions};
use crate::task::{Input, TaskError};

pub(super) const TOOL_CHOICE: &str = "tool_choice";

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
    pub(crate) fn read(input: &Input, earlier_turns: &[Vec<Message>]) -> Result<Self, TaskError> {
        let options = Options::read(&input.metadata).map_err(TaskError::Invalid)?;
        let mut prompt = Self::of(&input.messages, earlier_turns, &options)?;
        prompt.chat.options.quality =
            json::parse("metadata.quality", input.metadata.get("quality").unwrap_or(&Value::Null))?;
        let request = &mut prompt.chat.request;
        let model_options: ModelOptions = json::parse("metadata", &input.metadata)?;
        prompt.checks_answer = model_options.has_format();
        model_options.apply(request, &mut prompt.adjustments)?;
        if matches!(&request.format, Format::Schema(format) if format.schema.has_unchecked_pattern()) {
            let change = "a `pattern` that looks ahead or refers back is not checked in the answer";
            prompt.adjustments.note("response_format", change);
        }
        // A task keeps its options, and a model that is forced at every step can never give its answer.
        let was_obeyed = |turn: ModelTurn| input.metadata.get(TOOL_CHOICE) == Some(&turn.tool_choice);
        if request.tool_choice.is_forced() && last_turn(&input.messages).is_some_and(was_obeyed) {
            request.tool_choice = ToolChoice::Auto;
            prompt.adjustments.note(TOOL_CHOICE, "sent as auto, as an earlier step has made the call that it forces");
        }
        strays::note(&input.metadata, &mut prompt.adjustments);
        Ok(prompt)
    }

    /// With only the options that bear on the choice of a target.
    pub(crate) fn of(
        messages: &[Message],
        earlier_turns: &[Vec<Message>],
        options: &Options,
    ) -> Result<Self, TaskError> {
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
        let earlier_turns = read_earlier_turns(earlier_turns, &mut adjustments);
        let is_dry_run = options.dry_run == Some(true);
        let mut route = route_options(options, is_dry_run);
        let last_turn = last_turn(messages);
        let continues_loop = last_turn.is_some();
        if let Some(turn) = last_turn {
            route.budget = route.budget.map(|budget| budget.saturating_sub(turn.spent));
            route.preferred = Some(turn.target);
        }
        let chat = Chat { request, earlier_turns, options: route };
        Ok(Self { chat, is_dry_run, continues_loop, checks_answer: false, adjustments })
    }
}

/// What a call that will not be made would ask of a model. Parts that cannot be read are measured as text.
pub(crate) fn supposed_demand(messages: &[Message], options: &Options) -> Requirements {
    let messages = read_earlier_turns(&[messages.to_vec()], &mut Adjustments::default()).concat();
    let sampling = Sampling { max_tokens: options.max_tokens.map(u64::from), ..Sampling::default() };
    let request = Request { messages, sampling, ..Request::default() };
    Requirements::of(&Chat { request, earlier_turns: Vec::new(), options: route_options(options, true) })
}

/// The model's turn that last paused the task.
pub(super) fn last_turn(messages: &[Message]) -> Option<ModelTurn> {
    messages.iter().rev().find_map(ModelTurn::of)
}

/// `prompt_length` stands for the prompt only in a call that `is_supposed`, not made.
pub(crate) fn route_options(options: &Options, is_supposed: bool) -> RouteOptions {
    RouteOptions {
        is_uncapped: false,
        shows_reasoning: false,

        name: options.named().map(str::to_owned),
        budget: options.budget,
        needs: options.needs(),
        quality: None,
        preferred: None,
        supposed_tokens: options.prompt_length.filter(|_| is_supposed).map(u64::from),
    }
}
