//! The providers' health, and today's latency and errors.

use async_trait::async_trait;
use serde_json::json;

use super::asked::Asked;
use super::question::Report;
use super::text::{or_unknown, table};
use super::{Call, Outcome, Skill, SkillError, SkillInfo};
use crate::clock;
use crate::ledger::Totals;
use crate::router::NO_PROVIDER;
use crate::router::health::{ProviderStatus, Trouble};

pub struct HealthReport;

#[async_trait]
impl Skill for HealthReport {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            "health-report",
            "Health Report",
            "Reports each provider's breaker, cooldowns and lockouts, with today's latency percentiles and error rate.",
            &["health", "monitoring"],
            &["Are all providers healthy?"],
        )
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let services = &call.services;
        let (providers, rows) =
            tokio::try_join!(services.router.statuses(), services.ledger.usage(None, clock::day(clock::now())))?;
        let today: Totals = rows.iter().map(|row| &row.totals).sum();
        let degraded: Vec<_> = providers.iter().filter(|provider| !provider.is_well()).collect();
        let status = if degraded.is_empty() { "healthy" } else { "degraded" };
        let (total, healthy) = (providers.len(), providers.len() - degraded.len());
        let [p50, p95, p99] = [50, 95, 99].map(|percent| today.latencies.percentile(percent));

        let mut text = format!("Status: {status}. {healthy} of {total} providers are healthy.\n\n");
        text += &if providers.is_empty() {
            format!("{NO_PROVIDER}\n")
        } else {
            table(["Provider", "State", "Detail"], providers.iter().map(row))
        };
        text += &format!(
            "\nToday (UTC): {} calls to providers, {:.1}% failed.",
            today.attempts,
            today.error_rate() * 100.0
        );
        if p50.is_some() {
            text += &format!(
                " Latency p50 {} ms, p95 {} ms, p99 {} ms.",
                or_unknown(p50),
                or_unknown(p95),
                or_unknown(p99)
            );
        }

        let blocked =
            || providers.iter().flat_map(|provider| provider.blocked_models.iter().map(move |model| (provider, model)));
        let rate_limits = blocked().filter(|(_, model)| model.state == Trouble::Cooldown);
        let rate_limits = rate_limits.map(|(provider, model)| json!({"provider": provider.provider, "model": model.model, "retryAfterMs": model.retry_after_ms}));
        let degraded = degraded.iter().map(|provider| {
            json!({
                "provider": provider.provider,
                // A provider with no key is shut out until it has one.
                "state": provider.state.unwrap_or(Trouble::Locked),
                "failures": provider.failures,
                "retryAfterMs": provider.retry_after_ms,
                "lastFailure": provider.missing.as_ref().or(provider.last_failure.as_ref()),
            })
        });
        let metadata = json!({
            "status": status,
            "providerSummary": {"total": total, "healthy": healthy, "degradedCount": total - healthy},
            "degradedProviders": degraded.collect::<Vec<_>>(),
            "activeRateLimits": rate_limits.collect::<Vec<_>>(),
            "lockoutCount": providers.iter().map(lockouts).sum::<usize>(),
            "telemetry": {"count": today.attempts, "p50": p50, "p95": p95, "p99": p99, "errorRate": today.error_rate()},
        });
        Asked::read(Report::Health, call, &[]).await?.answer(call, &[text], metadata)
    }
}

/// Its locked models, or one for the whole provider.
fn lockouts(provider: &ProviderStatus) -> usize {
    let models = provider.blocked_models.iter().filter(|model| model.state == Trouble::Locked).count();
    models.max((provider.state == Some(Trouble::Locked)).into())
}

fn row(provider: &ProviderStatus) -> [String; 3] {
    let trouble = provider.state.map(|_| {
        format!(
            "{}; retry in {} s",
            provider.last_failure.as_deref().unwrap_or("quota used up"),
            provider.retry_after_ms.div_ceil(1000)
        )
    });
    [provider.provider.clone(), provider.summary().into(), provider.missing.clone().or(trouble).unwrap_or_default()]
}
