//! The areas of waypost's own API, CLI and config, each with a link to its guide.

use std::collections::BTreeMap;

use serde_json::json;

use super::guides::{GUIDES, Guide};
use super::question::Report;
use super::report_request::ReportRequest;
use super::text::table;
use super::{Outcome, SkillError, SkillInfo};
use crate::clock;

pub(super) fn info() -> SkillInfo {
    SkillInfo::new(
        Report::Capabilities.skill(),
        "List Capabilities",
        "Lists the areas of this router's API, CLI and config, each with a link to a SKILL.md that teaches an agent to use it.",
        &["discovery", "documentation"],
        &["What can you do?"],
    )
}

pub(super) fn run(request: ReportRequest<'_>) -> Result<Outcome, SkillError> {
    let url = |guide: &Guide| guide.url(&request.call.scope.base_url);
    let mut rows = Vec::new();
    let mut coverage = BTreeMap::new();
    for guide in &GUIDES {
        rows.push(
            [
                guide.id,
                guide.name,
                guide.category,
                guide.area(),
                guide.entry_points,
                &url(guide),
            ]
            .map(String::from),
        );
        let count = GUIDES.iter().filter(|other| other.category == guide.category).count();
        coverage.insert(guide.category, json!({"have": count, "total": count}));
    }
    let metadata = json!({
        "totalSkills": GUIDES.len(),
        "skills": GUIDES.iter().map(|guide| json!({"id": guide.id, "rawUrl": url(guide)})).collect::<Vec<_>>(),
        "coverage": coverage,
        "generatedAt": clock::iso(clock::now()),
    });
    let guides = table(
        ["ID", "Name", "Category", "Area", "Endpoints/Commands", "Raw URL"],
        rows,
    );
    request.answer(&[guides], metadata)
}
