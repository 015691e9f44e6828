//! The frames of OmniRoute's `message/stream`.

use futures_util::stream::{self, BoxStream, StreamExt};
use serde::Serialize;

use super::view::{Artifact, StateName};
use crate::json;
use crate::message::Metadata;
use crate::task::{State, Task, TaskId, Update, Watch};

#[derive(Serialize)]
struct Frame<'a> {
    jsonrpc: &'static str,
    method: &'static str,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    task: TaskState<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chunk: Option<Artifact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata>,
}

#[derive(Serialize)]
struct TaskState<'a> {
    id: &'a TaskId,
    state: StateName,
}

/// The JSON of each frame.
pub(super) fn of(watch: Watch) -> BoxStream<'static, String> {
    let id = watch.task.id().clone();
    // The first frame tells the caller the id in time to cancel.
    let updates = stream::iter([Update::Text(String::new())]).chain(watch.updates);
    updates
        .flat_map(move |update| stream::iter(of_update(&id, update)))
        .boxed()
}

fn of_update(id: &TaskId, update: Update) -> Vec<String> {
    match update {
        Update::Text(text) => vec![chunk(id, Artifact::text(text))],
        Update::Artifact(artifact) => {
            let parts = artifact.parts.iter().map(Artifact::of_part);
            parts.map(|part| chunk(id, part)).collect()
        }
        Update::Status(_) => Vec::new(),
        Update::Last(Ok(task)) => of_end(id, *task),
        Update::Last(Err(error)) => {
            let metadata = Metadata::from_iter([("error".into(), error.to_string().into())]);
            vec![last(id, State::Failed, metadata)]
        }
    }
}

fn of_end(id: &TaskId, mut task: Task) -> Vec<String> {
    let state = task.state();
    if let Some(message) = task.head.message() {
        let name = if state.is_terminal() { "error" } else { "question" };
        task.result.insert(name.into(), message.into());
    }
    let mut frames = Vec::new();
    if let Some(reply) = task.reply {
        frames.push(chunk(id, Artifact::text(reply)));
    }
    frames.push(last(id, state, task.result));
    frames
}

fn chunk(id: &TaskId, artifact: Artifact) -> String {
    frame(Params {
        task: TaskState {
            id,
            state: StateName::Working,
        },
        chunk: Some(artifact),
        metadata: None,
    })
}

fn last(id: &TaskId, state: State, metadata: Metadata) -> String {
    frame(Params {
        task: TaskState {
            id,
            state: StateName::of(state),
        },
        chunk: None,
        metadata: Some(metadata),
    })
}

fn frame(params: Params) -> String {
    json::text(&Frame {
        jsonrpc: "2.0",
        method: "message/stream",
        params,
    })
}
