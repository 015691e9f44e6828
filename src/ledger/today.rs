//! Everyone's usage since midnight UTC, which the ranking of targets goes by.
//!
//! Every instance reads it every few seconds. With few shards it sums them itself. With many, that would make each
//! shard as hot as the whole deployment, so instances read a stored sum, and now and then one of them renews it.
//!
//! The more rows a day has, the more rarely they are summed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;

use super::rows::{RowRange, UsageKind};
use super::{Charge, Ledger, Totals};
use crate::cache::{Cached, lock};
use crate::clock;
use crate::money::Usd;
use crate::store::{Item, Key, StoreError, Write};

const MAX_AGE: Duration = Duration::from_secs(5);
const MAX_SHARDS_TO_SUM: u16 = 8;
const SHARDS_PER_COPY: u16 = 4;
const SUM_MAX_AGE: Duration = Duration::from_secs(2);
const SUM_KEPT: Duration = Duration::from_secs(86_400);
const MANY_ROWS: usize = 400;
/// How much longer a sum of many rows is used for each row, and at most.
const AGE_PER_ROW: Duration = Duration::from_millis(20);
const OLDEST_SUM: Duration = Duration::from_secs(10 * 60);
const SUM: &str = "sum";
const SUMMED_AT: &str = "at";

type ByTarget = HashMap<String, Totals>;

/// One day's usage by target, as last read, plus what this instance has added since.
pub(crate) struct Today {
    pub(super) day: Date,
    by_target: Mutex<ByTarget>,
    /// Without what this instance has added.
    pub(super) cost_as_read: Usd,
    read_at: Timestamp,
    rows: usize,
}

/// What a stored sum keeps of a target: picodollars, attempts, errors, starts and their milliseconds.
type StoredTotals = (u128, u64, u64, u64, u64);

impl Today {
    pub(super) fn cache(shards: u16) -> Cached<Self> {
        Cached::new(if shards > MAX_SHARDS_TO_SUM {
            MAX_AGE - SUM_MAX_AGE
        } else {
            MAX_AGE
        })
    }

    pub(crate) fn with<T>(&self, read: impl FnOnce(&HashMap<String, Totals>) -> T) -> T {
        read(&lock(&self.by_target))
    }

    pub(crate) fn cost(&self) -> Usd {
        self.with(cost_of)
    }

    pub(super) fn add(&self, charge: &Charge) {
        let mut by_target = lock(&self.by_target);
        for (target, totals) in &charge.by_target {
            by_target.entry(target.to_string()).or_default().add(totals);
        }
    }

    /// Whether it has so many rows, and is so young, that summing them again is not worth it.
    fn is_kept_longer(&self, now: Timestamp) -> bool {
        let lifetime = AGE_PER_ROW.mul_f64(self.rows as f64).min(OLDEST_SUM);
        self.rows >= MANY_ROWS && (self.read_at..clock::after(self.read_at, lifetime)).contains(&now)
    }
}

impl Ledger {
    /// Today's usage as last read, without a call to the store.
    pub(crate) fn last_known_today(&self) -> Option<Arc<Today>> {
        self.today.last().filter(|today| today.day == clock::day(clock::now()))
    }

    /// Other instances' share may be 5 s old by the end of `lead`.
    pub(crate) async fn today(&self, lead: Duration) -> Result<Arc<Today>, StoreError> {
        let day = clock::day(clock::now());
        if self.today.last().is_some_and(|last| last.day != day) {
            self.today.clear();
        }
        if let Some(last) = self.today.last().filter(|last| last.is_kept_longer(clock::now())) {
            return Ok(last);
        }
        self.today.get_ahead(lead, || self.read_today(day)).await
    }

