//! What the providers say is left of their rate limits, and what is left of the caller's budget.

mod budgets;
mod free;
mod rates;

use async_trait::async_trait;
use serde_json::json;

use self::budgets::Budgets;
use self::free::Free;
use super::asked::Asked;
use super::question::{Query, Report, Topic};
use super::{Call, Outcome, Skill, SkillError, SkillInfo};
use crate::access::Caller;
use crate::config::hint;
use crate::services::Services;
use crate::task::{Input, TaskError};

pub(crate) struct QuotaManagement;

#[async_trait]
impl Skill for QuotaManagement {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            Report::Quota.skill(),
            "Quota Management",
            "Reports the rate limit left at each provider and every budget that applies to the caller, ranks providers by quota, and suggests free models.",
            &["quota", "budget"],
            &[
                "How much quota is left at Anthropic?",
                "Which provider has the most quota?",
                "Suggest a free combo",
                "How much of today's budget is left?",
            ],
        )
    }

    fn input_schema(&self) -> serde_json::Value {
        super::schemas::of_report(Report::Quota)
    }

    fn is_read_only(&self) -> bool {
        true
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
        let (standings, budgets) =
            tokio::try_join!(call.services.router.health_overview(), Budgets::read(call, &asked))?;
        let rates = rates::rates(&standings.providers(), &asked);
        let free = Free::of(&asked, &standings);

        let mut sections = Vec::new();
        if query.topics.contains(&Topic::Free) {
            sections.push(free.sentences());
        }
        if query.wants(Topic::Quota) {
            sections.extend(rates::sections(&rates));
            sections.extend(call.caller.limits.rpm.map(|rpm| format!("Your key may start {rpm} tasks a minute.")));
        }
        if query.wants(Topic::Budget) {
            sections.extend(budgets.sections());
        }
        let mut metadata = json!({
            "queryType": query_type(query),
            "providerCount": rates.len(),
            "warnings": rates::warnings(&rates),
            "providers": rates.iter().map(|rate| &rate.provider).collect::<Vec<_>>(),
            "freeCombos": free.combos.len(),
            "freeComboNames": free.combos,
            "freeTargets": free.targets,
            "freeReady": free.ready,
            "quotas": rates,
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
