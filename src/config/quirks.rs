//! Each target's quirks: the catalog's, with the config's laid over them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toml::{Spanned, Table};

use super::document::ProviderTable;
use super::resolve::Resolver;
use super::{ConfigError, Target};
use crate::cache::lock;
use crate::catalog::{Quirks, Subject};
use crate::llm::Wire;

#[derive(Debug, Default)]
pub(super) struct ProviderQuirks {
    /// The config's `quirks` table for all of the provider's models.
    pub of_provider: Table,
    pub by_model: HashMap<String, Table>,
    /// By target. It is filled as targets are asked about, since the catalog has thousands.
    known: Mutex<HashMap<Arc<str>, Arc<Quirks>>>,
}

impl Target {
    pub(crate) fn quirks(&self) -> Arc<Quirks> {
        let mut known = lock(&self.provider.quirks.known);
        known
            .entry(self.name.clone())
            .or_insert_with(|| Arc::new(self.stated_quirks()))
            .clone()
    }

    /// Changes what this instance knows of the target, until the config changes.
    pub(crate) fn learn_quirk(&self, change: impl FnOnce(&mut Quirks)) {
        let mut known = lock(&self.provider.quirks.known);
        let quirks = known
            .entry(self.name.clone())
            .or_insert_with(|| Arc::new(self.stated_quirks()));
        change(Arc::make_mut(quirks));
    }

    fn stated_quirks(&self) -> Quirks {
        let Self { provider, spec, .. } = self;
        let subject = Subject {
            wire: provider.wire,
            catalog_id: provider.catalog_id.as_deref(),
            model: self.model(),
            reasons: spec.reasoning,
        };
        let overrides = [
            Some(&provider.quirks.of_provider),
            provider.quirks.by_model.get(self.model()),
        ];
        let mut quirks = Quirks::of(subject, overrides.into_iter().flatten());
        let prices_cache = spec.price.as_ref().is_some_and(|price| price.base.cache_read.is_some());
        quirks
            .cache_marks
            .get_or_insert(provider.wire == Wire::Bedrock && prices_cache);
        quirks.pdf.get_or_insert(spec.vision);
        quirks.temperature &= spec.temperature != Some(false);
        quirks.think_tags &= spec.reasoning;
        quirks
    }
}

impl Resolver<'_> {
    pub(super) fn quirks(&self, table: &ProviderTable) -> Result<ProviderQuirks, ConfigError> {
        let mut quirks = ProviderQuirks::default();
        quirks.of_provider = self.checked_quirks(table.quirks.as_ref())?;
        for (name, model) in &table.models {
            let mut of_model = model.implied_quirks();
            of_model.retain(|quirk, _| !quirks.of_provider.contains_key(quirk));
            of_model.extend(self.checked_quirks(model.quirks.as_ref())?);
            quirks.by_model.insert(name.as_ref().clone(), of_model);
        }
        Ok(quirks)
    }

    fn checked_quirks(&self, table: Option<&Spanned<Table>>) -> Result<Table, ConfigError> {
        let Some(table) = table else {
            return Ok(Table::new());
        };
        match Quirks::read(table.as_ref().clone()) {
            Ok(_) => Ok(table.as_ref().clone()),
            Err(error) => Err(self.error_at(table, format!("`quirks`: {}", ConfigError::of_toml("", &error).message))),
        }
    }
}
