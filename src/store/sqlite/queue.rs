//! What waits for the connection, and when it has waited long enough.

use std::time::Duration;

use rusqlite::Connection;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::store::{Key, StoreError, Write, Written};

const MAX_BATCH: usize = 256;
/// How many writes that nobody waits for are kept while another program holds the lock.
const MOST_KEPT: usize = 20_000;
/// How long writes that nobody waits for are gathered, so that they share a commit.
const GATHERING_TIME: Duration = Duration::from_millis(5);

type Read = Box<dyn FnOnce(&Connection) + Send>;
type Reply = oneshot::Sender<Result<Written, StoreError>>;

pub(crate) enum Operation {
    Read(Read),
    Edit(PendingEdit),
}

pub(crate) struct PendingEdit {
    pub edit: Edit,
    /// `None` if nobody asks how it went.
    reply: Option<Reply>,
    /// Of the tallies that were added to this one.
    other_replies: Vec<Reply>,
}

pub(crate) enum Edit {
    One(Write),
    /// All of them or none.
    All(Vec<Write>),
    Delete(Key),
    /// Is answered once all that has gathered before it is committed.
    Nothing,
}

pub(crate) struct Queue {
    arriving: UnboundedReceiver<Operation>,
    /// Each with the count that `taken` must reach first: a caller that did not wait for its write still expects to read it.
    reads: Vec<(usize, Read)>,
    /// The edits that a caller waits for.
    urgent: Vec<PendingEdit>,
    /// The others. They join a commit only once they are due, so that a caller's commit writes few pages.
    gathered: Vec<PendingEdit>,
    /// When the oldest of those has waited long enough.
    gathered_until: Instant,
    /// How many of those have left the queue so far.
    taken: usize,
}

impl PendingEdit {
    pub(crate) fn new(edit: Edit, reply: Option<Reply>) -> Self {
        Self { edit, reply, other_replies: Vec::new() }
    }

    pub(crate) fn answer(self, outcome: Result<Written, StoreError>) {
        for reply in self.other_replies {
            let applied = outcome.as_ref().map(|_| Written::Applied(None));
            reply.send(applied.map_err(StoreError::clone)).ok();
        }
        if let Some(reply) = self.reply {
            reply.send(outcome).ok();
        }
    }

    fn can_wait(&self) -> bool {
        self.has_only(|write| write.can_wait)
    }

    fn has_only(&self, is_such: fn(&Write) -> bool) -> bool {
        match &self.edit {
            Edit::One(write) => is_such(write),
            Edit::All(writes) => writes.iter().all(is_such),
            Edit::Delete(_) => false,
            Edit::Nothing => true,
        }
    }
}

impl Queue {
    pub(crate) fn new(arriving: UnboundedReceiver<Operation>) -> Self {
        Self {
            arriving,
            reads: Vec::new(),
            urgent: Vec::new(),
            gathered: Vec::new(),
            gathered_until: Instant::now(),
            taken: 0,
        }
    }

    /// Waits until there is work to do now. Returns false once there can be no more.
    pub(crate) async fn wait(&mut self) -> bool {
        self.take_arrivals();
        while self.reads.is_empty() && !self.has_edits_due() {
            if self.gathered.is_empty() {
                let Some(operation) = self.arriving.recv().await else {
                    return false;
                };
                self.add(operation);
            } else if let Ok(Some(operation)) = timeout_at(self.gathered_until, self.arriving.recv()).await {
                self.add(operation);
            } else {
                // Their time is up, or the store has been dropped.
                self.gathered_until = Instant::now();
            }
            self.take_arrivals();
        }
        true
    }

    pub(crate) fn take_arrivals(&mut self) {
        while let Ok(operation) = self.arriving.try_recv() {
            self.add(operation);
        }
    }

    pub(crate) fn has_edits_due(&self) -> bool {
        !self.urgent.is_empty() || self.are_gathered_due()
    }

    fn are_gathered_due(&self) -> bool {
        let is_wanted = self.reads.iter().any(|(after, _)| *after > self.taken) || self.gathered.len() >= MAX_BATCH;
        !self.gathered.is_empty() && (is_wanted || Instant::now() >= self.gathered_until)
    }

    /// Serves the reads that wait for no gathered edit. No batch may be on its way to a commit meanwhile.
    pub(crate) fn serve_ready_reads(&mut self, connection: &Connection) {
        for (_, read) in self.reads.extract_if(.., |(after, _)| *after <= self.taken) {
            read(connection);
        }
    }

    pub(crate) fn serve_all_reads(&mut self, connection: &Connection) {
        for (_, read) in self.reads.drain(..) {
            read(connection);
        }
    }

    /// The oldest edits that are due, as many as one transaction takes.
    pub(crate) fn next_batch(&mut self) -> Vec<PendingEdit> {
        let is_their_turn = self.urgent.is_empty() || self.are_gathered_due();
        let mut batch = self.take_gathered(if is_their_turn { MAX_BATCH } else { 0 });
        batch.extend(self.urgent.drain(..self.urgent.len().min(MAX_BATCH)));
        batch
    }

    /// The edits that must fail now that the lock has been refused for long. The others go on waiting.
    pub(crate) fn give_up(&mut self) -> Vec<PendingEdit> {
        if self.gathered.len() > MOST_KEPT {
            let mut failed = self.take_gathered(usize::MAX);
            failed.append(&mut self.urgent);
            return failed;
        }
        let outlasts_lock = |pending: &mut PendingEdit| pending.has_only(|write| write.outlasts_lock);
        for mut pending in self.urgent.extract_if(.., outlasts_lock) {
            let edit = std::mem::replace(&mut pending.edit, Edit::Nothing);
            self.gathered.push(PendingEdit::new(edit, None));
            pending.answer(Ok(Written::Applied(None)));
        }
        std::mem::take(&mut self.urgent)
    }

    fn take_gathered(&mut self, most: usize) -> Vec<PendingEdit> {
        let count = self.gathered.len().min(most);
        self.taken += count;
        self.gathered.drain(..count).collect()
    }

    fn add(&mut self, operation: Operation) {
        match operation {
            Operation::Read(read) => self.reads.push((self.taken + self.gathered.len(), read)),
            Operation::Edit(edit) if edit.can_wait() => {
                if self.gathered.is_empty() {
                    self.gathered_until = Instant::now() + GATHERING_TIME;
                }
                join_line(&mut self.gathered, edit);
            }
            Operation::Edit(edit) => join_line(&mut self.urgent, edit),
        }
    }
}

/// A tally is added to an earlier one of the same item, if that is near the end of the line.
fn join_line(line: &mut Vec<PendingEdit>, pending: PendingEdit) {
    let (tally, reply) = match pending {
        PendingEdit { edit: Edit::One(write), reply, .. } if write.is_tally => (write, reply),
        other => return line.push(other),
    };
    for pending in line.iter_mut().rev().take(MAX_BATCH) {
        if let Edit::One(earlier) = &mut pending.edit
            && earlier.is_tally
            && earlier.key == tally.key
        {
            earlier.absorb(tally);
            pending.other_replies.extend(reply);
            return;
        }
    }
    line.push(PendingEdit::new(Edit::One(tally), reply));
}
