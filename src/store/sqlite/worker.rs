//! The task that owns the connection. It commits whatever has queued up together, so that many calls share the cost
//! of one transaction.
//!
//! Statements run on the runtime's own thread, as they take less time than waking another would. A wait for another
//! process, a checkpoint and the sweep of a full disk do not hold that thread.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};
use tokio::task::{JoinError, spawn_blocking, yield_now};
use tokio::time::sleep;

use super::log::{self, Log};
use super::queue::{PendingEdit, Queue};
use super::reserve::Reserve;
use super::{sql, unreachable};
use crate::store::{StoreError, Written};

const WRITES_PER_SWEEP: usize = 64;
const LOCK_POLL: Duration = Duration::from_millis(1);
/// How long a read waits for this process's earlier writes while they cannot be made.
const LONGEST_READ_WAIT: Duration = Duration::from_millis(500);
const BETWEEN_FAILURE_LINES: Duration = Duration::from_secs(10);

pub(crate) struct Worker {
    connection: Connection,
    page_bytes: u64,
    log: Log,
    reserve: Reserve,
    /// Writes since the last sweep.
    unswept: usize,
    swept_to: i64,
    /// On a disk that stays full, sweeping every row must not take all the time.
    next_whole_sweep: Instant,
    next_failure_line: Instant,
}

/// Why a whole batch was not committed.
#[derive(Debug, thiserror::Error)]
enum CommitError {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error("there is no room for the database to grow: {0}")]
    NoRoom(#[from] io::Error),
    #[error("another process keeps the database locked, or its disk is too slow")]
    Locked,
}

type Outcomes = Vec<Result<Written, StoreError>>;

impl Worker {
    pub(crate) fn new(connection: Connection, path: &Path) -> rusqlite::Result<Self> {
        Ok(Self {
            page_bytes: sql::number(&connection, "PRAGMA page_size")?,
            log: Log::of(path),
            reserve: Reserve::beside(path),
            unswept: WRITES_PER_SWEEP,
            // Processes that live only briefly must sweep too, and not all the same rows.
            swept_to: sql::any_row(&connection).unwrap_or_default(),
            next_whole_sweep: Instant::now(),
            next_failure_line: Instant::now(),
            connection,
        })
    }

    /// Ends when the store is dropped, or the runtime is.
    pub(crate) async fn serve(mut self, mut queue: Queue) -> Result<(), JoinError> {
        while queue.wait().await {
            let mut leaves_edits = false;
            if queue.has_edits_due() {
                let began = self.begin(&mut queue).await;
                leaves_edits = began.is_ok() && queue.has_backlog();
                let batch = match began {
                    Err(CommitError::Locked) => queue.give_up(),
                    _ => queue.take_due_edits(),
                };
                self = self.write(began, batch, &mut queue).await?;
            }
            if !leaves_edits {
                queue.serve_reads(&self.connection);
            }
            // Other threads may keep the queue full, and this one has connections of its own to serve.
            yield_now().await;
        }
        Ok(())
    }

    /// Takes the write lock. Reads go on while another process has it, or the log is too long.
    async fn begin(&mut self, queue: &mut Queue) -> Result<(), CommitError> {
        let since = Instant::now();
        while self.log.is_outrun() || !sql::try_begin(&self.connection)? {
            let waited = since.elapsed();
            if waited > LONGEST_READ_WAIT || !queue.has_edits_to_read() {
                queue.serve_reads(&self.connection);
            }
            if waited > sql::BUSY_LIMIT {
                return Err(CommitError::Locked);
            }
            sleep(LOCK_POLL).await;
            self.log.checkpoint_if_long(&self.connection);
            queue.take_arrivals();
        }
        Ok(())
    }

    async fn write(
        mut self,
        began: Result<(), CommitError>,
        mut batch: Vec<PendingEdit>,
        queue: &mut Queue,
    ) -> Result<Self, JoinError> {
        let mut outcomes = began.and_then(|()| self.commit(&batch));
        let may_be_full = outcomes.as_ref().is_err_and(CommitError::may_be_a_full_disk);
        if may_be_full {
            (outcomes, self, batch) = spawn_blocking(move || (self.make_room_and_commit(&batch), self, batch)).await?;
        }
        let outcomes = outcomes.unwrap_or_else(|error| batch.iter().map(|_| Err(unreachable(&error))).collect());
        self.log_failure(&outcomes);
        let mut without_room = Vec::new();
        for (mut pending, outcome) in batch.into_iter().zip(outcomes) {
            // Whoever waits for an edit decides whether to try it again.
            if may_be_full && outcome.is_err() && pending.replies.is_empty() {
                without_room.push(pending);
            } else {
                pending.answer(outcome);
            }
        }
        queue.retry_later(without_room);
        if self.unswept == 0 {
            self.log.checkpoint_if_long(&self.connection);
        }
        Ok(self)
    }

