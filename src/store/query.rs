//! A range of sort keys within one partition.

use std::ops::RangeInclusive;

use super::{Item, Key};

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(super) in_list: bool,
    pub(super) partition: String,
    pub(super) range: RangeInclusive<String>,
    pub(super) descending: bool,
    pub(super) may_lag: bool,
    pub(super) limit: u16,
    pub(super) after: Option<Position>,
}

/// The last item of the page before.
#[derive(Clone, Debug)]
pub(super) struct Position {
    pub key: Key,
    /// Its sort key in the table or the index, whichever is being read.
    pub sort: String,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub items: Vec<Item>,
    /// Whether the range may hold more.
    pub(super) more: bool,
}

impl Query {
    /// The items of `partition` whose sort key starts with `prefix`, which may not be empty.
    pub(crate) fn prefix(partition: impl Into<String>, prefix: &str) -> Self {
        Self::between(partition, prefix, prefix)
    }

    /// The items from sort key `first` through every key that starts with `last`. `first` may not
    /// be empty or past the end of the range.
    pub(crate) fn between(partition: impl Into<String>, first: &str, last: &str) -> Self {
        Self {
            in_list: false,
            partition: partition.into(),
            range: first.to_owned()..=format!("{last}{}", char::MAX),
            descending: false,
            may_lag: false,
            limit: 1000,
            after: None,
        }
    }

    /// Reads the list index, whose items have only their keys and their list info.
    pub(crate) fn in_list(self) -> Self {
        Self {
            in_list: true,
            may_lag: true,
            ..self
        }
    }

    /// Whether the read may miss the last moment's writes, which halves its price on DynamoDB.
    pub(crate) fn lagging(self, may_lag: bool) -> Self {
        Self {
            may_lag: may_lag || self.in_list,
            ..self
        }
    }

    pub(crate) fn descending(self) -> Self {
        Self {
            descending: true,
            ..self
        }
    }

    pub(crate) fn page_size(self, limit: u16) -> Self {
        Self { limit, ..self }
    }
}

impl Page {
    /// What is left of `query` after this page.
    pub(crate) fn next(&self, query: Query) -> Option<Query> {
        if !self.more {
            return None;
        }
        let last = self.items.last()?;
        let sort = if query.in_list {
            last.list_sort()
        } else {
            &last.key.sort
        };
        let after = Some(Position {
            key: last.key.clone(),
            sort: sort.to_owned(),
        });
        Some(Query { after, ..query })
    }
}
