//! Tries one request's targets until one gives text or a tool call.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, Ended, OpenAttempt, Prepared, timeouts};
use super::attempt_log::AttemptLog;
use super::choice::{Candidate, Choice, Ranking, Sizing, SkipReason};
use super::fallback::{Fallbacks, Try, ruled_out};
use super::health::{Finding, HealthReporter};
use super::holds::{BudgetHolds, Cover};
use super::planning::{Planner, Purpose};
use super::recorder::Recorder;
use super::{Chat, Completion, Finished, RouteContext, RouteError, RouteFailure, Router};
use crate::clock;
use crate::llm::Event;
use crate::providers::Cause;
use crate::scope::Scope;
use crate::store::StoreError;

/// Added to a probe's timeout for its report to be stored.
const PROBE_GRACE: Duration = Duration::from_secs(5);
/// How long a request waits for other calls to release their holds, and how often it looks.
const LONGEST_HOLD_WAIT: Duration = Duration::from_secs(30);
const FIRST_HOLD_POLL: Duration = Duration::from_millis(20);
const LONGEST_HOLD_POLL: Duration = Duration::from_millis(500);

/// One request on its way. When it is dropped it hangs up on its provider, and still settles.
pub(super) struct Routing {
    pub router: Router,
    pub planner: Planner,
    pub log: AttemptLog,
    pub health: HealthReporter,
    pub recorder: Recorder,
    holds: BudgetHolds,
    /// When the wait for others' holds ends, over all of the request's attempts.
    hold_deadline: Instant,
    deadline: Timestamp,
    pub stop: CancellationToken,
    pub open: Option<OpenAttempt>,
    /// What the caller has yet to see of an answer that a cascade held back. Its attempt is closed.
    pub held: VecDeque<Event>,
}

/// Why a call is not made.
enum Skip {
    Target(SkipReason),
    Store(StoreError),
    Stopped,
}

impl Router {
    /// Returns once a target has given text or a tool call, so that the caller can still choose a status.
    /// To end it early use the context's `stop`: dropping this future in the middle of a write could strand a hold.
    pub(crate) async fn chat(&self, context: RouteContext, chat: &Chat) -> Result<Completion, RouteFailure> {
        let RouteContext { caller, scope, stop, hold } = context;
        let holds = BudgetHolds::new(self.ledger.clone(), scope.clone(), &caller, hold);
        let mut recorder = self.recorder(&scope, &caller, chat.options.name.as_deref());
        chat.request.check().map_err(|error| recorder.failed(error.into()))?;
        let planner = self.planner(&caller, chat, Purpose::Call).await.map_err(|error| recorder.failed(error))?;
        let choice = planner.choose(holds.ceiling());
        let mut routing = Routing::new(self.clone(), planner, &choice, holds, recorder, scope, stop);
        let committed = match routing.planner.selection.ranking == Ranking::Cascade {
            // What is rare is boxed, or its size would be copied with the future of every call.
            true => Box::pin(routing.cascade(choice, chat)).await,
            false => routing.commit(routing.fallbacks(&choice.candidates, chat), chat).await,
        };
        match committed {
            Ok(()) if routing.open.is_some() || !routing.held.is_empty() => Ok(Completion::new(routing)),
            outcome => Err(routing.failure(outcome.err())),
        }
    }
}

impl Routing {
    pub(crate) fn new(
        router: Router,
        planner: Planner,
        choice: &Choice,
        holds: BudgetHolds,
        recorder: Recorder,
        scope: Scope,
        stop: CancellationToken,
    ) -> Box<Self> {
        Box::new(Self {
            log: AttemptLog::new(&planner, choice, planner.ceiling(holds.spent(), holds.ceiling())),
            hold_deadline: Instant::now() + LONGEST_HOLD_WAIT.min(scope.time_left() / 2),
            deadline: scope.stop_at,
            health: HealthReporter::new(router.health.clone(), scope, planner.settings.clone(), planner.health.clone()),
            planner,
            recorder,
            holds,
            stop,
            open: None,
            held: VecDeque::new(),
            router,
        })
    }

