//! What a cascade adds to the log. The released trace cannot gain events, so its steps are fallbacks with reasons.

use super::AttemptLog;
use crate::providers::{CallError, Cause};
use crate::router::attempt::Ended;
use crate::router::report::Event;

impl AttemptLog {
    /// The last attempt ended properly, but failed a check.
    pub(crate) fn pass_over(&mut self, reason: String) {
        if let Some(target) = self.attempts.last().map(|last| last.candidate.target.clone()) {
            self.step(Event::FallbackNeeded, &target, Some(reason));
        }
    }

    /// The last attempt failed. The caller saw none of it, so it interrupted nothing.
    pub(crate) fn move_on(&mut self) {
        if let Some(step) = self.trace.last_mut().filter(|step| step.event == Event::Interrupted) {
            step.event = Event::FallbackNeeded;
        }
        if let Some(last) = self.attempts.last_mut() {
            last.first_content = None;
        }
    }

    pub(crate) fn announce(&mut self, reason: &'static str) {
        self.next_reason = Some(reason);
    }

    /// The next call is to a stronger model, after a failed check.
    pub(crate) fn climb(&mut self) {
        self.next_reason = None;
        self.conclude("a cheaper model's answer failed a check");
    }

    pub(crate) fn conclude(&mut self, why: &'static str) {
        self.conclusion = Some(why);
    }

    /// Makes the attempt at `place` the last, which is the one that the report describes.
    pub(crate) fn settle_on(&mut self, place: usize) {
        if place + 1 < self.attempts.len() {
            self.attempts[place..].rotate_left(1);
            let target = self.attempts[self.attempts.len() - 1].candidate.target.clone();
            self.step(Event::FallbackSelected, &target, Some("its earlier answer is given, with no new call".into()));
        }
    }

    /// Fails the last attempt if it ended properly, as its answer cannot be given. Returns whether it did.
    pub(crate) fn reject_last_answer(&mut self) -> bool {
        let Some(last) = self.attempts.last_mut().filter(|last| matches!(last.ended, Ended::Whole(_))) else {
            return false;
        };
        last.ended = Ended::Failed(CallError::new(Cause::BadAnswer, "its tool call is malformed"));
        last.first_content = None;
        true
    }

    /// The caller's side ended an answer that had been held back.
    pub(crate) fn stop_held_answer(&mut self, cause: String) {
        if let Some(mut last) = self.attempts.pop() {
            last.ended = Ended::Stopped(cause);
            self.end(last);
        }
    }
}
