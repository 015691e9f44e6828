//! Sessions: what each has cost, and stopping one.

mod view;

use axum::Json;
use axum::extract::Path;
use futures_util::future::try_join_all;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::view::SessionView;
use super::error::ApiError;
use super::query::{self, Filters, KeyFilter};
use crate::access::Caller;
use crate::app::App;
use crate::history::{Search, SessionCursor, SessionTotals};
use crate::protocol::RequestContext;
use crate::services::Services;
use crate::session::SessionId;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct SessionsQuery {
    /// A time, or a day of UTC. A session is listed if one of its calls began between this and `to`.
    from: Option<String>,
    /// A time, or a day of UTC, which is included.
    to: Option<String>,
    /// Any part of a session's id.
    id: Option<String>,
    /// A key's id.
    key: Option<String>,
    /// 50 unless given, and at most 200.
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct SessionList {
    /// By their last call, newest first.
    sessions: Vec<SessionView>,
    /// Null on the last page. One request searches 5,000 calls, so a page before the last may be short or empty.
    next: Option<String>,
    /// How long calls, and so sessions, are kept; 0 if they are not.
    history_days: u64,
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_sessions))
        .routes(routes!(get_session))
        .routes(routes!(stop_session, resume_session))
}

/// The caller's sessions, or everyone's for the operator
#[utoipa::path(get, path = "/api/sessions", tag = "history", params(SessionsQuery), responses((status = 200, body = SessionList)))]
async fn list_sessions(
    context: RequestContext,
    Filters(query): Filters<SessionsQuery>,
) -> Result<Json<SessionList>, ApiError> {
    require_key(&context.caller)?;
    let services = &context.engine.services;
    services.gateway.record_abandoned(&context.scope).await;
    let key_filter = KeyFilter::of(&context.caller, query.key.as_deref())?;
    let search = query.into_search(&key_filter)?;
    let found = match key_filter {
        KeyFilter::Nobody => Default::default(),
        KeyFilter::Everyone | KeyFilter::Only(_) => services.history.sessions(search).await?,
    };
    Ok(Json(SessionList {
        sessions: views(services, found.sessions).await?,
        next: found.next.map(|cursor| cursor.text()),
        history_days: services.history.days,
    }))
}

/// One session, by the id in its answers' `x-waypost-session`
#[utoipa::path(get, path = "/api/sessions/{id}", tag = "history", params(("id" = String, Path)), responses((status = 200, body = SessionView)))]
async fn get_session(context: RequestContext, Path(id): Path<String>) -> Result<Json<SessionView>, ApiError> {
    let session = find(&context, &id).await?;
    answer(&context.engine.services, session).await
}

/// Refuse a session's further calls, on every instance within 5 s
#[utoipa::path(post, path = "/api/sessions/{id}/stop", tag = "history", params(("id" = String, Path)), responses((status = 200, body = SessionView)))]
async fn stop_session(context: RequestContext, Path(id): Path<String>) -> Result<Json<SessionView>, ApiError> {
    let services = &context.engine.services;
    let session = find(&context, &id).await?;
    services.history.stops.add(&session.id, &context.caller).await?;
    answer(services, session).await
}

/// Undo a stop; 403 if the operator or a parent key made it, and the caller is neither
#[utoipa::path(delete, path = "/api/sessions/{id}/stop", tag = "history", params(("id" = String, Path)), responses((status = 200, body = SessionView)))]
async fn resume_session(context: RequestContext, Path(id): Path<String>) -> Result<Json<SessionView>, ApiError> {
    let services = &context.engine.services;
    let session = find(&context, &id).await?;
    let stops = services.history.stops.of(&session.id).await?;
    if let Some(own) = context.caller.view()
        && let Some(stop) = stops.iter().find(|stop| !own.covers(&stop.by))
    {
        let message = format!("{}. This key cannot", stop.message(&session.id, own));
        return Err(ApiError::new(StatusCode::FORBIDDEN, message));
    }
    services
        .history
        .stops
        .undo(&session.id, &stops, &context.caller.party())
        .await?;
    answer(services, session).await
}

/// Callers with no key are all one owner, so any of them could join another's session by its name.
fn require_key(caller: &Caller) -> Result<(), ApiError> {
    if caller.may_list {
        Ok(())
    } else {
        Err(ApiError::new(StatusCode::FORBIDDEN, "Sessions are shown only to a key"))
    }
}

async fn find(context: &RequestContext, id: &str) -> Result<SessionTotals, ApiError> {
    require_key(&context.caller)?;
    let history = &context.engine.services.history;
    let Some(id) = SessionId::parse(id.trim()) else {
        return Err(ApiError::not_found(
            "No such session. Give the id in its answers' x-waypost-session, not its name",
        ));
    };
    let found = history.session(context.caller.view(), &id).await?;
    found.ok_or_else(|| {
        ApiError::not_found(match history.days {
            0 => "No such session: none is kept, as WAYPOST_HISTORY_DAYS is 0",
            _ => "No such session. A session is known once its first call has ended, and for as long as its calls are kept",
        })
    })
}

async fn answer(services: &Services, session: SessionTotals) -> Result<Json<SessionView>, ApiError> {
    Ok(Json(views(services, vec![session]).await?.remove(0)))
}

async fn views(services: &Services, sessions: Vec<SessionTotals>) -> Result<Vec<SessionView>, ApiError> {
    let owners = sessions.iter().map(|session| session.owner.to_string()).collect();
    let names = services.access.keys.names(owners).await?;
    let stops = try_join_all(sessions.iter().map(|session| services.history.stops.of(&session.id))).await?;
    let views = sessions
        .into_iter()
        .zip(stops)
        .map(|(session, stops)| SessionView::of(session, &stops, &names));
    Ok(views.collect())
}

impl SessionsQuery {
    fn into_search(self, key_filter: &KeyFilter) -> Result<Search, ApiError> {
        let (from, to) = query::range(self.from.as_deref(), self.to.as_deref())?;
        let mut search = Search {
            owner: key_filter.owner(),
            session_part: self.id.map(|id| id.to_lowercase()),
            from,
            to,
            limit: query::page_size(self.limit),
            ..Search::default()
        };
        if let Some(text) = self.cursor {
            let cursor = SessionCursor::parse(&text).ok_or_else(query::bad_cursor)?;
            search.to = Some(cursor.to);
            search.after = Some(cursor.after);
        }
        Ok(search)
    }
}