    async fn read_today(&self, day: Date) -> Result<Today, StoreError> {
        let read_at = clock::now();
        let (by_target, rows) = if self.shards > MAX_SHARDS_TO_SUM {
            (self.stored_sum(day).await?, 0)
        } else {
            self.sum(day).await?
        };
        Ok(Today {
            day,
            cost_as_read: cost_of(&by_target),
            by_target: by_target.into(),
            read_at,
            rows,
        })
    }

    /// Sums the rows of `day`, and counts them.
    async fn sum(&self, day: Date) -> Result<(ByTarget, usize), StoreError> {
        let mut by_target = ByTarget::new();
        let mut rows = 0;
        let range = RowRange {
            kind: UsageKind::All,
            owner: None,
            from: day,
            to: Date::MAX,
            may_lag: true,
        };
        self.each_row(range, |row| {
            by_target.entry(row.target).or_default().add(&row.totals);
            rows += 1;
        })
        .await?;
        Ok((by_target, rows))
    }

    async fn stored_sum(&self, day: Date) -> Result<ByTarget, StoreError> {
        let key = Key::new(
            format!("today#{}", fastrand::u16(..self.shards / SHARDS_PER_COPY)),
            day.to_string(),
        );
        let item = self.store.get(key.clone()).await?;
        let now = clock::now();
        let age = |item: &Item| clock::between(clock::from_millis(item.number(SUMMED_AT) as i64), now);
        let usable = item.filter(|item| age(item) < SUM_MAX_AGE);
        if let Some(item) = usable
            .as_ref()
            .filter(|item| fastrand::f64() >= chance_to_renew(age(item)))
        {
            return read_sum(item);
        }
        let sum = match self.sum(day).await {
            Ok((sum, _)) => sum,
            Err(error) => return read_sum(&usable.ok_or(error)?),
        };
        let write = Write::put(key)
            .set_json(
                SUM,
                &Vec::from_iter(sum.iter().map(|(target, totals)| (target, stored_totals(totals)))),
            )
            .set(SUMMED_AT, i128::from(now.as_millisecond()))
            .expires(clock::after(now, SUM_KEPT));
        if let Err(error) = self.store.write(write).await {
            tracing::warn!(%error, "the sum of today's usage was not stored");
        }
        Ok(sum)
    }
}

/// Rises steeply with a sum's age, so that of many readers one renews it early, rather than all at its end.
fn chance_to_renew(age: Duration) -> f64 {
    age.div_duration_f64(SUM_MAX_AGE).powi(8)
}

fn cost_of(by_target: &ByTarget) -> Usd {
    by_target.values().map(|totals| totals.cost).sum()
}

fn stored_totals(totals: &Totals) -> StoredTotals {
    (
        totals.cost.picos(),
        totals.attempts,
        totals.errors,
        totals.starts,
        totals.start_ms,
    )
}

fn read_sum(item: &Item) -> Result<ByTarget, StoreError> {
    let stored = item.json::<Vec<(String, StoredTotals)>>(SUM)?.into_iter();
    let totals = stored.map(|(target, (picos, attempts, errors, starts, start_ms))| {
        (
            target,
            Totals {
                cost: Usd::from_picos(picos),
                attempts,
                errors,
                starts,
                start_ms,
                ..Totals::default()
            },
        )
    });
    Ok(totals.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_readers_a_second_renew_a_sum_less_than_twice_a_second() {
        const RENEWAL_MS: u64 = 100;
        let mut random = fastrand::Rng::with_seed(1);
        let mut summed_at = 0;
        let mut renewals = Vec::new();
        for now in 0..100_000 {
            summed_at = renewals
                .iter()
                .copied()
                .rfind(|began| began + RENEWAL_MS <= now)
                .unwrap_or(summed_at);
            let age = Duration::from_millis(now - summed_at);
            assert!(age < SUM_MAX_AGE);
            if random.f64() < chance_to_renew(age) {
                renewals.push(now);
            }
        }
        assert!(renewals.len() < 200, "{}", renewals.len());
        assert_eq!(chance_to_renew(SUM_MAX_AGE), 1.0);
    }
}
