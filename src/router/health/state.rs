//! A provider's health and its transitions, as pure functions of the time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::providers::{FailureKind, Quota};

const FAILURES_TO_OPEN: u32 = 5;
const FIRST_OPENING: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10 * 60);
const FIRST_COOLDOWN: Duration = Duration::from_secs(2);
/// A provider's hint is trusted this far.
const LONGEST_HINT: Duration = Duration::from_secs(86_400);
const LOCKOUT: Duration = Duration::from_secs(15 * 60);
const QUOTA_REFRESH: Duration = Duration::from_secs(10);
/// For a reading that names no reset. Most limits are per minute.
const QUOTA_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// In a row.
    pub failures: u32,
    pub last_failure: Option<String>,
    /// Set while the breaker is open or half open.
    open_until: Option<Timestamp>,
    openings: u32,
    /// Who is probing, and when another may if it has not reported.
    probe: Option<(String, Timestamp)>,
    /// The print of the key that was refused or ran dry, and the lockout's end.
    lock: Option<(String, Timestamp)>,
    pub models: BTreeMap<String, ModelHealth>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelHealth {
    cool_until: Option<Timestamp>,
    /// Rate limits since the last success.
    strikes: u32,
    locked_until: Option<Timestamp>,
    pub quota: Option<QuotaReading>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotaReading {
    pub quota: Quota,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Trouble {
    Open,
    HalfOpen,
    Cooldown,
    Locked,
}

/// What keeps calls away, and until when. A half-open breaker whose wait is over admits a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub trouble: Trouble,
    pub until: Timestamp,
}

/// The call that a signal comes from.
#[derive(Clone, Debug)]
pub struct Source {
    pub model: String,
    pub key_print: String,
    pub probe: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Answered,
    Failed(FailureKind),
    Quota(Quota),
    /// The caller left before the provider had shown anything.
    Abandoned,
}

impl Health {
    /// What keeps calls from the whole provider, while its key has this print.
    pub fn block(&self, key_print: impl FnOnce() -> String, now: Timestamp) -> Option<Block> {
        if let Some((_, until)) = self.lock.as_ref().filter(|(print, until)| *until > now && *print == key_print()) {
            return Some(Block { trouble: Trouble::Locked, until: *until });
        }
        Some(match self.open_until? {
            until if until > now => Block { trouble: Trouble::Open, until },
            until => {
                Block { trouble: Trouble::HalfOpen, until: self.probe.as_ref().map_or(until, |(_, until)| *until) }
            }
        })
    }

    /// Whether a call may go out. On a half-open breaker, that makes it the one probe until `until`.
    pub fn admit_probe(&mut self, id: &str, until: Timestamp, now: Timestamp) -> bool {
        let is_free = self.open_until.is_none_or(|open| open <= now)
            && self.probe.as_ref().is_none_or(|(_, until)| *until <= now);
        if is_free && self.open_until.is_some() {
            self.probe = Some((id.to_owned(), until));
        }
        is_free
    }

    /// No signal shortens a wait.
    pub fn apply(&mut self, signal: Signal, source: &Source, now: Timestamp) {
        let ends_probe = !matches!(signal, Signal::Quota(_));
        let is_probe = self.probe.take_if(|(id, _)| ends_probe && Some(&*id) == source.probe.as_ref()).is_some();
        let model = self.models.entry(source.model.clone()).or_default();
        match signal {
            Signal::Answered => {
                if model.cool_until.is_none_or(|until| until <= now) {
                    (model.strikes, model.cool_until) = (0, None);
                }
                if is_probe || self.open_until.is_none() {
                    (self.failures, self.openings, self.open_until) = (0, 0, None);
                }
            }
            Signal::Failed(kind) => self.fail(kind, source, is_probe, now),
            Signal::Quota(quota) if model.quota.is_none_or(|last| clock::between(last.at, now) > QUOTA_REFRESH) => {
                model.quota = Some(QuotaReading { quota, at: now });
            }
            Signal::Quota(_) | Signal::Abandoned => {}
        }
        self.models.retain(|_, model| *model != ModelHealth::default());
    }

    fn fail(&mut self, kind: FailureKind, source: &Source, is_probe: bool, now: Timestamp) {
        let model = self.models.entry(source.model.clone()).or_default();
        match kind {
            // A call that was already under way when the breaker opened tells nothing new.
            FailureKind::Unavailable | FailureKind::TimedOut if self.open_until.is_some() && !is_probe => return,
            FailureKind::Unavailable | FailureKind::TimedOut => {
                self.failures = self.failures.saturating_add(1);
                if self.failures >= FAILURES_TO_OPEN {
                    self.open_until = Some(clock::after(now, backoff(FIRST_OPENING, self.openings)));
                    self.openings = self.openings.saturating_add(1);
                }
            }
            FailureKind::RateLimited { wait: None } if model.cool_until.is_some_and(|until| until > now) => return,
            FailureKind::RateLimited { wait } => {
                let wait = wait.map_or(backoff(FIRST_COOLDOWN, model.strikes), |wait| wait.min(LONGEST_HINT));
                model.cool_until = model.cool_until.max(Some(clock::after(now, wait)));
                model.strikes = model.strikes.saturating_add(1);
            }
            FailureKind::OutOfMoney | FailureKind::Unauthorized => {
                self.lock = Some((source.key_print.clone(), clock::after(now, LOCKOUT)))
            }
            FailureKind::ModelRefused => model.locked_until = Some(clock::after(now, LOCKOUT)),
            FailureKind::ContextTooLong | FailureKind::BadRequest | FailureKind::Empty => return,
        }
        self.last_failure = Some(kind.label().into());
    }

    /// The reading with the smallest share left, among those that still hold if any does.
    pub fn tightest_quota(&self, now: Timestamp) -> Option<QuotaReading> {
        let readings = self.models.values().filter_map(|model| model.quota);
        readings.min_by(|a, b| b.holds(now).cmp(&a.holds(now)).then(a.share_left(now).total_cmp(&b.share_left(now))))
    }
}

impl ModelHealth {
    pub fn block(&self, now: Timestamp) -> Option<Block> {
        let used_up = self
            .quota
            .filter(|reading| reading.quota.remaining == 0)
            .and_then(|reading| reading.quota.reset_at.and(Some(reading.ends())));
        let waits = [(Trouble::Locked, self.locked_until), (Trouble::Cooldown, self.cool_until.max(used_up))];
        waits
            .into_iter()
            .find_map(|(trouble, until)| Some(Block { trouble, until: until.filter(|until| *until > now)? }))
    }
}

impl QuotaReading {
    /// Whether the limit has not been reset since.
    pub fn holds(&self, now: Timestamp) -> bool {
        now < self.ends()
    }

    /// From 0 to 1; 1 if the limit is unknown or has been reset.
    pub fn share_left(&self, now: Timestamp) -> f64 {
        self.quota.share_left().filter(|_| self.holds(now)).unwrap_or(1.0)
    }

    fn ends(&self) -> Timestamp {
        self.quota.reset_at.unwrap_or(clock::after(self.at, QUOTA_LIFE)).min(clock::after(self.at, LONGEST_HINT))
    }
}

impl Trouble {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Open => "its breaker is open",
            Self::HalfOpen => "its breaker is half open",
            Self::Cooldown => "it is rate limited",
            Self::Locked => "it is locked out",
        }
    }
}

