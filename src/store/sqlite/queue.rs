//! The reads and edits that wait for the connection.

use std::iter::repeat_n;
use std::mem::take;
use std::time::Duration;

use rusqlite::Connection;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::store::{Priority, StoreError, Write, Written};

/// How long deferred edits wait for others to share their commit.
const DEFERRAL: Duration = Duration::from_millis(5);
/// How long deferred edits wait for another try after the disk had no room for them.
const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);
/// How many edits are kept in memory while another program holds the lock, or the disk is full.
const MAX_KEPT: usize = 20_000;
/// A commit holds the runtime's thread, so a backlog is written in parts.
const MAX_DEFERRED_AT_ONCE: usize = 256;
/// How far back in a queue an addition looks for another to the same item.
const SUM_WINDOW: usize = 256;

type Read = Box<dyn FnOnce(&Connection) + Send>;

pub(super) enum Operation {
    Read(Read),
    Edit(PendingEdit),
}

pub(super) struct PendingEdit {
    /// All of them or none.
    pub writes: Vec<Write>,
    pub priority: Priority,
    /// One for each caller that waits: several if additions were summed.
    pub replies: Vec<oneshot::Sender<Result<Written, StoreError>>>,
}

pub(super) struct Queue {
    arriving: UnboundedReceiver<Operation>,
    reads: Vec<Read>,
    awaited: Vec<PendingEdit>,
    /// These stay out of commits until they are due, so that a commit that a caller waits for writes few pages.
    deferred: Vec<PendingEdit>,
    deferred_until: Instant,
    /// Until then, not even a read or a backlog makes deferred edits due.
    paused_until: Instant,
}

impl PendingEdit {
    pub(super) fn answer(&mut self, outcome: Result<Written, StoreError>) {
        let outcomes = repeat_n(outcome, self.replies.len());
        for (reply, outcome) in self.replies.drain(..).zip(outcomes) {
            reply.send(outcome).ok();
        }
    }

    fn as_addition(&mut self) -> Option<&mut Write> {
        match self.writes.as_mut_slice() {
            [only] if only.can_be_summed() => Some(only),
            _ => None,
        }
    }
}

impl Queue {
    pub(super) fn new(arriving: UnboundedReceiver<Operation>) -> Self {
        Self {
            arriving,
            reads: Vec::new(),
            awaited: Vec::new(),
            deferred: Vec::new(),
            deferred_until: Instant::now(),
            paused_until: Instant::now(),
        }
    }

    /// Waits until there is work to do now. Returns false once there can be no more.
    pub(super) async fn wait(&mut self) -> bool {
        self.take_arrivals();
        while self.reads.is_empty() && !self.has_edits_due() {
            if self.deferred.is_empty() {
                let Some(operation) = self.arriving.recv().await else {
                    return false;
                };
                self.add(operation);
            } else if let Ok(Some(operation)) = timeout_at(self.deferred_until, self.arriving.recv()).await {
                self.add(operation);
            } else {
                // Their time is up, or the store has been dropped.
                self.deferred_until = Instant::now();
            }
            self.take_arrivals();
        }
        true
    }

    pub(super) fn take_arrivals(&mut self) {
        while let Ok(operation) = self.arriving.try_recv() {
            self.add(operation);
        }
    }

    pub(super) fn has_edits_due(&self) -> bool {
        !self.awaited.is_empty() || self.are_deferred_due()
    }

    /// A read makes them due, since a caller that did not wait for its write still expects to read it.
    fn are_deferred_due(&self) -> bool {
        self.has_deferred_to_try() && (!self.reads.is_empty() || Instant::now() >= self.deferred_until)
    }

    fn has_deferred_to_try(&self) -> bool {
        !self.deferred.is_empty() && Instant::now() >= self.paused_until
    }

    pub(super) fn serve_reads(&mut self, connection: &Connection) {
        for read in self.reads.drain(..) {
            read(connection);
        }
    }

    /// Whether a read would miss a write whose caller may have been answered already.
    pub(super) fn has_edits_to_read(&self) -> bool {
        self.has_deferred_to_try() || self.awaited.iter().any(|pending| pending.priority == Priority::Cost)
    }

    /// Whether more edits were kept under a lock than one commit takes.
    pub(super) fn has_backlog(&self) -> bool {
        self.deferred.len() > MAX_DEFERRED_AT_ONCE && self.has_deferred_to_try()
    }

    pub(super) fn take_due_edits(&mut self) -> Vec<PendingEdit> {
        if self.has_backlog() {
            return self.deferred.drain(..MAX_DEFERRED_AT_ONCE).collect();
        }
        let mut edits = if self.are_deferred_due() {
            take(&mut self.deferred)
        } else {
            Vec::new()
        };
        edits.append(&mut self.awaited);
        edits
    }

    /// The edits that must fail now that the lock has been refused for long. The others stay, in their order.
    pub(super) fn give_up(&mut self) -> Vec<PendingEdit> {
        self.deferred_until = Instant::now();
        if self.deferred.len() > MAX_KEPT {
            return self.deferred.drain(..).chain(self.awaited.drain(..)).collect();
        }
        take(&mut self.awaited)
    }

    /// Puts back, ahead of later ones, the deferred edits for which the disk had no room.
    pub(super) fn retry_later(&mut self, mut edits: Vec<PendingEdit>) {
        // Only a flush waits for a deferred edit, and a process that is ending must not wait for room.
        let is_ending = self.arriving.is_closed() || self.deferred.iter().any(|edit| !edit.replies.is_empty());
        if edits.is_empty() || is_ending {
            return;
        }
        edits.append(&mut self.deferred);
        edits.truncate(MAX_KEPT);
        self.deferred = edits;
        self.paused_until = Instant::now() + FULL_DISK_PAUSE;
        self.deferred_until = self.paused_until;
    }

    fn add(&mut self, operation: Operation) {
        match operation {
            Operation::Read(read) => self.reads.push(read),
            Operation::Edit(edit) if edit.priority == Priority::Deferred => {
                if self.deferred.is_empty() {
                    self.deferred_until = Instant::now() + DEFERRAL;
                }
                push_or_sum(&mut self.deferred, edit);
            }
            Operation::Edit(edit) => push_or_sum(&mut self.awaited, edit),
        }
    }
}

/// Calls that end together add to the same few counters, which are then written once.
fn push_or_sum(queue: &mut Vec<PendingEdit>, mut pending: PendingEdit) {
    if let Some(addition) = pending.as_addition() {
        for earlier in queue.iter_mut().rev().take(SUM_WINDOW) {
            if let Some(sum) = earlier.as_addition()
                && sum.key == addition.key
            {
                sum.absorb(addition);
                earlier.replies.append(&mut pending.replies);
                return;
            }
        }
    }
    queue.push(pending);
}
