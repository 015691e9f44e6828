//! Routes a call: chooses its targets, tries them in order, and sums up how that went.

mod attempt;
mod billing;
mod cascade;
mod chat;
pub(crate) mod choice;
mod conversation;
mod counted;
mod embeddings;
mod error;
mod fallback;
mod fees;
pub(crate) mod health;
mod health_overview;
mod holding;
mod larger_cap;
mod meter;
mod names;
mod pins;
mod planning;
mod prepare;
mod read_ahead;
mod reuse;
mod routing;
mod summary;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use attempt::{Attempt, Ended};
pub(crate) use chat::{AnswerStart, Chat};
pub(crate) use embeddings::Embedding;
pub(crate) use error::{NO_PROVIDER, RouteError};
pub(crate) use health_overview::{HealthOverview, ProviderHealth, TargetHealth};
pub(crate) use meter::{Meter, PROCESS_DIED};
pub(crate) use planning::Purpose;
pub(crate) use routing::{Routing, Work};
pub(crate) use summary::{CallSummary, Report, Saving};

use self::choice::Needs;
use self::health::{HealthBoard, ProviderStatus};
use self::reuse::RecentPrompts;
use crate::alerts::Alerts;
use crate::config::Share;
use crate::ledger::Ledger;
use crate::money::Usd;
use crate::providers::Client;
use crate::session::Session;
use crate::settings::Live;
use crate::store::{Shared, Store, StoreError};

/// From the start of a task's first write to its choice, with room to spare.
const LEAD: Duration = Duration::from_millis(500);

pub(crate) struct Router {
    pub health: HealthBoard,
    client: Client,
    store: Store,
    ledger: Ledger,
    live: Arc<Live>,
    /// This instance's calls through each round-robin or weighted combo.
    rotations: Mutex<HashMap<String, u64>>,
    recent_prompts: RecentPrompts,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RouteOptions {
    /// A combo, a target or a bare model name; `auto` if none.
    pub name: Option<String>,
    pub budget: Option<Usd>,
    /// From the cheapest model at 0 to the best at 1.
    pub quality: Option<Share>,
    /// Capabilities to ask for beyond those that the request itself shows.
    pub needs: Needs,
    /// The target to try first while it is eligible, so that a tool loop keeps its prompt cache and its signatures.
    pub preferred: Option<String>,
    /// Whether a request with no cap gets the model's own limit, as it would from the provider.
    pub is_uncapped: bool,
    /// Whether the caller sees reasoning as it comes. The request is then committed to the first target that shows any.
    pub shows_reasoning: bool,
    /// Whether the caller sees nothing of the answer before its end.
    pub is_read_whole: bool,
    pub session: Option<Session>,
    /// Whether the prompt is known not to be sent again, though it counts towards a session.
    pub is_used_once: bool,
    /// Stands for the prompt's size when no model is called.
    pub supposed_tokens: Option<u64>,
}

impl RouteOptions {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("auto")
    }
}

impl Router {
    pub(crate) fn new(client: Client, store: Store, alerts: Alerts, ledger: Ledger, live: Arc<Live>) -> Self {
        Self {
            health: HealthBoard::new(Shared::new(store.clone()), alerts),
            client,
            store,
            ledger,
            live,
            rotations: Mutex::default(),
            recent_prompts: RecentPrompts::default(),
        }
    }

    /// In the config's order.
    pub(crate) async fn statuses(&self) -> Result<Vec<ProviderStatus>, StoreError> {
        let overview = self.health_overview().await?;
        Ok(overview
            .providers()
            .iter()
            .map(|provider| ProviderStatus::of(provider, &overview))
            .collect())
    }

    /// Fills the caches that a choice reads. A failure shows when the choice is made.
    pub(crate) async fn warm(&self) {
        tokio::try_join!(self.health.read(LEAD), self.ledger.today(LEAD)).ok();
    }
}
