//! Runs one task's skill to its end: saves its output, keeps its lease, and notices a cancel.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::sleep;
use tokio::{join, select};

use super::ended::TaskEnd;
use super::head::LEASE;
use super::log::{self, Entry};
use super::repository::Stored;
use super::updates::UpdateSender;
use super::{
    Call, Ending, Engine, Head, Outcome, Output, Reservation, Skill, Spending, State, Task, TaskError, Update,
};
use crate::access::Caller;
use crate::clock;
use crate::gateway::{StopReason, StopSignal};
use crate::message::{Metadata, ModelTurn};
use crate::origin::Origin;
use crate::scope::Scope;
use crate::store::StoreError;

/// With a store's round trip, this keeps a cancel under a second.
const CANCEL_POLL: Duration = Duration::from_millis(400);
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// A task this old is renewed for the first time, which also enters it in the status counts.
const FIRST_RENEWAL: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(4);

const OUT_OF_TIME: &str = "The task reached the function's time limit. Any text so far is kept.";
const SERVER_STOPPED: &str = "The server was stopped. Any text so far is kept.";

pub(super) struct Runner {
    pub engine: Engine,
    pub scope: Scope,
    pub origin: Origin,
    pub skill: Arc<dyn Skill>,
    /// The head's `runner`.
    pub id: String,
    pub stored: Stored,
}

impl Runner {
    pub(crate) async fn run(mut self, caller: Caller, mut task: Task, reservation: Reservation, updates: UpdateSender) {
        let _alive = self.engine.tasks.liveness.enter(&self.id);
        let input = std::mem::take(&mut task.input);
        // The messages of a tool loop hold the text of its earlier steps already.
        let answer_start = if input.messages.iter().any(ModelTurn::is_in) {
            task.text.len()
        } else {
            0
        };
        let mut call = Call {
            services: self.engine.services.clone(),
            scope: self.scope.nested(),
            caller,
            head: self.stored.head.clone(),
            input,
            earlier_turns: Vec::new(),
            earlier_result: task.result.clone(),
            output: Output::new(task, updates.clone()),
            origin: std::mem::take(&mut self.origin),
            reservation,
            stop: StopSignal::default(),
            watches_stop: false.into(),
            spending: Spending::default(),
        };
        let outcome = match self.engine.conversations.recall(&self.stored.head).await {
            Ok(turns) => {
                call.earlier_turns = turns;
                self.supervise(&call).await
            }
            Err(error) => Outcome::new(Ending::Failed(format!("The conversation could not be read: {error}"))),
        };
        let unused = async {
            call.services
                .ledger
                .give_back(&call.scope, call.take_hold().await)
                .await
        };
        let (saved, (), ()) = join!(
            self.save_end(&call, &outcome, answer_start),
            unused,
            call.scope.finished()
        );
        let is_overtaken = matches!(&saved, Ok(Some(stored)) if !stored.head.is_run_by(&self.id));
        let ended = match saved {
            Ok(Some(stored)) if stored.head.is_run_by(&self.id) => {
                let written = call.output.into_task();
                let mut input = call.input;
                input.extend(written.input);
                Ok(Task {
                    head: stored.head,
                    input,
                    ..written
                })
            }
            Ok(Some(stored)) => Box::pin(self.concede(stored, Entry::Result(outcome.metadata.clone()))).await,
            Ok(None) => Err(TaskError::NotFound),
            Err(error) => Err(error.into()),
        };
        let end = TaskEnd {
            head: &self.stored.head,
            ended: ended.as_ref(),
            is_overtaken,
            stop: call.stop.reason(),
        };
        end.report(&call.services.gateway, &self.scope, &call.spending);
        updates.send(Update::Last(ended.map(Box::new)));
    }

