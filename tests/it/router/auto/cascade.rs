use super::{EASY, HARD, world};
use crate::support::agent::{Agent, Dialect, Reply, forecaster, tools};
use crate::support::*;

const ASKED: &str = "What is the capital of Australia?";
const ESSAY: &str =
    "Australia's capital was built between its two largest cities, as neither would yield to the other.";

/// Scripts `tiny`, `mini` and `big`, asks once, and returns the reply and the models that were called.
async fn ask(scripts: [Script; 3], metadata: Value) -> (Reply, Vec<String>) {
    let world = world().await;
    for (model, script) in ["tiny", "mini", "big"].into_iter().zip(scripts) {
        world.provider.script(model, script);
    }
    let reply = world.start().await.prompt(ASKED, metadata).await;
    (reply, world.provider.called())
}

fn saying(texts: [&str; 3]) -> [Script; 3] {
    texts.map(Script::says)
}

fn schema() -> Value {
    let schema = json!({"type": "object", "required": ["city"]});
    json!({"type": "json_schema", "json_schema": {"name": "place", "schema": schema}})
}

#[tokio::test]
async fn a_sound_answer_takes_one_call() {
    for (answer, metadata) in [
        ("Canberra", json!({"combo": "climb"})),
        (ESSAY, json!({"combo": "vote"})),
        ("Hello! How can I help?", json!({"combo": "vote"})),
        (
            r#"{"city":"Canberra"}"#,
            json!({"combo": "vote", "response_format": schema()}),
        ),
    ] {
        let (reply, called) = ask(saying([answer, "no", "no"]), metadata).await;
        reply.assert_completed();
        assert_eq!((reply.text.as_str(), called), (answer, vec!["tiny".to_owned()]));
    }
}

#[tokio::test]
async fn two_cheap_models_that_agree_spare_the_strong_one() {
    let (reply, called) = ask(saying(["Canberra", "It is Canberra.", "no"]), json!({"combo": "vote"})).await;
    assert_eq!(called, ["tiny", "mini"]);
    assert_eq!((reply.text.as_str(), reply.cost()), ("It is Canberra.", 0.00006));
    assert_says(&reply.metadata["routing_explanation"], "two models agreed");
}

#[tokio::test]
async fn a_disagreement_goes_to_the_strong_model_and_every_call_is_accounted_for() {
    let (reply, called) = ask(saying(["Sydney", "Perth", "Canberra"]), json!({"combo": "vote"})).await;
    assert_eq!(called, ["tiny", "mini", "big"]);
    assert_eq!((reply.text.as_str(), reply.cost()), ("Canberra", 0.00206));
    let trace = &reply.metadata["resilience_trace"];
    assert_eq!(column(trace, "model"), json!(["tiny", "mini", "mini", "big"]));
    assert_says(&trace[2]["reason"], "disagrees");
}

