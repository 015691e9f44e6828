//! An answer to which the router has committed.

use super::attempt::Attempt;
use super::routing::Routing;
use super::{Account, RouteFailure};
use crate::llm::{Adjustments, Event, FinishReason, Usage};

/// Dropping it hangs up on the provider, and still settles the cost.
pub(crate) struct Completion {
    routing: Box<Routing>,
    stopped: Option<String>,
    flaw: Option<&'static str>,
}

#[derive(Debug, Default)]
pub(crate) struct Opening {
    pub target: String,
    pub adjustments: Adjustments,
    /// Zeros, unless the provider counts the prompt at the start.
    pub usage: Usage,
}

/// An answer that ended properly.
#[derive(Debug)]
pub(crate) struct Finished {
    pub reason: FinishReason,
    /// Words for a person, if the answer is not all that the model had to say.
    pub notice: Option<String>,
    pub account: Account,
}

impl Opening {
    fn of_held_answer(attempt: &Attempt) -> Self {
        Self {
            target: attempt.candidate.target.name.to_string(),
            adjustments: attempt.adjustments.clone(),
            usage: attempt.bill.map(|bill| bill.usage).unwrap_or_default(),
        }
    }
}

impl Completion {
    pub(super) fn new(routing: Box<Routing>) -> Self {
        Self { routing, stopped: None, flaw: None }
    }

    /// `None` once the answer has ended in any way; [`Completion::finish`] then says which.
    pub(crate) async fn next(&mut self) -> Option<Event> {
        let routing = &mut *self.routing;
        if let Some(event) = routing.held.pop_front().filter(|_| self.stopped.is_none()) {
            return Some(event);
        }
        let call = &mut routing.open.as_mut().filter(|_| self.stopped.is_none())?.call;
        loop {
            if let Some(event) = call.next_event() {
                return Some(event);
            }
            if call.progress().ending.is_some() {
                call.drain().await;
                return None;
            }
            routing.stop.run_until_cancelled(call.read()).await?;
        }
    }

    /// The next event if it has been read already, so that events which came together can be passed on together.
    pub(crate) fn next_ready(&mut self) -> Option<Event> {
        self.routing.held.pop_front().or_else(|| self.routing.open.as_mut()?.call.next_event())
    }

    /// What is known of the answer before its end.
    pub(crate) fn opening(&self) -> Opening {
        let Some(open) = &self.routing.open else {
            return self.routing.log.attempts().last().map(Opening::of_held_answer).unwrap_or_default();
        };
        Opening {
            target: open.candidate.target.name.to_string(),
            adjustments: self.routing.log.with_own_adjustments(&open.adjustments),
            usage: open.call.progress().usage.unwrap_or_default(),
        }
    }

    /// Ends the answer for a reason of the caller's side, such as a limit on its length.
    pub(crate) fn stop(&mut self, cause: String) {
        self.stopped = Some(cause);
    }

    /// Has the call recorded as failed even if its answer ends properly.
    pub(crate) fn reject(&mut self, flaw: &'static str) {
        self.flaw = Some(flaw);
    }

    pub(crate) fn finish(mut self) -> Result<Finished, RouteFailure> {
        let finished = self.routing.finish(self.stopped)?;
        if let Some(flaw) = self.flaw {
            self.routing.recorder.rejected(flaw);
        }
        Ok(finished)
    }
}
