//! How a skill spends from its caller's budget on something other than a model.

use super::{Call, TaskError};
use crate::access::Caller;
use crate::ledger::{Hold, Totals};
use crate::llm::Adjustments;
use crate::money::Usd;
use crate::scope::Scope;
use crate::services::Services;

impl Services {
    /// What is left of the caller's budget beside all open holds. `None` if its key has no budget.
    pub async fn budget_left(&self, caller: &Caller) -> Result<Option<Usd>, TaskError> {
        let Some(budget) = caller.limits.budget else {
            return Ok(None);
        };
        Ok(Some(
            self.ledger.balance(&caller.owner, budget.period).await?.left_of(budget),
        ))
    }

    /// Sets `amount` aside from the caller's budget. `None` if its key has no budget, or if nothing could be held.
    ///
    /// A hold that is never settled is charged in full once the task's time is over.
    pub async fn hold(&self, scope: &Scope, caller: &Caller, amount: Usd) -> Option<Hold> {
        self.gateway.hold(caller, amount, scope.stop_at).await
    }
}

impl Call {
    /// Charges `cost` to the caller, in place of `hold` if there is one. Spend shows it as the model `skill/ID`.
    ///
    /// Whatever `hold` does not cover must fit the caller's budget now, or else nothing is charged. So charge before you
    /// spend, unless you have a hold.
    pub async fn charge(&self, cost: Usd, hold: Option<Hold>) -> Result<(), TaskError> {
        let mut budget = self
            .services
            .gateway
            .budget_for(&self.context(Adjustments::default()), hold);
        let target = format!("skill/{}", self.head.skill);
        // Spawned, because a skill may be dropped at any point and a hold must still be settled.
        let charged = self.scope.spawn(async move {
            if budget.hold_up_to(cost).await?.is_some() {
                return Err(TaskError::Forbidden(format!(
                    "The key's budget has no room for ${cost}"
                )));
            }
            let usage = Totals {
                requests: 1,
                cost,
                ..Totals::default()
            };
            if let Some(settlement) = budget.settle(vec![(target.into(), usage)]) {
                settlement.await.ok();
            }
            Ok(())
        });
        charged.await.unwrap_or(Err(TaskError::Internal))
    }
}
