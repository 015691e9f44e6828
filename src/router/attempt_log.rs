//! Follows a request's attempts, and writes its report from them.

mod cascade;

use std::time::{Duration, Instant};

use super::attempt::{Attempt, Ended};
use super::choice::{Ceiling, Choice, Ranking, SkipReason, Skipped, strongest};
use super::planning::Planner;
use super::report::{Basis, Cost, Currency, Event, Report, Step, Tokens, Verdict};
use super::{Finished, RouteError, RouteFailure, Saving};
use crate::clock;
use crate::config::Target;
use crate::llm::{Adjustments, FinishReason, Usage};
use crate::money::Usd;
use crate::providers::{Blame, Cause};

/// What the caller is told of how a request was routed.
#[derive(Debug, Default)]
pub(crate) struct Account {
    pub report: Report,
    /// What was changed for the last target that was called.
    pub adjustments: Adjustments,
    /// What the last target billed, with its cache writes, which the report has no field for.
    pub usage: Usage,
    pub stop_sequence: Option<String>,
    /// Only for a whole answer from a model that the router chose.
    pub saving: Option<Saving>,
}

impl Account {
    /// The last target that was called, as `provider/model`.
    pub(crate) fn target(&self) -> String {
        let parts: Vec<_> = self.report.provider.iter().chain(&self.report.model).map(String::as_str).collect();
        parts.join("/")
    }
}

pub(super) struct AttemptLog {
    began: Instant,
    /// What the caller named.
    selection: String,
    /// The target that ranked first, and why it did.
    first_choice: Option<(Target, String)>,
    ceiling: Option<Ceiling>,
    attempts: Vec<Attempt>,
    trace: Vec<Step>,
    left_out: Vec<Skipped>,
    /// The strongest eligible target, unless the caller named one.
    strongest: Option<Target>,
    ignores_quality: bool,
    is_unexplained: bool,
    /// Why a cascade makes its next call, where nothing has failed.
    next_reason: Option<&'static str>,
    /// Why a cascade ended where it did.
    conclusion: Option<&'static str>,
}

impl AttemptLog {
    pub(crate) fn new(planner: &Planner, choice: &Choice, ceiling: Option<Ceiling>) -> Self {
        let why =
            if planner.is_unexplained { None } else { choice.why(planner.selection.ranking, &planner.requirements) };
        let first_choice = choice.candidates.first().zip(why).map(|(first, why)| {
            let why = if planner.prefers(first) { "it made the tool calls that this step answers".into() } else { why };
            (first.target.clone(), why)
        });
        let is_named = planner.selection.ranking == Ranking::Named;
        Self {
            began: Instant::now(),
            selection: planner.selection.name.clone(),
            first_choice,
            ceiling,
            attempts: Vec::new(),
            trace: Vec::new(),
            left_out: choice.skipped.clone(),
            strongest: strongest(&choice.candidates).filter(|_| !is_named).map(|strongest| strongest.target.clone()),
            ignores_quality: planner.ignores_quality(),
            is_unexplained: planner.is_unexplained,
            next_reason: None,
            conclusion: None,
        }
    }

    pub(crate) fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// `again` says why a target that was called already is called once more.
    pub(crate) fn begin(&mut self, target: &Target, again: Option<&str>) {
        let event = if self.attempts.is_empty() { Event::PrimarySelected } else { Event::FallbackSelected };
        let announced = self.next_reason.take().map(String::from);
        self.step(event, target, again.map(|why| format!("tried again: {why}")).or(announced));
    }

    pub(crate) fn skip(&mut self, target: &Target, skip_reason: SkipReason) {
        // The trace opens with the first target that is called.
        if !self.attempts.is_empty() {
            self.step(Event::Skipped, target, Some(skip_reason.to_string()));
        }
        self.left_out.push(Skipped { target: target.clone(), reason: skip_reason });
    }

    pub(crate) fn end(&mut self, attempt: Attempt) {
        if let Some(message) = attempt.ended.message() {
            let event = if attempt.moves_on() { Event::FallbackNeeded } else { Event::Interrupted };
            self.step(event, &attempt.candidate.target, Some(message.into()));
        }
        self.attempts.push(attempt);
    }

