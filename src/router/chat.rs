//! A chat at one target: fitting the request, waiting for its first output, and reading the rest.

use std::pin::pin;

use super::attempt::{Attempt, Ended};
use super::billing::bill;
use super::choice::{Ranking, Requirements, check_file};
use super::fallback::Fallbacks;
use super::health::Finding;
use super::prepare::Prepared;
use super::{RouteError, RouteOptions, Routing, Work};

use crate::catalog::{Model, Quirks};
use crate::llm::{Adjustments, Content, Event, Extra, Message, Request, Reuse, Usage};
use crate::providers::{Destination, Fitted, ProviderCall, fit, write_calls_as_text};

#[derive(Clone, Debug)]
pub(crate) struct Chat {
    pub request: Request,
    /// The conversation before the request, oldest first. Unlike the request's own messages, these may be left out.
    pub earlier_turns: Vec<Vec<Message>>,
    pub options: RouteOptions,
}

/// What is known of an answer before its end.
#[derive(Debug, Default)]
pub(crate) struct AnswerStart {
    pub target: String,
    pub adjustments: Adjustments,
    /// Zeros, unless the provider counts the prompt at the start.
    pub usage: Usage,
}

/// An attempt whose connection to its provider is open.
pub(super) struct OpenAttempt {
    pub attempt: Attempt,
    pub call: ProviderCall,
}

impl Work for &Chat {
    fn options(&self) -> &RouteOptions {
        &self.options
    }

    fn chat(&self) -> Option<&Chat> {
        Some(self)
    }

    fn requirements(&self) -> Result<Requirements, RouteError> {
        self.request.check()?;
        Ok(Requirements::of(self))
    }

    async fn attempt(&mut self, routing: &mut Routing, prepared: Prepared, _: &mut Fallbacks) -> Option<Attempt> {
        let is_probe = prepared.is_probe;
        let (open, fitted) = OpenAttempt::new(prepared, self, routing.summary.reuse);
        routing.open = Some(open);
        let stop = routing.stop.clone();
        let has_content = {
            let first_content = pin!(routing.await_content(fitted, is_probe, self.options.shows_reasoning));
            stop.run_until_cancelled(first_content).await == Some(true)
        };
        if has_content {
            return None;
        }
        routing.open.take().map(|open| open.close(None))
    }
}

impl Routing {
    /// Tries targets until one has given text or a tool call. Returns whether one has.
    pub(crate) async fn begin_answer(&mut self, mut chat: &Chat) -> Result<bool, RouteError> {
        if self.choice.ranking == Ranking::Cascade {
            // Boxed, because a cascade's future is large and rarely needed.
            Box::pin(self.cascade(chat)).await?;
        } else {
            self.try_all(&mut chat).await?;
        }
        if self.has_shared_cap() {
            Box::pin(self.retry_with_larger_cap(chat)).await?;
        }
        let answering = match &self.open {
            Some(open) => Some(&open.attempt),
            None if self.held_events.is_empty() => None,
            None => self.summary.deciding_attempt(),
        };
        if let Some(attempt) = answering {
            self.pin_session(chat, attempt.target());
        }
        Ok(answering.is_some())
    }

    pub(crate) fn answer_start(&self) -> AnswerStart {
        let (attempt, usage) = match (&self.open, self.summary.deciding_attempt()) {
            (Some(open), _) => (&open.attempt, open.call.progress().usage.unwrap_or_default()),
            (None, Some(held_back)) => (held_back, held_back.usage()),
            (None, None) => return AnswerStart::default(),
        };
        AnswerStart {
            target: attempt.target().name.to_string(),
            adjustments: self.summary.adjustments_of(attempt),
            usage,
        }
    }

    /// `None` once the answer has ended in any way.
    pub(crate) async fn next_event(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.ready_event() {
                return Some(event);
            }
            let call = &mut self.open.as_mut()?.call;
            if call.progress().ending.is_some() {
                call.drain().await;
                return None;
            }
            self.stop.run_until_cancelled(call.read()).await?;
            self.meter.see(call.progress());
        }
    }

    /// The next event if it has been read already, so that events which came together can be passed on together.
    pub(crate) fn ready_event(&mut self) -> Option<Event> {
        self.held_events
            .pop_front()
            .or_else(|| self.open.as_mut()?.call.next_event())
    }

    /// Sends the open attempt, and reads until its first text or tool call, or its end. Returns whether there was any.
    async fn await_content(&mut self, fitted: Fitted, is_probe: bool, shows_reasoning: bool) -> bool {
        let Some(OpenAttempt { attempt, call }) = &mut self.open else {
            return false;
        };
        call.send(&self.router.client, &fitted).await;
        drop(fitted);
        self.health.report_quotas(attempt.target(), &call.quotas);
        // Minutes of thinking must not keep every other call away from a target that is back.
        if is_probe {
            while !call.progress().has_begun && call.progress().ending.is_none() {
                call.read().await;
            }
            if call.progress().ending.is_none() {
                self.health.report(attempt.target(), Finding::Answering);
            }
        }
        loop {
            let progress = call.progress();
            self.meter.see(progress);
            // Reasoning that came together with a failure has not been shown yet, so another target can still answer.
            let is_thinking_aloud = shows_reasoning && progress.has_reasoning && progress.ending.is_none();
            if progress.has_content || is_thinking_aloud {
                attempt.first_content = Some(attempt.began.elapsed());
                return true;
            }
            if progress.ending.is_some() {
                return false;
            }
            call.read().await;
        }
    }
}

