//! The health report's text.

use std::cmp::Reverse;

use super::{CoveredProvider, sum};
use crate::clock;
use crate::ledger::{Row, Totals};
use crate::providers::Blame;
use crate::router::TargetHealth;
use crate::router::health::LastFailure;
use crate::skills::question::{Group, Measure, Order, Query};
use crate::skills::text::{counted, max_rows, or_unknown, table};

/// A provider or a model.
struct TableRow {
    name: String,
    state: &'static str,
    detail: String,
    totals: Totals,
}

/// The providers and then their unhealthy models, or every model if the question is about models.
pub(super) fn sections(covered: &[CoveredProvider], usage: &[Row], query: &Query) -> Vec<String> {
    let model = |health: &TargetHealth| TableRow::of_model(health, usage);
    if query.by.contains(&Group::Model) || !query.models.is_empty() {
        let models = covered.iter().flat_map(|provider| &provider.targets);
        return vec![render("Model", arranged(models.map(model).collect(), query))];
    }
    let providers = covered
        .iter()
        .map(|provider| TableRow::of_provider(provider, usage))
        .collect();
    let with_siblings = covered
        .iter()
        .filter(|provider| provider.whole.outage().is_none() && provider.targets.len() > 1);
    let unhealthy = with_siblings
        .flat_map(|provider| &provider.targets)
        .filter(|health| !health.is_well());
    vec![
        render("Provider", arranged(providers, query)),
        render("Model", unhealthy.map(model).collect()),
    ]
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

impl TableRow {
    fn of_provider(provider: &CoveredProvider, usage: &[Row]) -> Self {
        let id = &provider.whole.provider.id;
        Self {
            name: id.clone(),
            state: provider.whole.summary(),
            detail: detail(provider.whole.outage(), provider.last_failure()),
            totals: sum(usage, |target| target.split('/').next() == Some(id)),
        }
    }

    fn of_model(health: &TargetHealth, usage: &[Row]) -> Self {
        Self {
            name: health.target.name.to_string(),
            state: health.summary(),
            detail: detail(Some(health), health.last_failure()),
            totals: sum(usage, |target| *target == *health.target.name),
        }
    }

    /// `None` with no call to go by.
    fn value(&self, measure: Option<Measure>) -> Option<u64> {
        match measure {
            Some(Measure::Latency) => self.totals.latencies.percentile(50),
            Some(Measure::Errors) if self.totals.attempts == 0 => None,
            Some(Measure::Errors) => Some(self.totals.failed()),
            _ => Some(self.totals.attempts),
        }
    }

    fn cells(self) -> [String; 6] {
        let [p50, p95] = [50, 95].map(|percent| self.totals.latencies.percentile(percent));
        let latency = or_unknown(p50.zip(p95).map(|(p50, p95)| format!("{p50} / {p95}")));
        let calls = self.totals.attempts.to_string();
        [
            self.name,
            self.state.into(),
            calls,
            self.totals.failed().to_string(),
            latency,
            self.detail,
        ]
    }
}

fn arranged(mut rows: Vec<TableRow>, query: &Query) -> Vec<TableRow> {
    match query.order {
        Some(Order::Most) => rows.sort_by_key(|row| Reverse(row.value(query.measure))),
        Some(Order::Least) => rows.sort_by_key(|row| row.value(query.measure).unwrap_or(u64::MAX)),
        None => {}
    }
    rows.truncate(max_rows(query.top));
    rows
}

fn render(head: &str, rows: Vec<TableRow>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    table(
        [head, "State", "Calls", "No answer", "p50 / p95 (ms)", "Detail"],
        rows.into_iter().map(TableRow::cells),
    )
}

fn detail(health: Option<&TargetHealth>, failure: Option<&LastFailure>) -> String {
    let mut sentences = Vec::new();
    if let Some(reason) = health.and_then(|health| health.skip_reason.as_ref()) {
        sentences.push(format!("Not called, as {reason}."));
    }
    if let Some(failure) = failure {
        let blame = if failure.blame == Blame::Request {
            ", which is not held against it"
        } else {
            ""
        };
        let since = if failure.has_answered_since {
            " It has answered since."
        } else {
            ""
        };
        sentences.push(format!(
            "Last failure at {}: {}{blame}.{since}",
            clock::iso(failure.at),
            failure.cause
        ));
    }
    sentences.join(" ")
}
