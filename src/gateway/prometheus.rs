//! A server's metrics for Prometheus, counted from the records of its calls.

use std::collections::HashSet;
use std::sync::Mutex;

use prometheus::{
    CounterVec, HistogramVec, IntCounterVec, IntGaugeVec, Registry, Result, TextEncoder, histogram_opts, opts,
};

use crate::cache::lock;
use crate::history::{AttemptRecord, CallOutcome, CallRecord};
use crate::router::health::ProviderStatus;

/// A caller can name any model of a provider, and each label's value is kept for as long as the process lives.
const MAX_MODELS: usize = 200;
const OTHER_MODEL: &str = "other";
const SECONDS: [f64; 10] = [0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

pub(crate) struct Prometheus {
    registry: Registry,
    calls: IntCounterVec,
    attempts: IntCounterVec,
    tokens: IntCounterVec,
    cost: CounterVec,
    first_token: HistogramVec,
    /// The targets whose model has a label of its own.
    labelled: Mutex<HashSet<String>>,
}

impl Prometheus {
    pub(super) fn new() -> Result<Self> {
        let calls = opts!("waypost_calls_total", "Calls that have ended.");
        let attempts = opts!("waypost_attempts_total", "Requests to providers that have ended.");
        let tokens = opts!("waypost_tokens_total", "Tokens that providers have counted.");
        let cost = opts!(
            "waypost_cost_usd_total",
            "What the requests to providers cost, in US dollars."
        );
        let first_token = histogram_opts!(
            "waypost_time_to_first_token_seconds",
            "From a request to a provider until its first output.",
            SECONDS.to_vec()
        );
        let metrics = Self {
            registry: Registry::new(),
            calls: IntCounterVec::new(calls, &["api", "outcome"])?,
            attempts: IntCounterVec::new(attempts, &["provider", "model", "outcome"])?,
            tokens: IntCounterVec::new(tokens, &["provider", "model", "kind"])?,
            cost: CounterVec::new(cost, &["provider", "model"])?,
            first_token: HistogramVec::new(first_token, &["provider", "model"])?,
            labelled: Mutex::default(),
        };
        metrics.registry.register(Box::new(metrics.calls.clone()))?;
        metrics.registry.register(Box::new(metrics.attempts.clone()))?;
        metrics.registry.register(Box::new(metrics.tokens.clone()))?;
        metrics.registry.register(Box::new(metrics.cost.clone()))?;
        metrics.registry.register(Box::new(metrics.first_token.clone()))?;
        Ok(metrics)
    }

    pub(super) fn count(&self, call: &CallRecord) {
        self.calls
            .with_label_values(&[call.door.name(), call.outcome.name()])
            .inc();
        for attempt in &call.attempts {
            self.count_attempt(attempt);
        }
    }

    pub(crate) fn text(&self, providers: &[ProviderStatus]) -> Result<String> {
        let mut families = self.registry.gather();
        families.extend(breakers(providers)?.gather());
        TextEncoder::new().encode_to_string(&families)
    }

    fn count_attempt(&self, attempt: &AttemptRecord) {
        let (provider, mut model) = attempt.provider_and_model();
        if !self.has_own_label(attempt) {
            model = OTHER_MODEL;
        }
        self.attempts
            .with_label_values(&[provider, model, attempt.outcome.name()])
            .inc();
        self.cost
            .with_label_values(&[provider, model])
            .inc_by(attempt.cost.dollars());
        let cached = attempt.cache.read.saturating_add(attempt.cache.written);
        let tokens = [
            ("input", attempt.prompt_tokens.saturating_sub(cached)),
            ("cache_read", attempt.cache.read),
            ("cache_write", attempt.cache.written),
            ("output", attempt.completion_tokens),
        ];
        for (kind, count) in tokens {
            if count > 0 {
                self.tokens.with_label_values(&[provider, model, kind]).inc_by(count);
            }
        }
        if let Some(millis) = attempt.first_output_ms {
            self.first_token
                .with_label_values(&[provider, model])
                .observe(millis as f64 / 1000.0);
        }
    }

    /// A model gets one with its first answer, so that mistyped names take none.
    fn has_own_label(&self, attempt: &AttemptRecord) -> bool {
        let mut labelled = lock(&self.labelled);
        if labelled.contains(&attempt.target) {
            return true;
        }
        let has_answered = attempt.outcome == CallOutcome::Answered || attempt.first_output_ms.is_some();
        has_answered && labelled.len() < MAX_MODELS && labelled.insert(attempt.target.clone())
    }
}

/// Health is shared by all instances, so it is read afresh and not counted.
fn breakers(providers: &[ProviderStatus]) -> Result<Registry> {
    let open = opts!(
        "waypost_breaker_open",
        "1 while a provider's breaker is open, or it is locked out or rate limited."
    );
    let blocked = opts!(
        "waypost_models_blocked",
        "A provider's models that are blocked on their own."
    );
    let open = IntGaugeVec::new(open, &["provider"])?;
    let blocked = IntGaugeVec::new(blocked, &["provider"])?;
    for status in providers {
        open.with_label_values(&[&status.provider])
            .set(status.state.is_some().into());
        blocked
            .with_label_values(&[&status.provider])
            .set(status.blocked_models.len() as i64);
    }
    let registry = Registry::new();
    registry.register(Box::new(open))?;
    registry.register(Box::new(blocked))?;
    Ok(registry)
}
