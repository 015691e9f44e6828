//! What the providers say is left of their rate limits, and what is left of the caller's budget.

mod budgets;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::budgets::Budgets;
use super::asked::Asked;
use super::question::{Order, Query, Report, Topic};
use super::text::{or_unknown, table};
use super::{Call, Outcome, Skill, SkillError, SkillInfo};
use crate::access::Caller;
use crate::config::{Target, hint};
use crate::json;
use crate::router::health::ProviderStatus;
use crate::services::Services;
use crate::task::{Input, TaskError};

const WARNING_PERCENT: f64 = 10.0;

pub struct QuotaManagement;

#[async_trait]
impl Skill for QuotaManagement {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            Report::Quota.skill(),
            "Quota Management",
            "Reports the rate limit left at each provider and every budget that applies to the caller, ranks providers by quota, and suggests free models.",
            &["quota", "budget"],
            &["How much quota is left at Anthropic?", "Which provider has the most quota?", "Suggest a free combo"],
        )
    }

    async fn check(&self, services: &Services, caller: &Caller, input: &Input) -> Result<(), TaskError> {
        let query = Asked::check(Report::Quota, services, caller, input).await?;
        let providers = &services.live.current().await?.config.providers;
        match query.providers.iter().find(|id| !providers.contains_key(*id)) {
            Some(id) => {
                Err(TaskError::Invalid(format!("No provider `{id}` is configured{}", hint(id, providers.keys()))))
            }
            None => Ok(()),
        }
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let mut asked = Asked::read(Report::Quota, call, &[]).await?;
        asked.note_unconfigured();
        asked.note_hidden_keys();
        let query = &asked.query;
        let (mut providers, budgets) = tokio::try_join!(call.services.router.statuses(), Budgets::read(call, &asked))?;
        providers.retain(|status| status.targets.iter().any(|target| asked.covers(target)));
        if let Some(order) = query.order {
            providers
                .sort_by(|a, b| b.quota.percent_left.unwrap_or(-1.0).total_cmp(&a.quota.percent_left.unwrap_or(-1.0)));
            if order == Order::Least {
                providers.reverse();
            }
        }
        let warnings = providers
            .iter()
            .filter(|status| status.quota.percent_left.is_some_and(|left| left <= WARNING_PERCENT))
            .count();
        let (free_combos, free_targets) = free(&asked);

        let mut sections = Vec::new();
        if query.topics.contains(&Topic::Free) {
            sections.push(free_sentence(&free_combos, &free_targets));
        }
        if query.wants(Topic::Quota) {
            sections.push(format!("Quota at {} providers; {warnings} at 10% or less.", providers.len()));
            sections.push(table(["Provider", "Remaining", "Limit", "Resets"], providers.iter().map(row)));
        }
        if query.wants(Topic::Budget) {
            sections.extend(budgets.sections());
        }
        let quotas = providers.iter().map(|status| {
            Value::Object(
                [("provider".into(), status.provider.clone().into())]
                    .into_iter()
                    .chain(json::object(&status.quota))
                    .collect(),
            )
        });
        let mut metadata = json!({
            "queryType": query_type(query),
            "providerCount": providers.len(),
            "warnings": warnings,
            "providers": providers.iter().map(|status| &status.provider).collect::<Vec<_>>(),
            "freeCombos": free_combos.len(),
            "freeComboNames": free_combos,
            "freeTargets": free_targets,
            "quotas": quotas.collect::<Vec<_>>(),
            "budget": budgets.own,
            "dailyCap": budgets.daily_cap,
        });
        if let Some(keys) = &budgets.of_keys {
            metadata["keyBudgets"] = json!(keys);
        }
        asked.answer(call, &sections, metadata)
    }
}

fn query_type(query: &Query) -> &'static str {
    match query.order {
        _ if query.topics.contains(&Topic::Free) => "free_suggestion",
        Some(_) => "ranking",
        None => "summary",
    }
}

/// The combos whose every target is free, and the free targets.
fn free(asked: &Asked) -> (Vec<&str>, Vec<&str>) {
    let config = &asked.current.config;
    let is_free = |target: &Target| target.spec.is_free() && asked.covers(&target.name);
    let combos = config.combos.iter().filter(|(_, combo)| combo.targets.iter().all(is_free));
    let targets = config.pool.iter().filter(|target| is_free(target));
    (combos.map(|(name, _)| name.as_str()).collect(), targets.map(|target| &*target.name).collect())
}

fn free_sentence(combos: &[&str], targets: &[&str]) -> String {
    if targets.is_empty() && combos.is_empty() {
        return "No configured model is known to be free. Mark one with `free = true` in the config.".into();
    }
    format!("Free to use, as `metadata.model`: {}.", [combos, targets].concat().join(", "))
}

fn row(status: &ProviderStatus) -> [String; 4] {
    let quota = &status.quota;
    [status.provider.clone(), or_unknown(quota.remaining), or_unknown(quota.limit), or_unknown(quota.reset_at.as_ref())]
}
