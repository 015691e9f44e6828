//! The official Python client of A2A runs a tool loop under the Lambda stand-in.

use crate::support::agent::*;
use crate::support::lambda::Lambda;
use crate::support::models::*;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs DynamoDB"]
async fn the_python_client_runs_a_loop_on_each_wire_with_each_step_on_another_process() {
    let world = World::of_real_models_on(Backend::Dynamo).await;
    world.author_all(forecaster);
    // Each deployment starts processes of its own, and all share the one table.
    let lambdas = [
        Lambda::deploy(&world).await,
        Lambda::deploy(&world).await,
        Lambda::deploy(&world).await,
    ];
    let plan = json!({
        "urls": lambdas.each_ref().map(|lambda| &lambda.url),
        "models": ONE_ON_EACH_WIRE,
        "options": {"tools": tools(), "reasoning_effort": "low", "max_tokens": 8000},
        "question": QUESTION,
    });
    let loops = python::run("a2a-1", "tool_loop.py", &[CALLER_KEY, &plan.to_string()]).await;

    let states = [
        "TASK_STATE_INPUT_REQUIRED",
        "TASK_STATE_INPUT_REQUIRED",
        "TASK_STATE_COMPLETED",
    ];
    assert_has(&loops, json!(vec![json!({"states": states, "cost": 0.003}); 8]));
    assert!(
        items(&loops)
            .iter()
            .all(|found| text(&found["text"]).ends_with(CONCLUSION)),
        "{loops}"
    );
    let calls = world.provider.calls();
    assert_eq!(calls.len(), 24);
    for (steps, target) in calls.chunks(3).zip(ONE_ON_EACH_WIRE.iter().cycle()) {
        assert!(steps[2].is_to(target));
        assert_eq!(without_thoughts(&steps[2]), WHOLE_LOOP, "{target}");
    }
    world.assert_no_rule_was_broken();
}
