//! What this process last saw of each account. It sizes a call so that its hold fits at the first try, and never decides
//! that money is there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::Balance;
use super::account::AccountKey;
use super::balance::AccountItem;
use crate::cache::lock;
use crate::clock;
use crate::money::Usd;

const MAX_ACCOUNTS: usize = 10_000;

#[derive(Clone, Default)]
pub(super) struct KnownAccounts(Arc<Mutex<HashMap<AccountKey, Known>>>);

#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    pub balance: Balance,
    seen_at: Timestamp,
    /// When its stripes were last read to see whether it is nearly spent.
    pub summed_at: Timestamp,
    /// The root's `used`, which includes what it has lent.
    pub root_used: i128,
    /// How many stripes this process spreads its holds over.
    pub stripes: u16,
    /// The sum of usage that the account has been counted against.
    pub checked_usage: Usd,
}

impl Known {
    pub(super) fn is_younger_than(&self, age: Duration) -> bool {
        (self.seen_at..clock::after(self.seen_at, age)).contains(&clock::now())
    }
}

impl KnownAccounts {
    pub(super) fn of(&self, key: &AccountKey) -> Known {
        lock(&self.0).get(key).copied().unwrap_or_default()
    }

    pub(super) fn see(&self, key: &AccountKey, root: &AccountItem, balance: Balance) {
        self.update(key, |known| {
            known.balance = balance;
            known.seen_at = clock::now();
            known.root_used = root.used();
            known.stripes = known.stripes.max(root.stripe_count());
        });
    }

    pub(super) fn update(&self, key: &AccountKey, change: impl FnOnce(&mut Known)) {
        let mut accounts = lock(&self.0);
        if let Some(known) = accounts.get_mut(key) {
            return change(known);
        }
        if accounts.len() >= MAX_ACCOUNTS {
            accounts.clear();
        }
        change(accounts.entry(key.clone()).or_default());
    }
}
