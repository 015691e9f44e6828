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
        Ok(Some(self.ledger.balance(&caller.owner, budget.period).await?.left_of(budget)))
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
    pub fn charge(&self, cost: Usd, hold: Option<Hold>) {
        let target = format!("skill/{}", self.head.skill);
        let totals = Totals { requests: 1, cost, ..Totals::default() };
        let context = self.context(Adjustments::default());
        self.services.gateway.budget_for(&context, hold).settle(vec![(target.into(), totals)]);
    }
}
