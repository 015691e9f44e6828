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
}

impl Engine {
    /// A snapshot of the task, then what follows it, until the task rests or `until`.
    /// `pause` is a rest to wait out, named by the number of events up to it.
    pub(super) async fn follow(&self, head: Head, until: Timestamp, pause: Option<usize>) -> Result<Watch, TaskError> {
        let (task, reader) = self.tasks.read(head).await?.ok_or(TaskError::NotFound)?;
        let goes_on = move |task: &Task| task.state().is_active() || pause == Some(task.head.events.len());
        if !goes_on(&task) {
            return Ok(Watch::over(task));
        }
        let follower = Follower { engine: self.clone(), task: task.clone(), reader, until };
        let batches = stream::unfold(Some(follower), move |follower| async move {
            let mut follower = follower?;
            tokio::time::sleep(POLL).await;
            let (mut updates, polled) = (Vec::new(), follower.poll().await);
            let last = match polled {
                Ok(news) if goes_on(&follower.task) && clock::now() < follower.until => {
                    return Some((news, Some(follower)));
                }
                Ok(news) => {
                    updates = news;
                    Ok(Box::new(follower.task))
                }
                Err(error) => Err(error),
            };
            updates.push(Update::Last(last));
            Some((updates, None))
        });
        Ok(Watch { task, updates: batches.flat_map(stream::iter).boxed() })
    }
}

impl Follower {
    async fn poll(&mut self) -> Result<Vec<Update>, TaskError> {
        // The head is read first, so every piece that it names is there to read.
        let head = self.engine.fresh_head(self.task.id(), |_| true).await?.head;
        let mut entries = self.reader.read(&self.engine.tasks.store, &head).await?;
        if self.reader.pieces > head.log.pieces && !head.state().is_active() {
            // A cancel cut the log short of what was followed: the stored task is the one that counts.
            self.task = self.engine.tasks.read(head).await?.ok_or(TaskError::NotFound)?.0;
            return Ok(Vec::new());
        }
        entries.extend(log::parse(&head.log.closing)?);
        let events = head.events.iter().skip(self.task.head.events.len());
        let mut updates: Vec<_> = events.filter(|event| event.state.is_active()).cloned().map(Update::Status).collect();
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
