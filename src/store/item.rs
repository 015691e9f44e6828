//! An item: a key and flat attributes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::StoreError;

/// Epoch seconds after which the store may delete the item.
pub(super) const TTL: &str = "ttl";
/// The list index's partition key, sort key and one projected attribute.
pub(super) const LIST_PARTITION: &str = "lp";
pub(super) const LIST_SORT: &str = "ls";
pub(super) const LIST_INFO: &str = "li";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub(crate) fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self {
            partition: partition.into(),
            sort: sort.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Value {
    #[serde(rename = "S")]
    Text(String),
    #[serde(rename = "N")]
    Number(i128),
}

impl Value {
    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Number(_) => None,
        }
    }

    pub(super) fn as_number(&self) -> Option<i128> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i128> for Value {
    fn from(number: i128) -> Self {
        Self::Number(number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub key: Key,
    pub attrs: BTreeMap<String, Value>,
}

impl Item {
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.attrs.get(name)?.as_text()
    }

    /// Zero when absent, as for a counter that nothing has added to.
    pub(crate) fn number(&self, name: &str) -> i128 {
        self.attrs.get(name).and_then(Value::as_number).unwrap_or(0)
    }

    /// A counter that cannot be negative.
    pub(crate) fn count(&self, name: &str) -> u64 {
        u64::try_from(self.number(name).max(0)).unwrap_or(u64::MAX)
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, StoreError> {
        // The parser's own message may quote a prompt, so only its kind is reported.
        serde_json::from_str(self.text(name).unwrap_or_default()).map_err(|error| {
            let Key { partition, sort } = &self.key;
            StoreError::Unreadable(format!("{partition} {sort}: {:?} error in `{name}`", error.classify()))
        })
    }

    pub(crate) fn is_expired(&self, now: jiff::Timestamp) -> bool {
        self.attrs.contains_key(TTL) && self.number(TTL) <= now.as_second().into()
    }

    /// The item's sort key in the list index.
    pub(crate) fn list_sort(&self) -> &str {
        self.text(LIST_SORT).unwrap_or_default()
    }

    /// What the item shows in the list index.
    pub(crate) fn list_info<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        self.json(LIST_INFO)
    }
}
