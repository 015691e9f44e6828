//! Calls, newest first: the index's partitions are merged by time, and filtered as they are read.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::{CallOutcome, CallRecord, History, item};
use crate::access::Owner;
use crate::clock;
use crate::origin::Door;
use crate::session::SessionId;
use crate::store::{Item, Query, Store, StoreError};

/// One request reads no more records than this, however few of them match.
const MAX_SEARCHED: usize = 5_000;
const LARGEST_PAGE: u16 = 256;
/// What another instance's clock may be ahead by.
const SKEW: Duration = Duration::from_secs(3600);

#[derive(Debug, Default)]
pub(crate) struct Search {
    /// With its subkeys.
    pub owner: Option<Owner>,
    pub team: Option<String>,
    /// Both ends are included.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub session: Option<SessionId>,
    /// A part of the call's id, in lower case.
    pub id_part: Option<String>,
    /// A part of its session's id, in lower case.
    pub session_part: Option<String>,
    /// What was asked for, or an attempt's target, provider or model.
    pub model: Option<String>,
    pub outcome: Option<CallOutcome>,
    pub tag: Option<String>,
    pub door: Option<Door>,
    pub limit: u16,
    pub after: Option<Cursor>,
}

/// The sort key of the last record that was read. That may be another key's, so it holds no id.
#[derive(Debug)]
pub(crate) struct Cursor(pub String);

#[derive(Default)]
pub(crate) struct FoundCalls {
    pub calls: Vec<CallRecord>,
    pub next: Option<Cursor>,
}

/// One partition, from its newest record back.
struct Reader {
    unread: VecDeque<Item>,
    rest: Option<Query>,
    page_size: u16,
}

impl Cursor {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_sort_key = text.len() == item::SORT_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_sort_key.then(|| Self(text.into()))
    }
}

impl History {
    pub(crate) async fn list(&self, search: &Search) -> Result<FoundCalls, StoreError> {
        let mut readers = self.readers(search, self.store.shards(self.shards).await?);
        let mut found = FoundCalls::default();
        let mut last_read = None;
        for searched in 0.. {
            try_join_all(
                readers
                    .iter_mut()
                    .filter(|reader| reader.is_due())
                    .map(|reader| reader.fill(&self.store)),
            )
            .await?;
            let newest = readers.iter_mut().max_by(|a, b| a.next_sort().cmp(&b.next_sort()));
            let Some(item) = newest.and_then(|reader| reader.unread.pop_front()) else {
                break;
            };
            if found.calls.len() == usize::from(search.limit) || searched == MAX_SEARCHED {
                found.next = last_read.map(Cursor);
                break;
            }
            let call = item::read(&item)?;
            let was_given = search.after.as_ref().is_some_and(|after| after.0 == item.key.sort);
            if !was_given && search.matches(&call) {
                found.calls.push(call);
            }
            last_read = Some(item.key.sort);
        }
        Ok(found)
    }

    /// None if no record can be in the search's range.
    fn readers(&self, search: &Search, shards: u16) -> Vec<Reader> {
        let now = clock::now();
        let from = clock::before(now, self.kept()).max(search.from.unwrap_or(Timestamp::MIN));
        let to = clock::after(now, SKEW).min(search.to.unwrap_or(Timestamp::MAX));
        let first = item::sort_prefix(from);
        let mut last = item::sort_prefix(to);
        if let Some(Cursor(after)) = search
            .after
            .as_ref()
            .filter(|after| after.0 < last || after.0.starts_with(&last))
        {
            last.clone_from(after);
        }
        if self.days == 0 || from > to || first > last {
            return Vec::new();
        }
        let partitions = item::list_partitions(search.owner.as_ref(), shards);
        let queries: Vec<_> = match &search.session {
            Some(session) => vec![Query::between(item::session_partition(session), &first, &last)],
            None => partitions
                .into_iter()
                .map(|partition| Query::between(partition, &first, &last).in_list())
                .collect(),
        };
        let page_size = search.limit / queries.len() as u16 + 2;
        let reader = |query: Query| Reader {
            unread: VecDeque::new(),
            rest: Some(query.descending()),
            page_size,
        };
        queries.into_iter().map(reader).collect()
    }
}

fn has_part(id: Option<&str>, part: Option<&str>) -> bool {
    part.is_none_or(|part| id.is_some_and(|id| id.to_lowercase().contains(part)))
}

impl Search {
    fn matches(&self, call: &CallRecord) -> bool {
        self.owner.as_ref().is_none_or(|owner| owner.covers(&call.owner))
            && (self.team.is_none() || call.team == self.team)
            && has_part(Some(call.id.as_str()), self.id_part.as_deref())
            && has_part(
                call.session.as_ref().map(SessionId::as_str),
                self.session_part.as_deref(),
            )
            && self.outcome.is_none_or(|outcome| call.outcome == outcome)
            && self.door.is_none_or(|door| call.door == door)
            && self.tag.as_ref().is_none_or(|tag| call.tags.as_slice().contains(tag))
            && self.model.as_deref().is_none_or(|name| involves(call, name))
    }
}

fn involves(call: &CallRecord, name: &str) -> bool {
    call.asked == name
        || call.attempts.iter().any(|attempt| {
            let (provider, model) = attempt.provider_and_model();
            [attempt.target.as_str(), provider, model].contains(&name)
        })
}

impl Reader {
    fn is_due(&self) -> bool {
        self.unread.is_empty() && self.rest.is_some()
    }

    fn next_sort(&self) -> Option<&str> {
        self.unread.front().map(|item| item.key.sort.as_str())
    }

    /// Pages grow, so that a plain list reads little more than it returns and a long search makes few round trips.
    async fn fill(&mut self, store: &Store) -> Result<(), StoreError> {
        if let Some(query) = self.rest.take() {
            let query = query.page_size(self.page_size);
            let page = store.page(&query).await?;
            self.rest = page.next(query);
            self.unread = page.items.into();
            self.page_size = (self.page_size * 4).min(LARGEST_PAGE);
        }
        Ok(())
    }
}
