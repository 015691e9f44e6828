//! What the router would do with each provider and model now, their last failures, and their latency and errors.

mod facts;
mod tables;

use async_trait::async_trait;
use serde_json::json;

use self::facts::{Degraded, ModelFacts};
use super::asked::Asked;
use super::question::{Days, Report};
use super::{Call, Outcome, Skill, SkillError, SkillInfo};
use crate::access::Caller;
use crate::clock;
use crate::ledger::{Row, Totals};
use crate::router::health::BlockState;
use crate::router::{NO_PROVIDER, ProviderHealth, TargetHealth};
use crate::services::Services;
use crate::task::{Input, TaskError};

pub(crate) struct HealthReport;

/// A provider that was asked about, with those of its models that were.
struct Subject {
    whole: ProviderHealth,
    targets: Vec<TargetHealth>,
}

#[async_trait]
impl Skill for HealthReport {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            Report::Health.skill(),
            "Health Report",
            "Reports which providers and models the router would call now, their last failures, and their latency and error rate.",
            &["health", "monitoring"],
            &["Are all providers healthy?", "Which model had the most errors yesterday?"],
        )
    }

    fn input_schema(&self) -> serde_json::Value {
        super::schemas::of_report(Report::Health)
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn check(&self, services: &Services, caller: &Caller, input: &Input) -> Result<(), TaskError> {
        Asked::check(Report::Health, services, caller, input).await.map(drop)
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let mut asked = Asked::read(Report::Health, call, &[]).await?;
        asked.note_unconfigured();
        if asked.query.periods.is_empty() {
            asked.query.periods.push(Days::one(clock::day(clock::now())));
        }
        let services = &call.services;
        let (standings, mut usage) =
            tokio::try_join!(services.router.health_overview(), services.ledger.usage(None, asked.query.first_day()))?;
        usage.retain(|row| asked.query.covers_day(row.day) && asked.covers(&row.target));
        let mut subjects = Vec::new();
        for mut whole in standings.providers() {
            asked.add_named_models(&mut whole, &standings);
            subjects.extend(asked.covered(&whole).map(|targets| Subject { whole, targets }));
        }
        let degraded: Vec<_> = subjects.iter().filter_map(Degraded::of).collect();
        let total = subjects.len();
        let healthy = total - degraded.len();
        let has_no_provider = asked.current.config.providers.is_empty();
        let status = match degraded.len() {
            0 if total == 0 && !has_no_provider => "unknown",
            0 => "healthy",
            _ => "degraded",
        };
        let calls = sum(&usage, |_| true);

        let mut sections = vec![format!("Status: {status}. {healthy} of {total} providers are healthy.")];
        sections.extend(has_no_provider.then(|| NO_PROVIDER.to_owned()));
        sections.extend(tables::sections(&subjects, &usage, &asked.query));
        sections.push(tables::telemetry(&calls));
        let targets = || subjects.iter().flat_map(|subject| &subject.targets);
        let cooling = targets().filter(|standing| standing.block_state() == Some(BlockState::Cooldown));
        let [p50, p95, p99] = [50, 95, 99].map(|percent| calls.latencies.percentile(percent));
        let metadata = json!({
            "status": status,
            "providerSummary": {"total": total, "healthy": healthy, "degradedCount": degraded.len()},
            "degradedProviders": degraded,
            "activeRateLimits": cooling.map(facts::rate_limit).collect::<Vec<_>>(),
            "lockoutCount": subjects.iter().map(facts::lockouts).sum::<usize>(),
            "telemetry": {"count": calls.attempts, "p50": p50, "p95": p95, "p99": p99, "errorRate": calls.error_rate()},
            "models": targets().map(|standing| ModelFacts::of(standing, &usage)).collect::<Vec<_>>(),
        });
        asked.answer(call, &sections, metadata)
    }
}

fn sum(usage: &[Row], is_wanted: impl Fn(&str) -> bool) -> Totals {
    usage.iter().filter(|row| is_wanted(&row.target)).map(|row| &row.totals).sum()
}
