//! Tells the health board what one request finds, beside its answer and never in the way of it.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::{Finding, Health, HealthBoard, Healths, Observation, changed};
use crate::clock;
use crate::config::{Provider, Target};
use crate::providers::Blame;
use crate::scope::Scope;
use crate::store::{StoreError, unique_id};
use crate::vars::Vars;

pub(crate) struct HealthReporter {
    board: HealthBoard,
    scope: Scope,
    vars: Arc<Vars>,
    /// As the request saw it when it was planned.
    seen: Arc<Healths>,
    request: String,
    /// Failures that count towards a breaker. They wait until the request is done with their provider, since a
    /// second try or a sibling's answer changes what they mean.
    pending: IndexMap<Arc<str>, (Target, Finding)>,
    /// The providers that this request has written to. What it says later may depend on that, so it is always sent.
    written_to: HashSet<String>,
}

impl HealthReporter {
    pub fn new(board: HealthBoard, scope: Scope, vars: Arc<Vars>, seen: Arc<Healths>) -> Self {
        Self { board, scope, vars, seen, request: unique_id(), pending: IndexMap::new(), written_to: HashSet::new() }
    }

    /// Whether this request is the one that may try a target behind a half-open breaker.
    pub async fn claim_probe(&mut self, target: &Target, until: Timestamp) -> Result<bool, StoreError> {
        self.written_to.insert(target.provider.id.clone());
        self.board.admit(&target.provider.id, Some(target.model()), &self.request, until).await
    }

    pub fn report(&mut self, target: &Target, finding: Finding) {
        let is_answer = matches!(finding, Finding::Answering | Finding::Answered);
        let blames_the_request = matches!(finding, Finding::Failed(cause) if cause.blame() == Blame::Request);
        if finding.breaking().is_some() || is_answer {
            self.pending.insert(target.name.clone(), (target.clone(), finding));
            if is_answer {
                self.flush(|_| true);
            }
        } else if !(blames_the_request && self.pending.contains_key(&target.name)) {
            self.send(&target.provider, vec![(target.model().into(), finding)]);
        }
    }

    /// Sends the failures that were waiting, for each provider that the request `is_done_with`.
    pub fn flush(&mut self, is_done_with: impl Fn(&Provider) -> bool) {
        let mut by_provider: IndexMap<String, (Arc<Provider>, Vec<_>)> = IndexMap::new();
        for (_, (target, finding)) in self.pending.extract_if(.., |_, (target, _)| is_done_with(&target.provider)) {
            let entry = by_provider.entry(target.provider.id.clone());
            entry.or_insert_with(|| (target.provider.clone(), Vec::new())).1.push((target.model().into(), finding));
        }
        for (provider, findings) in by_provider.into_values() {
            self.send(&provider, findings);
        }
    }

    /// What would change nothing in the health that this instance knows is not sent, so a call that goes well writes
    /// nothing.
    fn send(&mut self, provider: &Provider, findings: Vec<(String, Finding)>) {
        let latest = self.board.cache.last();
        let well = Health::default();
        let known = latest.as_ref().unwrap_or(&self.seen).get(&provider.id).unwrap_or(&well);
        let is_failure = |(_, finding): &(String, Finding)| matches!(finding, Finding::Failed(_));
        let key_print = if findings.iter().any(is_failure) { provider.key_print(&self.vars) } else { String::new() };
        let is_only_a_reading = matches!(findings.as_slice(), [(_, Finding::Quota(..))]);
        let observation = Observation { request: self.request.clone(), key_print, at: clock::now(), findings };
        let follows_a_write = self.written_to.contains(&provider.id) && !is_only_a_reading;
        if !follows_a_write && changed(known, |health| health.observe(&observation)).is_none() {
            return;
        }
        if !is_only_a_reading {
            self.written_to.insert(provider.id.clone());
        }
        let board = self.board.clone();
        let id = provider.id.clone();
        self.scope.spawn(async move { board.observe(&id, &[observation]).await });
    }
}
