//! Request bodies, within their limits.

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::ApiError;
use crate::json;

/// Lambda takes 6 MB, after base64.
const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
/// A parsed value takes some 40 times the bytes of `0,`, so size alone would not bound memory.
const MAX_VALUES: usize = 50_000;

/// A JSON object, whatever the request calls its content type. An empty body is `{}`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        Ok(Self(json::parse("body", Value::Object(object(request.into_body()).await?)).map_err(ApiError::bad_request)?))
    }
}

pub async fn bytes(body: Body) -> Result<Bytes, ApiError> {
    let too_large = |_| {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "The request body is over the limit of 4 MiB, or was cut short")
    };
    axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(too_large)
}

pub async fn object(body: Body) -> Result<serde_json::Map<String, Value>, ApiError> {
    match bytes(body).await? {
        bytes if bytes.is_empty() => Ok(serde_json::Map::new()),
        bytes => match value(&bytes).map_err(ApiError::bad_request)? {
            Value::Object(fields) => Ok(fields),
            _ => Err(ApiError::bad_request("The body must be a JSON object")),
        },
    }
}

pub fn value(bytes: &[u8]) -> Result<Value, String> {
    check_shape(bytes)?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
        .map_err(|error| format!("The body is not JSON: {error}"))
}

fn check_shape(bytes: &[u8]) -> Result<(), String> {
    match json::Shape::of(bytes) {
        shape if shape.depth > MAX_DEPTH => {
            Err(format!("The JSON is nested deeper than the limit of {MAX_DEPTH} levels"))
        }
        shape if shape.values > MAX_VALUES => {
            Err(format!("The JSON has more than the limit of {MAX_VALUES} values; send bulk data as text"))
        }
        _ => Ok(()),
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
