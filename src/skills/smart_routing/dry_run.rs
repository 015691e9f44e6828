//! Says which model would answer, and calls none.

use serde_json::json;

use crate::router::choice::{Choice, describe_skipped};
use crate::skills::text::{SUPPOSED, or_unknown, table};
use crate::skills::{Call, Outcome, SkillError};

pub(super) fn recommend(call: &Call, choice: &Choice) -> Result<Outcome, SkillError> {
    let mut reasoning = match choice.candidates.first().zip(choice.why()) {
        Some((best, why)) => format!("Recommended {} from `{}`: {why}.", best.target.name, choice.name),
        None => "No model can take this request.".into(),
    };
    if !choice.skipped.is_empty() {
        reasoning += &format!(" Left out: {}", describe_skipped(&choice.skipped, 5));
    }
    if choice.is_supposed {
        reasoning += &format!(" {SUPPOSED}");
    }
    let rows = choice.candidates.iter().take(10).map(|candidate| {
        [
            candidate.target.name.to_string(),
            format!("{:.2}", candidate.score),
            or_unknown(candidate.expected_cost),
        ]
    });
    let text = format!(
        "{reasoning}\n\n{}",
        table(["Target", "Score", "Expected cost (USD)"], rows)
    );
    let candidates = choice.candidates.iter().map(|candidate| {
        let score = (candidate.score * 1e4).round() / 1e4;
        json!({"target": candidate.target.name, "provider": candidate.target.provider.id, "model": candidate.target.model(), "score": score, "estimated_cost": candidate.expected_cost})
    });
    let excluded = choice
        .skipped
        .iter()
        .map(|excluded| json!({"target": excluded.target.name, "reason": excluded.reason.to_string()}));
    let metadata = json!({
        "recommended_combo": choice.candidates.first().map(|best| &best.target.name),
        "difficulty": (choice.difficulty.0 * 1e4).round() / 1e4,
        "reasoning": reasoning,
        "candidates": candidates.collect::<Vec<_>>(),
        "excluded": excluded.collect::<Vec<_>>(),
    });
    call.answer(text, &metadata)
}
