//! The operator's switch, which refuses new work on every API while it is off.

use http::StatusCode;

use super::error::ApiError;
use crate::protocol::jsonrpc::{RpcError, SWITCHED_OFF};
use crate::services::Services;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SwitchError {
    /// A stored setting overrides any flag or variable, so those are not offered.
    #[error("waypost is switched off. The operator can switch it on with `waypost enable`.")]
    OffInStore,
    #[error(
        "waypost is switched off. The operator can run `waypost enable`, or start it with `serve --enable` or WAYPOST_ENABLED=true."
    )]
    OffAtStartUp,
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(crate) async fn check(services: &Services) -> Result<(), SwitchError> {
    let current = services.live.current().await?;
    match (current.enabled, current.stored.enabled) {
        (true, _) => Ok(()),
        (false, Some(_)) => Err(SwitchError::OffInStore),
        (false, None) => Err(SwitchError::OffAtStartUp),
    }
}

impl From<SwitchError> for ApiError {
    fn from(error: SwitchError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl From<SwitchError> for RpcError {
    fn from(error: SwitchError) -> Self {
        match error {
            SwitchError::Store(error) => ApiError::from(error).into(),
            off => Self::new(StatusCode::SERVICE_UNAVAILABLE, SWITCHED_OFF, off.to_string()),
        }
    }
}
