//! Keeps the write-ahead log short, also while several processes write to it without a pause.
//!
//! SQLite's own checkpoints would run inside a commit, and hold up every call on that thread until the disk answers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Result};
use tokio::task::{JoinHandle, spawn_blocking};

/// At this length the log is copied into the database, and starts over.
const PAGES_TO_CHECKPOINT: i64 = 9000;
/// Another program's long read can keep it from starting over. It then grows by this much before the next checkpoint.
const PAGES_TO_RETRY: i64 = 3000;
/// From here on, this process writes no more until the checkpoint that is under way has ended.
const PAGES_TO_WAIT: i64 = 14_000;
/// All writers wait this long for such a reader.
const READER_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct Log {
    database: PathBuf,
    /// Its length, as last read.
    pages: i64,
    /// Its length when the last checkpoint began, unless it has started over since.
    pages_at_checkpoint: i64,
    checkpoint: Option<JoinHandle<()>>,
}

impl Log {
    pub(super) fn of(database: &Path) -> Self {
        Self {
            database: database.into(),
            pages: 0,
            pages_at_checkpoint: 0,
            checkpoint: None,
        }
    }

    /// Whether writes have outrun the checkpoint that is under way, and must wait for it.
    pub(super) fn is_outrun(&self) -> bool {
        self.pages >= PAGES_TO_WAIT && self.is_in_checkpoint()
    }

    fn is_in_checkpoint(&self) -> bool {
        self.checkpoint
            .as_ref()
            .is_some_and(|checkpoint| !checkpoint.is_finished())
    }

    /// Has another thread copy a long log into the database, while reads and writes go on.
    pub(super) fn checkpoint_if_long(&mut self, connection: &Connection) {
        self.pages = pages(connection).unwrap_or_default();
        if self.pages < self.pages_at_checkpoint {
            self.pages_at_checkpoint = 0;
        }
        let is_long = self.pages >= PAGES_TO_CHECKPOINT.max(self.pages_at_checkpoint + PAGES_TO_RETRY);
        if !is_long || self.is_in_checkpoint() {
            return;
        }
        self.pages_at_checkpoint = self.pages;
        let database = self.database.clone();
        self.checkpoint = Some(spawn_blocking(move || {
            if let Err(error) = checkpoint(&database) {
                tracing::warn!(%error, "the database's log was not folded into it");
            }
        }));
    }
}

/// Copies the log into the database, and gives its room back to the disk.
pub(super) fn empty(connection: &Connection) -> Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}

/// A log that has been copied whole counts as empty, since the next write starts it over.
fn pages(connection: &Connection) -> Result<i64> {
    let mut select = connection.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?;
    let (pages, copied): (i64, i64) = select.query_row([], |row| Ok((row.get(1)?, row.get(2)?)))?;
    Ok(if copied == pages { 0 } else { pages })
}

/// The log starts over only if nothing was written since its last page was copied. So most of it is copied beside the
/// writers, and the rest while they are held back.
fn checkpoint(database: &Path) -> Result<()> {
    let connection = Connection::open(database)?;
    connection.busy_timeout(READER_TIMEOUT)?;
    connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
    connection.query_row("PRAGMA wal_checkpoint(RESTART)", [], |_| Ok(()))
}
