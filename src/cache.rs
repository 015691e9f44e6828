//! A value remembered for a while, by the wall clock: an instance may be frozen for hours between requests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

use crate::clock;

/// How long a reader waits for another's load, rather than making the same call beside it.
const SHARED_LOAD: Duration = Duration::from_secs(1);

pub(crate) struct Cached<T> {
    max_age: Duration,
    slot: Mutex<Slot<T>>,
    loading: tokio::sync::Mutex<()>,
}

struct Slot<T> {
    /// When the load that gave `value` began, or when the value was last dropped.
    as_of: Timestamp,
    value: Option<Arc<T>>,
}

impl<T> Cached<T> {
    pub(crate) fn new(max_age: Duration) -> Self {
        let slot = Slot {
            as_of: Timestamp::MIN,
            value: None,
        };
        Self {
            max_age,
            slot: Mutex::new(slot),
            loading: ().into(),
        }
    }

    /// The value, from `load` if the remembered one is too old. Errors are not remembered.
    pub(crate) async fn get<E, F>(&self, load: impl FnOnce() -> F) -> Result<Arc<T>, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.get_ahead(Duration::ZERO, load).await
    }

    /// As [`Cached::get`], but a value that would be too old in `lead` is loaded now.
    pub(crate) async fn get_ahead<E, F>(&self, lead: Duration, load: impl FnOnce() -> F) -> Result<Arc<T>, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let requested_at = Timestamp::now();
        if let Some(value) = self.fresh(requested_at, lead) {
            return Ok(value);
        }
        let _loading = tokio::time::timeout(SHARED_LOAD, self.loading.lock()).await;
        if let Some(value) = self.fresh(requested_at, lead) {
            return Ok(value);
        }
        let now = Timestamp::now();
        let value = Arc::new(load().await?);
        let mut slot = lock(&self.slot);
        // A load that began before `clear` may have read what the caller of `clear` replaced.
        if slot.as_of <= now || slot.as_of > Timestamp::now() {
            *slot = Slot {
                as_of: now,
                value: Some(value.clone()),
            };
        }
        Ok(value)
    }

    /// The last value loaded, however old.
    pub(crate) fn last(&self) -> Option<Arc<T>> {
        lock(&self.slot).value.clone()
    }

    /// Makes this instance see its own write at once.
    pub(crate) fn clear(&self) {
        *lock(&self.slot) = Slot {
            as_of: Timestamp::now(),
            value: None,
        };
    }

    /// A value whose load began after `requested_at` is as fresh as any can be.
    fn fresh(&self, requested_at: Timestamp, lead: Duration) -> Option<Arc<T>> {
        let slot = lock(&self.slot);
        let is_young =
            slot.as_of >= requested_at || clock::after(requested_at, lead) < clock::after(slot.as_of, self.max_age);
        let has_clock_gone_back = slot.as_of > Timestamp::now();
        if is_young && !has_clock_gone_back {
            slot.value.clone()
        } else {
            None
        }
    }
}

/// Locks `mutex`. A skill's panic is caught, so a poisoned lock must not fail later requests.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
