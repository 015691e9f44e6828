//! Provider health, kept in the store so that a cold instance knows what the others have learnt.

mod breaker;
mod log;
mod outages;
mod reporter;
mod state;
mod status;
mod transition;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Mutex;

pub(super) use reporter::HealthReporter;
pub(crate) use state::LastFailure;
pub(crate) use state::{Block, BlockState, Health, ModelHealth, QuotaReading};
pub(crate) use status::{ProviderKeyStatus, ProviderStatus, QuotaStatus};
pub(crate) use transition::{Finding, Observation};

use crate::alerts::{Alerts, ProviderChange};
use crate::cache::Cached;
use crate::clock;
use crate::config::Provider;
use crate::scope::Scope;
use crate::store::{Shared, StoreError};

const PREFIX: &str = "health#";
const MAX_AGE: Duration = Duration::from_secs(1);
/// How long a change waits for those before it, rather than racing them in the store.
const TURN_TIMEOUT: Duration = Duration::from_secs(2);

/// By the id of a provider's account. One with no entry is well.
pub(crate) type Healths = HashMap<String, Health>;

#[derive(Clone)]
pub(crate) struct HealthBoard {
    shared: Shared,
    alerts: Alerts,
    cache: Arc<Cached<Healths>>,
    /// Each provider's health as this instance's last change left it, and when. Changes take turns on this lock.
    last_changed: Arc<Mutex<HashMap<String, (Instant, Health)>>>,
}

impl HealthBoard {
    pub(crate) fn new(shared: Shared, alerts: Alerts) -> Self {
        Self {
            shared,
            alerts,
            cache: Arc::new(Cached::new(MAX_AGE)),
            last_changed: Arc::default(),
        }
    }

    /// Good for `lead` more.
    pub(crate) async fn read(&self, lead: Duration) -> Result<Arc<Healths>, StoreError> {
        self.cache
            .get_ahead(lead, || async {
                Ok(self.shared.read_all(PREFIX).await?.into_iter().collect())
            })
            .await
    }

    /// Forgets all that is held against a provider.
    pub(crate) async fn reset(&self, scope: &Scope, provider: &Provider) -> Result<(), StoreError> {
        for account in &provider.accounts {
            let ended = self.change(&account.id, |health| *health = Health::default()).await?;
            for (model, _) in ended {
                self.alerts
                    .provider_changed(scope, &account.id, model.as_deref(), ProviderChange::Reset);
            }
        }
        Ok(())
    }

    /// An answer is not failed for want of this write.
    pub(crate) async fn observe(&self, scope: &Scope, provider: &str, observations: &[Observation]) {
        let apply = |health: &mut Health| observations.iter().for_each(|observation| health.observe(observation));
        match self.change(provider, apply).await {
            Ok(changes) => {
                for (model, change) in changes {
                    self.alerts.provider_changed(scope, provider, model.as_deref(), change);
                }
            }
            Err(error) => tracing::warn!(provider, %error, "provider health was not updated"),
        }
    }

    /// Whether `observation` would change the health that this instance knows. `seen` is what its request was planned on.
    fn may_be_news(&self, provider: &str, observation: &Observation, seen: &Healths) -> bool {
        let well = Health::default();
        let changes = |known: Option<&Health>| {
            let known = known.unwrap_or(&well);
            if observation.is_routine() && *known == well {
                return None;
            }
            changed(known, |health| health.observe(observation))
        };
        if let Some(latest) = self.cache.last() {
            return changes(latest.get(provider)).is_some();
        }
        // A write has cleared the cache, and may have stored the very failure that this answer would end.
        let Ok(last_changed) = self.last_changed.try_lock() else {
            return true;
        };
        let written = last_changed.get(provider).map(|(_, health)| health);
        changes(seen.get(provider)).or_else(|| changes(written)).is_some()
    }

    /// Whether `request` may go through the half-open breakers in its way. Only one in the whole deployment may.
    pub(crate) async fn admit(
        &self,
        provider: &str,
        model: &str,
        request: &str,
        until: Timestamp,
    ) -> Result<bool, StoreError> {
        let mut is_admitted = false;
        self.change(provider, |health| {
            is_admitted = health.admit(model, request, until, clock::now())
        })
        .await?;
        Ok(is_admitted)
    }

    /// Calls that fail together mostly have the same to say, so one that waited its turn may find it said already.
    /// Returns the outages that this very change began or ended.
    async fn change(
        &self,
        provider: &str,
        mut change: impl FnMut(&mut Health),
    ) -> Result<outages::Changes, StoreError> {
        let asked = Instant::now();
        let mut turn = tokio::time::timeout(TURN_TIMEOUT, self.last_changed.lock()).await.ok();
        let while_waiting = turn
            .as_ref()
            .and_then(|turn| turn.get(provider))
            .filter(|(at, _)| *at > asked);
        if while_waiting.is_some_and(|(_, health)| changed(health, &mut change).is_none()) {
            return Ok(Vec::new());
        }
        let mut latest = Health::default();
        let mut before = Health::default();
        let apply = |stored: Option<Health>| {
            let stored = stored.unwrap_or_default();
            let after = changed(&stored, &mut change);
            latest = after.as_ref().unwrap_or(&stored).clone();
            before = stored;
            after
        };
        let written = self.shared.modify(&format!("{PREFIX}{provider}"), apply).await;
        self.cache.clear();
        written?;
        log::log_changes(provider, &before, &latest);
        let changes = outages::changes(&before, &latest);
        if let Some(turn) = &mut turn {
            turn.insert(provider.to_owned(), (Instant::now(), latest));
        }
        Ok(changes)
    }
}

/// What `change` makes of `health`, unless that is the same.
fn changed(health: &Health, change: impl FnOnce(&mut Health)) -> Option<Health> {
    let mut after = health.clone();
    change(&mut after);
    (after != *health).then_some(after)
}

#[cfg(test)]
mod tests;
