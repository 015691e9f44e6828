//! A caller's message, as every dialect hands it to the engine.

use super::{Dialect, Hook, Input, TaskError, TaskId};
use crate::origin::Origin;

const MAX_MESSAGES: usize = 2_000;
const MAX_CONTEXT_ID_BYTES: usize = 256;

/// A message for a new task, or for one that waits for input.
pub(crate) struct Submission {
    pub dialect: Dialect,
    /// Ignored when `task` is given.
    pub skill: String,
    pub input: Input,
    pub context: Option<String>,
    /// The task to continue.
    pub task: Option<TaskId>,
    pub hook: Option<Hook>,
    /// Whether the caller reads the answer as a stream.
    pub streamed: bool,
    pub origin: Origin,
}

impl Submission {
    pub(crate) fn new(dialect: Dialect, skill: impl Into<String>, input: Input) -> Self {
        Self {
            dialect,
            skill: skill.into(),
            input,
            context: None,
            task: None,
            hook: None,
            streamed: false,
            origin: Origin::default(),
        }
    }

    pub(super) fn check(&self) -> Result<(), TaskError> {
        if self.input.messages.len() > MAX_MESSAGES {
            return Err(TaskError::Invalid("A conversation may have 2,000 messages".into()));
        }
        if self
            .context
            .as_ref()
            .is_some_and(|context| context.len() > MAX_CONTEXT_ID_BYTES)
        {
            return Err(TaskError::Invalid(format!(
                "A contextId may be {MAX_CONTEXT_ID_BYTES} bytes long"
            )));
        }
        self.hook.as_ref().map_or(Ok(()), Hook::check)
    }
}
