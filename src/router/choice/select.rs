//! From the name in a request to the targets that it may use. A request never leaves what it named.

use super::Ranking;
use crate::config::{Config, Strategy, Target, hint};
use crate::json;

#[derive(Clone, Debug)]
pub struct Selection {
    pub name: String,
    pub ranking: Ranking,
    /// Each with its weight.
    pub targets: Vec<(Target, u32)>,
}

/// `name` is a combo, a target or a bare model name, looked up in that order.
pub fn select(config: &Config, name: &str) -> Result<Selection, String> {
    let selection = |ranking, targets: Vec<Target>| Selection {
        name: name.into(),
        ranking,
        targets: targets.into_iter().map(|target| (target, 1)).collect(),
    };
    if let Some(combo) = config.combos.get(name) {
        let targets = combo.targets.iter().cloned().zip(combo.weights.iter().copied()).collect();
        return Ok(Selection { name: name.into(), ranking: Ranking::of(combo.strategy), targets });
    }
    if let Some(ranking) = Ranking::built_in(name) {
        return Ok(selection(ranking, config.pool.clone()));
    }
    if let Some(target) = config.target(name) {
        return Ok(selection(Ranking::Named, vec![target]));
    }
    let hosts: Vec<_> = config.providers.values().filter_map(|provider| provider.target(name)).collect();
    if hosts.is_empty() {
        let known = config.combo_names().chain(config.pool.iter().flat_map(|target| [&*target.name, target.model()]));
        return Err(format!("Unknown model or combo `{}`{}", json::excerpt(name, 100), hint(name, known)));
    }
    Ok(selection(if hosts.len() == 1 { Ranking::Named } else { Ranking::of(Strategy::Cheapest) }, hosts))
}

/// Whether a key limited to `allowed` may use `selection`: one of those, or single targets within them.
pub fn is_allowed(config: &Config, selection: &Selection, allowed: &[String]) -> bool {
    if allowed.contains(&selection.name) {
        return true;
    }
    let within: Vec<_> =
        allowed.iter().filter_map(|name| select(config, name).ok()).flat_map(|allowed| allowed.targets).collect();
    let is_combo = config.combo_names().any(|name| name == selection.name);
    !is_combo && selection.targets.iter().all(|(target, _)| within.iter().any(|(other, _)| other.name == target.name))
}
