//! Finds the providers that have a model with all that is asked for, and puts the best first.

use std::cmp::Reverse;
use std::sync::Arc;

use super::candidate::{Auth, Candidate};
use crate::access::Caller;
use crate::catalog::{Entry, MAIN_PROVIDERS, Model};
use crate::clock;
use crate::config::{Config, Provider};
use crate::router::choice::{is_allowed, select};
use crate::router::health::ProviderStatus;
use crate::skills::Call;
use crate::skills::asked::Asked;
use crate::skills::question::{Measure, Order, Query, per_million};
use crate::store::StoreError;

pub async fn search(call: &Call, asked: &Asked, catalog: &[Entry]) -> Result<Vec<Candidate>, StoreError> {
    let query = &asked.query;
    let config = &asked.current.config;
    let mut found = Vec::new();
    if query.configured != Some(false) {
        for status in call.services.router.statuses().await? {
            let provider = config.providers.get(&status.provider);
            found.extend(provider.and_then(|provider| configured(provider, &status, asked, &call.caller)));
        }
    }
    if query.configured != Some(true) && !query.ready {
        let is_configured = |id: &str| config.providers.values().any(|own| own.catalog_id.as_deref() == Some(id));
        let others = catalog.iter().filter(|entry| !is_configured(&entry.id));
        found.extend(others.filter_map(|entry| unconfigured(entry, asked)));
    }
    found.sort_by_key(|candidate| {
        let is_main = MAIN_PROVIDERS.contains(&candidate.id.as_str());
        let readiness = (candidate.ready_target.is_some(), candidate.active, candidate.health == "healthy");
        (!candidate.configured, rank(query, &candidate.first), Reverse((readiness, is_main, candidate.model_count)))
    });
    Ok(found)
}

fn configured(provider: &Arc<Provider>, status: &ProviderStatus, asked: &Asked, caller: &Caller) -> Option<Candidate> {
    let current = &asked.current;
    let target = |model: &str| format!("{}/{model}", provider.id);
    let is_ready = |model: &str| status.is_well() && may_use(&current.config, caller, &target(model));
    let mut models: Vec<_> = provider.models.iter().map(|(name, model)| (name, &**model)).collect();
    models.sort_by_cached_key(|(name, _)| !status.targets.contains(&target(name)));
    keep_matches(&mut models, &provider.id, asked);
    models.retain(|(name, _)| !asked.query.ready || is_ready(name));
    let auth = Auth::of(provider.wire, &provider.key_env, provider.needs_key, provider.key(&current.vars).is_some());
    let mut candidate = Candidate::new(&provider.id, &provider.name, &models, auth)?;
    candidate.configured = true;
    candidate.active = status.missing.is_none();
    candidate.health = status.summary();
    candidate.ready_target = models.iter().find(|(name, _)| is_ready(name)).map(|(name, _)| target(name));
    Some(candidate)
}

fn unconfigured(entry: &Entry, asked: &Asked) -> Option<Candidate> {
    let mut models: Vec<_> = entry.models.iter().collect();
    keep_matches(&mut models, &entry.id, asked);
    // Whether the key of a provider that is not named is set is nobody's business.
    let auth = Auth::of(entry.wire, &entry.key_env, !entry.key_env.is_empty(), false);
    Candidate::new(&entry.id, &entry.name, &models, auth)
}

/// Leaves the models that match, in the order that was asked for.
fn keep_matches(models: &mut Vec<(&String, &Model)>, provider: &str, asked: &Asked) {
    let today = clock::day(clock::now());
    let query = &asked.query;
    models.retain(|(name, model)| {
        query.admits(model) && !model.is_retired(today) && asked.covers(&format!("{provider}/{name}"))
    });
    models.sort_by_key(|(_, model)| rank(query, model));
}

/// Lowest first. What is not known comes last, and with no order asked for all are equal.
fn rank(query: &Query, model: &Model) -> u128 {
    let value = match query.measure {
        Some(Measure::Price) => per_million(model).map(|(input, output)| (input + output).picos()),
        Some(Measure::Context) => model.context.map(u128::from),
        Some(Measure::Output) => model.max_output.map(u128::from),
        _ => return 0,
    };
    value.map_or(u128::MAX, |value| if query.order == Some(Order::Most) { u128::MAX - 1 - value } else { value })
}

fn may_use(config: &Config, caller: &Caller, target: &str) -> bool {
    let Some(allowed) = &caller.limits.combos else {
        return true;
    };
    select(config, target).is_ok_and(|selection| is_allowed(config, &selection, allowed))
}
