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

pub enum Operation {
    Read(Read),
    Edit(PendingEdit),
}

pub struct PendingEdit {
    pub edit: Edit,
    reply: Reply,
    /// Of the tallies that were added to this one.
    other_replies: Vec<Reply>,
}

pub enum Edit {
    One(Write),
    /// All of them or none.
    All(Vec<Write>),
    Delete(Key),
}

pub struct Queue {
    arriving: UnboundedReceiver<Operation>,
    reads: Vec<Read>,
    edits: Vec<PendingEdit>,
}

impl PendingEdit {
    pub fn new(edit: Edit, reply: Reply) -> Self {
        Self { edit, reply, other_replies: Vec::new() }
    }

    pub fn answer(self, outcome: Result<Written, StoreError>) {
        for reply in self.other_replies {
            let applied = outcome.as_ref().map(|_| Written::Applied(None));
            reply.send(applied.map_err(StoreError::clone)).ok();
        }
        self.reply.send(outcome).ok();
    }

    fn can_wait(&self) -> bool {
        match &self.edit {
            Edit::One(write) => write.can_wait,
            Edit::All(writes) => writes.iter().all(|write| write.can_wait),
            Edit::Delete(_) => false,
        }
    }
}

impl Queue {
    pub fn new(arriving: UnboundedReceiver<Operation>) -> Self {
        Self { arriving, reads: Vec::new(), edits: Vec::new() }
    }

    /// Waits until there is work to do now. Returns false once there can be no more.
    pub async fn wait(&mut self) -> bool {
        if self.reads.is_empty() && self.edits.is_empty() {
            let Some(operation) = self.arriving.recv().await else {
                return false;
            };
            self.add(operation);
        }
        self.take_arrivals();
        if self.reads.is_empty() && self.edits.iter().all(PendingEdit::can_wait) {
            timeout_at(Instant::now() + GATHERING_TIME, self.gather()).await.ok();
            self.take_arrivals();
        }
        true
    }

    /// Returns when something comes that cannot wait, or the batch is full.
    async fn gather(&mut self) {
        while self.edits.len() < MAX_BATCH
            && let Some(operation) = self.arriving.recv().await
        {
            let can_wait = matches!(&operation, Operation::Edit(edit) if edit.can_wait());
            self.add(operation);
            if !can_wait {
                return;
            }
        }
    }

    pub fn take_arrivals(&mut self) {
        while let Ok(operation) = self.arriving.try_recv() {
            self.add(operation);
        }
    }

    /// A caller that did not wait for its write still expects to read it.
    pub fn must_write_first(&self) -> bool {
        self.edits.iter().any(PendingEdit::can_wait)
    }

    pub fn has_edits(&self) -> bool {
        !self.edits.is_empty()
    }

    pub fn serve_reads(&mut self, connection: &Connection) {
        for read in self.reads.drain(..) {
            read(connection);
        }
    }

    /// The oldest edits, as many as one transaction takes.
    pub fn next_batch(&mut self) -> Vec<PendingEdit> {
        self.edits.drain(..self.edits.len().min(MAX_BATCH)).collect()
    }

    /// The edits that must fail now that the lock has been refused for long. The others go on waiting.
    pub fn give_up(&mut self) -> Vec<PendingEdit> {
        let is_overfull = self.edits.len() > MOST_KEPT;
        self.edits.extract_if(.., |edit| is_overfull || !edit.can_wait()).collect()
    }

    fn add(&mut self, operation: Operation) {
        match operation {
            Operation::Read(read) => self.reads.push(read),
            Operation::Edit(PendingEdit { edit: Edit::One(write), reply, .. }) if write.is_tally => {
                self.add_tally(write, reply);
            }
            Operation::Edit(edit) => self.edits.push(edit),
        }
    }

    fn add_tally(&mut self, tally: Write, reply: Reply) {
        for pending in self.edits.iter_mut().rev().take(MAX_BATCH) {
            if let Edit::One(earlier) = &mut pending.edit
                && earlier.is_tally
                && earlier.key == tally.key
                && earlier.can_wait == tally.can_wait
            {
                earlier.absorb(tally);
                pending.other_replies.push(reply);
                return;
            }
        }
        self.edits.push(PendingEdit::new(Edit::One(tally), reply));
    }
}
