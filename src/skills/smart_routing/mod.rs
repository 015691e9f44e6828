//! Answers a prompt with the best model for it, or says which that would be.

mod answer;
mod ask_model;
mod dry_run;
mod ignored_options;
mod request;
mod step_result;

use async_trait::async_trait;

pub(crate) use self::answer::{notice, retry_after};
pub use self::ask_model::{ModelAnswer, ModelError};
pub(crate) use self::request::{Prompt, supposed_requirements};
use super::{Call, DEFAULT_SKILL, Outcome, Skill, SkillError, SkillInfo};
use crate::access::Caller;
use crate::ledger::Hold;
use crate::llm::{InvalidRequest, Operation};
use crate::router::choice::select_requested;
use crate::router::{CallSummary, Purpose};
use crate::scope::Scope;
use crate::services::Services;
use crate::task::{Input, Refusal, TaskError};

pub(crate) struct SmartRouting;

#[async_trait]
impl Skill for SmartRouting {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            DEFAULT_SKILL,
            "Smart Routing",
            "Answers a prompt with the model that suits it best, falls back if that one fails, and reports the choice and its cost. \
             Metadata may name a `model` or `combo` and a `budget` in USD, and give `tools` or a `response_format`; \
             `dry_run` recommends without calling a model.",
            &["llm", "routing", "chat"],
            &[
                "Write a haiku about rain",
                "Refactor this function and explain the change",
            ],
        )
    }

    fn input_schema(&self) -> serde_json::Value {
        super::schemas::of_smart_routing()
    }

    async fn check(&self, services: &Services, caller: &Caller, input: &Input) -> Result<(), TaskError> {
        let prompt = Prompt::read(input, &[])?;
        let request = &prompt.chat.request;
        match request.check().and_then(|()| request.check_schemas()) {
            Err(InvalidRequest::Empty) if prompt.is_dry_run => {}
            checked => checked.map_err(|error| TaskError::Invalid(error.to_string()))?,
        }
        if !prompt.continues_loop {
            return check_name(services, prompt.chat.options.name.as_deref()).await;
        }
        // A new task can be rejected, but that would end a paused one. Refused here, it stays as it is.
        if prompt.is_dry_run {
            return Err(TaskError::Invalid(
                "`dry_run` would end this task's tool loop; ask in a new task".into(),
            ));
        }
        request
            .check_new_images()
            .map_err(|error| TaskError::Invalid(error.to_string()))?;
        match services.router.refusal_of(caller, &prompt.chat).await {
            Some(summary) => Err(TaskError::Refused(Refusal(summary.into()))),
            None => Ok(()),
        }
    }

    async fn prepare(&self, services: &Services) {
        services.router.warm().await;
    }

    async fn reserve(&self, services: &Services, scope: &Scope, caller: &Caller, input: &Input) -> Option<Hold> {
        let prompt = Prompt::read(input, &[]).ok().filter(|prompt| !prompt.is_dry_run)?;
        services.gateway.hold_ahead(caller, &prompt.chat, scope).await
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let mut prompt = Prompt::read(&call.input, &call.earlier_turns)?;
        let session = call.named_session(prompt.chat.is_conversation());
        prompt.chat.join_session(&call.caller.owner, session);
        if !prompt.is_dry_run {
            return answer::answer(call, prompt).await;
        }
        match call
            .services
            .router
            .preview(&call.caller, &prompt.chat, Purpose::Advice)
            .await
        {
            Ok(choice) => dry_run::recommend(call, &choice),
            Err(error) => {
                let summary = CallSummary::of_refusal(&prompt.chat.options, error.clone());
                Ok(answer::failed(
                    step_result::StepResult::of(call, &summary, prompt.adjustments).metadata,
                    &error,
                ))
            }
        }
    }
}

/// Refuses a model or combo that the config does not have. With no provider at all, the task says what to set.
pub(super) async fn check_name(services: &Services, name: Option<&str>) -> Result<(), TaskError> {
    let config = &services.live.current().await?.config;
    match name {
        Some(name) if !config.pool.is_empty() => select_requested(config, Operation::Chat, name)
            .map(drop)
            .map_err(TaskError::Invalid),
        _ => Ok(()),
    }
}
