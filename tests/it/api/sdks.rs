//! The official SDKs at each API, streamed and whole, against each wire.

use crate::support::agent::*;
use crate::support::files::{PDF, PNG};
use crate::support::models::*;
use crate::support::*;

const ON_EACH_WIRE: [&str; 5] = [GPT, RESPONSES_GPT, CLAUDE, GEMINI, BEDROCK_CLAUDE];
/// Three APIs, streamed and whole.
const WAYS: usize = 6;

async fn matrix(world: &World, routes: Vec<Vec<&str>>, mut plan: Value) -> Vec<Value> {
    let server = world.start().await;
    plan["routes"] = json!(routes);
    plan["prompt"] = QUESTION.into();
    let cases = python::run("sdks", "api_matrix.py", &[&server.url, CALLER_KEY, &plan.to_string()]).await;
    assert_eq!(items(&cases).len(), routes.len() * WAYS);
    world.assert_no_rule_was_broken();
    items(&cases).into()
}

fn on_each_wire(steps: usize) -> Vec<Vec<&'static str>> {
    ON_EACH_WIRE.map(|target| vec![target; steps]).into()
}

async fn assert_whole_loops(routes: Vec<Vec<&str>>) -> World {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let cases = matrix(&world, routes, json!({"tools": true})).await;
    let steps = json!([
        {"text": "Let me look.", "wants_tools": true},
        {"text": "", "wants_tools": true},
        {"text": CONCLUSION, "wants_tools": false},
    ]);
    cases.iter().for_each(|case| assert_has(case, json!({"steps": steps})));
    for (case, calls) in cases.iter().zip(world.provider.calls().chunks(3)) {
        assert_eq!(without_thoughts(&calls[2]), WHOLE_LOOP, "{}", case["name"]);
    }
    world
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn a_tool_loop_has_parallel_calls_and_keeps_its_reasoning() {
    let world = assert_whole_loops(on_each_wire(3)).await;
    let last_steps = world.provider.calls().into_iter().filter(|call| call.results() == 3);
    for call in last_steps.filter(|call| call.is_to(CLAUDE) || call.is_to(BEDROCK_CLAUDE) || call.is_responses()) {
        let is_sealed = call.body["input"][1]["encrypted_content"].is_string();
        assert!(
            is_sealed || call.transcript().contains(&"thought: Two cities.".into()),
            "{:#}",
            call.body
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn a_tool_loop_may_change_its_provider_at_any_step() {
    let pairs = ON_EACH_WIRE
        .into_iter()
        .flat_map(|first| ON_EACH_WIRE.map(|second| vec![first, second, first]));
    assert_whole_loops(pairs.filter(|route| route[0] != route[1]).collect()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn a_schema_reaches_the_model() {
    let world = World::of_real_models().await;
    world.script_all(Script::says(r#"{"city":"Oslo"}"#));
    let cases = matrix(&world, on_each_wire(1), json!({"schema": true})).await;
    for (case, call) in cases.iter().zip(world.provider.calls()) {
        assert_has(case, json!({"steps": [{"text": r#"{"city":"Oslo"}"#}]}));
        assert!(call.body.to_string().contains("city"), "{}", case["name"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn files_reach_the_model_and_cached_tokens_are_counted() {
    let world = World::of_real_models().await;
    world.script_all(Script::says("Seen").counting(1000, 800, 50));
    let cases = matrix(&world, on_each_wire(1), json!({"files": [PNG, PDF]})).await;
    for (case, call) in cases.iter().zip(world.provider.calls()) {
        // These models have no lower price for cached tokens.
        assert_has(
            case,
            json!({"steps": [{"text": "Seen", "tokens": [1000, 800, 50], "cost": 0.0025}]}),
        );
        let shown = [
            "user: <image/png>",
            "user: <application/pdf>",
            "user: How is the weather?",
        ];
        assert_eq!(call.transcript(), shown, "{}", case["name"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn a_cut_answer_raises_an_error() {
    for end in [vec![Step::Reset], vec![], vec![Step::Error("Overloaded")]] {
        // A new server for each kind of end, before the breakers have seen enough to open.
        let world = World::of_real_models().await;
        world.script_all(Script::of([vec![Step::text("Half"), Step::Pause(20)], end].concat()));
        for case in matrix(&world, on_each_wire(1), json!({})).await {
            assert!(case["error"].is_string(), "{case}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn a_providers_400_is_a_400_with_its_reason() {
    let world = World::of_real_models().await;
    world.script_all(Script::refuses(400, "The moon is wrong"));
    for case in matrix(&world, on_each_wire(1), json!({})).await {
        assert_has(&case, json!({"error": "BadRequestError"}));
        assert_says(&case["message"], "The moon is wrong");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn a_providers_429_is_a_429_with_its_wait() {
    let world = World::of_real_models().await;
    world.script_all(Script::refuses(429, "Slow down").header("retry-after", 50));
    for case in matrix(&world, on_each_wire(1), json!({})).await {
        assert_has(&case, json!({"error": "RateLimitError"}));
        assert!(
            (1..=50).contains(&text(&case["retry_after"]).parse::<u64>().unwrap()),
            "{case}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs"]
async fn the_agents_sdk_and_pydantic_ai_run_a_tool_loop() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    let plan = json!({"models": ON_EACH_WIRE, "prompt": QUESTION}).to_string();
    let answers = python::run("agents", "agent_frameworks.py", &[&server.url, CALLER_KEY, &plan]).await;
    assert_eq!(answers, json!(vec![CONCLUSION; 35]));
    // Pydantic AI writes reasoning that has no signature into a turn's text, so only calls and results are compared.
    let is_of_tools = |line: &str| !line.starts_with("assistant:") && !line.starts_with("user:");
    let expected = Vec::from_iter(WHOLE_LOOP.into_iter().filter(|line| is_of_tools(line)));
    for calls in world.provider.calls().chunks(3) {
        let mut lines = without_thoughts(&calls[2]);
        lines.retain(|line| is_of_tools(line));
        assert_eq!(lines, expected, "{}", calls[2].model);
    }
    world.assert_no_rule_was_broken();
}
