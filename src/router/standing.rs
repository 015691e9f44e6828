//! What the router would do with each target now, for reports. It comes from the same code as a real choice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Router;
use super::choice::{Obstacle, Snapshot, availability};
use super::health::{Healths, LastFailure, ModelHealth, Trouble};
use crate::clock;
use crate::config::{Provider, Target};
use crate::ledger::{Today, Totals};
use crate::providers::{Blame, Cause};
use crate::settings::{Current, Loaded};
use crate::store::StoreError;

/// One caller's bad request says nothing of a model, but so many in a day with no answer since are worth a look.
const REFUSALS_TO_SHOW: u64 = 3;

/// All that a standing is made from, as it was at one moment.
pub(crate) struct Standings {
    loaded: Arc<Loaded>,
    health: Arc<Healths>,
    today: Arc<Today>,
    now: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Standing {
    pub target: Target,
    /// Why no request would be sent to it now. A budget or a request's own needs may still leave it out.
    pub obstacle: Option<Obstacle>,
    /// Whether its next call would be the probe of a half-open breaker.
    pub needs_probe: bool,
    /// The failures in a row that count towards a breaker.
    pub streak: u32,
    pub health: ModelHealth,
    /// Today's calls that gave no answer.
    unanswered: u64,
    has_answered_today: bool,
}

/// A provider, with each of its models that is routed to or has been called.
pub(crate) struct ProviderStanding {
    pub provider: Arc<Provider>,
    pub targets: Vec<Standing>,
}

impl Router {
    pub(crate) async fn standings(&self) -> Result<Standings, StoreError> {
        let (loaded, health, today) =
            tokio::try_join!(self.live.loaded(), self.health.read(Duration::ZERO), self.ledger.today(Duration::ZERO))?;
        Ok(Standings { loaded, health, today, now: clock::now() })
    }
}

impl Standings {
    /// Of any target, in the pool or not.
    pub fn of(&self, target: &Target) -> Standing {
        let unanswered = self.today.with(|by_target| by_target.get(&*target.name).map_or(0, Totals::unanswered));
        let mut standing = Standing::new(target, &self.loaded.current, &self.health, self.now);
        if let Some(missing) = self.loaded.links.missing(&target.provider.id) {
            standing.obstacle = Some(Obstacle::NotSetUp(missing));
        }
        let has_answered_today =
            self.today.with(|by_target| by_target.get(&*target.name).is_some_and(|totals| totals.starts > 0));
        Standing { unanswered, has_answered_today, ..standing }
    }

    pub fn is_set_up(&self, provider: &Provider) -> bool {
        self.loaded.links.missing(&provider.id).is_none()
    }

    /// In the config's order.
    pub fn providers(&self) -> Vec<ProviderStanding> {
        let standing = |provider: &Arc<Provider>| {
            let targets = targets_in_use(provider, &self.loaded.current, &self.health);
            ProviderStanding {
                provider: provider.clone(),
                targets: targets.iter().map(|target| self.of(target)).collect(),
            }
        };
        self.loaded.current.config.providers.values().map(standing).collect()
    }
}

impl Standing {
    fn new(target: &Target, current: &Current, health: &Healths, now: Timestamp) -> Self {
        let snapshot = Snapshot { now, health, measured: &HashMap::new(), vars: Some(&current.vars), turn: 0 };
        let available = availability(target, &snapshot);
        let health = health.get(&target.provider.id);
        Self {
            target: target.clone(),
            needs_probe: matches!(available, Ok(true)),
            obstacle: available.err(),
            streak: health.map_or(0, |health| health.streak_of(target.model())),
            health: health.and_then(|health| health.models.get(target.model())).cloned().unwrap_or_default(),
            unanswered: 0,
            has_answered_today: false,
        }
    }

    pub fn is_callable(&self) -> bool {
        self.obstacle.is_none()
    }

