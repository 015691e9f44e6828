//! Reads an account: what it has spent, and what calls in flight hold of it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::account::{AccountKey, DAILY_CAP};
use super::entry::{Entry, USED};
use super::overdue::HELD_APART;
use super::stripes::{LENT, SPENT_IN_STRIPES, STRIPES};
use super::{Ledger, from_picos};

use crate::clock;
use crate::money::{Budget, Period, Usd};
use crate::store::{Item, Key, StoreError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Balance {
    pub spent: Usd,
    /// The worst case of the calls in flight.
    pub held: Usd,
}

/// An account's root, or one of its stripes.
pub(super) struct AccountItem {
    pub item: Item,
    pub entries: Vec<Entry>,
}

/// All of an account's items.
pub(super) struct AccountItems {
    pub root: AccountItem,
    pub stripes: Vec<AccountItem>,
}

impl Balance {
    pub(crate) fn left_of(self, budget: Budget) -> Usd {
        budget.usd.saturating_sub(self.used())
    }

    pub(super) fn used(self) -> Usd {
        self.spent + self.held
    }
}

impl AccountItem {
    pub(super) fn new(key: Key, item: Option<Item>) -> Result<Self, StoreError> {
        let attrs = BTreeMap::new();
        let item = item.unwrap_or(Item { key, attrs });
        let entries = Entry::all_in(&item)?;
        Ok(Self { item, entries })
    }

    pub(super) fn used(&self) -> i128 {
        self.item.number(USED)
    }

    pub(super) fn stripe_count(&self) -> u16 {
        u16::try_from(self.item.count(STRIPES)).unwrap_or(0)
    }

    /// Lending changes `used` and `lent` alike, so items that are read at different times still add up.
    pub(super) fn own_balance(&self) -> Balance {
        let in_entries: Usd = self.entries.iter().map(|entry| entry.held).sum();
        let held = in_entries + from_picos(self.item.number(HELD_APART));
        let spent = from_picos(self.used() - self.item.number(LENT)).saturating_sub(held);
        Balance { spent, held }
    }

    /// The account's balance as far as its root shows it. With stripes, that may be too low.
    pub(super) fn balance_as_root(&self) -> Balance {
        let mut balance = self.own_balance();
        balance.spent += from_picos(self.item.number(SPENT_IN_STRIPES));
        balance
    }
}

impl AccountItems {
    pub(super) fn all(&self) -> impl Iterator<Item = &AccountItem> {
        std::iter::once(&self.root).chain(&self.stripes)
    }

    pub(super) fn balance(&self) -> Balance {
        let mut sum = Balance::default();
        for balance in self.all().map(AccountItem::own_balance) {
            sum.spent += balance.spent;
            sum.held += balance.held;
        }
        sum
    }
}

impl Ledger {
    /// That of the key or team `id` in the present period.
    pub(crate) async fn balance(&self, id: &str, period: Period) -> Result<Balance, StoreError> {
        let key = AccountKey::new(id, period, clock::day(clock::now()));
        let (items, ()) = tokio::join!(self.read_and_tidy(&key, usize::MAX), self.tidy_period_before(&key));
        Ok(items?.balance())
    }

    pub(crate) async fn daily_cap_balance(&self) -> Result<Balance, StoreError> {
        self.today(Duration::ZERO).await?;
        self.balance(DAILY_CAP, Period::Day).await
    }

    /// What this process last saw spent of the daily cap, as a percentage.
    pub(crate) fn daily_cap_percent(&self) -> Option<f64> {
        let cap = self.daily_cap.filter(|cap| *cap > Usd::ZERO)?;
        let key = AccountKey::new(DAILY_CAP, Period::Day, clock::day(clock::now()));
        let spent = self.last_known_today()?.cost().max(self.known.of(&key).balance.spent);
        Some(spent.dollars() / cap.dollars() * 100.0)
    }

    /// Reads an account, once up to `most_lapses` overdue holds have lapsed and all that it has spent is in it.
    pub(super) async fn read_and_tidy(&self, key: &AccountKey, most_lapses: usize) -> Result<AccountItems, StoreError> {
        let in_usage = self.usage_to_check(key);
        let mut items = self.read_account(key).await?;
        if self.lapse_overdue(&items, most_lapses).await {
            items = self.read_account(key).await?;
        }
        if items.root.is_due_for_recount() || in_usage > items.balance().spent {
            Box::pin(self.recount(key)).await?;
            self.known.update(key, |known| known.checked_usage = in_usage);
            items = self.read_account(key).await?;
        }
        Ok(items)
    }

    pub(super) async fn read_account(&self, key: &AccountKey) -> Result<AccountItems, StoreError> {
        let root = self.read_item(key.root()).await?;
        let stripes = (0..root.stripe_count()).map(|number| self.read_item(key.stripe(number)));
        let stripes = try_join_all(stripes).await?;
        let items = AccountItems { root, stripes };
        self.known.see(key, &items.root, items.balance());
        Ok(items)
    }

    async fn read_item(&self, key: Key) -> Result<AccountItem, StoreError> {
        let item = self.store.get(key.clone()).await?;
        AccountItem::new(key, item)
    }
}
