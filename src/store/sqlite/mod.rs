//! The SQLite back end.

mod attrs;
mod backup;
mod log;
mod queue;
mod reserve;
mod sql;
mod worker;

use std::io::ErrorKind;
use std::path::Path;

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

pub(crate) use self::backup::back_up;
use self::queue::{Operation, PendingEdit, Queue};
use self::worker::Worker;
use super::{Backend, Item, Key, Page, Priority, Query, StoreError, Write, Written, owner_only};

pub(crate) struct Sqlite(mpsc::UnboundedSender<Operation>);

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn std::fmt::Display| StoreError::Unreachable(format!("{}: {error}", path.display()));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| failed(&error))?;
        }
        // It holds prompts and answers. SQLite gives its log the same permissions.
        if let Err(error) = owner_only().write(true).create_new(true).open(path)
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(failed(&error));
        }
        let connection = sql::open(path).map_err(|error| failed(&error))?;
        let worker = Worker::new(connection, path).map_err(|error| failed(&error))?;
        let (sender, operations) = mpsc::unbounded_channel();
        tokio::spawn(worker.serve(Queue::new(operations)));
        Ok(Self(sender))
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        // If the worker is gone, the dropped sender reports it below.
        self.0
            .send(Operation::Read(Box::new(move |connection| {
                drop(reply.send(read(connection)))
            })))
            .ok();
        answer.await.map_err(unreachable)?.map_err(unreachable)
    }

    async fn edit(&self, writes: Vec<Write>, priority: Priority) -> Result<Written, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.0
            .send(Operation::Edit(PendingEdit {
                writes,
                priority,
                replies: vec![reply],
            }))
            .ok();
        answer.await.map_err(unreachable)?
    }

    async fn write_all(&self, writes: Vec<Write>) -> Result<Written, StoreError> {
        let priority = writes
            .iter()
            .map(|write| write.priority)
            .max()
            .unwrap_or(Priority::Normal);
        if priority != Priority::Deferred {
            return self.edit(writes, priority).await;
        }
        self.0
            .send(Operation::Edit(PendingEdit {
                writes,
                priority,
                replies: Vec::new(),
            }))
            .map_err(unreachable)?;
        Ok(Written::Applied(None))
    }
}

#[async_trait]
impl Backend for Sqlite {
    /// One file has no busy partition to spare, and additions to one row can be summed before they are written.
    fn any_shard(&self, _shards: u16) -> u16 {
        0
    }

    async fn is_known_to_be_empty(&self) -> Result<bool, StoreError> {
        let has_items = self.read(|connection| sql::number(connection, "SELECT EXISTS (SELECT 1 FROM items)"));
        Ok(has_items.await? == 0)
    }

    async fn get(&self, key: Key) -> Result<Option<Item>, StoreError> {
        self.read(move |connection| sql::get(connection, &key)).await
    }

    async fn write(&self, write: Write) -> Result<Written, StoreError> {
        self.write_all(vec![write]).await
    }

    async fn flush(&self) {
        self.edit(Vec::new(), Priority::Deferred).await.ok();
    }

    async fn transact(&self, _token: String, writes: Vec<Write>) -> Result<bool, StoreError> {
        Ok(matches!(self.write_all(writes).await?, Written::Applied(_)))
    }

    async fn query(&self, query: Query) -> Result<Page, StoreError> {
        self.read(move |connection| sql::query(connection, &query)).await
    }
}

fn unreachable(error: impl std::fmt::Display) -> StoreError {
    StoreError::Unreachable(format!("SQLite: {error}"))
}
