//! What each key and team has spent in all the days that are kept.
//!
//! A day that is over never changes. So once such days have many rows their sum is stored, and later readers add only
//! the days since. The calls themselves write nothing for this.

use std::collections::HashMap;
use std::time::Duration;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::rows::{RowRange, UsageKind, oldest_day};
use super::{Ledger, Row};
use crate::access::{Owner, Team};
use crate::clock;
use crate::money::Usd;
use crate::store::{Key, StoreError, Write};

/// How long after midnight a write for the day before may still land.
const LATE_WRITES: Duration = Duration::from_secs(3600);
const ROWS_WORTH_A_SUM: usize = 1_000;
/// The sums of more keys may not fit an item.
const MAX_KEYS: usize = 9_000;
const SUM: &str = "sum";

#[derive(Default, Serialize, Deserialize)]
struct ClosedDays {
    /// The first day that has usage. Once that is no longer kept, the sum is made anew.
    oldest: Option<Date>,
    /// The first day that is not in the sum.
    until: Date,
    picos: HashMap<String, u128>,
}

impl Ledger {
    /// What the key or team `id` has spent from the day `since` on. A key's spend takes in that of its subkeys.
    pub(crate) async fn spent_since(&self, id: &str, since: Date) -> Result<Usd, StoreError> {
        let key = (!Team::is_id(id)).then(|| Owner::of_stored(id));
        let range = RowRange {
            kind: UsageKind::All,
            owner: key.as_ref(),
            from: since,
            to: Date::MAX,
            may_lag: false,
        };
        let mut spent = Usd::ZERO;
        self.each_row(range, |row| {
            if key.is_some() || row.team.as_deref() == Some(id) {
                spent += row.totals.cost;
            }
        })
        .await?;
        Ok(spent)
    }

    /// By the id of each key below `parent` that has usage, with that of its own subkeys.
    pub(crate) async fn spent_by_subkey(&self, parent: &Owner) -> Result<HashMap<String, Usd>, StoreError> {
        let range = RowRange {
            kind: UsageKind::Subkeys,
            owner: Some(parent),
            from: Date::ZERO,
            to: Date::MAX,
            may_lag: false,
        };
        let mut spent = HashMap::<String, Usd>::new();
        self.each_row(range, |row| {
            for key in std::iter::successors(Some(row.owner), Owner::parent) {
                *spent.entry(key.to_string()).or_default() += row.totals.cost;
            }
        })
        .await?;
        Ok(spent)
    }

    /// By the id of each top-level key and each team that has usage.
    pub(crate) async fn spent_by_key(&self) -> Result<HashMap<String, Usd>, StoreError> {
        let key = Key::new("spent", "keys");
        let stored: Option<ClosedDays> = self
            .store
            .get(key.clone())
            .await?
            .map(|item| item.json(SUM))
            .transpose()?;
        let mut closed = stored
            .filter(|closed| closed.oldest >= Some(oldest_day()))
            .unwrap_or_default();
        let range = RowRange {
            kind: UsageKind::All,
            owner: None,
            from: closed.until,
            to: Date::MAX,
            may_lag: false,
        };
        closed.until = closed.until.max(clock::day(clock::before(clock::now(), LATE_WRITES)));
        let mut spent = HashMap::<String, Usd>::new();
        let mut rows_added = 0;
        self.each_row(range, |row| {
            if row.day < closed.until {
                closed.add(row);
                rows_added += 1;
            } else {
                for id in payers(&row) {
                    *spent.entry(id).or_default() += row.totals.cost;
                }
            }
        })
        .await?;
        if rows_added >= ROWS_WORTH_A_SUM
            && closed.picos.len() <= MAX_KEYS
            && let Err(error) = self.store.write(Write::put(key).set_json(SUM, &closed)).await
        {
            tracing::warn!(%error, "the sum of the keys' spend was not stored");
        }
        for (owner, picos) in closed.picos {
            *spent.entry(owner).or_default() += Usd::from_picos(picos);
        }
        Ok(spent)
    }
}

impl ClosedDays {
    fn add(&mut self, row: Row) {
        self.oldest = Some(self.oldest.map_or(row.day, |oldest| oldest.min(row.day)));
        for id in payers(&row) {
            *self.picos.entry(id).or_default() += row.totals.cost.picos();
        }
    }
}

/// The ids of the row's key and its team.
fn payers(row: &Row) -> impl Iterator<Item = String> {
    [row.owner.to_string()].into_iter().chain(row.team.clone())
}
