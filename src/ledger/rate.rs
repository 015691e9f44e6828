//! A key's rate: how many requests it may make in a calendar minute.

use std::time::Duration;

use super::Ledger;
use crate::access::Owner;
use crate::clock;
use crate::store::{Condition, Key, StoreError, Write, Written};

const COUNT: &str = "n";

impl Ledger {
    /// Counts a request against its key's rate, or says how long until there is room for it.
    /// A write that is retried may count it twice, but never misses it.
    pub(crate) async fn count_request(&self, owner: &Owner, limit: u32) -> Result<Option<Duration>, StoreError> {
        let now = clock::now().as_second();
        let minute_end = (now / 60 + 1) * 60;
        let count = Write::update(Key::new(format!("rate#{owner}#{minute_end}"), "rate"))
            .add(COUNT, 1)
            .expires(clock::from_millis((minute_end + 60) * 1000))
            .only_if(Condition::AtMost(COUNT.into(), i128::from(limit) - 1));
        Ok(match self.store.write(count).await? {
            Written::Applied(_) => None,
            Written::Refused(_) => Some(Duration::from_secs(minute_end.abs_diff(now))),
        })
    }
}
