//! What a prompt would cost on each model, and what has been spent.

mod estimates;
mod savings;
mod spend;

use async_trait::async_trait;
use jiff::civil::Date;
use serde_json::json;

use self::estimates::Estimates;
use self::spend::Spending;
use super::asked::Asked;
use super::question::{Days, Group, Report, Topic, Unit};
use super::smart_routing::check_name;
use super::text::SUPPOSED;
use super::{Call, Outcome, Skill, SkillError, SkillInfo, fields};
use crate::access::Caller;
use crate::clock;
use crate::config::Config;
use crate::services::Services;
use crate::task::{Input, TaskError};

const DEFAULT_DAYS: i32 = 30;

pub(crate) struct CostAnalysis;

#[async_trait]
impl Skill for CostAnalysis {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            Report::Cost.skill(),
            "Cost Analysis",
            "Reports spend by provider, model, key and day over any days, and prices a prompt on each configured model.",
            &["cost", "spend"],
            &["What did I spend this week?", "What would this prompt cost?", "What would a 100k token prompt cost?"],
        )
    }

    fn input_schema(&self) -> serde_json::Value {
        super::schemas::of_report(Report::Cost)
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn check(&self, services: &Services, caller: &Caller, input: &Input) -> Result<(), TaskError> {
        let query = Asked::check(Report::Cost, services, caller, input).await?;
        // A part of a model's name is enough here, where the router wants all of it.
        if query.models.is_empty() {
            check_name(services, &fields(input)?).await?;
        }
        Ok(())
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let today = clock::day(clock::now());
        let mut asked = Asked::read(Report::Cost, call, &[]).await?;
        if asked.query.periods.is_empty() {
            asked.query.periods.extend(Days::last(DEFAULT_DAYS, Unit::Day, today));
        }
        let supposed = asked.current.config.pool.is_empty().then(Config::default_pools).transpose()?;
        if supposed.is_none() {
            asked.note_unconfigured();
        }
        asked.note_hidden_keys();
        if asked.query.combo.is_some() && asked.query.wants_spend() {
            asked.query.cannot_answer.push("Spend is not kept by combo, so this is all that its models cost.".into());
        }
        let query = &asked.query;
        let config = supposed.as_ref().unwrap_or(&asked.current.config);
        let spending = Spending::read(call, &asked).await?;
        let savings = savings::advice(config, &spending);
        let estimates = Estimates::of(config, &asked, &call.input);

        let mut sections = Vec::new();
        if query.wants_spend() {
            sections.extend(spending.sections());
        }
        if query.wants(Topic::Savings) && spending.total().requests > 0 {
            sections.push(savings::so_far(&spending));
            sections.push(savings.join("\n"));
        }
        if query.wants(Topic::Estimate) {
            sections.extend(estimates.sections());
            sections.extend(supposed.as_ref().map(|_| SUPPOSED.to_owned()));
        }
        let total = spending.total();
        let mut metadata = json!({
            "estimates": estimates.rows,
            "range": query.periods.iter().map(|days| range_name(*days, today)).collect::<Vec<_>>().join(", "),
            "totalCost": total.cost,
            "totalRequests": total.requests,
            "unpricedRequests": total.unpriced,
            "providerCosts": spending.by(&[Group::Provider]),
            "modelCosts": spending.by(&[Group::Model]),
            "savings": savings,
        });
        if query.by.contains(&Group::Key) {
            metadata["keyCosts"] = json!(spending.by(&[Group::Key]));
        }
        if !query.by.is_empty() || query.periods.len() > 1 {
            metadata["breakdown"] = json!(spending.breakdown());
        }
        asked.answer(call, &sections, metadata)
    }
}

/// `7d` for the days up to today, `ytd`, or else the dates.
fn range_name(days: Days, today: Date) -> String {
    match days.count() {
        _ if days.to != today => days.to_string(),
        count @ (1 | 7 | 30 | 90) => format!("{count}d"),
        _ if days.from == today.first_of_year() => "ytd".into(),
        count => format!("{count}d"),
    }
}
