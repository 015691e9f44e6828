//! Follows a task through the store, so that it does not matter which instance runs it.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::log::{self, Entry, Reader};
use super::{Engine, Head, Task, TaskError, Update, Watch};
use crate::clock;

const POLL: Duration = Duration::from_millis(250);

struct Follower {
    engine: Engine,
    task: Task,
    reader: Reader,
    until: Timestamp,
    paused_at: Option<usize>,
}

impl Engine {
    /// A snapshot of the task, then its updates until it ends or pauses, or the time is `until`.
    ///
    /// To keep following a task that is paused already, give the number of events that it has now as `paused_at`.
    pub(super) async fn follow(
        &self,
        head: Head,
        until: Timestamp,
        paused_at: Option<usize>,
    ) -> Result<Watch, TaskError> {
        let (task, reader) = self.tasks.read(head).await?.ok_or(TaskError::NotFound)?;
        let follower = Follower {
            engine: self.clone(),
            task: task.clone(),
            reader,
            until,
            paused_at,
        };
        if !follower.expects_more() {
            return Ok(Watch::over(task));
        }
        let batches = stream::unfold(Some(follower), |follower| async { Some(follower?.next_batch().await) });
        Ok(Watch {
            task,
            updates: batches.flat_map(stream::iter).boxed(),
        })
    }
}

impl Follower {
    fn expects_more(&self) -> bool {
        self.task.state().is_active() || self.paused_at == Some(self.task.head.events.len())
    }

    /// The updates of one poll, and the follower itself unless they are the last.
    async fn next_batch(mut self) -> (Vec<Update>, Option<Self>) {
        tokio::time::sleep(POLL).await;
        let mut updates = match self.poll().await {
            Ok(updates) => updates,
            Err(error) => return (vec![Update::Last(Err(error))], None),
        };
        if self.expects_more() && clock::now() < self.until {
            return (updates, Some(self));
        }
        updates.push(Update::Last(Ok(Box::new(self.task))));
        (updates, None)
    }

    async fn poll(&mut self) -> Result<Vec<Update>, TaskError> {
        // The head is read first, so every piece that it names is there to read.
        let head = self.engine.fresh_head(self.task.id(), |_| true).await?.head;
        let mut entries = self.reader.read(&self.engine.tasks.store, &head).await?;
        if self.reader.pieces > head.log.pieces && !head.state().is_active() {
            // A cancel has left out some text that was already read here, so the task is read again as it was stored.
            self.task = self.engine.tasks.read(head).await?.ok_or(TaskError::NotFound)?.0;
            return Ok(Vec::new());
        }
        entries.extend(log::parse(&head.log.closing)?);
        let events = head.events.iter().skip(self.task.head.events.len());
        let mut updates: Vec<_> = events
            .filter(|event| event.state.is_active())
            .cloned()
            .map(Update::Status)
            .collect();
        for entry in entries {
            match &entry {
                Entry::Text(text) => updates.push(Update::Text(text.clone())),
                Entry::Artifact(artifact) => updates.push(Update::Artifact(artifact.clone())),
                Entry::Input(_) | Entry::Reply(_) | Entry::Result(_) => {}
            }
            self.task.absorb(entry);
        }
        self.task.head = head;
        Ok(updates)
    }
}
