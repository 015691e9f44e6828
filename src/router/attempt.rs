//! One call to one target: its text, its effect on health, and what it is charged.

use std::time::{Duration, Instant};

use super::choice::{BYTES_PER_TOKEN, Candidate};
use super::health::{Health, Signal, Source};
use super::planning::Planner;
use super::{Ask, Router, Sink};
use crate::clock;
use crate::ledger::{Latencies, Totals};
use crate::providers::{Endpoint, Failure, FailureKind, Prompt, Reading, Usage};

/// The tokens that a reasoning model is taken to spend in each second before its text.
const THOUGHT_PER_SECOND: u64 = 50;

#[derive(Debug)]
pub(super) enum Ended {
    Whole,
    Failed(Failure),
    /// By the caller, the deadline or the answer's limit; not the provider's fault.
    Stopped(String),
}

pub(super) struct Attempt {
    pub candidate: Candidate,
    pub ended: Ended,
    /// `None` when the provider did no work to bill.
    pub usage: Option<Usage>,
    pub is_estimate: bool,
    pub finish_reason: Option<String>,
    /// The wait for text, if any came. From then on the task is committed to this target.
    pub first_text: Option<Duration>,
    pub totals: Totals,
}

impl Router {
    pub(super) async fn attempt(
        &self,
        planner: &Planner,
        candidate: Candidate,
        endpoint: Endpoint,
        probe: Option<String>,
        ask: Ask<'_>,
        sink: Sink<'_>,
    ) -> Attempt {
        let target = &candidate.target;
        let source =
            Source { model: target.model().into(), key_print: target.provider.key_print(&planner.current.vars), probe };
        let signal = |signal| self.signal(planner, &target.provider.id, signal, &source, sink);
        let earlier = ask.earlier_turns[ask.earlier_turns.len() - candidate.turns..].iter().flatten();
        let messages: Vec<_> = earlier.chain(ask.messages).collect();
        let prompt = Prompt {
            model: target.model(),
            messages: &messages,
            max_tokens: candidate.max_tokens,
            temperature: ask.options.temperature.filter(|_| target.spec.temperature != Some(false)),
            json_mode: planner.demand.needs.json_mode,
        };
        let (began, mut first_text, mut answer) = (Instant::now(), None, None);
        let stream = async {
            let answer = answer.insert(self.client.open(endpoint, prompt).await);
            answer.quota.map(Signal::Quota).into_iter().for_each(&signal);
            loop {
                let text = match answer.next().await {
                    Ok(Some(text)) => text,
                    Ok(None) => return Ended::Whole,
                    Err(failure) => return Ended::Failed(failure),
                };
                // A long answer must not keep a breaker half open.
                if first_text.is_none() && source.probe.is_some() {
                    signal(Signal::Answered);
                }
                first_text.get_or_insert_with(|| began.elapsed());
                if let Err(cause) = (sink.text)(text) {
                    return Ended::Stopped(cause);
                }
            }
        };
        let ended = sink
            .stop
            .run_until_cancelled(stream)
            .await
            .unwrap_or_else(|| Ended::Stopped("the task was stopped".into()));
        let reading = answer.map(|answer| answer.reading().clone()).unwrap_or_default();
        signal(match &ended {
            Ended::Whole => Signal::Answered,
            Ended::Failed(failure) => Signal::Failed(failure.kind),
            Ended::Stopped(_) => Signal::Abandoned,
        });
        let usage = billed(&reading, &ended, &candidate, first_text.unwrap_or(began.elapsed()));
        let is_estimate = usage.is_some() && !reading.usage_is_final;
        let (finish_reason, totals) = (reading.finish_reason, Totals::default());
        let attempt = Attempt { candidate, ended, usage, is_estimate, finish_reason, first_text, totals };
        Attempt { totals: attempt.count(began.elapsed()), ..attempt }
    }

    /// Reports `signal` unless it would change nothing in the health that this request saw.
    fn signal(&self, planner: &Planner, provider: &str, signal: Signal, source: &Source, sink: Sink<'_>) {
        let well = Health::default();
        let seen = planner.health.get(provider).unwrap_or(&well);
        let mut changed = seen.clone();
        changed.apply(signal, source, clock::now());
        if changed != *seen || source.probe.is_some() {
            let (board, provider, source) = (self.health.clone(), provider.to_owned(), source.clone());
            sink.scope.spawn(async move { board.report(&provider, signal, &source).await });
        }
    }
}

/// The provider's own count, or else an estimate for a call that produced something or that waypost hung up on.
/// An estimate stays within the bounds that the budget was checked with.
fn billed(reading: &Reading, ended: &Ended, candidate: &Candidate, silence: Duration) -> Option<Usage> {
    if reading.usage_is_final {
        return reading.usage;
    }
    let was_refused =
        matches!(ended, Ended::Failed(failure) if !matches!(failure.kind, FailureKind::TimedOut | FailureKind::Empty));
    if was_refused && reading.produced == 0 {
        return None;
    }
    let mut usage = reading
        .usage
        .filter(|usage| usage.prompt_tokens() > 0)
        .unwrap_or(Usage { input: candidate.size.tokens, ..Usage::default() });
    let thought = if candidate.target.spec.reasoning { silence.as_secs() * THOUGHT_PER_SECOND } else { 0 };
    let guess = reading.produced.div_ceil(BYTES_PER_TOKEN).max(thought).min(candidate.max_tokens);
    usage.output = usage.output.max(guess.saturating_sub(usage.reasoning));
    Some(usage)
}

impl Attempt {
    /// Whether another target may be tried: this one failed before the caller saw any text.
    pub fn moves_on(&self) -> bool {
        self.first_text.is_none() && matches!(self.ended, Ended::Failed(_))
    }

    fn count(&self, time: Duration) -> Totals {
        let (usage, price) = (self.usage.unwrap_or_default(), self.candidate.target.spec.price.as_ref());
        // One caller's prompt must not mark a model down for all.
        let is_error = match &self.ended {
            Ended::Failed(failure) => !matches!(failure.kind, FailureKind::ContextTooLong | FailureKind::BadRequest),
            Ended::Whole | Ended::Stopped(_) => false,
        };
        Totals {
            attempts: 1,
            errors: is_error.into(),
            requests: self.usage.is_some().into(),
            unpriced: (self.usage.is_some() && price.is_none()).into(),
            cost: price.map(|price| price.cost(&usage)).unwrap_or_default(),
            prompt_tokens: usage.prompt_tokens(),
            completion_tokens: usage.completion_tokens(),
            starts: self.first_text.is_some().into(),
            start_ms: self.first_text.unwrap_or_default().as_millis() as u64,
            latencies: if matches!(self.ended, Ended::Whole) { Latencies::of(time) } else { Latencies::default() },
        }
    }
}
