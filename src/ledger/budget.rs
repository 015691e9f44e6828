//! A key's budget. A call's worst case is held before it is made, and replaced by its real cost afterwards.
//!
//! One item per key and period has `used`, which is spend plus holds, and an attribute for each open hold.
//! A hold is added only if absent and settled only if present, so a write may be repeated freely.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use jiff::Timestamp;
use jiff::civil::Date;

use super::{Ledger, Totals, from_picos, picos};
use crate::access::Owner;
use crate::clock;
use crate::money::{Budget, Period, Usd};
use crate::store::{Condition, Item, Key, StoreError, Write, Written, unique_id};

const USED: &str = "used";
const HOLD_PREFIX: &str = "h_";
/// Where usage shows the worst case of a call whose instance died.
const UNSETTLED: &str = "unsettled/hold";
/// Time to settle after a task's deadline.
const SETTLE_GRACE: Duration = Duration::from_secs(15);
/// What two instances' clocks may differ by.
const SKEW: Duration = Duration::from_secs(5);
const PERIOD_KEPT: Duration = Duration::from_secs(62 * 86_400);

#[derive(Clone, Copy, Debug)]
pub struct Balance {
    pub spent: Usd,
    /// The worst case of the calls in flight.
    pub held: Usd,
}

#[derive(Debug)]
pub struct Hold {
    key: Key,
    name: String,
    pub amount: Usd,
    /// After this, anyone may settle it at its worst case.
    due: Timestamp,
    /// Set on the first hold of a period. Settling it also charges the overdue holds of the period before, which
    /// later holds never look at.
    opens: Option<Period>,
}

pub enum Held {
    Yes(Hold),
    No(Balance),
}

impl Period {
    fn key(self, owner: &Owner) -> Key {
        self.key_on(owner, clock::day(clock::now()))
    }

    fn key_on(self, owner: &Owner, day: Date) -> Key {
        Key::new(format!("budget#{owner}"), format!("{self:?}#{}", self.start(day)))
    }

    fn update(self, key: Key) -> Write {
        match self {
            Self::Total => Write::update(key),
            Self::Day | Self::Month => Write::update(key).expires(clock::after(clock::now(), PERIOD_KEPT)),
        }
    }
}

impl Balance {
    pub fn left_of(self, budget: Budget) -> Usd {
        budget.usd.saturating_sub(self.spent + self.held)
    }
}

impl Ledger {
    /// Holds `amount` for a task that stops by `stop_at`, if the budget has room for it.
    pub async fn hold(
        &self,
        owner: &Owner,
        budget: Budget,
        amount: Usd,
        stop_at: Timestamp,
    ) -> Result<Held, StoreError> {
        let key = budget.period.key(owner);
        let name = format!("{HOLD_PREFIX}{}", unique_id());
        let mut hold = Hold { key, name, amount, due: clock::after(stop_at, SETTLE_GRACE), opens: None };
        let write = budget
            .period
            .update(hold.key.clone())
            .add(USED, picos(amount))
            .set_json(&hold.name, &(amount.picos(), hold.due.as_millisecond()))
            .only_if(Condition::Absent(hold.name.clone()))
            .only_if(Condition::AtMost(USED.into(), picos(budget.usd) - picos(amount)));
        let (is_applied, item) = match self.store.write(write).await {
            Ok(Written::Applied(item)) => (true, item),
            Ok(Written::Refused(item)) => (false, item),
            Err(error) => {
                // It may have been applied all the same.
                self.give_back(owner, [hold]).await;
                return Err(error);
            }
        };
        let item = item.unwrap_or(Item { key: hold.key.clone(), attrs: BTreeMap::new() });
        let used = from_picos(item.number(USED));
        hold.opens = (used == amount).then_some(budget.period);
        let held = self.settle_overdue(owner, &item).await.unwrap_or_default();
        let is_mine = is_applied || item.attrs.contains_key(&hold.name);
        Ok(if is_mine { Held::Yes(hold) } else { Held::No(Balance { spent: used.saturating_sub(held), held }) })
    }

