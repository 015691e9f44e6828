//! The SQLite back end.

mod attrs;
mod log;
mod queue;
mod reserve;
mod sql;
mod worker;

use std::path::Path;

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use self::queue::{Edit, Operation, PendingEdit, Queue};
use self::worker::Worker;
use super::{Backend, Item, Key, Page, Query, StoreError, Write, Written};

pub(crate) struct Sqlite(mpsc::UnboundedSender<Operation>);

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn std::fmt::Display| StoreError::Unreachable(format!("{}: {error}", path.display()));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| failed(&error))?;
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
        self.0.send(Operation::Read(Box::new(move |connection| drop(reply.send(read(connection)))))).ok();
        answer.await.map_err(unreachable)?.map_err(unreachable)
    }

    async fn edit(&self, edit: Edit) -> Result<Written, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Operation::Edit(PendingEdit::new(edit, Some(reply)))).ok();
        answer.await.map_err(unreachable)?
    }
}

#[async_trait]
impl Backend for Sqlite {
    /// One file has no busy partition to spare, and additions to one row can be summed before they are written.
    fn any_shard(&self, _shards: u16) -> u16 {
        0
    }

    async fn get(&self, key: Key) -> Result<Option<Item>, StoreError> {
        self.read(move |connection| sql::get(connection, &key)).await
    }

    async fn write(&self, write: Write) -> Result<Written, StoreError> {
        self.edit(Edit::One(write)).await
    }

    async fn write_in_passing(&self, write: Write) -> Result<(), StoreError> {
        let edit = PendingEdit::new(Edit::One(write.unawaited(true)), None);
        self.0.send(Operation::Edit(edit)).map_err(unreachable)
    }

    async fn flush(&self) {
        self.edit(Edit::Nothing).await.ok();
    }

    async fn transact(&self, mut writes: Vec<Write>) -> Result<bool, StoreError> {
        // A savepoint copies every page that is then changed, and one write is whole or not without it.
        let edit = if writes.len() == 1 { Edit::One(writes.remove(0)) } else { Edit::All(writes) };
        Ok(matches!(self.edit(edit).await?, Written::Applied(_)))
    }

    async fn delete(&self, key: Key) -> Result<(), StoreError> {
        self.edit(Edit::Delete(key)).await.map(drop)
    }

    async fn query(&self, query: Query) -> Result<Page, StoreError> {
        self.read(move |connection| sql::query(connection, &query)).await
    }
}

fn unreachable(error: impl std::fmt::Display) -> StoreError {
    StoreError::Unreachable(format!("SQLite: {error}"))
}
