//! A key's rate: how many requests it may make in a calendar minute.

use std::time::Duration;

use super::Ledger;
use crate::access::Caller;
use crate::clock;
use crate::store::{Condition, Key, StoreError, Write, Written};

const COUNT: &str = "n";

/// Why a request was not counted, and so may not go on.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum RateError {
    #[error("This key has reached its rate of {limit} a minute; retry in {} s", retry_after.as_secs())]
    Exceeded { limit: u32, retry_after: Duration },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Ledger {
    /// Counts a request against its key's rate. A write that is retried may count it twice, but never misses it.
    pub(crate) async fn count_request(&self, caller: &Caller) -> Result<(), RateError> {
        let Some(limit) = caller.limits.rpm else {
            return Ok(());
        };
        let now = clock::now().as_second();
        let minute_end = (now / 60 + 1) * 60;
        let count = Write::update(Key::new(format!("rate#{}#{minute_end}", caller.owner), "rate"))
            .add(COUNT, 1)
            .expires(clock::from_millis((minute_end + 60) * 1000))
            .only_if(Condition::AtMost(COUNT.into(), i128::from(limit) - 1));
        match self.store.write(count).await? {
            Written::Applied(_) => Ok(()),
            Written::Refused(_) => {
                let retry_after = Duration::from_secs(minute_end.abs_diff(now));
                Err(RateError::Exceeded { limit, retry_after })
            }
        }
    }
}
