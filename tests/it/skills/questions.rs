//! Reports answer the question that was asked, or say that they did not understand it.

use jiff::ToSpan;

use crate::support::client::ask;
use crate::support::*;

const DOLLAR: i64 = 1_000_000_000_000;

async fn world() -> World {
    World::new().await.with_provider(
        "anthropic",
        "models.claude-mini = { context = 200000, price = { input = 1, output = 5 } }",
    )
}

/// Stores a request that was made `days_ago`.
async fn spent(world: &World, days_ago: i32, owner: &str, target: &str, dollars: i64) {
    let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
    let row = format!("{}#{owner}#{target}", today - days_ago.days());
    world
        .store()
        .add("usage#0", &row, &[("cost", dollars * DOLLAR), ("requests", 1)])
        .await;
}

async fn issue(server: &Client, name: &str) -> (Client, String) {
    let issued = server.admin().post("/api/keys", json!({"name": name})).await;
    (server.with_key(text(&issued["key"])), text(&issued["id"]).into())
}

#[tokio::test]
async fn spend_covers_just_the_provider_and_the_days_that_were_asked_about() {
    let world = world().await;
    let server = world.start().await;
    for (days_ago, dollars) in [(0, 1), (1, 2), (2, 4), (3, 8)] {
        spent(&world, days_ago, "default", "anthropic/claude-mini", dollars).await;
        spent(&world, days_ago, "default", "a/one", 100).await;
    }
    for (question, total) in [
        ("How much did we spend on Anthropic today?", 1),
        ("What did Claude cost us yesterday?", 2),
        ("claude-mini spend in the last 3 days", 7),
        ("What did we spend today, except on Anthropic?", 100),
    ] {
        let (_, metadata) = ask(&server, "cost-analysis", question).await;
        assert_has(
            &metadata,
            json!({"totalCost": total, "providerCosts": [{"cost": total}]}),
        );
    }
}

#[tokio::test]
async fn a_share_is_of_all_that_the_caller_spent_on_those_days() {
    let world = world().await;
    let server = world.start().await;
    spent(&world, 0, "default", "anthropic/claude-mini", 1).await;
    spent(&world, 0, "default", "a/one", 3).await;
    spent(&world, 1, "default", "a/one", 50).await;
    spent(&world, 0, "someone-else", "a/one", 100).await;
    let (report, _) = ask(
        &server,
        "cost-analysis",
        "What share of today's spend went to Anthropic?",
    )
    .await;
    assert_says(&report, "That is 25.0% of the $4 of those days");
}

#[tokio::test]
async fn structured_input_gives_the_query_of_the_phrase() {
    let world = world().await;
    let server = world.start().await;
    for (skill, question, input) in [
        (
            "cost-analysis",
            "What did we spend on Claude yesterday?",
            json!({"provider": "Anthropic", "range": "yesterday"}),
        ),
        (
            "cost-analysis",
            "spend from 2026-01-02 to 2026-01-05",
            json!({"from": "2026-01-02", "to": "2026-01-05"}),
        ),
        (
            "cost-analysis",
            "What would a 100k token prompt cost?",
            json!({"prompt_length": 100_000}),
        ),
        (
            "provider-discovery",
            "vision at $1 per million or less",
            json!({"vision": true, "max_input_price": 1}),
        ),
        (
            "quota-management",
            "Rank the providers by quota",
            json!({"queryType": "ranking"}),
        ),
        ("health-report", "Is Anthropic up?", json!({"provider": "anthropic"})),
    ] {
        let query = server.skill(skill, input).await["query"].take();
        assert!(query.is_object());
        assert_eq!(ask(&server, skill, question).await.1["query"], query);
    }
}

#[tokio::test]
async fn a_report_opens_with_what_it_understood_and_what_it_did_not() {
    let world = world().await;
    let (report, metadata) = ask(
        &*world.start().await,
        "cost-analysis",
        "Spend on Anthropic in Narnia today?",
    )
    .await;
    let lines: Vec<_> = text(&report).split("\n\n").collect();
    assert!(
        lines[0].starts_with("Understood: the spend of your key") && lines[0].ends_with("only provider anthropic.")
    );
    assert!(
        lines[1].starts_with("Not understood: \"Narnia\".") && lines[2].starts_with("You can ask"),
        "{report}"
    );
    assert_has(
        &metadata["query"],
        json!({"providers": ["anthropic"], "not_understood": ["Narnia"]}),
    );
}

