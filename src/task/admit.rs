//! From a caller's message to a stored task that is this request's to run.

use std::sync::Arc;

use super::repository::Stored;
use super::{Engine, Head, Input, Refusal, Reservation, Skill, Submission, Task, TaskError};
use crate::access::Caller;
use crate::config::{Claims, hint};
use crate::gateway::CallContext;
use crate::json;
use crate::origin::Origin;
use crate::router::choice::named_in;
use crate::router::{CallSummary, RouteError};
use crate::scope::Scope;

/// Where a task will run: in the request that sent it, or in a job.
#[derive(Clone, Copy)]
pub(super) enum RunSite<'a> {
    Here { runner: &'a str, scope: &'a Scope },
    InJob { scope: &'a Scope },
}

pub(super) enum Admitted {
    /// The task is this request's to run or to queue.
    Ready(Box<ReadyTask>),
    /// The same send has been seen before, or another service runs the task.
    Elsewhere(Box<Head>),
}

pub(super) struct ReadyTask {
    pub skill: Arc<dyn Skill>,
    pub stored: Stored,
    pub task: Task,
    pub reservation: Reservation,
}

impl<'a> RunSite<'a> {
    pub(crate) fn runner(self) -> Option<&'a str> {
        if let Self::Here { runner, .. } = self {
            Some(runner)
        } else {
            None
        }
    }

    /// What a job could not know otherwise.
    pub(crate) fn origin_to_store(self, origin: Origin) -> Option<Box<Origin>> {
        let is_needed = matches!(self, Self::InJob { .. }) && origin != Origin::default();
        is_needed.then(|| origin.into())
    }

    pub(super) fn claims_to_store(self, caller: &Caller) -> Option<Box<Claims>> {
        match self {
            Self::Here { .. } => None,
            Self::InJob { .. } => caller.claims().cloned().map(Box::new),
        }
    }
}

impl Engine {
    /// A send that is refused for its rate, its budget or the store makes no task, but shows in the history.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        submission: Submission,
        site: RunSite<'_>,
    ) -> Result<Admitted, TaskError> {
        let (RunSite::Here { scope, .. } | RunSite::InJob { scope }) = site;
        let metadata = &submission.input.metadata;
        let asked = named_in(metadata).unwrap_or("auto").to_owned();
        let mut context = CallContext::new(caller.clone(), submission.origin.clone(), scope.clone());
        context.add_tags(metadata.get("tags").unwrap_or_default());
        let continued = submission.task.clone();
        let summary = match self.try_to_admit(caller, submission, site, &mut context).await {
            Err(TaskError::RateLimited { message, retry_after }) => {
                CallSummary::refused(&asked, RouteError::RateLimited { message, retry_after })
            }
            Err(TaskError::Store(error)) => CallSummary::refused(&asked, error.into()),
            Err(TaskError::Refused(Refusal(summary))) => {
                context.task = continued.map(|id| id.to_string());
                *summary
            }
            other => return other,
        };
        let error = summary.result().err().map_or(TaskError::Internal, TaskError::from);
        self.services.gateway.refuse(&context, summary);
        Err(error)
    }

    async fn try_to_admit(
        &self,
        caller: &Caller,
        submission: Submission,
        site: RunSite<'_>,
        context: &mut CallContext,
    ) -> Result<Admitted, TaskError> {
        submission.check()?;
        // The rare paths are boxed, or their size would be added to the future of every task.
        if let Some(id) = submission.task.clone() {
            return Box::pin(self.resume(caller, &id, submission, site, context)).await;
        }
        if let Some(remote) = self.remote.as_ref().filter(|remote| remote.takes(&submission.skill)) {
            self.services.gateway.admit(caller).await?;
            let hook = submission.hook.clone();
            let head = Box::pin(self.delegate_once(&**remote, caller, submission)).await?;
            if let Some(hook) = &hook {
                Box::pin(self.set_hook(caller, &head.id, hook)).await?;
            }
            return Ok(Admitted::Elsewhere(head.into()));
        }
        let skill = self.checked_skill(caller, &submission.skill, &submission.input).await?;
        self.create(caller, skill, submission, site).await
    }

    pub(super) async fn checked_skill(
        &self,
        caller: &Caller,
        id: &str,
        input: &Input,
    ) -> Result<Arc<dyn Skill>, TaskError> {
        let Some(skill) = self.skills.get(id) else {
            let advice = hint(id, self.skills.infos().iter().map(|skill| &skill.id));
            return Err(TaskError::UnknownSkill(json::excerpt(id, 100) + &advice));
        };
        skill.check(&self.services, caller, input).await?;
        Ok(skill)
    }
}
