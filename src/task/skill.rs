//! What the engine needs of a skill, and the registry in which it finds one.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;

use super::{Call, Input, Outcome, TaskError};
use crate::access::Caller;
use crate::ledger::Hold;
use crate::scope::Scope;
use crate::services::Services;

/// Fails the task, with its text as the cause.
pub type SkillError = Box<dyn std::error::Error + Send + Sync>;

#[async_trait]
pub trait Skill: Send + Sync {
    fn info(&self) -> SkillInfo;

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

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError>;
}

/// A skill as the card shows it.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct SkillInfo {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
}

impl SkillInfo {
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

#[derive(Clone, Default)]
pub struct Registry(indexmap::IndexMap<String, Arc<dyn Skill>>);

impl Registry {
    /// Adds a skill, or replaces the one with its id.
    pub fn with(mut self, skill: impl Skill + 'static) -> Self {
        self.0.insert(skill.info().id, Arc::new(skill));
        self
    }

    pub fn get(&self, id: &str) -> Option<Arc<dyn Skill>> {
        self.0.get(id).cloned()
    }

    pub fn infos(&self) -> Vec<SkillInfo> {
        self.0.values().map(|skill| skill.info()).collect()
    }
}
