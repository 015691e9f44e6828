//! One hold on a key's budget, and the writes that take and release it.
//!
//! A hold is an attribute of the budget's own item, so that one plain write takes it. That item is written whole each
//! time. So a process with many calls in flight gives each further hold an item of its own, and the budget's item has
//! only their sum.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::picos;
use crate::cache::lock;
use crate::clock;
use crate::money::{Budget, Period, Usd};
use crate::store::{Condition, Item, Key, Query, StoreError, Write, unique_id};

/// Spend plus holds.
pub(super) const USED: &str = "used";
/// The sum of the holds that have items of their own.
pub(super) const HELD_SEPARATELY: &str = "apart";
const PREFIX: &str = "h_";

/// Money that is set aside from a key's budget, until a cost takes its place.
#[derive(Debug)]
pub struct Hold {
    /// Of the budget's item.
    pub(super) key: Key,
    /// Of the hold's own item, if it has one.
    own_item: Option<Key>,
    pub(super) name: String,
    /// How much is held.
    pub amount: Usd,
    /// After this, anyone may settle it at its worst case.
    pub(super) due: Timestamp,
    /// Set on the first hold of a period. Settling it also charges the overdue holds of the period before, which
    /// later holds never look at.
    pub(super) opens: Option<Period>,
    /// Set if this instance took the hold.
    _own: Option<OwnHold>,
}

/// The names of the holds that this instance has taken, and not yet settled or dropped.
#[derive(Clone, Debug, Default)]
pub(super) struct OpenHolds(Arc<Mutex<HashSet<String>>>);

#[derive(Debug)]
struct OwnHold {
    open: OpenHolds,
    name: String,
}

impl OpenHolds {
    pub(crate) fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub(crate) fn has(&self, hold: &Hold) -> bool {
        lock(&self.0).contains(&hold.name)
    }
}

impl Drop for OwnHold {
    fn drop(&mut self) {
        lock(&self.open.0).remove(&self.name);
    }
}

impl Hold {
    pub(super) fn new(key: Key, amount: Usd, due: Timestamp, open: &OpenHolds) -> Self {
        let name = format!("{PREFIX}{}", unique_id());
        lock(&open.0).insert(name.clone());
        let own = OwnHold {
            open: open.clone(),
            name: name.clone(),
        };
        Self {
            key,
            own_item: None,
            name,
            amount,
            due,
            opens: None,
            _own: Some(own),
        }
    }

    pub(super) fn with_own_item(self) -> Self {
        let sort = format!("{}#{}", own_item_prefix(&self.key, self.due), self.name);
        Self {
            own_item: Some(Key::new(&self.key.partition, sort)),
            ..self
        }
    }

    /// The open holds in `item`, which is the item of the budget `key` or that of one of its holds.
    pub(super) fn all_in(item: &Item, key: &Key) -> Result<Vec<Self>, StoreError> {
        let read = |name: &String| {
            let (amount, due) = item.json(name)?;
            Ok(Self {
                key: key.clone(),
                own_item: (item.key != *key).then(|| item.key.clone()),
                name: name.clone(),
                amount: Usd::from_picos(amount),
                due: clock::from_millis(due),
                opens: None,
                _own: None,
            })
        };
        item.attrs
            .keys()
            .filter(|name| name.starts_with(PREFIX))
            .map(read)
            .collect()
    }

    /// Finds the own items of the holds on the budget `key` that were due by `now`.
    pub(super) fn overdue_items(key: &Key, now: Timestamp) -> Query {
        Query::between(
            &key.partition,
            &own_item_prefix(key, Timestamp::UNIX_EPOCH),
            &own_item_prefix(key, now),
        )
    }

    /// Applies only if the budget has room, and the hold is not taken already.
    pub(super) fn take(&self, budget: Budget) -> Vec<Write> {
        let enter = |write: Write| {
            let entry = (self.amount.picos(), self.due.as_millisecond());
            write
                .set_json(&self.name, &entry)
                .only_if(Condition::Absent(self.name.clone()))
        };
        let room = Condition::AtMost(USED.into(), picos(budget.usd) - picos(self.amount));
        let used = budget
            .period
            .update(self.key.clone())
            .add(USED, picos(self.amount))
            .only_if(room);
        match &self.own_item {
            None => vec![enter(used)],
            Some(own) => vec![
                used.add(HELD_SEPARATELY, picos(self.amount)),
                enter(budget.period.update(own.clone())),
            ],
        }
    }

    /// Puts `cost` in the hold's place. Applies only if the hold is still open.
    pub(super) fn release(&self, cost: Usd) -> Vec<Write> {
        let leave = |write: Write| write.remove(&self.name).only_if(Condition::Present(self.name.clone()));
        let used = Write::update(self.key.clone()).add(USED, picos(cost) - picos(self.amount));
        match &self.own_item {
            None => vec![leave(used)],
            Some(own) => {
                vec![
                    used.add(HELD_SEPARATELY, -picos(self.amount)),
                    leave(Write::update(own.clone())).expires(clock::now()),
                ]
            }
        }
    }
}

fn own_item_prefix(budget: &Key, due: Timestamp) -> String {
    format!("{}#held#{:014}", budget.sort, due.as_millisecond())
}