#[tokio::test]
async fn each_failed_check_goes_on_and_the_caller_sees_one_answer() {
    let calling = |name, arguments| Script::of([Step::text("Wait."), Step::call(name, arguments), Step::Finish]);
    let with_tools = json!({"combo": "climb", "tools": tools()});
    let with_schema = json!({"combo": "climb", "response_format": schema()});
    let plain = json!({"combo": "climb"});
    for (cheap, metadata) in [
        (Script::says(r#"{"town":"Sydney"}"#), &with_schema),
        (Script::says("Sydney"), &with_schema),
        (calling("weather", json!({"town": "Sydney"})), &with_tools),
        (calling("weather", json!("Sydney")), &with_tools),
        (calling("atlas", json!({})), &with_tools),
        (Script::of([Step::text("It is"), Step::FinishWith("length")]), &plain),
        (Script::of([Step::FinishWith("length")]), &plain),
        (Script::of([Step::text("It is"), Step::Pause(20), Step::Reset]), &plain),
        (Script::says(" "), &plain),
        (Script::refuses(503, "down"), &plain),
    ] {
        let good = r#"{"city":"Canberra"}"#;
        let (reply, called) = ask(
            [cheap.clone(), Script::says("no"), Script::says(good)],
            metadata.clone(),
        )
        .await;
        reply.assert_completed();
        assert_eq!(
            (reply.text.as_str(), called),
            (good, vec!["tiny".to_owned(), "big".to_owned()]),
            "{cheap:?}"
        );
        let events = column(&reply.metadata["resilience_trace"], "event");
        assert_eq!(
            events,
            json!(["primary_selected", "fallback_needed", "fallback_selected"]),
            "{cheap:?}"
        );
    }
}

#[tokio::test]
async fn a_second_opinion_that_cannot_be_had_fails_no_check() {
    let scripts = [
        Script::says("Canberra"),
        Script::refuses(503, "down"),
        Script::says("no"),
    ];
    let (reply, called) = ask(scripts, json!({"combo": "vote"})).await;
    assert_eq!(called, ["tiny", "mini"]);
    assert_eq!(
        (reply.text.as_str(), &reply.metadata["model"]),
        ("Canberra", &json!("tiny"))
    );
}

#[tokio::test]
async fn a_doubted_answer_is_given_as_such_when_the_strong_model_fails() {
    let scripts = [
        Script::says("Sydney"),
        Script::says("Perth"),
        Script::refuses(400, "no"),
    ];
    let (reply, _) = ask(scripts, json!({"combo": "vote"})).await;
    reply.assert_completed();
    assert_eq!(
        (reply.text.as_str(), &reply.metadata["model"]),
        ("Perth", &json!("mini"))
    );
    assert_says(&reply.metadata["routing_explanation"], "in doubt");
}

#[tokio::test]
async fn what_the_cheap_calls_cost_leaves_less_of_the_budget_for_the_strong_one() {
    let [tiny, mini, big] = saying(["Sydney", "Perth", "Canberra"]);
    let scripts = [tiny.counting(300, 0, 100), mini.counting(300, 0, 100), big];
    // The strong model's worst case is about $0.0507, and the two cheap calls cost $0.0015.
    let (reply, called) = ask(scripts, json!({"combo": "vote", "max_tokens": 100, "budget": 0.0515})).await;
    assert_eq!(called, ["tiny", "mini"]);
    assert_has(
        &reply.metadata["resilience_trace"][3],
        json!({"event": "skipped", "model": "big"}),
    );
}

#[tokio::test]
async fn the_strongest_model_streams() {
    let world = world().await;
    world.provider.script("tiny", Script::says(" "));
    world.provider.script(
        "big",
        Script::of([Step::text("One"), Step::Gate, Step::text(" two"), Step::Finish]),
    );
    let server = world.start().await;
    let (_, mut frames) = server.stream(chat(ASKED, json!({"combo": "climb"}))).await;
    assert_eq!(frames.chunk().await, "One");
    world.provider.release(1);
    assert_eq!(frames.rest().await.0, " two");
}

#[tokio::test]
async fn a_cancel_hangs_up_on_a_held_answer_and_calls_no_other_model() {
    let world = world().await;
    world.provider.script("tiny", Script::halves());
    let server = world.start().await;
    let (id, frames) = server.stream(chat(ASKED, json!({"combo": "climb"}))).await;
    until("the cheap model is called", async || !world.provider.calls().is_empty()).await;
    server.result("tasks/cancel", json!({"taskId": id})).await;
    assert_eq!(frames.rest().await.0, "");
    until("the provider is hung up on", async || world.provider.hang_ups() == 1).await;
    assert_eq!(world.provider.called(), ["tiny"]);
}

#[tokio::test]
async fn a_tool_loop_stays_with_the_model_that_it_climbed_to() {
    let world = world().await;
    world.provider.script("tiny", Script::says(" "));
    world.provider.author("big", forecaster);
    let server = world.start().await;
    Agent::with_tools(Dialect::V1, "climb")
        .run_loop([&server, &server])
        .await
        .assert_completed();
    assert_eq!(world.provider.called(), ["tiny", "big", "big", "big"]);
}

#[tokio::test]
async fn with_a_dial_a_hard_prompt_skips_the_cheap_models() {
    let world = world().await;
    let server = world.start().await;
    for prompt in [EASY, HARD] {
        server
            .prompt(prompt, json!({"combo": "climb", "quality": 0.5}))
            .await
            .assert_completed();
    }
    assert_eq!(world.provider.called(), ["tiny", "big"]);
}

#[tokio::test]
async fn a_malformed_call_is_not_given_when_the_strongest_model_fails_or_is_too_dear() {
    let malformed = Script::of([Step::call("weather", json!({"town": 1})), Step::Finish]);
    for (option, value) in [("quality", 1.0), ("budget", 0.05)] {
        let scripts = [malformed.clone(), Script::says("no"), Script::refuses(400, "No")];
        let (reply, called) = ask(scripts, json!({"combo": "climb", "tools": tools(), option: value})).await;
        assert!(
            called.ends_with(&["tiny".into()]) && reply.calls.is_empty(),
            "{option}: {called:?}"
        );
        assert!(reply.state.contains("failed"), "{option}: {}", reply.state);
    }
}

#[tokio::test]
async fn of_two_cut_answers_the_stronger_is_given_and_recorded() {
    let world = world().await;
    for model in ["tiny", "mini"] {
        world
            .provider
            .script(model, Script::of([Step::text(model), Step::FinishWith("length")]));
    }
    world.provider.script("big", Script::refuses(400, "No"));
    let server = world.start().await;
    assert_eq!(server.prompt(ASKED, json!({"combo": "vote"})).await.text, "mini");
    assert_has(
        &server.get("/api/calls").await["calls"][0],
        json!({"outcome": "answered", "target": "p/mini"}),
    );
    assert_says(
        &server.get("/api/calls").await["calls"][0]["attempts"][0]["cause"],
        "cut at its cap",
    );
}
