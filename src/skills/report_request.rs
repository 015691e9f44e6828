//! A request for a report, read from a task's input with the names that its caller may know.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::question::{self, Fields, Names, Query, Report};
use super::report_keys::{visible_keys, visible_teams};
use super::text::listed;
use super::understood::opening;
use super::{Call, Outcome, SkillError};
use crate::access::{Caller, KeyRecord, Team};
use crate::catalog::{self, Entry};
use crate::config::{Config, Target};
use crate::llm::Operation;
use crate::message::{Part, Role};
use crate::router::choice::{is_allowed, select};
use crate::router::{HealthOverview, ProviderHealth, TargetHealth};

use crate::settings::Snapshot;
use crate::task::{Input, SKILL_FIELDS, TaskError};
use crate::{clock, json};

const MAX_UNKNOWN_FIELDS: usize = 10;

pub(crate) struct ReportRequest<'a> {
    pub call: &'a Call,
    pub query: Query,
    pub settings: Arc<Snapshot>,
    /// The keys that the caller may know of, by id. Only reports on money read them.
    pub keys: IndexMap<String, KeyRecord>,
    /// The teams that the caller may know of.
    pub teams: Vec<Team>,
    /// Only discovery reads the catalog, whose models may then be named beside those of the config.
    pub catalog: Vec<Entry>,
    /// The targets of the combo that was named.
    combo: Option<Vec<Target>>,
    pub(super) report: Report,
}

impl<'a> ReportRequest<'a> {
    pub(crate) async fn read(report: Report, call: &'a Call) -> Result<Self, SkillError> {
        if report != Report::Discovery {
            call.services.gateway.record_abandoned(&call.scope).await;
        }
        let (settings, keys, teams) = tokio::try_join!(
            call.services.live.current(),
            visible_keys(report, call),
            visible_teams(report, call)
        )?;
        let catalog = if report == Report::Discovery {
            call.services.live.whole_catalog(&settings).await?.entries().collect()
        } else {
            Vec::new()
        };
        let mut names = names(&settings.config, &call.caller, &catalog);
        for (id, key) in &keys {
            names.add_key(id, &key.name);
        }
        for team in &teams {
            names.add_team(&team.id, &team.name);
        }
        let mut query = question::parse(report, &phrase(&call.input), &names, clock::now());
        add_fields(&mut query, report, &call.input, &names)?;
        let combo = query
            .combo
            .as_ref()
            .and_then(|name| select(&settings.config, Operation::Chat, name).ok());
        let combo = combo.map(|combo| combo.targets.into_iter().map(|(target, _)| target).collect());
        Ok(Self {
            call,
            query,
            settings,
            keys,
            teams,
            catalog,
            combo,
            report,
        })
    }

    /// Whether `target`, which is `provider/model`, was asked about.
    pub(crate) fn covers(&self, target: &str) -> bool {
        let is_in = |combo: &Vec<Target>| combo.iter().any(|member| *member.name == *target);
        self.query.covers(target) && self.combo.as_ref().is_none_or(is_in)
    }

    /// Those of a provider's targets that were asked about; `None` if the question leaves the provider out.
    pub(crate) fn covered(&self, provider: &ProviderHealth) -> Option<Vec<TargetHealth>> {
        let mut covered = provider.targets.clone();
        covered.retain(|health| self.covers(&health.target.name));
        let has_no_model = provider.targets.is_empty() && self.covers(&format!("{}/", provider.provider.id));
        (has_no_model || !covered.is_empty()).then_some(covered)
    }

    /// Adds the models that were named in full, which can be called although they are in no pool or combo.
    pub(crate) fn add_named_models(&self, provider: &mut ProviderHealth, overview: &HealthOverview) {
        let whole_names: Vec<_> = self.query.models.iter().filter(|name| name.is_whole()).collect();
        if whole_names.is_empty() {
            return;
        }
        for model in provider.provider.models.keys() {
            if provider.targets.iter().all(|health| health.target.model() != model)
                && let Some(target) = provider.provider.target(Operation::Chat, model)
                && whole_names.iter().any(|name| name.matches(&target.name))
            {
                provider.targets.push(overview.of(&target));
            }
        }
    }

