//! Gathers what a choice depends on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;

use super::choice::{self, Ceiling, Choice, Conditions, KeyChoice, Ranking, Requirements, Selection};
use super::counted::{MIN_TOKENS, PromptDigests};
use super::health::Healths;
use super::names::select_for;
use super::pins::Pin;
use super::{CallSummary, Chat, RouteError, Router, Work};
use crate::access::Caller;
use crate::cache::lock;
use crate::clock;
use crate::config::{Config, Target};
use crate::ledger::Today;
use crate::llm::Operation;
use crate::money::Usd;
use crate::settings::Snapshot;

/// The state on which one request is decided.
pub(crate) struct Planner {
    pub(super) settings: Arc<Snapshot>,
    pub(super) health: Arc<Healths>,
    pub(super) selection: Selection,
    pub(super) requirements: Requirements,
    pub(super) preferred: Option<String>,
    pub(super) pin: Option<Pin>,
    /// For a prompt that is long enough for its count to be kept.
    pub(super) prompt: Option<Arc<PromptDigests>>,
    pub(super) has_token_rate: bool,
    own_budget: Option<Usd>,
    today: Arc<Today>,
    rotation: u64,
    is_supposed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Call,
    /// To see what a call would do now.
    Preview,
    /// As a preview, but with no provider configured it rests on the main providers' default pools.
    Advice,
}

impl Router {
    /// What a call would choose now. Other calls' holds are left out of account, since a call waits for them.
    pub(crate) async fn preview(&self, caller: &Caller, chat: &Chat, purpose: Purpose) -> Result<Choice, RouteError> {
        let session = chat.options.session.as_ref().map(|session| &session.id);
        let (mut planner, headroom) = tokio::try_join!(
            self.plan(caller, &chat, Requirements::of(chat), purpose),
            self.ledger.read_headroom(caller, session).err_into()
        )?;
        planner.look_up_count(&headroom, Usd::ZERO).await;
        let left = if purpose == Purpose::Advice {
            headroom.left_as_shown()
        } else {
            headroom.left(Usd::ZERO)
        };
        Ok(planner.choose(left.map(Ceiling::from)))
    }

    /// The refusal that a call would get now, if any. It calls and holds nothing.
    pub(crate) async fn refusal_of(&self, caller: &Caller, chat: &Chat) -> Option<CallSummary> {
        match self.preview(caller, chat, Purpose::Preview).await {
            Ok(choice) if choice.candidates.is_empty() => Some(CallSummary::new(&chat.options, Some(choice.into()))),
            Ok(_) => None,
            Err(error) => Some(CallSummary::of_refusal(&chat.options, error)),
        }
    }

    pub(crate) async fn plan(
        &self,
        caller: &Caller,
        work: &impl Work,
        mut requirements: Requirements,
        purpose: Purpose,
    ) -> Result<Planner, RouteError> {
        let options = work.options();
        let (settings, health, today) = tokio::try_join!(
            self.live.current(),
            self.health.read(Duration::ZERO),
            self.ledger.today(Duration::ZERO)
        )?;
        let operation = requirements.operation;
        let is_supposed = purpose == Purpose::Advice && operation == Operation::Chat && settings.config.pool.is_empty();
        let selection = if is_supposed {
            let config = Config::default_pools().map_err(|_| RouteError::NoProvider)?;
            select_for(caller, &config, operation, options.name())?
        } else {
            select_for(caller, &settings.config, operation, options.name())?
        };
        requirements.dial = requirements.dial.or(selection.dial);
        let mut pin = None;
        if let Some(chat) = work.chat().filter(|chat| chat.options.session.is_some()) {
            if selection.ranking.goes_by_difficulty() {
                requirements.go_by_hardest_prompt(chat);
            }
            pin = self.read_pin(chat, &selection, &health).await;
        }
        let takes_a_turn = purpose == Purpose::Call && requirements.session.is_none();
        let mut prompt = None;
        if let Some(chat) = work.chat()
            && requirements.size_with(usize::MAX).tokens >= MIN_TOKENS
        {
            prompt = PromptDigests::of(chat, &caller.owner, &self.store).map(Arc::new);
        }
        Ok(Planner {
            rotation: self.rotation(&selection, takes_a_turn),
            pin,
            requirements,
            preferred: options.preferred.clone(),
            prompt,
            has_token_rate: caller.has_token_rate(),
            own_budget: options.budget,
            settings,
            health,
            selection,
            today,
            is_supposed,
        })
    }

    /// Starts at random, or every cold instance would begin with the same target.
    fn rotation(&self, selection: &Selection, advance: bool) -> u64 {
        if !matches!(selection.ranking, Ranking::RoundRobin | Ranking::Weighted) {
            return fastrand::u64(..);
        }
        let mut rotations = lock(&self.rotations);
        let next = rotations
            .entry(selection.name.clone())
            .or_insert_with(|| fastrand::u32(..).into());
        std::mem::replace(next, *next + u64::from(advance))
    }
}

impl Planner {
    /// `left` is what the budgets above the call leave it, if there are any.
    pub(crate) fn choose(&self, left: Option<Ceiling>) -> Choice {
        let ceiling = self.ceiling(Usd::ZERO, left);
        let connections = if self.is_supposed {
            None
        } else {
            Some(&self.settings.connections)
        };
        let mut choice = self.today.with(|measured| {
            let conditions = Conditions {
                now: clock::now(),
                health: &self.health,
                measured,
                connections,
                turn: self.rotation,
            };
            choice::choose(&self.selection, &self.requirements, ceiling, &conditions)
        });
        if let Some(preferred) = &self.preferred {
            choice.prefer(preferred, "it made the tool calls that this step answers");
        } else if let Some(pin) = self.pin.as_ref().filter(|pin| pin.aim == choice.aim_name()) {
            choice.prefer(&pin.target, "it answered this session before");
        }
        choice
    }

    /// The target under each of its provider's other keys that can be called, the best first.
    pub(super) fn spare_keys(&self, target: &Target) -> Vec<KeyChoice> {
        if !target.provider.has_several_keys() {
            return Vec::new();
        }
        let conditions = Conditions {
            now: clock::now(),
            health: &self.health,
            measured: &Default::default(),
            connections: Some(&self.settings.connections),
            turn: self.rotation,
        };
        let session = self.requirements.session.as_ref().map(|session| &session.id);
        let mut keys = choice::ranked_keys(target, session, &conditions);
        keys.retain(|key| key.availability.is_ok() && key.target.account().id != target.account().id);
        keys
    }

    /// The tightest budget, once the request has `spent` so much. `left` has that taken off already.
    pub(super) fn ceiling(&self, spent: Usd, left: Option<Ceiling>) -> Option<Ceiling> {
        let own = self
            .own_budget
            .map(|usd| Ceiling::new(usd.saturating_sub(spent), "the task's budget".into()));
        own.into_iter().chain(left).min_by_key(|ceiling| ceiling.usd)
    }
}
