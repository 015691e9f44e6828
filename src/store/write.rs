//! A conditional write to one item.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::item::{LIST_INFO, LIST_PARTITION, LIST_SORT, TTL};
use super::{Item, Key, Value};

/// An item's attributes, borrowed from the item and the write that they come from.
pub(super) type Attrs<'a> = BTreeMap<&'a str, Cow<'a, Value>>;

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(super) key: Key,
    /// Whether the item's other attributes are dropped.
    pub(super) replaces: bool,
    pub(super) changes: BTreeMap<String, Change>,
    pub(super) conditions: Vec<Condition>,
    pub(super) can_wait: bool,
    pub(super) is_tally: bool,
    pub(super) outlasts_lock: bool,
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

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Written {
    /// With the item that an update made; a put gives none back.
    Applied(Option<Item>),
    /// A condition failed, on this item.
    Refused(Option<Item>),
}

impl Write {
    /// Replaces the whole item.
    pub(crate) fn put(key: Key) -> Self {
        Self { replaces: true, ..Self::update(key) }
    }

    /// Changes some attributes, creating the item if it is missing.
    pub(crate) fn update(key: Key) -> Self {
        Self {
            key,
            replaces: false,
            changes: BTreeMap::new(),
            conditions: Vec::new(),
            can_wait: false,
            is_tally: false,
            outlasts_lock: false,
        }
    }

    /// An update of counters that has no condition, and whose result nobody reads. SQLite may sum it with others of
    /// the same item, and write that item once.
    pub(crate) fn tally(key: Key) -> Self {
        Self { is_tally: true, ..Self::update(key) }
    }

    pub(crate) fn set(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.change(name, Change::Set(value.into()))
    }

    pub(crate) fn set_json(self, name: impl Into<String>, value: &impl Serialize) -> Self {
        self.set(name, crate::json::text(value))
    }

    pub(crate) fn add(self, name: impl Into<String>, amount: impl Into<i128>) -> Self {
        self.change(name, Change::Add(amount.into()))
    }

    pub(crate) fn remove(self, name: impl Into<String>) -> Self {
        self.change(name, Change::Remove)
    }

    /// Lets the store delete the item some time after `time`.
    pub(crate) fn expires(self, time: Timestamp) -> Self {
        self.set(TTL, i128::from(time.as_second()) + 1)
    }

    /// Enters the item in the list index.
    pub(crate) fn listed(self, partition: String, sort: String, info: &impl Serialize) -> Self {
        self.listed_as_json(partition, sort, crate::json::text(info))
    }

    pub(crate) fn listed_as_json(self, partition: String, sort: String, info: String) -> Self {
        self.set(LIST_PARTITION, partition).set(LIST_SORT, sort).set(LIST_INFO, info)
    }

    /// If no caller waits for this write, SQLite may hold it for a few milliseconds to commit it with others.
    pub(crate) fn unawaited(self, can_wait: bool) -> Self {
        Self { can_wait, ..self }
    }

    /// For a cost that has been incurred. If another program keeps SQLite locked for too long, this write does not
    /// fail: it is reported as applied, and made once the lock is free.
    pub(crate) fn outlasting_a_lock(self) -> Self {
        Self { outlasts_lock: true, ..self }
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

    fn change(mut self, name: impl Into<String>, change: Change) -> Self {
        self.changes.insert(name.into(), change);
        self
    }

    /// Takes in a later tally of the same item.
    pub(super) fn absorb(&mut self, later: Self) {
        for (name, change) in later.changes {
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
        let kept = if self.replaces { None } else { current };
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
                Change::Remove => attrs.remove(name.as_str()),
            };
        }
        attrs
    }
}
