//! Makes room for new connections by closing those that have waited longest without a request.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::cache::lock;

const MAX_IDLE: usize = 1024;
/// A connection that has waited for less may be about to send its request.
const MIN_WAIT: Duration = Duration::from_secs(1);
pub(super) const PAUSE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct ConnectionLimit {
    /// These have sent nothing yet, and hold only a file.
    pub silent: WaitingConnections,
    /// These are between requests or in the middle of their headers, and hold buffers too.
    pub idle: WaitingConnections,
    /// How many are waiting for room.
    queued: AtomicUsize,
    /// Only the first in this queue looks for room among the idle.
    queue: tokio::sync::Mutex<()>,
}

/// Connections by their numbers: since when each has waited, and how to close it.
#[derive(Default)]
pub(super) struct WaitingConnections(Mutex<HashMap<u64, (Instant, CancellationToken)>>);

impl ConnectionLimit {
    pub(crate) fn is_reached(&self) -> bool {
        self.queued.load(Ordering::Relaxed) > 0
    }

    /// Returns whether there was one to close.
    pub(crate) fn close_one(&self) -> bool {
        self.idle.close_oldest() || self.silent.close_oldest()
    }

    pub(crate) async fn wait_for_file(&self, are_all_taken: impl Fn() -> bool) {
        self.wait_while(|| are_all_taken() && !self.close_one()).await;
    }

    pub(crate) async fn enter_as_idle(&self, number: u64, close: &CancellationToken) {
        let _first = self.queue.lock().await;
        self.wait_while(|| self.idle.count() >= MAX_IDLE && !self.idle.close_oldest())
            .await;
        self.idle.add(number, close);
    }

    async fn wait_while(&self, has_no_room: impl Fn() -> bool) {
        while has_no_room() {
            self.queued.fetch_add(1, Ordering::Relaxed);
            sleep(PAUSE).await;
            self.queued.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl WaitingConnections {
    pub(crate) fn add(&self, number: u64, close: &CancellationToken) {
        lock(&self.0).insert(number, (Instant::now(), close.clone()));
    }

    pub(crate) fn remove(&self, number: u64) {
        lock(&self.0).remove(&number);
    }

    fn count(&self) -> usize {
        lock(&self.0).len()
    }

    /// Returns whether there was one to close.
    fn close_oldest(&self) -> bool {
        let mut waiting = lock(&self.0);
        let Some((&number, (since, close))) = waiting.iter().min_by_key(|(_, (since, _))| *since) else {
            return false;
        };
        if since.elapsed() < MIN_WAIT {
            return false;
        }
        close.cancel();
        waiting.remove(&number);
        true
    }
}
