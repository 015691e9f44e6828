//! The SQLite back end. One thread owns the connection and commits whatever has queued up together,
//! so that many calls share the cost of one transaction.

mod sql;

use std::path::Path;
use std::sync::mpsc;

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Backend, Item, Key, Page, Query, StoreError, Write, Written};

const MAX_BATCH: usize = 256;
const WRITES_PER_PURGE: usize = 64;

/// Tells an operation's caller how its batch ended.
type Reply = Box<dyn FnOnce(Result<(), StoreError>)>;

type Work = Box<dyn FnOnce(Result<&Connection, StoreError>) -> Reply + Send>;

struct Operation {
    writes: bool,
    run: Work,
}

pub struct Sqlite(mpsc::Sender<Operation>);

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn std::fmt::Display| StoreError::Unreachable(format!("{}: {error}", path.display()));
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| failed(&error))?;
        }
        let connection = sql::open(path).map_err(|error| failed(&error))?;
        let (sender, operations) = mpsc::channel();
        std::thread::spawn(move || serve(&connection, &operations));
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
        // If the thread is gone, the dropped sender reports it below.
        self.0.send(Operation { writes, run }).ok();
        answer.await.map_err(unreachable)?
    }
}

fn serve(connection: &Connection, operations: &mpsc::Receiver<Operation>) {
    let mut unpurged = 0;
    while let Ok(first) = operations.recv() {
        let batch = std::iter::once(first).chain(operations.try_iter().take(MAX_BATCH));
        let (writes, reads): (Vec<_>, Vec<_>) = batch.partition(|operation| operation.writes);
        for read in reads {
            (read.run)(Ok(connection))(Ok(()));
        }
        unpurged += writes.len();
        if !writes.is_empty() {
            commit(connection, writes);
        }
        if unpurged >= WRITES_PER_PURGE {
            // Twice the rows that those writes can have added, so that purging keeps ahead.
            if let Err(error) = sql::purge(connection, 2 * std::mem::take(&mut unpurged)) {
                tracing::warn!(%error, "expired rows were not dropped");
            }
        }
    }
}

fn commit(connection: &Connection, writes: Vec<Operation>) {
    let began = sql::run(connection, "BEGIN IMMEDIATE").map_err(unreachable);
    // Some errors, such as a full disk, roll the transaction back; later writes must not then run outside it.
    let open = || match &began {
        Ok(()) if connection.is_autocommit() => Err(unreachable("the transaction was rolled back")),
        began => began.clone().map(|()| connection),
    };
    let replies: Vec<_> = writes.into_iter().map(|write| (write.run)(open())).collect();
    let committed = open().and_then(|connection| sql::run(connection, "COMMIT").map_err(unreachable));
    if !connection.is_autocommit() {
        sql::run(connection, "ROLLBACK").ok();
    }
    for reply in replies {
        reply(committed.clone());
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
