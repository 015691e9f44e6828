//! The money that one task has set aside from its key's budget.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::attempt::Attempt;
use super::choice::{Candidate, Plan};
use super::planning::Planner;
use super::{Ask, Router};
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
    /// The attempts so far, by target.
    charges: IndexMap<Arc<str>, Totals>,
}

impl Router {
    /// Holds the worst case of `ask` ahead of [`Router::route`], if its key has a budget with room for that.
    pub async fn reserve(&self, ask: Ask<'_>, stop_at: Timestamp) -> Option<Hold> {
        let budget = ask.caller.limits.budget?;
        let dearest = dearest(&self.planner(ask, true).await.ok()?.ok()?.plan())?;
        match self.ledger.hold(&ask.caller.owner, budget, dearest, stop_at).await {
            Ok(Held::Yes(hold)) => Some(hold),
            Ok(Held::No(_)) | Err(_) => None,
        }
    }
}

impl Purse {
    pub fn new(ledger: Ledger, caller: &Caller, reserved: Option<Hold>, stop_at: Timestamp) -> Self {
        let (owner, budget) = (caller.owner.clone(), caller.limits.budget);
        Self { ledger, owner, budget, stop_at, holds: Vec::from_iter(reserved), charges: IndexMap::new() }
    }

    /// A plan whose dearest target is held. With no room in the budget, it has only free targets or none.
    pub async fn fund(&mut self, planner: &mut Planner) -> Result<Plan, StoreError> {
        let Some(budget) = self.budget else {
            return Ok(planner.plan());
        };
        for _ in 0..HOLD_ROUNDS {
            let plan = planner.plan();
            let Some(dearest) = dearest(&plan).filter(|dearest| *dearest > self.held()) else {
                return Ok(plan);
            };
            // What was reserved falls short if a dearer target has become eligible since.
            self.ledger.give_back(&self.owner, std::mem::take(&mut self.holds)).await;
            match self.ledger.hold(&self.owner, budget, dearest, self.stop_at).await? {
                Held::Yes(hold) => {
                    self.holds.push(hold);
                    return Ok(plan);
                }
                Held::No(balance) => planner.limit_to(budget, balance),
            }
        }
        planner.limit_to_nothing();
        Ok(planner.plan())
    }

    fn held(&self) -> Usd {
        self.holds.iter().map(|hold| hold.amount).sum()
    }

    pub fn charge(&mut self, attempt: &Attempt) {
        self.charges.entry(attempt.candidate.target.name.clone()).or_default().add(&attempt.totals);
    }

    pub fn spent(&self) -> Usd {
        self.charges.values().map(|totals| totals.cost).sum()
    }

    /// How much of `total` the task may spend. A failed attempt that was billed can call for a further hold.
    pub async fn cover(&mut self, total: Usd) -> Usd {
        let held = self.held();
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
    pub async fn settle(self) {
        let (ledger, owner, charges) = (&self.ledger, &self.owner, Vec::from_iter(self.charges));
        let mut holds = self.holds.into_iter();
        let charged = match holds.next() {
            Some(first) => ledger.settle(owner, first, &charges).await,
            None => ledger.record(owner, &charges).await,
        };
        if let Err(error) = charged {
            return tracing::error!(key_id = %owner, %error, "a task's cost was not recorded");
        }
        ledger.give_back(owner, holds).await;
    }
}

/// The worst case of the plan's dearest target, unless all are free.
fn dearest(plan: &Plan) -> Option<Usd> {
    plan.candidates.iter().filter_map(Candidate::worst_case).max().filter(|dearest| *dearest > Usd::ZERO)
}
