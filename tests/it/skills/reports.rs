//! The skills that report and advise.

use crate::on_both_stores;
use crate::support::*;

on_both_stores!(another_instance_reports_exactly_what_happened);

async fn said(client: &Client, skill: &str, phrase: &str) -> Value {
    client
        .result(
            "message/send",
            json!({"skill": skill, "messages": [{"content": phrase}]}),
        )
        .await
}

async fn another_instance_reports_exactly_what_happened(backend: Backend) {
    let more = "models.gratis.free = true\n[combos.free]\ntargets = [\"zed/gratis\"]";
    let world = World::on(backend).await.with_provider("zed", more);
    let limits = |script: Script, left| {
        script
            .header("x-ratelimit-limit-tokens", 1000)
            .header("x-ratelimit-remaining-tokens", left)
            .header("x-ratelimit-reset-tokens", "6m0s")
    };
    world
        .provider
        .script("one", limits(Script::says("Hi").counting(1000, 0, 100), 100));
    world
        .provider
        .script("two", limits(Script::says("Hi").counting(2000, 0, 200), 900));
    world
        .provider
        .script("gratis", Script::refuses(402, "a private detail"));
    let first = world.start().await;
    let (mine, _) = first.issue(json!({"budget": {"usd": 1, "period": "total"}})).await;
    for model in ["one", "one", "two", "gratis"] {
        mine.try_send(json!({"model": model})).await;
    }
    first.send(json!({"model": "two"})).await;

    let server = world.start().await;
    let mine = server.with_key(&mine.key.unwrap());
    let health = server.skill("health-report", json!({})).await;
    let degraded = json!([{"provider": "zed", "state": "LOCKED", "failures": 0, "lastFailure": "out of money"}]);
    let summary = json!({"total": 3, "healthy": 2, "degradedCount": 1});
    let telemetry = json!({"count": 5, "errorRate": 0.2});
    assert_has(
        &health,
        json!({"status": "degraded", "providerSummary": summary, "degradedProviders": degraded, "activeRateLimits": [], "lockoutCount": 1, "telemetry": telemetry}),
    );
    assert!(health["telemetry"]["p50"].as_u64().unwrap() <= health["telemetry"]["p99"].as_u64().unwrap());

    let quotas = json!([{"provider": "a", "limit": 1000, "remaining": 100}, {"provider": "b", "remaining": 900}, {"provider": "zed", "limit": null, "remaining": null, "resetAt": null}]);
    let budget = json!({"usd": 1, "spent": 0.0146, "remaining": 0.9854});
    assert_has(
        &mine.skill("quota-management", json!({})).await,
        json!({"queryType": "summary", "providerCount": 3, "warnings": 1, "quotas": quotas, "budget": budget}),
    );
    assert_has(
        &said(&server, "quota-management", "Who has the most quota?").await["metadata"],
        json!({"queryType": "ranking", "providers": ["b", "a", "zed"], "budget": null}),
    );
    assert_has(
        &said(&server, "quota-management", "Anything free?").await["metadata"],
        json!({"queryType": "free_suggestion", "freeCombos": 1}),
    );
    assert_eq!(
        said(&server, "quota-management", "ZEDの残りは？").await["metadata"]["providers"],
        json!(["zed"])
    );

    let models = json!([{"id": "b/two", "requests": 1, "cost": 0.009, "tokens": 2200}, {"id": "a/one", "requests": 2, "cost": 0.0056, "tokens": 2200}]);
    let expected = json!({"range": "7d", "totalCost": 0.0146, "totalRequests": 3, "modelCosts": models, "providerCosts": [{"id": "b"}, {"id": "a"}]});
    assert_has(
        &said(&mine, "cost-analysis", "What did I spend this week?").await["metadata"],
        expected,
    );
    assert_has(
        &server.skill("cost-analysis", json!({"range": "1d"})).await,
        json!({"totalCost": 0.009, "totalRequests": 1}),
    );
    assert_has(
        &server.admin().skill("cost-analysis", json!({})).await,
        json!({"totalCost": 0.0236, "totalRequests": 4}),
    );
    assert_eq!(
        column(&server.get("/api/usage").await["rows"], "key"),
        json!(["default"])
    );

    let candidates = json!([{"id": "a", "active": true, "health": "healthy", "auth": {"kind": "key", "set": true}}, {"id": "b", "freeTier": null}, {"id": "zed", "health": "locked out", "freeTier": true}]);
    assert_has(
        &server.skill("provider-discovery", json!({"configured": true})).await,
        json!({"totalCandidates": 3, "recommendedProvider": "a", "candidates": candidates}),
    );
}

