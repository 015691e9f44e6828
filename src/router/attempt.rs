//! One call to one target, while it is open and once it has ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::billing::{Bill, bill};
use super::choice::Candidate;

use super::{Chat, Router};
use crate::catalog::Quirks;
use crate::config::Connection;
use crate::ledger::{Latencies, Totals};
use crate::llm::{Adjustments, FinishReason, Request};
use crate::providers::{
    Blame, CallError, Cause, Destination, Fitted, ProviderCall, Timeouts, fit, write_calls_as_text,
};

/// How long a model that reasons may be silent, unless the config says.
const REASONING_WAIT: Duration = Duration::from_secs(5 * 60);

/// A call that is sized and paid for, ready to be made.
pub(super) struct Prepared {
    pub candidate: Candidate,
    pub quirks: Arc<Quirks>,
    pub connection: Connection,
    /// The budget that lowered the cap, if one did.
    pub lowered_by: Option<String>,
    pub timeouts: Timeouts,
    /// Whether the request's deadline has shortened that timeouts.
    pub is_hurried: bool,
}

pub(super) struct OpenAttempt {
    pub call: ProviderCall,
    pub candidate: Candidate,
    pub is_hurried: bool,
    /// Dropped once it is sent.
    fitted: Option<Fitted>,
    pub adjustments: Adjustments,
    shows_reasoning: bool,
    lowered_by: Option<String>,
    began: Instant,
    first_content: Option<Duration>,
}

pub(super) struct Attempt {
    pub candidate: Candidate,
    pub ended: Ended,
    pub status: Option<u16>,
    pub time: Duration,
    pub bill: Option<Bill>,
    pub finish_reason: Option<String>,
    pub stop_sequence: Option<String>,
    /// The wait for the first text or tool call, if any came. From then on the request is committed to this target.
    pub first_content: Option<Duration>,
    pub adjustments: Adjustments,
    /// The budget that lowered the cap, if one did.
    pub lowered_by: Option<String>,
    pub totals: Totals,
}

#[derive(Debug)]
pub(super) enum Ended {
    Whole(FinishReason),
    Failed(CallError),
    /// By the caller, the deadline or the answer's limit; not the provider's fault.
    Stopped(String),
}

impl OpenAttempt {
    pub(crate) fn new(prepared: Prepared, chat: &Chat) -> Self {
        let Prepared { candidate, quirks, connection, lowered_by, timeouts, is_hurried } = prepared;
        let target = &candidate.target;
        let mut adjustments = size_adjustments(&candidate, chat, lowered_by.as_deref());
        let destination = Destination {
            wire: connection.wire,
            model: target.model(),
            reasons: target.spec.reasoning,
            quirks: quirks.clone(),
            issuer: connection.issuer(target.model()),
            max_tokens: candidate.max_tokens,
        };
        let mut request = with_earlier_turns(chat, candidate.turns);
        if !target.spec.tools {
            write_calls_as_text(&mut request, &mut adjustments);
        }
        let fitted = fit(request, &destination);
        adjustments.extend(&fitted.adjustments);
        let call = ProviderCall::new(connection, &fitted, timeouts);
        Self {
            call,
            candidate,
            is_hurried,
            fitted: Some(fitted),
            adjustments,
            shows_reasoning: chat.options.shows_reasoning,
            lowered_by,
            began: Instant::now(),
            first_content: None,
        }
    }

    pub(crate) async fn send(&mut self, router: &Router) {
        if let Some(fitted) = self.fitted.take() {
            self.call.send(&router.client, &fitted).await;
        }
    }

    /// Reads until the model has begun to think or to write, or the end. Returns whether it is at work.
    pub(crate) async fn await_life(&mut self) -> bool {
        while !self.call.progress().has_begun && self.call.progress().ending.is_none() {
            self.call.read().await;
        }
        self.call.progress().ending.is_none()
    }

    /// Reads until the first text or tool call, or the end. Returns whether there was any.
    pub(crate) async fn await_content(&mut self) -> bool {
        while !self.has_output() && self.call.progress().ending.is_none() {
            self.call.read().await;
        }
        let has_content = self.has_output();
        self.first_content = has_content.then(|| self.began.elapsed());
        has_content
    }

    fn has_output(&self) -> bool {
        let progress = self.call.progress();
        // Reasoning that came together with a failure has not been shown yet, so another target can still answer.
        let is_thinking_aloud = self.shows_reasoning && progress.has_reasoning && progress.ending.is_none();
        progress.has_content || is_thinking_aloud
    }

