//! The models that a key may name, in one form that the SDKs of both OpenAI and Anthropic read.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::router::choice::Selection;

#[derive(Serialize, ToSchema)]
pub(crate) struct ModelList {
    object: &'static str,
    data: Vec<ListedModel>,
    /// Always false: the list is one page.
    has_more: bool,
    first_id: Option<String>,
    last_id: Option<String>,
}

/// A combo or a target. Both SDKs require a date, and zero stands for one that is not known.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
pub(crate) struct ListedModel {
    id: String,
    object: &'static str,
    r#type: &'static str,
    display_name: String,
    /// The provider, or `waypost` for a combo.
    owned_by: String,
    created: u64,
    created_at: &'static str,
    /// The largest context among its targets, in tokens.
    max_input_tokens: Option<u64>,
    /// The longest answer that any of its targets gives.
    max_tokens: Option<u64>,
}

impl ModelList {
    pub(crate) fn of(selections: &[Selection]) -> Self {
        let id = |selection: &Selection| selection.name.clone();
        Self {
            object: "list",
            data: selections.iter().map(ListedModel::of).collect(),
            has_more: false,
            first_id: selections.first().map(id),
            last_id: selections.last().map(id),
        }
    }
}

impl ListedModel {
    pub(crate) fn of(selection: &Selection) -> Self {
        let targets = || selection.targets.iter().map(|(target, _)| target);
        let named = targets().find(|target| *target.name == selection.name);
        Self {
            id: selection.name.clone(),
            object: "model",
            r#type: "model",
            display_name: selection.name.clone(),
            owned_by: named.map_or("waypost", |target| &target.provider.id).to_owned(),
            created: 0,
            created_at: "1970-01-01T00:00:00Z",
            max_input_tokens: targets().filter_map(|target| target.spec.context).max(),
            max_tokens: targets().filter_map(|target| target.spec.max_output).max(),
        }
    }
}
