//! How a client that can set little more than a URL and a text reaches a skill or a combo.

use crate::support::client::{Answer, envelope};
use crate::support::*;

fn plain(text: &str) -> Value {
    json!({"message": {"messageId": uuid::Uuid::new_v4(), "role": "ROLE_USER", "parts": [{"text": text}]}})
}

/// The task that `params` make at `path`, as the list shows it.
async fn task_at(client: &Client, path: &str, params: Value) -> Value {
    let answer = client.post(path, envelope("SendMessage", params)).await;
    client.task(text(&answer["result"]["task"]["id"])).await
}

#[tokio::test]
async fn every_example_on_the_card_reaches_its_own_skill_and_is_understood() {
    let world = World::new().await.with_provider("anthropic", "models.m.context = 1000");
    let server = world.start().await;
    let card = server.get("/.well-known/agent-card.json").await;
    let reports: Vec<_> = items(&card["skills"])
        .iter()
        .filter(|skill| skill["id"] != "smart-routing")
        .collect();
    assert_eq!(reports.len(), 5);
    for skill in reports {
        for example in items(&skill["examples"]) {
            let task = task_at(&server, "/a2a", plain(text(example))).await;
            assert_has(&task, json!({"skill": skill["id"], "state": "completed"}));
            assert!(
                !text(&task["artifacts"][0]["content"]).contains("You can ask"),
                "{task}"
            );
        }
    }
    assert_eq!(world.provider.calls().len(), 0);
}

#[tokio::test]
async fn a_skill_is_named_in_the_metadata_in_any_dialect() {
    let world = World::new().await;
    let server = world.start().await;
    for field in ["skill", "skill_id", "skillId"] {
        let mut params = plain("How is it going?");
        params["message"]["metadata"] = json!({field: "health-report"});
        assert_eq!(task_at(&server, "/a2a", params).await["skill"], "health-report");
        let params = json!({"messages": [{"content": "Hi"}], "metadata": {field: "health-report"}});
        assert_eq!(
            server.result("message/send", params).await["metadata"]["status"],
            "healthy"
        );
    }
}

#[tokio::test]
async fn metadata_that_names_two_skills_is_refused() {
    let world = World::new().await;
    let mut params = plain("Hi");
    params["metadata"] = json!({"skill": "health-report", "skillId": "cost-analysis"});
    assert_says(
        &world.start().await.rpc("SendMessage", params).await["error"]["message"],
        "different skills",
    );
}

#[tokio::test]
async fn a_message_that_opens_with_a_skills_id_goes_to_it() {
    let world = World::new().await;
    let server = world.start().await;
    for message in [
        "health-report: is it up?",
        " Health-Report:is it up?",
        "user: health-report: is it up?",
    ] {
        let task = task_at(&server, "/a2a", plain(message)).await;
        assert_has(
            &task,
            json!({"skill": "health-report", "input": {"messages": [{"content": "is it up?"}]}}),
        );
    }
}

#[tokio::test]
async fn a_prompt_that_only_mentions_a_report_goes_to_a_model_as_it_was_written() {
    let world = World::new().await;
    let server = world.start().await;
    for prompt in [
        "Are all providers healthy? Answer as a pirate.",
        "Write a health-report: two lines",
        "cost: what does the word mean?",
        "Which providers of health insurance cost the least?",
    ] {
        assert_eq!(task_at(&server, "/a2a", plain(prompt)).await["skill"], "smart-routing");
        assert_eq!(world.provider.last_call().transcript(), [format!("user: {prompt}")]);
    }
}

#[tokio::test]
async fn an_example_goes_to_a_model_if_a_model_is_asked_for() {
    let world = World::new().await;
    let server = world.start().await;
    let mut with_model = plain("What can you do?");
    with_model["metadata"] = json!({"model": "one"});
    assert_eq!(task_at(&server, "/a2a", with_model).await["skill"], "smart-routing");
    for path in ["/a2a/combos/both", "/a2a/skills/smart-routing"] {
        assert_eq!(
            task_at(&server, path, plain("What can you do?")).await["skill"],
            "smart-routing"
        );
    }
}

#[tokio::test]
async fn a_combos_card_leads_to_an_endpoint_that_routes_to_it() {
    let world = World::new()
        .await
        .more_config("[combos.\"team/second choice\"]\ntargets = [\"b/two\"]");
    let server = world.start().await;
    for (name, model) in [("team/second%20choice", "two"), ("auto/cheap", "one"), ("both", "one")] {
        let card = server
            .nobody()
            .get(&format!("/a2a/combos/{name}/.well-known/agent-card.json"))
            .await;
        let path = format!("/a2a/combos/{name}");
        assert_has(
            &card.body,
            json!({"url": format!("{}{path}", server.url), "skills": [{"id": "smart-routing"}]}),
        );
        assert_eq!(task_at(&server, &path, plain("Hi")).await["metadata"]["model"], model);
    }
}

#[tokio::test]
async fn a_combos_endpoint_never_routes_elsewhere() {
    let world = World::new().await;
    let server = world.start().await;
    assert_eq!(
        server.get("/a2a/combos/nope/.well-known/agent-card.json").await.status,
        404
    );
    let unknown = server
        .post("/a2a/combos/nope", envelope("SendMessage", plain("Hi")))
        .await;
    assert_says(&unknown["error"]["message"], "Unknown model or combo `nope`");
    assert_eq!(
        server
            .post("/a2a/combos/%20", envelope("SendMessage", plain("Hi")))
            .await
            .status,
        404
    );
    let other = server
        .post(
            "/a2a/combos/both",
            envelope("message/send", chat("Hi", json!({"combo": "auto"}))),
        )
        .await;
    assert_says(&other["error"]["message"], "this endpoint routes to `both`");
    assert_eq!(world.provider.calls().len(), 0);
}

#[tokio::test]
async fn the_base_url_takes_calls_too() {
    let world = World::new().await;
    assert_eq!(
        task_at(&*world.start().await, "/", plain("Hi")).await["state"],
        "completed"
    );
}

#[tokio::test]
async fn every_skill_on_a_card_gives_its_modes() {
    let world = World::new().await;
    let card = world.start().await.get("/.well-known/agent-card.json").await;
    let modes = json!({"inputModes": card["defaultInputModes"], "outputModes": card["defaultOutputModes"]});
    assert_has(&card["skills"], json!(vec![modes; 6]));
}

async fn url_on_card_behind_a_proxy(client: &Client) -> Value {
    let request = client.request("GET", "/.well-known/agent-card.json");
    Answer::to(
        request
            .header("host", "llm.example")
            .header("x-forwarded-proto", "https"),
    )
    .await
    .body["url"]
        .take()
}

#[tokio::test]
async fn the_card_names_the_server_as_it_was_called() {
    let world = World::new().await;
    assert_eq!(
        url_on_card_behind_a_proxy(&*world.start().await).await,
        "https://llm.example/a2a"
    );
}

#[tokio::test]
async fn a_server_with_no_key_keeps_its_own_name_on_the_card() {
    let world = World::new().await.keyless();
    let server = world.start().await;
    assert_eq!(url_on_card_behind_a_proxy(&server).await, format!("{}/a2a", server.url));
}
