//! Money and rates: what each key may spend, and what it has spent.

mod budget;
mod latency;
mod today;
mod usage;

use std::sync::Arc;
use std::time::Duration;

pub use budget::{Balance, Budget, Held, Hold, Period};
pub use latency::Latencies;
pub use today::Today;
pub use usage::{Row, Totals};

use crate::access::Caller;
use crate::cache::Cached;
use crate::clock;
use crate::settings::Settings;
use crate::store::{Condition, Key, Store, Write, Written};
use crate::task::TaskError;

#[derive(Clone)]
pub struct Ledger {
    store: Store,
    shards: u16,
    today: Arc<Cached<Today>>,
}

impl Ledger {
    pub fn new(store: Store, settings: &Settings) -> Self {
        Self { store, shards: settings.shards, today: Arc::new(Today::cache(settings.shards)) }
    }

    /// Counts a task against its key's rate for this calendar minute. A retried write may count twice, never too little.
    pub async fn admit(&self, caller: &Caller) -> Result<(), TaskError> {
        let Some(limit) = caller.limits.rpm else {
            return Ok(());
        };
        let now = clock::now().as_second();
        let minute_end = (now / 60 + 1) * 60;
        let count = Write::update(Key::new(format!("rate#{}#{minute_end}", caller.owner), "rate"))
            .add("n", 1)
            .expires(clock::from_millis((minute_end + 60) * 1000))
            .only_if(Condition::AtMost("n".into(), i128::from(limit) - 1));
        match self.store.write(count).await? {
            Written::Applied(_) => Ok(()),
            Written::Refused(_) => {
                Err(TaskError::RateLimited { limit, retry_after: Duration::from_secs(minute_end.abs_diff(now)) })
            }
        }
    }
}

/// An amount as the store counts it.
fn picos(amount: crate::money::Usd) -> i128 {
    i128::try_from(amount.picos()).unwrap_or(i128::MAX)
}

fn from_picos(picos: i128) -> crate::money::Usd {
    crate::money::Usd::from_picos(picos.try_into().unwrap_or(0))
}
