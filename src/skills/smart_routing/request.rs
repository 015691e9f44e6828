//! From a task's input to what the router is asked.

use super::ignored_options::{self, OPTIONS};
use crate::json::{self, FieldError, Fields};
use crate::llm::{Adjustments, Extra, Format, Request, Sampling, ToolChoice, options};
use crate::message::{Message, Metadata, ModelTurn, Role, read_content, read_earlier_turns, read_messages};
use crate::origin::SessionName;
use crate::router::choice::{Needs, Requirements, named_in};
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
        let mut prompt = Self::of_metadata(&input.metadata).map_err(|error| error.under("metadata"))?;
        let Self {
            chat,
            adjustments,
            continues_loop,
            ..
        } = &mut prompt;
        chat.request
            .messages
            .extend(read_messages(&input.messages, adjustments)?);
        chat.earlier_turns = read_earlier_turns(earlier_turns, adjustments);
        if matches!(&chat.request.format, Format::Schema(format) if format.schema.has_unchecked_pattern()) {
            let change = "a `pattern` that looks ahead or refers back is not checked in the answer";
            adjustments.note("response_format", change);
        }
        if let Some(turn) = last_turn(&input.messages) {
            *continues_loop = true;
            // A task keeps its options, and a model that is forced at every step can never give its answer.
            let was_obeyed = input.metadata.get(TOOL_CHOICE) == Some(&turn.tool_choice);
            if chat.request.tool_choice.is_forced() && was_obeyed {
                chat.request.tool_choice = ToolChoice::Auto;
                adjustments.note(
                    TOOL_CHOICE,
                    "sent as auto, as an earlier step has made the call that it forces",
                );
            }
            chat.options.budget = chat.options.budget.map(|budget| budget.saturating_sub(turn.spent));
            chat.options.preferred = Some(turn.target);
        } else if input.messages.len() > 1 {
            // The caller keeps this history. A paused task, or a lone result that lacks its task's id, is not mended.
            chat.request.pair_calls_and_results(adjustments);
        }
        ignored_options::note(&input.metadata, adjustments);
        Ok(prompt)
    }

    /// Its only message is the `system` option.
    fn of_metadata(metadata: &Metadata) -> Result<Self, FieldError> {
        // Any other key is the caller's own.
        let known = metadata.iter().filter(|(name, _)| OPTIONS.contains(&name.as_str()));
        let mut fields = Fields(known.map(|(name, value)| (name.clone(), value.clone())).collect());
        let is_dry_run = fields.flag("dry_run")?;
        let mut route = route_options(&mut fields)?;
        route.name = named_in(metadata).map(str::to_owned);
        if !is_dry_run {
            route.supposed_tokens = None;
        }
        let mut adjustments = Adjustments::default();
        let mut request = model_options(&mut fields, &mut adjustments)?;
        let checks_answer = !matches!(request.format, Format::Text);
        if route.needs.json_mode && !checks_answer {
            request.format = Format::JsonObject;
        }
        let chat = Chat {
            request,
            earlier_turns: Vec::new(),
            options: route,
        };
        Ok(Self {
            chat,
            is_dry_run,
            continues_loop: false,
            checks_answer,
            adjustments,
        })
    }
}

fn route_options(fields: &mut Fields) -> Result<RouteOptions, FieldError> {
    // `named_in` would pass over a name that is not text, and the prompt would go to any model.
    fields.optional::<String>("combo")?;
    fields.optional::<String>("model")?;
    SessionName::from_json(fields.get("session")).map_err(|error| FieldError::new("session", error.to_string()))?;
    // In place of a list of definitions, `true` only asks for a model that can call tools.
    let tools = fields.get("tools").is_boolean() && fields.flag("tools")?;
    let prompt_length = json::whole(fields.take("prompt_length"));
    Ok(RouteOptions {
        budget: fields.optional("budget")?,
        quality: fields.optional("quality")?,
        needs: Needs {
            tools,
            vision: fields.flag("vision")?,
            json_mode: fields.flag("json_mode")?,
        },
        supposed_tokens: prompt_length
            .map_err(|error| FieldError::new("prompt_length", error))?
            .map(u64::from),
        ..RouteOptions::default()
    })
}

/// A task passes no unknown field on to a provider.
fn model_options(fields: &mut Fields, adjustments: &mut Adjustments) -> Result<Request, FieldError> {
    // Without its type a format is read as text, and its schema would be lost without a word.
    let format = fields.get("response_format");
    if format.is_object() && format["type"].as_str().is_none_or(str::is_empty) {
        return Err(FieldError::new(
            "response_format.type",
            "expected `text`, `json_object` or `json_schema`",
        ));
    }
    let mut request = options::read(fields)?;
    for tool in request.tools.extract_if(.., |tool| tool.is_hosted()) {
        let kind = crate::json::excerpt(tool.extra.own_type().unwrap_or_default(), 60);
        adjustments.note(
            "tools",
            format!("`{kind}` is left out, as a task offers only tools that the caller runs"),
        );
    }
    for tool in &mut request.tools {
        tool.extra = Extra::default();
    }
    if let Some(content) = fields.optional("system")? {
        let system = Message::new(Role::System, read_content("system", content)?);
        request.messages =
            read_messages(&[system], adjustments).map_err(|error| FieldError::new("system", error.problem))?;
    }
    Ok(request)
}

/// What a call that will not be made would ask of a model. Parts that cannot be read are measured as text.
pub(crate) fn supposed_requirements(
    messages: &[Message],
    prompt_length: Option<u64>,
    max_tokens: Option<u64>,
) -> Requirements {
    // A count from a phrase can be of any size, and is multiplied later.
    let bounded = |tokens: u64| tokens.min(u32::MAX.into());
    let messages = read_earlier_turns(&[messages.to_vec()], &mut Adjustments::default()).concat();
    let sampling = Sampling {
        max_tokens: max_tokens.map(bounded),
        ..Sampling::default()
    };
    let request = Request {
        messages,
        sampling,
        ..Request::default()
    };
    let options = RouteOptions {
        supposed_tokens: prompt_length.map(bounded),
        ..RouteOptions::default()
    };
    Requirements::of(&Chat {
        request,
        earlier_turns: Vec::new(),
        options,
    })
}

/// The model's turn that last paused the task.
pub(super) fn last_turn(messages: &[Message]) -> Option<ModelTurn> {
    messages.iter().rev().find_map(ModelTurn::of)
}
