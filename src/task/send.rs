//! From a caller's message to a stored task that is running, or waiting for its job.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::join;
use tokio::sync::mpsc;

use super::head::horizon;
use super::log::{self, Entry};
use super::repository::{Created, Stored};
use super::runner::Runner;
use super::{Dialect, Engine, Head, Hook, Input, State, Task, TaskError, TaskId, Watch};
use crate::access::Caller;
use crate::config::hint;
use crate::jobs::Job;
use crate::message::{Message, Role};
use crate::scope::Scope;
use crate::skills::Skill;
use crate::store::{StoreError, unique_id};
use crate::{clock, json};

const MAX_MESSAGES: usize = 2_000;
const MAX_CONTEXT_ID_BYTES: usize = 256;
/// Keeps the head small however often a task pauses.
const MAX_EVENTS: usize = 100;

/// A message for a new task, or for one that waits for input.
pub struct Submission {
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
}

impl Submission {
    pub fn new(dialect: Dialect, skill: impl Into<String>, input: Input) -> Self {
        Self { dialect, skill: skill.into(), input, context: None, task: None, hook: None, streamed: false }
    }

    fn check(&self) -> Result<(), TaskError> {
        if self.input.messages.len() > MAX_MESSAGES {
            return Err(TaskError::Invalid("A conversation may have 2,000 messages".into()));
        }
        if self.context.as_ref().is_some_and(|context| context.len() > MAX_CONTEXT_ID_BYTES) {
            return Err(TaskError::Invalid(format!("A contextId may be {MAX_CONTEXT_ID_BYTES} bytes long")));
        }
        self.hook.as_ref().map_or(Ok(()), Hook::check)
    }
}

enum Admitted {
    /// The task is this request's to run or to queue.
    Fresh(Arc<dyn Skill>, Stored, Box<Task>),
    /// The same send has been seen before, or another service runs the task.
    Elsewhere(Head),
}

impl Engine {
    /// Runs the task on this instance, or follows it if the same send has already started it.
    pub async fn send(&self, scope: &Scope, caller: &Caller, submission: Submission) -> Result<Watch, TaskError> {
        let (engine, own_scope, caller) = (self.clone(), scope.clone(), caller.clone());
        detached(scope, async move {
            let id = unique_id();
            match engine.admit(&caller, submission, Some(&id)).await? {
                Admitted::Fresh(skill, stored, task) => {
                    let (sender, mut receiver) = mpsc::unbounded_channel();
                    let runner = Runner { engine, scope: own_scope.clone(), skill, id, stored };
                    own_scope.spawn(runner.run(caller, (*task).clone(), sender));
                    Ok(Watch { task: *task, updates: stream::poll_fn(move |cx| receiver.poll_recv(cx)).boxed() })
                }
                // A delegated job may take hours, so its caller is told where it stands.
                Admitted::Elsewhere(head) if head.mirrored => Ok(Watch::over(engine.read(head).await?)),
                Admitted::Elsewhere(head) => engine.follow(head, own_scope.stop_at, None).await,
            }
        })
        .await
    }

    /// Stores the task and leaves it to a job.
    pub async fn submit(&self, scope: &Scope, caller: &Caller, submission: Submission) -> Result<Task, TaskError> {
        let (engine, caller, base_url) = (self.clone(), caller.clone(), scope.base_url.clone());
        detached(scope, async move {
            let (stored, task) = match engine.admit(&caller, submission, None).await? {
                Admitted::Fresh(_, stored, task) => (stored, *task),
                Admitted::Elsewhere(head) => return engine.read(head).await,
            };
            let Err(error) = engine.tasks.jobs.queue(Job::Run { task: task.id().clone(), base_url }).await else {
                return Ok(task);
            };
            let cause = format!("The task's job could not be started: {error}");
            let unclaimed = |head: &Head| head.state() == State::Submitted;
            let ended = engine.tasks.interrupt(stored, State::Failed, Some(&cause), unclaimed).await?;
            engine.read(ended.ok_or(TaskError::NotFound)?.head).await
        })
        .await
    }