    /// Only the operator can mend a disk or a lock, and nobody else hears of a deferred write.
    fn log_failure(&mut self, outcomes: &Outcomes) {
        if let Some(Err(error)) = outcomes.iter().find(|outcome| outcome.is_err())
            && Instant::now() >= self.next_failure_line
        {
            self.next_failure_line = Instant::now() + BETWEEN_FAILURE_LINES;
            tracing::error!(%error, "a write to the database failed");
        }
    }

    /// Ends the open transaction in one way or the other.
    fn commit(&mut self, batch: &[PendingEdit]) -> Result<Outcomes, CommitError> {
        let outcomes = self.try_commit(batch);
        if !self.connection.is_autocommit() {
            sql::run(&self.connection, "ROLLBACK").ok();
        }
        outcomes
    }

    fn try_commit(&mut self, batch: &[PendingEdit]) -> Result<Outcomes, CommitError> {
        self.unswept += batch.len();
        if self.unswept >= WRITES_PER_SWEEP {
            // Twice the rows that the writes can have added, so that sweeping keeps ahead.
            let rows = 2 * std::mem::take(&mut self.unswept);
            self.swept_to = sql::sweep(&self.connection, self.swept_to, rows)?;
        }
        let mut outcomes = Outcomes::with_capacity(batch.len());
        for pending in batch {
            match sql::write_all(&self.connection, &pending.writes) {
                // Such an error may have rolled the transaction back, and later writes must not run outside it.
                Err(error) if is_from_the_disk(&error) || self.connection.is_autocommit() => return Err(error.into()),
                outcome => outcomes.push(outcome.map_err(unreachable)),
            }
        }
        self.reserve
            .ensure_room_for(sql::number(&self.connection, "PRAGMA page_count")? * self.page_bytes)?;
        sql::run(&self.connection, "COMMIT")?;
        Ok(outcomes)
    }

    fn make_room_and_commit(&mut self, batch: &[PendingEdit]) -> Result<Outcomes, CommitError> {
        self.reserve.release();
        log::empty(&self.connection)?;
        let began = Instant::now();
        if began >= self.next_whole_sweep {
            let swept = self.sweep_every_row();
            self.next_whole_sweep = began + 5 * began.elapsed();
            swept?;
        }
        // One at a time, so that a large edit does not take with it the small ones that fit.
        let mut outcomes = Outcomes::new();
        for pending in batch {
            let began = sql::run(&self.connection, "BEGIN IMMEDIATE").map_err(CommitError::from);
            match began.and_then(|()| self.commit(std::slice::from_ref(pending))) {
                Ok(outcome) => outcomes.extend(outcome),
                Err(error) => {
                    outcomes.push(Err(unreachable(error)));
                    self.reserve.release();
                    log::empty(&self.connection).ok();
                }
            }
        }
        Ok(outcomes)
    }

    /// In small steps, as there is little room for their log.
    fn sweep_every_row(&self) -> rusqlite::Result<()> {
        let step = |after| {
            let next = sql::sweep(&self.connection, after, WRITES_PER_SWEEP)?;
            sql::sweep_orphans(&self.connection, after, if next == 0 { i64::MAX } else { next })?;
            Ok::<_, rusqlite::Error>(next)
        };
        let mut after = 0;
        loop {
            after = step(after).or_else(|_| log::empty(&self.connection).and_then(|()| step(after)))?;
            if after == 0 {
                return log::empty(&self.connection);
            }
        }
    }
}

impl CommitError {
    fn may_be_a_full_disk(&self) -> bool {
        match self {
            Self::Sql(error) => is_from_the_disk(error),
            Self::NoRoom(_) => true,
            Self::Locked => false,
        }
    }
}

/// SQLite reports a quota that is used up as a failure of I/O.
fn is_from_the_disk(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)
    )
}
