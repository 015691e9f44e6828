//! OmniRoute's dialect.

mod frames;
mod request;
mod view;

use http::StatusCode;
use serde_json::{Value, json};

pub(crate) use request::SendParams;
pub(crate) use view::{StateName, TaskRef, TaskView};

use self::request::{Lookup, TaskSendParams};
use super::jsonrpc::{self, INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, RpcError};
use super::{Reply, RequestContext, task_id};
use crate::skills::DEFAULT_SKILL;
use crate::skills::smart_routing::retry_after;
use crate::task::{State, Submission, Task, TaskError, TaskId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Send,
    /// The params of `Send` under A2A 1.0's name, answered in a shape close to that version's.
    SendMessage,
    Stream,
    Get,
    Cancel,
    TaskSend,
}

/// A stream's items are the JSON of whole frames, not results.
pub(crate) async fn call(context: &RequestContext, method: Method, params: Value) -> Result<Reply<String>, RpcError> {
    let engine = &context.engine;
    let caller = &context.caller;
    let result = match method {
        Method::Send => {
            let task = finish(context, submission(context, params)?).await?;
            let wait = retry_after(&task);
            let mut result = json!({"task": TaskRef::of(&task), "artifacts": view::artifacts(&task)});
            result["metadata"] = task.result.into();
            return Ok(Reply::One(result, wait));
        }
        Method::SendMessage => {
            let context_id = params
                .pointer("/message/contextId")
                .and_then(Value::as_str)
                .map(str::to_owned);
            let task = Box::pin(finish(context, submission(context, params)?)).await?;
            let wait = retry_after(&task);
            return Ok(Reply::One(json!({"task": view::v1_task(task, context_id)}), wait));
        }
        Method::Stream => {
            let submission = Submission {
                streamed: true,
                ..submission(context, params)?
            };
            return Ok(Reply::Many(frames::of(context.send(submission).await?)));
        }
        Method::TaskSend => {
            let params: TaskSendParams = jsonrpc::params(params)?;
            let mut task = finish(context, params.submission()?)
                .await
                .map_err(unknown_skill_as_invalid)?;
            task.result
                .extend(task.head.message().map(|cause| ("error".into(), cause.into())));
            json!({"taskId": task.id(), "status": StateName::of(task.state()), "output": task.result})
        }
        Method::Get => json!({"task": TaskView::of(Box::pin(engine.get(caller, &lookup(params)?)).await?)}),
        Method::Cancel => {
            let cancelled = Box::pin(engine.cancel(caller, &lookup(params)?)).await;
            json!({"task": TaskRef::of(&cancelled.map_err(|error| RpcError { code: INTERNAL_ERROR, ..error.into() })?)})
        }
    };
    Ok(Reply::One(result, None))
}

fn submission(context: &RequestContext, params: Value) -> Result<Submission, RpcError> {
    let params: SendParams = jsonrpc::params(params)?;
    let named = params.skill.clone();
    let mut submission = params.submission(DEFAULT_SKILL)?;
    submission.skill = context.address(named, &mut submission.input)?;
    Ok(submission)
}

/// For `tasks/send`, OmniRoute counts an unknown skill as a wrong parameter.
fn unknown_skill_as_invalid(error: RpcError) -> RpcError {
    match error.code {
        METHOD_NOT_FOUND => RpcError::invalid_params(error.message),
        _ => error,
    }
}

fn lookup(params: Value) -> Result<TaskId, RpcError> {
    let lookup: Lookup = jsonrpc::params(params)?;
    Ok(task_id(&lookup.task_id)?)
}

/// A task that failed is an error here; one that policy refused is a result.
async fn finish(context: &RequestContext, submission: Submission) -> Result<Task, RpcError> {
    let task = context.send(submission).await?.last().await?;
    if task.state() != State::Failed {
        return Ok(task);
    }
    let error = RpcError::new(
        StatusCode::BAD_GATEWAY,
        INTERNAL_ERROR,
        task.head.message().unwrap_or_default(),
    );
    let retry_after = retry_after(&task);
    let data = [("taskId".into(), task.id().as_str().into())]
        .into_iter()
        .chain(task.result);
    Err(RpcError {
        data: Some(Box::new(Value::Object(data.collect()))),
        retry_after,
        ..error
    })
}

impl From<TaskError> for RpcError {
    fn from(error: TaskError) -> Self {
        let (status, code) = match &error {
            TaskError::NotFound | TaskError::UnknownSkill(_) => (StatusCode::NOT_FOUND, METHOD_NOT_FOUND),
            TaskError::Invalid(_) | TaskError::NotWaiting(_) => (StatusCode::OK, jsonrpc::INVALID_PARAMS),
            TaskError::Forbidden(_) => (StatusCode::FORBIDDEN, INVALID_REQUEST),
            TaskError::NotCancellable(_) => (StatusCode::CONFLICT, INTERNAL_ERROR),
            _ => (error.status(), INTERNAL_ERROR),
        };
        Self {
            retry_after: error.retry_after(),
            ..Self::new(status, code, error.to_string())
        }
    }
}