    /// Why no target answered. `interruption` is what kept the next one from being tried, if anything did.
    pub(crate) fn failure(&mut self, interruption: Option<RouteError>) -> RouteFailure {
        // The record gets the interruption before that is joined to the providers' words, which may quote the prompt.
        if let Some(error) = interruption {
            return self.log.cut_short_by(self.recorder.failed(error));
        }
        let RouteFailure { error, account } = self.log.failure();
        RouteFailure { error: self.recorder.failed(error), account }
    }

    pub(crate) fn fallbacks(&self, candidates: &[Candidate], chat: &Chat) -> Fallbacks {
        let has_default_cap = chat.request.sampling.max_tokens.is_none();
        Fallbacks::new(candidates, has_default_cap)
    }

    /// Leaves the attempt that gave content open, if any did.
    pub(crate) async fn commit(&mut self, mut fallbacks: Fallbacks, chat: &Chat) -> Result<(), RouteError> {
        while let Some((next, prepared)) = self.begin_next(&mut fallbacks).await? {
            self.open = Some(OpenAttempt::new(prepared, chat));
            if self.stop.clone().run_until_cancelled(pin!(self.await_content(next.needs_probe))).await == Some(true) {
                self.health.report(&next.target, Finding::Answering);
                next.remember_quirks();
                return Ok(());
            }
            self.close_attempt(None);
            if !self.moves_on(next, &mut fallbacks) {
                break;
            }
        }
        Ok(())
    }

    /// The next call that can be made, with its worst case held.
    pub(crate) async fn begin_next(
        &mut self,
        fallbacks: &mut Fallbacks,
    ) -> Result<Option<(Try, Prepared)>, RouteError> {
        while let Some(next) = fallbacks.next() {
            let prepared = match self.prepare(&next, fallbacks.has_another_target()).await {
                Ok(prepared) => prepared,
                Err(Skip::Target(skip_reason)) => {
                    self.recorder.skipped(&skip_reason);
                    self.log.skip(&next.target, skip_reason);
                    continue;
                }
                Err(Skip::Store(error)) => return Err(error.into()),
                Err(Skip::Stopped) => return Err(RouteError::Stopped("the task was stopped".into())),
            };
            self.log.begin(&next.target, next.again);
            if next.again.is_none() {
                self.health.report(&next.target, Finding::Begun);
            }
            return Ok(Some((next, prepared)));
        }
        Ok(None)
    }

    /// Whether another call may follow `tried`, which has just ended.
    pub(crate) fn moves_on(&mut self, tried: Try, fallbacks: &mut Fallbacks) -> bool {
        match self.log.attempts().last().filter(|attempt| attempt.moves_on()) {
            Some(attempt) => fallbacks.learn(tried, attempt),
            None => return false,
        }
        self.health.flush(|provider| !fallbacks.may_return_to(provider));
        true
    }

    async fn await_content(&mut self, is_probe: bool) -> bool {
        let Some(open) = &mut self.open else {
            return false;
        };
        open.send(&self.router).await;
        self.health.report_quotas(&open.candidate.target, &open.call.quotas);
        // Minutes of thinking must not keep every other call away from a target that is back.
        if is_probe && open.await_life().await {
            self.health.report(&open.candidate.target, Finding::Answering);
        }
        open.await_content().await
    }

    /// Checks a call against what the attempts before it have shown and spent, and holds its worst case.
    async fn prepare(&mut self, next: &Try, has_fallback: bool) -> Result<Prepared, Skip> {
        if let Some(skip_reason) = ruled_out(next, self.log.attempts()) {
            return Err(skip_reason.into());
        }
        self.pause(next.wait).await?;
        let connection = self
            .planner
            .settings
            .connections
            .of(&next.target.provider)
            .map_err(|missing| SkipReason::NotSetUp(missing.into()))?
            .clone();
        let (candidate, lowered_by) = self.size_and_hold(next).await?;
        let mut timeouts = timeouts(&candidate);
        // Half of the time that is left is kept for the next target, where a silent one would use it all.
        let time_left = clock::between(clock::now(), self.deadline);
        let is_hurried = has_fallback && timeouts.trusts_keep_alives && time_left / 2 < timeouts.first_output;
        if is_hurried {
            timeouts.first_output = time_left / 2;
        }
        if next.needs_probe {
            let until = clock::after(clock::now(), timeouts.first_output + PROBE_GRACE);
            // A claim that cannot be stored is not won, and other targets may still answer.
            if !Box::pin(self.health.claim_probe(&next.target, until)).await.unwrap_or(false) {
                return Err(SkipReason::BeingProbed.into());
            }
        }
        Ok(Prepared { candidate, quirks: next.quirks.clone(), connection, lowered_by, timeouts, is_hurried })
    }

