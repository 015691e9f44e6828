//! One request or job, and the work that must be over before its instance may freeze.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::clock;

/// Enough for a last write and its retry.
const WIND_DOWN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Scope {
    pub request_id: String,
    /// The X-Ray trace, on Lambda.
    pub trace_id: Option<String>,
    /// Where callers reach this deployment, with no slash at its end.
    pub base_url: Arc<str>,
    /// When work must stop so that it can be saved before the invocation is killed.
    pub stop_at: Timestamp,
    work: TaskTracker,
}

impl Scope {
    /// The runtime waits for `work` before it lets the process freeze or exit.
    pub fn new(request_id: String, deadline: Timestamp, work: TaskTracker) -> Self {
        let now = clock::now();
        let left = clock::between(now, deadline);
        let stop_at = clock::after(now, left - WIND_DOWN.min(left / 4));
        Self { request_id, trace_id: None, base_url: "".into(), stop_at, work }
    }

    pub fn time_left(&self) -> Duration {
        clock::between(clock::now(), self.stop_at)
    }

    /// Runs `work` to its end, whether or not the client stays.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.work.spawn(work)
    }

    /// A scope with work of its own, for which its maker must wait with [`Scope::finished`].
    pub fn nested(&self) -> Self {
        Self { work: TaskTracker::new(), ..self.clone() }
    }

    /// Waits until all that was spawned has ended.
    pub async fn finished(&self) {
        self.work.close();
        self.work.wait().await;
    }
}
