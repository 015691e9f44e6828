//! Routes a request: chooses targets, tries them in order, and accounts for every attempt.

mod attempt;
mod attempt_log;
mod billing;
mod cascade;
pub(crate) mod choice;
mod completion;
mod embed;
mod embed_attempt;
mod error;
mod fallback;
pub(crate) mod health;
mod holds;
mod names;
mod planning;
mod recorder;

mod health_overview;
mod report;
mod routing;
mod saving;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub(crate) use attempt_log::Account;
pub(crate) use attempt_log::describe_skipped;
pub(crate) use completion::{Completion, Finished, Opening};
pub(crate) use embed::Embedded;
pub(crate) use error::{RouteError, RouteFailure};

pub(crate) use planning::{Advice, NO_PROVIDER};

pub(crate) use health_overview::{HealthOverview, ProviderHealth, TargetHealth};
pub(crate) use report::{Basis, Cost};
pub(crate) use report::{Event, Report};
pub(crate) use saving::Saving;

use self::choice::Needs;
use self::health::{HealthBoard, ProviderStatus};
use crate::access::Caller;
use crate::config::Share;
use crate::history::History;
use crate::ledger::{Hold, Ledger};
use crate::llm::{Message, Request};
use crate::money::Usd;
use crate::providers::Client;
use crate::scope::Scope;
use crate::settings::Live;
use crate::store::{Shared, StoreError};

/// From the start of a task's first write to its choice, with room to spare.
const LEAD: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Router {
    pub health: HealthBoard,
    client: Client,
    pub(crate) ledger: Ledger,
    pub(crate) history: Arc<History>,
    live: Arc<Live>,
    daily_budget: Option<Usd>,
    /// This instance's calls through each round-robin or weighted combo.
    rotations: Arc<Mutex<HashMap<String, u64>>>,
}

/// What is to be routed.
#[derive(Clone, Debug)]
pub(crate) struct Chat {
    pub request: Request,
    /// The conversation before the request, oldest first. Unlike the request's own messages, these may be left out.
    pub earlier_turns: Vec<Vec<Message>>,
    pub options: RouteOptions,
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
    /// Whether the caller's API has no place for the report's explanation, which is then not written.
    pub is_unexplained: bool,
    /// Stands for the prompt's size when no model is called.
    pub supposed_tokens: Option<u64>,
}

/// For whom a request is routed, and what ends it early.
pub(crate) struct RouteContext {
    pub caller: Caller,
    /// Writes of health and money run here, beside the answer and never in its way.
    pub scope: Scope,
    pub stop: CancellationToken,
    /// What [`Router::hold_ahead`] held for this request. The router settles it.
    pub hold: Option<Hold>,
}

impl Router {
    pub(crate) fn new(
        client: Client,
        shared: Shared,
        ledger: Ledger,
        live: Arc<Live>,
        daily_budget: Option<Usd>,
    ) -> Self {
        let history = Arc::new(History::off(ledger.store.clone()));
        Self {
            health: HealthBoard::new(shared),
            client,
            ledger,
            history,
            live,
            daily_budget,
            rotations: Arc::default(),
        }
    }

    pub(crate) async fn statuses(&self) -> Result<Vec<ProviderStatus>, StoreError> {
        let (current, healths) = tokio::try_join!(self.live.current(), self.health.read(Duration::ZERO))?;
        Ok(ProviderStatus::all(&current, &healths))
    }

    /// Fills the caches that a choice reads. A failure shows when the choice is made.
    pub(crate) async fn warm(&self) {
        // Near the daily cap, or after a costly call here, others' spend is read afresh for each task.
        let is_close = self
            .daily_budget
            .zip(self.ledger.last_known_today())
            .is_some_and(|(cap, today)| today.cost().times(5) >= cap.times(4) || today.added_here().times(100) >= cap);
        tokio::try_join!(self.health.read(LEAD), self.ledger.today(if is_close { Duration::MAX } else { LEAD })).ok();
    }
}
