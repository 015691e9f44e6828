//! The money of one call: the holds that it takes from its key's budget, and their settlement.

use std::sync::Arc;

use tokio::task::JoinHandle;

use super::{Balance, Charge, Held, Hold, Ledger, Totals};
use crate::money::{Budget, Usd};
use crate::scope::Scope;
use crate::store::StoreError;

/// When it is dropped, what it still holds is given back.
pub(crate) struct CallBudget {
    ledger: Ledger,
    scope: Scope,
    /// Whom the call is charged to. It has no attempts.
    charge: Charge,
    budget: Option<Budget>,
    holds: Vec<Hold>,
    /// What the key is known to have spent, apart from this call's unsettled attempts. Only a refused hold shows it.
    spent_by_key: Usd,
}

impl CallBudget {
    pub(crate) fn new(
        ledger: Ledger,
        scope: Scope,
        charge: Charge,
        budget: Option<Budget>,
        hold: Option<Hold>,
    ) -> Self {
        Self {
            ledger,
            scope,
            charge,
            budget,
            holds: Vec::from_iter(hold),
            spent_by_key: Usd::ZERO,
        }
    }

    /// The key's budget if it has one, and what it is known to have spent. Other calls' holds are not counted.
    pub(crate) fn of_key(&self) -> Option<(Budget, Usd)> {
        Some((self.budget?, self.spent_by_key))
    }

    pub(crate) fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    /// Raises the call's holds to `amount`. If the budget has no room for that, it returns what other calls hold.
    pub(crate) async fn hold_up_to(&mut self, amount: Usd) -> Result<Option<Usd>, StoreError> {
        let held_here: Usd = self.holds.iter().map(|hold| hold.amount).sum();
        let Some(budget) = self.budget else {
            return Ok(None);
        };
        if amount <= held_here {
            return Ok(None);
        }
        let missing = amount.saturating_sub(held_here);
        match self
            .ledger
            .hold(&self.charge.owner, budget, missing, self.scope.stop_at)
            .await?
        {
            Held::Yes(hold) => {
                self.holds.push(hold);
                Ok(None)
            }
            Held::No(Balance { spent, held }) => {
                self.spent_by_key = spent;
                Ok(Some(held.saturating_sub(held_here)))
            }
        }
    }

    /// Replaces all holds with what the attempts cost, and adds those to the key's usage. It runs on if nobody waits.
    pub(crate) fn settle(&mut self, by_target: Vec<(Arc<str>, Totals)>) -> Option<JoinHandle<Result<(), StoreError>>> {
        if by_target.is_empty() && self.holds.is_empty() {
            return None;
        }
        let charge = Charge {
            by_target,
            ..self.charge.clone()
        };
        self.spent_by_key += charge.cost();
        let ledger = self.ledger.clone();
        let mut holds = std::mem::take(&mut self.holds).into_iter();
        Some(self.scope.spawn(async move {
            let charged = match holds.next() {
                Some(first) => ledger.settle(first, &charge).await,
                None => ledger.record(&charge).await,
            };
            match &charged {
                Ok(()) => ledger.give_back(&charge.owner, holds).await,
                Err(error) => tracing::error!(key_id = %charge.owner, %error, "a call's cost was not recorded"),
            }
            charged
        }))
    }
}

impl Drop for CallBudget {
    fn drop(&mut self) {
        self.settle(Vec::new());
    }
}
