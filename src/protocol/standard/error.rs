//! The standard's errors, as each version and binding writes them.

use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use super::Version;
use crate::message::BadFile;
use crate::protocol::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcError};
use crate::store::StoreError;
use crate::task::TaskError;

#[derive(Debug)]
pub(crate) struct A2aError {
    kind: Kind,
    message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    TaskNotFound,
    TaskNotCancelable,
    UnsupportedOperation,
    ContentTypeNotSupported,
    ExtendedCardNotConfigured,
    VersionNotSupported,
    InvalidParams,
    /// Not one of A2A's own.
    Other(StatusCode),
}

impl A2aError {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retry_after: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::InvalidParams, message)
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self.kind {
            Kind::TaskNotFound => StatusCode::NOT_FOUND,
            Kind::Other(status) => status,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    /// Clients lose the code of a JSON-RPC error that comes under a 4xx, so only access and rate errors do.
    pub(crate) fn needs_status(&self) -> bool {
        matches!(self.status().as_u16(), 401 | 403 | 429)
    }

    pub(crate) fn rpc(self, version: Version) -> RpcError {
        let status = if self.needs_status() {
            self.status()
        } else {
            StatusCode::OK
        };
        let data = version.either(None, self.details().map(Box::new));
        let (code, _) = self.code_and_reason();
        RpcError {
            data,
            retry_after: self.retry_after,
            ..RpcError::new(status, code, self.message)
        }
    }

    /// A `google.rpc.Status`, for HTTP+JSON.
    pub(crate) fn rest(&self) -> Value {
        use Kind::{ExtendedCardNotConfigured, TaskNotCancelable, UnsupportedOperation, VersionNotSupported};
        let code = self.status().as_u16();
        let name = match (self.kind, code) {
            (TaskNotCancelable | UnsupportedOperation | ExtendedCardNotConfigured | VersionNotSupported, _) => {
                "FAILED_PRECONDITION"
            }
            (_, 401) => "UNAUTHENTICATED",
            (_, 403) => "PERMISSION_DENIED",
            (_, 404) => "NOT_FOUND",
            (_, 429) => "RESOURCE_EXHAUSTED",
            (_, 400..500) => "INVALID_ARGUMENT",
            (_, 503) => "UNAVAILABLE",
            _ => "INTERNAL",
        };
        let details = self.details().unwrap_or(json!([]));
        json!({"error": {"code": code, "status": name, "message": self.message, "details": details}})
    }

    fn code_and_reason(&self) -> (i32, Option<&'static str>) {
        match self.kind {
            Kind::TaskNotFound => (-32001, Some("TASK_NOT_FOUND")),
            Kind::TaskNotCancelable => (-32002, Some("TASK_NOT_CANCELABLE")),
            Kind::UnsupportedOperation => (-32004, Some("UNSUPPORTED_OPERATION")),
            Kind::ContentTypeNotSupported => (-32005, Some("CONTENT_TYPE_NOT_SUPPORTED")),
            Kind::ExtendedCardNotConfigured => (-32007, Some("EXTENDED_AGENT_CARD_NOT_CONFIGURED")),
            Kind::VersionNotSupported => (-32009, Some("VERSION_NOT_SUPPORTED")),
            Kind::InvalidParams => (INVALID_PARAMS, Some("INVALID_PARAMS")),
            Kind::Other(StatusCode::FORBIDDEN) => (INVALID_REQUEST, None),
            Kind::Other(_) => (INTERNAL_ERROR, None),
        }
    }

    fn details(&self) -> Option<Value> {
        let reason = self.code_and_reason().1?;
        let kind = "type.googleapis.com/google.rpc.ErrorInfo";
        Some(json!([{"@type": kind, "reason": reason, "domain": "a2a-protocol.org"}]))
    }
}

impl From<TaskError> for A2aError {
    fn from(error: TaskError) -> Self {
        let kind = match &error {
            TaskError::NotFound => Kind::TaskNotFound,
            TaskError::UnknownSkill(_) | TaskError::Invalid(_) => Kind::InvalidParams,
            TaskError::NotCancellable(_) => Kind::TaskNotCancelable,
            TaskError::NotWaiting(_) => Kind::UnsupportedOperation,
            _ => Kind::Other(error.status()),
        };
        Self {
            retry_after: error.retry_after(),
            ..Self::new(kind, error.to_string())
        }
    }
}

impl From<StoreError> for A2aError {
    fn from(error: StoreError) -> Self {
        TaskError::from(error).into()
    }
}

impl From<BadFile> for A2aError {
    fn from(error: BadFile) -> Self {
        let kind = if matches!(error, BadFile::MediaType(_)) {
            Kind::ContentTypeNotSupported
        } else {
            Kind::InvalidParams
        };
        Self::new(kind, format!("params.message.parts: {error}"))
    }
}
