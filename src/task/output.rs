//! Where a skill puts its answer: to the waiting caller at once, and to the store in batches.

use std::sync::{Mutex, MutexGuard};

use super::journal::Journal;
use super::log::Entry;
use super::updates::UpdateSender;
use super::{Artifact, Input, Task, Update};
use crate::cache::lock;
use crate::gateway::MAX_ANSWER_BYTES;
use crate::json;
use crate::message::Message;

/// The output would pass a task's limit, so it was not added.
#[derive(Debug, thiserror::Error)]
#[error("The answer is longer than the limit of 8 MiB, in which a control character counts as six bytes")]
#[non_exhaustive]
pub struct AnswerTooLong;

/// Where a skill writes its answer.
pub struct Output {
    draft: Mutex<Draft>,
    updates: UpdateSender,
}

pub(super) struct Draft {
    pub task: Task,
    pub journal: Journal,
    bytes: usize,
}

impl Draft {
    pub(crate) fn push(&mut self, entry: Entry) {
        self.journal.push(&entry);
        self.task.absorb(entry);
    }
}

impl Output {
    pub(super) fn new(task: Task, updates: UpdateSender) -> Self {
        let draft = Draft {
            journal: Journal::new(task.head.log.pieces),
            bytes: json::size_as_answer(&task.text),
            task,
        };
        Self {
            draft: Mutex::new(draft),
            updates,
        }
    }

    /// Adds to the answer's text.
    pub fn text(&self, text: impl Into<String>) -> Result<(), AnswerTooLong> {
        let text = text.into();
        self.add(
            json::size_as_answer(&text),
            Entry::Text(text.clone()),
            Update::Text(text),
        )
    }

    /// Adds a file, data or other result beside the text.
    pub fn artifact(&self, artifact: Artifact) -> Result<(), AnswerTooLong> {
        self.add(
            json::text(&artifact).len(),
            Entry::Artifact(artifact.clone()),
            Update::Artifact(artifact),
        )
    }

    /// Adds a model's turn to the task's messages, where the next run of the skill finds it.
    pub(crate) fn add_message(&self, message: Message) {
        self.draft().push(Entry::Input(Input {
            messages: vec![message],
            ..Input::default()
        }));
    }

    /// Whether the task has any text, from this run of its skill or an earlier one.
    pub(crate) fn has_text(&self) -> bool {
        !self.draft().task.text.is_empty()
    }

    fn add(&self, bytes: usize, entry: Entry, update: Update) -> Result<(), AnswerTooLong> {
        let mut draft = self.draft();
        if draft.bytes + bytes > MAX_ANSWER_BYTES {
            return Err(AnswerTooLong);
        }
        if bytes > 0 {
            draft.bytes += bytes;
            draft.push(entry);
            self.updates.send(update);
        }
        Ok(())
    }

    pub(super) fn draft(&self) -> MutexGuard<'_, Draft> {
        lock(&self.draft)
    }

    pub(super) fn into_task(self) -> Task {
        self.draft
            .into_inner()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .task
    }
}
