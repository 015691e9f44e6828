//! From a caller's message to a stored task that is this request's to run.

use std::sync::Arc;

use futures_util::future::maybe_done;
use futures_util::{FutureExt, TryFutureExt};
use tokio::{join, try_join};

use super::head::horizon;
use super::log::Entry;
use super::repository::{Created, Stored};
use super::{Dialect, Engine, Head, Hook, Input, Refusal, Reservation, Skill, Task, TaskError, TaskId};
use crate::access::Caller;
use crate::config::hint;
use crate::gateway::CallContext;
use crate::origin::Origin;
use crate::router::choice::named_in;
use crate::router::{CallSummary, RouteError};
use crate::scope::Scope;
use crate::store::clustered_id;
use crate::{clock, json};

const MAX_MESSAGES: usize = 2_000;
const MAX_CONTEXT_ID_BYTES: usize = 256;

/// A message for a new task, or for one that waits for input.
pub(crate) struct Submission {
    pub dialect: Dialect,
    /// Ignored when `task` is given.
    pub skill: String,
    pub input: Input,
    pub context: Option<String>,
    /// The task to continue.
    pub task: Option<TaskId>,
    pub hook: Option<Hook>,
    /// Whether the caller reads the answer as a stream.
    pub streamed: bool,
    pub origin: Origin,
}

impl Submission {
    pub(crate) fn new(dialect: Dialect, skill: impl Into<String>, input: Input) -> Self {
        Self {
            dialect,
            skill: skill.into(),
            input,
            context: None,
            task: None,
            hook: None,
            streamed: false,
            origin: Origin::default(),
        }
    }

    fn check(&self) -> Result<(), TaskError> {
        if self.input.messages.len() > MAX_MESSAGES {
            return Err(TaskError::Invalid("A conversation may have 2,000 messages".into()));
        }
        if self
            .context
            .as_ref()
            .is_some_and(|context| context.len() > MAX_CONTEXT_ID_BYTES)
        {
            return Err(TaskError::Invalid(format!(
                "A contextId may be {MAX_CONTEXT_ID_BYTES} bytes long"
            )));
        }
        self.hook.as_ref().map_or(Ok(()), Hook::check)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Runs<'a> {
    Here { runner: &'a str, scope: &'a Scope },
    InJob { scope: &'a Scope },
}

pub(super) enum Admitted {
    /// The task is this request's to run or to queue.
    Fresh(Box<Fresh>),
    /// The same send has been seen before, or another service runs the task.
    Elsewhere(Box<Head>),
}

pub(super) struct Fresh {
    pub skill: Arc<dyn Skill>,
    pub stored: Stored,
    pub task: Task,
    pub reservation: Reservation,
}

impl<'a> Runs<'a> {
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
}

impl Engine {
    /// A send that is refused for its rate, its budget or the store makes no task, but shows in the history.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        submission: Submission,
        runs: Runs<'_>,
    ) -> Result<Admitted, TaskError> {
        let (Runs::Here { scope, .. } | Runs::InJob { scope }) = runs;
        let metadata = &submission.input.metadata;
        let asked = named_in(metadata).unwrap_or("auto").to_owned();
        let mut context = CallContext::new(caller.clone(), submission.origin.clone(), scope.clone());
        context.add_tags(metadata.get("tags").unwrap_or_default());
        let continued = submission.task.clone();
        let summary = match self.try_to_admit(caller, submission, runs).await {
            Err(TaskError::RateLimited { limit, retry_after }) => {
                CallSummary::refused(&asked, RouteError::RateLimited { limit, retry_after })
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
        runs: Runs<'_>,
    ) -> Result<Admitted, TaskError> {
        submission.check()?;
        // The rare paths are boxed, or their size would be added to the future of every task.
        if let Some(id) = submission.task.clone() {
            return Box::pin(self.resume(caller, &id, submission, runs)).await;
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
        self.create(caller, skill, submission, runs).await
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

    async fn create(
        &self,
        caller: &Caller,
        skill: Arc<dyn Skill>,
        mut submission: Submission,
        runs: Runs<'_>,
    ) -> Result<Admitted, TaskError> {
        // A retry maps to the task of its first try, so the conditional create keeps it from running again.
        let fingerprint = if skill.is_idempotent() {
            submission.fingerprint(caller)
        } else {
            None
        };
        let mut prepared = maybe_done(skill.prepare(&self.services));
        let reservation = match caller.limits.rpm {
            Some(_) => {
                let counted =
                    self.count_and_reserve(caller, &skill, &submission, fingerprint.as_ref(), runs, &mut prepared);
                Box::pin(counted).await?
            }
            None => Reservation::default(),
        };
        let Submission {
            dialect,
            skill: skill_id,
            input,
            context,
            hook,
            streamed,
            origin,
            ..
        } = submission;
        let id = fingerprint.unwrap_or_else(|| TaskId::from_uuid(clustered_id()));
        let now = clock::now();
        let mut head = Head::new(
            id,
            caller.owner.clone(),
            skill_id,
            dialect,
            now,
            horizon(now, self.tasks.ttl),
        );
        head.context = context;
        head.streamed = streamed;
        head.hooked = hook.is_some();
        head.origin = runs.origin_to_store(origin);
        head.assign(runs.runner(), now);
        let entry = Entry::Input(input);
        let store = async {
            if let Some(hook) = &hook {
                self.tasks.save_hook(&head, hook).await?;
            }
            self.tasks.create(head, &entry.line()).await
        };
        let elsewhere = match join!(store, prepared).0 {
            Ok(Created::New(stored)) => {
                let task = Task::new(stored.head.clone(), [entry]);
                return Ok(Admitted::Fresh(Box::new(Fresh {
                    skill,
                    stored,
                    task,
                    reservation,
                })));
            }
            Ok(Created::Existing(stored)) => Ok(Admitted::Elsewhere(stored.head.into())),
            Err(error) => Err(error.into()),
        };
        self.services
            .ledger
            .give_back(&caller.owner, reservation.take().await)
            .await;
        elsewhere
    }

    /// Counts the send against its key's rate, and prepares the skill during that round trip. The skill can then take
    /// its hold on the budget while the task is being stored, which saves the caller another round trip.
    async fn count_and_reserve(
        &self,
        caller: &Caller,
        skill: &Arc<dyn Skill>,
        submission: &Submission,
        fingerprint: Option<&TaskId>,
        runs: Runs<'_>,
        prepared: impl Future<Output = ()>,
    ) -> Result<Reservation, TaskError> {
        let scope = match runs {
            // In a conversation, the worst case is not known until the earlier turns have been read.
            Runs::Here { scope, .. } if caller.limits.budget.is_some() && submission.context.is_none() => Some(scope),
            _ => None,
        };
        // A retry's hold would never be spent, yet could get another call refused.
        let is_retry = async {
            match scope.and(fingerprint) {
                Some(id) => Ok(self.tasks.peek(id).await?.is_some()),
                None => Ok(false),
            }
        };
        let counted = self.services.gateway.admit(caller).map_err(TaskError::from);
        let ((), (), is_retry) = try_join!(counted, prepared.map(Ok), is_retry)?;
        let (Some(scope), false) = (scope, is_retry) else {
            return Ok(Reservation::default());
        };
        let services = self.services.clone();
        let skill = skill.clone();
        let own_scope = scope.clone();
        let caller = caller.clone();
        let input = submission.input.clone();
        Ok(Reservation::new(scope.spawn(async move {
            skill.reserve(&services, &own_scope, &caller, &input).await
        })))
    }
}
