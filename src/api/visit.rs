//! What surrounds every routed call at a door: its deadline, its key's rate, and the work that must end with it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{ErrorKind, ModelApiError};
use crate::ledger::RateError;
use crate::llm::Adjustments;
use crate::protocol::RequestContext;
use crate::router::{Report, RouteContext, RouteError};
use crate::scope::Fault;
use crate::task::metrics;

const MOST_UNSTORED_CALLS: usize = 200;
const LONGEST_BACKLOG_WAIT: Duration = Duration::from_secs(1);

/// The calls of this process that have been answered, and whose usage and record are still being written.
static UNSTORED_CALLS: AtomicUsize = AtomicUsize::new(0);

/// It runs apart from the HTTP response, so that a call is settled whenever its caller leaves.
#[derive(Clone)]
pub(super) struct Visit {
    /// Its scope holds the work of this call alone.
    pub context: RequestContext,
    pub stop: CancellationToken,
    began: Instant,
}

impl Visit {
    pub(crate) fn new(context: RequestContext) -> Self {
        let mut scope = context.scope.nested();
        // Under a budget, the next call must find this one's cost recorded and its hold released.
        scope.is_unawaited =
            context.caller.limits.budget.is_none() && context.engine.services.settings.daily_budget.is_none();
        Self {
            stop: context.engine.halt.child_token(),
            context: RequestContext { scope, ..context },
            began: Instant::now(),
        }
    }

    /// Counts the call towards its key's rate. `adjustments` are the door's own, for the call's record.
    pub(crate) async fn admit(&self, model: &str, adjustments: &Adjustments) -> Result<RouteContext, ModelApiError> {
        let RequestContext { engine, scope, caller, .. } = &self.context;
        let router = &engine.services.router;
        let (counted, ()) = tokio::join!(engine.services.ledger.count_request(caller), router.warm());
        if let Err(exceeded @ RateError::Exceeded { .. }) = &counted {
            router.record_rate_refusal(scope, &caller.owner, Some(model), &exceeded.to_string());
        }
        counted?;
        let scope = scope.clone().with_origin(|origin| origin.adjustments = adjustments.lines().into());
        Ok(RouteContext { caller: caller.clone(), scope, stop: self.stop.clone(), hold: None })
    }

    /// Tells `work` to stop at the request's deadline, and still waits for its end.
    pub(crate) async fn within_deadline<T>(&self, work: impl Future<Output = T>) -> T {
        let RequestContext { engine, scope, .. } = &self.context;
        let watch = async {
            let fault = match self.stop.run_until_cancelled(sleep(scope.time_left())).await {
                Some(()) => Fault::time_limit(),
                None if engine.halt.is_cancelled() => Fault::server_stopped(),
                None => Fault::new("the caller left", None),
            };
            scope.set_fault(fault);
            self.stop.cancel();
            std::future::pending().await
        };
        // The watch goes first, so that the call's record finds why it was stopped.
        tokio::select! {
            biased;
            never = watch => never,
            outcome = work => outcome,
        }
    }

    pub(crate) fn explain(&self, error: RouteError) -> ModelApiError {
        match error {
            RouteError::Stopped(_) if self.context.scope.time_left().is_zero() => {
                ModelApiError::new(ErrorKind::TimedOut, "The call ran past waypost's time limit")
            }
            RouteError::Stopped(_) if self.context.engine.halt.is_cancelled() => {
                ModelApiError::new(ErrorKind::Unavailable, "The server is shutting down")
            }
            other => other.into(),
        }
    }

    /// What must be done before the caller hears that the call is over.
    pub(crate) async fn settle(&self, report: &Report, has_failed: bool) {
        if !self.context.scope.is_unawaited {
            self.context.scope.finished().await;
        } else if UNSTORED_CALLS.load(Ordering::Relaxed) >= MOST_UNSTORED_CALLS {
            // Callers are slowed to the store's pace, or their writes would pile up in memory.
            timeout(LONGEST_BACKLOG_WAIT, self.context.scope.finished()).await.ok();
        }
        let latency_ms = self.began.elapsed().as_millis() as u64;
        let is_error = has_failed && report.policy_verdict.allowed;
        metrics::call_ended(&self.context.engine.services, latency_ms, report, is_error);
    }

    /// Waits for the writes that the caller did not have to wait for.
    pub(crate) async fn end(self) {
        UNSTORED_CALLS.fetch_add(1, Ordering::Relaxed);
        self.context.scope.finished().await;
        UNSTORED_CALLS.fetch_sub(1, Ordering::Relaxed);
    }
}
