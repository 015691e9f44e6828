//! The history of calls: one small record for each, and the log lines and spans that tell the same story.
//!
//! A record holds only waypost's own words and the names that the caller gave. A provider's message may quote a
//! prompt, so it never comes here.

mod item;
mod list;
mod log;
mod record;
mod refusals;
mod sessions;
mod spans;
mod stops;
mod writer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use list::{Cursor, Search};
pub(crate) use log::{log_call, log_failed_attempts};
pub(crate) use record::{AttemptRecord, CacheTokens, CallOutcome, CallRecord, SkipRecord};
pub(crate) use refusals::{BUDGET, LastRefusal, RATE};
pub(crate) use sessions::{SessionCursor, SessionTotals};
pub(crate) use stops::Stop;

use self::refusals::{Floods, last_refusal_write};
use self::stops::Stops;
use self::writer::RecordWriter;
use crate::access::Owner;
use crate::cache::lock;
use crate::clock;
use crate::origin::TraceParent;
use crate::scope::Scope;
use crate::settings::{self, BadSetting, Live, Settings};
use crate::store::{Query, Store, StoreError};
use crate::telemetry::Exporter;
use crate::vars::Vars;

const DEFAULT_DAYS: u64 = 7;
const MAX_DAYS: u64 = 400;

pub(crate) struct History {
    store: Store,
    /// How long records are kept. With 0, none is written.
    pub days: u64,
    pub stops: Stops,
    writer: Arc<RecordWriter>,
    shards: u16,
    exporter: Option<Arc<Exporter>>,
    floods: Mutex<Floods>,
}

impl History {
    pub(crate) fn new(
        store: Store,
        live: Arc<Live>,
        http: &reqwest::Client,
        settings: &Settings,
        vars: &Vars,
    ) -> Result<Self, BadSetting> {
        let days = settings::number(vars, "WAYPOST_HISTORY_DAYS", DEFAULT_DAYS, 0..=MAX_DAYS)?;
        Ok(Self {
            stops: Stops::new(store.clone(), live, Duration::from_secs(days * 86_400)),
            writer: RecordWriter::new(store.clone()),
            store,
            days,
            shards: settings.shards,
            exporter: Exporter::new(http, vars)?,
            floods: Mutex::default(),
        })
    }

    /// Traces and stores a call, which gets the id of its trace. Returns false for a refusal that is left out, as one
    /// of a flood.
    pub(crate) fn add(&self, scope: &Scope, record: &mut CallRecord, parent: Option<TraceParent>) -> bool {
        if record.outcome == CallOutcome::Refused {
            let cause = record.cause.as_deref().unwrap_or_default();
            let Some(admitted) = lock(&self.floods).admit(&record.owner, cause, clock::now()) else {
                return false;
            };
            record.refusals_left_out = admitted.left_out;
            if admitted.is_noted {
                self.writer.write(scope, last_refusal_write(record));
            }
        }
        if let Some(exporter) = &self.exporter
            && parent.is_none_or(|parent| parent.is_sampled)
        {
            let trace_id = parent.map_or_else(|| uuid::Uuid::new_v4().into_bytes(), |parent| parent.trace_id);
            record.trace_id = Some(hex::encode(trace_id));
            exporter.export(scope, &spans::of(record, trace_id, parent.map(|parent| parent.span_id)));
        }
        self.put(scope, record);
        true
    }

    /// Stores a record, in the place of any earlier form of it.
    pub(crate) fn put(&self, scope: &Scope, record: &CallRecord) {
        if self.days > 0 {
            for write in item::writes(record, self.shards, self.kept()) {
                self.writer.write(scope, write);
            }
        }
    }

    /// The records under one id, oldest first: a task has one for each step. With an `owner`, only those it may see.
    pub(crate) async fn steps(&self, owner: Option<&Owner>, id: &str) -> Result<Vec<CallRecord>, StoreError> {
        if self.days == 0 || !item::is_id(id) {
            return Ok(Vec::new());
        }
        let oldest = item::sort_prefix(clock::before(clock::now(), self.kept()));
        let items = self.store.all(Query::between(item::partition(id), &oldest, "")).await?;
        let mut steps = items.iter().map(item::read).collect::<Result<Vec<_>, _>>()?;
        steps.retain(|step| owner.is_none_or(|owner| owner.covers(&step.owner)));
        Ok(steps)
    }

    pub(crate) fn kept(&self) -> Duration {
        Duration::from_secs(self.days * 86_400)
    }
}
