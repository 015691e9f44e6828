//! A provider while its config is being read.

use std::sync::Arc;

use super::embeddings::EmbeddingDraft;
use super::{Provider, hint};
use crate::catalog::{self, Model};
use crate::json;

/// A provider whose pool is still being gathered.
pub(super) struct Draft {
    pub provider: Provider,
    pub embeddings: EmbeddingDraft,
    pub pool: Vec<String>,
    pub default_pool: Vec<String>,
    pub self_hosted: bool,
    pub offset: Option<usize>,
}

impl Draft {
    pub(super) fn is_empty(&self) -> bool {
        self.pool.is_empty() && !self.embeddings.is_used
    }

    pub(super) fn known(&self, model: &str) -> Result<Arc<Model>, String> {
        let Provider { id, models, .. } = &self.provider;
        let listed = models
            .get(model)
            .or_else(|| models.get(catalog::model_of_price_key(model)?));
        match listed {
            Some(known) => Ok(known.clone()),
            None if self.self_hosted && (1..=256).contains(&model.len()) => Ok(Arc::new(Model::free())),
            None => Err(format!(
                "provider `{id}` has no model `{}`{}",
                json::excerpt(model, 100),
                hint(
                    model,
                    models
                        .keys()
                        .chain(self.embeddings.models.keys().filter(|name| !models.contains_key(*name)))
                )
            )),
        }
    }
}
