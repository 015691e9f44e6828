//! Gathers what a choice depends on.

use std::sync::Arc;
use std::time::Duration;

use super::choice::{self, Candidate, Ceiling, Choice, Conditions, Ranking, Requirements, Selection};
use super::embed::select_for_embeddings;
use super::health::Healths;
use super::holds::key_ceiling;
use super::{Chat, RouteError, Router};
use crate::access::Caller;
use crate::cache::lock;
use crate::clock;
use crate::config::Config;
use crate::ledger::Today;
use crate::llm::Operation;
use crate::money::Usd;
use crate::settings::Snapshot;

pub(crate) const NO_PROVIDER: &str = "No provider is configured. Name one and set its key: start waypost with `--provider openai` or \
    WAYPOST_PROVIDERS=openai, and OPENAI_API_KEY. `bedrock`, `llama.cpp` and `ollama/MODEL` need no key.";

/// The state on which one request is decided.
pub(super) struct Planner {
    pub settings: Arc<Snapshot>,
    pub health: Arc<Healths>,
    pub selection: Selection,
    pub requirements: Requirements,
    pub preferred: Option<String>,
    pub is_unexplained: bool,
    /// The request's own budget and what is left of the deployment's, before the request has spent anything.
    ceilings: Vec<Ceiling>,
    today: Arc<Today>,
    rotation: u64,
    is_supposed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Call,
    /// A call for embeddings, which chooses among other models.
    Embed,
    /// To see what a call would do now.
    Preview,
    /// As a preview, but with no provider named it rests on the main providers' default pools.
    Advice,
}

/// What a call would do, without making it.
pub(crate) struct Advice {
    pub selection: Selection,
    pub choice: Choice,
    pub difficulty: f64,
    /// Why the first candidate is first, if there is one.
    pub why: Option<String>,
    /// Whether no provider is named, so that this rests on the main providers' default pools.
    pub is_supposed: bool,
}

impl Router {
    pub(crate) async fn advice(&self, caller: &Caller, chat: &Chat) -> Result<Advice, RouteError> {
        let planner = self.planner(caller, chat, Purpose::Advice).await?;
        let choice = self.choose_within_balance(caller, &planner).await?;
        let Planner { selection, requirements, is_supposed, .. } = planner;
        let why = choice.why(selection.ranking, &requirements);
        Ok(Advice { selection, choice, difficulty: requirements.difficulty.0, why, is_supposed })
    }

    /// Refuses a request that [`Router::chat`] would refuse now, without calling or holding anything.
    pub(crate) async fn check(&self, caller: &Caller, chat: &Chat) -> Result<(), RouteError> {
        let planner = self.planner(caller, chat, Purpose::Preview).await?;
        let choice = self.choose_within_balance(caller, &planner).await?;
        if choice.candidates.is_empty() { Err(RouteError::no_target(&choice.skipped)) } else { Ok(()) }
    }

    /// Others' holds are left out of account, since a call waits for them.
    async fn choose_within_balance(&self, caller: &Caller, planner: &Planner) -> Result<Choice, RouteError> {
        let Some(budget) = caller.limits.budget else {
            return Ok(planner.choose(None));
        };
        let balance = self.ledger.balance(&caller.owner, budget.period).await?;
        Ok(planner.choose(Some(key_ceiling(budget, balance.spent))))
    }

