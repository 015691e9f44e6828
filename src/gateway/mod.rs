//! The one entry for every call to a model. It admits the call, sets up its budget, has the router make it, and then
//! settles and records it.

mod completion;
mod context;
mod direct;
mod metrics;
mod notes;
mod prometheus;
mod record;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub(crate) use self::completion::{ANSWER_TOO_LONG, Completion, MAX_ANSWER_BYTES};
pub(crate) use self::context::{CallContext, StopReason, StopSignal};
pub(crate) use self::direct::DirectCall;
use self::prometheus::Prometheus;
use crate::access::Caller;
use crate::cache::Cached;
use crate::history::{self, CallOutcome, CallRecord, History};
use crate::ledger::{Hold, Ledger};
use crate::money::Usd;
use crate::origin::Tags;
use crate::router::choice::Requirements;
use crate::router::{CallSummary, Chat, Embedding, Purpose, RouteError, Router, Routing, Work};
use crate::scope::Scope;
use crate::settings::Settings;

pub(crate) struct Gateway {
    /// Cancelled when the process is about to exit, so that calls end and settle their costs.
    pub halt: CancellationToken,
    router: Arc<Router>,
    ledger: Ledger,
    history: Arc<History>,
    /// When the calls of dead processes were last looked for.
    last_search: Cached<()>,
    /// The Lambda function's name. Without one there are no metrics.
    function: Option<String>,
    /// `None` on Lambda.
    pub prometheus: Option<Prometheus>,
}

/// A call that is settled and recorded.
#[derive(Debug)]
pub(crate) struct EndedCall {
    pub summary: CallSummary,
    pub record: CallRecord,
    /// Whether it went unanswered, and its caller neither stopped it nor earned its refusal.
    pub is_error: bool,
}

impl Gateway {
    pub(crate) fn new(router: Arc<Router>, ledger: Ledger, history: Arc<History>, settings: &Settings) -> Self {
        Self {
            halt: CancellationToken::new(),
            router,
            ledger,
            history,
            last_search: Cached::new(notes::BETWEEN_SEARCHES),
            function: settings.function.clone(),
            prometheus: settings.function.is_none().then(Prometheus::new).and_then(Result::ok),
        }
    }

    /// Returns once a target has given text or a tool call, so that the caller can still choose a status.
    /// To end it early use the context's `stop`: dropping this future in the middle of a write could strand a hold.
    pub(crate) async fn chat(
        self: &Arc<Self>,
        context: CallContext,
        hold: Option<Hold>,
        chat: &Chat,
    ) -> Result<Completion, Box<EndedCall>> {
        let mut call = self.open(context, hold, &chat).await?;
        match call.routing().begin_answer(chat).await {
            Ok(true) => Ok(call),
            Ok(false) => Err(call.finish()),
            Err(error) => Err(call.interrupt(error)),
        }
    }

    /// To end it early use the context's `stop`, so that the calls under way are charged.
    pub(crate) async fn embed(self: &Arc<Self>, context: CallContext, embedding: &mut Embedding) -> Box<EndedCall> {
        let mut call = match self.open(context, None, embedding).await {
            Ok(call) => call,
            Err(refused) => return refused,
        };
        match call.routing().try_all(embedding).await {
            Ok(()) => call.finish(),
            Err(error) => call.interrupt(error),
        }
    }

    /// Counts a task's send against the rates above its caller.
    pub(crate) async fn admit(&self, caller: &Caller) -> Result<(), RouteError> {
        Ok(self.ledger.count_request(&caller.levels).await?)
    }

    /// Holds the worst case of the first target ahead of [`Gateway::chat`], if the budgets have room for that.
    pub(crate) async fn hold_ahead(&self, caller: &Caller, chat: &Chat, scope: &Scope) -> Option<Hold> {
        let planner = self
            .router
            .plan(caller, &chat, Requirements::of(chat), Purpose::Preview)
            .await
            .ok()?;
        let mut budget = self.ledger.budget_for(caller, None, Tags::default(), scope, None);
        let need = planner.first_need(&budget.headroom)?;
        budget.hold(&need).await.ok()?;
        budget.into_hold()
    }

    /// Records a request that was turned away before it could become a task or a call.
    pub(crate) fn refuse(&self, context: &CallContext, summary: CallSummary) {
        let ended = self.record(context, summary);
        if ended.is_error {
            self.emit_metrics(ended.summary.duration, Usd::ZERO, 0, true);
        }
    }

    /// Corrects the record of a call whose answer never reached its caller, since its task could not be stored.
    pub(crate) fn record_lost_answer(&self, scope: &Scope, call: &mut EndedCall) {
        if call.record.outcome == CallOutcome::Answered {
            record::Outcome::store_unreachable().write_to(&mut call.record);
            history::log_call(scope, &call.record);
            self.history.put(scope, &call.record);
        }
    }

    /// Under a budget, the next call must find this one's cost recorded and its hold released.
    fn awaits_writes(&self, context: &CallContext) -> bool {
        context.task.is_some() || context.caller.has_token_rate() || self.ledger.limits_spend_of(&context.caller)
    }

    /// Admits a call, and chooses its targets.
    async fn open(
        self: &Arc<Self>,
        context: CallContext,
        hold: Option<Hold>,
        work: &impl Work,
    ) -> Result<Completion, Box<EndedCall>> {
        let session = work.options().session.as_ref().map(|session| &session.id);
        let tags = context.origin.tags.clone();
        let mut budget = self
            .ledger
            .budget_for(&context.caller, session, tags, &context.scope, hold);
        let planner = async {
            if let Some(session) = &work.options().session
                && let Some(stop) = self.history.stops.refusing(&context.scope, &session.id).await?
            {
                return Err(RouteError::SessionStopped(
                    stop.message(&session.id, &context.caller.owner),
                ));
            }
            // A task was admitted when it was sent.
            if context.task.is_none() {
                budget.rates.count_request(&context.scope);
            }
            self.router
                .plan(&context.caller, work, work.requirements()?, Purpose::Call)
                .await
        };
        match planner.await {
            Ok(mut planner) => {
                planner.look_up_count(&budget.headroom, Usd::ZERO).await;
                let stop = context.stop.token.clone();
                let routing = Routing::new(self.router.clone(), planner, work, budget, &context.scope, stop);
                Ok(Completion::new(self.clone(), context, routing))
            }
            Err(error) => Err(self.record(&context, CallSummary::of_refusal(work.options(), error))),
        }
    }

    fn record(&self, context: &CallContext, mut summary: CallSummary) -> Box<EndedCall> {
        summary.duration = context.began.elapsed();
        let outcome = record::Outcome::of(&summary, context.stop.reason());
        let is_error = outcome.is_error;
        if let Some(account) = summary.short_account() {
            self.ledger.on_refused(&context.scope, account);
        }
        let mut record = record::of(context, &summary, outcome);
        history::log_failed_attempts(&context.scope, &record);
        if let Some(metrics) = &self.prometheus {
            metrics.count(&record);
        }
        let is_kept = self.history.add(&context.scope, &mut record, context.origin.trace);
        // A task has a line of its own.
        let is_logged = context.task.is_none() || record.outcome != CallOutcome::Answered;
        if is_kept && is_logged {
            history::log_call(&context.scope, &record);
        }
        Box::new(EndedCall {
            summary,
            record,
            is_error,
        })
    }
}
