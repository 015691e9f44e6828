//! The money that one task has set aside from its key's budget.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::attempt::Attempt;
use super::choice::Plan;
use super::planning::Planner;
use crate::access::{Caller, Owner};
use crate::ledger::{Budget, Held, Hold, Ledger, Totals};
use crate::money::Usd;
use crate::store::StoreError;

/// Each round after the first is for a smaller amount than the budget had left a moment ago.
const HOLD_ROUNDS: usize = 4;

pub(super) struct Purse {
    ledger: Ledger,
    owner: Owner,
    budget: Option<Budget>,
    stop_at: Timestamp,
    holds: Vec<Hold>,
}

impl Purse {
    pub fn new(ledger: Ledger, caller: &Caller, stop_at: Timestamp) -> Self {
        Self { ledger, owner: caller.owner.clone(), budget: caller.limits.budget, stop_at, holds: Vec::new() }
    }

    /// A plan whose dearest target is held. With no room in the budget, it has only free targets or none.
    pub async fn fund(&mut self, planner: &mut Planner) -> Result<Plan, StoreError> {
        let Some(budget) = self.budget else {
            return Ok(planner.plan());
        };
        for round in 1..=HOLD_ROUNDS {
            let plan = planner.plan();
            let dearest =
                plan.candidates.iter().filter_map(|candidate| candidate.worst_case()).max().unwrap_or_default();
            if dearest == Usd::ZERO {
                return Ok(plan);
            }
            match self.ledger.hold(&self.owner, budget, dearest, self.stop_at).await? {
                Held::Yes(hold) => {
                    self.holds.push(hold);
                    return Ok(plan);
                }
                Held::No(balance) if round < HOLD_ROUNDS => planner.limit_to(budget, balance),
                Held::No(balance) => planner.limit_to(budget, crate::ledger::Balance { spent: budget.usd, ..balance }),
            }
        }
        Ok(planner.plan())
    }

    /// How much of `total` the task may spend. A failed attempt that was billed can call for a further hold.
    pub async fn cover(&mut self, total: Usd) -> Usd {
        let held: Usd = self.holds.iter().map(|hold| hold.amount).sum();
        let Some(budget) = self.budget.filter(|_| total > held) else {
            return total;
        };
        match self.ledger.hold(&self.owner, budget, total.saturating_sub(held), self.stop_at).await {
            Ok(Held::Yes(hold)) => {
                self.holds.push(hold);
                total
            }
            Ok(Held::No(_)) | Err(_) => held,
        }
    }

    /// Records the attempts, and gives back what they did not cost.
    pub fn settle(self, attempts: &[Attempt]) -> impl Future<Output = ()> + use<> {
        let mut rows = IndexMap::<Arc<str>, Totals>::new();
        attempts
            .iter()
            .for_each(|attempt| rows.entry(attempt.candidate.target.name.clone()).or_default().add(&attempt.totals()));
        async move {
            let (Self { ledger, owner, holds, .. }, rows) = (self, Vec::from_iter(rows));
            let mut holds = holds.into_iter();
            let mut charged = match holds.next() {
                Some(first) => ledger.settle(&owner, first, &rows).await,
                None => ledger.record(&owner, &rows).await,
            };
            for further in holds {
                if charged.is_ok() {
                    charged = ledger.settle(&owner, further, &[]).await;
                }
            }
            if let Err(error) = charged {
                tracing::error!(key_id = %owner, %error, "a task's cost was not recorded");
            }
        }
    }
}
