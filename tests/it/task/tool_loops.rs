//! Tool loops that pause and go on, in every dialect, on every wire, and on any instance.

use futures_util::future::join_all;

use crate::on_both_stores;
use crate::support::agent::*;
use crate::support::client::{chat, message};
use crate::support::conversation::assert_shown;
use crate::support::models::*;
use crate::support::wires::{DONE, chunk};
use crate::support::*;

on_both_stores!(
    a_loop_runs_on_two_processes_in_every_dialect_on_every_wire,
    results_sent_twice_at_once_are_taken_once
);

async fn forecasting() -> World {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    world
}

async fn a_loop_runs_on_two_processes_in_every_dialect_on_every_wire(backend: Backend) {
    let world = World::of_real_models_on(backend).await;
    world.author_all(forecaster);
    let a = world.start().await;
    let b = world.start().await;
    for dialect in DIALECTS {
        for target in ONE_ON_EACH_WIRE {
            let mut agent = Agent::with_tools(dialect, target);
            let first = agent.ask(&a, QUESTION).await;
            assert_eq!(
                first.state,
                if dialect == Dialect::OmniRoute {
                    "completed"
                } else {
                    "input-required"
                }
            );
            let cities = ["Oslo", "Tromsø"].map(|city| json!({"name": "weather", "arguments": {"city": city}}));
            assert_has(&json!(first.calls), json!(cities));
            assert_ne!(first.calls[0]["id"], first.calls[1]["id"], "{target}");

            let second = agent.answer(&b, &first).await;
            assert_eq!(column(&json!(second.calls), "arguments"), json!([{}]), "{second:?}");

            let last = agent.answer(&a, &second).await;
            last.assert_completed();
            assert!(last.text.ends_with(CONCLUSION) && last.calls.is_empty(), "{last:?}");
            assert_eq!(
                without_thoughts(&world.provider.last_call()),
                WHOLE_LOOP,
                "{dialect:?} to {target}"
            );
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn every_model_runs_a_loop_with_reasoning_on_or_off() {
    let world = forecasting().await;
    let server = world.start().await;
    for target in ALL {
        for effort in [None, Some("none"), Some("minimal"), Some("high")] {
            let mut agent = Agent::with_tools(Dialect::V1, target);
            agent.metadata["reasoning_effort"] = json!(effort);
            agent.run_loop([&server, &server]).await.assert_completed();
            assert_eq!(
                without_thoughts(&world.provider.last_call()),
                WHOLE_LOOP,
                "{target} with {effort:?}"
            );
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn another_provider_takes_over_in_the_middle_of_a_loop() {
    let world = forecasting().await;
    let a = world.start().await;
    let b = world.start().await;
    for first in ONE_ON_EACH_WIRE {
        // A refusal of this one request teaches nothing, so the next loop begins on the same target.
        world.author_all(move |call| match call.is_to(first) && call.results() > 0 {
            true => Script::refuses(400, "This request cannot be served."),
            false => forecaster(call),
        });
        let heirs = [GPT, CLAUDE, GEMINI, BEDROCK_CLAUDE, MISTRAL, DEEPSEEK];
        for second in heirs.into_iter().filter(|second| *second != first) {
            for dialect in [Dialect::V1, Dialect::OmniRoute] {
                let mut agent = Agent::with_tools(dialect, &pair(first, second));
                agent.metadata["reasoning_effort"] = "low".into();
                agent.run_loop([&a, &b]).await.assert_completed();
                let call = world.provider.last_call();
                assert!(call.is_to(second));
                assert_eq!(
                    without_thoughts(&call),
                    WHOLE_LOOP,
                    "{dialect:?} from {first} to {second}"
                );
            }
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn results_in_any_order_reach_their_own_calls() {
    let world = forecasting().await;
    let server = world.start().await;
    for dialect in [Dialect::V1, Dialect::OmniRoute] {
        for target in ONE_ON_EACH_WIRE {
            let mut agent = Agent::with_tools(dialect, target);
            let first = agent.ask(&server, QUESTION).await;
            agent
                .give(&server, first.calls.iter().rev().map(result_of).collect())
                .await;
            assert_shown(&world.provider.last_call(), &[WHOLE_LOOP[4]]);
            assert_shown(&world.provider.last_call(), &[WHOLE_LOOP[5]]);
        }
    }
}

#[tokio::test]
async fn a_result_may_be_any_json_or_empty_or_an_error() {
    let world = forecasting().await;
    let server = world.start().await;
    let cases = [
        (json!({"content": {"degrees": 7}}), r#"{"degrees":7}"#),
        (json!({"content": [1, 2]}), "[1,2]"),
        (json!({"content": 42}), "42"),
        (json!({"content": "No such city", "is_error": true}), "No such city"),
        (json!({"content": "", "is_error": true}), ""),
        (json!({"content": " "}), ""),
    ];
    for target in [GPT, CLAUDE, GEMINI, BEDROCK_CLAUDE, BEDROCK_LLAMA] {
        for (mut result, shown) in cases.clone() {
            let mut agent = Agent::with_tools(Dialect::V1, target);
            let first = agent.ask(&server, QUESTION).await;
            result["id"] = first.calls[0]["id"].clone();
            agent.give(&server, json!([result, result_of(&first.calls[1])])).await;
            assert_shown(&world.provider.last_call(), &["Oslo", shown, WHOLE_LOOP[5]]);
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_failed_tool_is_marked_where_the_wire_has_a_mark() {
    let world = forecasting().await;
    let server = world.start().await;
    for (target, place, mark) in [
        (CLAUDE, "/messages/2/content/0/is_error", json!(true)),
        (
            BEDROCK_CLAUDE,
            "/messages/2/content/0/toolResult/status",
            json!("error"),
        ),
        (
            GEMINI,
            "/contents/2/parts/0/functionResponse/response/error",
            json!("No such city"),
        ),
    ] {
        let mut agent = Agent::with_tools(Dialect::V1, target);
        let first = agent.ask(&server, QUESTION).await;
        let failed = json!({"id": first.calls[0]["id"], "content": "No such city", "is_error": true});
        agent.give(&server, json!([failed, result_of(&first.calls[1])])).await;
        assert_eq!(world.provider.last_call().body.pointer(place), Some(&mark), "{target}");
    }
}

#[tokio::test]
async fn a_tasks_cost_and_usage_cover_all_its_steps() {
    let world = forecasting().await;
    let a = world.start().await;
    let b = world.start().await;
    let last = Agent::with_tools(Dialect::V1, GPT).run_loop([&a, &b]).await;
    let usage = json!({"prompt_tokens": 900, "completion_tokens": 120});
    assert_has(
        &last.metadata,
        json!({"usage": usage, "cost_envelope": {"actual": 0.003, "basis": "reported"}}),
    );
    assert_eq!(a.skill("cost-analysis", json!({})).await["totalCost"], 0.003);
}

#[tokio::test]
async fn a_tasks_budget_covers_all_its_steps() {
    let world = World::of_real_models().await;
    world.script_all(Script::of([Step::call("clock", json!({})), Step::Finish]).counting(500, 0, 250));
    let server = world.start().await;
    let mut agent = Agent::new(
        Dialect::V1,
        json!({"model": GPT, "tools": tools(), "budget": 0.02, "max_tokens": 256}),
    );
    let mut reply = agent.ask(&server, QUESTION).await;
    let refusal = loop {
        assert!(reply.cost() <= 0.02, "{reply:?}");
        let answer = agent.try_give(&server, json!([result_of(&reply.calls[0])])).await;
        if answer["result"].is_null() {
            break answer;
        }
        reply = Reply::of_task(&answer["result"]["task"]);
    };
    assert_says(&refusal["error"]["message"], "budget");
    // Each step costs $0.0035.
    assert!((2..=5).contains(&world.provider.calls().len()));
    assert_eq!(
        picos(&json!(reply.cost())),
        world.provider.calls().len() as u128 * picos(&json!(0.0035))
    );
}

async fn results_sent_twice_at_once_are_taken_once(backend: Backend) {
    let world = World::of_real_models_on(backend).await;
    world.author_all(forecaster);
    let servers = [world.start().await, world.start().await];
    let first = Agent::with_tools(Dialect::V1, CLAUDE).ask(&servers[0], QUESTION).await;
    let send_results = async |server: &Client| {
        let mut params = message("");
        params["message"]["taskId"] = first.id.as_str().into();
        params["message"]["parts"] =
            json!([{"data": {"tool_results": Value::from_iter(first.calls.iter().map(result_of))}}]);
        params["metadata"].take();
        server.rpc("SendMessage", params).await
    };
    let answers = join_all((0..6).map(|n| send_results(&servers[n % 2]))).await;
    assert_eq!(
        answers.iter().filter(|answer| answer["result"].is_object()).count(),
        1,
        "{answers:?}"
    );
    assert_eq!(world.provider.calls().len(), 2);
}

#[tokio::test]
async fn a_standard_stream_ends_at_the_pause_with_the_calls() {
    let world = forecasting().await;
    let server = world.start().await;
    let mut params = message(QUESTION);
    params["metadata"] = json!({"model": CLAUDE, "tools": tools()});
    let (text, last) = server.frames("SendStreamingMessage", params).await.rest().await;
    let status = &last["statusUpdate"]["status"];
    assert!(
        text.starts_with("Let me look.") && !text.contains("Two cities"),
        "{text}"
    );
    assert_eq!(status["state"], "TASK_STATE_INPUT_REQUIRED");
    assert_eq!(
        column(&status["message"]["parts"][0]["data"]["tool_calls"], "name"),
        json!(["weather", "weather"])
    );
}

#[tokio::test]
async fn an_omniroute_stream_ends_with_the_calls_in_openais_form() {
    let world = forecasting().await;
    let server = world.start().await;
    for target in ONE_ON_EACH_WIRE {
        let (_, frames) = server
            .stream(chat(QUESTION, json!({"model": target, "tools": tools()})))
            .await;
        let (_, last) = frames.rest().await;
        let calls = ["Oslo", "Tromsø"].map(|city| {
            json!({"type": "function", "function": {"name": "weather", "arguments": json!({"city": city}).to_string()}})
        });
        let metadata = json!({"finish_reason": "tool_calls", "tool_calls": calls});
        assert_has(&last, json!({"task": {"state": "completed"}, "metadata": metadata}));
    }
}

#[tokio::test]
async fn whole_calls_that_share_an_index_stay_apart() {
    let world = World::of_real_models().await;
    let call = |id, city| {
        let function = json!({"name": "weather", "arguments": json!({"city": city}).to_string()});
        chunk(
            json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
            None,
        )
    };
    world.script_all(Script::raw(&[
        call("a", "Oslo"),
        call("b", "Rome"),
        chunk(json!({}), Some("stop")),
        DONE.into(),
    ]));
    let server = world.start().await;
    let reply = Agent::with_tools(Dialect::V1, GPT).ask(&server, QUESTION).await;
    assert_eq!(reply.state, "input-required");
    assert_has(
        &json!(reply.calls),
        json!([{"id": "a", "arguments": {"city": "Oslo"}}, {"id": "b", "arguments": {"city": "Rome"}}]),
    );
}

#[tokio::test]
async fn a_call_cut_off_by_the_cap_is_not_handed_out() {
    let world = World::of_real_models().await;
    let function = json!({"name": "weather", "arguments": "{\"city\": \"Os"});
    let half = chunk(
        json!({"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": function}]}),
        None,
    );
    world.script_all(Script::of([Step::Raw(half), Step::FinishWith("length")]));
    let server = world.start().await;
    let reply = Agent::with_tools(Dialect::V1, GPT).ask(&server, QUESTION).await;
    assert!(
        reply.state == "failed" && reply.calls.is_empty() && reply.status.contains("max_tokens"),
        "{reply:?}"
    );
}

#[tokio::test]
async fn a_conversation_goes_on_after_a_loop() {
    let world = forecasting().await;
    let server = world.start().await;
    let last = Agent::with_tools(Dialect::V1, CLAUDE)
        .run_loop([&server, &server])
        .await;
    let context = server.result("GetTask", json!({"id": last.id})).await["contextId"].take();
    world.script_all(Script::says("Yes."));
    for target in ONE_ON_EACH_WIRE {
        let mut params = message("Sure?");
        params["message"]["contextId"] = context.clone();
        params["metadata"] = json!({"model": target});
        Reply::of_task(&server.result("SendMessage", params).await["task"]).assert_completed();
        assert_shown(&world.provider.last_call(), &[QUESTION, CONCLUSION, "Sure?"]);
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn the_card_declares_tool_calls_as_an_optional_extension() {
    let world = World::new().await;
    let card = world.start().await.get("/.well-known/agent-card.json").await;
    let extensions = items(&card["capabilities"]["extensions"]);
    let extension = extensions
        .iter()
        .find(|extension| extension.to_string().contains("tool"))
        .unwrap();
    assert_ne!(extension["required"], true);
}
