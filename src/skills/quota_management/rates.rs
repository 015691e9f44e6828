//! What is known of a provider's rate limits: what it last said is left, and which of its models are in a cooldown.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::clock;
use crate::providers::QuotaUnit;
use crate::router::health::{BlockState, QuotaReading, QuotaStatus};
use crate::router::{ProviderHealth, TargetHealth};
use crate::skills::question::{Measure, Order};
use crate::skills::report_request::ReportRequest;
use crate::skills::text::{counted, grouped, max_rows, short_table};

const WARNING_PERCENT: f64 = 10.0;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProviderQuota {
    pub provider: String,
    /// The tightest limit, of the unit that was asked about if the provider reports it.
    #[serde(flatten)]
    tightest: Limit,
    /// Every limit of every model.
    limits: Vec<Limit>,
    /// Whether the router would call any of the models now.
    callable: bool,
    cooldowns: Vec<Value>,
    #[serde(skip)]
    state: String,
}

#[derive(Clone, Default, Serialize)]
struct Limit {
    #[serde(flatten)]
    quota: QuotaStatus,
    model: Option<String>,
    unit: Option<QuotaUnit>,
    /// Whether the limit has been reset since it was read.
    reset: bool,
}

/// One for each provider that was asked about, in the order that was asked for.
pub(crate) fn rates(providers: &[ProviderHealth], request: &ReportRequest) -> Vec<ProviderQuota> {
    let mut rates: Vec<_> = providers
        .iter()
        .filter_map(|provider| ProviderQuota::of(provider, request))
        .collect();
    // What is not known comes after what is, whichever end is asked for.
    match request.query.order {
        Some(Order::Most) => rates.sort_by(|a, b| b.usable().unwrap_or(-0.5).total_cmp(&a.usable().unwrap_or(-0.5))),
        Some(Order::Least) => rates.sort_by(|a, b| a.usable().unwrap_or(101.0).total_cmp(&b.usable().unwrap_or(101.0))),
        None => {}
    }
    rates.truncate(max_rows(request.query.top));
    rates
}

pub(crate) fn warnings(rates: &[ProviderQuota]) -> usize {
    rates
        .iter()
        .filter(|rate| {
            rate.tightest
                .quota
                .percent_left
                .is_some_and(|left| left <= WARNING_PERCENT)
        })
        .count()
}

pub(crate) fn sections(rates: &[ProviderQuota]) -> Vec<String> {
    let limited = rates.iter().filter(|rate| !rate.cooldowns.is_empty()).count();
    let summary = format!(
        "Quota at {}; {} at 10% or less, and {limited} with a model that is rate limited now.",
        counted(rates.len() as u64, "provider"),
        warnings(rates)
    );
    let rows = rates
        .iter()
        .map(|rate| [rate.provider.clone(), rate.state.clone(), rate.left()]);
    vec![summary, short_table(["Provider", "Now", "Left, as it last said"], rows)]
}

impl ProviderQuota {
    fn of(provider: &ProviderHealth, request: &ReportRequest) -> Option<Self> {
        let targets = request.covered(provider)?;
        let now = clock::now();
        let limits: Vec<_> = targets.iter().flat_map(|health| Limit::all(health, now)).collect();
        let is_other_unit = |limit: &Limit| match request.query.measure {
            Some(Measure::Requests) => limit.unit != Some(QuotaUnit::Requests),
            Some(Measure::Tokens) => limit.unit == Some(QuotaUnit::Requests),
            _ => false,
        };
        let tightness = |limit: &&Limit| {
            (
                is_other_unit(limit),
                limit.reset,
                limit.quota.percent_left.unwrap_or(100.0),
            )
        };
        let tightest = limits
            .iter()
            .min_by(|a, b| tightness(a).partial_cmp(&tightness(b)).unwrap_or(Ordering::Equal));
        let cooldown =
            |health: &TargetHealth| json!({"model": health.target.model(), "retryAfterMs": health.wait_ms()});
        let cooling = targets
            .iter()
            .filter(|health| health.block_state() == Some(BlockState::Cooldown));
        Some(Self {
            provider: provider.provider.id.clone(),
            tightest: tightest.cloned().unwrap_or_default(),
            callable: targets.iter().any(TargetHealth::is_callable),
            cooldowns: cooling.map(cooldown).collect(),
            state: state(&targets),
            limits,
        })
    }

    /// The percentage that can be used now. A provider that cannot be called has less than any other.
    fn usable(&self) -> Option<f64> {
        if self.callable {
            self.tightest.quota.percent_left
        } else {
            Some(-1.0)
        }
    }

    /// The limits of the tightest model.
    fn left(&self) -> String {
        let Some(model) = &self.tightest.model else {
            return "it has not said".into();
        };
        let limits = self.limits.iter().filter(|limit| limit.model.as_ref() == Some(model));
        format!("{model}: {}", limits.map(Limit::phrase).collect::<Vec<_>>().join("; "))
    }
}

impl Limit {
    fn all(health: &TargetHealth, now: Timestamp) -> Vec<Self> {
        let limit = |reading: QuotaReading| Self {
            quota: QuotaStatus::of(&reading, now),
            model: Some(health.target.model().into()),
            unit: reading.quota.unit,
            reset: !reading.holds(now),
        };
        health.health.readings().into_iter().map(limit).collect()
    }

    fn phrase(&self) -> String {
        let QuotaStatus {
            limit,
            remaining,
            reset_at,
            observed_at,
            ..
        } = &self.quota;
        let mut amount = grouped(remaining.unwrap_or_default());
        amount.extend(limit.map(|limit| format!(" of {}", grouped(limit))));
        amount.extend(self.unit.map(|unit| format!(" {}", unit.name())));
        match (self.reset, reset_at) {
            (true, Some(at)) => format!("reset at {at}, before which it was {amount}"),
            (true, None) => format!(
                "{amount} at {}, probably reset since",
                observed_at.as_deref().unwrap_or_default()
            ),
            (false, Some(at)) => format!("{amount}, until {at}"),
            (false, None) => amount,
        }
    }
}

/// What keeps each model from being called, once for all that share it.
fn state(targets: &[TargetHealth]) -> String {
    let mut reasons = Vec::new();
    let mut by_model = Vec::new();
    for health in targets {
        if let Some(reason) = &health.skip_reason {
            reasons.push(reason.to_string());
            by_model.push(format!("{}: {reason}", health.target.model()));
        }
    }
    match reasons.first() {
        None => "not rate limited".into(),
        Some(first) if reasons.len() == targets.len() && reasons.iter().all(|other| other == first) => first.clone(),
        Some(_) => by_model.join("; "),
    }
}
