//! What a prompt would cost on each model, and what has been spent.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::smart_routing::check_name;
use super::text::{Phrase, SUPPOSED, or_unknown, table};
use super::{Call, Outcome, Skill, SkillError, SkillInfo, fields};
use crate::access::Caller;
use crate::clock;
use crate::config::Config;
use crate::ledger::{Row, Totals};
use crate::money::Usd;
use crate::providers::Usage;
use crate::router::choice::{Demand, Options, select};
use crate::services::Services;
use crate::task::{Input, TaskError};

pub struct CostAnalysis;

#[derive(Deserialize)]
struct Query {
    range: Option<Range>,
}

/// Whole days of UTC, up to and including today.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Range {
    #[serde(rename = "1d")]
    Day,
    #[serde(rename = "7d")]
    Week,
    #[serde(rename = "30d")]
    Month,
    #[serde(rename = "90d")]
    Quarter,
    #[serde(rename = "ytd")]
    Year,
}

#[derive(Serialize)]
struct Estimate {
    provider: String,
    model: String,
    /// Null if its price is unknown.
    cost: Option<Usd>,
}

#[derive(Serialize)]
struct Spend {
    id: String,
    requests: u64,
    cost: Usd,
    tokens: u64,
}

#[async_trait]
impl Skill for CostAnalysis {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            "cost-analysis",
            "Cost Analysis",
            "Prices a prompt on each configured model, and reports the caller's spend by provider and model.",
            &["cost", "spend"],
            &["What did I spend this week?", "What would this prompt cost?"],
        )
    }

    async fn check(&self, services: &Services, _: &Caller, input: &Input) -> Result<(), TaskError> {
        fields::<Query>(input)?;
        check_name(services, &fields(input)?).await
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let (query, options): (Query, Options) = (fields(&call.input)?, fields(&call.input)?);
        let range = query.range.unwrap_or_else(|| Range::of(&Phrase::of(&call.input)));
        let since = range.start(clock::day(clock::now()));
        let (rows, current) =
            tokio::try_join!(call.services.ledger.usage(call.caller.view(), since), call.services.live.current())?;
        let supposed = current.config.pool.is_empty().then(Config::default_pools).transpose()?;
        let config = supposed.as_ref().unwrap_or(&current.config);
        let demand = Demand::supposed(&call.input.messages, &[], &options);
        let estimates = estimates(config, &options, &demand)?;
        let total: Totals = rows.iter().map(|row| &row.totals).sum();
        let providers = spend_by(&rows, |target| target.split('/').next().unwrap_or(target));
        let models = spend_by(&rows, |target| target);
        let savings = savings(config, &rows, &models);

        let mut text = format!("Spent ${} on {} requests since {since} (UTC).", total.cost, total.requests);
        if total.unpriced > 0 {
            text += &format!(" That leaves out {} requests to models with no known price.", total.unpriced);
        }
        if !models.is_empty() {
            let rows = models.iter().take(20).map(|spend| {
                [spend.id.clone(), spend.requests.to_string(), spend.tokens.to_string(), spend.cost.to_string()]
            });
            text += &format!("\n\n{}\n{}", table(["Model", "Requests", "Tokens", "USD"], rows), savings.join("\n"));
        }
        let priced = table(
            ["Model", "USD"],
            estimates.iter().take(20).map(|e| [format!("{}/{}", e.provider, e.model), or_unknown(e.cost)]),
        );
        let (prompt, answer) = (demand.size.tokens, demand.expected_answer(u64::MAX));
        text += &format!("\n\nA prompt of {prompt} tokens with an answer of {answer} would cost:\n\n{priced}");
        supposed.iter().for_each(|_| text += &format!("\n{SUPPOSED}"));
        let metadata = json!({
            "estimates": estimates,
            "range": range,
            "totalCost": total.cost,
            "totalRequests": total.requests,
            "unpricedRequests": total.unpriced,
            "providerCosts": providers,
            "modelCosts": models,
            "savings": savings,
        });
        call.answer(text, &metadata)
    }
}

impl Range {
    fn of(phrase: &Phrase) -> Self {
        let words: [(Self, &[&str]); 4] = [
            (Self::Day, &["today", "1d", "24h"]),
            (Self::Week, &["week", "weekly", "7d", "7 days"]),
            (Self::Quarter, &["quarter", "90d", "90 days"]),
            (Self::Year, &["year", "ytd"]),
        ];
        words.into_iter().find(|(_, words)| phrase.has(words)).map_or(Self::Month, |(range, _)| range)
    }

    fn start(self, today: Date) -> Date {
        today.saturating_sub(match self {
            Self::Day => 0.days(),
            Self::Week => 6.days(),
            Self::Month => 29.days(),
            Self::Quarter => 89.days(),
            Self::Year => return today.first_of_year(),
        })
    }
}

/// Cheapest first, for the models that can hold the prompt.
fn estimates(config: &Config, options: &Options, demand: &Demand) -> Result<Vec<Estimate>, String> {
    let targets =
        select(config, options.named().unwrap_or("auto/cheap"))?.targets.into_iter().map(|(target, _)| target);
    let fitting = targets.filter(|target| target.spec.context.is_none_or(|context| context >= demand.size.tokens));
    let mut estimates: Vec<_> = fitting
        .map(|target| Estimate {
            provider: target.provider.id.clone(),
            model: target.model().into(),
            cost: target
                .spec
                .price
                .as_ref()
                .map(|price| demand.expected_cost(price, demand.size, target.spec.max_output.unwrap_or(u64::MAX))),
        })
        .collect();
    estimates.sort_by_key(|estimate| (estimate.cost.is_none(), estimate.cost));
    Ok(estimates)
}

/// Dearest first.
fn spend_by(rows: &[Row], group: impl Fn(&str) -> &str) -> Vec<Spend> {
    let mut groups = BTreeMap::<&str, Totals>::new();
    for row in rows.iter().filter(|row| row.totals.requests > 0) {
        groups.entry(group(&row.target)).or_default().add(&row.totals);
    }
    let mut spends: Vec<_> = groups
        .into_iter()
        .map(|(id, totals)| Spend {
            id: id.into(),
            requests: totals.requests,
            cost: totals.cost,
            tokens: totals.tokens(),
        })
        .collect();
    spends.sort_by_key(|spend| Reverse(spend.cost));
    spends
}

/// For the dearest models, what their tokens would have cost on the cheapest configured one.
fn savings(config: &Config, rows: &[Row], models: &[Spend]) -> Vec<String> {
    let advice = models.iter().take(3).filter_map(|spend| {
        let totals: Totals = rows.iter().filter(|row| row.target == spend.id).map(|row| &row.totals).sum();
        // The mean request, so that no price tier is reached by the sum alone.
        let mean = Usage {
            input: totals.prompt_tokens.div_ceil(spend.requests),
            output: totals.completion_tokens.div_ceil(spend.requests),
            ..Usage::default()
        };
        let others = config.pool.iter().filter(|target| *target.name != spend.id && spend.tokens > 0);
        let (cost, cheapest) = others
            .filter_map(|target| Some((target.spec.price.as_ref()?.cost(&mean).times(spend.requests), &target.name)))
            .min()?;
        (cost < spend.cost).then(|| {
            format!(
                "The ${} spent on {} would have been about ${cost} on {cheapest}, if that model is good enough.",
                spend.cost, spend.id
            )
        })
    });
    let advice: Vec<_> = advice.collect();
    if advice.is_empty() { vec!["No configured model would have been cheaper.".into()] } else { advice }
}