    pub(crate) fn may_use(&self, name: &str) -> bool {
        may_use(&self.settings.config, &self.call.caller, name)
    }

    /// Says which of the providers that were named are not configured.
    pub(crate) fn note_unconfigured(&mut self) {
        let is_missing = |id: &&String| !self.settings.config.providers.contains_key(*id);
        let missing = listed(self.query.providers.iter().filter(is_missing));
        if !missing.is_empty() {
            self.query
                .cannot_answer
                .push(format!("Not configured here: {missing}."));
        }
    }

    /// Completes the task: the text opens with what was understood, and the metadata has the same as `query`.
    pub(crate) fn answer(&self, sections: &[String], mut metadata: Value) -> Result<Outcome, SkillError> {
        metadata["query"] = self.query.fields().into();
        let opening = opening(self.report, &self.query, &self.whose());
        let sections = [&opening].into_iter().chain(sections).map(|section| section.trim_end());
        let sections: Vec<_> = sections.filter(|section| !section.is_empty()).collect();
        self.call.answer(sections.join("\n\n"), &metadata)
    }
}

/// Whether the caller's key may be routed to `name`, which is a combo or a target.
pub(crate) fn may_use(config: &Config, caller: &Caller, name: &str) -> bool {
    caller.combo_lists().all(|allowed| {
        let selection = select(config, Operation::Chat, name);
        selection.is_ok_and(|selection| is_allowed(config, Operation::Chat, &selection, allowed))
    })
}

/// The names that `caller` may use in a question, other than those of keys.
pub(super) fn names(config: &Config, caller: &Caller, catalog: &[Entry]) -> Names {
    let mut names = Names::new(caller.owner.as_str(), catalog::ids());
    let in_combos = config.combos.values().flat_map(|combo| &combo.targets);
    let routed: HashSet<&str> = config
        .pool
        .iter()
        .chain(in_combos)
        .map(|target| &*target.name)
        .collect();
    for provider in config.providers.values() {
        names.add_provider(&provider.id, &provider.name, provider.catalog_id.as_deref());
        for target in provider.models.keys().map(|model| format!("{}/{model}", provider.id)) {
            names.add_model(&target, routed.contains(target.as_str()));
        }
    }
    for entry in catalog {
        names.add_other_provider(&entry.id, &entry.name);
        for model in entry.models.keys() {
            names.add_model(&format!("{}/{model}", entry.id), false);
        }
    }
    for name in config.combo_names(Operation::Chat) {
        names.add_combo(name);
    }
    names
}

/// The words of the last message, without its data.
fn phrase(input: &Input) -> String {
    let last = input.messages.iter().rfind(|message| message.role == Role::User);
    let parts = last.into_iter().flat_map(|message| &message.parts);
    let texts = parts.filter_map(|part| {
        if let Part::Text(text) = part {
            Some(&**text)
        } else {
            None
        }
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// Beside a phrase, metadata may be there for another purpose. Without one, or in a data part, it is the question.
pub(super) fn add_fields(query: &mut Query, report: Report, input: &Input, names: &Names) -> Result<(), TaskError> {
    let has_phrase = !phrase(input).trim().is_empty();
    let reader = Fields {
        names,
        now: clock::now(),
    };
    let mut unknown = Vec::new();
    for (field, value) in &input.fields() {
        if value.is_null() || SKILL_FIELDS.contains(&field.as_str()) {
            continue;
        }
        let is_the_question = !has_phrase || !input.metadata.contains_key(field);
        if !report.reads(field) {
            if is_the_question {
                unknown.push(json::excerpt(field, 40));
            }
        } else if let Err(error) = reader.set(query, field, value) {
            if is_the_question || report.is_strict_about(field) {
                return Err(TaskError::Invalid(error.to_string()));
            }
            query.cannot_answer.push(format!("{error}."));
        }
    }
    query
        .not_understood
        .extend(unknown.into_iter().take(MAX_UNKNOWN_FIELDS));
    question::add_implied(query, report);
    Ok(())
}
