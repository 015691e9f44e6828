//! What the providers say is left of their rate limits, and what is left of the caller's budget.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::text::{Phrase, or_unknown, table};
use super::{Call, Outcome, Skill, SkillError, SkillInfo, fields};
use crate::access::Caller;
use crate::config::{Config, Provider, hint};
use crate::json;
use crate::router::health::ProviderStatus;
use crate::services::Services;
use crate::task::{Input, TaskError};

const WARNING_PERCENT: f64 = 10.0;

pub struct QuotaManagement;

#[derive(Deserialize)]
struct Query {
    /// A provider's id, or a catalog id that several accounts share.
    provider: Option<String>,
    /// One entry of the config.
    account: Option<String>,
    #[serde(rename = "queryType", alias = "query")]
    kind: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Summary,
    Ranking,
    #[serde(alias = "free")]
    FreeSuggestion,
}

#[async_trait]
impl Skill for QuotaManagement {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            "quota-management",
            "Quota Management",
            "Reports the rate limit left at each provider and the caller's budget, ranks providers by quota, and suggests free models.",
            &["quota", "budget"],
            &["How much quota is left at Anthropic?", "Which provider has the most quota?", "Suggest a free combo"],
        )
    }

    async fn check(&self, services: &Services, _: &Caller, input: &Input) -> Result<(), TaskError> {
        let (query, config): (Query, _) = (fields(input)?, &services.live.current().await?.config);
        match [query.provider, query.account]
            .into_iter()
            .flatten()
            .find(|name| !config.providers.values().any(|provider| is_called(provider, name)))
        {
            Some(name) => Err(TaskError::Invalid(format!(
                "No provider `{}` is configured{}",
                json::excerpt(&name, 64),
                hint(&name, config.providers.keys())
            ))),
            None => Ok(()),
        }
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let (query, phrase): (Query, _) = (fields(&call.input)?, Phrase::of(&call.input));
        let (mut providers, current) = tokio::try_join!(call.services.router.statuses(), call.services.live.current())?;
        let chosen = query.chosen(&current.config, &phrase);
        providers.retain(|status| chosen.is_empty() || chosen.contains(&status.provider.as_str()));
        let kind = query.kind.unwrap_or(match () {
            () if phrase.has(&["ranking", "rank", "most quota", "best"]) => Kind::Ranking,
            () if phrase.has(&["free"]) => Kind::FreeSuggestion,
            () => Kind::Summary,
        });
        if kind == Kind::Ranking {
            providers
                .sort_by(|a, b| b.quota.percent_left.unwrap_or(-1.0).total_cmp(&a.quota.percent_left.unwrap_or(-1.0)));
        }
        let warnings = providers
            .iter()
            .filter(|status| status.quota.percent_left.is_some_and(|left| left <= WARNING_PERCENT))
            .count();
        let (free_combos, free_targets) = free(&current.config);
        let (budget, budget_text) = budget(call).await?;

        let mut text = match kind {
            Kind::FreeSuggestion if free_targets.is_empty() => {
                "No configured model is known to be free. Mark one with `free = true` in the config.".into()
            }
            Kind::FreeSuggestion => {
                format!("Free to use, as `metadata.model`: {}.", [&free_combos[..], &free_targets].concat().join(", "))
            }
            Kind::Ranking => "Providers by the share of quota left, most first.".into(),
            Kind::Summary => format!("Quota at {} providers; {warnings} at 10% or less.", providers.len()),
        };
        text += &format!(
            "\n\n{}\n{budget_text}",
            table(["Provider", "Remaining", "Limit", "Resets"], providers.iter().map(row))
        );
        let quotas = providers.iter().map(|status| {
            Value::Object(
                [("provider".into(), status.provider.clone().into())]
                    .into_iter()
                    .chain(json::object(&status.quota))
                    .collect(),
            )
        });
        let metadata = json!({
            "queryType": kind,
            "providerCount": providers.len(),
            "warnings": warnings,
            "providers": providers.iter().map(|status| &status.provider).collect::<Vec<_>>(),
            "freeCombos": free_combos.len(),
            "freeComboNames": free_combos,
            "freeTargets": free_targets,
            "quotas": quotas.collect::<Vec<_>>(),
            "budget": budget,
        });
        call.answer(text, &metadata)
    }
}

impl Query {
    /// The ids of the providers asked about; none for all.
    fn chosen<'a>(&self, config: &'a Config, phrase: &Phrase) -> Vec<&'a str> {
        let chosen = config.providers.values().filter(|provider| match (&self.account, &self.provider) {
            (Some(account), _) if config.providers.contains_key(account) => provider.id == *account,
            (Some(name), _) | (None, Some(name)) => is_called(provider, name),
            (None, None) => phrase.has(&[&provider.id, &provider.name]),
        });
        chosen.map(|provider| provider.id.as_str()).collect()
    }
}

fn is_called(provider: &Provider, name: &str) -> bool {
    [&provider.id, &provider.name]
        .into_iter()
        .chain(&provider.catalog_id)
        .any(|own| own.eq_ignore_ascii_case(name.trim()))
}

/// The combos whose every target is free, and the free targets.
fn free(config: &Config) -> (Vec<&str>, Vec<&str>) {
    let combos = config.combos.iter().filter(|(_, combo)| combo.targets.iter().all(|target| target.spec.is_free()));
    let targets = config.pool.iter().filter(|target| target.spec.is_free());
    (combos.map(|(name, _)| name.as_str()).collect(), targets.map(|target| &*target.name).collect())
}

async fn budget(call: &Call) -> Result<(Value, String), SkillError> {
    let Some(budget) = call.caller.limits.budget else {
        return Ok((Value::Null, "Your key has no budget.".into()));
    };
    let balance = call.services.ledger.balance(&call.caller.owner, budget.period).await?;
    let left = balance.left_of(budget);
    let fields = json!({"usd": budget.usd, "period": budget.period, "spent": balance.spent, "held": balance.held, "remaining": left});
    Ok((fields, format!("Your budget: ${left} left of ${} {}.", budget.usd, budget.period.phrase())))
}

fn row(status: &ProviderStatus) -> [String; 4] {
    let quota = &status.quota;
    [status.provider.clone(), or_unknown(quota.remaining), or_unknown(quota.limit), or_unknown(quota.reset_at.as_ref())]
}
