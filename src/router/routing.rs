//! The attempt loop: tries one call's targets in turn, each with its worst case held.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::attempt::Attempt;
use super::chat::OpenAttempt;
use super::choice::{Candidate, Ceiling, Choice, Requirements, Selection, SkipReason};
use super::fallback::Fallbacks;
use super::health::{Finding, HealthReporter};
use super::planning::Planner;
use super::prepare::{PrepareError, Prepared};
use super::{CallSummary, Chat, Meter, RouteError, RouteOptions, Router};
use crate::config::Target;
use crate::ledger::CallBudget;
use crate::llm::{Event, Reuse};
use crate::money::Usd;
use crate::scope::Scope;

/// What a call asks of a model: a chat, or embeddings.
pub(crate) trait Work {
    fn options(&self) -> &RouteOptions;

    fn chat(&self) -> Option<&Chat> {
        None
    }

    /// Refuses a request that no target could take.
    fn requirements(&self) -> Result<Requirements, RouteError>;

    /// A reason of this operation's own not to call `target`.
    fn reason_to_skip(&self, _target: &Target, _selection: &Selection) -> Option<SkipReason> {
        None
    }

    /// Calls one target, and returns the attempt once it has ended. `None` leaves it open, as its answer has begun.
    async fn attempt(&mut self, routing: &mut Routing, prepared: Prepared, queue: &mut Fallbacks) -> Option<Attempt>;
}

/// One call on its way through its targets.
pub(crate) struct Routing {
    pub(super) router: Arc<Router>,
    pub(super) planner: Planner,
    pub(super) choice: Arc<Choice>,
    pub(super) summary: CallSummary,
    pub(super) health: HealthReporter,
    pub budget: CallBudget,
    pub meter: Arc<Meter>,
    /// Whether caps are lowered to leave room in the budgets for other calls.
    pub(super) leaves_room: bool,
    /// When the wait for others' holds ends, over all of the call's attempts.
    pub(super) hold_deadline: Instant,
    pub(super) deadline: Timestamp,
    pub(super) scope: Scope,
    pub(super) stop: CancellationToken,
    pub(super) open: Option<OpenAttempt>,
    /// What the caller has yet to see of an answer that a cascade held back.
    pub(super) held_events: VecDeque<Event>,
    /// Why a cascade makes its next call, where nothing has failed.
    pub(super) next_reason: Option<&'static str>,
}

impl Routing {
    pub(crate) fn new(
        router: Arc<Router>,
        planner: Planner,
        work: &impl Work,
        budget: CallBudget,
        scope: &Scope,
        stop: CancellationToken,
    ) -> Self {
        let mut choice = planner.choose(budget.headroom.left(Usd::ZERO).map(Ceiling::from));
        choice.skip(|target| work.reason_to_skip(target, &planner.selection));
        let choice = Arc::new(choice);
        let mut summary = CallSummary::new(work.options(), Some(choice.clone()));
        summary.reuse = work
            .chat()
            .map_or(Reuse::Nothing, |chat| router.recent_prompts.reuse_of(chat));
        // A session's first call may have looked like a lone prompt, and have left nothing in the cache.
        if work.chat().is_some_and(|chat| chat.earlier_calls() > 1) {
            summary.last_target = planner.last_target(&choice);
        }
        Self {
            meter: Meter::new(summary.clone(), planner.prompt.clone()).into(),
            leaves_room: true,
            summary,
            health: HealthReporter::new(router.health.clone(), scope.clone(), &planner),
            hold_deadline: Instant::now() + scope.time_left() / 2,
            deadline: scope.stop_at,
            scope: scope.clone(),
            router,
            planner,
            choice,
            budget,
            stop,
            open: None,
            held_events: VecDeque::new(),
            next_reason: None,
        }
    }

    /// Tries every candidate in turn. An error is what kept it from trying the rest.
    pub(crate) async fn try_all(&mut self, work: &mut impl Work) -> Result<(), RouteError> {
        let queue = self.queue_of(&self.choice.candidates);
        self.try_each(queue, work).await
    }

    /// Hangs up on the provider, and gives the call's summary. `stopped` is the cause if the caller's side ended it.
    pub(crate) fn end(&mut self, stopped: Option<String>) -> CallSummary {
        match self.open.take() {
            Some(open) => self.add_attempt(open.close(stopped)),
            None => self.summary.interruption = stopped.map(RouteError::Stopped),
        }
        self.health.flush(|_| true);
        std::mem::take(&mut self.summary)
    }

    pub(super) fn queue_of(&self, candidates: &[Candidate]) -> Fallbacks {
        let has_default_cap = self.planner.requirements.max_tokens.is_none();
        Fallbacks::new(candidates, has_default_cap, |target| self.planner.spare_keys(target))
    }

    pub(super) async fn try_each(&mut self, mut queue: Fallbacks, work: &mut impl Work) -> Result<(), RouteError> {
        while let Some(mut next) = queue.next() {
            let prepared = match self.prepare(&next, queue.has_another_target()).await {
                Ok(prepared) => prepared,
                Err(PrepareError::Skipped(reason)) => {
                    let is_about_the_key = matches!(reason, SkipReason::BeingProbed | SkipReason::ProviderFailed(_));
                    if !(is_about_the_key && queue.try_next_key(&mut next)) {
                        self.summary.skip(next.target, reason);
                    }
                    continue;
                }
                Err(PrepareError::Interrupted(error)) => return Err(error),
            };
            if next.again.is_none() {
                self.health.report(&next.target, Finding::Begun);
            }
            self.meter.set(&self.summary.attempts, Some(&prepared.attempt));
            let Some(attempt) = work.attempt(self, prepared, &mut queue).await else {
                self.health.report(&next.target, Finding::Answering);
                next.remember_quirks();
                break;
            };
            if !attempt.moves_on() {
                self.add_attempt(attempt);
                break;
            }
            queue.learn(next, &attempt);
            self.add_attempt(attempt);
            self.health.flush(|provider| !queue.may_return_to(provider));
        }
        Ok(())
    }

    pub(super) fn add_attempt(&mut self, mut attempt: Attempt) {
        if let Some(prompt) = &self.planner.prompt {
            prompt.remember(&attempt, &self.scope);
        }
        self.meter.allow_for_cache(&mut attempt);
        self.health.report(attempt.target(), attempt.finding());
        self.summary.attempts.push(attempt);
        self.meter.set(&self.summary.attempts, None);
    }
}
