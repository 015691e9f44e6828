//! Tells a runner that has died from one whose lease only looks lapsed, because the clock has jumped ahead.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Head;
use crate::cache::lock;
use crate::clock;

/// A smaller jump cannot make a lease lapse that is renewed in time.
const MIN_JUMP: Duration = Duration::from_secs(5);
/// Runners in other processes renew their leases within half of this after a jump.
const RENEWAL_TIME: Duration = Duration::from_secs(1);

pub(super) struct Liveness {
    /// The runners of this process.
    runners: Mutex<HashSet<String>>,
    clocks: Mutex<Clocks>,
}

/// Both clocks, as they were last read together.
struct Clocks {
    steady: Instant,
    wall: Timestamp,
    leases_renewed_by: Instant,
}

/// A runner counts as alive until this is dropped.
pub(super) struct Alive {
    liveness: Arc<Liveness>,
    runner: String,
}

impl Liveness {
    pub(crate) fn new() -> Self {
        let now = Instant::now();
        Self {
            runners: Mutex::default(),
            clocks: Clocks {
                steady: now,
                wall: clock::now(),
                leases_renewed_by: now,
            }
            .into(),
        }
    }

    pub(crate) fn enter(self: &Arc<Self>, runner: &str) -> Alive {
        lock(&self.runners).insert(runner.into());
        Alive {
            liveness: self.clone(),
            runner: runner.into(),
        }
    }

    pub(crate) fn runs_here(&self, head: &Head) -> bool {
        head.runner
            .as_ref()
            .is_some_and(|runner| lock(&self.runners).contains(runner))
    }

    /// If the wall clock has just jumped ahead, the time by which every live runner will have renewed its lease.
    pub(crate) fn renewals_due(&self, wall: Timestamp) -> Option<Instant> {
        let mut clocks = lock(&self.clocks);
        let steady = Instant::now();
        if clock::between(clocks.wall, wall) > steady - clocks.steady + MIN_JUMP {
            clocks.leases_renewed_by = steady + RENEWAL_TIME;
        }
        clocks.steady = steady;
        clocks.wall = wall;
        Some(clocks.leases_renewed_by).filter(|due| *due > steady)
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        lock(&self.liveness.runners).remove(&self.runner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_jump_of_the_wall_clock_gives_runners_time_to_renew() {
        let liveness = Liveness::new();
        let start = clock::now();
        let after = |seconds| clock::after(start, Duration::from_secs(seconds));
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(liveness.renewals_due(after(60)), None);
        assert_eq!(liveness.renewals_due(after(80)), Some(Instant::now() + RENEWAL_TIME));
        tokio::time::advance(RENEWAL_TIME).await;
        assert_eq!(liveness.renewals_due(after(81)), None);
    }
}
