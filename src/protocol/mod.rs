//! The three A2A dialects and MCP. Each only decodes requests and encodes tasks, events and errors.

mod address;
pub(crate) mod card;
mod dialect;

pub(crate) mod jsonrpc;
pub(crate) mod mcp;
pub(crate) mod omniroute;
pub(crate) mod push;
pub(crate) mod standard;

use std::time::Duration;

use futures_util::stream::BoxStream;
use serde_json::Value;

pub(crate) use address::Endpoint;
pub(crate) use dialect::{Method, check_version};

use crate::access::Caller;
use crate::origin::Origin;
use crate::scope::Scope;
use crate::task::{Engine, Submission, Task, TaskError, TaskId, Watch};

/// What a dialect is given with each authenticated request.
#[derive(Clone)]
pub(crate) struct RequestContext {
    pub engine: Engine,
    pub scope: Scope,
    pub caller: Caller,
    pub origin: Origin,
    pub endpoint: Endpoint,
    pub delivery: standard::Delivery,
}

impl RequestContext {
    /// Runs a task while its caller waits.
    pub(crate) async fn send(&self, submission: Submission) -> Result<Watch, TaskError> {
        let submission = self.with_origin(submission);
        self.engine.send(&self.scope, &self.caller, submission).await
    }

    /// Stores a task, and leaves it to a job.
    pub(crate) async fn submit(&self, submission: Submission) -> Result<Task, TaskError> {
        let submission = self.with_origin(submission);
        self.engine.submit(&self.scope, &self.caller, submission).await
    }

    fn with_origin(&self, submission: Submission) -> Submission {
        Submission {
            origin: self.origin.clone(),
            ..submission
        }
    }
}

pub(crate) enum Reply<T> {
    /// A result, and how long its caller should wait before sending the same again.
    One(Value, Option<Duration>),
    Many(BoxStream<'static, T>),
}

/// Text that no task can have as its id names no task.
pub(crate) fn task_id(text: &str) -> Result<TaskId, TaskError> {
    TaskId::parse(text).ok_or(TaskError::NotFound)
}
