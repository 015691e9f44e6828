//! Whether a target can take a request, and with what cap.

use super::{Candidate, Ceiling, Demand, MIN_ANSWER_TOKENS, Size, Snapshot};
use crate::catalog::Model;
use crate::clock;
use crate::config::Target;
use crate::router::health::Trouble;

const DEFAULT_MAX_TOKENS: u64 = 4096;

/// The error is the reason, with its fix where there is one.
pub(super) fn admit(
    target: &Target,
    demand: &Demand,
    ceiling: Option<&Ceiling>,
    snapshot: &Snapshot,
) -> Result<Candidate, String> {
    let spec = &target.spec;
    check_model(spec, demand, snapshot)?;
    if let Some(vars) = snapshot.vars {
        target.provider.check(vars)?;
    }
    let needs_probe = check_health(target, snapshot)?;
    let (turns, size) = fit_turns(spec, demand);
    // With no limit of its own, the answer shares the context with the prompt.
    let limit =
        spec.max_output.or(spec.context.map(|context| context.saturating_sub(cautious(size)).max(MIN_ANSWER_TOKENS)));
    let max_tokens = demand.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).min(limit.unwrap_or(u32::MAX.into()));
    let mut candidate =
        Candidate { target: target.clone(), turns, size, max_tokens, expected_cost: None, score: 0.0, needs_probe };
    if let Some(Ceiling { usd, source, is_private }) = ceiling {
        let price = spec
            .price
            .as_ref()
            .ok_or_else(|| format!("its price is unknown and {source} applies: give it a `price`, or `free = true`"))?;
        candidate.max_tokens = candidate.cap_within(*usd).ok_or_else(|| {
            let left = if *is_private { "too little".into() } else { format!("${usd}") };
            let least = price.worst_case(size.bound, max_tokens.min(MIN_ANSWER_TOKENS));
            let fix = "raise that budget, or shorten the prompt or max_tokens";
            format!("it could cost ${least} and {source} leaves {left}: {fix}")
        })?;
    }
    candidate.expected_cost = spec.price.as_ref().map(|price| demand.expected_cost(price, size, candidate.max_tokens));
    Ok(candidate)
}

fn check_model(spec: &Model, demand: &Demand, snapshot: &Snapshot) -> Result<(), String> {
    let needs = demand.needs;
    let capabilities = [
        ("tools", needs.tools, spec.tools),
        ("vision", needs.vision, spec.vision),
        ("json_mode", needs.json_mode, spec.json_mode),
    ];
    if let Some((name, ..)) = capabilities.into_iter().find(|(_, needed, present)| *needed && !present) {
        return Err(format!("it lacks {name}"));
    }
    if let Some(context) = spec.context.filter(|context| *context < demand.size.tokens) {
        return Err(format!("its context of {context} tokens is too small for about {}", demand.size.tokens));
    }
    match spec.retires {
        Some(date) if spec.is_retired(clock::day(snapshot.now)) => Err(format!("it was retired on {date}")),
        _ => Ok(()),
    }
}

/// Returns whether the call would be a probe.
fn check_health(target: &Target, snapshot: &Snapshot) -> Result<bool, String> {
    let (Some(health), now) = (snapshot.health.get(&target.provider.id), snapshot.now) else {
        return Ok(false);
    };
    let provider = health.block(|| snapshot.vars.map(|vars| target.provider.key_print(vars)).unwrap_or_default(), now);
    let model = health.models.get(target.model()).and_then(|model| model.block(now));
    match [provider, model].into_iter().flatten().find(|block| block.until > now) {
        Some(block) => {
            let cause = health.last_failure.as_ref().filter(|_| block.trouble != Trouble::Cooldown);
            let fix = if block.trouble == Trouble::Locked {
                format!(", or until `waypost providers reset {}`", target.provider.id)
            } else {
                String::new()
            };
            let seconds = clock::between(now, block.until).as_millis().div_ceil(1000);
            Err(format!(
                "{} for {seconds} s more{}{fix}",
                block.trouble.phrase(),
                cause.map(|cause| format!(" ({cause})")).unwrap_or_default()
            ))
        }
        None => Ok(provider.is_some()),
    }
}

/// The newest turns that the model can read and that leave room for an answer.
fn fit_turns(spec: &Model, demand: &Demand) -> (usize, Size) {
    let room = spec.context.map_or(u64::MAX, |context| context - (context / 4).min(DEFAULT_MAX_TOKENS));
    let (mut turns, mut size) = (0, demand.size);
    for &turn in demand.turns.iter().rev() {
        if cautious(size + turn) > room || (turn.images > 0 && !spec.vision) {
            break;
        }
        (turns, size) = (turns + 1, size + turn);
    }
    (turns, size)
}

/// Code and many languages take more tokens than the guess.
fn cautious(size: Size) -> u64 {
    size.tokens + size.tokens / 3
}
