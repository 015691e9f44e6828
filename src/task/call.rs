//! What a skill is given, and what it gives back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Head, Input, Output, Reservation, SkillError, State};
use crate::access::Caller;
use crate::json;
use crate::ledger::Hold;
use crate::message::{Message, Metadata};
use crate::scope::Scope;
use crate::services::Services;

pub struct Call {
    pub services: Arc<Services>,
    /// What is spawned here ends before the caller is told that the task has.
    pub scope: Scope,
    pub caller: Caller,
    pub(crate) head: Head,
    pub input: Input,
    /// The earlier turns of the caller's conversation, oldest first.
    pub earlier_turns: Vec<Vec<Message>>,
    pub output: Output,
    /// What the skill reported when it last paused the task.
    pub(crate) earlier_result: Metadata,
    reservation: Reservation,
    stop: CancellationToken,
    watches_stop: AtomicBool,
}

pub struct Outcome {
    pub ending: Ending,
    /// Laid over the caller's metadata on the task.
    pub metadata: Metadata,
}

pub enum Ending {
    Completed,
    /// Completed, with a plain message in place of artifacts.
    Replied(String),
    /// Pauses the task with a question. The skill runs again with the answer added to its input.
    InputRequired(String),
    Rejected(String),
    Failed(String),
}

impl Call {
    pub(crate) fn new(
        services: Arc<Services>,
        scope: &Scope,
        caller: Caller,
        head: Head,
        input: Input,
        output: Output,
        reservation: Reservation,
    ) -> Self {
        let earlier_result = output.draft().task.result.clone();
        Self {
            services,
            earlier_result,
            scope: scope.nested().with_origin(|origin| origin.task = Some(head.id.to_string())),
            caller,
            head,
            input,
            earlier_turns: Vec::new(),
            output,
            reservation,
            stop: CancellationToken::new(),
            watches_stop: AtomicBool::new(false),
        }
    }

    /// Fires when the task is cancelled or out of time. A skill that asks for it must then return promptly,
    /// and may tidy up first; any other skill is dropped where it stands.
    pub fn stop_signal(&self) -> &CancellationToken {
        self.watches_stop.store(true, Ordering::Relaxed);
        &self.stop
    }

    /// What [`Skill::reserve`](super::Skill::reserve) held. Whoever takes it must settle it.
    pub async fn take_hold(&self) -> Option<Hold> {
        self.reservation.take().await
    }

    /// Completes the task with `text` as its answer and the fields of `metadata` as its result.
    pub fn answer(&self, text: impl Into<String>, metadata: &impl Serialize) -> Result<Outcome, SkillError> {
        self.output.text(text)?;
        Ok(Outcome { ending: Ending::Completed, metadata: json::object(metadata) })
    }

    /// Returns whether the skill should be waited for.
    pub(crate) fn stop(&self) -> bool {
        self.stop.cancel();
        self.watches_stop.load(Ordering::Relaxed)
    }
}

impl Outcome {
    pub fn new(ending: Ending) -> Self {
        Self { ending, metadata: Metadata::new() }
    }
}

impl Ending {
    pub(crate) fn state(&self) -> (State, Option<&str>) {
        match self {
            Self::Completed | Self::Replied(_) => (State::Completed, None),
            Self::InputRequired(question) => (State::InputRequired, Some(question)),
            Self::Rejected(cause) => (State::Rejected, Some(cause)),
            Self::Failed(cause) => (State::Failed, Some(cause)),
        }
    }
}
