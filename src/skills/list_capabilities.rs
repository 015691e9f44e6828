//! The areas of waypost's own API, CLI and config, each with a link to its guide.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::json;

use super::asked::Asked;
use super::guides::{GUIDES, Guide};
use super::question::Report;
use super::text::table;
use super::{Call, Outcome, Skill, SkillError, SkillInfo};
use crate::clock;

pub(crate) struct ListCapabilities;

#[async_trait]
impl Skill for ListCapabilities {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            Report::Capabilities.skill(),
            "List Capabilities",
            "Lists the areas of this router's API, CLI and config, each with a link to a SKILL.md that teaches an agent to use it.",
            &["discovery", "documentation"],
            &["What can you do?"],
        )
    }

    fn input_schema(&self) -> serde_json::Value {
        super::schemas::of_report(Report::Capabilities)
    }

    fn is_read_only(&self) -> bool {
        true
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let url = |guide: &Guide| guide.url(&call.scope.base_url);
        let rows = GUIDES.iter().map(|guide| {
            [
                guide.id.into(),
                guide.name.into(),
                guide.category.into(),
                guide.area().into(),
                guide.entry_points.into(),
                url(guide),
            ]
        });
        let count = |category| GUIDES.iter().filter(|guide| guide.category == category).count();
        let coverage = GUIDES
            .iter()
            .map(|guide| (guide.category, json!({"have": count(guide.category), "total": count(guide.category)})));
        let metadata = json!({
            "totalSkills": GUIDES.len(),
            "skills": GUIDES.iter().map(|guide| json!({"id": guide.id, "rawUrl": url(guide)})).collect::<Vec<_>>(),
            "coverage": coverage.collect::<BTreeMap<_, _>>(),
            "generatedAt": clock::iso(clock::now()),
        });
        let guides = table(["ID", "Name", "Category", "Area", "Endpoints/Commands", "Raw URL"], rows);
        Asked::read(Report::Capabilities, call, &[]).await?.answer(call, &[guides], metadata)
    }
}
