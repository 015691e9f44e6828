//! Skills as tools: their list, and from a call's arguments to a task.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::select;
use tokio_util::sync::CancellationToken;

use super::result;
use super::version::Version;
use crate::config::hint;
use crate::json;
use crate::message::{Message, Metadata, Role};
use crate::protocol::jsonrpc::{self, RpcError};
use crate::protocol::{RequestContext, task_id};
use crate::task::{Dialect, Input, PROMPT_ARGUMENT, RESUME_ARGUMENT, Registry, Submission, Task, TaskError};

#[derive(Deserialize)]
struct CallParams {
    name: String,
    arguments: Option<Metadata>,
}

pub(crate) fn list(skills: &Registry, params: &Value) -> Result<Value, RpcError> {
    if params["cursor"].as_str().is_some_and(|cursor| !cursor.is_empty()) {
        return Err(RpcError::invalid_params("params.cursor: the list has only one page"));
    }
    let tools = skills.all().map(|skill| {
        let info = skill.info();
        let mut tool = json!({
            "name": info.id,
            "title": info.name,
            "description": info.description,
            "inputSchema": skill.input_schema(),
        });
        if skill.is_read_only() {
            tool["annotations"] = json!({"readOnlyHint": true, "openWorldHint": false});
        }
        tool
    });
    Ok(json!({"tools": tools.collect::<Vec<_>>()}))
}

/// What a model could put right, or should tell its user, is a result with `isError`. The rest is for its client.
pub(crate) async fn call(context: &RequestContext, version: Version, params: Value) -> Result<Value, RpcError> {
    let CallParams { name, arguments } = jsonrpc::params(params)?;
    let skills = &context.engine.skills;
    let Some(skill) = skills.get(&name) else {
        let advice = hint(&name, skills.infos().iter().map(|skill| &skill.id));
        return Err(RpcError::invalid_params(format!(
            "Unknown tool: {}{advice}",
            json::excerpt(&name, 100)
        )));
    };
    let ended = match submission(name, &skill.input_schema(), arguments.unwrap_or_default()) {
        Ok(submission) => run(context.clone(), submission).await,
        Err(error) => Err(error),
    };
    match ended {
        Ok(task) => Ok(result::of_task(task, version)),
        Err(error @ (TaskError::RateLimited { .. } | TaskError::Store(_) | TaskError::Internal)) => Err(error.into()),
        Err(refusal) => Ok(result::of_refusal(&refusal)),
    }
}

/// The prompt becomes the message, and the other arguments its metadata.
fn submission(skill: String, schema: &Value, mut arguments: Metadata) -> Result<Submission, TaskError> {
    // A model that is held to a strict schema writes null for what it leaves out.
    arguments.retain(|_, value| !value.is_null());
    check_names(schema, &arguments)?;
    let prompt = take_text(&mut arguments, PROMPT_ARGUMENT)?;
    let resumed = take_text(&mut arguments, RESUME_ARGUMENT)?.filter(|id| !id.is_empty());
    let task = resumed.as_deref().map(task_id).transpose()?;
    let messages = prompt
        .map(|prompt| Message::from_text(Role::User, prompt))
        .into_iter()
        .collect();
    // As in OmniRoute's dialect, the caller keeps the conversation, so no turn of it is stored.
    Ok(Submission {
        task,
        ..Submission::new(
            Dialect::OmniRoute,
            skill,
            Input {
                messages,
                metadata: arguments,
            },
        )
    })
}

/// A skill checks the values that it reads. It passes over other metadata, which would lose a misspelt `budget`.
fn check_names(schema: &Value, arguments: &Metadata) -> Result<(), TaskError> {
    if schema["additionalProperties"] != false {
        return Ok(());
    }
    let Some(known) = schema["properties"].as_object() else {
        return Ok(());
    };
    let Some(unknown) = arguments.keys().find(|name| !known.contains_key(*name)) else {
        return Ok(());
    };
    let names: Vec<_> = known.keys().map(String::as_str).collect();
    let unknown = json::excerpt(unknown, 100);
    Err(TaskError::Invalid(format!(
        "This tool has no argument `{unknown}`. It takes: {}",
        names.join(", ")
    )))
}

fn take_text(arguments: &mut Metadata, name: &str) -> Result<Option<String>, TaskError> {
    Ok(arguments
        .shift_remove(name)
        .map(|value| json::parse(name, value))
        .transpose()?)
}

/// Runs the task to its end or pause. If this future is dropped, its client has left with no way to fetch the
/// result, and the task is cancelled. The work is spawned, so that this holds while the task is being stored too.
async fn run(context: RequestContext, submission: Submission) -> Result<Task, TaskError> {
    let client_left = CancellationToken::new();
    let _on_drop = client_left.clone().drop_guard();
    let ended = context.scope.clone().spawn(async move {
        let watch = context.send(submission).await?;
        let id = watch.task.id().clone();
        select! {
            ended = watch.last() => ended,
            () = client_left.cancelled() => context.engine.cancel(&context.caller, &id).await,
        }
    });
    ended.await.unwrap_or(Err(TaskError::Internal))
}