    /// `None` unless the last attempt ended properly.
    pub(crate) fn finished(&mut self) -> Option<Finished> {
        let last = self.attempts.last()?;
        let Ended::Whole(reason) = last.ended else {
            return None;
        };
        let notice = match reason {
            FinishReason::Length => Some(format!("The answer was cut short. {}", cap_advice(last))),
            FinishReason::ContentFilter => Some("The answer was cut short by the provider's content filter.".into()),
            FinishReason::Stop | FinishReason::ToolCalls => None,
        };
        let mut account = self.account()?;
        account.saving = self.strongest.as_ref().and_then(|strongest| Saving::of(&self.attempts, strongest));
        if let Some(notice) = &notice {
            account.report.routing_explanation += &format!(" {notice}");
        }
        Some(Finished { reason, notice, account })
    }

    pub(crate) fn failure(&mut self) -> RouteFailure {
        let error = self.attempts.last().map(|last| self.error(last));
        match error.zip(self.account()) {
            Some((error, account)) => RouteFailure { error, account: account.into() },
            None => RouteError::no_target(&self.left_out).into(),
        }
    }

    /// For a request that `error` kept from trying the rest of its targets.
    pub(crate) fn cut_short_by(&mut self, error: RouteError) -> RouteFailure {
        let Some(last) = self.attempts.last() else {
            return error.into();
        };
        let message = format!("{}. No more were tried: {error}", self.error(last));
        RouteFailure { error: RouteError::Stopped(message), ..self.failure() }
    }

    fn error(&self, last: &Attempt) -> RouteError {
        let named = |attempt: &Attempt| {
            format!("{}: {}", attempt.candidate.target.name, attempt.ended.message().unwrap_or_default())
        };
        let message = match (&last.ended, last.ended.cause()) {
            (Ended::Stopped(cause), _) => return RouteError::Stopped(cause.clone()),
            (_, Some(Cause::CapSpent)) => format!("{}. {}", named(last), cap_advice(last)),
            (_, Some(Cause::FilteredAnswer | Cause::StoppedAtOnce)) => format!("{}.", named(last)),
            _ if last.first_content.is_some() => {
                format!("The answer broke off. {}", named(last))
            }
            _ => {
                let failures: indexmap::IndexSet<_> = self.attempts.iter().map(named).collect();
                format!("Every provider failed. {}", Vec::from_iter(failures).join("; "))
            }
        };
        RouteError::Upstream { message, cause: self.deciding_cause(last), retry_after: self.rest() }
    }

    /// Of several failures, the one that the caller can soonest mend: by trying again, or else by sending less.
    fn deciding_cause(&self, last: &Attempt) -> Cause {
        let own = last.ended.cause().unwrap_or(Cause::Unavailable);
        if !last.moves_on() {
            return own;
        }
        let is_last_of_target = |attempt: &&Attempt| {
            let same = self.attempts.iter().rfind(|other| other.candidate.target.name == attempt.candidate.target.name);
            same.is_some_and(|same| std::ptr::eq(same, *attempt))
        };
        let causes = self.attempts.iter().rev().filter(is_last_of_target).filter_map(|attempt| attempt.ended.cause());
        let rank = |cause: &Cause| match cause {
            Cause::RateLimited { .. } => 1,
            _ if cause.is_passing() || *cause == Cause::TimedOut => 0,
            Cause::ContextTooLong => 2,
            _ if cause.blame() == Blame::Request => 3,
            _ => 4,
        };
        causes.min_by_key(rank).unwrap_or(own)
    }

    /// How long until a target is free again, if every one that was called was only rate limited.
    fn rest(&self) -> Option<Duration> {
        /// The first cooldown of a model whose provider gave no hint.
        const UNHINTED: Duration = Duration::from_secs(2);
        let waits = self.attempts.iter().map(|attempt| match attempt.ended.cause()? {
            Cause::RateLimited { wait } => Some(wait.unwrap_or(UNHINTED)),
            _ => None,
        });
        let of_called: Vec<_> = waits.collect::<Option<_>>()?;
        of_called.into_iter().chain(self.left_out.iter().filter_map(|skipped| skipped.reason.wait())).min()
    }

