//! Writes records beside their calls, and tries for a while longer those that the store did not take.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use tokio::time::sleep;

use crate::scope::Scope;
use crate::store::{Priority, Store, Write};

const MAX_KEPT: usize = 1_000;
const MAX_RETRIES: usize = 60;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct RecordWriter {
    store: Store,
    places: Semaphore,
    /// Retries go one at a time and in order, so that a later form of a record still comes last.
    turn: Mutex<()>,
}

impl RecordWriter {
    pub(super) fn new(store: Store) -> Arc<Self> {
        Arc::new(Self {
            store,
            places: Semaphore::new(MAX_KEPT),
            turn: Mutex::default(),
        })
    }

    pub(super) fn write(self: &Arc<Self>, scope: &Scope, write: Write) {
        let writer = self.clone();
        let write = write.with_priority(Priority::Deferred);
        scope.spawn(async move {
            if let Err(error) = writer.store.write(write.clone()).await {
                tracing::warn!(%error, "a call's record was not stored");
                tokio::spawn(writer.retry(write));
            }
        });
    }

    async fn retry(self: Arc<Self>, write: Write) {
        let Ok(_place) = self.places.try_acquire() else {
            return;
        };
        let _turn = self.turn.lock().await;
        for _ in 0..MAX_RETRIES {
            if self.store.write(write.clone()).await.is_ok() {
                return;
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}
