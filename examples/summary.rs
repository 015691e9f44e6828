//! A skill that calls a model. Run it as you would the binary:
//! `cargo run --example summary -- serve --enable --provider openai`.

use serde_json::json;
use waypost::skills::{Call, Ending, ModelError, Outcome, Registry, Skill, SkillError, SkillInfo};

struct Summary;

#[waypost::async_trait]
impl Skill for Summary {
    fn info(&self) -> SkillInfo {
        SkillInfo::new("summary", "Summary", "Sums up a text in one sentence.", &["text"], &[])
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let options = json!({"model": "auto/cheap", "system": "Sum up the text in one sentence.", "max_tokens": 200});
        match call.ask_model(call.input.messages.clone(), options).await {
            Ok(answer) => call.answer(answer.text, &json!({"model": answer.target, "cost_usd": answer.cost})),
            Err(ModelError::OverBudget(cause)) => Ok(Outcome::new(Ending::Rejected(cause))),
            Err(error) => Err(error.into()),
        }
    }
}

fn main() -> std::process::ExitCode {
    waypost::run(Registry::built_in().with(Summary))
}
