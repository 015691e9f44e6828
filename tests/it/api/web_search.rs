//! A web search from each API to each provider that has one, and what a budget does to it.

use futures_util::future::join_all;

use crate::support::api::*;
use crate::support::client::Answer;
use crate::support::models::*;
use crate::support::searches::*;
use crate::support::*;

/// Of an answer's 1,000 and 100 tokens.
const TOKENS_COST: f64 = 0.003;

async fn searching_world() -> World {
    let world = World::of_real_models().await;
    world.author_all(searches);
    world
}

fn forced(api: Api) -> Value {
    let mut options = offer(api);
    options["tool_choice"] = match api {
        Api::Chat => json!("required"),
        Api::Responses => json!({"type": "web_search"}),
        Api::Messages => json!({"type": "tool", "name": "web_search"}),
    };
    options
}

fn agents_offer() -> Value {
    let shell = json!({"type": "function", "name": "shell", "parameters": {"type": "object", "properties": {}}});
    json!({"tools": [shell, {"type": "web_search"}]})
}

fn cited_page(api: Api, answer: &Value) -> Option<&Value> {
    let (list, place) = match api {
        Api::Chat => ("choices", "/message/annotations/0/url_citation/url"),
        Api::Responses => ("output", "/content/0/annotations/0/url"),
        Api::Messages => ("content", "/citations/0/url"),
    };
    answer[list].as_array()?.iter().find_map(|item| item.pointer(place))
}

async fn within(server: &Client, budget: &str, api: Api, model: &str, options: Value) -> Answer {
    let request = server.request("POST", api.path()).header("x-waypost-budget", budget);
    Answer::to(request.json(&api.request(model, "Hi", options))).await
}

#[track_caller]
fn assert_costs(answer: &Answer, usd: f64) {
    let cost = answer["usage"]["cost"].as_f64().unwrap();
    assert!((cost - usd).abs() < 1e-9, "{answer:?}");
}

