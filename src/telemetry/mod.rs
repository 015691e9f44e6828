//! The process's log, and its spans.

mod collector;
mod exporter;
mod span;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub(crate) use self::exporter::Exporter;
pub(crate) use self::span::{Attribute, Span, SpanKind};
use crate::settings::BadSetting;
use crate::vars::Vars;

/// JSON lines on standard output. Only waypost's own level can be raised: its libraries log payloads at theirs.
pub(crate) fn start(vars: &Vars) -> Result<(), BadSetting> {
    let level = vars.get("WAYPOST_LOG").map_or(Ok(Level::INFO), str::parse);
    let level = level.map_err(|_| BadSetting("WAYPOST_LOG must be error, warn, info or debug".into()))?;
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_target(false);
    // A program that embeds waypost may have set up its own logging.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_default(Level::WARN).with_target("waypost", level))
        .try_init()
        .ok();
    Ok(())
}
