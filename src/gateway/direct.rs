//! A call that no task runs: its deadline, and the writes that must end with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{CallContext, EndedCall, Gateway, StopReason};

const MAX_UNSTORED_CALLS: usize = 200;
const LONGEST_BACKLOG_WAIT: Duration = Duration::from_secs(1);

/// The calls of this process that have been answered, and whose usage and record are still being written.
static UNSTORED_CALLS: AtomicUsize = AtomicUsize::new(0);

/// Run it apart from the HTTP response, so that the call is settled whenever its caller leaves.
pub(crate) struct DirectCall {
    pub gateway: Arc<Gateway>,
    /// Its scope holds the work of this call alone.
    pub context: CallContext,
}

impl DirectCall {
    pub(crate) fn new(gateway: Arc<Gateway>, mut context: CallContext) -> Self {
        context.scope = context.scope.nested();
        context.stop.token = gateway.halt.child_token();
        Self { gateway, context }
    }

    /// Tells `work` to stop at the request's deadline, and still waits for its end.
    pub(crate) async fn within_deadline<T>(&self, work: impl Future<Output = T>) -> T {
        let CallContext { scope, stop, .. } = &self.context;
        let watch = async {
            let reason = match stop.token.run_until_cancelled(sleep(scope.time_left())).await {
                Some(()) => StopReason::TimeLimit,
                None if self.gateway.halt.is_cancelled() => StopReason::ServerStopped,
                None => StopReason::CallerLeft,
            };
            stop.fire(reason);
            std::future::pending().await
        };
        // The watch goes first, so that the call's record finds why it was stopped.
        tokio::select! {
            biased;
            never = watch => never,
            outcome = work => outcome,
        }
    }

    /// What must be done before the caller hears that the call is over. `gets_error` is whether it will hear of one.
    pub(crate) async fn before_reply(&self, ended: &EndedCall, gets_error: bool) {
        let scope = &self.context.scope;
        if self.gateway.awaits_writes(&self.context) {
            scope.finished().await;
        } else if UNSTORED_CALLS.load(Ordering::Relaxed) >= MAX_UNSTORED_CALLS {
            // Callers are slowed to the store's pace, or their writes would pile up in memory.
            timeout(LONGEST_BACKLOG_WAIT, scope.finished()).await.ok();
        }
        self.gateway.emit_metrics(
            self.context.began.elapsed(),
            ended.summary.cost(),
            ended.summary.fallbacks(),
            gets_error && ended.is_error,
        );
    }

    /// Waits for the writes that the caller did not have to wait for.
    pub(crate) async fn after_reply(self) {
        UNSTORED_CALLS.fetch_add(1, Ordering::Relaxed);
        self.context.scope.finished().await;
        UNSTORED_CALLS.fetch_sub(1, Ordering::Relaxed);
    }
}
