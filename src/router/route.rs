//! Tries a plan's targets in order, with no wait between them, until one gives text.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::account::Account;
use super::attempt::{Attempt, Ended};
use super::choice::Candidate;
use super::planning::Planner;
use super::purse::Purse;
use super::report::{End, Report};
use super::{Ask, Router, Sink};
use crate::clock;
use crate::ledger::Hold;
use crate::providers::{Endpoint, FailureKind};
use crate::store::{StoreError, unique_id};

/// Added to a probe's timeout for its report to be stored.
const PROBE_GRACE: Duration = Duration::from_secs(5);

impl Router {
    /// Settles what was spent, and `reserved` with it. An error means that no provider was called.
    pub async fn route(
        &self,
        ask: Ask<'_>,
        reserved: Option<Hold>,
        sink: Sink<'_>,
    ) -> Result<(End, Report), StoreError> {
        let mut purse = Purse::new(self.ledger.clone(), ask.caller, reserved, sink.scope.stop_at);
        let routed = self.try_in_order(ask, &mut purse, sink).await;
        sink.scope.spawn(purse.settle());
        routed
    }

    async fn try_in_order(&self, ask: Ask<'_>, purse: &mut Purse, sink: Sink<'_>) -> Result<(End, Report), StoreError> {
        let began = Instant::now();
        let mut planner = match self.planner(ask, true).await? {
            Ok(planner) => planner,
            Err(refusal) => return Ok(Report::refusal(refusal)),
        };
        planner.turn = self.turn(&planner.selection, true);
        let plan = purse.fund(&mut planner).await?;
        let mut account = Account::new(&planner, &plan);
        let mut queue = VecDeque::from(plan.candidates.clone());
        while let Some(candidate) = queue.pop_front().filter(|_| !sink.stop.is_cancelled()) {
            let (candidate, endpoint, probe) = match self.clear(&planner, &candidate, &account.attempts, purse).await {
                Ok(cleared) => cleared,
                Err(reason) => {
                    account.skip(&candidate.target, reason);
                    continue;
                }
            };
            account.begin(&candidate.target);
            let attempt = self.attempt(&planner, candidate, endpoint, probe, ask, sink).await;
            let moves_on = attempt.moves_on();
            // Otherwise a conversation that has outgrown a model would fail until its turns expire.
            if matches!(&attempt.ended, Ended::Failed(failure) if failure.kind == FailureKind::ContextTooLong)
                && let Some(shorter) = attempt.candidate.with_fewer_turns(&planner.demand)
            {
                queue.push_front(shorter);
            }
            purse.charge(&attempt);
            account.end(attempt);
            if !moves_on {
                break;
            }
        }
        Ok(account.close(began.elapsed()))
    }

    /// Checks a candidate against what the attempts before it have shown and spent. Gives its probe's id if it is one.
    async fn clear(
        &self,
        planner: &Planner,
        candidate: &Candidate,
        earlier: &[Attempt],
        purse: &mut Purse,
    ) -> Result<(Candidate, Endpoint, Option<String>), String> {
        let (mut candidate, provider) = (candidate.clone(), &candidate.target.provider);
        for attempt in earlier {
            let (Ended::Failed(failure), tried) = (&attempt.ended, &attempt.candidate.target) else {
                continue;
            };
            let is_no_larger =
                candidate.target.spec.context.zip(tried.spec.context).is_some_and(|(this, that)| this <= that);
            match failure.kind {
                FailureKind::ContextTooLong if is_no_larger && attempt.candidate.turns == 0 => {
                    return Err(format!("its context is no larger than that of {}", tried.name));
                }
                FailureKind::OutOfMoney | FailureKind::Unauthorized if tried.provider.id == provider.id => {
                    return Err("its provider is locked out".into());
                }
                _ => {}
            }
        }
        if let Some(ceiling) = &planner.ceiling {
            let spent = purse.spent();
            let wanted = (spent + candidate.worst_case().unwrap_or_default()).min(ceiling.usd);
            let left = purse.cover(wanted).await.saturating_sub(spent);
            candidate.max_tokens = candidate
                .cap_within(left)
                .ok_or_else(|| format!("earlier attempts left too little of {}", ceiling.source))?;
        }
        let endpoint = provider.endpoint(&planner.current.vars)?;
        if !candidate.needs_probe {
            return Ok((candidate, endpoint, None));
        }
        let (id, until) = (unique_id(), clock::after(clock::now(), provider.first_token_timeout + PROBE_GRACE));
        let has_probed = earlier.iter().any(|attempt| attempt.candidate.target.provider.id == provider.id);
        if has_probed || !self.health.claim_probe(&provider.id, &id, until).await.map_err(|error| error.to_string())? {
            return Err("its breaker is half open, and another call is the probe".into());
        }
        Ok((candidate, endpoint, Some(id)))
    }
}
