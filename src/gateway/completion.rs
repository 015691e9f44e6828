//! A call that is under way, and the answer to which the router has committed.

use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::{CallContext, EndedCall, Gateway, StopReason, notes};
use crate::llm::{Event, Message, Reply};
use crate::router::{AnswerStart, CallSummary, RouteError, Routing};

/// The limit on an answer, at a model API and in a task alike.
pub(crate) const MAX_ANSWER_BYTES: usize = 8 << 20;
pub(crate) const ANSWER_TOO_LONG: &str = "The answer is longer than the limit of 8 MiB";

/// Dropping it hangs up on the provider, and the call is still settled and recorded.
pub(crate) struct Completion(Box<OpenCall>);

struct OpenCall {
    gateway: Arc<Gateway>,
    context: Arc<CallContext>,
    routing: Routing,
    _notes: DropGuard,
    stopped: Option<String>,
    rejection: Option<&'static str>,
    is_closed: bool,
}

impl Completion {
    pub(super) fn new(gateway: Arc<Gateway>, context: CallContext, routing: Routing) -> Self {
        let context = Arc::new(context);
        Self(Box::new(OpenCall {
            _notes: notes::keep(context.clone(), routing.meter.clone(), routing.budget.note.clone()),
            gateway,
            context,
            routing,
            stopped: None,
            rejection: None,
            is_closed: false,
        }))
    }

    pub(super) fn routing(&mut self) -> &mut Routing {
        &mut self.0.routing
    }

    pub(crate) fn answer_start(&self) -> AnswerStart {
        self.0.routing.answer_start()
    }

    /// `None` once the answer has ended in any way; [`Completion::finish`] then says which.
    pub(crate) async fn next(&mut self) -> Option<Event> {
        if self.0.stopped.is_some() {
            return None;
        }
        self.0.routing.next_event().await
    }

    /// The next event if it has been read already, so that events which came together can be passed on together.
    pub(crate) fn next_ready(&mut self) -> Option<Event> {
        self.0.routing.ready_event()
    }

    /// Reads the whole answer into memory.
    pub(crate) async fn read_turn(&mut self) -> Message {
        let mut reply = Reply::default();
        let mut bytes = 0;
        while let Some(event) = self.next().await {
            if let Event::Delta(_, text) = &event {
                bytes += text.len();
            }
            if bytes > MAX_ANSWER_BYTES {
                self.stop(ANSWER_TOO_LONG.into());
            }
            reply.push(&event);
        }
        reply.into_message()
    }

    /// Ends the answer for a reason of the caller's side, such as a limit on its length.
    pub(crate) fn stop(&mut self, cause: String) {
        self.0.stopped = Some(cause);
    }

    /// Has the call recorded as failed even if its answer ends properly.
    pub(crate) fn reject(&mut self, flaw: &'static str) {
        self.0.rejection = Some(flaw);
    }

    pub(crate) fn finish(mut self) -> Box<EndedCall> {
        let summary = self.0.routing.end(self.0.stopped.take());
        self.0.close(summary)
    }

    /// Ends a call that `error` kept from trying the rest of its targets.
    pub(super) fn interrupt(mut self, error: RouteError) -> Box<EndedCall> {
        let mut summary = self.0.routing.end(None);
        summary.interruption = Some(error);
        self.0.close(summary)
    }
}

impl OpenCall {
    fn close(&mut self, mut summary: CallSummary) -> Box<EndedCall> {
        self.is_closed = true;
        summary.rejection = self.rejection;
        self.routing.budget.settle(summary.usage());
        self.gateway.record(&self.context, summary)
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if !self.is_closed {
            let summary = self.routing.end(Some(StopReason::CallerLeft.label().into()));
            self.close(summary);
        }
    }
}
