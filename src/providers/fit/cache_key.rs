//! The key by which a provider sends all of a session's calls to one cache.

use serde_json::{Map, Value};

use super::Fitting;

impl Fitting<'_> {
    /// Sends the session's id as that key, unless the caller has given one.
    pub(super) fn add_cache_key(&self, fields: &mut Map<String, Value>) {
        let field = &self.quirks.cache_key;
        if let Some(session) = self.to.session
            && !field.is_empty()
        {
            fields.entry(field).or_insert_with(|| session.as_str().into());
        }
    }
}
