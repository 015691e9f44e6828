//! Which version of MCP a request speaks.
//!
//! Up to 2025-11-25 a client agrees on a version in `initialize` and then names it in a header. From 2026-07-28 each
//! request names it in `_meta`, and repeats parts of its body in headers, which must agree with it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::json;
use crate::protocol::jsonrpc::{INVALID_PARAMS, RpcError};

const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

const VERSION_HEADER: &str = "MCP-Protocol-Version";
const VERSION_FIELD: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_FIELD: &str = "io.modelcontextprotocol/clientCapabilities";

pub(crate) const SUPPORTED: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const LAST_WITH_HANDSHAKE: Version = Version("2025-11-25");
const FIRST_WITH_LINKS: Version = Version("2025-06-18");
const LAST_WITHOUT_HEADER: Version = Version("2025-03-26");

/// One of [`SUPPORTED`]. The names are dates, so they sort by age.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Version(&'static str);

impl Version {
    pub(crate) fn of_request(method: &str, params: &Value, headers: &HeaderMap) -> Result<Self, RpcError> {
        let meta = &params["_meta"];
        let Some(in_body) = meta[VERSION_FIELD].as_str() else {
            return Self::by_handshake(method, params, headers);
        };
        check_header(headers, VERSION_HEADER, in_body)?;
        let version = Self::named(in_body)?;
        if version.has_handshake() {
            return Ok(version);
        }
        if !meta[CAPABILITIES_FIELD].is_object() {
            return Err(missing(CAPABILITIES_FIELD));
        }
        check_header(headers, "Mcp-Method", method)?;
        if let ("tools/call", Some(name)) = (method, params["name"].as_str()) {
            check_header(headers, "Mcp-Name", name)?;
        }
        Ok(version)
    }

    /// The version of a request that names none in its `_meta`.
    fn by_handshake(method: &str, params: &Value, headers: &HeaderMap) -> Result<Self, RpcError> {
        if method == "initialize" {
            // A client that asks for another version is offered the newest that it could mean, and may then leave.
            let requested = params["protocolVersion"]
                .as_str()
                .and_then(|name| Self::named(name).ok());
            return Ok(requested
                .filter(|version| version.has_handshake())
                .unwrap_or(LAST_WITH_HANDSHAKE));
        }
        let version = match headers.get(VERSION_HEADER) {
            Some(name) => Self::named(&String::from_utf8_lossy(name.as_bytes()))?,
            None => LAST_WITHOUT_HEADER,
        };
        if version.has_handshake() {
            Ok(version)
        } else {
            Err(missing(VERSION_FIELD))
        }
    }

    pub(crate) fn named(name: &str) -> Result<Self, RpcError> {
        SUPPORTED
            .into_iter()
            .find(|supported| *supported == name)
            .map(Self)
            .ok_or_else(|| {
                let name = json::excerpt(name, 40);
                let message = format!(
                    "MCP version `{name}` is not supported; use one of {}",
                    SUPPORTED.join(", ")
                );
                let data = json!({"supported": SUPPORTED, "requested": name});
                RpcError {
                    data: Some(data.into()),
                    ..RpcError::new(StatusCode::BAD_REQUEST, UNSUPPORTED_VERSION, message)
                }
            })
    }

    pub(crate) fn name(self) -> &'static str {
        self.0
    }

    pub(crate) fn has_handshake(self) -> bool {
        self <= LAST_WITH_HANDSHAKE
    }

    pub(crate) fn has_resource_links(self) -> bool {
        self >= FIRST_WITH_LINKS
    }
}

fn missing(field: &str) -> RpcError {
    RpcError::new(
        StatusCode::BAD_REQUEST,
        INVALID_PARAMS,
        format!("params._meta: `{field}` is missing or malformed"),
    )
}

/// A proxy may have acted on any copy of the header, so all of them must say what the body does.
fn check_header(headers: &HeaderMap, name: &str, in_body: &str) -> Result<(), RpcError> {
    let agrees = |value: &http::HeaderValue| decoded(value.as_bytes()).is_some_and(|value| value == in_body.as_bytes());
    if headers.contains_key(name) && headers.get_all(name).iter().all(agrees) {
        return Ok(());
    }
    let message = format!(
        "The header {name} must be `{}`, as in the body",
        json::excerpt(in_body, 100)
    );
    Err(RpcError::new(StatusCode::BAD_REQUEST, HEADER_MISMATCH, message))
}

/// What a header cannot hold as it is comes as `=?base64?…?=`.
fn decoded(value: &[u8]) -> Option<Vec<u8>> {
    match value
        .strip_prefix(b"=?base64?")
        .and_then(|rest| rest.strip_suffix(b"?="))
    {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
        None => Some(value.to_vec()),
    }
}
