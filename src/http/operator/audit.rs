//! The audit trail. No route changes it.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::app::App;
use crate::audit::{EntryPage, Search};
use crate::http::auth::Viewer;
use crate::http::error::ApiError;
use crate::http::query::{self, Filters};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AuditQuery {
    /// The id or the name of whoever acted.
    actor: Option<String>,
    /// The id or the name of what was changed.
    target: Option<String>,
    /// Such as `key.change`, or `key` for all that concerns keys.
    action: Option<String>,
    /// A time, or a day of UTC.
    from: Option<String>,
    to: Option<String>,
    /// 50 unless given, and at most 200.
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

/// Who changed what, and who logged in, in the last 400 days
#[utoipa::path(get, path = "/api/audit", tag = "access", params(AuditQuery), responses((status = 200, body = EntryPage)))]
pub(super) async fn list_audit(
    _: Viewer,
    State(app): State<App>,
    Filters(query): Filters<AuditQuery>,
) -> Result<Json<EntryPage>, ApiError> {
    if query.cursor.as_deref().is_some_and(|text| !Search::is_cursor(text)) {
        return Err(query::bad_cursor());
    }
    let (from, to) = query::range(query.from.as_deref(), query.to.as_deref())?;
    let search = Search {
        actor: query.actor,
        target: query.target,
        action: query.action,
        from,
        to,
        after: query.cursor,
        limit: query::page_size(query.limit),
    };
    Ok(Json(search.run(&app.services.store).await?))
}