/// A provider's line in the catalog that is built into the binary.
fn catalog_entry(id: &str) -> Value {
    let id = if id == "bedrock" { "amazon-bedrock" } else { id };
    let start = format!("{{\"id\":\"{id}\",");
    let line = include_str!("../../../catalog/providers.jsonl")
        .lines()
        .find(|line| line.starts_with(&start));
    serde_json::from_str(line.expect(id)).unwrap()
}

#[tokio::test]
async fn discovery_returns_only_models_with_all_that_is_asked() {
    let world = World::new().await.config("[providers.groq]\n[providers.bedrock]");
    let server = world.start().await;
    let found = server
        .skill(
            "provider-discovery",
            json!({"vision": true, "tools": true, "min_context": 200_000}),
        )
        .await;
    assert_eq!(
        found,
        said(
            &server,
            "provider-discovery",
            "Who has vision, tools and 200k of context?"
        )
        .await["metadata"]
    );
    assert_has(
        &found["candidates"][0],
        json!({"id": "bedrock", "configured": true, "auth": {"kind": "iam"}}),
    );
    assert!(items(&found["candidates"]).len() > 20);
    for candidate in items(&found["candidates"]) {
        let entry = catalog_entry(text(&candidate["id"]));
        for model in items(&candidate["models"])
            .iter()
            .map(|name| &entry["models"][text(name)])
        {
            assert_has(model, json!({"vision": true, "tools": true}));
            assert!(model["context"].as_u64() >= Some(200_000), "{candidate}");
        }
    }
    assert_says(
        &server
            .rpc(
                "tasks/send",
                json!({"skillId": "provider-discovery", "input": {"min_context": "big"}}),
            )
            .await["error"]["message"],
        "input.min_context",
    );
}

#[tokio::test]
async fn an_estimate_equals_the_hand_calculation() {
    let world = World::new().await;
    let estimates = world
        .start()
        .await
        .skill("cost-analysis", json!({"prompt_length": 4000, "max_tokens": 1000}))
        .await["estimates"]
        .take();
    assert_eq!(
        estimates,
        json!([{"provider": "a", "model": "one", "cost": 0.016}, {"provider": "b", "model": "two", "cost": 0.027}])
    );
}

#[tokio::test]
async fn the_recommended_target_is_the_one_that_a_real_call_uses() {
    let config = "[providers.bedrock]\n[combos.ring]\nstrategy = \"round-robin\"\ntargets = [\"bedrock/global.xai.grok-4.7\", \"bedrock/global.zai.glm-5.3\"]";
    let world = World::new().await.config(config);
    let server = world.start().await;
    for (n, (prompt, combo)) in [
        ("Hello", "auto"),
        ("Prove the lemma", "auto"),
        ("Hi", "auto/fast"),
        ("Hi", "ring"),
        ("Hi", "ring"),
    ]
    .into_iter()
    .enumerate()
    {
        let advice = server
            .skill("smart-routing", json!({"prompt": prompt, "combo": combo}))
            .await;
        assert_eq!(world.provider.calls().len(), n);
        server
            .result("message/send", chat(prompt, json!({"combo": combo})))
            .await;
        assert_eq!(
            advice["recommended_combo"],
            format!("bedrock/{}", world.provider.last_call().model)
        );
    }
}

#[tokio::test]
async fn every_listed_guide_is_served_as_a_skill_file() {
    let world = World::new().await;
    let server = world.start().await;
    let listed = said(&server, "list-capabilities", "What can you do?").await;
    assert_says(
        &listed["artifacts"][0]["content"],
        "| ID | Name | Category | Area | Endpoints/Commands | Raw URL |",
    );
    assert_eq!(
        listed["metadata"]["totalSkills"],
        items(&listed["metadata"]["skills"]).len()
    );
    for guide in items(&listed["metadata"]["skills"]) {
        let file = server
            .nobody()
            .get(text(&guide["rawUrl"]).strip_prefix(&server.url).unwrap())
            .await
            .body;
        assert!(
            text(&file).starts_with(&format!("---\nname: {}\ndescription: \"", text(&guide["id"])))
                && text(&file).contains(&server.url)
        );
    }
    let link = format!("]({}/api/agent-skills/waypost-operation/SKILL.md#access)", server.url);
    assert_says(&server.get("/api/agent-skills/waypost-api/SKILL.md").await.body, &link);
}
