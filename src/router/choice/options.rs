//! What a request's metadata asks to be routed to.

use crate::message::Metadata;

/// The combo, target or model that the caller named, whatever else is wrong with `metadata`.
pub(crate) fn named_in(metadata: &Metadata) -> Option<&str> {
    let names = ["combo", "model"]
        .into_iter()
        .filter_map(|field| metadata.get(field)?.as_str());
    names.map(str::trim).find(|name| !name.is_empty())
}
