//! The holds that their process has not settled by its deadline. Whoever finds one puts an estimate in its place.

use std::time::Duration;

use super::account::AccountKey;
use super::balance::{AccountItem, AccountItems};
use super::entry::Entry;
use super::usage::Sign;
use super::{Ledger, picos};
use crate::clock;
use crate::money::Usd;
use crate::store::{Key, Query, StoreError, Write};

/// The sum of the holds that an older release kept in items of their own.
pub(super) const HELD_APART: &str = "apart";
/// For how long a process that was frozen, or could not write, can still replace the estimate with the real cost.
pub(super) const LAPSED_KEPT: Duration = Duration::from_secs(3600);

impl Ledger {
    pub(super) fn has_overdue(&self, item: &AccountItem) -> bool {
        item.item.number(HELD_APART) > 0 || item.entries.iter().any(|entry| self.is_overdue(entry))
    }

    pub(super) fn is_overdue(&self, entry: &Entry) -> bool {
        entry.due <= clock::now() && !entry.call().is_some_and(|call| self.live_calls.has(&call))
    }

    /// Returns whether the account may have changed. After a failure the holds stay holds, for the next reader.
    pub(super) async fn lapse_overdue(&self, items: &AccountItems, most: usize) -> bool {
        if !items.all().any(|item| self.has_overdue(item)) {
            return false;
        }
        if let Err(error) = Box::pin(self.try_lapse_overdue(items, most)).await {
            tracing::warn!(%error, "an overdue hold was not settled");
        }
        true
    }

    async fn try_lapse_overdue(&self, items: &AccountItems, most: usize) -> Result<(), StoreError> {
        let root = &items.root.item;
        let mut entries = Vec::new();
        for item in items.all() {
            entries.extend(item.entries.iter().map(|entry| (&item.item.key, entry.clone())));
        }
        if root.number(HELD_APART) > 0 {
            let moved = self.move_in_holds_apart(&root.key).await?;
            entries.extend(moved.into_iter().map(|entry| (&root.key, entry)));
        }
        entries.retain(|(_, entry)| self.is_overdue(entry));
        entries.truncate(most);
        for (item, entry) in entries {
            self.lapse(item, &entry).await?;
        }
        Ok(())
    }

    async fn lapse(&self, item: &Key, entry: &Entry) -> Result<(), StoreError> {
        if entry.held == Usd::ZERO {
            return self.store.write(entry.settle(item, entry.charged)).await.map(drop);
        }
        let mut lapsed = entry.clone();
        if let Some(call) = entry.call()
            && let Some(note) = self.read_note(&call).await?
        {
            // The note knows more, and adds the call to usage itself.
            lapsed.estimate = note.estimate_for(&entry.name).unwrap_or(entry.estimate);
            lapsed.payer = None;
        }
        lapsed.charged = lapsed.estimate.clamp(entry.charged, entry.total());
        lapsed.held = Usd::ZERO;
        lapsed.due = clock::after(clock::now(), LAPSED_KEPT);
        let mut writes = vec![entry.replace(item, &lapsed)];
        if let Some((charge, shard)) = lapsed.usage() {
            writes.extend(self.additions(&charge, shard, Sign::Add));
        }
        self.store.transact(writes).await.map(drop)
    }

    async fn move_in_holds_apart(&self, root: &Key) -> Result<Vec<Entry>, StoreError> {
        let own_items = Query::prefix(&root.partition, &format!("{}#held#", root.sort));
        let mut moved = Vec::new();
        for item in self.store.all(own_items).await? {
            for entry in Entry::all_in(&item)? {
                let out = entry
                    .if_unchanged(&item.key)
                    .remove(entry.name.clone())
                    .expires(clock::now());
                let into = entry.copy_to(Write::update(root.clone()).add(HELD_APART, -picos(entry.held)));
                if self.store.transact(vec![out, into]).await? {
                    moved.push(entry);
                }
            }
        }
        Ok(moved)
    }

    /// No later hold looks at the period before. Only usage depends on this, so a failure is left to the next reader.
    pub(super) async fn tidy_period_before(&self, key: &AccountKey) {
        if let Some(before) = key.period_before()
            && let Ok(items) = self.read_account(&before).await
        {
            self.lapse_overdue(&items, usize::MAX).await;
        }
    }
}
