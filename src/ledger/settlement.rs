//! Ends a call's money: its cost replaces its holds, and then goes to usage.
//!
//! Each step may be repeated, so a settlement that fails is kept and tried again for as long as the process lives.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::balance::AccountItem;
use super::call_id::LiveCall;
use super::entry::Entry;
use super::hold::Part;
use super::note::{BODY, NoteWriter, Presence, TOUCHED};
use super::usage::Sign;
use super::{Charge, Ledger};
use crate::money::Usd;
use crate::scope::Scope;
use crate::store::{Condition, StoreError, Write, Written};

/// With so many settlements unwritten, new calls are refused.
const MAX_KEPT: usize = 1_000;
const RETRIES_AT_ONCE: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// For how long a request stays open for its settlement. On Lambda, later tries run only during other requests.
const RETRY_IN_REQUEST: Duration = Duration::from_secs(4);
/// DynamoDB takes 100 items in a transaction, and the note is one.
const ROWS_PER_WRITE: usize = 99;

/// What is left to do.
pub(super) struct Settlement {
    scope: Scope,
    call: Arc<LiveCall>,
    parts: Vec<Part>,
    /// What replaces each of `parts`.
    cost: Usd,
    /// For the end of a call.
    ending: Option<Ending>,
}

struct Ending {
    charge: Charge,
    note: NoteState,
    /// How many of the charge's transactions are done.
    written: usize,
}

enum NoteState {
    Open(Arc<NoteWriter>),
    /// If there is one, it is deleted by the first write of usage.
    Closed(Presence),
    /// Another process has changed it, so it must be read.
    Touched,
}

/// The settlements that could not be written yet.
#[derive(Clone)]
pub(super) struct Backlog {
    retries: TaskTracker,
    turns: Arc<Semaphore>,
}

impl Default for Backlog {
    fn default() -> Self {
        let retries = TaskTracker::new();
        retries.close();
        let turns = Semaphore::new(RETRIES_AT_ONCE).into();
        Self { retries, turns }
    }
}

impl Settlement {
    pub(super) fn new(scope: Scope, call: Arc<LiveCall>, parts: Vec<Part>, cost: Usd) -> Self {
        Self {
            scope,
            call,
            parts,
            cost,
            ending: None,
        }
    }

    pub(super) fn ending_with(self, charge: Charge, note: Arc<NoteWriter>) -> Self {
        let ending = Ending {
            charge,
            note: NoteState::Open(note),
            written: 0,
        };
        Self {
            ending: Some(ending),
            ..self
        }
    }
}

impl Ledger {
    /// After an error, the settlement is still made later.
    pub(super) async fn settle(&self, mut settlement: Settlement) -> Result<(), StoreError> {
        let result = self.advance(&mut settlement).await;
        if let Err(error) = &result {
            tracing::warn!(%error, "a call's cost is not recorded yet, and is kept for another try");
            let scope = settlement.scope.clone();
            let retry = self.backlog.retries.spawn(self.clone().retry(settlement));
            scope.spawn_last(async move { drop(timeout(RETRY_IN_REQUEST, retry).await) });
        }
        result
    }

    pub(super) fn check_backlog(&self) -> Result<(), StoreError> {
        if self.backlog.retries.len() < MAX_KEPT {
            return Ok(());
        }
        let cause = format!("the costs of {MAX_KEPT} calls are waiting to be written");
        Err(StoreError::Unreachable(cause))
    }

    /// Waits until every settlement that was kept has been written.
    pub(crate) async fn flush(&self) {
        self.backlog.retries.wait().await;
    }

    async fn retry(self, mut settlement: Settlement) {
        loop {
            let _turn = self.backlog.turns.acquire().await;
            match self.advance(&mut settlement).await {
                Ok(()) => return,
                Err(StoreError::Unreachable(_)) => sleep(RETRY_PAUSE).await,
                Err(error) => return tracing::error!(%error, "a call's cost cannot be recorded"),
            }
        }
    }

    async fn advance(&self, settlement: &mut Settlement) -> Result<(), StoreError> {
        let Settlement {
            scope,
            call,
            parts,
            cost,
            ending,
        } = settlement;
        let releases = parts.iter_mut().map(|part| self.release(scope, part, *cost));
        let results = join_all(releases).await;
        let mut outcomes = results.iter();
        parts.retain(|_| outcomes.next().is_some_and(Result::is_err));
        results.into_iter().collect::<Result<(), _>>()?;
        match ending {
            Some(ending) => self.write_usage(scope, call, ending).await,
            None => Ok(()),
        }
    }

