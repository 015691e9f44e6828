//! The history of calls.

mod view;

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::Path;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::view::CallView;
use super::error::ApiError;
use super::query::{self, Filters, KeyFilter};
use crate::app::App;
use crate::history::{CallOutcome, CallRecord, Cursor, Search};
use crate::origin::Door;
use crate::protocol::RequestContext;
use crate::session::SessionId;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct CallsQuery {
    /// A time, or a day of UTC.
    from: Option<String>,
    /// A time, or a day of UTC, which is included.
    to: Option<String>,
    /// A key's id. Its subkeys' calls are included.
    key: Option<String>,
    /// Any part of a call's id.
    id: Option<String>,
    /// A team's id.
    team: Option<String>,
    /// A session's id.
    session: Option<String>,
    /// What was asked for, or the target, provider or model of any attempt.
    model: Option<String>,
    #[param(inline)]
    outcome: Option<CallOutcome>,
    tag: Option<String>,
    #[param(inline)]
    door: Option<Door>,
    /// 50 unless given, and at most 200.
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CallList {
    /// Newest first. Each step of a tool loop is listed by itself.
    calls: Vec<CallView>,
    /// Null on the last page. One request searches 5,000 calls, so a page before the last may be short or empty.
    next: Option<String>,
    /// How long calls are kept; 0 if they are not.
    history_days: u64,
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_calls))
        .routes(routes!(get_call))
}

/// The caller's calls, or everyone's for the operator
#[utoipa::path(get, path = "/api/calls", tag = "history", params(CallsQuery), responses((status = 200, body = CallList)))]
async fn list_calls(context: RequestContext, Filters(query): Filters<CallsQuery>) -> Result<Json<CallList>, ApiError> {
    // Callers with no key are all one owner, and only a task's id keeps it from the others.
    if !context.caller.may_list {
        return Err(ApiError::new(http::StatusCode::FORBIDDEN, "Listing calls needs a key"));
    }
    let services = &context.engine.services;
    services.gateway.record_abandoned(&context.scope).await;
    let history = &services.history;
    let key_filter = KeyFilter::of(&context.caller, query.key.as_deref())?;
    let search = query.into_search(&key_filter)?;
    let found = match key_filter {
        KeyFilter::Nobody => Default::default(),
        KeyFilter::Everyone | KeyFilter::Only(_) => history.list(&search).await?,
    };
    let names = services.access.keys.names(keys_and_teams(&found.calls)).await?;
    let calls = found.calls.into_iter().map(|call| CallView::of(call, &names)).collect();
    Ok(Json(CallList {
        calls,
        next: found.next.map(|cursor| cursor.0),
        history_days: history.days,
    }))
}

/// One call with all its steps, by its task's id or the id in its response's header
#[utoipa::path(get, path = "/api/calls/{id}", tag = "history", params(("id" = String, Path)), responses((status = 200, body = CallView)))]
async fn get_call(context: RequestContext, Path(id): Path<String>) -> Result<Json<CallView>, ApiError> {
    let services = &context.engine.services;
    services.gateway.record_abandoned(&context.scope).await;
    let history = &services.history;
    let steps = history.steps(context.caller.view(), id.trim()).await?;
    let names = services.access.keys.names(keys_and_teams(&steps)).await?;
    let call = steps
        .into_iter()
        .map(|step| CallView::of(step, &names))
        .reduce(CallView::followed_by);
    call.map(Json).ok_or_else(|| {
        ApiError::not_found(match history.days {
            0 => "No such call: none is kept, as WAYPOST_HISTORY_DAYS is 0".into(),
            1 => "No such call. A call is recorded when it ends, and kept for a day".into(),
            days => format!("No such call. A call is recorded when it ends, and kept for {days} days"),
        })
    })
}

fn keys_and_teams(calls: &[CallRecord]) -> BTreeSet<String> {
    let keys = calls.iter().map(|call| call.owner.to_string());
    let teams = calls.iter().filter_map(|call| call.team.clone());
    keys.chain(teams).collect()
}

impl CallsQuery {
    fn into_search(self, key_filter: &KeyFilter) -> Result<Search, ApiError> {
        let (from, to) = query::range(self.from.as_deref(), self.to.as_deref())?;
        let bad_session =
            || ApiError::bad_request("session: expected the id in an answer's x-waypost-session, not a name");
        Ok(Search {
            owner: key_filter.owner(),
            team: query::team(self.team)?,
            from,
            to,
            session: self
                .session
                .map(|text| SessionId::parse(&text).ok_or_else(bad_session))
                .transpose()?,
            id_part: self.id.map(|id| id.to_lowercase()),
            session_part: None,
            model: self.model,
            outcome: self.outcome,
            tag: self.tag,
            door: self.door,
            limit: query::page_size(self.limit),
            after: self
                .cursor
                .map(|text| Cursor::parse(&text).ok_or_else(query::bad_cursor))
                .transpose()?,
        })
    }
}
