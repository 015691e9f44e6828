//! `ListTasks`: most recently changed first, by a cursor that new tasks do not shift.

use std::cmp::Reverse;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::serde_as;

use super::request::{OrText, count, given};
use super::{A2aError, Version};
use crate::json;
use crate::protocol::RequestContext;
use crate::task::{Filter, State, Summary, TaskId};

const PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
/// In the order of their numbers in the proto file, from 1.
const NUMBERED: [State; 7] = [
    State::Submitted,
    State::Working,
    State::Completed,
    State::Failed,
    State::Cancelled,
    State::InputRequired,
    State::Rejected,
];

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ListRequest {
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    status: Option<Value>,
    #[serde_as(as = "OrText")]
    #[serde(alias = "page_size")]
    page_size: Option<i32>,
    #[serde(alias = "page_token")]
    page_token: Option<String>,
    #[serde_as(as = "OrText")]
    #[serde(alias = "history_length")]
    history_length: Option<i32>,
    #[serde(alias = "status_timestamp_after")]
    status_timestamp_after: Option<Timestamp>,
    #[serde_as(as = "OrText")]
    #[serde(alias = "include_artifacts")]
    include_artifacts: Option<bool>,
}

type Position = (Timestamp, TaskId);

pub(crate) async fn list(context: &RequestContext, request: ListRequest) -> Result<Value, A2aError> {
    let size = count("pageSize", request.page_size)?.unwrap_or(PAGE_SIZE);
    if !(1..=MAX_PAGE_SIZE).contains(&size) {
        return Err(A2aError::invalid(format!("pageSize is from 1 to {MAX_PAGE_SIZE}")));
    }
    let history = count("historyLength", request.history_length)?;
    let after = given(request.page_token).as_deref().map(cursor).transpose()?;
    let engine = &context.engine;
    let mut found = match states(request.status)? {
        Some(states) => {
            let filter = Filter {
                states,
                skill: None,
                context: given(request.context_id),
                updated_since: request.status_timestamp_after,
            };
            engine.list(&context.caller, &filter).await?
        }
        None => Vec::new(),
    };
    found.sort_by_cached_key(|task| Reverse(position(task)));
    let rest = &found[found.partition_point(|task| after.as_ref().is_some_and(|after| position(task) >= *after))..];
    let (tasks, covered) = engine.tasks.load_page(&rest[..size.min(rest.len())]).await?;
    let last = if covered < rest.len() {
        rest[..covered].last()
    } else {
        None
    };
    let tasks = tasks.iter().map(|task| {
        let mut task = Version::V1_0.task(task, history);
        task.artifacts = (request.include_artifacts == Some(true)).then(|| task.artifacts.take().unwrap_or_default());
        task
    });
    Ok(json!({
        "tasks": tasks.collect::<Vec<_>>(),
        "nextPageToken": last.map(|task| BASE64_URL_SAFE_NO_PAD.encode(json::text(&position(task)))).unwrap_or_default(),
        "pageSize": size,
        "totalSize": found.len(),
    }))
}

fn position(task: &Summary) -> Position {
    (task.updated_at, task.id.clone())
}

fn cursor(token: &str) -> Result<Position, A2aError> {
    let position = BASE64_URL_SAFE_NO_PAD
        .decode(token)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    position.ok_or_else(|| A2aError::invalid("pageToken is not one that this server gave"))
}

/// The filter's states; `None` for a state that no task here can be in.
fn states(status: Option<Value>) -> Result<Option<Vec<State>>, A2aError> {
    let status = status.unwrap_or(json!(0));
    let is =
        |name: &str, number: u64| status == name || status == number || status.as_str() == Some(&number.to_string());
    match NUMBERED
        .into_iter()
        .zip(1..)
        .find(|(state, number)| is(Version::V1_0.state(*state), *number))
    {
        Some((state, _)) => Ok(Some(vec![state])),
        None if is("TASK_STATE_UNSPECIFIED", 0) => Ok(Some(Vec::new())),
        None if is("TASK_STATE_AUTH_REQUIRED", 8) => Ok(None),
        None => Err(A2aError::invalid(
            "status: expected a task state such as TASK_STATE_WORKING",
        )),
    }
}
