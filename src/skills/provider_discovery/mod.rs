//! Which providers, configured or in the catalog, have models that can do what is asked.

mod candidate;
mod search;

use serde_json::json;

use self::candidate::Candidate;
use self::search::search;
use super::question::{Capability, Query, Report};
use super::report_request::ReportRequest;
use super::text::{counted, listed, max_rows, short_table};
use super::{Outcome, SkillError, SkillInfo};
use crate::catalog;

/// Keeps the result small; `totalCandidates` counts all.
const MAX_UNCONFIGURED: usize = 20;

pub(super) fn info() -> SkillInfo {
    let description = format!(
        "Finds providers and models by capability, context size or price among the configured ones and a catalog of {} providers.",
        catalog::ids().count()
    );
    SkillInfo::new(
        Report::Discovery.skill(),
        "Provider Discovery",
        &description,
        &["providers", "discovery"],
        &[
            "Which providers have vision, tools and 200k of context?",
            "Find models under $1 per million tokens",
        ],
    )
}

pub(super) async fn run(mut request: ReportRequest<'_>) -> Result<Outcome, SkillError> {
    note_unknown_providers(&mut request);
    let query = &request.query;
    let mut candidates = if is_nothing_understood(query) {
        Vec::new()
    } else {
        search(&request).await?
    };
    let total = candidates.len();
    let configured = candidates.iter().filter(|candidate| candidate.configured).count();
    // Whatever was not understood may be the very thing that a provider lacks.
    let best = if is_understood(query) {
        candidates.iter().find(|candidate| candidate.ready_target.is_some())
    } else {
        None
    };
    let recommended = best.map(|best| best.id.clone());
    let target = best.and_then(|best| best.ready_target.clone());

    let advice = match recommended.as_ref().zip(target.as_ref()) {
        Some((id, target)) => format!("Recommended: {id}, as `{target}`."),
        None if is_understood(query) && total > 0 => {
            "None is recommended, as none has a healthy model that you may call.".into()
        }
        None => "None is recommended.".into(),
    };
    let summary = if is_nothing_understood(query) || query.is_beyond_chat {
        "No search was made.".into()
    } else {
        format!(
            "Found {}, {configured} of them configured. {advice}",
            counted(total as u64, "provider")
        )
    };
    trim(&mut candidates, query);
    let heads = [
        "Provider",
        "State",
        "Models",
        "Such as",
        "Its context",
        "Its output",
        "Its USD per million in / out",
    ];
    let sections = [summary, short_table(heads, candidates.iter().map(Candidate::cells))];
    let metadata = json!({
        "capability": query.capabilities.first().unwrap_or(&Capability::Chat),
        "totalCandidates": total,
        "configuredCandidates": configured,
        "recommendedProvider": recommended,
        "recommendedTarget": target,
        "candidates": candidates,
    });
    request.answer(&sections, metadata)
}

/// OmniRoute needs a message and makes nothing of it, so its callers send any word and expect the whole report.
fn is_understood(query: &Query) -> bool {
    query.is_whole() || query.is_placeholder
}

/// Whether something was asked for and none of it was understood. Every provider would "match" that.
fn is_nothing_understood(query: &Query) -> bool {
    let understood = Query {
        not_understood: Vec::new(),
        cannot_answer: Vec::new(),
        ..query.clone()
    };
    !is_understood(query) && understood == Query::default()
}

fn note_unknown_providers(request: &mut ReportRequest) {
    let config = &request.settings.config;
    let is_known = |id: &str| config.providers.contains_key(id) || request.catalog.iter().any(|entry| entry.id == id);
    let unknown = listed(request.query.providers.iter().filter(|id| !is_known(id)));
    if !unknown.is_empty() {
        request
            .query
            .cannot_answer
            .push(format!("Neither configured nor in the catalog: {unknown}."));
    }
}

fn trim(candidates: &mut Vec<Candidate>, query: &Query) {
    let mut unconfigured = 0;
    candidates.retain(|candidate| {
        unconfigured += usize::from(!candidate.configured);
        candidate.configured || unconfigured <= MAX_UNCONFIGURED || query.top.is_some()
    });
    candidates.truncate(max_rows(query.top));
}
