//! From the name in a request to the targets that it may use. A request never leaves what it named.

use super::Ranking;
use crate::config::{Config, Dial, Strategy, Target, hint};
use crate::json;
use crate::llm::Operation;

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub name: String,
    pub ranking: Ranking,
    pub dial: Option<Dial>,
    /// Each with its weight.
    pub targets: Vec<(Target, u32)>,
}

/// `name` is a combo, a target or a bare model name, looked up in that order.
pub(crate) fn select(config: &Config, operation: Operation, name: &str) -> Result<Selection, String> {
    let selection = |ranking, targets: Vec<Target>| Selection {
        name: name.into(),
        ranking,
        dial: None,
        targets: targets.into_iter().map(|target| (target, 1)).collect(),
    };
    if let Some(combo) = config.combos_for(operation).get(name) {
        let targets = combo
            .targets
            .iter()
            .cloned()
            .zip(combo.weights.iter().copied())
            .collect();
        return Ok(Selection {
            name: name.into(),
            ranking: Ranking::of(combo.strategy),
            dial: combo.dial,
            targets,
        });
    }
    if let Some(ranking) = Ranking::built_in(name)
        && operation == Operation::Chat
    {
        return Ok(selection(ranking, config.pool.clone()));
    }
    if let Some(target) = config.target(operation, name) {
        return Ok(selection(Ranking::Named, vec![target]));
    }
    let hosts: Vec<_> = config
        .providers
        .values()
        .filter_map(|provider| provider.target(operation, name))
        .collect();
    match hosts.len() {
        0 => Err(unknown(config, operation, name)),
        1 => Ok(selection(Ranking::Named, hosts)),
        _ => Ok(selection(Ranking::of(Strategy::Cheapest), hosts)),
    }
}

/// Whether a key limited to `allowed` may use `selection`: one of those, or single targets within them.
pub(crate) fn is_allowed(config: &Config, operation: Operation, selection: &Selection, allowed: &[String]) -> bool {
    if allowed.contains(&selection.name) {
        return true;
    }
    let allowed = allowed.iter().filter_map(|name| select(config, operation, name).ok());
    let within: Vec<_> = allowed.flat_map(|allowed| allowed.targets).collect();
    let is_combo = config.combo_names(operation).any(|name| name == selection.name);
    !is_combo
        && selection
            .targets
            .iter()
            .all(|(target, _)| within.iter().any(|(other, _)| other.name == target.name))
}

fn unknown(config: &Config, operation: Operation, name: &str) -> String {
    let quoted = json::excerpt(name, 100);
    if operation == Operation::Chat {
        let targets = config.pool.iter().flat_map(|target| [&*target.name, target.model()]);
        return format!(
            "Unknown model or combo `{quoted}`{}",
            hint(name, config.combo_names(operation).chain(targets))
        );
    }
    let targets = config.embedding_targets();
    if targets.is_empty() {
        return format!("`{quoted}` is not an embedding model; no configured provider has one.");
    }
    let known = config
        .embedding_combos
        .keys()
        .map(String::as_str)
        .chain(targets.iter().map(|target| &*target.name));
    format!("`{quoted}` is not an embedding model{}", hint(name, known))
}
