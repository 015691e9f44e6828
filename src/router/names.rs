//! The names of the models and combos that a caller may use.

use indexmap::IndexSet;

use super::choice::{Requirements, Selection};
use super::planning::selection;
use super::{Chat, RouteError, Router};
use crate::access::Caller;
use crate::llm::Operation;
use crate::store::StoreError;

impl Router {
    /// What `name` stands for, if the caller may use it.
    pub(crate) async fn select(&self, caller: &Caller, name: &str) -> Result<Selection, RouteError> {
        let config = &self.live.current().await?.config;
        if config.pool.is_empty() {
            return Err(RouteError::NoProvider);
        }
        selection(config, Operation::Chat, caller, name)
    }

    /// The combos that the caller may name, and then the targets in them and in the pool.
    pub(crate) async fn selections(&self, caller: &Caller) -> Result<Vec<Selection>, StoreError> {
        let config = &self.live.current().await?.config;
        let in_combos = config.combos.values().flat_map(|combo| &combo.targets);
        let targets = config.pool.iter().chain(in_combos).map(|target| &*target.name);
        let of_key = caller.limits.combos.iter().flatten().map(String::as_str);
        let names: IndexSet<_> = config.combo_names(Operation::Chat).chain(of_key).chain(targets).collect();
        let selected = names.into_iter().filter_map(|name| {
            // A stand-in for `auto` is listed under its own name.
            selection(config, Operation::Chat, caller, name).ok().filter(|selected| selected.name == name)
        });
        Ok(selected.filter(|selected| !selected.targets.is_empty()).collect())
    }
}

impl Chat {
    /// The guess at the prompt's size by which targets are chosen.
    pub(crate) fn estimated_tokens(&self) -> u64 {
        Requirements::of(self).size.tokens
    }
}
