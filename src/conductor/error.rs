//! Why a call to the hub came to nothing.

use http::StatusCode;

use crate::store::StoreError;
use crate::task::{TaskError, TaskId};

#[derive(Debug, thiserror::Error)]
pub(crate) enum HubError {
    #[error("The Conductor hub cannot be reached: {0}")]
    Unreachable(String),
    #[error("The Conductor hub is slow")]
    Slow,
    /// A 4xx, with the hub's own reason if it gave one.
    #[error("The Conductor hub answered {}", format!("{status} {reason}").trim_end())]
    Refused { status: StatusCode, reason: String },
    /// Any other status that is not a success.
    #[error("The Conductor hub answered {0}")]
    Failed(StatusCode),
    #[error("The Conductor hub gave an answer that could not be read")]
    Unreadable,
    #[error("The Conductor hub gave the job an id that is in use: {0}")]
    IdInUse(TaskId),
    /// The job runs, but its task could not be stored.
    #[error("The Conductor hub took the job as {id}, so do not send it again; but {cause}")]
    NotMirrored { id: TaskId, cause: StoreError },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<HubError> for TaskError {
    fn from(error: HubError) -> Self {
        let status = match error {
            HubError::Store(error) => return Self::Store(error),
            HubError::Refused { status, .. } => status,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::Remote {
            status,
            message: error.to_string(),
        }
    }
}