#[tokio::test]
async fn each_api_searches_at_each_provider_and_pays_its_fee() {
    let world = searching_world().await;
    let server = world.start().await;
    let fees = [
        (CLAUDE, 0.01),
        (NEW_CLAUDE, 0.01),
        (GPT, 0.01),
        (RESPONSES_GPT, 0.01),
        (GEMINI, 0.014),
        (OLD_GEMINI, 0.035),
        (MISTRAL_ON_OPENROUTER, 0.01),
    ];
    for api in APIS {
        for (model, fee) in fees {
            for options in [offer(api), forced(api)] {
                let answer = api.greet(&server, model, options).await;
                assert_eq!(api.text(&answer.body), FOUND, "{api:?} {model} {answer:?}");
                assert_eq!(cited_page(api, &answer.body), Some(&json!(PAGE)), "{api:?} {model}");
                assert_costs(&answer, TOKENS_COST + fee);
            }
            let mut body = api.request(model, "Hi", offer(api));
            body["stream"] = true.into();
            let response = server.request("POST", api.path()).json(&body).send().await.unwrap();
            let frames = Frames::of(response).await.unwrap().all().await;
            assert_eq!(String::from_iter(frames.iter().map(|frame| api.delta(frame))), FOUND);
            assert!(
                frames.iter().any(|frame| frame.to_string().contains(PAGE)),
                "{api:?} {model}"
            );
            assert!(api.is_proper_end(frames.last().unwrap()));
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn what_a_search_finds_is_billed_as_input_by_gemini_2_alone() {
    let world = World::of_real_models().await;
    let usage = json!({
        "promptTokenCount": 1000, "toolUsePromptTokenCount": 5000, "candidatesTokenCount": 100, "totalTokenCount": 6100,
    });
    world.script_all(events(vec![json!({
        "candidates": [{"content": {"parts": [{"text": FOUND}]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    })]));
    let server = world.start().await;
    for (model, results_cost) in [(GEMINI, 0.0), (OLD_GEMINI, 0.01)] {
        let answer = Api::Chat.ask(&server, model, offer(Api::Chat)).await;
        assert_costs(&answer, TOKENS_COST + results_cost);
    }
}

#[tokio::test]
async fn the_next_turn_gives_a_search_back_to_its_provider_and_is_taken_by_any_other() {
    let world = searching_world().await;
    let server = world.start().await;
    for api in APIS {
        for (first, record) in [
            (CLAUDE, "SEALED-PAGE"),
            (RESPONSES_GPT, "web_search_call"),
            (GEMINI, FOUND),
        ] {
            let answer = api.greet(&server, first, offer(api)).await;
            let mut turns = vec![json!({"role": "user", "content": "Hi"})];
            match api {
                Api::Chat => turns.push(answer["choices"][0]["message"].clone()),
                Api::Responses => turns.extend(answer["output"].as_array().unwrap().clone()),
                Api::Messages => turns.push(json!({"role": "assistant", "content": answer["content"]})),
            }
            turns.push(json!({"role": "user", "content": "And tomorrow?"}));
            let mut options = offer(api);
            options[if api == Api::Responses { "input" } else { "messages" }] = turns.into();
            for second in [CLAUDE, RESPONSES_GPT, GEMINI, BEDROCK_CLAUDE, DEEPSEEK] {
                let next = api.greet(&server, second, options.clone()).await;
                assert_eq!(next.status, 200, "{api:?} {first} {second} {next:?}");
                let mut sent = world.provider.last_call().body;
                sent["include"].take();
                assert!(
                    second != first || sent.to_string().contains(record),
                    "{api:?} {first} {sent}"
                );
                assert!(
                    second == CLAUDE || !sent.to_string().contains("SEALED-"),
                    "{api:?} {second} {sent}"
                );
            }
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_search_keeps_its_limits_or_is_left_out() {
    let world = searching_world().await;
    let server = world.start().await;
    let place = json!({"type": "approximate", "city": "Brest"});
    let tool = json!({
        "type": "web_search_20250305", "name": "web_search", "max_uses": 2, "allowed_domains": ["tides.example"], "user_location": place,
    });
    Api::Messages.greet(&server, CLAUDE, json!({"tools": [tool]})).await;
    assert_eq!(world.provider.last_call().body["tools"], json!([tool]));
    Api::Messages.greet(&server, GPT, json!({"tools": [tool]})).await;
    let translated =
        json!({"type": "web_search", "filters": {"allowed_domains": ["tides.example"]}, "user_location": place});
    assert_has(
        &world.provider.last_call().body,
        json!({"tools": [translated], "max_tool_calls": 2}),
    );

    let blocking = json!({"type": "web_search_20250305", "name": "web_search", "blocked_domains": ["ads.example"]});
    let cached = json!({"type": "web_search", "external_web_access": false});
    for (api, model, tool) in [
        (Api::Messages, GEMINI, tool),
        (Api::Messages, GPT, blocking),
        (Api::Responses, CLAUDE, cached),
    ] {
        let answer = api.greet(&server, model, json!({"tools": [tool]})).await;
        assert!(
            answer
                .header("x-waypost-adjustments")
                .contains("cannot be kept to the same sites")
        );
        assert!(!world.provider.last_call().can_search());
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn only_a_forced_search_moves_a_call_to_a_target_that_can_search() {
    let world = searching_world().await;
    let server = world.start().await;
    let combo = pair(BEDROCK_CLAUDE, CLAUDE);
    for api in APIS {
        let offered = api.greet(&server, &combo, offer(api)).await;
        assert_eq!(offered.header("x-waypost-target"), BEDROCK_CLAUDE);
        assert!(
            offered
                .header("x-waypost-adjustments")
                .contains("the model cannot search")
        );

        assert_eq!(api.text(&api.greet(&server, &combo, forced(api)).await.body), FOUND);
        assert!(world.provider.last_call().body["tool_choice"].is_object());

        let refused = api.greet(&server, BEDROCK_CLAUDE, forced(api)).await;
        assert_eq!(refused.status, 400);
        assert!(text(&refused["error"]["message"]).contains("the model cannot search"));
    }
    let beside_tools = Api::Responses.greet(&server, GEMINI, agents_offer()).await;
    assert!(
        beside_tools
            .header("x-waypost-adjustments")
            .contains("beside the caller's tools")
    );
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_server_that_refuses_an_offered_search_is_asked_again_without_it() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for refusal in [
        "'type' of tool must be 'function'",
        "Hosted tool 'web_search' is not supported with this model.",
    ] {
        world.author_all(move |call| match call.can_search() {
            true => Script::refuses(400, refusal),
            false => Script::says("Fine"),
        });
        let answer = Api::Responses.greet(&server, RESPONSES_GPT, agents_offer()).await;
        assert_eq!(Api::Responses.text(&answer.body), "Fine");
        assert!(
            answer
                .header("x-waypost-adjustments")
                .contains("`web_search` is left out")
        );
        assert_eq!(
            Api::Responses
                .greet(&server, RESPONSES_GPT, forced(Api::Responses))
                .await
                .status,
            400
        );
    }
}

#[tokio::test]
async fn a_model_that_always_searches_pays_its_fee_unasked() {
    let model = "models.gpt-5-search-api = { price = { input = 2, output = 10 } }";
    let world = World::new().await.with_provider("c", model);
    world.provider.author("gpt-5-search-api", searches);
    let server = world.start().await;
    let options =
        json!({"web_search_options": {"user_location": {"type": "approximate", "approximate": {"city": "Brest"}}}});
    let answer = Api::Chat.greet(&server, "c/gpt-5-search-api", options.clone()).await;
    assert_has(&world.provider.last_call().body, options);
    assert_costs(&answer, TOKENS_COST + 0.01);
    assert_costs(
        &Api::Chat.greet(&server, "c/gpt-5-search-api", json!({})).await,
        0.01007,
    );
    assert_eq!(
        within(&server, "0.009", Api::Chat, "c/gpt-5-search-api", json!({}))
            .await
            .status,
        402
    );
}

#[tokio::test]
async fn a_budget_limits_searches_and_refuses_only_one_that_is_forced() {
    let world = searching_world().await;
    let server = world.start().await;
    for api in APIS {
        for (model, place) in [(CLAUDE, "/tools/0/max_uses"), (GPT, "/max_tool_calls")] {
            for (budget, searches) in [("100", 5), ("0.25", 1)] {
                let answer = within(&server, budget, api, model, offer(api)).await;
                assert_eq!(world.provider.last_call().body.pointer(place), Some(&json!(searches)));
                assert!(
                    answer
                        .header("x-waypost-adjustments")
                        .contains("web searches are limited")
                );
            }
        }
        assert_eq!(
            api.text(&within(&server, "1", api, OLD_GEMINI, offer(api)).await.body),
            FOUND
        );
        // Gemini 3 has no limit on its searches, and a cent does not pay for one at Claude.
        for (model, budget) in [(GEMINI, "100"), (CLAUDE, "0.01")] {
            let answer = within(&server, budget, api, model, offer(api)).await;
            assert_eq!(api.text(&answer.body), "I cannot search.");
            assert!(answer.header("x-waypost-adjustments").contains("a budget"));
            let calls = world.provider.calls().len();
            let refused = within(&server, budget, api, model, forced(api)).await;
            assert_eq!(refused.status, if api == Api::Responses { 429 } else { 402 });
            assert_eq!(world.provider.calls().len(), calls);
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn an_agents_offer_costs_it_no_answer_that_its_budget_would_have_paid_for() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for budget in ["0.007", "0.05", "0.5", "0.9", "5"] {
        let mut outcomes = Vec::new();
        for tools in [1, 2] {
            let mut options = agents_offer();
            options["tools"].as_array_mut().unwrap().truncate(tools);
            options["max_output_tokens"] = Value::Null;
            let answer = within(&server, budget, Api::Responses, CLAUDE, options).await;
            outcomes.push((answer.status, world.provider.last_call().cap() / 32));
        }
        assert_eq!(outcomes[0].0, 200, "{budget}");
        assert!(
            outcomes[1].0 == 200 && outcomes[0].1 - outcomes[1].1 <= 1,
            "{budget} {outcomes:?}"
        );
    }
    assert!(world.provider.last_call().can_search());
}

#[tokio::test]
async fn calls_that_use_every_search_stay_within_their_keys_budget() {
    let world = World::of_real_models().await;
    let spent = std::sync::Arc::new(std::sync::Mutex::new(0.0));
    let bill = spent.clone();
    world.author_all(move |call| {
        let searches = call.body["tools"][0]["max_uses"].as_u64().unwrap_or(0);
        let input = 50 + (1..=searches).map(|done| 30_000 * done).sum::<u64>();
        *bill.lock().unwrap() += input as f64 * 2e-6 + 0.001 + searches as f64 * 0.01;
        let usage =
            json!({"input_tokens": input, "output_tokens": 100, "server_tool_use": {"web_search_requests": searches}});
        events(claude_says(
            &[json!({"type": "text", "text": FOUND})],
            "end_turn",
            usage,
        ))
    });
    let server = world.start().await;
    let (key, _) = server.issue(json!({"budget": {"usd": 1, "period": "total"}})).await;
    let answers = join_all((0..16).map(|_| Api::Messages.greet(&key, CLAUDE, forced(Api::Messages)))).await;
    let reported: f64 = answers
        .iter()
        .filter_map(|answer| answer["usage"]["cost"].as_f64())
        .sum();
    let spent = *spent.lock().unwrap();
    assert!(
        (0.8..=1.0).contains(&spent) && (reported - spent).abs() < 1e-9,
        "{spent} {reported}"
    );
    assert!(answers.iter().any(|answer| answer.status == 402));
    assert_eq!(
        Api::Messages.greet(&key, CLAUDE, offer(Api::Messages)).await.status,
        200
    );
}

#[tokio::test]
async fn agents_that_only_offer_a_search_run_together_on_one_budget() {
    let world = World::of_real_models().await;
    world.script_all(Script::halves());
    let server = world.start().await;
    let (key, _) = server.issue(json!({"budget": {"usd": 1, "period": "total"}})).await;
    let calls = join_all((0..12).map(|_| Api::Responses.greet(&key, CLAUDE, agents_offer())));
    let all_at_once = async {
        until("all have begun", async || world.provider.calls().len() == 12).await;
        world.provider.release(12);
    };
    let (answers, ()) = tokio::join!(calls, all_at_once);
    assert!(answers.iter().all(|answer| answer.status == 200));
    assert!(world.provider.calls().iter().any(|call| call.can_search()));
}
