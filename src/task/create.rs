//! Stores a new task, beside the count of its send and the hold of its skill.

use std::sync::Arc;

use futures_util::future::maybe_done;
use futures_util::{FutureExt, TryFutureExt};
use tokio::{join, try_join};

use super::admit::{Admitted, ReadyTask, RunSite};
use super::head::horizon;
use super::log::Entry;
use super::repository::Created;
use super::{Engine, Head, Reservation, Skill, Submission, Task, TaskError, TaskId};
use crate::access::Caller;
use crate::clock;
use crate::store::clustered_id;

impl Engine {
    pub(super) async fn create(
        &self,
        caller: &Caller,
        skill: Arc<dyn Skill>,
        mut submission: Submission,
        site: RunSite<'_>,
    ) -> Result<Admitted, TaskError> {
        // A retry maps to the task of its first try, so the conditional create keeps it from running again.
        let fingerprint = if skill.is_idempotent() {
            submission.fingerprint(caller)
        } else {
            None
        };
        let mut prepared = maybe_done(skill.prepare(&self.services));
        let reservation = if caller.has_request_rate() {
            let counted =
                self.count_and_reserve(caller, &skill, &submission, fingerprint.as_ref(), site, &mut prepared);
            Box::pin(counted).await?
        } else {
            Reservation::default()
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
        head.origin = site.origin_to_store(origin);
        head.claims = site.claims_to_store(caller);
        head.assign(site.runner(), now);
        let entry = Entry::Input(input);
        let store = async {
            if let Some(hook) = &hook {
                self.tasks.save_hook(&head, hook).await?;
            }
            self.tasks.create(head, entry.line()).await
        };
        let elsewhere = match join!(store, prepared).0 {
            Ok(Created::New(stored)) => {
                let task = Task::new(stored.head.clone(), [entry]);
                return Ok(Admitted::Ready(Box::new(ReadyTask {
                    skill,
                    stored,
                    task,
                    reservation,
                })));
            }
            Ok(Created::Existing(stored)) => Ok(Admitted::Elsewhere(stored.head.into())),
            Err(error) => Err(error.into()),
        };
        let (RunSite::Here { scope, .. } | RunSite::InJob { scope }) = site;
        self.services.ledger.give_back(scope, reservation.take().await).await;
        elsewhere
    }

    /// In a conversation, the worst case is not known until the earlier turns have been read. Nor is a task's session
    /// known before it runs.
    fn can_reserve(&self, caller: &Caller, submission: &Submission) -> bool {
        self.services.ledger.limits_spend_of(caller)
            && submission.context.is_none()
            && caller.session_budget().is_none()
    }

    /// Counts the send against its key's rate, and prepares the skill during that round trip. The skill can then take
    /// its hold on the budget while the task is being stored, which saves the caller another round trip.
    async fn count_and_reserve(
        &self,
        caller: &Caller,
        skill: &Arc<dyn Skill>,
        submission: &Submission,
        fingerprint: Option<&TaskId>,
        site: RunSite<'_>,
        prepared: impl Future<Output = ()>,
    ) -> Result<Reservation, TaskError> {
        let scope = match site {
            RunSite::Here { scope, .. } if self.can_reserve(caller, submission) => Some(scope),
            _ => None,
        };
        // A retry's hold would never be spent, yet could get another call refused.
        let is_retry = async {
            match scope.and(fingerprint) {
                Some(id) => Ok(self.tasks.peek(id).await?.is_some()),
                None => Ok(false),
            }
        };
        // The count comes before the task is stored, so that a send over the rate stores nothing.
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
