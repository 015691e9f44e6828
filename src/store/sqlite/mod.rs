//! The SQLite back end.

mod sql;
mod worker;

use std::path::Path;

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use self::worker::{Operation, Reply};
use super::{Backend, Item, Key, Page, Query, StoreError, Write, Written};

pub struct Sqlite(mpsc::UnboundedSender<Operation>);

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn std::fmt::Display| StoreError::Unreachable(format!("{}: {error}", path.display()));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| failed(&error))?;
        }
        let connection = sql::open(path).map_err(|error| failed(&error))?;
        let (sender, operations) = mpsc::unbounded_channel();
        tokio::spawn(worker::serve(connection, operations));
        Ok(Self(sender))
    }

    async fn run<T: Send + 'static>(
        &self,
        writes: bool,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (sender, answer) = oneshot::channel();
        let run = Box::new(move |connection: Result<&Connection, StoreError>| -> Reply {
            let result = connection.and_then(|connection| work(connection).map_err(unreachable));
            Box::new(move |committed| drop(sender.send(committed.and(result))))
        });
        // If the worker is gone, the dropped sender reports it below.
        self.0.send(Operation { writes, run }).ok();
        answer.await.map_err(unreachable)?
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn get(&self, key: Key) -> Result<Option<Item>, StoreError> {
        self.run(false, move |connection| sql::get(connection, &key)).await
    }

    async fn write(&self, write: Write) -> Result<Written, StoreError> {
        self.run(true, move |connection| sql::write(connection, write)).await
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<bool, StoreError> {
        self.run(true, move |connection| sql::write_all(connection, writes)).await
    }

    async fn delete(&self, key: Key) -> Result<(), StoreError> {
        self.run(true, move |connection| sql::delete(connection, &key)).await
    }

    async fn query(&self, query: Query) -> Result<Page, StoreError> {
        self.run(false, move |connection| sql::query(connection, &query)).await
    }
}

fn unreachable(error: impl std::fmt::Display) -> StoreError {
    StoreError::Unreachable(format!("SQLite: {error}"))
}