    /// `None` if no provider was called.
    fn account(&mut self) -> Option<Account> {
        let last = self.attempts.last()?;
        let target = &last.candidate.target;
        let cost = self.attempts.iter().map(|attempt| attempt.totals.cost).sum();
        let basis = self.attempts.iter().map(basis).max().unwrap_or_default();
        let within = self.ceiling.as_ref().map(|ceiling| format!("Within {}", ceiling.source));
        let estimated = last.candidate.expected_cost.unwrap_or_default();
        let report = Report {
            routing_explanation: if self.is_unexplained { String::new() } else { self.explain(last, cost, basis) },
            cost_envelope: Cost { estimated, actual: cost, currency: Currency::Usd, basis },
            policy_verdict: Verdict { allowed: true, reason: within.unwrap_or_else(|| "No budget applies".into()) },
            provider: Some(target.provider.id.clone()),
            model: Some(target.model().into()),
            usage: last.bill.map(|bill| Tokens::of(bill.usage)),
            finish_reason: last.finish_reason.clone(),
            context_turns: Some(last.candidate.turns),
            resilience_trace: std::mem::take(&mut self.trace),
        };
        Some(Account {
            report,
            adjustments: self.with_own_adjustments(&last.adjustments),
            usage: last.bill.map(|bill| bill.usage).unwrap_or_default(),
            stop_sequence: last.stop_sequence.clone(),
            saving: None,
        })
    }

    /// What was changed for a target, and what the router itself passed over.
    pub(crate) fn with_own_adjustments(&self, of_target: &Adjustments) -> Adjustments {
        let mut adjustments = of_target.clone();
        if self.ignores_quality {
            adjustments.note("quality", "ignored, as only the strategies `auto` and `cascade` have a dial");
        }
        adjustments
    }

    fn explain(&self, last: &Attempt, cost: Usd, basis: Basis) -> String {
        let target = &last.candidate.target;
        let selection = &self.selection;
        let mut text = format!(
            "Selected {} via provider \"{}\" (latency: {}ms, cost: ${cost})",
            target.model(),
            target.provider.id,
            self.began.elapsed().as_millis()
        );
        text += &match &self.first_choice {
            _ if let Some(why) = self.conclusion => format!(" from the cascade `{selection}`: {why}."),
            Some((first, _)) if first.name != target.name => {
                format!(" as the fallback in `{selection}`, since its first choice, {}, could not answer.", first.name)
            }
            Some((_, why)) if *target.name == **selection => format!(": {why}."),
            Some((_, why)) => format!(" from `{selection}`: {why}."),
            None => ".".into(),
        };
        text += match basis {
            Basis::Reported => "",
            Basis::Estimated => " The cost is an estimate, as the provider's count did not come or cannot be true.",
            Basis::Unpriced => " A model's price is unknown, and the cost leaves it out.",
        };
        if let Some(budget) = &last.lowered_by {
            text += &format!(" Its cap was lowered to {} tokens to stay within {budget}.", last.candidate.max_tokens);
        }
        if !self.left_out.is_empty() {
            text += &format!(" Left out: {}", describe_skipped(&self.left_out, 3));
        }
        text
    }

    fn step(&mut self, event: Event, target: &Target, reason: Option<String>) {
        self.trace.push(Step {
            event,
            provider: target.provider.id.clone(),
            model: target.model().into(),
            timestamp: clock::iso(clock::now()),
            reason,
        });
    }
}

fn basis(attempt: &Attempt) -> Basis {
    match attempt.bill {
        _ if attempt.totals.unpriced > 0 => Basis::Unpriced,
        Some(bill) if bill.is_estimate => Basis::Estimated,
        _ => Basis::Reported,
    }
}

/// Names the cap that an attempt reached, and the fix.
fn cap_advice(attempt: &Attempt) -> String {
    let cap = attempt.candidate.max_tokens;
    let spec = &attempt.candidate.target.spec;
    let or_think_less = if spec.reasoning { ", or lower `reasoning_effort`" } else { "" };
    match &attempt.lowered_by {
        Some(budget) => {
            format!("Its cap was lowered to {cap} tokens to stay within {budget}: raise that budget{or_think_less}.")
        }
        None if spec.max_output == Some(cap) => {
            format!("Its cap was {cap} tokens, the model's limit: ask for less{or_think_less}.")
        }
        None => format!("Its cap was {cap} tokens: raise `max_tokens`{or_think_less}."),
    }
}

/// The first `most` reasons, each with the targets that it applies to.
pub(crate) fn describe_skipped(skipped: &[Skipped], most: usize) -> String {
    let mut by_reason = indexmap::IndexMap::<String, Vec<&str>>::new();
    for Skipped { target, reason } in skipped {
        by_reason.entry(reason.to_string()).or_default().push(&target.name);
    }
    let named = by_reason.iter().take(most).map(|(reason, targets)| match targets.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} and {} more: {reason}", rest.len()),
        _ => format!("{}: {reason}", targets.concat()),
    });
    let unnamed: usize = by_reason.values().skip(most).map(Vec::len).sum();
    let more = (unnamed > 0).then(|| format!("{unnamed} more"));
    named.chain(more).collect::<Vec<_>>().join("; ") + "."
}
