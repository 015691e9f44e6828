//! A task as it unfolds, whether it runs on this instance or another.

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

use super::{Artifact, Event, Task, TaskError};

#[derive(Debug)]
pub(crate) enum Update {
    /// More of the answer.
    Text(String),
    Artifact(Artifact),
    /// A change to a state in which the task goes on.
    Status(Event),
    /// Always last: the whole task once it has ended or paused, or as it stands when the wait is over.
    /// An error means that its end could not be stored or read.
    Last(Result<Box<Task>, TaskError>),
}

/// Dropping a watch does not stop the task.
pub(crate) struct Watch {
    /// The task as it stood before the first update.
    pub task: Task,
    pub updates: BoxStream<'static, Update>,
}

impl Watch {
    /// A watch with nothing more to wait for.
    pub(super) fn over(task: Task) -> Self {
        let last = Update::Last(Ok(Box::new(task.clone())));
        Self {
            task,
            updates: stream::iter([last]).boxed(),
        }
    }

    /// Waits for the last update.
    pub(crate) fn last(self) -> impl Future<Output = Result<Task, TaskError>> + Send {
        let mut updates = self.updates;
        async move {
            while let Some(update) = updates.next().await {
                if let Update::Last(task) = update {
                    return task.map(|task| *task);
                }
            }
            Err(TaskError::Internal)
        }
    }
}