#[tokio::test]
async fn a_field_that_a_report_does_not_read_is_not_understood() {
    let world = world().await;
    let output = world
        .start()
        .await
        .skill("cost-analysis", json!({"currency": "EUR"}))
        .await;
    assert_eq!(output["query"]["not_understood"], json!(["currency"]));
}

#[tokio::test]
async fn the_operator_sees_spend_by_key_with_names() {
    let world = world().await;
    let server = world.start().await;
    let (_, thrifty) = issue(&server, "thrifty").await;
    let (_, lavish) = issue(&server, "lavish").await;
    spent(&world, 0, &thrifty, "a/one", 1).await;
    spent(&world, 0, &lavish, "a/one", 5).await;
    server
        .admin()
        .call("DELETE", &format!("/api/keys/{lavish}"), json!({}))
        .await;
    let (report, metadata) = ask(&server.admin(), "cost-analysis", "Which agent spent the most today?").await;
    assert_says(&report, "The most: lavish (revoked), with $5");
    assert_has(
        &metadata["keyCosts"],
        json!([{"id": lavish, "cost": 5}, {"name": "thrifty", "cost": 1}]),
    );
    assert_eq!(
        ask(&server.admin(), "cost-analysis", "What did thrifty spend?").await.1["totalCost"],
        1.0
    );
}

#[tokio::test]
async fn a_caller_learns_nothing_of_another_key() {
    let world = world().await.env("WAYPOST_DAILY_BUDGET_USD", 1000);
    let server = world.start().await;
    let (mine, _) = issue(&server, "thrifty").await;
    let (_, other) = issue(&server, "lavish").await;
    spent(&world, 0, &other, "a/one", 777).await;
    for skill in ["cost-analysis", "quota-management"] {
        let by_key = ask(&mine, skill, "Show the spend of all keys").await;
        let by_id = mine.skill(skill, json!({"key": other})).await;
        let said = json!([by_key.0, by_key.1, by_id]).to_string().replace(&other, "");
        assert!(
            ["lavish", "$777", "777.0", "$223", "223.0"]
                .iter()
                .all(|secret| !said.contains(secret)),
            "{said}"
        );
        let real = json!(ask(&mine, skill, "What has lavish spent?").await).to_string();
        let made_up = json!(ask(&mine, skill, "What has nobbly spent?").await).to_string();
        assert_eq!(real.replace("lavish", "nobbly"), made_up);
    }
}

#[tokio::test]
async fn a_prompt_is_priced_at_the_size_that_was_named() {
    let world = world().await;
    let question = "What would 10 requests of 100k tokens in and 1k out cost on Claude?";
    let (_, metadata) = ask(&*world.start().await, "cost-analysis", question).await;
    assert_eq!(
        metadata["estimates"],
        json!([{"provider": "anthropic", "model": "claude-mini", "cost": 1.05}])
    );
}

#[tokio::test]
async fn discovery_filters_on_the_size_or_the_price_that_was_named() {
    let world = world().await;
    let server = world.start().await;
    for (question, ids) in [
        (
            "My configured providers with at least 2,000,000 tokens of context",
            json!(["a", "b"]),
        ),
        ("configured models with 2.5M context", json!([])),
        ("Find configured models under $2 per 1M tokens", json!(["anthropic"])),
        (
            "The cheapest configured models at $2 per million or less",
            json!(["anthropic", "a"]),
        ),
    ] {
        let (_, metadata) = ask(&server, "provider-discovery", question).await;
        assert_eq!(column(&metadata["candidates"], "id"), ids, "{question}");
    }
}

#[tokio::test]
async fn discovery_recommends_nothing_for_what_it_cannot_tell() {
    let world = world().await;
    let server = world.start().await;
    for (question, words) in [
        ("Is Cohere available?", "Neither configured nor in the catalog: cohere"),
        ("Which providers support embeddings?", "only chat models"),
        ("Which providers are in Iceland?", "Not understood: \"Iceland\""),
    ] {
        let (report, metadata) = ask(&server, "provider-discovery", question).await;
        assert_says(&report, words);
        assert_has(&metadata, json!({"recommendedProvider": null, "totalCandidates": 0}));
    }
}

#[tokio::test]
async fn discovery_recommends_only_what_the_callers_key_may_use() {
    let world = world().await;
    let server = world.start().await;
    let (limited, _) = server.issue(json!({"combos": ["b/two"]})).await;
    assert_eq!(
        limited.skill("provider-discovery", json!({"configured": true})).await["recommendedProvider"],
        "b"
    );
}