fn backoff(first: Duration, doublings: u32) -> Duration {
    (first * (1 << doublings.min(16))).min(LONGEST_BACKOFF)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOWN: Signal = Signal::Failed(FailureKind::Unavailable);

    fn at(seconds: i64) -> Timestamp {
        clock::from_millis(seconds * 1000)
    }

    fn source(probe: Option<&str>) -> Source {
        Source { model: "m".into(), key_print: "old".into(), probe: probe.map(str::to_owned) }
    }

    fn opened() -> Health {
        let mut health = Health::default();
        for _ in 0..5 {
            assert_eq!(health.block(String::new, at(0)), None);
            health.apply(DOWN, &source(None), at(0));
        }
        health
    }

    #[test]
    fn each_failed_probe_doubles_the_wait_up_to_ten_minutes() {
        let (mut health, mut now) = (opened(), 0);
        for wait in [30, 60, 120, 240, 480, 600, 600] {
            assert_eq!(
                health.block(String::new, at(now)),
                Some(Block { trouble: Trouble::Open, until: at(now + wait) })
            );
            assert!(!health.admit_probe("early", at(now + 99), at(now + wait - 1)));
            now += wait;
            assert!(health.admit_probe("p", at(now + 9), at(now)) && !health.admit_probe("q", at(now + 9), at(now)));
            health.apply(DOWN, &source(Some("p")), at(now));
        }
    }

    #[test]
    fn only_its_probe_closes_a_breaker() {
        let mut health = opened();
        health.apply(Signal::Answered, &source(None), at(1));
        assert_eq!(health, opened());
        assert!(health.admit_probe("dead", at(40), at(30)) && health.admit_probe("p", at(50), at(40)));
        health.apply(Signal::Answered, &source(Some("p")), at(41));
        assert_eq!((health.block(String::new, at(41)), health.failures), (None, 0));
    }

    #[test]
    fn cooldowns_grow_across_requests_and_never_shorten() {
        let mut health = Health::default();
        for (now, hint, until) in [(0, None, 2), (1, None, 2), (2, None, 6), (6, Some(20), 26), (7, Some(1), 26)] {
            health.apply(
                Signal::Failed(FailureKind::RateLimited { wait: hint.map(Duration::from_secs) }),
                &source(None),
                at(now),
            );
            health.apply(Signal::Answered, &source(None), at(now));
            assert_eq!(health.models["m"].block(at(now)).unwrap().until, at(until));
        }
    }

    #[test]
    fn a_lockout_ends_with_its_key() {
        let mut health = Health::default();
        health.apply(Signal::Failed(FailureKind::Unauthorized), &source(None), at(0));
        assert_eq!(health.block(|| "old".into(), at(899)).unwrap().trouble, Trouble::Locked);
        assert_eq!(health.block(|| "old".into(), at(900)), None);
        assert_eq!(health.block(|| "new".into(), at(1)), None);
    }
}
