//! Tells the health board what one request finds, beside its answer and never in the way of it.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{Finding, HealthBoard, Healths, Observation};
use crate::clock;
use crate::config::{Provider, Target};
use crate::providers::{Blame, Quota};
use crate::router::planning::Planner;
use crate::scope::Scope;
use crate::settings::Snapshot;
use crate::store::{StoreError, unique_id};

pub(crate) struct HealthReporter {
    board: HealthBoard,
    scope: Scope,
    settings: Arc<Snapshot>,
    /// As the request saw it when it was planned.
    seen: Arc<Healths>,
    request: String,
    began: Timestamp,
    /// Failures that count towards a breaker. They wait until the request is done with their provider, since a
    /// second try or a sibling's answer changes what they mean.
    pending: IndexMap<Arc<str>, (Target, Finding)>,
    /// The providers that this request has written to. What it says later may depend on that, so it is always sent.
    written_to: HashSet<String>,
}

impl HealthReporter {
    pub(crate) fn new(board: HealthBoard, scope: Scope, planner: &Planner) -> Self {
        Self {
            board,
            scope,
            settings: planner.settings.clone(),
            seen: planner.health.clone(),
            request: unique_id(),
            began: clock::now(),
            pending: IndexMap::new(),
            written_to: HashSet::new(),
        }
    }

    /// Whether this request is the one that may try a target behind a half-open breaker.
    pub(crate) async fn claim_probe(&mut self, target: &Target, until: Timestamp) -> Result<bool, StoreError> {
        self.written_to.insert(target.provider.id.clone());
        self.board
            .admit(&target.provider.id, target.model(), &self.request, until)
            .await
    }

    pub(crate) fn report(&mut self, target: &Target, finding: Finding) {
        let blames_the_request = matches!(finding, Finding::Failed(cause) if cause.blame() == Blame::Request);
        if finding.is_answer() {
            self.pending.insert(target.name.clone(), (target.clone(), finding));
            self.flush(|_| true);
        } else if finding.breaking().is_some() {
            self.pending.insert(target.name.clone(), (target.clone(), finding));
        } else if blames_the_request && self.pending.contains_key(&target.name) {
            // Sending it would end the request's term as a witness before its waiting failure has counted.
        } else {
            self.send(&target.provider, vec![(target.model().into(), finding)]);
        }
    }

    /// `quotas` are those of a reply's headers, tightest first.
    pub(crate) fn report_quotas(&mut self, target: &Target, quotas: &[Quota]) {
        if let Some(tightest) = quotas.first() {
            self.report(target, Finding::Quota(*tightest, quotas.get(1).copied()));
        }
    }

    /// Sends the failures that were waiting, for each provider that the request `is_done_with`.
    pub(crate) fn flush(&mut self, is_done_with: impl Fn(&Provider) -> bool) {
        let mut by_provider: IndexMap<String, (Arc<Provider>, Vec<_>)> = IndexMap::new();
        for (_, (target, finding)) in self
            .pending
            .extract_if(.., |_, (target, _)| is_done_with(&target.provider))
        {
            let entry = by_provider.entry(target.provider.id.clone());
            entry
                .or_insert_with(|| (target.provider.clone(), Vec::new()))
                .1
                .push((target.model().into(), finding));
        }
        for (provider, findings) in by_provider.into_values() {
            self.send(&provider, findings);
        }
    }

    /// What would change nothing in the health that this instance knows is not sent, so a call that goes well writes
    /// nothing.
    fn send(&mut self, provider: &Provider, findings: Vec<(String, Finding)>) {
        let key_print = self.settings.connections.key_print(provider).to_owned();
        // A reading of a quota neither depends on the request's earlier writes nor bears on its later ones.
        let tells_of_the_call = findings
            .iter()
            .any(|(_, finding)| !matches!(finding, Finding::Quota(..)));
        let request = self.request.clone();
        let observation = Observation {
            request,
            key_print,
            began: self.began,
            at: clock::now(),
            findings,
        };
        let follows_a_write = tells_of_the_call && self.written_to.contains(&provider.id);
        let is_worth_sending = follows_a_write || self.board.may_be_news(&provider.id, &observation, &self.seen);
        if !is_worth_sending {
            return;
        }
        if tells_of_the_call {
            self.written_to.insert(provider.id.clone());
        }
        let board = self.board.clone();
        let id = provider.id.clone();
        self.scope
            .spawn(async move { board.observe(&id, &[observation]).await });
    }
}
