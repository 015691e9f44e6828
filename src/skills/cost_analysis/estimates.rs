//! What a call would cost on each model that a question covers.

use std::cmp::Reverse;

use serde::Serialize;

use crate::config::{Config, Target};
use crate::llm::Operation;
use crate::money::Usd;
use crate::router::choice::{Requirements, select};
use crate::skills::question::{Measure, Order, per_million};
use crate::skills::report_request::ReportRequest;
use crate::skills::smart_routing::supposed_requirements;
use crate::skills::text::{grouped, max_rows, or_unknown, short_table};

pub(crate) struct Estimates {
    /// Cheapest first, unless the most expensive was asked for.
    pub rows: Vec<Estimate>,
    requirements: Requirements,
    calls: u64,
    /// How many models were left out because they cannot hold the prompt.
    too_small: usize,
}

#[derive(Serialize)]
pub(crate) struct Estimate {
    provider: String,
    model: String,
    /// Null if its price is unknown.
    cost: Option<Usd>,
    #[serde(skip)]
    per_million: Option<(Usd, Usd)>,
    /// The answer's tokens, which the model's own limit may lower.
    #[serde(skip)]
    answer: u64,
}

impl Estimates {
    pub(crate) fn of(config: &Config, request: &ReportRequest) -> Self {
        let query = &request.query;
        let requirements = supposed_requirements(&request.call.input.messages, query.prompt_length, query.max_tokens);
        let calls = query.calls.unwrap_or(1);
        let holds_prompt = |target: &Target| {
            target
                .spec
                .context
                .is_none_or(|context| context >= requirements.size.tokens)
        };
        let (fitting, too_small): (Vec<_>, Vec<_>) = targets(config, request).into_iter().partition(holds_prompt);
        let mut rows: Vec<_> = fitting
            .iter()
            .map(|target| Estimate::of(target, &requirements, calls))
            .collect();
        rows.sort_by_key(|estimate| (estimate.cost.is_none(), estimate.cost));
        if query.order == Some(Order::Most) && query.measure.is_none_or(|measure| measure == Measure::Price) {
            rows.sort_by_key(|estimate| Reverse(estimate.cost));
        }
        rows.truncate(max_rows(query.top));
        Self {
            rows,
            requirements,
            calls,
            too_small: too_small.len(),
        }
    }

    pub(crate) fn sections(&self) -> Vec<String> {
        let prompt = grouped(self.requirements.size.tokens);
        let answer = grouped(self.requirements.expected_answer(u64::MAX));
        let times = if self.calls == 1 {
            String::new()
        } else {
            format!(", {} times,", grouped(self.calls))
        };
        let lead = if self.rows.is_empty() {
            "No configured model fits that, so there is nothing to price.".into()
        } else {
            format!("A prompt of {prompt} tokens with an answer of {answer}{times} would cost:")
        };
        let heads = [
            "Model",
            "USD",
            "Tokens of answer",
            "USD per million in",
            "USD per million out",
        ];
        let mut sections = vec![lead, short_table(heads, self.rows.iter().map(Estimate::cells))];
        if self.too_small > 0 {
            sections.push(format!(
                "Models left out because they cannot hold {prompt} tokens: {}.",
                self.too_small
            ));
        }
        sections
    }
}

impl Estimate {
    fn of(target: &Target, requirements: &Requirements, calls: u64) -> Self {
        let limit = target.spec.max_output.unwrap_or(u64::MAX);
        Self {
            provider: target.provider.id.clone(),
            model: target.model().into(),
            cost: target
                .spec
                .price
                .as_ref()
                .map(|price| requirements.expected_cost(price, requirements.size, limit).times(calls)),
            per_million: per_million(&target.spec),
            answer: requirements.expected_answer(limit),
        }
    }

    fn cells(&self) -> [String; 5] {
        [
            format!("{}/{}", self.provider, self.model),
            or_unknown(self.cost),
            self.answer.to_string(),
            or_unknown(self.per_million.map(|(input, _)| input)),
            or_unknown(self.per_million.map(|(_, output)| output)),
        ]
    }
}

/// Those of the combo or the pool. A model that is named is also looked for outside them.
fn targets(config: &Config, request: &ReportRequest) -> Vec<Target> {
    let query = &request.query;
    let mut targets = match query
        .combo
        .as_ref()
        .and_then(|combo| select(config, Operation::Chat, combo).ok())
    {
        Some(combo) => combo.targets.into_iter().map(|(target, _)| target).collect(),
        None => config.pool.clone(),
    };
    targets.retain(|target| query.covers(&target.name));
    for name in &query.models {
        let is_found = !name.is_whole() && targets.iter().any(|target| name.matches(&target.name));
        if is_found || query.combo.is_some() {
            continue;
        }
        for provider in config.providers.values() {
            for target in provider
                .models
                .keys()
                .filter_map(|model| provider.target(Operation::Chat, model))
            {
                let is_new = targets.iter().all(|known| known.name != target.name);
                if is_new && name.matches(&target.name) && query.covers(&target.name) {
                    targets.push(target);
                }
            }
        }
    }
    targets.retain(|target| query.admits(&target.spec));
    targets
}
