//! The three ways to start a task: while its caller waits, by queueing a job, and in that job.

use tokio::sync::oneshot;

use super::admit::{Admitted, ReadyTask, RunSite};
use super::jobs::Job;
use super::runner::Runner;
use super::{Engine, Head, Reservation, State, Submission, Task, TaskError, TaskId, Watch, updates};
use crate::access::Caller;
use crate::clock;
use crate::gateway::CallContext;
use crate::router::choice::named_in;
use crate::router::{CallSummary, RouteError};
use crate::scope::Scope;
use crate::store::{StoreError, unique_id};

// A client that leaves drops its request's future, which must not strand a task between its write and its runner.
// So that work is spawned.
impl Engine {
    /// Runs the task on this instance, or follows it if the same send has already started it.
    pub(crate) async fn send(
        &self,
        scope: &Scope,
        caller: &Caller,
        submission: Submission,
    ) -> Result<Watch, TaskError> {
        let (reply, watch) = oneshot::channel();
        scope.spawn(Box::pin(self.clone().run_or_follow(
            scope.clone(),
            caller.clone(),
            submission,
            reply,
        )));
        watch.await.unwrap_or(Err(TaskError::Internal))
    }

    async fn run_or_follow(
        self,
        scope: Scope,
        caller: Caller,
        submission: Submission,
        reply: oneshot::Sender<Result<Watch, TaskError>>,
    ) {
        let id = unique_id();
        let origin = submission.origin.clone();
        let watch = match self
            .admit(
                &caller,
                submission,
                RunSite::Here {
                    runner: &id,
                    scope: &scope,
                },
            )
            .await
        {
            Ok(Admitted::Ready(ready)) => {
                let ReadyTask {
                    skill,
                    stored,
                    task,
                    reservation,
                } = *ready;
                let (sender, updates) = updates::channel();
                reply
                    .send(Ok(Watch {
                        task: task.clone(),
                        updates,
                    }))
                    .ok();
                return Runner {
                    engine: self,
                    scope,
                    origin,
                    skill,
                    id,
                    stored,
                }
                .run(caller, task, reservation, sender)
                .await;
            }
            // A delegated job may take hours, so its caller is told where it stands.
            Ok(Admitted::Elsewhere(head)) if head.mirrored => self.read(*head).await.map(Watch::over),
            Ok(Admitted::Elsewhere(head)) => self.follow(*head, scope.stop_at, None).await,
            Err(error) => Err(error),
        };
        reply.send(watch).ok();
    }

    /// Stores the task and leaves it to a job.
    pub(crate) async fn submit(
        &self,
        scope: &Scope,
        caller: &Caller,
        submission: Submission,
    ) -> Result<Task, TaskError> {
        let engine = self.clone();
        let caller = caller.clone();
        let base_url = scope.base_url.clone();
        let own_scope = scope.clone();
        let queued = scope.spawn(async move {
            let (stored, task) = match engine
                .admit(&caller, submission, RunSite::InJob { scope: &own_scope })
                .await?
            {
                Admitted::Ready(ready) => (ready.stored, ready.task),
                Admitted::Elsewhere(head) => return engine.read(*head).await,
            };
            let Err(error) = engine
                .tasks
                .jobs
                .queue(Job::Run {
                    task: task.id().clone(),
                    base_url,
                })
                .await
            else {
                return Ok(task);
            };
            let cause = format!("The task's job could not be started: {error}");
            let unclaimed = |head: &Head| head.state() == State::Submitted;
            let ended = engine
                .tasks
                .interrupt(stored, State::Failed, Some(&cause), unclaimed)
                .await?;
            engine.read(ended.ok_or(TaskError::NotFound)?.head).await
        });
        queued.await.unwrap_or(Err(TaskError::Internal))
    }

    /// Runs a submitted task, unless another delivery of its job has claimed it.
    pub(crate) async fn run_job(&self, scope: &Scope, task: &TaskId) -> Result<(), StoreError> {
        let id = unique_id();
        let Some(seen) = self
            .tasks
            .head(task)
            .await?
            .filter(|seen| seen.head.state() == State::Submitted)
        else {
            return Ok(());
        };
        let (Some(caller), Some(skill)) = (
            self.services
                .access
                .resume(&seen.head.owner, seen.head.claims.as_deref())
                .await?,
            self.skills.get(&seen.head.skill),
        ) else {
            self.record_dead_key(scope, &seen.head).await?;
            let cause = "The caller's key or the skill was removed before the task could run";
            return self
                .tasks
                .interrupt(seen, State::Failed, Some(cause), |head| {
                    head.state() == State::Submitted
                })
                .await
                .map(drop);
        };
        // Read before the claim: if this fails, Lambda's retry of the job still finds the task unclaimed.
        let Some((task, _)) = self.tasks.read(seen.head.clone()).await? else {
            return Ok(());
        };
        skill.prepare(&self.services).await;
        let claim = |head: &mut Head| {
            let is_unclaimed = head.state() == State::Submitted && head.events.len() == task.head.events.len();
            head.assign(Some(&id), clock::now());
            is_unclaimed
        };
        if let Some(stored) = self
            .tasks
            .modify(seen, claim)
            .await?
            .filter(|stored| stored.head.is_run_by(&id))
        {
            let task = Task {
                head: stored.head.clone(),
                ..task
            };
            let origin = *stored.head.origin.clone().unwrap_or_default();
            let runner = Runner {
                engine: self.clone(),
                scope: scope.clone(),
                origin,
                skill,
                id,
                stored,
            };
            let (nobody, _) = updates::channel();
            runner.run(caller, task, Reservation::default(), nobody).await;
        }
        Ok(())
    }

    /// Records the refusal of a task whose key has expired or been revoked since its send, if that is so.
    async fn record_dead_key(&self, scope: &Scope, head: &Head) -> Result<(), StoreError> {
        if let Some((lineage, reason)) = self.services.access.keys.dead(&head.owner).await
            && let Some((task, _)) = self.tasks.read(head.clone()).await?
        {
            let origin = *head.origin.clone().unwrap_or_default();
            let mut context = CallContext::new(Caller::issued(&lineage), origin, scope.clone());
            context.task = Some(head.id.to_string());
            let asked = named_in(&task.input.metadata).unwrap_or("auto");
            self.services
                .gateway
                .refuse(&context, CallSummary::refused(asked, RouteError::DeadKey(reason)));
        }
        Ok(())
    }
}
