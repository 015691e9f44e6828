//! What the engine needs of a skill, and the registry in which it finds one.

use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, Input, Outcome, TaskError};
use crate::access::Caller;
use crate::ledger::Hold;
use crate::scope::Scope;
use crate::services::Services;

/// The names under which metadata may name a skill.
pub(crate) const SKILL_FIELDS: [&str; 3] = ["skill", "skill_id", "skillId"];

/// The argument of a tool call that becomes the message's text.
pub(crate) const PROMPT_ARGUMENT: &str = "prompt";
/// The argument of a tool call that names the paused task which it answers.
pub(crate) const RESUME_ARGUMENT: &str = "resume_task";

/// Fails the task, with its text as the cause.
pub type SkillError = Box<dyn std::error::Error + Send + Sync>;

/// Something that a task can ask for.
#[async_trait]
pub trait Skill: Send + Sync {
    /// Its entry on the card. A message that is one of its examples goes to it.
    fn info(&self) -> SkillInfo;

    /// The JSON Schema of its arguments as an MCP tool. `prompt` arrives as the message's text, `resume_task` continues
    /// a paused task, and the others arrive as metadata. With `additionalProperties: false`, unlisted ones are refused.
    fn input_schema(&self) -> Value {
        json!({"type": "object", "properties": {
            PROMPT_ARGUMENT: {"type": "string", "description": "The request, in words."},
            RESUME_ARGUMENT: {"type": "string", "description": "Only to answer this tool's question: the id it gave."},
        }})
    }

    /// Whether it changes nothing and spends nothing, so that an MCP client may call it without asking its user.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Whether a send that repeats an earlier one is given that one's task, so that a retry does not pay twice.
    fn is_idempotent(&self) -> bool {
        true
    }

    /// Refuses bad input before a task exists.
    async fn check(&self, _services: &Services, _caller: &Caller, _input: &Input) -> Result<(), TaskError> {
        Ok(())
    }

    /// Runs while the task is being stored, to fetch what `run` will need.
    async fn prepare(&self, _services: &Services) {}

    /// May run while the task is being stored, after `prepare`, to hold what `run` may spend from the caller's budget.
    /// The hold is given back unless `run` takes it with [`Call::take_hold`].
    async fn reserve(&self, _services: &Services, _scope: &Scope, _caller: &Caller, _input: &Input) -> Option<Hold> {
        None
    }

    /// The work. An error or a panic fails the task and nothing else.
    async fn run(&self, call: &Call) -> Result<Outcome, SkillError>;
}

/// A skill as the card shows it.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct SkillInfo {
    /// The name by which a caller asks for it.
    pub id: String,
    /// For people.
    pub name: String,
    /// What it does, for people and for models.
    pub description: String,
    /// Keywords.
    pub tags: Vec<String>,
    /// Messages that it answers.
    pub examples: Vec<String>,
}

impl SkillInfo {
    /// From borrowed texts.
    pub fn new(id: &str, name: &str, description: &str, tags: &[&str], examples: &[&str]) -> Self {
        let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
        Self {
            id: id.into(),
            name: name.into(),
            description: description.into(),
            tags: owned(tags),
            examples: owned(examples),
        }
    }
}

/// The skills that an instance offers.
#[derive(Clone, Default)]
pub struct Registry {
    skills: IndexMap<String, Arc<dyn Skill>>,
    /// Each example on the card with its skill's id, kept here so that no send has to ask every skill for them.
    examples: Vec<(String, String)>,
}

impl Registry {
    /// Adds a skill, or replaces the one with its id.
    pub fn with(mut self, skill: impl Skill + 'static) -> Self {
        let SkillInfo { id, examples, .. } = skill.info();
        self.examples.retain(|(_, owner)| *owner != id);
        self.examples
            .extend(examples.into_iter().map(|example| (example, id.clone())));
        self.skills.insert(id, Arc::new(skill));
        self
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<dyn Skill>> {
        self.skills.get(id).cloned()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<dyn Skill>> {
        self.skills.values()
    }

    pub(crate) fn infos(&self) -> Vec<SkillInfo> {
        self.skills.values().map(|skill| skill.info()).collect()
    }

    /// The id of the skill that has `text` as an example, in any letter case and with or without its closing mark.
    pub(crate) fn with_example(&self, text: &str) -> Option<&str> {
        let text = without_closing_mark(text);
        let found = self
            .examples
            .iter()
            .find(|(example, _)| without_closing_mark(example).eq_ignore_ascii_case(text));
        found.map(|(_, id)| id.as_str())
    }
}

fn without_closing_mark(sentence: &str) -> &str {
    sentence.trim_end().trim_end_matches(['?', '.'])
}
