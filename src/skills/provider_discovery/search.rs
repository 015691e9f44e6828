//! Finds the providers that have a model with all that is asked for, and puts the best first.

use std::cmp::Reverse;

use super::candidate::{Auth, Candidate};
use crate::catalog::{Entry, MAIN_PROVIDERS, Model};
use crate::clock;
use crate::llm::Operation;
use crate::router::{HealthOverview, ProviderHealth};

use crate::skills::question::{Measure, Order, Query, per_million};
use crate::skills::report_request::ReportRequest;
use crate::store::StoreError;

pub(crate) async fn search(request: &ReportRequest<'_>) -> Result<Vec<Candidate>, StoreError> {
    let query = &request.query;
    let config = &request.settings.config;
    let mut found = Vec::new();
    if query.configured != Some(false) {
        let overview = request.call.services.router.health_overview().await?;
        found.extend(
            overview
                .providers()
                .iter()
                .filter_map(|provider| configured(provider, &overview, request)),
        );
    }
    if query.configured != Some(true) && !query.ready {
        let is_configured = |id: &str| {
            config
                .providers
                .values()
                .any(|own| own.catalog_id.as_deref() == Some(id))
        };
        let others = request.catalog.iter().filter(|entry| !is_configured(&entry.id));
        found.extend(others.filter_map(|entry| unconfigured(entry, request)));
    }
    found.sort_by_key(|candidate| {
        let is_main = MAIN_PROVIDERS.contains(&candidate.id.as_str());
        let readiness = (
            candidate.ready_target.is_some(),
            candidate.active,
            candidate.health == "healthy",
        );
        (
            !candidate.configured,
            rank(query, &candidate.first),
            Reverse((readiness, is_main, candidate.model_count)),
        )
    });
    Ok(found)
}

fn configured(health: &ProviderHealth, overview: &HealthOverview, request: &ReportRequest) -> Option<Candidate> {
    let provider = &health.provider;
    let vars = &request.settings.vars;
    let is_in_use = |model: &str| health.targets.iter().any(|used| used.target.model() == model);
    let mut models: Vec<_> = provider.models.iter().map(|(name, model)| (name, &**model)).collect();
    models.sort_by_cached_key(|(name, _)| !is_in_use(name));
    keep_matches(&mut models, &provider.id, request);
    // A model that has never been called is no reason to recommend a provider at which all the others are down.
    let is_up = health.is_up();
    let is_ready = |model: &str| {
        is_up
            && provider
                .target(Operation::Chat, model)
                .is_some_and(|target| overview.of(&target).is_well() && request.may_use(&target.name))
    };
    models.retain(|(name, _)| !request.query.ready || is_ready(name));
    let auth = Auth::of(
        provider.wire,
        &provider.key_env,
        provider.needs_key,
        provider.has_key(vars),
    );
    let mut candidate = Candidate::new(&provider.id, &provider.name, &models, auth)?;
    candidate.configured = true;
    candidate.active = overview.is_set_up(provider);
    candidate.health = health.summary();
    candidate.ready_target = models
        .iter()
        .find(|(name, _)| is_ready(name))
        .map(|(name, _)| format!("{}/{name}", provider.id));
    Some(candidate)
}

fn unconfigured(entry: &Entry, request: &ReportRequest) -> Option<Candidate> {
    let mut models: Vec<_> = entry.models.iter().collect();
    keep_matches(&mut models, &entry.id, request);
    // Whether the key of a provider that is not named is set is nobody's business.
    let auth = Auth::of(entry.wire, &entry.key_env, !entry.key_env.is_empty(), false);
    Candidate::new(&entry.id, &entry.name, &models, auth)
}

/// Leaves the models that match, in the order that was asked for.
fn keep_matches(models: &mut Vec<(&String, &Model)>, provider: &str, request: &ReportRequest) {
    let today = clock::day(clock::now());
    let query = &request.query;
    models.retain(|(name, model)| {
        query.admits(model) && !model.is_retired(today) && request.covers(&format!("{provider}/{name}"))
    });
    models.sort_by_key(|(_, model)| rank(query, model));
}

/// Lowest first. What is not known comes last, and with no order asked for all are equal.
fn rank(query: &Query, model: &Model) -> u128 {
    let value = match query.measure {
        Some(Measure::Price) => per_million(model).map(|(input, output)| (input + output).picos()),
        Some(Measure::InputPrice) => per_million(model).map(|(input, _)| input.picos()),
        Some(Measure::OutputPrice) => per_million(model).map(|(_, output)| output.picos()),
        Some(Measure::Context) => model.context.map(u128::from),
        Some(Measure::Output) => model.max_output.map(u128::from),
        _ => return 0,
    };
    value.map_or(u128::MAX, |value| {
        if query.order == Some(Order::Most) {
            u128::MAX - 1 - value
        } else {
            value
        }
    })
}
