use super::{EASY, world};
use crate::support::agent::{Agent, Dialect, forecaster};
use crate::support::*;

#[tokio::test]
async fn a_call_says_what_the_strongest_model_would_have_cost() {
    let world = world().await;
    let saving = &world.start().await.prompt(EASY, json!({})).await.metadata["saving"];
    let expected =
        json!({"paid": 0.00002, "strongest": "p/big", "strongest_cost": 0.002, "saved": 0.00198, "basis": "estimated"});
    assert_eq!(*saving, expected);
}

#[tokio::test]
async fn a_model_that_was_not_eligible_is_no_yardstick() {
    let world = world().await;
    let reply = world.start().await.prompt(EASY, json!({"budget": 0.01})).await;
    assert_eq!(reply.metadata["saving"]["strongest"], "p/mid");
}

#[tokio::test]
async fn a_cascade_that_climbs_shows_its_loss() {
    let world = world().await;
    world
        .provider
        .script("tiny", Script::of([Step::text("It is"), Step::FinishWith("length")]));
    let reply = world.start().await.prompt(EASY, json!({"combo": "climb"})).await;
    assert_eq!(reply.metadata["saving"]["saved"], -0.00002);
}

#[tokio::test]
async fn a_named_target_has_no_saving() {
    let world = world().await;
    assert_eq!(world.start().await.greet("p/tiny").await.metadata.get("saving"), None);
}

#[tokio::test]
async fn a_tool_loop_adds_up_its_steps() {
    let world = world().await;
    world.provider.author("tiny", forecaster);
    let server = world.start().await;
    let reply = Agent::with_tools(Dialect::V1, "climb")
        .run_loop([&server, &server])
        .await;
    // Three steps, each of 300 tokens in and 40 out.
    assert_has(
        &reply.metadata["saving"],
        json!({"paid": 0.00114, "strongest_cost": 0.114}),
    );
}

#[tokio::test]
async fn the_report_of_costs_tells_what_was_saved() {
    let world = world().await;
    let server = world.start().await;
    server.greet("climb").await.assert_completed();
    let report = server
        .result(
            "message/send",
            json!({"messages": [{"content": "cost-analysis: What did we save?"}]}),
        )
        .await;
    assert_says(&report["artifacts"][0]["content"], "saved an estimated $0.00198");
}
