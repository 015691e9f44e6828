use serde_json::{Value, json};

use super::*;
use crate::config::{Config, Deployed};
use crate::llm::{Message, Operation, Request, Role};
use crate::router::{Chat, RouteOptions};
use crate::vars::Vars;

const CONFIG: &str = r#"
[providers.p]
wire = "openai"
base_url = "http://127.0.0.1:9"
models.big = { tier = "large", context = 200000, tools = true, vision = true, price = { input = 10, output = 50 } }
models.mid = { tier = "medium", context = 50000, tools = true, price = { input = 2, output = 10 } }
models.tiny = { tier = "small", context = 1000, price = { input = 0.1, output = 0.5 } }
models.old = { retires = "2020-01-01", free = true }
[combos]
ring = { strategy = "round-robin", targets = ["p/big", "p/mid", "p/tiny"] }
mix = { strategy = "weighted", targets = ["p/big", "p/mid", "p/tiny"], weights = [1, 3, 0] }
"#;

#[derive(Default)]
struct Case {
    measured: HashMap<String, Totals>,
    earlier: Vec<Vec<Message>>,
    turn: u64,
}

fn config() -> Config {
    Config::deployed(
        &Deployed {
            text: CONFIG.into(),
            ..Deployed::default()
        },
        &Vars::default(),
    )
    .unwrap()
}

impl Case {
    fn plan(&self, prompt: &str, metadata: Value) -> Choice {
        let name = named_in(metadata.as_object().unwrap());
        let budget: Option<Usd> = crate::json::parse("budget", &metadata["budget"]).unwrap();
        let selection = select(&config(), Operation::Chat, name.unwrap_or("auto")).unwrap();
        let request = Request {
            messages: vec![Message::from_text(Role::User, prompt)],
            ..Request::default()
        };
        let chat = Chat {
            request,
            earlier_turns: self.earlier.clone(),
            options: RouteOptions::default(),
        };
        let ceiling = budget.map(|usd| Ceiling::new(usd, "the budget".into()));
        let conditions = Conditions {
            now: crate::clock::now(),
            health: &Healths::new(),
            measured: &self.measured,
            connections: None,
            turn: self.turn,
        };
        choose(&selection, &Requirements::of(&chat), ceiling, &conditions)
    }

    fn first(&self, prompt: &str, combo: &str) -> String {
        self.plan(prompt, json!({"combo": combo})).candidates[0]
            .target
            .model()
            .to_owned()
    }
}

#[test]
fn built_in_combos_fit_the_model_to_the_prompt() {
    for (combo, prompt, model) in [
        ("auto", "Hello", "tiny"),
        ("auto", "How can I improve my sleep?", "tiny"),
        ("auto", "Prove that there are infinitely many primes.", "big"),
        ("auto/cheap", "Prove the theorem.", "tiny"),
        ("auto/smart", "Hello", "big"),
        ("auto/coding", "Hello", "mid"),
        ("fast-coding", "Prove the theorem.", "mid"),
    ] {
        assert_eq!(Case::default().first(prompt, combo), model, "{combo}: {prompt}");
    }
}

#[test]
fn fastest_goes_by_what_was_measured() {
    let measured = [(
        "p/big".to_owned(),
        Totals {
            starts: 2,
            start_ms: 200,
            ..Totals::default()
        },
    )]
    .into();
    assert_eq!(Case::default().first("Hi", "auto/fast"), "tiny");
    assert_eq!(
        Case {
            measured,
            ..Case::default()
        }
        .first("Hi", "auto/fast"),
        "big"
    );
}

#[test]
fn turns_spread_calls_evenly_or_by_weight() {
    let count = |combo, model| {
        (0..120)
            .filter(|&turn| {
                Case {
                    turn,
                    ..Case::default()
                }
                .first("Hi", combo)
                    == model
            })
            .count()
    };
    assert_eq!(
        [count("ring", "big"), count("ring", "tiny"), count("mix", "tiny")],
        [40, 40, 0]
    );
    assert!(count("mix", "mid").abs_diff(90) <= 2);
}

#[test]
fn every_exclusion_has_its_reason() {
    let plan = Case::default().plan(&"word ".repeat(1000), json!({"budget": 0.02}));
    let reasons: Vec<_> = plan.skipped.iter().map(|skipped| skipped.reason.to_string()).collect();
    assert!(
        reasons[0].starts_with("it could cost $0.06554 and the budget leaves $0.02"),
        "{reasons:?}"
    );
    assert_eq!(
        reasons[1..],
        [
            "its context of 1000 tokens is too small for about 1254",
            "it was retired on 2020-01-01"
        ]
    );
    // 5,274 tokens at most go in at $2, which leaves $0.009452 for the answer at $10.
    assert_eq!(plan.candidates[0].max_tokens, 945);
}

#[test]
fn each_model_gets_the_newest_turns_that_fit() {
    let earlier = vec![vec![Message::from_text(Role::User, &"x".repeat(800))]; 10];
    let plan = Case {
        earlier,
        ..Case::default()
    }
    .plan("Hi", json!({"combo": "ring"}));
    assert_eq!(
        plan.candidates
            .iter()
            .map(|candidate| candidate.turns)
            .collect::<Vec<_>>(),
        [10, 10, 2]
    );
}

#[test]
fn a_limited_key_may_name_its_combos_and_their_targets() {
    let (config, allowed) = (config(), ["ring".to_owned()]);
    for (name, expected) in [
        ("ring", true),
        ("p/mid", true),
        ("mid", true),
        ("mix", false),
        ("auto", false),
        ("p/old", false),
    ] {
        let selection = select(&config, Operation::Chat, name).unwrap();
        assert_eq!(
            is_allowed(&config, Operation::Chat, &selection, &allowed),
            expected,
            "{name}"
        );
    }
}
