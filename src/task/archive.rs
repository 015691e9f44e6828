//! What is kept of a task after it has expired: its id, owner, skill, state and times. Never its input or its output.

use std::time::Duration;

use jiff::Timestamp;

use super::list::Info;
use super::{Head, State, Summary, TaskId};
use crate::access::Owner;
use crate::clock;
use crate::store::{Item, Key, Priority, Query, Store, StoreError, Write};

const BODY: &str = "doc";
const TIME_DIGITS: usize = 13;
/// One request reads about this many entries of a shard at most, however few of them match.
const MAX_SEARCHED: usize = 10_000;

#[derive(Clone)]
pub(super) struct Archive {
    pub store: Store,
    pub shards: u16,
    /// With zero, nothing is written.
    pub kept: Duration,
}

#[derive(Default)]
pub(crate) struct TaskHistory {
    pub tasks: Vec<Summary>,
    /// Whether the search stopped before it reached the oldest tasks of its range.
    pub is_partial: bool,
}

impl Archive {
    /// Notes a task that has ended or paused, in the place of any earlier entry for it.
    pub(super) async fn note(&self, head: &Head) {
        if self.kept.is_zero() || head.state().is_active() {
            return;
        }
        let sort = format!("{}{}", sort_prefix(head.created_at()), head.id);
        let write = Write::put(Key::new(partition(head.id.shard(self.shards)), sort))
            .set_json(BODY, &(&head.owner, Info::of(head)))
            .expires(clock::after(head.created_at(), self.kept))
            .with_priority(Priority::Deferred);
        if let Err(error) = self.store.write(write).await {
            tracing::warn!(task_id = %head.id, %error, "a task's entry in the history was not stored");
        }
    }

    /// The tasks of `owner`, or of everyone, that were made from `from` through `to`; in no order.
    pub(super) async fn list(
        &self,
        owner: Option<&Owner>,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<TaskHistory, StoreError> {
        let from = from.max(clock::before(clock::now(), self.kept));
        let mut history = TaskHistory::default();
        if self.kept.is_zero() || from > to {
            return Ok(history);
        }
        let first = sort_prefix(from);
        let last = sort_prefix(to);
        let scan = |shard| self.scan(Query::between(partition(shard), &first, &last), owner);
        for shard in self.store.read_shards(self.shards, scan).await? {
            history.tasks.extend(shard.tasks);
            history.is_partial |= shard.is_partial;
        }
        Ok(history)
    }

    async fn scan(&self, range: Query, owner: Option<&Owner>) -> Result<TaskHistory, StoreError> {
        let mut tasks = Vec::new();
        let mut searched = 0;
        let mut next = Some(range.descending());
        while let Some(query) = next.take_if(|_| searched < MAX_SEARCHED) {
            let page = self.store.page(&query).await?;
            for item in &page.items {
                let (task_owner, task) = read(item)?;
                if owner.is_none_or(|owner| *owner == task_owner) {
                    tasks.push(task);
                }
            }
            searched += page.items.len();
            next = page.next(query);
        }
        Ok(TaskHistory {
            tasks,
            is_partial: next.is_some(),
        })
    }
}

impl TaskHistory {
    /// Adds the tasks that have not expired, whose state is the newer, and sorts all newest first.
    pub(super) fn merge(&mut self, live: Vec<Summary>) {
        for task in &mut self.tasks {
            // Unless it is among the live ones, it expired while it waited for input.
            if !task.state.is_terminal() {
                task.state = State::Failed;
            }
        }
        // The sort is stable, so a live task stays ahead of its entry, which is then dropped.
        self.tasks.splice(0..0, live);
        self.tasks
            .sort_by(|a, b| (b.created_at, &b.id).cmp(&(a.created_at, &a.id)));
        self.tasks.dedup_by(|a, b| a.id == b.id && a.created_at == b.created_at);
    }
}

fn read(item: &Item) -> Result<(Owner, Summary), StoreError> {
    let id = item.key.sort.get(TIME_DIGITS..).and_then(TaskId::parse);
    let id = id.ok_or_else(|| StoreError::Unreadable(format!("archive key {}", item.key.sort)))?;
    let (owner, info): (Owner, Info) = item.json(BODY)?;
    Ok((owner, Summary::new(id, info)))
}

fn partition(shard: u16) -> String {
    format!("archive#{shard}")
}

/// Times past the last that the digits can hold sort as that one.
fn sort_prefix(time: Timestamp) -> String {
    let last = 10_i64.pow(TIME_DIGITS as u32) - 1;
    format!("{:0TIME_DIGITS$}", time.as_millisecond().min(last))
}
