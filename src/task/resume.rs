//! The answer to a task that waits for input.

use super::admit::{Admitted, ReadyTask, RunSite};
use super::head::horizon;
use super::log::{self, Entry};
use super::repository::Stored;
use super::{Engine, Head, Reservation, State, Submission, TaskError, TaskId};
use crate::access::Caller;
use crate::clock;
use crate::gateway::CallContext;
use crate::message::{Message, Role};
use crate::origin::Origin;
use crate::store::unique_id;

/// Keeps the head small however often a task pauses.
const MAX_EVENTS: usize = 100;

impl Engine {
    /// `context` is for the record of a refusal, and gets the task's tags.
    pub(super) async fn resume(
        &self,
        caller: &Caller,
        id: &TaskId,
        submission: Submission,
        site: RunSite<'_>,
        context: &mut CallContext,
    ) -> Result<Admitted, TaskError> {
        let mut seen = self.fresh_head(id, |head| head.owner == caller.owner).await?;
        if submission
            .context
            .as_ref()
            .is_some_and(|context| context != seen.head.context_id())
        {
            return Err(TaskError::Invalid("The contextId is not that of the task".into()));
        }
        let mut task = self.read(seen.head.clone()).await?;
        let mut input = submission.input;
        if !input.metadata.contains_key("tags") {
            context.add_tags(task.input.metadata.get("tags").unwrap_or_default());
        }
        let is_retry = |sent: &Message| sent.id.is_some() && task.input.messages.iter().skip(1).any(|old| old == sent);
        if input.messages.last().is_some_and(is_retry) {
            return Ok(Admitted::Elsewhere(seen.head.into()));
        }
        if task.state() != State::InputRequired || seen.head.mirrored {
            return Err(TaskError::NotWaiting(task.state()));
        }
        if seen.head.events.len() >= MAX_EVENTS {
            return Err(TaskError::Invalid(format!(
                "A task may change state {MAX_EVENTS} times; start a new one"
            )));
        }
        let skill = if task.waiting_tool_calls().is_some() {
            // Results can be checked only against the calls that they answer.
            let mut whole = task.input.clone();
            whole.extend(input.clone());
            self.checked_skill(caller, &seen.head.skill, &whole).await?
        } else {
            let skill = self.checked_skill(caller, &seen.head.skill, &input).await?;
            input.messages.insert(
                0,
                Message::from_text(Role::Assistant, task.head.message().unwrap_or_default()),
            );
            skill
        };
        self.services.gateway.admit(caller).await?;
        if let Some(hook) = &submission.hook {
            seen = self.attach_hook(seen, hook).await?;
        }
        let entry = Entry::Input(input);
        let stored = self
            .reopen(
                caller,
                seen,
                &entry,
                site,
                submission.streamed,
                site.origin_to_store(submission.origin),
            )
            .await?;
        task.absorb(entry);
        task.head = stored.head.clone();
        Ok(Admitted::Ready(Box::new(ReadyTask {
            skill,
            stored,
            task,
            reservation: Reservation::default(),
        })))
    }

    /// Claims a paused task, then appends `entry` to its log as the only writer.
    async fn reopen(
        &self,
        caller: &Caller,
        seen: Stored,
        entry: &Entry,
        site: RunSite<'_>,
        streamed: bool,
        origin: Option<Box<Origin>>,
    ) -> Result<Stored, TaskError> {
        let tasks = &self.tasks;
        let runner = site.runner();
        let now = clock::now();
        let horizon = horizon(now, tasks.ttl);
        let paused_at = seen.head.events.len();
        if seen.head.expires < horizon {
            log::prolong(&tasks.store, &seen.head, seen.head.log.pieces, horizon).await?;
        }
        for hook in tasks.hooks(&seen.head).await? {
            tasks.save_hook(&seen.head, &hook).await?;
        }
        let mut extent = seen.head.log.clone();
        let pieces = extent.append(entry.line());
        // A claim for a job needs a mark of its own too, to tell whose write won.
        let mark = runner.map_or_else(unique_id, str::to_owned);
        let claim = |head: &mut Head| {
            let is_paused = head.events.len() == paused_at;
            head.assign(runner, now);
            head.runner = Some(mark.clone());
            head.expires = horizon;
            head.streamed = streamed;
            head.origin.clone_from(&origin);
            head.claims = site.claims_to_store(caller);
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
