//! What one request has spent, and the money that it has set aside from its key's budget.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::choice::Ceiling;
use super::planning::Purpose;
use super::{Chat, Router, Saving};
use crate::access::{Caller, Owner};
use crate::ledger::{Charge, Held, Hold, Ledger, Totals};
use crate::money::{Budget, Usd};
use crate::scope::Scope;
use crate::store::StoreError;

/// When it is dropped, the request's attempts are recorded and what they did not cost is given back.
pub(super) struct BudgetHolds {
    ledger: Ledger,
    scope: Scope,
    owner: Owner,
    budget: Option<Budget>,
    holds: Vec<Hold>,
    /// The attempts that are not recorded yet, by target.
    charges: IndexMap<Arc<str>, Totals>,
    /// The cost of all attempts.
    spent: Usd,
    /// What the key is known to have spent, apart from `charges`. Only a hold that is refused shows it.
    spent_by_key: Usd,
}

pub(super) enum Cover {
    Covered,
    /// The key has spent more than was known, so the call must be sized again.
    TooDear,
    /// The call would fit, but other calls hold this much.
    HeldByOthers(Usd),
}

impl Router {
    /// Holds the worst case of the first target ahead of [`Router::chat`], if the key has a budget with room for that.
    pub(crate) async fn hold_ahead(&self, caller: &Caller, chat: &Chat, stop_at: Timestamp) -> Option<Hold> {
        let budget = caller.limits.budget?;
        let planner = self.planner(caller, chat, Purpose::Preview).await.ok()?;
        let choice = planner.choose(Some(key_ceiling(budget, Usd::ZERO)));
        let worst_case = choice.candidates.first()?.worst_case().filter(|usd| *usd > Usd::ZERO)?;
        match self.ledger.hold(&caller.owner, budget, worst_case, stop_at).await {
            Ok(Held::Yes(hold)) => Some(hold),
            Ok(Held::No(_)) | Err(_) => None,
        }
    }
}

impl BudgetHolds {
    pub(crate) fn new(ledger: Ledger, scope: Scope, caller: &Caller, held_ahead: Option<Hold>) -> Self {
        Self {
            ledger,
            scope,
            owner: caller.owner.clone(),
            budget: caller.limits.budget,
            holds: Vec::from_iter(held_ahead),
            charges: IndexMap::new(),
            spent: Usd::ZERO,
            spent_by_key: Usd::ZERO,
        }
    }

    pub(crate) fn spent(&self) -> Usd {
        self.spent
    }

    /// What is left of the key's budget, as far as is known. Others' holds take nothing off it.
    pub(crate) fn ceiling(&self) -> Option<Ceiling> {
        Some(key_ceiling(self.budget?, self.spent_by_key + self.unrecorded()))
    }

    pub(crate) fn charge(&mut self, target: &Arc<str>, totals: &Totals) {
        self.spent += totals.cost;
        self.charges.entry(target.clone()).or_default().add(totals);
    }

    /// Sets what is charged against what the strongest model would have cost for the answer that `target` gave.
    pub(crate) fn compare(&mut self, target: &Arc<str>, saving: &Saving) {
        for (name, totals) in &mut self.charges {
            totals.saved =
                if name == target { saving.strongest_cost.picos() as i128 } else { 0 } - totals.cost.picos() as i128;
        }
    }

    /// Holds enough for one more attempt that may cost `worst_case`.
    pub(crate) async fn cover(&mut self, worst_case: Usd) -> Result<Cover, StoreError> {
        let held: Usd = self.holds.iter().map(|hold| hold.amount).sum();
        let missing = (self.unrecorded() + worst_case).saturating_sub(held);
        let is_covered = worst_case == Usd::ZERO || missing == Usd::ZERO;
        let Some(budget) = self.budget.filter(|_| !is_covered) else {
            return Ok(Cover::Covered);
        };
        match self.ledger.hold(&self.owner, budget, missing, self.scope.stop_at).await? {
            Held::Yes(hold) => {
                self.holds.push(hold);
                Ok(Cover::Covered)
            }
            Held::No(balance) => {
                self.spent_by_key = balance.spent;
                self.let_go().await;
                let held_by_others = balance.held.saturating_sub(held);
                let fits_the_budget = self.ceiling().is_some_and(|ceiling| worst_case <= ceiling.usd);
                Ok(if fits_the_budget { Cover::HeldByOthers(held_by_others) } else { Cover::TooDear })
            }
        }
    }

    /// Settles what is held so far. Requests that each waited with a part of what they need could block each other
    /// for good.
    async fn let_go(&mut self) {
        if self.holds.is_empty() {
            return;
        }
        self.spent_by_key += self.unrecorded();
        let settlement = self.settle();
        self.scope.spawn(settlement).await.ok();
    }

    fn unrecorded(&self) -> Usd {
        self.charges.values().map(|totals| totals.cost).sum()
    }

    fn settle(&mut self) -> impl Future<Output = ()> + use<> {
        let ledger = self.ledger.clone();
        let owner = self.owner.clone();
        let charge = Charge {
            owner: owner.clone(),
            tags: self.scope.origin.tags.clone(),
            by_target: Vec::from_iter(std::mem::take(&mut self.charges)),
            is_awaited: !self.scope.is_unawaited,
        };
        let mut holds = std::mem::take(&mut self.holds).into_iter();
        async move {
            let charged = match holds.next() {
                Some(first) => ledger.settle(first, &charge).await,
                None => ledger.record(&charge).await,
            };
            match charged {
                Ok(()) => ledger.give_back(&owner, holds).await,
                Err(error) => tracing::error!(key_id = %owner, %error, "a task's cost was not recorded"),
            }
        }
    }
}

impl Drop for BudgetHolds {
    fn drop(&mut self) {
        if !self.holds.is_empty() || !self.charges.is_empty() {
            let settlement = self.settle();
            self.scope.spawn(settlement);
        }
    }
}

pub(super) fn key_ceiling(budget: Budget, spent: Usd) -> Ceiling {
    let source = format!("the key's budget of ${} {}", budget.usd, budget.period.phrase());
    Ceiling::new(budget.usd.saturating_sub(spent), source)
}
