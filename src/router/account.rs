//! Follows a task's attempts, and writes its report from them.

use std::time::Duration;

use super::attempt::{Attempt, Ended};
use super::choice::{Excluded, Plan};
use super::planning::Planner;
use super::report::{Basis, Cost, Currency, End, Event, Report, Step, Tokens, Verdict};
use crate::clock;
use crate::config::Target;
use crate::ledger::Totals;
use crate::money::Usd;

pub(super) struct Account<'a> {
    planner: &'a Planner,
    plan: &'a Plan,
    pub attempts: Vec<Attempt>,
    trace: Vec<Step>,
    skipped: Vec<Excluded>,
}

impl<'a> Account<'a> {
    pub fn new(planner: &'a Planner, plan: &'a Plan) -> Self {
        Self { planner, plan, attempts: Vec::new(), trace: Vec::new(), skipped: Vec::new() }
    }

    pub fn begin(&mut self, target: &Target) {
        self.step(
            if self.attempts.is_empty() { Event::PrimarySelected } else { Event::FallbackSelected },
            target,
            None,
        );
    }

    pub fn skip(&mut self, target: &Target, reason: String) {
        // The trace opens with the first target that is called.
        if !self.attempts.is_empty() {
            self.step(Event::Skipped, target, Some(reason.clone()));
        }
        self.skipped.push(Excluded { target: target.clone(), reason });
    }

    pub fn end(&mut self, attempt: Attempt) {
        if let Some(cause) = cause(&attempt) {
            let event = if attempt.moves_on() { Event::FallbackNeeded } else { Event::Interrupted };
            self.step(event, &attempt.candidate.target, Some(cause.into()));
        }
        self.attempts.push(attempt);
    }

    pub fn close(mut self, time: Duration) -> (End, Report) {
        self.skipped.extend_from_slice(&self.plan.excluded);
        let Some(last) = self.attempts.last() else {
            return Report::refusal(format!(
                "No model can take this request. {}",
                describe_excluded(&self.skipped, 10)
            ));
        };
        let totals: Totals = self.attempts.iter().map(|attempt| &attempt.totals).sum();
        let basis = match self.attempts.iter().any(|attempt| attempt.is_estimate) {
            _ if totals.unpriced > 0 => Basis::Unpriced,
            true => Basis::Estimated,
            false => Basis::Reported,
        };
        let (end, target) = (self.ending(last), &last.candidate.target);
        let within = self.planner.ceiling.as_ref().map(|ceiling| format!("Within {}", ceiling.source));
        let report = Report {
            routing_explanation: self.explain(last, totals.cost, basis, time),
            cost_envelope: Cost {
                estimated: last.candidate.expected_cost.unwrap_or_default(),
                actual: totals.cost,
                currency: Currency::Usd,
                basis,
            },
            policy_verdict: Verdict { allowed: true, reason: within.unwrap_or_else(|| "No budget applies".into()) },
            provider: Some(target.provider.id.clone()),
            model: Some(target.model().into()),
            usage: last.usage.map(|usage| Tokens {
                prompt_tokens: usage.prompt_tokens(),
                completion_tokens: usage.completion_tokens(),
                cached_tokens: usage.cache_read,
                reasoning_tokens: usage.reasoning,
            }),
            finish_reason: last.finish_reason.clone(),
            context_turns: Some(last.candidate.turns),
            resilience_trace: self.trace,
        };
        (end, report)
    }

    fn ending(&self, last: &Attempt) -> End {
        let named =
            |attempt: &Attempt| format!("{}: {}", attempt.candidate.target.name, cause(attempt).unwrap_or_default());
        match &last.ended {
            Ended::Whole => End::Completed,
            Ended::Stopped(cause) => End::Failed(cause.clone()),
            Ended::Failed(_) if last.first_text.is_some() => {
                End::Failed(format!("The answer broke off; its text so far is kept. {}", named(last)))
            }
            Ended::Failed(_) => End::Failed(format!(
                "Every provider failed. {}",
                self.attempts.iter().map(named).collect::<Vec<_>>().join("; ")
            )),
        }
    }

    fn explain(&self, last: &Attempt, cost: Usd, basis: Basis, time: Duration) -> String {
        let Planner { selection, demand, .. } = self.planner;
        let (target, first) = (&last.candidate.target, &self.plan.candidates[0]);
        let mut text = format!(
            "Selected {} via provider \"{}\" (latency: {}ms, cost: ${cost})",
            target.model(),
            target.provider.id,
            time.as_millis()
        );
        text += &match selection.ranking.why(first, demand) {
            _ if first.target.name != target.name => format!(
                " as the fallback in `{}`, since its first choice, {}, could not answer.",
                selection.name, first.target.name
            ),
            why if *target.name == selection.name => format!(": {why}."),
            why => format!(" from `{}`: {why}.", selection.name),
        };
        text += match basis {
            Basis::Reported => "",
            Basis::Estimated => " The cost is an estimate, as the provider's count did not come.",
            Basis::Unpriced => " A model's price is unknown, and the cost leaves it out.",
        };
        if !self.skipped.is_empty() {
            text += &format!(" Left out: {}", describe_excluded(&self.skipped, 3));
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

/// The first `most` reasons, each with the targets that it applies to.
pub fn describe_excluded(excluded: &[Excluded], most: usize) -> String {
    let mut by_reason = indexmap::IndexMap::<&str, Vec<&str>>::new();
    for Excluded { target, reason } in excluded {
        by_reason.entry(reason).or_default().push(&target.name);
    }
    let named = by_reason.iter().take(most).map(|(reason, targets)| match targets.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} and {} more: {reason}", rest.len()),
        _ => format!("{}: {reason}", targets.concat()),
    });
    let unnamed: usize = by_reason.values().skip(most).map(Vec::len).sum();
    let more = (unnamed > 0).then(|| format!("{unnamed} more"));
    named.chain(more).collect::<Vec<_>>().join("; ") + "."
}

fn cause(attempt: &Attempt) -> Option<&str> {
    match &attempt.ended {
        Ended::Whole => None,
        Ended::Failed(failure) => Some(&failure.message),
        Ended::Stopped(cause) => Some(cause),
    }
}
