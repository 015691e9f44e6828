//! What a URL says beyond its route: a combo whose name has slashes, and how the answer is to be delivered.

use axum::extract::Query;
use http::Uri;
use serde::Deserialize;
use utoipa::IntoParams;

use super::error::ApiError;
use crate::protocol::standard::Delivery;

const COMBOS: &str = "/a2a/combos/";
const CARDS: &str = "/.well-known/";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct DeliveryQuery {
    /// How standard A2A streams an answer: in `chunks` and then `repeated` in the last status, in `chunks` only,
    /// or `whole`. A card passes it on in its URLs.
    #[param(inline)]
    answer: Option<Delivery>,
}

impl DeliveryQuery {
    pub(crate) fn of(uri: &Uri) -> Result<Delivery, ApiError> {
        let Query(query) = Query::<Self>::try_from_uri(uri)
            .map_err(|_| ApiError::bad_request("answer: expected repeated, chunks or whole"))?;
        Ok(query.answer.unwrap_or_default())
    }
}

/// Makes one segment of a name such as `auto/cheap`, so that it fits a route.
pub(crate) fn escape_combo_name(uri: &mut Uri) {
    let Some(rest) = uri.path().strip_prefix(COMBOS) else {
        return;
    };
    let (name, card) = rest.split_at(rest.rfind(CARDS).unwrap_or(rest.len()));
    let escaped = format!(
        "{COMBOS}{}{card}?{}",
        name.replace('/', "%2F"),
        uri.query().unwrap_or_default()
    );
    if let Ok(escaped) = escaped.parse() {
        *uri = escaped;
    }
}
