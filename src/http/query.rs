//! Query strings, and the times, days and keys in them.

use std::time::Duration;

use axum::extract::FromRequestParts;
use http::request::Parts;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::de::DeserializeOwned;

use super::error::ApiError;
use crate::access::{Caller, Owner, Team};
use crate::clock;

const DAY: Duration = Duration::from_secs(86_400);
const DEFAULT_PAGE_SIZE: u32 = 50;
const MAX_PAGE_SIZE: u32 = 200;

/// A query in which an empty value, as a form sends it, is the same as none.
pub(crate) struct Filters<T>(pub T);

/// Whose data a request may see, once its `key` filter is applied.
pub(crate) enum KeyFilter {
    Everyone,
    /// This owner and its subkeys.
    Only(Owner),
    /// A caller asked for another's.
    Nobody,
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Filters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let mut given = url::form_urlencoded::Serializer::new(String::new());
        for (name, value) in pairs.filter(|(_, value)| !value.trim().is_empty()) {
            given.append_pair(&name, value.trim());
        }
        let uri = format!("/?{}", given.finish())
            .parse()
            .map_err(|_| ApiError::bad_request("The query is too long"))?;
        match axum::extract::Query::try_from_uri(&uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(error) => Err(ApiError::bad_request(error.body_text())),
        }
    }
}

impl KeyFilter {
    pub(crate) fn of(caller: &Caller, key: Option<&str>) -> Result<Self, ApiError> {
        let not_an_id = || ApiError::bad_request("key: expected a key's id, not its name");
        let named = key.map(|key| Owner::parse(key).ok_or_else(not_an_id)).transpose()?;
        Ok(match (caller.view(), named) {
            (None, None) => Self::Everyone,
            (None, Some(named)) => Self::Only(named),
            (Some(own), Some(named)) if own.covers(&named) => Self::Only(named),
            (Some(_), Some(_)) => Self::Nobody,
            (Some(own), None) => Self::Only(own.clone()),
        })
    }

    pub(crate) fn owner(&self) -> Option<Owner> {
        match self {
            Self::Only(owner) => Some(owner.clone()),
            Self::Everyone | Self::Nobody => None,
        }
    }
}

pub(crate) fn team(id: Option<String>) -> Result<Option<String>, ApiError> {
    if id.as_deref().is_some_and(|id| !Team::is_id(id)) {
        return Err(ApiError::bad_request("team: expected a team's id, not its name"));
    }
    Ok(id)
}

pub(crate) fn day(field: &str, text: &str) -> Result<Date, ApiError> {
    as_day(text).ok_or_else(|| ApiError::bad_request(format!("{field}: expected a day such as 2030-01-31")))
}

/// The `from` and `to` of a search of the history.
pub(crate) fn range(from: Option<&str>, to: Option<&str>) -> Result<(Option<Timestamp>, Option<Timestamp>), ApiError> {
    let from = from.map(|text| start("from", text)).transpose()?;
    let to = to.map(|text| end("to", text)).transpose()?;
    if from.zip(to).is_some_and(|(from, to)| from > to) {
        return Err(ApiError::bad_request("from: it is later than `to`"));
    }
    Ok((from, to))
}

/// From the `limit` of a search of calls, sessions or the audit trail.
pub(crate) fn page_size(limit: Option<u32>) -> u16 {
    limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, MAX_PAGE_SIZE) as u16
}

pub(crate) fn bad_cursor() -> ApiError {
    ApiError::bad_request("cursor: expected the `next` of an earlier page")
}

/// A time, or the first moment of a day of UTC.
fn start(field: &str, text: &str) -> Result<Timestamp, ApiError> {
    as_day(text).map(clock::start_of).map_or_else(|| time(field, text), Ok)
}

/// A time, or the last moment of a day of UTC.
pub(crate) fn end(field: &str, text: &str) -> Result<Timestamp, ApiError> {
    let last_moment = |day| clock::after(clock::start_of(day), DAY - Duration::from_millis(1));
    as_day(text).map(last_moment).map_or_else(|| time(field, text), Ok)
}

/// A time would parse as a day too, and lose its hour and its zone.
fn as_day(text: &str) -> Option<Date> {
    if text.len() == "2030-01-31".len() {
        text.parse().ok()
    } else {
        None
    }
}

fn time(field: &str, text: &str) -> Result<Timestamp, ApiError> {
    // The plus of an offset that was not escaped arrives as a space.
    let parsed = text.parse().or_else(|_| text.replace(' ', "+").parse());
    parsed.map_err(|_| {
        ApiError::bad_request(format!(
            "{field}: expected a day or a time, such as 2030-01-31 or 2030-01-31T09:00:00Z"
        ))
    })
}
