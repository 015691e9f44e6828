//! JSON-RPC 2.0 envelopes.

use std::time::Duration;

use http::StatusCode;
use serde::Serialize;
use serde_json::Value;

use super::dialect::expects_bad_request;
use crate::json::{self, FieldError};

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const SWITCHED_OFF: i32 = -32000;

pub(crate) struct Request {
    pub method: String,
    pub params: Value,
}

#[derive(Debug, Serialize)]
pub(crate) struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

#[derive(Serialize)]
pub(crate) struct Response<'a> {
    jsonrpc: &'static str,
    id: &'a Value,
    #[serde(flatten)]
    outcome: Outcome<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<'a> {
    Result(&'a Value),
    Error(&'a RpcError),
}

impl RpcError {
    pub(crate) fn new(status: StatusCode, code: i32, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            status,
            retry_after: None,
        }
    }

    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(StatusCode::OK, INVALID_PARAMS, message)
    }
}

impl From<FieldError> for RpcError {
    fn from(error: FieldError) -> Self {
        Self::invalid_params(error)
    }
}

impl<'a> Response<'a> {
    pub(crate) fn new(id: &'a Value, outcome: Result<&'a Value, &'a RpcError>) -> Self {
        Self {
            jsonrpc: "2.0",
            id,
            outcome: outcome.map_or_else(Outcome::Error, Outcome::Result),
        }
    }
}

/// The id to answer with, and the request if it is one.
pub(crate) fn open(envelope: Value) -> (Value, Result<Request, RpcError>) {
    let status = if expects_bad_request(&envelope) {
        StatusCode::BAD_REQUEST
    } else {
        StatusCode::OK
    };
    let invalid = |why: &str| {
        Err(RpcError::new(
            status,
            INVALID_REQUEST,
            format!("Invalid request: {why}"),
        ))
    };
    let Value::Object(mut fields) = envelope else {
        return (Value::Null, invalid("send one JSON object; batches are not supported"));
    };
    let mut take = |name| fields.remove(name).unwrap_or_default();
    let id = take("id");
    let version = take("jsonrpc");
    let method = take("method");
    let params = take("params");
    if !matches!(id, Value::Null | Value::String(_) | Value::Number(_)) {
        return (Value::Null, invalid("`id` is a string or a number"));
    }
    match method {
        _ if version != "2.0" => (id, invalid("`jsonrpc` must be \"2.0\"")),
        Value::String(method) => (id, Ok(Request { method, params })),
        _ => (id, invalid("`method` must be a string")),
    }
}

/// Reads `params`, which may be left out if all its fields may.
pub(crate) fn params<T: serde::de::DeserializeOwned>(params: Value) -> Result<T, FieldError> {
    match params {
        Value::Null => json::parse("params", Value::Object(serde_json::Map::new())),
        Value::Object(_) => json::parse("params", params),
        _ => Err(FieldError::new("params", "expected an object")),
    }
}
