//! Each target's quirks: the catalog's, with the config's laid over them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toml::Table;

use super::Target;
use crate::cache::lock;
use crate::catalog::{Quirks, Subject};
use crate::llm::Wire;

/// It stands beside [`Config`](super::Config), whose released fields cannot grow.
#[derive(Debug, Default)]
pub(crate) struct QuirkBook {
    /// The config's `quirks` tables, under a provider's id or a target's name.
    pub(super) overrides: HashMap<String, Table>,
    /// The providers whose `first_token_timeout_ms` the config sets.
    pub(super) timed_providers: Vec<String>,
    /// Filled as targets are asked about, since the catalog has thousands.
    known: Mutex<HashMap<Arc<str>, Arc<Quirks>>>,
}

impl QuirkBook {
    pub fn of(&self, target: &Target) -> Arc<Quirks> {
        let mut known = lock(&self.known);
        known.entry(target.name.clone()).or_insert_with(|| Arc::new(self.work_out(target))).clone()
    }

    /// Changes what this instance knows of a target, until the config changes.
    pub fn learn(&self, target: &Target, change: impl FnOnce(&mut Quirks)) {
        let mut known = lock(&self.known);
        let quirks = known.entry(target.name.clone()).or_insert_with(|| Arc::new(self.work_out(target)));
        change(Arc::make_mut(quirks));
    }

    pub fn has_own_timeout(&self, target: &Target) -> bool {
        self.timed_providers.contains(&target.provider.id)
    }

    fn work_out(&self, target: &Target) -> Quirks {
        let Target { provider, spec, name } = target;
        let subject = Subject {
            wire: provider.wire,
            catalog_id: provider.catalog_id.as_deref(),
            model: target.model(),
            reasons: spec.reasoning,
        };
        let overrides = [self.overrides.get(&provider.id), self.overrides.get(&**name)];
        let mut quirks = Quirks::of(subject, overrides.into_iter().flatten());
        let prices_cache = spec.price.as_ref().is_some_and(|price| price.base.cache_read.is_some());
        quirks.cache_marks.get_or_insert(provider.wire == Wire::Bedrock && prices_cache);
        quirks.pdf.get_or_insert(spec.vision);
        quirks.temperature &= spec.temperature != Some(false);
        quirks.think_tags &= spec.reasoning;
        quirks
    }
}