    /// Only what the key has spent makes the call smaller. For what other calls hold, it waits.
    /// Beside the call it returns the name of the budget that lowered its cap, if one did.
    async fn size_and_hold(&mut self, next: &Try) -> Result<(Candidate, Option<String>), Skip> {
        let mut poll = FIRST_HOLD_POLL;
        loop {
            let ceiling = self.planner.ceiling(self.holds.spent(), self.holds.ceiling());
            let sizing =
                Sizing { target: &next.target, quirks: &next.quirks, requirements: &self.planner.requirements };
            let mut candidate = sizing.candidate(next.most_turns, ceiling.as_ref())?;
            let wanted_cap = sizing.cap_for(candidate.size).min(next.most_tokens);
            let lowered_by = ceiling.filter(|_| candidate.max_tokens < wanted_cap).map(|ceiling| ceiling.source);
            candidate.max_tokens = candidate.max_tokens.min(wanted_cap);
            let most = candidate.worst_case().unwrap_or_default();
            match self.holds.cover(most).await.map_err(Skip::Store)? {
                Cover::Covered => return Ok((candidate, lowered_by)),
                Cover::TooDear => self.pause(Duration::ZERO).await?,
                Cover::HeldByOthers(held) if Instant::now() >= self.hold_deadline => {
                    let budget = self.holds.ceiling().map(|ceiling| ceiling.source).unwrap_or_default();
                    return Err(SkipReason::Held { most, held, budget }.into());
                }
                Cover::HeldByOthers(_) => {
                    self.pause(poll.mul_f64(0.5 + fastrand::f64())).await?;
                    poll = (poll * 2).min(LONGEST_HOLD_POLL);
                }
            }
        }
    }

    async fn pause(&mut self, time: Duration) -> Result<(), Skip> {
        if !time.is_zero() {
            self.stop.run_until_cancelled(sleep(time)).await;
        }
        if self.stop.is_cancelled() { Err(Skip::Stopped) } else { Ok(()) }
    }

    pub(crate) fn close_attempt(&mut self, stopped: Option<String>) {
        let Some(open) = self.open.take() else {
            return;
        };
        let was_hurried = open.is_hurried;
        self.record(open.close(stopped), was_hurried);
    }

    /// Charges an attempt, and reports how it went.
    pub(crate) fn record(&mut self, attempt: Attempt, was_hurried: bool) {
        let target = &attempt.candidate.target;
        self.health.report(target, finding(&attempt, was_hurried));
        self.holds.charge(&target.name, &attempt.totals);
        self.recorder.attempted(&attempt);
        self.log.end(attempt);
    }

    pub(crate) fn finish(&mut self, stopped: Option<String>) -> Result<Finished, RouteFailure> {
        if let Some(cause) = stopped.clone().filter(|_| self.open.is_none()) {
            self.recorder.stopped(&cause);
            self.log.stop_held_answer(cause);
        }
        self.close_attempt(stopped);
        let finished = self.log.finished().ok_or_else(|| self.log.failure())?;
        if let Some((answer, saving)) = self.log.attempts().last().zip(finished.account.saving.as_ref()) {
            self.holds.compare(&answer.candidate.target.name, saving);
        }
        Ok(finished)
    }
}

impl Drop for Routing {
    fn drop(&mut self) {
        self.close_attempt(Some("the caller left".into()));
        self.health.flush(|_| true);
    }
}

impl From<SkipReason> for Skip {
    fn from(skip_reason: SkipReason) -> Self {
        Self::Target(skip_reason)
    }
}

fn finding(attempt: &Attempt, was_hurried: bool) -> Finding {
    match &attempt.ended {
        Ended::Whole(_) => Finding::Answered,
        // It was our own deadline that left the model too little time.
        Ended::Failed(error) if was_hurried && error.cause == Cause::TimedOut => Finding::Abandoned,
        Ended::Failed(error) => Finding::Failed(error.cause),
        Ended::Stopped(_) => Finding::Abandoned,
    }
}
