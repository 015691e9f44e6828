//! Everyone's usage since midnight UTC, which the daily cap and the ranking of targets go by.
//!
//! Every instance reads it every few seconds. With few shards it sums them itself. With many, that would make each
//! shard as hot as the whole deployment, so instances read a stored sum, and now and then one of them renews it.
//!
//! The more rows a day has, the more rarely they are summed. In between, the cap goes by the running total.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;

use super::rows::{RowRange, UsageKind};
use super::running_total::ROWS_TO_RELY;
use super::{Ledger, Totals};
use crate::cache::{Cached, lock};
use crate::clock;
use crate::money::Usd;
use crate::store::{Item, Key, StoreError, Write};

const MAX_AGE: Duration = Duration::from_secs(5);
const MOST_SHARDS_TO_SUM: u16 = 8;
const SHARDS_PER_COPY: u16 = 4;
const SUM_MAX_AGE: Duration = Duration::from_secs(2);
const SUM_KEPT: Duration = Duration::from_secs(86_400);
/// How much longer a sum of many rows is used for each row, and at most.
const AGE_PER_ROW: Duration = Duration::from_millis(20);
const OLDEST_SUM: Duration = Duration::from_secs(10 * 60);
const SUM: &str = "sum";
const SUMMED_AT: &str = "at";

type ByTarget = HashMap<String, Totals>;

/// One day's usage by target, as last read, plus what this instance has added since.
pub(crate) struct Today {
    day: Date,
    by_target: Mutex<ByTarget>,
    /// What the running total shows that others have spent since the rows were summed, on targets that it does not name.
    cost_elsewhere: Usd,
    cost_as_read: Usd,
    last_sum: LastSum,
}

/// When this instance last summed the day's rows, and what it found.
#[derive(Clone, Copy)]
struct LastSum {
    at: Timestamp,
    rows: usize,
    cost: Usd,
    /// As it stood just before, if it was being kept.
    running_total: Option<Usd>,
}

/// What a stored sum keeps of a target: picodollars, attempts, errors, starts and their milliseconds.
type StoredTotals = (u128, u64, u64, u64, u64);

impl Today {
    pub(super) fn cache(shards: u16) -> Cached<Self> {
        Cached::new(if shards > MOST_SHARDS_TO_SUM {
            MAX_AGE - SUM_MAX_AGE
        } else {
            MAX_AGE
        })
    }

    fn new(day: Date, by_target: ByTarget, least_cost: Usd, last_sum: LastSum) -> Self {
        let cost_elsewhere = least_cost.saturating_sub(cost_of(&by_target));
        let cost_as_read = cost_of(&by_target) + cost_elsewhere;
        Self {
            day,
            by_target: Mutex::new(by_target),
            cost_elsewhere,
            cost_as_read,
            last_sum,
        }
    }

    pub(crate) fn with<T>(&self, read: impl FnOnce(&HashMap<String, Totals>) -> T) -> T {
        read(&lock(&self.by_target))
    }

    pub(crate) fn cost(&self) -> Usd {
        self.with(cost_of) + self.cost_elsewhere
    }

    pub(super) fn rows(&self) -> usize {
        self.last_sum.rows
    }

    pub(crate) fn added_here(&self) -> Usd {
        self.cost().saturating_sub(self.cost_as_read)
    }

    pub(super) fn add(&self, target: &str, totals: &Totals) {
        lock(&self.by_target).entry(target.to_owned()).or_default().add(totals);
    }
}

impl Ledger {
    /// Today's usage as last read, without a call to the store.
    pub(crate) fn last_known_today(&self) -> Option<Arc<Today>> {
        self.today.last().filter(|today| today.day == clock::day(clock::now()))
    }

    /// Other instances' share may be 5 s old by the end of `lead`. With the longest `lead`, it is read afresh.
    pub(crate) async fn today(&self, lead: Duration) -> Result<Arc<Today>, StoreError> {
        let day = clock::day(clock::now());
        if self.today.last().is_some_and(|last| last.day != day) {
            self.today.clear();
        }
        self.today
            .get_ahead(lead, || self.read_today(day, lead < MAX_AGE))
            .await
    }

    async fn read_today(&self, day: Date, may_lag: bool) -> Result<Today, StoreError> {
        let at = clock::now();
        if let Some(last) = self
            .last_known_today()
            .filter(|last| self.can_do_without_sum(last.last_sum, at))
        {
            return self.add_running_total_to(&last).await;
        }
        let running_total = if self.keeps_running_total() {
            Some(self.running_total(day).await?)
        } else {
            None
        };
        let (read, rows) = if self.shards > MOST_SHARDS_TO_SUM {
            (self.stored_sum(day).await?, 0)
        } else {
            self.sum(day, may_lag).await?
        };
        let last_sum = LastSum {
            at,
            rows,
            cost: cost_of(&read),
            running_total,
        };
        // Usage only grows, so a reading below what is known here is the older one.
        let known = self
            .today
            .last()
            .filter(|last| last.day == day && last.with(cost_of) > last_sum.cost);
        let by_target = known.map_or(read, |known| known.with(ByTarget::clone));
        Ok(Today::new(day, by_target, last_sum.cost, last_sum))
    }

    fn can_do_without_sum(&self, last: LastSum, now: Timestamp) -> bool {
        let lifetime = AGE_PER_ROW.mul_f64(last.rows as f64).min(OLDEST_SUM);
        let is_young = (last.at..clock::after(last.at, lifetime)).contains(&now);
        last.rows >= ROWS_TO_RELY && is_young && (last.running_total.is_some() || !self.has_daily_cap)
    }

    async fn add_running_total_to(&self, last: &Today) -> Result<Today, StoreError> {
        let growth = match last.last_sum.running_total {
            Some(before) => self.running_total(last.day).await?.saturating_sub(before),
            None => Usd::ZERO,
        };
        Ok(Today::new(
            last.day,
            last.with(ByTarget::clone),
            last.last_sum.cost + growth,
            last.last_sum,
        ))
    }

    /// Sums the rows of `day`, and counts them.
    async fn sum(&self, day: Date, may_lag: bool) -> Result<(ByTarget, usize), StoreError> {
        let mut by_target = ByTarget::new();
        let mut rows = 0;
        let range = RowRange {
            kind: UsageKind::All,
            owner: None,
            from: day,
            to: Date::MAX,
            may_lag,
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
        let sum = match self.sum(day, true).await {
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
