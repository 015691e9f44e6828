//! Budgets, costs and records at the APIs.

use futures_util::future::join_all;

use crate::support::api::*;
use crate::support::client::Answer;
use crate::support::*;

#[tokio::test]
async fn a_call_says_what_it_cost_and_leaves_a_record_under_its_id() {
    let world = World::new().await;
    let server = world.start().await;
    for (api, name) in APIS.into_iter().zip(["chat", "responses", "messages"]) {
        let body = api.request("both", "A private prompt", json!({"metadata": {"tags": "b"}}));
        let answer = Answer::to(
            server
                .request("POST", api.path())
                .header("x-waypost-tags", "a")
                .json(&body),
        )
        .await;
        assert_has(&answer["usage"], json!({"cost": 0.00006, "cost_basis": "reported"}));
        let path = format!("/api/calls/{}", answer.header("x-waypost-request-id"));
        until("it is recorded", async || server.get(&path).await.status == 200).await;
        let expected = json!({"door": name, "outcome": "answered", "tags": ["a", "b"], "cost_usd": 0.00006});
        assert_has(&server.get(&path).await.body, expected);
    }
    assert_eq!(world.logs().matches("call answered").count(), 3);
    assert!(!world.logs().contains("private"));
}

#[tokio::test]
async fn an_unknown_price_is_null() {
    let world = World::new().await.with_provider("c", "models.three.context = 9000");
    let answer = Api::Chat.greet(&*world.start().await, "c/three", json!({})).await;
    assert_has(&answer["usage"], json!({"cost": null, "cost_basis": "unpriced"}));
}

#[tokio::test]
async fn a_calls_own_budget_lowers_its_cap_or_stops_it() {
    let world = World::new().await;
    let server = world.start().await;
    for api in APIS {
        let within = async |budget: &str| {
            let body = api.request("a/one", "Hi", json!({}));
            let mut body = body.as_object().unwrap().clone();
            body.retain(|name, _| !name.starts_with("max_"));
            Answer::to(
                server
                    .request("POST", api.path())
                    .header("x-waypost-budget", budget)
                    .json(&body),
            )
            .await
        };
        assert_eq!(within("0.01").await.status, 200);
        assert!(world.provider.last_call().cap() <= 1250);
        let refused = within("0.0000001").await;
        assert_eq!(refused.status, if api == Api::Responses { 429 } else { 402 });
        assert_eq!(
            (refused.header("x-should-retry"), refused.header("retry-after")),
            ("false", "")
        );
    }
    assert_eq!(world.provider.calls().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_at_once_through_all_apis_and_two_processes_cannot_overshoot_a_budget() {
    let world = World::new().await;
    world.provider.script("one", Script::says("Hi").counting(10, 0, 256));
    let servers = [world.start().await, world.start().await];
    let (client, _) = servers[0]
        .issue(json!({"budget": {"usd": 0.03, "period": "total"}}))
        .await;
    let clients = servers
        .each_ref()
        .map(|server| server.with_key(client.key.as_ref().unwrap()));
    let answers = join_all((0..36).map(|n| APIS[n % 3].greet(&clients[n % 2], "a/one", json!({})))).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 200).count(), 14);
    let key = &servers[0].admin().get("/api/keys").await["keys"][0];
    assert_eq!(
        (picos(&key["spent_usd"]), picos(&key["held_usd"])),
        (world.provider.bill(), 0)
    );
}

#[tokio::test]
async fn what_could_bill_past_the_worst_case_is_left_out_and_listed() {
    let world = World::new().await;
    let server = world.start().await;
    let dear =
        json!({"service_tier": "priority", "best_of": 9, "tools": [{"type": "web_search_20250305", "name": "web"}]});
    for api in APIS {
        for model in ["a/one", "b/two"] {
            let answer = api.greet(&server, model, dear.clone()).await;
            let sent = world.provider.last_call().body.to_string();
            for name in ["service_tier", "best_of", "web_search"] {
                assert!(
                    answer.header("x-waypost-adjustments").contains(name) && !sent.contains(name),
                    "{answer:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn quality_chooses_the_model_and_the_saving_shows_in_the_call_and_in_spend() {
    let models = "models.small = { tier = \"small\", price = { input = 1, output = 1 } }\n\
                  models.large = { tier = \"large\", price = { input = 10, output = 10 } }\n\
                  [combos.dial]\nstrategy = \"auto\"\ntargets = [\"c/small\", \"c/large\"]\n\
                  [combos.climb]\nstrategy = \"cascade\"\ntargets = [\"c/small\", \"c/large\"]";
    let world = World::new().await.with_provider("c", models);
    let server = world.start().await;
    for api in APIS {
        let cheap = api.greet(&server, "dial", json!({"quality": 0})).await;
        assert_has(
            &cheap["usage"]["saving"],
            json!({"paid": 0.000015, "strongest_cost": 0.00015}),
        );
        assert!(world.provider.last_call().body.get("quality").is_none());
        let best = server.request("POST", api.path()).header("x-waypost-quality", "1");
        let best = Answer::to(best.json(&api.request("dial", "Hi", json!({})))).await;
        assert_eq!(best.header("x-waypost-target"), "c/large");
        let held = api.greet(&server, "climb", json!({"stream": true})).await;
        assert_eq!(held.header("x-waypost-target"), "c/small");
        assert_says(&held.body, "Hello from small");
    }
    until("all is recorded", async || {
        server.get("/api/spend").await["total"]["answered"] == 9
    })
    .await;
    assert_has(
        &server.get("/api/spend").await["total"],
        json!({"cost_usd": 0.00054, "estimated_strongest_usd": 0.00135}),
    );
}
