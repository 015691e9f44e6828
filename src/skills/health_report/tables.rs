//! The health report's text.

use std::cmp::Reverse;

use super::{Subject, sum};
use crate::clock;
use crate::ledger::{Row, Totals};
use crate::providers::Blame;
use crate::router::TargetHealth;
use crate::router::health::LastFailure;
use crate::skills::question::{Group, Measure, Order, Query};
use crate::skills::text::{counted, most_rows, or_unknown, table};

/// A provider or a model.
struct Line {
    name: String,
    state: &'static str,
    detail: String,
    totals: Totals,
}

/// The providers and then their models in trouble, or every model if the question is about models.
pub(super) fn sections(subjects: &[Subject], usage: &[Row], query: &Query) -> Vec<String> {
    let model = |standing: &TargetHealth| Line::of_model(standing, usage);
    if query.by.contains(&Group::Model) || !query.models.is_empty() {
        let models = subjects.iter().flat_map(|subject| &subject.targets);
        return vec![render("Model", arranged(models.map(model).collect(), query))];
    }
    let providers = subjects.iter().map(|subject| Line::of_provider(subject, usage)).collect();
    let with_siblings = subjects.iter().filter(|subject| subject.whole.outage().is_none() && subject.targets.len() > 1);
    let troubled = with_siblings.flat_map(|subject| &subject.targets).filter(|standing| !standing.is_well());
    vec![render("Provider", arranged(providers, query)), render("Model", troubled.map(model).collect())]
}

pub(crate) fn telemetry(calls: &Totals) -> String {
    if calls.attempts == 0 {
        return "No call was made to a provider on those days.".into();
    }
    let mut text = format!(
        "{} to providers, of which {} gave no answer; {:.1}% failed through a provider's fault.",
        counted(calls.attempts, "call"),
        calls.failed(),
        calls.error_rate() * 100.0
    );
    if let [Some(p50), Some(p95), Some(p99)] = [50, 95, 99].map(|percent| calls.latencies.percentile(percent)) {
        text += &format!(" Latency p50 {p50} ms, p95 {p95} ms, p99 {p99} ms.");
    }
    text
}

impl Line {
    fn of_provider(subject: &Subject, usage: &[Row]) -> Self {
        let id = &subject.whole.provider.id;
        Self {
            name: id.clone(),
            state: subject.whole.summary(),
            detail: detail(subject.whole.outage(), subject.last_failure()),
            totals: sum(usage, |target| target.split('/').next() == Some(id)),
        }
    }

    fn of_model(standing: &TargetHealth, usage: &[Row]) -> Self {
        Self {
            name: standing.target.name.to_string(),
            state: standing.summary(),
            detail: detail(Some(standing), standing.last_failure()),
            totals: sum(usage, |target| *target == *standing.target.name),
        }
    }

    /// `None` with no call to go by.
    fn value(&self, measure: Option<Measure>) -> Option<u64> {
        match measure {
            Some(Measure::Latency) => self.totals.latencies.percentile(50),
            Some(Measure::Errors) => Some(self.totals.failed()).filter(|_| self.totals.attempts > 0),
            _ => Some(self.totals.attempts),
        }
    }

    fn cells(self) -> [String; 6] {
        let [p50, p95] = [50, 95].map(|percent| self.totals.latencies.percentile(percent));
        let latency = or_unknown(p50.zip(p95).map(|(p50, p95)| format!("{p50} / {p95}")));
        let calls = self.totals.attempts.to_string();
        [self.name, self.state.into(), calls, self.totals.failed().to_string(), latency, self.detail]
    }
}

fn arranged(mut lines: Vec<Line>, query: &Query) -> Vec<Line> {
    match query.order {
        Some(Order::Most) => lines.sort_by_key(|line| Reverse(line.value(query.measure))),
        Some(Order::Least) => lines.sort_by_key(|line| line.value(query.measure).unwrap_or(u64::MAX)),
        None => {}
    }
    lines.truncate(most_rows(query.top));
    lines
}

fn render(head: &str, lines: Vec<Line>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    table([head, "State", "Calls", "No answer", "p50 / p95 (ms)", "Detail"], lines.into_iter().map(Line::cells))
}

fn detail(standing: Option<&TargetHealth>, failure: Option<&LastFailure>) -> String {
    let obstacle = standing.and_then(|standing| standing.skip_reason.as_ref());
    let mut sentences = Vec::from_iter(obstacle.map(|obstacle| format!("Not called, as {obstacle}.")));
    if let Some(failure) = failure {
        let blame = if failure.blame == Blame::Request { ", which is not held against it" } else { "" };
        let since = if failure.has_answered_since { " It has answered since." } else { "" };
        sentences.push(format!("Last failure at {}: {}{blame}.{since}", clock::iso(failure.at), failure.cause));
    }
    sentences.join(" ")
}
