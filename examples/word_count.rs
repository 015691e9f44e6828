//! waypost with one more skill. Run it as you would the binary: `cargo run --example word_count -- serve --enable`.

use serde_json::json;
use waypost::skills::{Call, Ending, Outcome, Registry, Skill, SkillError, SkillInfo};

struct WordCount;

#[waypost::async_trait]
impl Skill for WordCount {
    fn info(&self) -> SkillInfo {
        SkillInfo::new(
            "word-count",
            "Word Count",
            "Counts the words of a text.",
            &["text"],
            &["one two three"],
        )
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        match call.input.last_text().split_whitespace().count() {
            0 => Ok(Outcome::new(Ending::InputRequired("Which text shall I count?".into()))),
            words => call.answer(format!("{words} words"), &json!({ "words": words })),
        }
    }
}

fn main() -> std::process::ExitCode {
    waypost::run(Registry::built_in().with(WordCount))
}