    /// Replaces a hold with what its attempts cost, and records them.
    pub async fn settle(&self, owner: &Owner, hold: Hold, attempts: &[(Arc<str>, Totals)]) -> Result<(), StoreError> {
        let cost: Usd = attempts.iter().map(|(_, totals)| totals.cost).sum();
        let write = hold.release().add(USED, picos(cost) - picos(hold.amount));
        let last_period = OptionFuture::from(hold.opens.map(|period| self.settle_last_period(owner, period)));
        let written = match tokio::join!(self.store.write(write.clone()), last_period).0 {
            Ok(written) => written,
            Err(_) => self.store.write(write).await?,
        };
        // A refusal means that the hold is gone. Before it is due, only an earlier try of this write can have removed
        // it. After that, another instance may have charged it in full and recorded that already.
        if matches!(written, Written::Applied(_)) || clock::after(clock::now(), SKEW) < hold.due {
            self.record(owner, attempts).await?;
        }
        Ok(())
    }

    /// Releases holds from which nothing was spent.
    pub async fn give_back(&self, owner: &Owner, holds: impl IntoIterator<Item = Hold>) {
        for hold in holds {
            // Boxed, since every task has a place for this call and few make it.
            if let Err(error) = Box::pin(self.settle(owner, hold, &[])).await {
                tracing::error!(key_id = %owner, %error, "an unused hold was not given back");
            }
        }
    }

    pub async fn balance(&self, owner: &Owner, period: Period) -> Result<Balance, StoreError> {
        let (item, ()) = tokio::join!(self.store.get(period.key(owner)), self.settle_last_period(owner, period));
        let Some(item) = item? else {
            return Ok(Balance { spent: Usd::ZERO, held: Usd::ZERO });
        };
        let held = self.settle_overdue(owner, &item).await?;
        Ok(Balance { spent: from_picos(item.number(USED)).saturating_sub(held), held })
    }

    /// Makes a budget that is set in the middle of its period count what the key has spent in it already.
    pub async fn open_budget(&self, owner: &Owner, period: Period) -> Result<(), StoreError> {
        let rows = self.usage(Some(owner), period.start(clock::day(clock::now()))).await?;
        let spent: Usd = rows.iter().map(|row| row.totals.cost).sum();
        let missing = spent.saturating_sub(self.balance(owner, period).await?.spent);
        if missing > Usd::ZERO {
            self.store.transact(vec![period.update(period.key(owner)).add(USED, picos(missing))]).await?;
        }
        Ok(())
    }

    /// The budget itself does not depend on this, only the record of usage; a failure leaves it to the next read.
    async fn settle_last_period(&self, owner: &Owner, period: Period) {
        let last_day = period.start(clock::day(clock::now())).yesterday().ok().filter(|_| period != Period::Total);
        if let Some(day) = last_day
            && let Ok(Some(item)) = self.store.get(period.key_on(owner, day)).await
        {
            self.settle_overdue(owner, &item).await.ok();
        }
    }

    /// Charges overdue holds in full: nobody knows what their calls cost. Returns the sum of the others.
    async fn settle_overdue(&self, owner: &Owner, item: &Item) -> Result<Usd, StoreError> {
        let mut held = Usd::ZERO;
        for name in item.attrs.keys().filter(|name| name.starts_with(HOLD_PREFIX)) {
            let (amount, due) = item.json(name)?;
            let hold = Hold {
                key: item.key.clone(),
                name: name.clone(),
                amount: Usd::from_picos(amount),
                due: clock::from_millis(due),
                opens: None,
            };
            if hold.due > clock::now() {
                held += hold.amount;
            } else {
                let charge = Totals { requests: 1, cost: hold.amount, ..Totals::default() };
                self.store.transact(vec![hold.release(), self.addition(owner, UNSETTLED, charge)]).await?;
            }
        }
        Ok(held)
    }
}

impl Hold {
    fn release(&self) -> Write {
        Write::update(self.key.clone()).remove(&self.name).only_if(Condition::Present(self.name.clone()))
    }
}
