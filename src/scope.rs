//! One request or job, and the work that must be over before its instance may freeze.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::clock;
use crate::origin::Origin;

/// Enough for a last write and its retry.
const WIND_DOWN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Scope {
    pub request_id: String,
    /// The X-Ray trace, on Lambda.
    pub(crate) trace_id: Option<String>,
    /// Where callers reach this deployment, with no slash at its end.
    pub(crate) base_url: Arc<str>,
    /// When work must stop so that it can be saved before the invocation is killed.
    pub stop_at: Timestamp,
    pub(crate) origin: Arc<Origin>,
    /// Whether the caller is answered without a wait for this scope's work.
    pub(crate) is_unawaited: bool,
    fault: Arc<Mutex<Option<Fault>>>,
    work: TaskTracker,
    /// The runtime's own, which is `work` unless this scope is nested.
    outermost_work: TaskTracker,
}

/// Why a scope's work failed, in words that are safe in a log.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub cause: String,
    pub blame: Option<&'static str>,
}

impl Fault {
    pub(crate) fn new(cause: &str, blame: Option<&'static str>) -> Self {
        Self { cause: cause.into(), blame }
    }

    pub(crate) fn time_limit() -> Self {
        Self::new("the time limit was reached", Some("request"))
    }

    pub(crate) fn server_stopped() -> Self {
        Self::new("the server was stopped", Some("ourselves"))
    }
}

impl Scope {
    /// The runtime waits for `work` before it lets the process freeze or exit.
    pub(crate) fn new(request_id: String, deadline: Timestamp, work: TaskTracker) -> Self {
        let now = clock::now();
        let left = clock::between(now, deadline);
        let stop_at = clock::after(now, left - WIND_DOWN.min(left / 4));
        Self {
            request_id,
            trace_id: None,
            base_url: "".into(),
            stop_at,
            origin: Arc::default(),
            is_unawaited: false,
            fault: Arc::default(),
            outermost_work: work.clone(),
            work,
        }
    }

    pub fn time_left(&self) -> Duration {
        clock::between(clock::now(), self.stop_at)
    }

    /// Runs `work` to its end, whether or not the client stays.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.work.spawn(work)
    }

    /// Runs `work` before the process freezes, but holds up no one who waits for a nested scope.
    pub(crate) fn spawn_last(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.outermost_work.spawn(work);
    }

    /// The same scope, with more known of where its calls come from.
    pub(crate) fn with_origin(mut self, change: impl FnOnce(&mut Origin)) -> Self {
        change(Arc::make_mut(&mut self.origin));
        self
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        self.fault.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_fault(&self, fault: Fault) {
        *self.fault.lock().unwrap_or_else(PoisonError::into_inner) = Some(fault);
    }

    /// A scope with work of its own, for which its maker must wait with [`Scope::finished`].
    pub(crate) fn nested(&self) -> Self {
        Self { work: TaskTracker::new(), fault: Arc::default(), ..self.clone() }
    }

    /// Waits until all that was spawned has ended.
    pub(crate) async fn finished(&self) {
        self.work.close();
        self.work.wait().await;
    }
}
