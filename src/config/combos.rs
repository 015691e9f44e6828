//! A combo from its table.

use std::collections::HashSet;

use toml::Spanned;

use super::document::ComboTable;
use super::resolve::Resolver;
use super::{Combo, Config, ConfigError, Strategy, Target};

impl Resolver<'_> {
    /// Adds it to each of `configs` that has all of its targets.
    pub(super) fn add_combo(
        &self,
        configs: [&mut Config; 2],
        name: &Spanned<String>,
        table: &ComboTable,
    ) -> Result<(), ConfigError> {
        let has_all = |config: &Config| table.targets.iter().all(|target| config.target(target.as_ref()).is_some());
        let homes: Vec<_> = configs.into_iter().filter(|config| has_all(config)).collect();
        if homes.is_empty() {
            return Err(self.fault(name, "a combo is for chat or for embeddings, and this one has models of each kind"));
        }
        for config in homes {
            let combo = self.combo(config, name, table)?;
            config.combos.insert(name.as_ref().clone(), combo);
        }
        Ok(())
    }

    fn combo(&self, config: &Config, name: &Spanned<String>, table: &ComboTable) -> Result<Combo, ConfigError> {
        let targets: Vec<Target> = table.targets.iter().filter_map(|target| config.target(target.as_ref())).collect();
        if targets.is_empty() {
            return Err(self.fault(name, "a combo needs at least one of `targets`"));
        }
        let mut seen = HashSet::new();
        if let Some(repeat) = targets.iter().position(|target| !seen.insert(&target.name)) {
            return Err(self.fault(&table.targets[repeat], "this target is in the combo already; each is tried once"));
        }
        let weights = match &table.weights {
            None => vec![1; targets.len()],
            Some(weights) if table.strategy() == Strategy::Weighted && weights.as_ref().len() == targets.len() => {
                weights.as_ref().clone()
            }
            Some(weights) => {
                return Err(
                    self.fault(weights, "`weights` needs `strategy = \"weighted\"` and one number for each target")
                );
            }
        };
        Ok(Combo { strategy: table.strategy(), targets, weights })
    }
}
