//! Answers a prompt with the best model for it, or says which that would be.

use async_trait::async_trait;
use serde_json::json;

use super::text::{SUPPOSED, or_unknown, table};
use super::{Call, DEFAULT_SKILL, Ending, Outcome, Skill, SkillError, SkillInfo};
use crate::access::Caller;
use crate::json;
use crate::ledger::Hold;
use crate::message::{Part, Role};
use crate::router::choice::{Options, select};
use crate::router::{Advice, Ask, End, Report, Sink, describe_excluded};
use crate::scope::Scope;
use crate::services::Services;
use crate::task::{Dialect, Input, TaskError};

pub struct SmartRouting;

#[async_trait]
impl Skill for SmartRouting {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            DEFAULT_SKILL,
            "Smart Routing",
            "Answers a prompt with the model that suits it best, falls back if that one fails, and reports the choice and its cost. \
             Metadata may name a `model` or `combo` and a `budget` in USD; `dry_run` recommends without calling a model.",
            &["llm", "routing", "chat"],
            &["Write a haiku about rain", "Refactor this function and explain the change"],
        )
    }

    async fn check(&self, services: &Services, _: &Caller, input: &Input) -> Result<(), TaskError> {
        let options = Options::read(&input.metadata).map_err(TaskError::Invalid)?;
        let mut parts =
            input.messages.iter().filter(|message| message.role != Role::System).flat_map(|message| &message.parts);
        if options.dry_run != Some(true) && parts.all(|part| matches!(part, Part::Text(text) if text.trim().is_empty()))
        {
            return Err(TaskError::Invalid("The prompt is empty".into()));
        }
        check_name(services, &options).await
    }

    async fn prepare(&self, services: &Services) {
        services.router.warm().await;
    }

    async fn reserve(&self, services: &Services, scope: &Scope, caller: &Caller, input: &Input) -> Option<Hold> {
        let options = Options::read(&input.metadata).ok().filter(|options| options.dry_run != Some(true))?;
        let ask = Ask { caller, messages: &input.messages, earlier_turns: &[], options: &options };
        services.router.reserve(ask, scope.stop_at).await
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let options = Options::read(&call.input.metadata)?;
        let ask = Ask {
            caller: &call.caller,
            messages: &call.input.messages,
            earlier_turns: &call.earlier_turns,
            options: &options,
        };
        if options.dry_run == Some(true) {
            return match call.services.router.advise(ask).await? {
                Ok(advice) => recommend(call, &advice),
                Err(refusal) => Ok(outcome(Report::refusal(refusal))),
            };
        }
        let text = |text| call.output.text(text).map_err(|error| error.to_string());
        let sink = Sink { text: &text, stop: call.stop_signal(), scope: &call.scope };
        let (end, mut report) = call.services.router.route(ask, call.take_hold().await, sink).await?;
        report.context_turns.take_if(|_| call.head.dialect == Dialect::OmniRoute);
        Ok(outcome((end, report)))
    }
}

/// Refuses a model or combo that the config does not have. With no provider at all, the task says what to set.
pub(super) async fn check_name(services: &Services, options: &Options) -> Result<(), TaskError> {
    let config = &services.live.current().await?.config;
    match options.named() {
        Some(name) if !config.pool.is_empty() => select(config, name).map(drop).map_err(TaskError::Invalid),
        _ => Ok(()),
    }
}

fn outcome((end, report): (End, Report)) -> Outcome {
    let ending = match end {
        End::Completed => Ending::Completed,
        End::Failed(cause) => Ending::Failed(cause),
        End::Refused(cause) => Ending::Rejected(cause),
    };
    Outcome { ending, metadata: json::object(&report) }
}

fn recommend(call: &Call, advice: &Advice) -> Result<Outcome, SkillError> {
    let Advice { selection, demand, plan, is_supposed } = advice;
    let mut reasoning = match plan.candidates.first() {
        Some(best) => format!(
            "Recommended {} from `{}`: {}.",
            best.target.name,
            selection.name,
            selection.ranking.why(best, demand)
        ),
        None => "No model can take this request.".into(),
    };
    if !plan.excluded.is_empty() {
        reasoning += &format!(" Left out: {}", describe_excluded(&plan.excluded, 5));
    }
    if *is_supposed {
        reasoning += &format!(" {SUPPOSED}");
    }
    let rows = plan
        .candidates
        .iter()
        .take(10)
        .map(|c| [c.target.name.to_string(), format!("{:.2}", c.score), or_unknown(c.expected_cost)]);
    let text = format!("{reasoning}\n\n{}", table(["Target", "Score", "Expected cost (USD)"], rows));
    let candidates = plan.candidates.iter().map(|c| {
        let score = (c.score * 1e4).round() / 1e4;
        json!({"target": c.target.name, "provider": c.target.provider.id, "model": c.target.model(), "score": score, "estimated_cost": c.expected_cost})
    });
    let excluded =
        plan.excluded.iter().map(|excluded| json!({"target": excluded.target.name, "reason": excluded.reason}));
    let metadata = json!({
        "recommended_combo": plan.candidates.first().map(|best| &best.target.name),
        "reasoning": reasoning,
        "candidates": candidates.collect::<Vec<_>>(),
        "excluded": excluded.collect::<Vec<_>>(),
    });
    call.answer(text, &metadata)
}
