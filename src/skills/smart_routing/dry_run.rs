//! Says which model would answer, and calls none.

use serde_json::json;

use crate::router::{Advice, Recommendation, describe_excluded};
use crate::skills::text::{SUPPOSED, or_unknown, table};
use crate::skills::{Call, Outcome, SkillError};

pub(super) fn recommend(call: &Call, recommendation: &Recommendation) -> Result<Outcome, SkillError> {
    let Recommendation { advice: Advice { selection, plan, is_supposed, .. }, difficulty, why } = recommendation;
    let mut reasoning = match plan.candidates.first().zip(why.as_ref()) {
        Some((best, why)) => format!("Recommended {} from `{}`: {why}.", best.target.name, selection.name),
        None => "No model can take this request.".into(),
    };
    if !plan.excluded.is_empty() {
        reasoning += &format!(" Left out: {}", describe_excluded(&plan.excluded, 5));
    }
    if *is_supposed {
        reasoning += &format!(" {SUPPOSED}");
    }
    let rows = plan.candidates.iter().take(10).map(|candidate| {
        [candidate.target.name.to_string(), format!("{:.2}", candidate.score), or_unknown(candidate.expected_cost)]
    });
    let text = format!("{reasoning}\n\n{}", table(["Target", "Score", "Expected cost (USD)"], rows));
    let candidates = plan.candidates.iter().map(|candidate| {
        let score = (candidate.score * 1e4).round() / 1e4;
        json!({"target": candidate.target.name, "provider": candidate.target.provider.id, "model": candidate.target.model(), "score": score, "estimated_cost": candidate.expected_cost})
    });
    let excluded =
        plan.excluded.iter().map(|excluded| json!({"target": excluded.target.name, "reason": excluded.reason}));
    let metadata = json!({
        "recommended_combo": plan.candidates.first().map(|best| &best.target.name),
        "difficulty": (difficulty * 1e4).round() / 1e4,
        "reasoning": reasoning,
        "candidates": candidates.collect::<Vec<_>>(),
        "excluded": excluded.collect::<Vec<_>>(),
    });
    call.answer(text, &metadata)
}