    /// Runs the skill beside the upkeep of its task. None of that upkeep ever holds up the skill.
    async fn supervise(&mut self, call: &Call) -> Outcome {
        let skill = self.skill.clone();
        let time_left = self.scope.time_left();
        let halt = call.services.gateway.halt.clone();
        let work = AssertUnwindSafe(skill.run(call))
            .catch_unwind()
            .map(|result| match result {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(error)) => Outcome::new(Ending::Failed(error.to_string())),
                Err(_) => Outcome::new(Ending::Failed("The skill failed on an internal error".into())),
            });
        let mut work = pin!(work);
        let (reason, cause) = select! {
            outcome = &mut work => return outcome,
            never = save_in_batches(call) => match never {},
            lost = self.hold_lease() => lost,
            () = sleep(time_left) => (StopReason::TimeLimit, OUT_OF_TIME.into()),
            () = halt.cancelled() => (StopReason::ServerStopped, SERVER_STOPPED.into()),
        };
        let metadata = if call.stop(reason) {
            work.await.metadata
        } else {
            Metadata::new()
        };
        Outcome {
            ending: Ending::Failed(cause),
            metadata,
        }
    }

    /// Returns when the task is no longer this runner's to work on, with the cause for its caller.
    async fn hold_lease(&mut self) -> (StopReason, String) {
        let tasks = &self.engine.tasks;
        let id = &self.id;
        let is_mine = |head: &Head| head.is_run_by(id) && head.state() == State::Working;
        let mut renew_at = clock::after(clock::now(), FIRST_RENEWAL);
        loop {
            sleep(CANCEL_POLL).await;
            let now = clock::now();
            let renewing = now >= renew_at;
            let seen = if renewing {
                let renew = |head: &mut Head| {
                    head.lease = Some(clock::after(now, LEASE));
                    is_mine(head)
                };
                Box::pin(tasks.modify(self.stored.clone(), renew)).await
            } else {
                tasks.peek(&self.stored.head.id).await
            };
            match seen {
                Ok(Some(stored)) if is_mine(&stored.head) => self.stored = stored,
                Ok(_) => return (StopReason::EndedElsewhere, "The task was ended from elsewhere".into()),
                Err(error) if self.stored.head.has_lapsed(clock::now()) => {
                    return (
                        StopReason::StoreUnreachable,
                        format!("The task could not be kept alive, as {error}"),
                    );
                }
                Err(_) => continue,
            }
            if renewing {
                renew_at = clock::after(now, RENEW_EVERY);
            }
        }
    }

    /// Stores the rest of the output, then the state that names it. Returns the head that won.
    async fn save_end(
        &self,
        call: &Call,
        outcome: &Outcome,
        answer_start: usize,
    ) -> Result<Option<Stored>, StoreError> {
        let tasks = &self.engine.tasks;
        let head = &self.stored.head;
        let (state, message) = outcome.ending.state();
        let (closing, unsaved, pieces, turn) = {
            let mut draft = call.output.draft();
            if let Ending::Replied(text) = &outcome.ending {
                draft.push(Entry::Reply(text.clone()));
            }
            draft.push(Entry::Result(outcome.metadata.clone()));
            // A paused task's log goes on, so nothing of it may sit in the head's closing.
            let closing = if state.is_terminal() {
                draft.journal.take_closing()
            } else {
                String::new()
            };
            let answer = draft.task.reply.as_deref().unwrap_or(&draft.task.text[answer_start..]);
            let turn = (state == State::Completed).then(|| self.engine.conversations.turn(head, &call.input, answer));
            (closing, draft.journal.unsaved(), draft.journal.pieces(), turn.flatten())
        };
        let events_so_far = head.events.len();
        let is_reply = matches!(outcome.ending, Ending::Replied(_));
        let waits_until = (state == State::InputRequired).then(|| clock::after(clock::now(), tasks.waiting_ttl));
        let end = |head: &mut Head| {
            let is_mine = head.is_run_by(&self.id) && head.state() == State::Working;
            // A cancel's state stands, but it could name only the text that was stored, and the caller was sent more.
            let was_cancelled = head.state() == State::Cancelled && head.events.len() == events_so_far + 1;
            if is_mine {
                match waits_until {
                    Some(until) => head.pause(message, clock::now(), until),
                    None => head.rest(state, message, clock::now(), tasks.ttl),
                }
            }
            head.log.pieces = pieces;
            head.log.closing = closing.clone();
            is_mine || (was_cancelled && !is_reply)
        };
        let save = || async {
            match waits_until {
                Some(until) => Box::pin(log::save_for_pause(&tasks.store, head, &unsaved, pieces, until)).await?,
                None => log::save(&tasks.store, head, &unsaved).await?,
            }
            tasks.modify(self.stored.clone(), end).await
        };
        // The first try may have been applied with its reply lost; the second then finds it.
        let save_twice = async {
            match save().await {
                Err(_) => Box::pin(save()).await,
                saved => saved,
            }
        };
        let (saved, ()) = join!(save_twice, self.engine.conversations.remember(turn.as_ref()));
        if !matches!(&saved, Ok(Some(stored)) if stored.head.is_run_by(&self.id)) {
            self.engine.conversations.forget(turn.as_ref()).await;
        }
        saved
    }

    /// Another writer ended the task first. Its state stands, but what the run cost is added if it is missing.
    async fn concede(&self, stored: Stored, report: Entry) -> Result<Task, TaskError> {
        let tasks = &self.engine.tasks;
        let line = report.line();
        let attach = |head: &mut Head| {
            let is_free = head.state().is_terminal() && head.log.closing.is_empty();
            head.log.closing.clone_from(&line);
            is_free && line.len() <= log::CLOSING_BYTES
        };
        let stored = tasks.modify(stored, attach).await?.ok_or(TaskError::NotFound)?;
        Ok(tasks.read(stored.head).await?.ok_or(TaskError::NotFound)?.0)
    }
}

async fn save_in_batches(call: &Call) -> Infallible {
    let head = &call.head;
    loop {
        sleep(SAVE_EVERY).await;
        let pieces = call.output.draft().journal.unsaved();
        match log::save(&call.services.store, head, &pieces).await {
            Ok(()) => call.output.draft().journal.mark_saved(pieces.len()),
            Err(error) => tracing::warn!(task_id = %head.id, %error, "output is not saved yet"),
        }
    }
}
