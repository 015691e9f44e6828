//! What can be found wrong with a whole answer without asking another model.

use serde_json::Value;

use crate::llm::{FinishReason, FormatError, Message, Request, ToolCall, ToolChoice};

/// Why a cascade rejects a model's answer. Each message completes a sentence that starts "its answer".
#[derive(Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("was cut at its cap")]
    Cut,
    #[error("{0}")]
    Format(FormatError),
    #[error("calls a tool that it may not call")]
    WrongTool,
    #[error("calls no tool, though it had to")]
    NoCall,
    #[error("calls `{0}` with arguments that do not fit its schema")]
    Arguments(String),
}

impl Flaw {
    /// In words that quote nothing of the answer.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Cut => "its answer was cut at its cap",
            Self::Format(_) => "its answer does not fit the format",
            Self::WrongTool | Self::NoCall | Self::Arguments(_) => "its tool call is malformed",
        }
    }

    /// Whether the answer is still better than none.
    pub(crate) fn leaves_it_usable(&self) -> bool {
        matches!(self, Self::Cut | Self::Format(_))
    }
}

/// An empty answer has failed as an attempt before it could come here.
pub(super) fn check(request: &Request, turn: &Message, reason: FinishReason) -> Result<(), Flaw> {
    if reason == FinishReason::Length {
        return Err(Flaw::Cut);
    }
    if turn.has_tool_calls() {
        return turn.tool_calls().try_for_each(|call| check_call(request, call));
    }
    if matches!(request.tool_choice, ToolChoice::Required | ToolChoice::Named(_)) {
        return Err(Flaw::NoCall);
    }
    request
        .format
        .read_answer(&turn.texts().collect::<String>())
        .map(drop)
        .map_err(Flaw::Format)
}

fn check_call(request: &Request, call: &ToolCall) -> Result<(), Flaw> {
    let is_allowed = match &request.tool_choice {
        ToolChoice::Auto | ToolChoice::Required => true,
        ToolChoice::Named(name) => *name == call.name,
        ToolChoice::None => false,
    };
    let tool = request
        .tools
        .iter()
        .find(|tool| is_allowed && tool.name == call.name)
        .ok_or(Flaw::WrongTool)?;
    // A schema that cannot be compiled would fail every model alike.
    let fits = |arguments: Value| tool.parameters.check().is_err() || tool.parameters.validate(&arguments).is_ok();
    if serde_json::from_str(&call.arguments).is_ok_and(fits) {
        Ok(())
    } else {
        Err(Flaw::Arguments(tool.name.to_string()))
    }
}
