//! Copies the hub's events into the mirrors. A function cannot keep the feed open, so it reads on from a
//! stored cursor until the feed falls quiet.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::{DisplayFromStr, PickFirst, serde_as};
use tokio::time::{Instant, timeout_at};

use super::error::HubError;
use super::{Conductor, SKILL};
use crate::access::Owner;
use crate::json;
use crate::message::Metadata;
use crate::providers::sse;
use crate::store::{Condition, Key, StoreError, Write};
use crate::task::{Dialect, Input, State, TaskId};

const CURSOR: &str = "cursor";
const MAX_FIELD_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct TimeLimits {
    pub total: Duration,
    /// The silence that counts as having caught up.
    pub quiet: Duration,
}

#[serde_as]
#[derive(Deserialize)]
struct Event {
    #[serde_as(as = "PickFirst<(DisplayFromStr, _)>")]
    id: u64,
    #[serde(default)]
    r#type: String,
    #[serde(default)]
    payload: Value,
}

impl Conductor {
    pub(super) async fn read_feed(&self, limits: TimeLimits) -> Result<(), HubError> {
        let deadline = Instant::now() + limits.total;
        let key = Key::new("conductor", CURSOR);
        let first = self.store.get(key.clone()).await?.map_or(0, |item| item.count(CURSOR));
        let mut feed = timeout_at(deadline, self.hub.feed(first))
            .await
            .map_err(|_| HubError::Slow)??;
        let mut cursor = first;
        let mut events = sse::Decoder::default();
        // `timeout_at` returns a chunk that is ready even after the deadline, so a busy feed would never end the loop.
        while Instant::now() < deadline
            && let Ok(Ok(Some(bytes))) = timeout_at(deadline.min(Instant::now() + limits.quiet), feed.chunk()).await
        {
            let mut bytes = bytes.as_ref();
            while Instant::now() < deadline
                && let Some(data) = events.next_or_skip(&mut bytes)
            {
                if let Ok(event) = serde_json::from_slice::<Event>(&data)
                    && event.id > cursor
                {
                    self.apply(&event).await?;
                    cursor = event.id;
                }
            }
        }
        if cursor > first {
            let forward = Condition::AtMost(CURSOR.into(), cursor.into());
            self.store
                .write(Write::update(key).set(CURSOR, i128::from(cursor)).only_if(forward))
                .await?;
        }
        Ok(())
    }

    /// Asks for one job outright, in case its last event was lost or the hub has started its numbers anew.
    pub(super) async fn check_end(&self, id: &TaskId) -> Result<(), HubError> {
        let Some(job) = self.hub.job(id).await? else {
            return Ok(());
        };
        let r#type = format!("task.{}", job["status"].as_str().unwrap_or_default());
        let payload = json!({"task_id": id, "manifest": job["manifest"]});
        let event = Event {
            id: u64::MAX,
            r#type,
            payload,
        };
        if event.meaning().is_some_and(|(state, _)| state.is_terminal()) {
            self.apply(&event).await?;
        }
        Ok(())
    }

    async fn apply(&self, event: &Event) -> Result<(), StoreError> {
        let id = event.payload["task_id"].as_str().and_then(TaskId::parse);
        let Some(((state, fields), id)) = event.meaning().zip(id) else {
            return Ok(());
        };
        let update = |_, metadata: &mut Metadata| {
            let known = metadata
                .entry(SKILL)
                .or_insert_with(|| json!({"task_id": id}))
                .as_object_mut()?;
            // Another instance may be further along the feed.
            if known.get("event_id").and_then(Value::as_u64) >= Some(event.id) {
                return None;
            }
            known.shift_remove("input_required");
            known.extend(fields.clone());
            if !state.is_terminal() {
                known.insert("event_id".into(), event.id.into());
            }
            let cause = || {
                fields
                    .get("error")
                    .and_then(Value::as_str)
                    .unwrap_or("The job failed at the hub")
                    .to_owned()
            };
            Some((state, (state == State::Failed).then(cause)))
        };
        if !self.tasks.update_mirror(&id, update).await? {
            self.tasks
                .mirror(
                    id.clone(),
                    Owner::operator(),
                    SKILL,
                    Dialect::OmniRoute,
                    Input::default(),
                )
                .await?;
            self.tasks.update_mirror(&id, update).await?;
        }
        Ok(())
    }
}

impl Event {
    /// The state that the event puts its job in, and what it adds to `metadata.conductor`.
    fn meaning(&self) -> Option<(State, Metadata)> {
        const MANIFEST: &[(&str, &str)] = &[
            ("summary", "/manifest/summary"),
            ("branch", "/manifest/branch"),
            ("error", "/manifest/error"),
        ];
        let (state, copied): (_, &[_]) = match self.r#type.as_str() {
            "task.created" => (State::Submitted, &[("mode", "/mode"), ("from", "/from")]),
            "task.scheduled" => (State::Working, &[("runner", "/runner_id")]),
            "task.input_required" => {
                return Some((State::InputRequired, json::object(&json!({"input_required": true}))));
            }
            "task.completed" => (State::Completed, MANIFEST),
            "task.failed" => (State::Failed, MANIFEST),
            "task.canceled" => (State::Cancelled, &[]),
            _ => return None,
        };
        let text = |pointer| Some(json::excerpt(self.payload.pointer(pointer)?.as_str()?, MAX_FIELD_BYTES));
        let fields = copied
            .iter()
            .filter_map(|&(name, pointer)| Some((name.to_owned(), text(pointer)?.into())));
        Some((state, fields.collect()))
    }
}
