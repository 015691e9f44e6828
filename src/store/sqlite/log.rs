//! Keeps the write-ahead log short, also while several processes write to it without a pause.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rusqlite::{Connection, Result};
use tokio::task::{JoinHandle, spawn_blocking};

/// How much the log grows from one copy into the database to the next.
const PAGES_PER_COPY: i64 = 3000;
/// From here on, a copy also makes the log start over. Another program's long read can keep it from that.
const PAGES_TO_RESTART: i64 = 9000;
/// From here on, this process writes no more until the copy that is under way has ended.
const PAGES_TO_WAIT: i64 = 14_000;
/// All writers wait this long for such a reader.
const RESTART_PATIENCE: Duration = Duration::from_millis(250);

pub(crate) struct Log {
    database: Arc<Database>,
    /// Its length, as last read.
    pages: i64,
    /// Its length when the last copy began.
    copied: i64,
    folding: Option<JoinHandle<()>>,
}

struct Database {
    path: PathBuf,
    /// Never closed, since closing any handle on a file drops all the locks that SQLite has on it in this process.
    file: OnceLock<Option<ManuallyDrop<File>>>,
}

impl Log {
    pub(crate) fn of(database: &Path) -> Self {
        let database = Database { path: database.into(), file: OnceLock::new() };
        Self { database: database.into(), pages: 0, copied: 0, folding: None }
    }

    /// Whether writes have outrun the copy that is under way, and must wait for it.
    pub(crate) fn is_outrun(&self) -> bool {
        self.pages >= PAGES_TO_WAIT && self.is_folding()
    }

    fn is_folding(&self) -> bool {
        self.folding.as_ref().is_some_and(|folding| !folding.is_finished())
    }

    /// Has another thread copy a long log into the database, while reads and writes go on.
    pub(crate) fn fold_if_long(&mut self, connection: &Connection) {
        self.pages = pages(connection).unwrap_or_default();
        if self.pages < self.copied {
            self.copied = 0;
        }
        if self.pages < self.copied + PAGES_PER_COPY || self.is_folding() {
            return;
        }
        self.copied = self.pages;
        let must_restart = self.pages >= PAGES_TO_RESTART;
        let database = self.database.clone();
        self.folding = Some(spawn_blocking(move || {
            if let Err(error) = database.fold(must_restart) {
                tracing::warn!(%error, "the database's log was not folded into it");
            }
        }));
    }
}

/// Copies the log into the database, and gives its room back to the disk.
pub(crate) fn empty(connection: &Connection) -> Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
}

/// A log that has been copied whole counts as empty, since the next write starts it over.
fn pages(connection: &Connection) -> Result<i64> {
    let mut ask = connection.prepare_cached("PRAGMA wal_checkpoint(NOOP)")?;
    let (pages, copied): (i64, i64) = ask.query_row([], |row| Ok((row.get(1)?, row.get(2)?)))?;
    Ok(if copied == pages { 0 } else { pages })
}

impl Database {
    /// The log starts over only if nothing was written since its last page was copied. So most of it is copied beside
    /// the writers, and the rest while they are held back.
    fn fold(&self, must_restart: bool) -> Result<()> {
        let connection = Connection::open(&self.path)?;
        connection.busy_timeout(RESTART_PATIENCE)?;
        self.copy_and_sync(&connection)?;
        if must_restart {
            // A second copy takes what was written during the first, so the writers wait for less.
            self.copy_and_sync(&connection)?;
            connection.query_row("PRAGMA wal_checkpoint(RESTART)", [], |_| Ok(()))?;
        }
        Ok(())
    }

    /// SQLite sends what it has copied to the disk only at the last copy, for which the writers wait. Sending it now
    /// shortens that wait, and nothing else depends on it.
    fn copy_and_sync(&self, connection: &Connection) -> Result<()> {
        connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
        let file = self.file.get_or_init(|| File::open(&self.path).ok().map(ManuallyDrop::new));
        if let Some(Err(error)) = file.as_ref().map(|file| file.sync_data()) {
            tracing::error!(%error, "the database was not synced to its disk");
        }
        Ok(())
    }
}
