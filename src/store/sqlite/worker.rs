//! The task that owns the connection. It commits whatever has queued up together, so that many calls share the cost
//! of one transaction.
//!
//! A few statements run on the runtime's own thread, as they take less time than waking another would. A large
//! batch, a wait for another process and a wait for the disk do not hold that thread.

use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::sleep;

use super::{sql, unreachable};
use crate::store::StoreError;

const MAX_BATCH: usize = 256;
const SMALL_BATCH: usize = 8;
const WRITES_PER_SWEEP: usize = 64;
const LOG_PAGES_PER_CHECKPOINT: i64 = 8000;
const LOCK_POLL: Duration = Duration::from_millis(1);

/// Tells an operation's caller how its batch ended.
pub type Reply = Box<dyn FnOnce(Result<(), StoreError>) + Send>;

pub type Work = Box<dyn FnOnce(Result<&Connection, StoreError>) -> Reply + Send>;

pub struct Operation {
    pub writes: bool,
    pub run: Work,
}

struct Worker {
    connection: Connection,
    /// Writes since the last sweep.
    unswept: usize,
    swept_to: i64,
    log_is_full: bool,
}

/// Ends when the store is dropped, or the runtime is.
pub async fn serve(connection: Connection, mut operations: UnboundedReceiver<Operation>) -> Result<(), JoinError> {
    // Processes that live only briefly must sweep too, and not all the same rows.
    let swept_to = sql::any_row(&connection).unwrap_or_default();
    let mut worker = Worker { connection, unswept: WRITES_PER_SWEEP, swept_to, log_is_full: false };
    let mut batch = Vec::new();
    while operations.recv_many(&mut batch, MAX_BATCH).await > 0 {
        for read in batch.extract_if(.., |operation| !operation.writes) {
            (read.run)(Ok(&worker.connection))(Ok(()));
        }
        if batch.is_empty() {
            continue;
        }
        let began = worker.begin().await;
        let writes = std::mem::take(&mut batch);
        let is_small = writes.len() <= SMALL_BATCH;
        let commit = move || (worker.commit(&began, writes), worker);
        let (replies, committed);
        ((replies, committed), worker) = if is_small { commit() } else { spawn_blocking(commit).await? };
        replies.into_iter().for_each(|reply| reply(committed.clone()));
        if worker.log_is_full {
            worker = spawn_blocking(move || worker.checkpoint()).await?;
        }
    }
    Ok(())
}

impl Worker {
    async fn begin(&mut self) -> Result<(), StoreError> {
        let connection = &mut self.connection;
        let since = Instant::now();
        while !sql::try_begin(connection).map_err(unreachable)? {
            if since.elapsed() > sql::BUSY_LIMIT {
                return Err(unreachable("another process keeps the database locked"));
            }
            sleep(LOCK_POLL).await;
        }
        Ok(())
    }

    fn commit(
        &mut self,
        began: &Result<(), StoreError>,
        writes: Vec<Operation>,
    ) -> (Vec<Reply>, Result<(), StoreError>) {
        self.unswept += writes.len();
        if began.is_ok() && self.unswept >= WRITES_PER_SWEEP {
            self.sweep().unwrap_or_else(|error| tracing::warn!(%error, "expired rows were not dropped"));
        }
        let connection = &self.connection;
        // Some errors, such as a full disk, roll the transaction back; later writes must not then run outside it.
        let open = || match began {
            Ok(()) if connection.is_autocommit() => Err(unreachable("the transaction was rolled back")),
            began => began.clone().map(|()| connection),
        };
        let replies = writes.into_iter().map(|write| (write.run)(open())).collect();
        let committed = open().and_then(|connection| sql::run(connection, "COMMIT").map_err(unreachable));
        if !connection.is_autocommit() {
            sql::run(connection, "ROLLBACK").ok();
        }
        if self.unswept == 0 {
            self.log_is_full = sql::log_pages(connection).is_ok_and(|pages| pages >= LOG_PAGES_PER_CHECKPOINT);
        }
        (replies, committed)
    }

    /// Looks at twice the rows that the writes can have added, so that sweeping keeps ahead.
    fn sweep(&mut self) -> rusqlite::Result<()> {
        self.swept_to = sql::sweep(&self.connection, self.swept_to, 2 * std::mem::take(&mut self.unswept))?;
        Ok(())
    }

    fn checkpoint(self) -> Self {
        if let Err(error) = sql::checkpoint(&self.connection) {
            tracing::warn!(%error, "the database's log was not folded into it");
        }
        Self { log_is_full: false, ..self }
    }
}