impl OpenAttempt {
    /// Returns it with the request that it has yet to send.
    fn new(prepared: Prepared, chat: &Chat, reuse: Reuse) -> (Self, Fitted) {
        let Prepared {
            mut attempt,
            quirks,
            connection,
            timeouts,
            ..
        } = prepared;
        let mut adjustments = size_adjustments(&attempt, chat);
        let target = attempt.target();
        let destination = Destination {
            wire: connection.wire,
            model: target.model(),
            reasons: target.spec.reasoning,
            quirks,
            issuer: connection.issuer(target.model()),
            max_tokens: attempt.candidate.max_tokens,
            hosted: &attempt.candidate.hosted.plan,
            reuse,
            session: chat.options.session.as_ref().map(|session| &session.id),
        };
        let mut request = with_earlier_turns(chat, attempt.candidate.turns);
        if !target.spec.tools {
            write_calls_as_text(&mut request, &mut adjustments);
        }
        leave_out_unreadable_files(&mut request, &target.spec, &destination.quirks, &mut adjustments);
        let fitted = fit(request, &destination);
        adjustments.extend(&fitted.adjustments);
        attempt.adjustments = adjustments;
        let call = ProviderCall::new(connection, &fitted, timeouts);
        (Self { attempt, call }, fitted)
    }

    /// Hangs up. `stopped` is the cause if the caller's side ended the call, whatever the provider had said by then.
    pub(super) fn close(self, stopped: Option<String>) -> Attempt {
        let Self { mut attempt, call } = self;
        match (stopped, call.ending()) {
            (Some(cause), _) => attempt.ended = Ended::Stopped(cause),
            (None, Some(Ok(reason))) => attempt.ended = Ended::Whole(reason),
            (None, Some(Err(error))) => attempt.ended = Ended::Failed(error),
            (None, None) => {}
        }
        let progress = call.progress();
        attempt.duration = attempt.began.elapsed();
        let silence = attempt.first_content.unwrap_or(attempt.duration);
        attempt.bill = bill(progress, attempt.cause(), &attempt.candidate, silence);
        attempt.status = call.status;
        attempt.finish_reason.clone_from(&progress.finish_reason);
        attempt.stop_sequence.clone_from(&progress.stop_sequence);
        attempt.hosted.clone_from(&progress.hosted);
        attempt.own_fields.clone_from(&progress.own_fields);
        attempt
    }
}

/// The request with the newest `turns` of its conversation after its system prompt.
fn with_earlier_turns(chat: &Chat, turns: usize) -> Request {
    let mut request = chat.request.clone();
    let earlier = chat.earlier_turns[chat.earlier_turns.len() - turns..]
        .iter()
        .flatten()
        .cloned();
    let place = request.system_end();
    request.messages.splice(place..place, earlier);
    request
}

/// These are all in old turns, since a target that cannot read a file of the newest turn is not called.
fn leave_out_unreadable_files(request: &mut Request, spec: &Model, quirks: &Quirks, adjustments: &mut Adjustments) {
    let mut leave_out = |content: &mut Content| {
        let Content::File(file) = content else {
            return false;
        };
        let Err(reason) = check_file(file, spec, quirks) else {
            return false;
        };
        adjustments.note(
            "messages",
            format!("a file in an earlier turn is left out for this model, as {reason}"),
        );
        *content = Content::Text(format!("(A file of type {} is left out here.)", file.media_type).into());
        true
    };
    for block in request.blocks_mut() {
        if let Content::ToolResult(result) = &mut block.content {
            for content in &mut result.content {
                leave_out(content);
            }
        } else if leave_out(&mut block.content) {
            block.extra = Extra::default();
        }
    }
}

fn size_adjustments(attempt: &Attempt, chat: &Chat) -> Adjustments {
    let mut adjustments = Adjustments::default();
    let cap = attempt.candidate.max_tokens;
    let wanted = chat.request.sampling.max_tokens.unwrap_or(cap);
    if let Some(budget) = &attempt.lowered_by {
        adjustments.note("max_tokens", budget.lowered(cap));
    } else if wanted > cap {
        adjustments.note("max_tokens", format!("lowered to {cap} to fit the model's limits"));
    } else if wanted < cap {
        adjustments.note("max_tokens", format!("raised to {cap}, the least that the model takes"));
    }
    let all = chat.earlier_turns.len();
    let dropped = all - attempt.candidate.turns;
    if dropped > 0 {
        let change = format!("the oldest {dropped} of {all} earlier turns are left out, as they do not fit");
        adjustments.note("context", change);
    }
    adjustments
}