    async fn release(&self, scope: &Scope, part: &mut Part, cost: Usd) -> Result<(), StoreError> {
        let item = loop {
            let write = part.entry.settle(&part.item, cost);
            let item = if let Some((estimate, shard)) = part.entry.usage() {
                let mut writes = self.additions(&estimate, shard, Sign::Subtract);
                writes.push(write);
                self.store.transact(writes).await?;
                self.store.get(part.item.clone()).await?
            } else {
                let (Written::Applied(item) | Written::Refused(item)) = self.store.write(write).await?;
                item
            };
            // It is still there only if another process took this one for dead, and changed it.
            match Entry::find(item.as_ref(), &part.entry.name)? {
                Some(changed) => part.entry = changed,
                None => break item,
            }
        };
        let Some(account) = &part.account else {
            return Ok(());
        };
        if part.item == account.key.root() {
            let root = AccountItem::new(part.item.clone(), item)?;
            self.known.see(&account.key, &root, root.balance_as_root());
        }
        if part.is_first {
            Box::pin(self.tidy_period_before(&account.key)).await;
        }
        if cost > Usd::ZERO {
            self.after_spending(scope, account).await;
        }
        Ok(())
    }

    async fn write_usage(&self, scope: &Scope, call: &Arc<LiveCall>, ending: &mut Ending) -> Result<(), StoreError> {
        if let NoteState::Open(writer) = &ending.note {
            ending.note = NoteState::Closed(writer.close().await);
        }
        // A reading of today's usage that is taken from now on may hold this call already.
        let today = self.today.last().filter(|today| today.day == ending.charge.day);
        loop {
            if matches!(ending.note, NoteState::Touched) {
                Box::pin(self.close_touched_note(scope, call, ending.charge.cost())).await?;
                ending.note = NoteState::Closed(Presence::Absent);
            }
            let rows = self.additions(&ending.charge, call.id.shard, Sign::Add);
            let is_last = rows.len() <= (ending.written + 1) * ROWS_PER_WRITE;
            let rows = rows.into_iter().skip(ending.written * ROWS_PER_WRITE);
            if !self
                .write_rows(call, ending, rows.take(ROWS_PER_WRITE).collect())
                .await?
            {
                ending.note = NoteState::Touched;
                continue;
            }
            ending.note = NoteState::Closed(Presence::Absent);
            ending.written += 1;
            if is_last {
                break;
            }
        }
        if let Some(today) = today {
            today.add(&ending.charge);
        }
        Ok(())
    }

    /// Writes rows of usage once, and deletes the call's note with them. Returns false, with nothing written, if another
    /// process has touched that note.
    async fn write_rows(&self, call: &LiveCall, ending: &Ending, mut writes: Vec<Write>) -> Result<bool, StoreError> {
        let mut token = format!("{}-{}", call.id, ending.written);
        let has_note = matches!(ending.note, NoteState::Closed(Presence::Present));
        if !matches!(ending.note, NoteState::Closed(Presence::Absent)) {
            let mut delete = Write::delete(call.id.note_key()).only_if(Condition::Absent(TOUCHED.into()));
            if has_note {
                delete = delete.only_if(Condition::Present(BODY.into()));
            }
            writes.push(delete);
            token.push('n');
        }
        if writes.is_empty() || self.store.transact_once(token, writes).await? {
            return Ok(true);
        }
        // A process can be frozen for longer than DynamoDB knows a token. A missing note shows that a try went through.
        Ok(has_note && self.store.get(call.id.note_key()).await?.is_none())
    }

    /// Settles the holds that new budgets took for the call, and takes back the estimate if that was charged.
    async fn close_touched_note(&self, scope: &Scope, call: &LiveCall, cost: Usd) -> Result<(), StoreError> {
        while let Some(note) = self.read_note(&call.id).await? {
            for item in &note.adopted_in {
                let stored = self.store.get(item.clone()).await?;
                if let Some(entry) = Entry::find(stored.as_ref(), &call.id.hold_name(0))? {
                    let mut part = Part {
                        account: None,
                        item: item.clone(),
                        entry,
                        is_first: false,
                    };
                    self.release(scope, &mut part, cost).await?;
                }
            }
            let mut writes = vec![note.if_untouched(Write::delete(call.id.note_key()))];
            if note.is_charged {
                writes.extend(self.additions(&note.body.estimate, call.id.shard, Sign::Subtract));
            }
            if self.store.transact(writes).await? {
                break;
            }
        }
        Ok(())
    }
}