    pub(super) async fn planner(&self, caller: &Caller, chat: &Chat, purpose: Purpose) -> Result<Planner, RouteError> {
        let (settings, health, today) =
            tokio::try_join!(self.live.current(), self.health.read(Duration::ZERO), self.ledger.today(Duration::ZERO))?;
        let is_supposed = purpose != Purpose::Embed && settings.config.pool.is_empty();
        let name = chat.options.name.as_deref().unwrap_or("auto");
        let selection = match is_supposed {
            _ if purpose == Purpose::Embed => select_for_embeddings(&settings.config, caller, name)?,
            false => selection(&settings.config, Operation::Chat, caller, name).map_err(|error| match error {
                RouteError::UnknownModel(_)
                    if choice::select(&settings.config, Operation::Embeddings, name).is_ok() =>
                {
                    RouteError::UnknownModel(format!(
                        "`{name}` makes embeddings, and cannot chat. Call it at /v1/embeddings."
                    ))
                }
                other => other,
            })?,
            true if purpose != Purpose::Advice => return Err(RouteError::NoProvider),
            true => {
                selection(&Config::default_pools().map_err(|_| RouteError::NoProvider)?, Operation::Chat, caller, name)?
            }
        };
        let own = chat.options.budget.map(|usd| Ceiling::new(usd, "the task's budget".into()));
        let daily = self.daily_budget.map(|usd| Ceiling {
            usd: usd.saturating_sub(today.cost()),
            source: "the deployment's daily budget".into(),
            is_private: !caller.is_operator(),
        });
        let is_call = matches!(purpose, Purpose::Call | Purpose::Embed);
        let mut requirements = Requirements::of(chat);
        requirements.dial = requirements.dial.or(selection.dial);
        Ok(Planner {
            rotation: self.rotation(&selection, is_call && chat.options.preferred.is_none()),
            requirements,
            preferred: chat.options.preferred.clone(),
            is_unexplained: chat.options.is_unexplained,
            ceilings: own.into_iter().chain(daily).collect(),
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
            return 0;
        }
        let mut rotations = lock(&self.rotations);
        let next = rotations.entry(selection.name.clone()).or_insert_with(|| fastrand::u32(..).into());
        std::mem::replace(next, *next + u64::from(advance))
    }
}

impl Planner {
    /// `of_key` is what the caller's key may spend, if it has a budget.
    pub(crate) fn choose(&self, of_key: Option<Ceiling>) -> Choice {
        let ceiling = self.ceiling(Usd::ZERO, of_key);
        let mut choice = self.today.with(|measured| {
            let connections = (!self.is_supposed).then_some(&self.settings.connections);
            let conditions =
                Conditions { now: clock::now(), health: &self.health, measured, connections, turn: self.rotation };
            choice::choose(&self.selection, &self.requirements, ceiling.as_ref(), &conditions)
        });

        if let Some(place) = choice.candidates.iter().position(|candidate| self.prefers(candidate)) {
            choice.candidates[..=place].rotate_right(1);
        }
        choice
    }

    /// Whether the caller set a `quality` that this ranking has no use for.
    pub(crate) fn ignores_quality(&self) -> bool {
        self.requirements.dial.is_some() && !matches!(self.selection.ranking, Ranking::Scored(_) | Ranking::Cascade)
    }

    pub(crate) fn prefers(&self, candidate: &Candidate) -> bool {
        self.preferred.as_deref() == Some(&candidate.target.name)
    }

    /// The tightest budget, once the request has `spent` so much. `of_key` has that taken off already.
    pub(crate) fn ceiling(&self, spent: Usd, of_key: Option<Ceiling>) -> Option<Ceiling> {
        let less_spent = |ceiling: &Ceiling| Ceiling { usd: ceiling.usd.saturating_sub(spent), ..ceiling.clone() };
        self.ceilings.iter().map(less_spent).chain(of_key).min_by_key(|ceiling| ceiling.usd)
    }
}

/// A key that may not use `auto` gets the first of its combos in its place.
pub(super) fn selection(
    config: &Config,
    operation: Operation,
    caller: &Caller,
    name: &str,
) -> Result<Selection, RouteError> {
    let select = |name| choice::select(config, operation, name).map_err(RouteError::UnknownModel);
    let Some(allowed) = &caller.limits.combos else {
        return select(name);
    };
    let stand_in = allowed.first().filter(|_| name == "auto" && !allowed.iter().any(|combo| combo == name));
    let selection = select(stand_in.map_or(name, String::as_str))?;
    if !choice::is_allowed(config, operation, &selection, allowed) {
        return Err(RouteError::Forbidden(format!(
            "This key may not use `{name}`. It may use: {}.",
            allowed.join(", ")
        )));
    }
    Ok(selection)
}
