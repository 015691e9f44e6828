//! Keeps the write-ahead log short, also while several processes write to it without a pause.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Result};
use tokio::task::{JoinHandle, spawn_blocking};

const PAGES_PER_FOLD: i64 = 8000;
/// From here on, this process writes no more until the copy that is under way has ended.
const PAGES_TO_WAIT: i64 = 12_000;
/// How much the log grows before the next try, if another program's long read kept it from starting over.
const PAGES_PER_RETRY: i64 = 2000;
/// All writers wait this long for such a reader.
const RESTART_PATIENCE: Duration = Duration::from_millis(250);

pub struct Log {
    database: PathBuf,
    /// Its length, as last read.
    pages: i64,
    fold_at: i64,
    folding: Option<JoinHandle<()>>,
}

impl Log {
    pub fn of(database: &Path) -> Self {
        Self { database: database.into(), pages: 0, fold_at: PAGES_PER_FOLD, folding: None }
    }

    /// Whether writes have outrun the copy that is under way, and must wait for it.
    pub fn is_outrun(&self) -> bool {
        self.pages >= PAGES_TO_WAIT && self.is_folding()
    }

    fn is_folding(&self) -> bool {
        self.folding.as_ref().is_some_and(|folding| !folding.is_finished())
    }

    /// Has another thread copy a long log into the database, while reads and writes go on.
    pub fn fold_if_long(&mut self, connection: &Connection) {
        self.pages = pages(connection).unwrap_or_default();
        if self.pages < PAGES_PER_FOLD {
            self.fold_at = PAGES_PER_FOLD;
        }
        if self.pages < self.fold_at || self.is_folding() {
            return;
        }
        self.fold_at = self.pages + PAGES_PER_RETRY;
        let database = self.database.clone();
        self.folding = Some(spawn_blocking(move || {
            if let Err(error) = fold(&database) {
                tracing::warn!(%error, "the database's log was not folded into it");
            }
        }));
    }
}

/// Copies the log into the database, and gives its room back to the disk.
pub fn empty(connection: &Connection) -> Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}

fn pages(connection: &Connection) -> Result<i64> {
    connection.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?.query_row([], |row| row.get(1))
}

/// The log starts over only if nothing was written since its last page was copied. So most of it is copied beside the
/// writers, and the rest while they are held back.
fn fold(database: &Path) -> Result<()> {
    let connection = Connection::open(database)?;
    connection.busy_timeout(RESTART_PATIENCE)?;
    connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
    connection.query_row("PRAGMA wal_checkpoint(RESTART)", [], |_| Ok(()))
}
