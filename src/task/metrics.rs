//! One log line for each task and, on Lambda, its metrics. Prompts, answers and keys never come here.

use std::io::Write;

use serde_json::json;

use super::{Head, State, Task, TaskError};
use crate::clock;
use crate::router::Report;
use crate::scope::{Fault, Scope};
use crate::services::Services;

pub(crate) fn task_ended(
    services: &Services,
    scope: &Scope,
    head: &Head,
    ended: Result<&Task, &TaskError>,
    report: &Report,
) {
    let state = ended.map_or(State::Failed, Task::state);
    let latency_ms = clock::between(head.updated_at(), clock::now()).as_millis() as u64;
    let fallbacks = report.fallbacks();
    // A task's own message may quote its prompt or its answer.
    let fault = match (ended, state) {
        (Err(_), _) => Some(Fault::new("its end was not stored", Some("ourselves"))),
        (_, State::Failed | State::Rejected) => scope.fault().or_else(|| Some(Fault::new("its skill failed", None))),
        _ => None,
    };
    let cost_usd = report.cost_envelope.actual.dollars();
    tracing::info!(
        request_id = scope.request_id,
        trace_id = scope.trace_id,
        task_id = head.id.as_str(),
        key_id = head.owner.as_str(),
        skill = head.skill,
        state = state.name(),
        cause = fault.as_ref().map(|fault| &fault.cause),
        blame = fault.as_ref().and_then(|fault| fault.blame),
        provider = report.provider,
        model = report.model,
        prompt_tokens = report.usage.as_ref().map(|usage| usage.prompt_tokens),
        completion_tokens = report.usage.as_ref().map(|usage| usage.completion_tokens),
        cost_usd,
        latency_ms,
        fallbacks,
        error = ended.err().map(ToString::to_string),
        "task ended"
    );
    call_ended(services, latency_ms, report, state == State::Failed);
}

/// The metrics of a task, or of a call that has none.
pub(crate) fn call_ended(services: &Services, latency_ms: u64, report: &Report, has_failed: bool) {
    if let Some(function) = &services.settings.function {
        let fallbacks = report.fallbacks();
        let cap = services.settings.daily_budget.map(|cap| cap.dollars()).filter(|cap| *cap > 0.0);
        let used = cap.zip(services.ledger.last_known_today()).map(|(cap, today)| today.cost().dollars() / cap * 100.0);
        let metrics = [
            ("LatencyMs", "Milliseconds", Some(latency_ms as f64)),
            ("CostUsd", "None", Some(report.cost_envelope.actual.dollars())),
            ("Fallbacks", "Count", Some(fallbacks as f64)),
            ("Errors", "Count", Some(has_failed.into())),
            ("DailyBudgetUsedPercent", "Percent", used),
        ];
        emit(function, metrics.into_iter().filter_map(|(name, unit, value)| Some((name, unit, value?))).collect());
    }
}

/// CloudWatch's embedded metric format needs a nested object, which a `tracing` event cannot hold.
fn emit(function: &str, metrics: Vec<(&str, &str, f64)>) {
    let declared: Vec<_> = metrics.iter().map(|(name, unit, _)| json!({"Name": name, "Unit": unit})).collect();
    let directive = json!({"Namespace": "waypost", "Dimensions": [["Function"]], "Metrics": declared});
    let mut line = json!({"_aws": {"Timestamp": clock::now().as_millisecond(), "CloudWatchMetrics": [directive]}, "Function": function});
    metrics.into_iter().for_each(|(name, _, value)| line[name] = value.into());
    std::io::stdout().write_all(format!("{line}\n").as_bytes()).ok();
}
