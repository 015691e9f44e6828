//! One hold as an attribute of an account's item.
//!
//! The item's `used` is its spend plus its holds. A hold is added only if it is absent, and changed only if it is as it
//! was last seen, so any of these writes may be repeated after a lost reply.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::call_id::{CallId, HOLD_PREFIX};
use super::{Charge, Totals, picos};
use crate::access::Owner;
use crate::money::Usd;
use crate::origin::Tags;
use crate::store::{Condition, Item, Key, StoreError, Write};
use crate::{clock, json};

pub(super) const USED: &str = "used";
/// Where usage shows a hold that was never settled, if its call left no other trace.
const UNSETTLED: &str = "unsettled/hold";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: String,
    /// Zero once the hold has lapsed. The entry then stays for a while, in case its process was only frozen.
    pub held: Usd,
    /// What has been counted as spent already, since its process seemed to be dead.
    pub charged: Usd,
    /// What it costs if its process dies before it has said any more.
    pub estimate: Usd,
    /// When it lapses.
    pub due: Timestamp,
    /// One of a call's entries has this, so that a lapsed hold reaches usage exactly once.
    pub payer: Option<Payer>,
    /// The attribute as it was read, if it was.
    stored: Option<String>,
}

/// A key, its team, and the day of the call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Payer(pub Owner, pub Option<String>, pub Date);

/// Held, due, estimate, charged and payer. Older releases stored only the first two.
#[derive(Serialize, Deserialize)]
struct Stored(
    u128,
    i64,
    #[serde(default)] Option<u128>,
    #[serde(default)] u128,
    #[serde(default)] Option<Payer>,
);

impl Entry {
    pub(super) fn new(name: String, held: Usd, estimate: Usd, due: Timestamp) -> Self {
        Self {
            name,
            held,
            charged: Usd::ZERO,
            estimate,
            due,
            payer: None,
            stored: None,
        }
    }

    pub(super) fn all_in(item: &Item) -> Result<Vec<Self>, StoreError> {
        let names = item.attrs.keys().filter(|name| name.starts_with(HOLD_PREFIX));
        names.map(|name| Self::read(item, name)).collect()
    }

    pub(super) fn find(item: Option<&Item>, name: &str) -> Result<Option<Self>, StoreError> {
        match item {
            Some(item) if item.attrs.contains_key(name) => Self::read(item, name).map(Some),
            _ => Ok(None),
        }
    }

    fn read(item: &Item, name: &str) -> Result<Self, StoreError> {
        let Stored(held, due, estimate, charged, mut payer) = item.json(name)?;
        if estimate.is_none() {
            let owner = item.key.partition.strip_prefix("budget#").and_then(Owner::parse);
            payer = owner.map(|owner| Payer(owner, None, clock::day(clock::now())));
        }
        Ok(Self {
            name: name.into(),
            held: Usd::from_picos(held),
            charged: Usd::from_picos(charged),
            estimate: Usd::from_picos(estimate.unwrap_or(held)),
            due: clock::from_millis(due),
            payer,
            stored: item.text(name).map(String::from),
        })
    }

    /// Its part of the item's `used`.
    pub(super) fn total(&self) -> Usd {
        self.held + self.charged
    }

    pub(super) fn call(&self) -> Option<CallId> {
        CallId::of_hold(&self.name)
    }

    /// Whether a new budget took it for a call that was in flight.
    pub(super) fn is_adopted(&self) -> bool {
        self.call().is_some_and(|call| self.name == call.hold_name(0))
    }

    /// What it has added to usage as it lapsed, and in which shard.
    pub(super) fn usage(&self) -> Option<(Charge, u16)> {
        if self.charged == Usd::ZERO {
            return None;
        }
        let Payer(owner, team, day) = self.payer.clone()?;
        let totals = Totals {
            requests: 1,
            cost: self.charged,
            ..Totals::default()
        };
        let charge = Charge {
            owner,
            team,
            day,
            tags: Tags::default(),
            by_target: vec![(UNSETTLED.into(), totals)],
        };
        Some((charge, self.call().map_or(0, |call| call.shard)))
    }

    /// Makes `write` add this entry to its item, unless it is there already.
    pub(super) fn add_to(&self, write: Write) -> Write {
        write
            .add(USED, picos(self.total()))
            .set(self.name.clone(), self.text())
            .only_if(Condition::Absent(self.name.clone()))
    }

    /// Makes `write` store this entry as it is, and leaves `used` alone.
    pub(super) fn copy_to(&self, write: Write) -> Write {
        write.set(self.name.clone(), self.text())
    }

    pub(super) fn replace(&self, item: &Key, new: &Self) -> Write {
        self.if_unchanged(item)
            .add(USED, picos(new.total()) - picos(self.total()))
            .set(self.name.clone(), new.fresh_text())
    }

    /// Puts `cost` in its place.
    pub(super) fn settle(&self, item: &Key, cost: Usd) -> Write {
        self.if_unchanged(item)
            .add(USED, picos(cost) - picos(self.total()))
            .remove(self.name.clone())
    }

    pub(super) fn if_unchanged(&self, item: &Key) -> Write {
        Write::update(item.clone()).only_if(Condition::Equals(self.name.clone(), self.text().into()))
    }

    fn text(&self) -> String {
        self.stored.clone().unwrap_or_else(|| self.fresh_text())
    }

    fn fresh_text(&self) -> String {
        json::text(&Stored(
            self.held.picos(),
            self.due.as_millisecond(),
            Some(self.estimate.picos()),
            self.charged.picos(),
            self.payer.clone(),
        ))
    }
}
