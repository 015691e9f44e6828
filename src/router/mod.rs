//! Routes a prompt: chooses targets, tries them in order, and accounts for every attempt.

mod account;
mod attempt;
pub mod choice;
pub mod health;
mod planning;
mod purse;
mod report;
mod route;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use account::describe_excluded;
pub use planning::{Advice, NO_PROVIDER};
pub use report::{End, Event, Report};

use self::choice::Options;
use self::health::{HealthBoard, ProviderStatus};
use crate::access::Caller;
use crate::ledger::Ledger;
use crate::message::Message;
use crate::money::Usd;
use crate::providers::Client;
use crate::scope::Scope;
use crate::settings::Live;
use crate::store::{Shared, StoreError};

/// From the start of a task's first write to its choice, with room to spare.
const LEAD: Duration = Duration::from_millis(500);

pub struct Router {
    pub health: HealthBoard,
    client: Client,
    ledger: Ledger,
    live: Arc<Live>,
    daily_budget: Option<Usd>,
    /// This instance's calls through each round-robin or weighted combo.
    turns: Mutex<HashMap<String, u64>>,
}

/// What is to be routed, and for whom.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub caller: &'a Caller,
    pub messages: &'a [Message],
    pub earlier_turns: &'a [Vec<Message>],
    pub options: &'a Options,
}

/// Where an answer goes, and what ends it early.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    /// Takes each piece of text. An error, which says why, ends the answer.
    pub text: &'a (dyn Fn(String) -> Result<(), String> + Sync),
    pub stop: &'a CancellationToken,
    /// Writes of health and money run here, beside the answer and never in its way.
    pub scope: &'a Scope,
}

impl Router {
    pub fn new(client: Client, shared: Shared, ledger: Ledger, live: Arc<Live>, daily_budget: Option<Usd>) -> Self {
        Self { health: HealthBoard::new(shared), client, ledger, live, daily_budget, turns: Mutex::default() }
    }

    pub async fn statuses(&self) -> Result<Vec<ProviderStatus>, StoreError> {
        let (current, healths) = tokio::try_join!(self.live.current(), self.health.read(Duration::ZERO))?;
        Ok(ProviderStatus::all(&current, &healths))
    }

    /// Fills the caches that a choice reads. A failure shows when the choice is made.
    pub async fn warm(&self) {
        // Near the daily cap, or after a costly call here, others' spend is read afresh for each task.
        let is_close = self
            .daily_budget
            .zip(self.ledger.last_known_today())
            .is_some_and(|(cap, today)| today.cost().times(5) >= cap.times(4) || today.added_here().times(100) >= cap);
        tokio::try_join!(self.health.read(LEAD), self.ledger.today(if is_close { Duration::MAX } else { LEAD })).ok();
    }
}
