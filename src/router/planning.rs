//! Gathers what a choice depends on.

use std::sync::Arc;
use std::time::Duration;

use super::choice::{self, Ceiling, Demand, Plan, Ranking, Selection, Snapshot};
use super::health::Healths;
use super::{Ask, Router};
use crate::cache::lock;
use crate::clock;
use crate::config::Config;
use crate::ledger::{Balance, Budget, Today};
use crate::money::Usd;
use crate::settings::Current;
use crate::store::StoreError;

pub const NO_PROVIDER: &str = "No provider is configured. Name one and set its key: start waypost with `--provider openai` or \
    WAYPOST_PROVIDERS=openai, and OPENAI_API_KEY. `bedrock`, `llama.cpp` and `ollama/MODEL` need no key.";

/// The state on which one request is decided.
pub(super) struct Planner {
    pub current: Arc<Current>,
    pub health: Arc<Healths>,
    pub selection: Selection,
    pub demand: Demand,
    pub ceiling: Option<Ceiling>,
    today: Arc<Today>,
    pub turn: u64,
    is_supposed: bool,
}

/// What a call would do, without making it.
pub struct Advice {
    pub selection: Selection,
    pub demand: Demand,
    pub plan: Plan,
    /// Whether no provider is named, so that this rests on the main providers' default pools.
    pub is_supposed: bool,
}

impl Router {
    /// The inner error is why policy refuses the request.
    pub async fn advise(&self, ask: Ask<'_>) -> Result<Result<Advice, String>, StoreError> {
        let mut planner = match self.planner(ask, false).await? {
            Ok(planner) => planner,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(budget) = ask.caller.limits.budget {
            let balance = self.ledger.balance(&ask.caller.owner, budget.period).await?;
            planner.limit_to(budget, balance);
        }
        planner.turn = self.turn(&planner.selection, false);
        let plan = planner.plan();
        Ok(Ok(Advice { selection: planner.selection, demand: planner.demand, plan, is_supposed: planner.is_supposed }))
    }

    pub(super) async fn planner(&self, ask: Ask<'_>, is_real: bool) -> Result<Result<Planner, String>, StoreError> {
        let (current, health, today) =
            tokio::try_join!(self.live.current(), self.health.read(Duration::ZERO), self.ledger.today(Duration::ZERO))?;
        let is_supposed = current.config.pool.is_empty();
        let selection = match is_supposed {
            true if is_real => Err(NO_PROVIDER.into()),
            true => {
                Config::default_pools().map_err(|error| error.to_string()).and_then(|config| selection(&config, ask))
            }
            false => selection(&current.config, ask),
        };
        Ok(selection.map(|selection| {
            let demand =
                if is_real { Demand::of } else { Demand::supposed }(ask.messages, ask.earlier_turns, ask.options);
            let spent = today.cost();
            let mut planner =
                Planner { current, health, selection, demand, ceiling: None, today, turn: 0, is_supposed };
            if let Some(usd) = ask.options.budget {
                planner.lower(Ceiling::new(usd, "the task's budget".into()));
            }
            if let Some(usd) = self.daily_budget {
                let daily = Ceiling::new(usd.saturating_sub(spent), "the deployment's daily budget".into());
                planner.lower(Ceiling { is_private: !ask.caller.is_operator(), ..daily });
            }
            if let Some(budget) = ask.caller.limits.budget {
                planner.lower(Ceiling::new(budget.usd, key_budget(budget)));
            }
            planner
        }))
    }

    /// Starts at random, or every cold instance would begin with the same target.
    pub(super) fn turn(&self, selection: &Selection, take: bool) -> u64 {
        if !matches!(selection.ranking, Ranking::RoundRobin | Ranking::Weighted) {
            return 0;
        }
        let mut turns = lock(&self.turns);
        let next = turns.entry(selection.name.clone()).or_insert_with(|| fastrand::u32(..).into());
        std::mem::replace(next, *next + u64::from(take))
    }
}

impl Planner {
    pub fn plan(&self) -> Plan {
        self.today.with(|measured| {
            let vars = (!self.is_supposed).then_some(&*self.current.vars);
            let snapshot = Snapshot { now: clock::now(), health: &self.health, measured, vars, turn: self.turn };
            choice::plan(&self.selection, &self.demand, self.ceiling.as_ref(), &snapshot)
        })
    }

    /// To what is left of the key's budget.
    pub fn limit_to(&mut self, budget: Budget, balance: Balance) {
        let in_flight = if balance.held > Usd::ZERO {
            format!(", of which calls in flight hold ${} for now,", balance.held)
        } else {
            String::new()
        };
        self.lower(Ceiling::new(balance.left_of(budget), key_budget(budget) + &in_flight));
    }

    /// To free targets, for a task whose holds keep losing to those of others.
    pub fn limit_to_nothing(&mut self) {
        self.ceiling.iter_mut().for_each(|ceiling| ceiling.usd = Usd::ZERO);
    }

    fn lower(&mut self, to: Ceiling) {
        if self.ceiling.as_ref().is_none_or(|ceiling| to.usd < ceiling.usd) {
            self.ceiling = Some(to);
        }
    }
}

/// A key that may not use `auto` gets the first of its combos in its place.
fn selection(config: &Config, ask: Ask<'_>) -> Result<Selection, String> {
    let name = ask.options.named().unwrap_or("auto");
    let Some(allowed) = &ask.caller.limits.combos else {
        return choice::select(config, name);
    };
    let stand_in = allowed.first().filter(|_| name == "auto" && !allowed.iter().any(|combo| combo == name));
    let selection = choice::select(config, stand_in.map_or(name, String::as_str))?;
    if !choice::is_allowed(config, &selection, allowed) {
        return Err(format!("This key may not use `{name}`. It may use: {}.", allowed.join(", ")));
    }
    Ok(selection)
}

fn key_budget(budget: Budget) -> String {
    format!("the key's budget of ${} {}", budget.usd, budget.period.phrase())
}
