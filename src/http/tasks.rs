//! OmniRoute's REST routes for tasks.

use axum::Json;
use axum::extract::{Path, Query};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_with::{NoneAsEmptyString, serde_as};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::error::ApiError;
use super::input::JsonBody;
use super::switch;
use crate::app::App;
use crate::protocol::omniroute::{SendParams, StateName, TaskRef, TaskView};
use crate::protocol::{RequestContext, task_id};
use crate::task::Filter;
use crate::{conductor, json};

#[serde_as]
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    #[serde_as(as = "NoneAsEmptyString")]
    #[param(value_type = Option<StateName>, inline)]
    state: Option<String>,
    #[serde_as(as = "NoneAsEmptyString")]
    skill: Option<String>,
    /// Any part of a task's id.
    #[serde_as(as = "NoneAsEmptyString")]
    id: Option<String>,
    /// 50 unless given; clamped to 1..200.
    #[serde_as(as = "NoneAsEmptyString")]
    limit: Option<i64>,
    #[serde_as(as = "NoneAsEmptyString")]
    offset: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TaskPage {
    tasks: Vec<TaskView>,
    total: usize,
    limit: usize,
    offset: usize,
    /// Where the next page starts, if there is one. A page ends early at 8 MiB.
    next_offset: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct OneTask {
    task: TaskView,
}

#[derive(Serialize, ToSchema)]
struct Cancelled {
    task: TaskRef,
}

#[derive(Serialize, ToSchema)]
struct Delegated {
    /// Works as a task id.
    conductor_task_id: String,
    state: StateName,
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tasks, delegate))
        .routes(routes!(get_task))
        .routes(routes!(cancel_task))
}

/// The caller's tasks, or everyone's for the operator; newest first
#[utoipa::path(get, path = "/api/a2a/tasks", tag = "tasks", params(ListQuery), responses((status = 200, body = TaskPage)))]
async fn list_tasks(context: RequestContext, Query(query): Query<ListQuery>) -> Result<Json<TaskPage>, ApiError> {
    let states = match query.state {
        Some(name) => json::parse::<StateName>("state", serde_json::Value::from(name))?.states(),
        None => Vec::new(),
    };
    let filter = Filter {
        states,
        skill: query.skill,
        ..Filter::default()
    };
    let limit = query.limit.unwrap_or(50).clamp(1, 200) as usize;
    let offset = query.offset.unwrap_or(0).max(0) as usize;
    let mut found = context.engine.list(&context.caller, &filter).await?;
    if let Some(part) = query.id {
        let part = part.trim().to_lowercase();
        found.retain(|task| task.id.as_str().to_lowercase().contains(&part));
    }
    let rest = found.get(offset..).unwrap_or_default();
    let (tasks, covered) = context.engine.tasks.load_page(&rest[..limit.min(rest.len())]).await?;
    let next_offset = (covered < rest.len()).then(|| offset + covered);
    Ok(Json(TaskPage {
        tasks: tasks.into_iter().map(TaskView::of).collect(),
        total: found.len(),
        limit,
        offset,
        next_offset,
    }))
}

/// One task
#[utoipa::path(get, path = "/api/a2a/tasks/{id}", tag = "tasks", params(("id" = String, Path)), responses((status = 200, body = OneTask)))]
async fn get_task(context: RequestContext, Path(id): Path<String>) -> Result<Json<OneTask>, ApiError> {
    Ok(Json(OneTask {
        task: TaskView::of(context.engine.get(&context.caller, &task_id(&id)?).await?),
    }))
}

/// Cancel a task; 400 if it has completed or failed
#[utoipa::path(post, path = "/api/a2a/tasks/{id}/cancel", tag = "tasks", params(("id" = String, Path)), responses((status = 200, body = Cancelled)))]
async fn cancel_task(context: RequestContext, Path(id): Path<String>) -> Result<Json<Cancelled>, ApiError> {
    Ok(Json(Cancelled {
        task: TaskRef::of(&context.engine.cancel(&context.caller, &task_id(&id)?).await?),
    }))
}

/// Hand a coding job to the Conductor hub
#[utoipa::path(post, path = "/api/a2a/tasks", tag = "tasks", request_body = SendParams, responses((status = 201, body = Delegated)))]
async fn delegate(
    context: RequestContext,
    JsonBody(params): JsonBody<SendParams>,
) -> Result<(StatusCode, Json<Delegated>), ApiError> {
    switch::check(&context.engine.services).await?;
    let submission = params.submission(conductor::SKILL)?;
    conductor::Job::read(&submission)?;
    if context.engine.remote.is_none() {
        return Err(ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "No Conductor hub is set; set CONDUCTOR_HUB_URL",
        ));
    }
    let task = context.submit(submission).await?;
    Ok((
        StatusCode::CREATED,
        Json(Delegated {
            conductor_task_id: task.id().to_string(),
            state: StateName::Submitted,
        }),
    ))
}
