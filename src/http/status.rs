//! The public status. Its cost does not depend on the number of tasks.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::error::ApiError;
use crate::app::App;
use crate::clock;
use crate::protocol::card::{Capabilities, Card, Flavour};
use crate::protocol::omniroute::StateName;
use crate::scope::Scope;
use crate::skills::SkillInfo;

#[derive(Serialize, ToSchema)]
struct Status {
    /// `ok` or `disabled`.
    status: &'static str,
    online: bool,
    enabled: bool,
    tasks: TaskCounts,
    agent: Option<Agent>,
    capabilities: Option<Capabilities>,
    skills: Vec<SkillInfo>,
}

/// Of tasks that have not expired; approximate, and up to 5 s old.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TaskCounts {
    #[schema(value_type = BTreeMap<String, u64>)]
    counts: BTreeMap<StateName, u64>,
    total: u64,
    active_streams: u64,
    last_task_at: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Agent {
    name: String,
    description: String,
    version: &'static str,
    url: String,
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(status))
}

/// The switch, task counts and skills
#[utoipa::path(get, path = "/api/a2a/status", tag = "discovery", security(()), responses((status = 200, body = Status)))]
async fn status(State(app): State<App>, Extension(scope): Extension<Scope>) -> Result<Json<Status>, ApiError> {
    let (current, live) = tokio::try_join!(app.services.live.current(), app.engine.counts())?;
    let mut counts = BTreeMap::new();
    for (state, count) in &live.by_state {
        *counts.entry(StateName::of(*state)).or_default() += count;
    }
    let tasks = TaskCounts {
        total: counts.values().sum(),
        counts,
        active_streams: live.streams,
        last_task_at: live.last_task_at.map(clock::iso),
    };
    let mut status = Status {
        status: if current.enabled { "ok" } else { "disabled" },
        online: current.enabled,
        enabled: current.enabled,
        tasks,
        agent: None,
        capabilities: None,
        skills: Vec::new(),
    };
    if current.enabled {
        let card = Card::new(&scope.base_url, app.engine.offered_skills().await, Flavour::Joint);
        let Card {
            name,
            description,
            version,
            capabilities,
            skills,
            ..
        } = card.under(&app.services.access);
        status.agent = Some(Agent {
            name,
            description,
            version,
            url: format!("{}/a2a", scope.base_url),
        });
        status.capabilities = Some(capabilities);
        status.skills = skills.into_iter().map(|skill| skill.info).collect();
    }
    Ok(Json(status))
}
