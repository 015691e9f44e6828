//! What the router would do with each target now, for reports. It comes from the same code as a real choice.

use std::collections::HashMap;
use std::time::Duration;

use super::Router;
use super::choice::{Obstacle, Snapshot, availability};
use super::health::LastFailure;
use crate::clock;
use crate::config::Target;
use crate::store::StoreError;

#[expect(dead_code, reason = "the reports are about to use it")]
pub(crate) struct Standing {
    pub target: Target,
    /// Why no request would be sent to it now. A budget or a request's own needs may still leave it out.
    pub obstacle: Option<Obstacle>,
    /// Whether its next call would be the probe of a half-open breaker.
    pub needs_probe: bool,
    /// The failures in a row that count towards a breaker.
    pub streak: u32,
    pub last_failure: Option<LastFailure>,
}

impl Router {
    /// One for each target in the pool, in the config's order.
    #[expect(dead_code, reason = "the reports are about to use it")]
    pub(crate) async fn standings(&self) -> Result<Vec<Standing>, StoreError> {
        let (current, health) = tokio::try_join!(self.live.current(), self.health.read(Duration::ZERO))?;
        let measured = HashMap::new();
        let snapshot =
            Snapshot { now: clock::now(), health: &health, measured: &measured, vars: Some(&current.vars), turn: 0 };
        Ok(current.config.pool.iter().map(|target| Standing::of(target, &snapshot)).collect())
    }
}

impl Standing {
    fn of(target: &Target, snapshot: &Snapshot) -> Self {
        let available = availability(target, snapshot);
        let health = snapshot.health.get(&target.provider.id);
        Self {
            target: target.clone(),
            needs_probe: matches!(available, Ok(true)),
            obstacle: available.err(),
            streak: health.map_or(0, |health| health.streak_of(target.model())),
            last_failure: health.and_then(|health| health.models.get(target.model())?.last_failure.clone()),
        }
    }
}
