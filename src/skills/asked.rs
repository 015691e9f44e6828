//! What a report was asked, read from a task's input with the names that its caller may know.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::question::{self, Fields, Group, Names, Query, Report};
use super::text::listed;
use super::understood::opening;
use super::{Call, Outcome, SkillError};
use crate::access::{Caller, KeyRecord};
use crate::catalog::{self, Entry};
use crate::config::Config;
use crate::llm::Operation;
use crate::message::{Metadata, Part, Role};
use crate::router::choice::{is_allowed, select};
use crate::router::{HealthOverview, ProviderHealth, TargetHealth};
use crate::services::Services;
use crate::settings::Snapshot;
use crate::store::StoreError;
use crate::task::{Input, SKILL_FIELDS, TaskError};
use crate::{clock, json};

const MOST_UNKNOWN_FIELDS: usize = 10;

pub(crate) struct Asked {
    pub query: Query,
    pub current: Arc<Snapshot>,
    /// The keys that the caller may know of, by id. Only reports on money read them.
    pub keys: IndexMap<String, KeyRecord>,
    report: Report,
    caller: Caller,
    /// The targets of the combo that was named.
    combo: Option<HashSet<Arc<str>>>,
}

impl Asked {
    /// The models of `catalog` may be named too, beside those of the config.
    pub(crate) async fn read(report: Report, call: &Call, catalog: &[Entry]) -> Result<Self, SkillError> {
        let (current, keys) = tokio::try_join!(call.services.live.current(), visible_keys(report, call))?;
        let mut names = names(&current.config, &call.caller, catalog);
        for (id, key) in &keys {
            names.add_key(id, &key.name);
        }
        let mut query = question::parse(report, &phrase(&call.input), &names, clock::now());
        add_fields(&mut query, report, &call.input, &names)?;
        let combo = query.combo.as_ref().and_then(|name| select(&current.config, Operation::Chat, name).ok());
        let combo = combo.map(|combo| combo.targets.into_iter().map(|(target, _)| target.name).collect());
        Ok(Self { query, current, keys, report, caller: call.caller.clone(), combo })
    }

    /// Refuses bad structured input before a task exists, and gives the query of that input alone.
    pub(crate) async fn check(
        report: Report,
        services: &Services,
        caller: &Caller,
        input: &Input,
    ) -> Result<Query, TaskError> {
        let names = names(&services.live.current().await?.config, caller, &[]);
        let mut query = Query::default();
        add_fields(&mut query, report, input, &names)?;
        Ok(query)
    }

    /// Whether `target`, which is `provider/model`, was asked about.
    pub(crate) fn covers(&self, target: &str) -> bool {
        self.query.covers(target) && self.combo.as_ref().is_none_or(|targets| targets.contains(target))
    }

    /// Those of a provider's targets that were asked about; `None` if the question leaves the provider out.
    pub(crate) fn covered(&self, provider: &ProviderHealth) -> Option<Vec<TargetHealth>> {
        let covered = provider.targets.iter().filter(|standing| self.covers(&standing.target.name));
        let covered: Vec<_> = covered.cloned().collect();
        let has_no_model = provider.targets.is_empty() && self.covers(&format!("{}/", provider.provider.id));
        (has_no_model || !covered.is_empty()).then_some(covered)
    }

    /// Adds the models that were named in full, which can be called although they are in no pool or combo.
    pub(crate) fn add_named_models(&self, provider: &mut ProviderHealth, standings: &HealthOverview) {
        let whole_names: Vec<_> = self.query.models.iter().filter(|name| name.is_whole()).collect();
        for model in provider.provider.models.keys().filter(|_| !whole_names.is_empty()) {
            let is_new = provider.targets.iter().all(|standing| standing.target.model() != model);
            let target = provider.provider.target(Operation::Chat, model).filter(|_| is_new);
            let named = target.filter(|target| whole_names.iter().any(|name| name.matches(&target.name)));
            provider.targets.extend(named.map(|target| standings.of(&target)));
        }
    }

    /// Whether the caller's key may be routed to `name`, which is a combo or a target.
    pub(crate) fn may_use(&self, name: &str) -> bool {
        let config = &self.current.config;
        let is_within = |allowed| {
            select(config, Operation::Chat, name)
                .is_ok_and(|selection| is_allowed(config, Operation::Chat, &selection, allowed))
        };
        self.caller.limits.combos.as_deref().is_none_or(is_within)
    }

