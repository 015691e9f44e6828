//! From a request's path and headers to what its calls' records say of their origin.

use http::request::Parts;

use super::error::ApiError;
use super::input::header;
use crate::api;
use crate::origin::{BadTags, Door, Origin, Tags, TraceParent};

const TAGS: &str = "x-waypost-tags";

pub(crate) fn of(parts: &Parts) -> Result<Origin, ApiError> {
    let mut tags = Tags::default();
    for list in parts.headers.get_all(TAGS) {
        let list = str::from_utf8(list.as_bytes()).map_err(|_| BadTags::NotText);
        list.and_then(|list| tags.add_list(list))
            .map_err(|error| ApiError::bad_request(format!("{TAGS}: {error}")))?;
    }
    let trace = header(&parts.headers, "traceparent").and_then(TraceParent::parse);
    Ok(Origin {
        door: door(parts.uri.path()),
        tags,
        trace,
    })
}

fn door(path: &str) -> Door {
    if path == "/mcp" {
        return Door::Mcp;
    }
    let model_api = api::routes().find(|(own, _)| path.strip_prefix("/v1") == Some(own));
    model_api.map_or(Door::A2a, |(_, door)| door)
}
