//! Charges the calls whose process has died, by their notes.
//!
//! The estimate counts as spent at once. The rest of the call's holds stays held until its deadline, as a process that
//! was only frozen may yet bring a higher cost.

use std::time::Duration;

use serde_json::value::RawValue;

use super::Ledger;
use super::account::Account;
use super::entry::Entry;
use super::note::{CHARGED, LEASE, Note, TOUCHED};
use super::overdue::LAPSED_KEPT;
use super::usage::Sign;
use crate::clock;
use crate::money::Usd;
use crate::store::{Key, StoreError, Write, unique_id};

/// For how long a process that wakes can still replace the estimate in usage.
const CHARGED_NOTE_KEPT: Duration = Duration::from_secs(86_400);
const MAX_HOLDS_TO_CHECK: usize = 16;

impl Ledger {
    /// Hands over the record of each call that it charges.
    pub(crate) async fn charge_abandoned(&self, mut on_charged: impl FnMut(&RawValue)) -> Result<(), StoreError> {
        let now = clock::now();
        for note in self.open_notes(clock::before(now, LEASE)).await? {
            if note.until <= now && !self.live_calls.has(&note.call) && self.charge_note(&note).await? {
                on_charged(&note.body.record);
            }
        }
        Ok(())
    }

    /// Returns whether this process was the one to do it.
    async fn charge_note(&self, note: &Note) -> Result<bool, StoreError> {
        for (item, name) in note.holds() {
            let estimate = note.estimate_for(&name).unwrap_or_default();
            self.charge_part_of_hold(item, &name, estimate).await?;
        }
        let mark = Write::update(note.call.note_key())
            .set(CHARGED, 1)
            .set(TOUCHED, unique_id())
            .expires(clock::after(clock::now(), CHARGED_NOTE_KEPT));
        let mut writes = self.additions(&note.body.estimate, note.call.shard, Sign::Add);
        writes.push(note.if_not_renewed(note.if_untouched(mark)));
        self.store.transact(writes).await
    }

    async fn charge_part_of_hold(&self, item: &Key, name: &str, estimate: Usd) -> Result<(), StoreError> {
        let stored = self.store.get(item.clone()).await?;
        let Some(entry) = Entry::find(stored.as_ref(), name)?.filter(|entry| entry.held > Usd::ZERO) else {
            return Ok(());
        };
        let mut charged = entry.clone();
        charged.charged = estimate.min(entry.total());
        charged.estimate = charged.charged;
        charged.held = entry.total().saturating_sub(charged.charged);
        charged.payer = None;
        if charged.held == Usd::ZERO {
            charged.due = clock::after(entry.due, LAPSED_KEPT);
        }
        self.store.write(entry.replace(item, &charged)).await.map(drop)
    }

    /// Whether a call that holds part of `account` is known to be still running.
    pub(crate) async fn has_live_holds(&self, account: &Account) -> Result<bool, StoreError> {
        let items = self.read_account(&account.key).await?;
        let mut holds: Vec<_> = items.all().flat_map(|item| &item.entries).collect();
        holds.retain(|entry| entry.held > Usd::ZERO);
        holds.sort_by_key(|entry| std::cmp::Reverse(entry.due));
        holds.truncate(MAX_HOLDS_TO_CHECK);
        let calls: Vec<_> = holds.into_iter().filter_map(Entry::call).collect();
        for call in calls {
            let note = self.read_note(&call).await?;
            if note.is_some_and(|note| note.until > clock::now()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