    /// Says which of the providers that were named are not configured.
    pub(crate) fn note_unconfigured(&mut self) {
        let is_missing = |id: &&String| !self.current.config.providers.contains_key(*id);
        let missing = listed(self.query.providers.iter().filter(is_missing));
        if !missing.is_empty() {
            self.query.cannot_answer.push(format!("Not configured here: {missing}."));
        }
    }

    /// Says so if the question is about keys that the caller cannot see, in the same words whether they exist or not.
    pub(crate) fn note_hidden_keys(&mut self) {
        let names_unknown_key = self.query.keys.iter().any(|id| !self.keys.contains_key(id));
        if !self.caller.is_operator() && (names_unknown_key || self.query.by.contains(&Group::Key)) {
            self.query.cannot_answer.push("Only the operator sees other keys.".into());
        } else if names_unknown_key {
            self.query.cannot_answer.push("There is no such key.".into());
        }
    }

    /// A key by its name, for those who may know it.
    pub(crate) fn key_name(&self, id: &str) -> String {
        match self.keys.get(id) {
            Some(key) if key.is_revoked => format!("{} (revoked)", key.name),
            Some(key) => key.name.clone(),
            None => id.into(),
        }
    }

    /// Completes the task: the text opens with what was understood, and the metadata has the same as `query`.
    pub(crate) fn answer(&self, call: &Call, sections: &[String], mut metadata: Value) -> Result<Outcome, SkillError> {
        metadata["query"] = self.query.fields().into();
        let opening = opening(self.report, &self.query, &self.whose());
        let sections = [&opening].into_iter().chain(sections).map(|section| section.trim_end());
        call.answer(sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n"), &metadata)
    }

    fn whose(&self) -> String {
        let keys = |ids: &[String]| listed(ids.iter().map(|id| format!("key {}", self.key_name(id))));
        let is_everyone = self.caller.is_operator() && (self.report == Report::Cost || !self.query.by.is_empty());
        let whose = match keys(&self.query.keys) {
            named if !named.is_empty() => named,
            _ if is_everyone => "all keys".into(),
            _ => "your key".into(),
        };
        match keys(&self.query.except_keys) {
            left_out if left_out.is_empty() => whose,
            left_out => format!("{whose} but {left_out}"),
        }
    }
}

/// Every key for the operator, and for anyone else only their own.
async fn visible_keys(report: Report, call: &Call) -> Result<IndexMap<String, KeyRecord>, StoreError> {
    if !matches!(report, Report::Cost | Report::Quota) {
        return Ok(IndexMap::new());
    }
    let records = call.services.access.keys.records(call.caller.view()).await?;
    Ok(records.into_iter().map(|record| (record.owner.to_string(), record)).collect())
}

fn names(config: &Config, caller: &Caller, catalog: &[Entry]) -> Names {
    let mut names = Names::new(caller.owner.as_str(), catalog::ids());
    let in_combos = config.combos.values().flat_map(|combo| &combo.targets);
    let routed: HashSet<&str> = config.pool.iter().chain(in_combos).map(|target| &*target.name).collect();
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
    config.combo_names(Operation::Chat).for_each(|name| names.add_combo(name));
    names
}

fn last_parts(input: &Input) -> &[Part] {
    input.messages.iter().rfind(|message| message.role == Role::User).map_or(&[], |message| &message.parts)
}

/// The words of the last message, without its data.
fn phrase(input: &Input) -> String {
    let texts =
        last_parts(input).iter().filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

/// Beside a phrase, metadata may be there for another purpose. Without one, or in a data part, it is the question.
fn add_fields(query: &mut Query, report: Report, input: &Input, names: &Names) -> Result<(), TaskError> {
    let has_phrase = !phrase(input).trim().is_empty();
    let is_the_question = |field: &str| !has_phrase || !input.metadata.contains_key(field);
    let reader = Fields { names, now: clock::now() };
    let fields: Metadata = input.fields();
    let mut unknown = Vec::new();
    for (field, value) in fields.iter().filter(|(field, value)| !value.is_null() && !SKILL_FIELDS.contains(&&***field))
    {
        if !report.reads(field) {
            unknown.extend(is_the_question(field).then(|| json::excerpt(field, 40)));
        } else if let Err(error) = reader.set(query, field, value) {
            if is_the_question(field) || report.has_always_read(field) {
                return Err(TaskError::Invalid(error.to_string()));
            }
            query.cannot_answer.push(format!("{error}."));
        }
    }
    query.not_understood.extend(unknown.into_iter().take(MOST_UNKNOWN_FIELDS));
    question::settle(query, report);
    Ok(())
}
