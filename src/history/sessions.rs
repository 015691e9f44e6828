//! Sessions, derived from the records of their calls. No sum is stored, so none can differ from those records.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::{CacheTokens, CallOutcome, CallRecord, Cursor, History, Search, item};
use crate::access::Owner;
use crate::clock;
use crate::money::{CostBasis, Usd};
use crate::origin::SessionName;
use crate::session::SessionId;
use crate::store::{Query, StoreError};

/// A session's totals count no more calls than this, and a page of sessions ends once it has counted as many.
const MAX_COUNTED: u64 = 50_000;
/// The calls that are searched for one page of sessions.
const SEARCHED: u16 = 5_000;
const PARALLEL_SESSIONS: usize = 8;

#[derive(Debug)]
pub(crate) struct SessionTotals {
    pub id: SessionId,
    pub name: Option<SessionName>,
    pub owner: Owner,
    /// When its first and last call began.
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    pub calls: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub cache: CacheTokens,
    pub cost: Usd,
    pub basis: CostBasis,
    /// Those that answered or billed, in the order of their last use.
    pub targets: Vec<String>,
    /// Whether earlier calls were too many to count.
    pub is_partial: bool,
}

/// Where a page of sessions ended.
#[derive(Debug)]
pub(crate) struct SessionCursor {
    pub after: Cursor,
    /// The end of the first page's range. Later calls are ignored, or a session could move to a page that was read.
    pub to: Timestamp,
}

#[derive(Default)]
pub(crate) struct FoundSessions {
    pub sessions: Vec<SessionTotals>,
    pub next: Option<SessionCursor>,
}

impl History {
    /// With an `owner`, only a session that it may see.
    pub(crate) async fn session(
        &self,
        owner: Option<&Owner>,
        id: &SessionId,
    ) -> Result<Option<SessionTotals>, StoreError> {
        if self.days == 0 {
            return Ok(None);
        }
        let oldest = item::sort_prefix(clock::before(clock::now(), self.kept()));
        let mut rest = Some(Query::between(item::session_partition(id), &oldest, "").descending());
        let mut found = None;
        while let Some(query) = rest {
            let page = self.store.page(&query).await?;
            for item in &page.items {
                let call = item::read(item)?;
                if owner.is_some_and(|owner| !owner.covers(&call.owner)) {
                    return Ok(None);
                }
                let totals = found.get_or_insert_with(|| SessionTotals::ending_with(id, &call));
                if totals.calls == MAX_COUNTED {
                    totals.is_partial = true;
                    return Ok(found);
                }
                totals.add_earlier(call);
            }
            rest = page.next(query);
        }
        Ok(found)
    }

    /// The sessions of the calls that `search` finds, by their last such call, newest first.
    pub(crate) async fn sessions(&self, mut search: Search) -> Result<FoundSessions, StoreError> {
        let limit = usize::from(std::mem::replace(&mut search.limit, SEARCHED));
        let searched = self.list(&search).await?;
        let newest = searched.calls.first().map(|call| call.at);
        let to = match (&search.after, search.to) {
            (Some(_), Some(to)) => to,
            _ => newest.or(search.to).unwrap_or_else(clock::now),
        };
        let mut seen = HashSet::new();
        let mut last_calls = Vec::new();
        for call in &searched.calls {
            if let Some(id) = &call.session
                && seen.insert(id)
            {
                last_calls.push((id, call));
            }
        }

        let mut found = FoundSessions::default();
        let mut unread = last_calls.as_slice();
        let mut next = searched.next;
        while !unread.is_empty() {
            let room = (limit - found.sessions.len()).min(PARALLEL_SESSIONS);
            let (batch, rest) = unread.split_at(room.min(unread.len()));
            unread = rest;
            let reads = batch.iter().map(|(id, _)| self.unless_listed(id, &search, to));
            found.sessions.extend(try_join_all(reads).await?.into_iter().flatten());
            let counted: u64 = found.sessions.iter().map(|session| session.calls).sum();
            let is_full = found.sessions.len() == limit || counted >= MAX_COUNTED;
            if is_full && !unread.is_empty() {
                next = batch.last().map(|(_, call)| Cursor(item::sort_key(call)));
                break;
            }
        }
        found.next = next.map(|after| SessionCursor { after, to });
        Ok(found)
    }

    /// `None` if the session has a call in the range of the earlier pages, one of which then listed it.
    async fn unless_listed(
        &self,
        id: &SessionId,
        search: &Search,
        to: Timestamp,
    ) -> Result<Option<SessionTotals>, StoreError> {
        let last = item::sort_prefix(to);
        if let Some(Cursor(first)) = &search.after
            && (*first < last || first.starts_with(&last))
        {
            let listed = Query::between(item::session_partition(id), first, &last).page_size(1);
            if !self.store.page(&listed).await?.items.is_empty() {
                return Ok(None);
            }
        }
        self.session(None, id).await
    }
}

impl SessionTotals {
    /// With no call counted yet.
    fn ending_with(id: &SessionId, last: &CallRecord) -> Self {
        Self {
            id: id.clone(),
            name: None,
            owner: last.owner.clone(),
            first_at: last.at,
            last_at: last.at,
            calls: 0,
            prompt_tokens: 0,
            completion_tokens: 0,
            cache: CacheTokens::default(),
            cost: Usd::ZERO,
            basis: CostBasis::default(),
            targets: Vec::new(),
            is_partial: false,
        }
    }

    fn add_earlier(&mut self, call: CallRecord) {
        if self.name.is_none() {
            self.name = call.session_name;
        }
        self.first_at = call.at;
        self.calls += 1;
        self.prompt_tokens = self.prompt_tokens.saturating_add(call.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(call.completion_tokens);
        self.cache = [self.cache, call.cache.unwrap_or_default()].into_iter().sum();
        self.cost += call.cost;
        self.basis = self.basis.max(call.basis);
        for attempt in call.attempts.into_iter().rev() {
            let was_used = attempt.outcome == CallOutcome::Answered || attempt.prompt_tokens > 0;
            if was_used && !self.targets.contains(&attempt.target) {
                self.targets.insert(0, attempt.target);
            }
        }
    }
}

impl SessionCursor {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (after, millis) = text.split_once('-')?;
        Some(Self {
            after: Cursor::parse(after)?,
            to: Timestamp::from_millisecond(millis.parse().ok()?).ok()?,
        })
    }

    pub(crate) fn text(&self) -> String {
        format!("{}-{}", self.after.0, self.to.as_millisecond())
    }
}