    /// Runs a submitted task, unless another delivery of its job has claimed it.
    pub async fn run_job(&self, scope: &Scope, task: &TaskId) -> Result<(), StoreError> {
        let id = unique_id();
        let Some(seen) = self.tasks.head(task).await?.filter(|seen| seen.head.state() == State::Submitted) else {
            return Ok(());
        };
        let (Some(caller), Some(skill)) =
            (self.services.access.resume(&seen.head.owner).await?, self.skills.get(&seen.head.skill))
        else {
            let cause = "The caller's key or the skill was removed before the task could run";
            return self
                .tasks
                .interrupt(seen, State::Failed, Some(cause), |head| head.state() == State::Submitted)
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
        if let Some(stored) = self.tasks.modify(seen, claim).await?.filter(|stored| stored.head.is_run_by(&id)) {
            let task = Task { head: stored.head.clone(), ..task };
            let runner = Runner { engine: self.clone(), scope: scope.clone(), skill, id, stored };
            runner.run(caller, task, mpsc::unbounded_channel().0).await;
        }
        Ok(())
    }

    async fn admit(
        &self,
        caller: &Caller,
        submission: Submission,
        runner: Option<&str>,
    ) -> Result<Admitted, TaskError> {
        submission.check()?;
        if let Some(id) = submission.task.clone() {
            return self.resume(caller, &id, submission, runner).await;
        }
        if let Some(remote) = self.remote.as_ref().filter(|remote| remote.takes(&submission.skill)) {
            self.services.ledger.admit(caller).await?;
            let hook = submission.hook.clone();
            let head = self.delegate_once(&**remote, caller, submission).await?;
            if let Some(hook) = &hook {
                self.set_hook(caller, &head.id, hook).await?;
            }
            return Ok(Admitted::Elsewhere(head));
        }
        let skill = self.checked_skill(caller, &submission.skill, &submission.input).await?;
        self.create(caller, skill, submission, runner).await
    }

    async fn checked_skill(&self, caller: &Caller, id: &str, input: &Input) -> Result<Arc<dyn Skill>, TaskError> {
        let skill = self.skills.get(id).ok_or_else(|| {
            TaskError::UnknownSkill(
                json::excerpt(id, 100) + &hint(id, self.skills.infos().iter().map(|skill| &skill.id)),
            )
        })?;
        skill.check(&self.services, caller, input).await?;
        self.services.ledger.admit(caller).await?;
        Ok(skill)
    }

    async fn create(
        &self,
        caller: &Caller,
        skill: Arc<dyn Skill>,
        mut submission: Submission,
        runner: Option<&str>,
    ) -> Result<Admitted, TaskError> {
        // A retry maps to the task of its first try, so the conditional create keeps it from running again.
        let id = submission
            .fingerprint(caller)
            .filter(|_| skill.is_idempotent())
            .unwrap_or_else(|| TaskId::from_uuid(uuid::Uuid::new_v4()));
        let Submission { dialect, skill: skill_id, input, context, hook, streamed, .. } = submission;
        let entry = Entry::Input(input);
        let line = entry.line();
        let now = clock::now();
        let mut head = Head::new(id, caller.owner.clone(), skill_id, dialect, now, horizon(now, self.tasks.ttl));
        (head.context, head.streamed, head.hooked) = (context, streamed, hook.is_some());
        head.assign(runner, now);
        if let Some(hook) = &hook {
            self.tasks.save_hook(&head, hook).await?;
        }
        let (created, ()) = join!(self.tasks.create(head, &line), skill.prepare(&self.services));
        Ok(match created? {
            Created::New(stored) => {
                let task = Box::new(Task::new(stored.head.clone(), [entry]));
                Admitted::Fresh(skill, stored, task)
            }
            Created::Existing(stored) => Admitted::Elsewhere(stored.head),
        })
    }

    /// Continues a task that waits for input.
    async fn resume(
        &self,
        caller: &Caller,
        id: &TaskId,
        submission: Submission,
        runner: Option<&str>,
    ) -> Result<Admitted, TaskError> {
        let mut seen = self.fresh_head(id, |head| head.owner == caller.owner).await?;
        if submission.context.as_ref().is_some_and(|context| context != seen.head.context_id()) {
            return Err(TaskError::Invalid("The contextId is not that of the task".into()));
        }
        let mut task = self.read(seen.head.clone()).await?;
        let mut input = submission.input;
        let is_retry = |sent: &Message| sent.id.is_some() && task.input.messages.iter().skip(1).any(|old| old == sent);
        if input.messages.last().is_some_and(is_retry) {
            return Ok(Admitted::Elsewhere(seen.head));
        }
        if task.state() != State::InputRequired || seen.head.mirrored {
            return Err(TaskError::NotWaiting(task.state()));
        }
        if seen.head.events.len() >= MAX_EVENTS {
            return Err(TaskError::Invalid(format!("A task may change state {MAX_EVENTS} times; start a new one")));
        }
        let skill = self.checked_skill(caller, &seen.head.skill, &input).await?;
        if let Some(hook) = &submission.hook {
            seen = self.attach_hook(seen, hook).await?;
        }
        input.messages.insert(0, Message::from_text(Role::Assistant, task.head.message().unwrap_or_default()));
        let entry = Entry::Input(input);
        let stored = self.reopen(seen, &entry, runner, submission.streamed).await?;
        task.absorb(entry);
        task.head = stored.head.clone();
        Ok(Admitted::Fresh(skill, stored, Box::new(task)))
    }

    /// Claims a paused task, then appends `entry` to its log as the only writer.
    async fn reopen(
        &self,
        seen: Stored,
        entry: &Entry,
        runner: Option<&str>,
        streamed: bool,
    ) -> Result<Stored, TaskError> {
        let (tasks, now) = (&self.tasks, clock::now());
        let (horizon, paused_at) = (horizon(now, tasks.ttl), seen.head.events.len());
        log::prolong(&tasks.store, &seen.head, horizon).await?;
        for hook in tasks.hooks(&seen.head).await? {
            tasks.save_hook(&seen.head, &hook).await?;
        }
        let mut extent = seen.head.log.clone();
        let pieces = extent.append(&entry.line());
        // A claim for a job needs a mark of its own too, to tell whose write won.
        let mark = runner.map_or_else(unique_id, str::to_owned);
        let claim = |head: &mut Head| {
            let is_paused = head.events.len() == paused_at;
            head.assign(runner, now);
            (head.runner, head.expires, head.streamed) = (Some(mark.clone()), horizon, streamed);
            head.log.pieces = extent.pieces;
            is_paused
        };
        let stored = tasks.modify(seen, claim).await?.ok_or(TaskError::NotFound)?;
        if !stored.head.is_run_by(&mark) {
            return Err(TaskError::NotWaiting(stored.head.state()));
        }
        log::save(&tasks.store, &stored.head, &pieces).await?;
        Ok(stored)
    }
}

/// A client that leaves drops its request's future, which must not strand a task between its write and its runner.
async fn detached<T: Send + 'static>(
    scope: &Scope,
    work: impl Future<Output = Result<T, TaskError>> + Send + 'static,
) -> Result<T, TaskError> {
    scope.spawn(work).await.unwrap_or(Err(TaskError::Internal))
}
