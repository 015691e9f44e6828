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

/// Why a request's body was not read.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("The request body is over the limit of 4 MiB, or was cut short")]
    TooLarge,
    #[error("The JSON is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("The JSON has more than the limit of {0} values; send bulk data as text")]
    TooManyValues(usize),
    #[error("The body is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("The body must be a JSON object")]
    NotObject,
}

impl From<BodyError> for ApiError {
    fn from(error: BodyError) -> Self {
        let status = match error {
            BodyError::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.to_string())
    }
}

/// A JSON object, whatever the request calls its content type. An empty body is `{}`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let fields = object(request.into_body()).await?;
        Ok(Self(json::parse("body", Value::Object(fields))?))
    }
}

pub async fn bytes(body: Body) -> Result<Bytes, BodyError> {
    axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| BodyError::TooLarge)
}

pub async fn object(body: Body) -> Result<serde_json::Map<String, Value>, BodyError> {
    let bytes = bytes(body).await?;
    if bytes.is_empty() {
        return Ok(serde_json::Map::new());
    }
    match value(&bytes)? {
        Value::Object(fields) => Ok(fields),
        _ => Err(BodyError::NotObject),
    }
}

pub fn value(bytes: &[u8]) -> Result<Value, BodyError> {
    value_within(bytes, MAX_VALUES)
}

pub fn value_within(bytes: &[u8], most_values: usize) -> Result<Value, BodyError> {
    let shape = json::Shape::of(bytes);
    if shape.depth > MAX_DEPTH {
        return Err(BodyError::TooDeep);
    }
    if shape.values > most_values {
        return Err(BodyError::TooManyValues(most_values));
    }
    let without_byte_order_mark = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    Ok(serde_json::from_slice(without_byte_order_mark)?)
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
