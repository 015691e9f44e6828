//! Provider health, kept in the store so that a cold instance knows what the others have learnt.

mod state;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use state::{Block, Health, ModelHealth, QuotaReading, Signal, Source, Trouble};
pub use status::ProviderStatus;

use crate::cache::Cached;
use crate::clock;
use crate::store::{Shared, StoreError};

const PREFIX: &str = "health#";
const MAX_AGE: Duration = Duration::from_secs(1);

/// By provider id. A provider with no entry is well.
pub type Healths = HashMap<String, Health>;

#[derive(Clone)]
pub struct HealthBoard {
    shared: Shared,
    cache: Arc<Cached<Healths>>,
}

impl HealthBoard {
    pub fn new(shared: Shared) -> Self {
        Self { shared, cache: Arc::new(Cached::new(MAX_AGE)) }
    }

    /// Good for `lead` more.
    pub async fn read(&self, lead: Duration) -> Result<Arc<Healths>, StoreError> {
        self.cache.get_ahead(lead, || async { Ok(self.shared.read_all(PREFIX).await?.into_iter().collect()) }).await
    }

    /// An answer is not failed for want of this write.
    pub async fn report(&self, provider: &str, signal: Signal, source: &Source) {
        if let Err(error) = self.change(provider, |health| health.apply(signal, source, clock::now())).await {
            tracing::warn!(provider, %error, "provider health was not updated");
        }
    }

    /// Whether the call `id` may go through a half-open breaker. Only one in the whole deployment may.
    pub async fn claim_probe(&self, provider: &str, id: &str, until: Timestamp) -> Result<bool, StoreError> {
        let mut is_admitted = false;
        self.change(provider, |health| is_admitted = health.admit_probe(id, until, clock::now())).await?;
        Ok(is_admitted)
    }

    /// Forgets all that is held against a provider.
    pub async fn reset(&self, provider: &str) -> Result<(), StoreError> {
        self.change(provider, |health| *health = Health::default()).await
    }

    async fn change(&self, provider: &str, mut change: impl FnMut(&mut Health)) -> Result<(), StoreError> {
        let apply = |before: Option<Health>| {
            let before = before.unwrap_or_default();
            let mut after = before.clone();
            change(&mut after);
            (after != before).then_some(after)
        };
        let changed = self.shared.modify(&format!("{PREFIX}{provider}"), apply).await;
        self.cache.clear();
        changed.map(drop)
    }
}
