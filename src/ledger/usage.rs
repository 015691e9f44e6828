//! Daily usage by key and target. It outlives tasks, and carries the measured latency too.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;

use super::rows::{Book, Range};
use super::{Latencies, Ledger, from_picos, picos};
use crate::access::Owner;
use crate::clock;
use crate::money::Usd;
use crate::scope::Scope;
use crate::store::{Item, Key, StoreError, Write};

pub(super) const KEPT: Duration = Duration::from_secs(400 * 86_400);
/// DynamoDB takes 100 items in a transaction, and a target of a tagged call has two.
const TARGETS_PER_WRITE: usize = 50;
/// Between the target and the tags in a sort key. No tag holds it.
pub(super) const BEFORE_TAGS: char = '\t';
/// The attribute for what routing saved, in picodollars. It may be below zero.
pub(super) const SAVED: &str = "saved";

/// What some attempts came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Calls sent to a provider.
    pub attempts: u64,
    pub errors: u64,
    /// Attempts that were answered, in whole or in part.
    pub requests: u64,
    /// Requests to a model with no known price, which `cost` leaves out.
    pub unpriced: u64,
    pub cost: Usd,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// Attempts that gave text, and the sum of their waits for it.
    pub starts: u64,
    pub start_ms: u64,
    /// The times of whole answers.
    pub latencies: Latencies,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub day: Date,
    pub owner: String,
    pub target: String,
    pub totals: Totals,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        let mut other_counts = Self { latencies: Latencies::default(), ..*other };
        for ((_, mine), (_, theirs)) in self.counters().into_iter().zip(other_counts.counters()) {
            *mine = mine.saturating_add(*theirs);
        }
        self.cost += other.cost;
        self.latencies.add(&other.latencies);
    }

    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    /// The mean wait for the first text.
    pub fn mean_start_ms(&self) -> Option<u64> {
        self.start_ms.checked_div(self.starts)
    }

    /// The attempts that failed or gave nothing, whoever was at fault.
    pub(crate) fn unanswered(&self) -> u64 {
        self.attempts.saturating_sub(self.starts).max(self.errors)
    }

    pub fn error_rate(&self) -> f64 {
        self.errors as f64 / self.attempts.max(1) as f64
    }

    /// Each counter under its stored name.
    fn counters(&mut self) -> [(&'static str, &mut u64); 8] {
        [
            ("attempts", &mut self.attempts),
            ("errors", &mut self.errors),
            ("requests", &mut self.requests),
            ("unpriced", &mut self.unpriced),
            ("in", &mut self.prompt_tokens),
            ("out", &mut self.completion_tokens),
            ("starts", &mut self.starts),
            ("start_ms", &mut self.start_ms),
        ]
    }

    pub(super) fn of_item(item: &Item) -> Self {
        let buckets =
            item.attrs.keys().filter_map(|name| Some((name.strip_prefix('l')?.parse().ok()?, item.count(name))));
        let mut totals =
            Self { cost: from_picos(item.number("cost")), latencies: Latencies(buckets.collect()), ..Self::default() };
        totals.counters().into_iter().for_each(|(name, counter)| *counter = item.count(name));
        totals
    }
}

impl<'a> std::iter::Sum<&'a Self> for Totals {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|totals| sum.add(totals));
        sum
    }
}

impl Ledger {
    pub(crate) fn for_call(self, scope: &Scope) -> Self {
        let mut tags = scope.origin.tags.as_slice().to_vec();
        tags.sort_unstable();
        Self { tags: (!tags.is_empty()).then(|| tags.join(",").into()), is_unawaited: scope.is_unawaited, ..self }
    }

    /// What is recorded from now on is set against `strongest_cost`. `target` gave the answer.
    pub(crate) fn compare(&mut self, target: Arc<str>, strongest_cost: Usd) {
        self.strongest = Some((target, strongest_cost));
    }

    /// In picodollars. An attempt that gave no answer is all loss.
    fn saved(&self, target: &str, cost: Usd) -> Option<i128> {
        let (answerer, strongest_cost) = self.strongest.as_ref()?;
        let instead = if **answerer == *target { picos(*strongest_cost) } else { 0 };
        Some(instead - picos(cost))
    }

    /// Adds a task's attempts, each under its target, exactly once.
    pub async fn record(&self, owner: &Owner, attempts: &[(Arc<str>, Totals)]) -> Result<(), StoreError> {
        let cached = self.today.last();
        let cost = attempts.iter().map(|(_, totals)| totals.cost).sum();
        let (written, ()) = tokio::join!(self.write_rows(owner, attempts), self.add_to_running_total(cost));
        // A reading taken since may hold these already, so only the one from before the write is added to. That is done
        // even if the write failed, or a store that takes no writes would switch the daily cap off.
        if let Some(today) = cached {
            attempts.iter().for_each(|(target, totals)| today.add(target, totals));
        }
        written
    }

    async fn write_rows(&self, owner: &Owner, attempts: &[(Arc<str>, Totals)]) -> Result<(), StoreError> {
        for targets in attempts.chunks(TARGETS_PER_WRITE) {
            let mut writes = Vec::new();
            for (target, totals) in targets {
                let saved = self.saved(target, totals.cost);
                let with_saving = |write: Write| saved.into_iter().fold(write, |write, saved| write.add(SAVED, saved));
                writes.push(with_saving(self.addition(owner, target, totals.clone())));
                if let Some(tags) = &self.tags {
                    let tagged = format!("{target}{BEFORE_TAGS}{tags}");
                    writes.push(with_saving(self.addition_to(Book::Tagged, owner, &tagged, totals.clone())));
                }
            }
            self.store.transact(writes).await?;
        }
        Ok(())
    }

    pub(super) fn addition(&self, owner: &Owner, target: &str, totals: Totals) -> Write {
        self.addition_to(Book::All, owner, target, totals)
    }

    fn addition_to(&self, book: Book, owner: &Owner, target: &str, mut totals: Totals) -> Write {
        let now = clock::now();
        let partition = book.partition(self.store.any_shard(self.shards));
        let key = Key::new(partition, format!("{}#{owner}#{target}", clock::day(now)));
        let write = Write::tally(key)
            .unawaited(self.is_unawaited)
            .outlasting_a_lock()
            .add("cost", picos(totals.cost))
            .expires(clock::after(clock::start_of(clock::day(now)), KEPT));
        let write =
            totals.latencies.0.iter().fold(write, |write, (bucket, count)| write.add(format!("l{bucket}"), *count));
        totals
            .counters()
            .into_iter()
            .filter(|(_, count)| **count > 0)
            .fold(write, |write, (name, count)| write.add(name, *count))
    }

    /// The usage of `owner`, or of everyone, from the day `since` on. A day, owner and target may have a row per shard.
    pub async fn usage(&self, owner: Option<&Owner>, since: Date) -> Result<Vec<Row>, StoreError> {
        Ok(self.usage_beside_strongest(owner, since).await?.into_iter().map(|(row, _)| row).collect())
    }

    /// The same, each row with an estimate of its cost at the strongest eligible model.
    pub(crate) async fn usage_beside_strongest(
        &self,
        owner: Option<&Owner>,
        since: Date,
    ) -> Result<Vec<(Row, Usd)>, StoreError> {
        let mut rows = Vec::new();
        let range = Range { book: Book::All, owner, from: since, to: Date::MAX, may_lag: false };
        self.each_row(range, |row, strongest| rows.push((row, strongest))).await?;
        Ok(rows)
    }
}
