//! What the router would do with each provider and model now, their last failures, and their latency and errors.

mod facts;
mod tables;

use serde_json::json;

use super::question::{Days, Report};
use super::report_request::ReportRequest;
use super::{Outcome, SkillError, SkillInfo};
use crate::clock;
use crate::ledger::{Row, Totals};
use crate::router::health::{BlockState, LastFailure};
use crate::router::{NO_PROVIDER, ProviderHealth, TargetHealth};

/// A provider that was asked about, with those of its models that were.
struct CoveredProvider {
    whole: ProviderHealth,
    targets: Vec<TargetHealth>,
}

pub(super) fn info() -> SkillInfo {
    SkillInfo::new(
        Report::Health.skill(),
        "Health Report",
        "Reports which providers and models the router would call now, their last failures, and their latency and error rate.",
        &["health", "monitoring"],
        &[
            "Are all providers healthy?",
            "Which model had the most errors yesterday?",
        ],
    )
}

pub(super) async fn run(mut request: ReportRequest<'_>) -> Result<Outcome, SkillError> {
    request.note_unconfigured();
    if request.query.periods.is_empty() {
        request.query.periods.push(Days::one(clock::day(clock::now())));
    }
    let services = &request.call.services;
    let (overview, mut usage) = tokio::try_join!(
        services.router.health_overview(),
        services.ledger.usage(None, request.query.first_day())
    )?;
    usage.retain(|row| request.query.covers_day(row.day) && request.covers(&row.target));
    let mut covered = Vec::new();
    for mut whole in overview.providers() {
        request.add_named_models(&mut whole, &overview);
        if let Some(targets) = request.covered(&whole) {
            covered.push(CoveredProvider { whole, targets });
        }
    }
    let degraded: Vec<_> = covered.iter().filter_map(facts::degraded).collect();
    let total = covered.len();
    let healthy = total - degraded.len();
    let has_no_provider = request.settings.config.providers.is_empty();
    let status = match degraded.len() {
        0 if total == 0 && !has_no_provider => "unknown",
        0 => "healthy",
        _ => "degraded",
    };
    let calls: Totals = usage.iter().map(|row| &row.totals).sum();

    let mut sections = vec![format!("Status: {status}. {healthy} of {total} providers are healthy.")];
    if has_no_provider {
        sections.push(NO_PROVIDER.into());
    }
    sections.extend(tables::sections(&covered, &usage, &request.query));
    sections.push(tables::telemetry(&calls));
    let targets = || covered.iter().flat_map(|provider| &provider.targets);
    let cooling = targets().filter(|health| health.block_state() == Some(BlockState::Cooldown));
    let [p50, p95, p99] = [50, 95, 99].map(|percent| calls.latencies.percentile(percent));
    let metadata = json!({
        "status": status,
        "providerSummary": {"total": total, "healthy": healthy, "degradedCount": degraded.len()},
        "degradedProviders": degraded,
        "activeRateLimits": cooling.map(facts::rate_limit).collect::<Vec<_>>(),
        "lockoutCount": covered.iter().map(facts::lockouts).sum::<usize>(),
        "telemetry": {"count": calls.attempts, "p50": p50, "p95": p95, "p99": p99, "errorRate": calls.error_rate()},
        "models": targets().map(|health| facts::model(health, &usage)).collect::<Vec<_>>(),
    });
    request.answer(&sections, metadata)
}

impl CoveredProvider {
    fn last_failure(&self) -> Option<&LastFailure> {
        self.targets
            .iter()
            .filter_map(TargetHealth::last_failure)
            .max_by_key(|failure| failure.at)
    }
}

fn sum(usage: &[Row], is_wanted: impl Fn(&str) -> bool) -> Totals {
    usage
        .iter()
        .filter(|row| is_wanted(&row.target))
        .map(|row| &row.totals)
        .sum()
}
