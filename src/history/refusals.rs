//! Refusals cost their caller nothing, so a flood of them is thinned before it costs the operator writes.
//! Each key's last refusal for money or rate is also kept by itself, for the list of keys.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CallRecord, History};
use crate::access::Owner;
use crate::clock;
use crate::store::{Item, Key, Query, StoreError, Write};

pub(crate) const BUDGET: &str = "budget";
pub(crate) const RATE: &str = "rate";

/// An instance records this many refusals of one key and cause at once, and then one in each `INTERVAL`.
const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(10);
const MAX_FLOODS: usize = 10_000;
const PARTITION: &str = "refused";
const PREFIX: &str = "key#";
const BODY: &str = "doc";
const LAST_REFUSAL_KEPT: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct LastRefusal {
    pub at: String,
    /// `budget` or `rate`.
    pub cause: String,
    pub message: Option<String>,
}

#[derive(Default)]
pub(super) struct Floods(HashMap<(Owner, String), Flood>);

#[derive(Default)]
struct Flood {
    /// Each record moves this on by one interval. It may run a burst ahead of the clock.
    paid_until: Timestamp,
    left_out: u64,
    noted_at: Timestamp,
}

/// A refusal that gets a record.
#[derive(Debug, PartialEq)]
pub(super) struct Admitted {
    pub left_out: u64,
    /// Whether it is also written as its key's last refusal.
    pub is_noted: bool,
}

impl Floods {
    pub(crate) fn admit(&mut self, owner: &Owner, cause: &str, now: Timestamp) -> Option<Admitted> {
        if self.0.len() >= MAX_FLOODS {
            self.0.clear();
        }
        let flood = self.0.entry((owner.clone(), cause.into())).or_default();
        if clock::between(now, flood.paid_until) > INTERVAL * (BURST - 1) {
            flood.left_out += 1;
            return None;
        }
        flood.paid_until = clock::after(flood.paid_until.max(now), INTERVAL);
        let is_noted = owner.is_issued() && [BUDGET, RATE].contains(&cause) && flood.is_due(now);
        if is_noted {
            flood.noted_at = now;
        }
        Some(Admitted {
            left_out: std::mem::take(&mut flood.left_out),
            is_noted,
        })
    }
}

impl Flood {
    fn is_due(&self, now: Timestamp) -> bool {
        clock::between(self.noted_at, now) >= INTERVAL
    }
}

pub(super) fn last_refusal_write(record: &CallRecord) -> Write {
    let cause = record.cause.clone().unwrap_or_default();
    let refusal = LastRefusal {
        at: clock::iso(record.at),
        cause,
        message: record.message.clone(),
    };
    let write = Write::put(Key::new(PARTITION, format!("{PREFIX}{}", record.owner)));
    write
        .set_json(BODY, &refusal)
        .expires(clock::after(record.at, LAST_REFUSAL_KEPT))
}

impl History {
    /// By the id of each key that has one: of `owner`, or of all.
    pub(crate) async fn last_refusals(
        &self,
        owner: Option<&Owner>,
    ) -> Result<HashMap<String, LastRefusal>, StoreError> {
        let prefix = format!("{PREFIX}{}", owner.map_or("", Owner::as_str));
        let items = self.store.all(Query::prefix(PARTITION, &prefix)).await?;
        let now = clock::now();
        let entry = |item: &Item| Ok((item.key.sort[PREFIX.len()..].to_owned(), item.json(BODY)?));
        items.iter().filter(|item| !item.is_expired(now)).map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_a_burst_of_records_and_then_one_in_ten_seconds_that_counts_the_rest() {
        let mut floods = Floods::default();
        let owner = Owner::operator();
        let mut admit = |cause, millis: i64| floods.admit(&owner, cause, clock::from_millis(1_000_000 + millis));
        let admitted: Vec<_> = (0..=6_000).filter_map(|n| admit(RATE, n * 10)).collect();
        assert_eq!(admitted.len(), 16);
        assert_eq!(
            admitted.iter().map(|admitted| admitted.left_out + 1).sum::<u64>(),
            6_001
        );
        assert!(admit(BUDGET, 60_000).is_some(), "another cause has a burst of its own");
    }
}
