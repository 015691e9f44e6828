//! A conditional write to one item.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::item::{LIST_INFO, LIST_PARTITION, LIST_SORT, TTL};
use super::{Item, Key, Value};

/// An item's attributes, borrowed from the item and the write that they come from.
pub(super) type Attrs<'a> = BTreeMap<&'a str, Cow<'a, Value>>;
/// Of an attribute. Most are constants, and need no copy.
type Name = Cow<'static, str>;

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(super) key: Key,
    pub(super) action: Action,
    pub(super) changes: BTreeMap<Name, Change>,
    pub(super) conditions: Vec<Condition>,
    pub(super) priority: Priority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Put,
    Update,
    Delete,
}

/// How SQLite, which has one writer at a time, treats a write. DynamoDB makes every write at once.
///
/// Only a normal write gives back its item. Any other update that has no condition may be summed with an earlier one of
/// the same item. A transaction has the highest priority among its writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// For what is neither money nor a task, and has no condition. It is reported as applied at once, and committed
    /// with others within a few milliseconds, or once the lock is free and the disk has room. This process's reads
    /// wait for it, and any other failure is only logged.
    Deferred,
    /// For a cost that has been incurred. This process's reads wait for it.
    Cost,
    /// It fails if another program keeps the database locked for too long.
    Normal,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Set(Value),
    Add(i128),
    Remove,
}

/// A test of one attribute. A missing item has no attributes.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Absent(String),
    Present(String),
    Equals(String, Value),
    /// An absent attribute counts as zero.
    AtMost(String, i128),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    /// With the item that an update made; a put gives none back.
    Applied(Option<Item>),
    /// A condition failed, on this item.
    Refused(Option<Item>),
}

impl Write {
    /// Replaces the whole item.
    pub(crate) fn put(key: Key) -> Self {
        Self {
            action: Action::Put,
            ..Self::update(key)
        }
    }

    pub(crate) fn delete(key: Key) -> Self {
        Self {
            action: Action::Delete,
            ..Self::update(key)
        }
    }

    /// Changes some attributes, creating the item if it is missing.
    pub(crate) fn update(key: Key) -> Self {
        Self {
            key,
            action: Action::Update,
            changes: BTreeMap::new(),
            conditions: Vec::new(),
            priority: Priority::Normal,
        }
    }

    pub(crate) fn set(self, name: impl Into<Name>, value: impl Into<Value>) -> Self {
        self.change(name, Change::Set(value.into()))
    }

    pub(crate) fn set_json(self, name: impl Into<Name>, value: &impl Serialize) -> Self {
        self.set(name, crate::json::text(value))
    }

    pub(crate) fn add(self, name: impl Into<Name>, amount: impl Into<i128>) -> Self {
        self.change(name, Change::Add(amount.into()))
    }

    pub(crate) fn remove(self, name: impl Into<Name>) -> Self {
        self.change(name, Change::Remove)
    }

    /// Lets the store delete the item some time after `time`.
    pub(crate) fn expires(self, time: Timestamp) -> Self {
        self.set(TTL, i128::from(time.as_second()) + 1)
    }

    pub(crate) fn never_expires(self) -> Self {
        self.remove(TTL)
    }

    /// Enters the item in the list index.
    pub(crate) fn listed(self, partition: String, sort: String, info: &impl Serialize) -> Self {
        self.listed_as_json(partition, sort, crate::json::text(info))
    }

    pub(crate) fn listed_as_json(self, partition: String, sort: String, info: String) -> Self {
        self.set(LIST_PARTITION, partition)
            .set(LIST_SORT, sort)
            .set(LIST_INFO, info)
    }

    pub(crate) fn with_priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    pub(crate) fn only_if(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Applies only if the text attribute `name` is still `seen`, or still absent.
    pub(crate) fn only_if_unchanged(self, name: &str, seen: Option<&str>) -> Self {
        self.only_if(match seen {
            Some(value) => Condition::Equals(name.into(), value.into()),
            None => Condition::Absent(name.into()),
        })
    }

    fn change(mut self, name: impl Into<Name>, change: Change) -> Self {
        self.changes.insert(name.into(), change);
        self
    }

    pub(super) fn can_be_summed(&self) -> bool {
        self.priority != Priority::Normal && self.action == Action::Update && self.conditions.is_empty()
    }

    /// Takes the changes out of a later update of the same item.
    pub(super) fn absorb(&mut self, later: &mut Self) {
        for (name, change) in std::mem::take(&mut later.changes) {
            match (self.changes.get_mut(&name), change) {
                (Some(Change::Add(sum)), Change::Add(amount)) => *sum = sum.saturating_add(amount),
                (_, change) => drop(self.changes.insert(name, change)),
            }
        }
    }

    /// Whether the conditions hold on `current`.
    pub(super) fn admits(&self, current: Option<&Item>) -> bool {
        let attr = |name: &String| current.and_then(|item| item.attrs.get(name));
        self.conditions.iter().all(|condition| match condition {
            Condition::Absent(name) => attr(name).is_none(),
            Condition::Present(name) => attr(name).is_some(),
            Condition::Equals(name, value) => attr(name) == Some(value),
            Condition::AtMost(name, most) => current.map_or(0, |item| item.number(name)) <= *most,
        })
    }

    /// The attributes that this write leaves `current` with.
    pub(super) fn apply<'a>(&'a self, current: Option<&'a Item>) -> Attrs<'a> {
        let kept = if self.action == Action::Update { current } else { None };
        let mut attrs = Attrs::new();
        for (name, value) in kept.into_iter().flat_map(|item| &item.attrs) {
            attrs.insert(name, Cow::Borrowed(value));
        }
        for (name, change) in &self.changes {
            match change {
                Change::Set(value) => attrs.insert(name, Cow::Borrowed(value)),
                Change::Add(amount) => {
                    let sum = kept.map_or(0, |item| item.number(name)).saturating_add(*amount);
                    attrs.insert(name, Cow::Owned(sum.into()))
                }
                Change::Remove => attrs.remove(&**name),
            };
        }
        attrs
    }
}