    /// What is retired or has no key is shut out until that changes.
    pub fn trouble(&self) -> Option<Trouble> {
        match &self.obstacle {
            Some(Obstacle::Resting { trouble, .. }) => Some(*trouble),
            Some(_) => Some(Trouble::Locked),
            None => self.needs_probe.then_some(Trouble::HalfOpen),
        }
    }

    /// How long until it would be called, if waiting is all that it takes.
    pub fn wait(&self) -> Option<Duration> {
        self.obstacle.as_ref().map_or(Some(Duration::ZERO), Obstacle::wait)
    }

    /// Zero if waiting would not help.
    pub fn wait_ms(&self) -> u64 {
        self.wait().map_or(0, |wait| wait.as_millis() as u64)
    }

    pub fn last_failure(&self) -> Option<&LastFailure> {
        self.health.last_failure.as_ref()
    }

    /// Whether its latest call failed, although the router may go on calling it. A rate limit ends with its wait.
    pub fn is_failing(&self) -> bool {
        self.last_failure().is_some_and(|failure| {
            let is_rate_limit = failure.cause == Cause::RateLimited { wait: None }.label();
            let counts = failure.blame != Blame::Request || self.unanswered >= REFUSALS_TO_SHOW;
            counts && !is_rate_limit && !failure.has_answered_since
        })
    }

    pub fn is_well(&self) -> bool {
        self.trouble().is_none() && !self.is_failing()
    }

    /// In a word or two.
    pub fn summary(&self) -> &'static str {
        match (&self.obstacle, self.trouble()) {
            (Some(Obstacle::NotSetUp(_)), _) => "not set up",
            (Some(Obstacle::Retired(_)), _) => "retired",
            (_, Some(trouble)) => trouble.summary(),
            _ if self.is_failing() => "failing",
            _ => "healthy",
        }
    }
}

impl ProviderStanding {
    /// Without today's usage, which only [`Standing::is_failing`] looks at.
    pub(super) fn new(provider: &Arc<Provider>, current: &Current, health: &Healths, now: Timestamp) -> Self {
        let targets = targets_in_use(provider, current, health);
        let targets = targets.iter().map(|target| Standing::new(target, current, health, now)).collect();
        Self { provider: provider.clone(), targets }
    }

    /// If every one of its models is in trouble, the one that comes back first. That stands for the provider.
    pub fn outage(&self) -> Option<&Standing> {
        let is_total = self.targets.iter().all(|standing| standing.trouble().is_some());
        self.targets.iter().filter(|_| is_total).min_by_key(|standing| standing.wait().unwrap_or(Duration::MAX))
    }

    /// In a word or two.
    pub fn summary(&self) -> &'static str {
        match self.outage() {
            Some(standing) => standing.summary(),
            None if self.targets.iter().all(Standing::is_well) => "healthy",
            None if self.is_up() => "some models in trouble",
            None => "failing",
        }
    }

    /// Whether some model is well. One that has not been called counts for nothing once several others have failed.
    pub fn is_up(&self) -> bool {
        let failing = self.targets.iter().filter(|standing| standing.is_failing()).count();
        let counts = |standing: &&Standing| standing.has_answered_today || failing < 2;
        self.targets.is_empty() || self.targets.iter().filter(counts).any(Standing::is_well)
    }
}

fn targets_in_use(provider: &Arc<Provider>, current: &Current, health: &Healths) -> Vec<Target> {
    let config = &current.config;
    let routed = config.pool.iter().chain(config.combos.values().flat_map(|combo| &combo.targets));
    let called = health.get(&provider.id).into_iter().flat_map(|health| health.models.keys());
    let own = routed.filter(|target| target.provider.id == provider.id).cloned();
    let mut targets: Vec<Target> = Vec::new();
    for target in own.chain(called.filter_map(|model| provider.target(model))) {
        if targets.iter().all(|known| known.name != target.name) {
            targets.push(target);
        }
    }
    targets
}
