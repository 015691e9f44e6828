//! What each key has spent in all the days that are kept.
//!
//! A day that is over never changes. So once such days have many rows their sum is stored, and later readers add only
//! the days since. The calls themselves write nothing for this.

use std::collections::HashMap;
use std::time::Duration;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::rows::{RowRange, UsageKind, oldest_day};
use super::{Ledger, Row};
use crate::clock;
use crate::money::Usd;
use crate::store::{Key, StoreError, Write};

/// How long after midnight a write for the day before may still land.
const LATE_WRITES: Duration = Duration::from_secs(3600);
const ROWS_WORTH_A_SUM: usize = 1_000;
/// The sums of more keys may not fit an item.
const MOST_KEYS: usize = 9_000;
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
    /// By the id of each key that has usage.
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
                *spent.entry(row.owner).or_default() += row.totals.cost;
            }
        })
        .await?;
        if rows_added >= ROWS_WORTH_A_SUM
            && closed.picos.len() <= MOST_KEYS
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
        *self.picos.entry(row.owner).or_default() += row.totals.cost.picos();
    }
}
