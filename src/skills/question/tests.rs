//! The table of phrasings, and what must hold of any question.

use serde_json::Value;

use super::*;
use crate::catalog;

const TARGETS: [&str; 10] = [
    "anthropic/claude-haiku-5-5",
    "anthropic/claude-sonnet-5-5",
    "anthropic/claude-opus-5-5",
    "openai/gpt-6-luna",
    "openai/gpt-6.2-sol",
    "google/gemini-3.8-flash",
    "groq/llama-3.3-70b",
    "mistral/mistral-large-latest",
    "mistral/mistral-small-latest",
    "zed/house",
];

fn names() -> Names {
    let mut names = Names::new("operator", catalog::ids());
    for target in TARGETS {
        let (provider, _) = target.split_once('/').unwrap();
        names.add_provider(provider, provider, None);
        names.add_model(target, true);
    }
    names.add_key("1111111111111111", "research-bot");
    names.add_key("2222222222222222", "support");
    names.add_combo("cheap-first");
    names
}

fn ask(report: Report, question: &str, names: &Names) -> Query {
    parse(report, question, names, "2026-03-18T10:00:00Z".parse().unwrap())
}

/// Each report with a question and its right query.
fn phrasings() -> Vec<(Report, &'static str, &'static str)> {
    let mut report = Report::Cost;
    let mut rows = Vec::new();
    for line in include_str!("phrasings.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        match line.split_once(" =>") {
            Some((question, right)) => rows.push((report, question, right.trim())),
            None => {
                report = Report::ALL
                    .into_iter()
                    .find(|report| line == format!("[{}]", report.skill()))
                    .unwrap()
            }
        }
    }
    rows
}

/// A query as the table writes it. Of the sentences on what cannot be answered, it has only the count.
fn brief(query: &Query) -> String {
    let field = |(name, value): (String, Value)| match name.as_str() {
        "cannot_answer" => format!("{name}={}", query.cannot_answer.len()),
        _ => format!("{name}={}", brief_value(&value)),
    };
    query.fields().into_iter().map(field).collect::<Vec<_>>().join(" ")
}

fn brief_value(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(brief_value).collect::<Vec<_>>().join(","),
        Value::Object(days) if days["from"] == days["to"] => brief_value(&days["from"]),
        Value::Object(days) => format!("{}..{}", brief_value(&days["from"]), brief_value(&days["to"])),
        Value::String(text) if !text.contains(' ') => text.clone(),
        Value::Number(number) => number.as_f64().unwrap().to_string(),
        other => other.to_string(),
    }
}

#[test]
fn each_phrasing_gives_its_query() {
    let names = names();
    let mut wrong = Vec::new();
    for (report, question, right) in phrasings() {
        let got = brief(&ask(report, question, &names));
        if got != right {
            wrong.push(format!("{question}\n    got {got}\n    not {right}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_unknown_word_is_reported_wherever_it_stands() {
    let names = names();
    // In a prompt to price, any word is in its place.
    let questions = phrasings()
        .into_iter()
        .filter(|(_, question, _)| split_off_prompt(question).is_none());
    for (report, question, _) in questions {
        for (at, _) in question.match_indices(' ') {
            let changed = format!("{} zorblat{}", &question[..at], &question[at..]);
            let query = ask(report, &changed, &names);
            assert!(
                query.not_understood.iter().any(|quote| quote.contains("zorblat")),
                "{changed}: {query:?}"
            );
        }
    }
}

#[test]
fn no_jumble_of_known_words_panics() {
    let names = names();
    let odd = [
        "99999999999999999999",
        "0",
        "$",
        "İ",
        "\"",
        "-",
        "1e400",
        "9999 years ago",
        "/",
        ".5",
        "no",
        "between",
    ];
    let words: Vec<_> = phrasings()
        .into_iter()
        .flat_map(|(_, question, _)| question.split(' '))
        .chain(odd)
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let jumble: Vec<_> = (0..random.usize(..9))
            .map(|_| words[random.usize(..words.len())])
            .collect();
        let question = jumble.join([" ", " ", "", "-"][random.usize(..4)]);
        let query = ask(Report::ALL[random.usize(..5)], &question, &names);
        assert!(query.periods.iter().all(|days| days.from <= days.to), "{question}");
    }
}

#[test]
fn a_family_is_its_models_when_a_second_provider_hosts_it() {
    let mut names = names();
    names.add_model("bedrock/global.anthropic.claude-opus-5-5", true);
    let query = ask(Report::Cost, "What did we spend on Claude?", &names);
    assert!(query.covers("bedrock/global.anthropic.claude-opus-5-5") && query.covers("anthropic/claude-haiku-5-5"));
    assert!(!query.covers("bedrock/global.amazon.nova-2-lite-v1:0"));
}

#[test]
fn a_model_is_matched_by_its_whole_name_or_by_its_words() {
    let mut names = Names::default();
    for target in [
        "p/gpt-4o",
        "p/gpt-4o-mini",
        "p/claude-sonnet-4-5",
        "p/claude-sonnet-5",
        "p/meta/llama-3.3-70b",
    ] {
        names.add_model(target, true);
    }
    for (name, target, is_match) in [
        ("gpt-4o", "p/gpt-4o", true),
        ("gpt-4o", "p/gpt-4o-mini", false),
        ("Sonnet 4.5", "p/claude-sonnet-4-5", true),
        ("Sonnet 5", "p/claude-sonnet-4-5", false),
        ("llama 70b", "p/meta/llama-3.3-70b", true),
    ] {
        assert_eq!(
            names.model_called(name).unwrap().matches(target),
            is_match,
            "{name} and {target}"
        );
    }
}

#[test]
fn a_name_that_is_also_a_word_is_found_where_only_a_name_fits() {
    let mut names = names();
    names.add_provider("a", "a", None);
    for (question, is_named) in [
        ("Is a up?", true),
        ("Is provider a in trouble?", true),
        ("Errors at a today", true),
        ("Give me a report", false),
    ] {
        assert_eq!(
            ask(Report::Health, question, &names).providers == ["a"],
            is_named,
            "{question}"
        );
    }
}
