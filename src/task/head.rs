//! A task's head and its transitions, as pure functions of the time.
//!
//! Every write is billed on the whole item, so the stored names are short.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::millisecond;
use serde::{Deserialize, Serialize};

use super::counts::Tally;
use super::log::LogExtent;
use super::{Dialect, Event, State, TaskId};
use crate::access::Owner;
use crate::config::Claims;
use crate::origin::Origin;
use crate::{clock, json};

/// How long a runner may be silent before any reader fails its task.
pub(super) const LEASE: Duration = Duration::from_secs(15);
/// How long a task waits for its job.
pub(super) const CLAIM_WINDOW: Duration = Duration::from_secs(5 * 60);
/// Lambda's limit, which local runs keep too.
pub(super) const LONGEST_RUN: Duration = Duration::from_secs(15 * 60);

const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Stored in the item's key.
    #[serde(skip)]
    pub id: TaskId,
    #[serde(rename = "o")]
    pub owner: Owner,
    #[serde(rename = "k")]
    pub skill: String,
    /// The dialect that made the task.
    #[serde(rename = "d")]
    pub dialect: Dialect,
    /// The conversation that the caller named.
    #[serde(rename = "c", default, skip_serializing_if = "Option::is_none")]
    pub(super) context: Option<String>,
    #[serde(rename = "e")]
    pub(super) events: Vec<Event>,
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    pub(super) runner: Option<String>,
    /// When an active task fails unless this is moved on.
    #[serde(
        rename = "l",
        default,
        with = "millisecond::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) lease: Option<Timestamp>,
    /// While the task is active, the latest that it could expire: renewing a lease then leaves the index alone.
    #[serde(rename = "x", with = "millisecond::required")]
    pub(super) expires: Timestamp,
    #[serde(rename = "g")]
    pub(super) log: LogExtent,
    #[serde(rename = "n", default, skip_serializing_if = "Option::is_none")]
    pub(super) tally: Option<Tally>,
    #[serde(rename = "st", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) streamed: bool,
    /// Whether the task has had a webhook.
    #[serde(rename = "h", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) hooked: bool,
    /// Whether another service runs the task.
    #[serde(rename = "m", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) mirrored: bool,
    /// What the headers of its last send said, for the job that runs it.
    #[serde(rename = "og", default, skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Box<Origin>>,
    /// Those of the token that made its last send, so that its job goes by the same rule.
    #[serde(rename = "cl", default, skip_serializing_if = "Option::is_none")]
    pub(super) claims: Option<Box<Claims>>,
}

impl Head {
    /// A submitted task whose items are all kept until `horizon`.
    pub(super) fn new(
        id: TaskId,
        owner: Owner,
        skill: String,
        dialect: Dialect,
        now: Timestamp,
        horizon: Timestamp,
    ) -> Self {
        Self {
            id,
            owner,
            skill,
            dialect,
            context: None,
            events: vec![Event {
                at: now,
                state: State::Submitted,
                message: None,
            }],
            runner: None,
            lease: None,
            expires: horizon,
            log: LogExtent::new(),
            tally: None,
            streamed: false,
            hooked: false,
            mirrored: false,
            origin: None,
            claims: None,
        }
    }

    /// Every change of state, oldest first. Never empty.
    pub(crate) fn events(&self) -> &[Event] {
        &self.events
    }

    pub(crate) fn state(&self) -> State {
        self.events.last().map_or(State::Submitted, |event| event.state)
    }

    /// The message of the last change of state.
    pub(crate) fn message(&self) -> Option<&str> {
        self.events.last()?.message.as_deref()
    }

    pub(crate) fn created_at(&self) -> Timestamp {
        self.events.first().map_or(Timestamp::UNIX_EPOCH, |event| event.at)
    }

    pub(crate) fn updated_at(&self) -> Timestamp {
        self.events.last().map_or(Timestamp::UNIX_EPOCH, |event| event.at)
    }

    pub(crate) fn expires_at(&self) -> Timestamp {
        self.expires
    }

    /// The conversation's id. A task that named none starts one under its own id.
    pub(crate) fn context_id(&self) -> &str {
        self.context.as_deref().unwrap_or(self.id.as_str())
    }

    /// A task whose runner died expires `ttl` after its lease, whether or not anyone has read it.
    pub(super) fn is_expired(&self, now: Timestamp, ttl: Duration) -> bool {
        self.expires <= now || self.lease.is_some_and(|lease| clock::after(lease, ttl) <= now)
    }

    pub(super) fn has_lapsed(&self, now: Timestamp) -> bool {
        self.lease.is_some_and(|lease| lease <= now)
    }

    pub(super) fn is_run_by(&self, runner: &str) -> bool {
        self.runner.as_deref() == Some(runner)
    }

    /// Hands the task to `runner`, or with none leaves it for a job to claim.
    pub(super) fn assign(&mut self, runner: Option<&str>, now: Timestamp) {
        let (state, wait) = match runner {
            Some(_) => (State::Working, LEASE),
            None => (State::Submitted, CLAIM_WINDOW),
        };
        if self.state() != state {
            self.record(state, None, now);
        }
        self.runner = runner.map(str::to_owned);
        self.lease = Some(clock::after(now, wait));
    }

    /// Ends the task. It then lives `ttl` more, but never longer than its log.
    pub(super) fn rest(&mut self, state: State, message: Option<&str>, now: Timestamp, ttl: Duration) {
        self.record(state, message, now);
        self.lease = None;
        self.expires = self.expires.min(clock::after(now, ttl));
    }

    /// Pauses the task for input. Its log must be kept `until` then too.
    pub(super) fn pause(&mut self, message: Option<&str>, now: Timestamp, until: Timestamp) {
        self.record(State::InputRequired, message, now);
        self.lease = None;
        self.expires = until;
    }

    pub(super) fn record(&mut self, state: State, message: Option<&str>, now: Timestamp) {
        // Instances' clocks differ a little, and events must stay in order.
        let at = now.max(self.updated_at());
        let message = message.map(|text| json::excerpt(text, MAX_MESSAGE_BYTES));
        self.events.push(Event { at, state, message });
    }
}

/// The latest that a task sent or continued at `now` can expire.
pub(super) fn horizon(now: Timestamp, ttl: Duration) -> Timestamp {
    clock::after(now, (CLAIM_WINDOW + LONGEST_RUN + LEASE).saturating_add(ttl))
}