    /// Hangs up. `stopped` is the cause if the caller's side ended the call, whatever the provider had said by then.
    pub(crate) fn close(self, stopped: Option<String>) -> Attempt {
        let ended = match (stopped, self.call.ending()) {
            (None, Some(Ok(reason))) => Ended::Whole(reason),
            (None, Some(Err(error))) => Ended::Failed(error),
            (stopped, _) => Ended::Stopped(stopped.unwrap_or_else(|| "the task was stopped".into())),
        };
        let time = self.began.elapsed();
        let progress = self.call.progress();
        let mut attempt = Attempt {
            bill: bill(progress, ended.cause(), &self.candidate, self.first_content.unwrap_or(time)),
            finish_reason: progress.finish_reason.clone(),
            stop_sequence: progress.stop_sequence.clone(),
            candidate: self.candidate,
            ended,
            status: self.call.status,
            time,
            first_content: self.first_content,
            adjustments: self.adjustments,
            lowered_by: self.lowered_by,
            totals: Totals::default(),
        };
        attempt.totals = attempt.count(time);
        attempt
    }
}

impl Ended {
    pub(crate) fn cause(&self) -> Option<Cause> {
        match self {
            Self::Failed(error) => Some(error.cause),
            Self::Whole(_) | Self::Stopped(_) => None,
        }
    }

    /// What went wrong, if anything did.
    pub(crate) fn message(&self) -> Option<&str> {
        match self {
            Self::Whole(_) => None,
            Self::Failed(error) => Some(&error.message),
            Self::Stopped(cause) => Some(cause),
        }
    }
}

impl Attempt {
    /// Whether another call may follow. A cap, a filter or a stop sequence that ended this one would do so again.
    pub(crate) fn moves_on(&self) -> bool {
        let is_final = |cause| matches!(cause, Cause::CapSpent | Cause::FilteredAnswer | Cause::StoppedAtOnce);
        self.first_content.is_none() && self.ended.cause().is_some_and(|cause| !is_final(cause))
    }

    pub(crate) fn count(&self, time: Duration) -> Totals {
        let usage = self.bill.map(|bill| bill.usage).unwrap_or_default();
        let price = self.candidate.target.spec.price.as_ref();
        // One caller's prompt must not mark a model down for all.
        let is_error = self.ended.cause().is_some_and(|cause| {
            let blames_the_target = !matches!(cause.blame(), Blame::Request | Blame::Ourselves);
            blames_the_target || matches!(cause, Cause::Empty | Cause::BadAnswer)
        });
        Totals {
            attempts: 1,
            errors: is_error.into(),
            stopped: matches!(self.ended, Ended::Stopped(_)).into(),
            saved: 0,
            requests: self.bill.is_some().into(),
            unpriced: (self.bill.is_some() && price.is_none()).into(),
            cost: price.map(|price| price.cost(&usage)).unwrap_or_default(),
            prompt_tokens: usage.prompt_tokens(),
            completion_tokens: usage.completion_tokens(),
            starts: self.first_content.is_some().into(),
            start_ms: self.first_content.unwrap_or_default().as_millis() as u64,
            latencies: if matches!(self.ended, Ended::Whole(_)) { Latencies::of(time) } else { Latencies::default() },
        }
    }
}

/// The request with the newest `turns` of its conversation after its system prompt.
fn with_earlier_turns(chat: &Chat, turns: usize) -> Request {
    let mut request = chat.request.clone();
    let earlier = chat.earlier_turns[chat.earlier_turns.len() - turns..].iter().flatten().cloned();
    let place = request.system_end();
    request.messages.splice(place..place, earlier);
    request
}

fn size_adjustments(candidate: &Candidate, chat: &Chat, lowered_by: Option<&str>) -> Adjustments {
    let mut adjustments = Adjustments::default();
    let cap = candidate.max_tokens;
    if let Some(budget) = lowered_by {
        adjustments.note("max_tokens", format!("lowered to {cap} to stay within {budget}"));
    } else if chat.request.sampling.max_tokens.is_some_and(|wanted| wanted > cap) {
        adjustments.note("max_tokens", format!("lowered to {cap} to fit the model's limits"));
    } else if chat.request.sampling.max_tokens.is_some_and(|wanted| wanted < cap) {
        adjustments.note("max_tokens", format!("raised to {cap}, the least that the model takes"));
    }
    let all = chat.earlier_turns.len();
    if candidate.turns < all {
        let dropped = all - candidate.turns;
        adjustments
            .note("context", format!("the oldest {dropped} of {all} earlier turns are left out, as they do not fit"));
    }
    adjustments
}

/// A timeout in the config is the operator's word. Without one, a model that reasons gets minutes.
/// Such a model's pings show that it is thinking, but a keep-alive may come from any proxy, and outweighs no such word.
pub(super) fn timeouts(candidate: &Candidate) -> Timeouts {
    let target = &candidate.target;
    let is_stated = target.provider.stated_timeout.is_some();
    let reasons = target.spec.reasoning;
    Timeouts {
        first_output: if reasons && !is_stated { REASONING_WAIT } else { target.provider.first_token_timeout() },
        trusts_keep_alives: reasons && !is_stated,
        trusts_pings: reasons || !is_stated,
    }
}
