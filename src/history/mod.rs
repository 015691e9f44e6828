//! The history of calls: one small record for each, and the log lines and spans that tell the same story.
//!
//! A record holds only waypost's own words and the names that the caller gave. A provider's message may quote a
//! prompt, so it never comes here.

mod item;
mod list;
mod record;
mod recording;
mod refusals;
mod spans;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use list::{Cursor, Search};
pub(crate) use record::{AttemptRecord, CallOutcome, CallRecord, CostBasis};
pub(crate) use recording::Recording;
pub(crate) use refusals::{BUDGET, LastRefusal, RATE};

use self::refusals::Floods;
use crate::access::Owner;
use crate::clock;
use crate::settings::{self, BadSetting, Settings};
use crate::store::{Query, Store, StoreError};
use crate::telemetry::Exporter;
use crate::vars::Vars;

const DEFAULT_DAYS: u64 = 7;
const MOST_DAYS: u64 = 400;

pub(crate) struct History {
    store: Store,
    /// How long records are kept. With 0, none is written.
    pub days: u64,
    shards: u16,
    exporter: Option<Arc<Exporter>>,
    floods: Mutex<Floods>,
}

impl History {
    pub(crate) fn new(
        store: Store,
        http: &reqwest::Client,
        settings: &Settings,
        vars: &Vars,
    ) -> Result<Self, BadSetting> {
        Ok(Self {
            store,
            days: settings::number(vars, "WAYPOST_HISTORY_DAYS", DEFAULT_DAYS, 0..=MOST_DAYS)?,
            shards: settings.shards,
            exporter: Exporter::new(http, vars)?,
            floods: Mutex::default(),
        })
    }

    /// For a router that was made without a history. It still logs.
    pub(crate) fn off(store: Store) -> Self {
        Self { store, days: 0, shards: 1, exporter: None, floods: Mutex::default() }
    }

    /// The records under one id, oldest first: a task has one for each step. With an `owner`, only its own.
    pub(crate) async fn steps(&self, owner: Option<&Owner>, id: &str) -> Result<Vec<CallRecord>, StoreError> {
        if self.days == 0 || !item::is_id(id) {
            return Ok(Vec::new());
        }
        let oldest = item::sort_prefix(clock::before(clock::now(), self.kept()));
        let items = self.store.all(Query::between(item::partition(id), &oldest, "")).await?;
        let mut steps = items.iter().map(item::read).collect::<Result<Vec<_>, _>>()?;
        steps.retain(|step| owner.is_none_or(|owner| step.owner == *owner));
        Ok(steps)
    }

    fn kept(&self) -> Duration {
        Duration::from_secs(self.days * 86_400)
    }
}
