//! What operators send: changes, queries, and a config to import.

use super::{assert_answered, assert_survived, damage_or_misspell};
use crate::support::api::Api;
use crate::support::client::Answer;
use crate::support::*;

#[tokio::test]
async fn calls_and_reports_go_on_after_a_damaged_change() {
    let world = World::new()
        .await
        .more_config("[providers.anthropic]\nbase_url = '{url}/v1'\napi_key_env = 'A_KEY'");
    let server = world.start().await;
    let admin = server.admin();
    let team = admin.post("/api/teams", json!({"name": "first"})).await["id"].clone();
    let (_, parent) = server.issue(json!({"team": team, "subkeys": true})).await;
    let (caller, subkey) = server.issue(json!({"parent": parent})).await;

    let limits =
        json!({"budget": {"usd": 50, "period": "day"}, "rpm": 9000, "tpm": 9_000_000, "session_budget_usd": 20});
    let mut new_subkey = limits.clone();
    new_subkey["name"] = "n".into();
    let new_team = new_subkey.clone();
    new_subkey["parent"] = parent.clone().into();
    new_subkey["expires_at"] = "2999-01-01T00:00:00Z".into();
    let prices = json!({"anthropic": {"models": {"claude-next": {
        "cost": {"input": 7, "output": 30, "cache_read": 1, "tiers": [{"input": 9, "output": 40, "tier": {"size": 1000}}]},
        "limit": {"context": 200_000, "input": 100_000, "output": 64_000},
        "modalities": {"input": ["text", "image"], "output": ["text"]}, "tool_call": true, "last_updated": "2026-01-01",
    }}}});
    let changes = [
        ("POST", "/api/teams".to_owned(), new_team),
        ("POST", "/api/keys".to_owned(), new_subkey),
        ("POST", "/api/catalog?force=true".to_owned(), prices),
        ("PATCH", format!("/api/teams/{}", text(&team)), limits.clone()),
        ("PATCH", format!("/api/keys/{parent}"), limits.clone()),
        ("PATCH", format!("/api/keys/{subkey}"), limits),
    ];
    let mut random = fastrand::Rng::with_seed(seed());
    let mut answered = 0;
    for _ in 0..fuzz_cases(150) {
        let (method, path, mut body) = random.choice(&changes).unwrap().clone();
        damage_or_misspell(&mut body, &mut random);
        let case = format!("{method} {path} {body}");
        assert_answered(&admin.call(method, &path, body).await, &case);
        let answer = Api::Chat.greet(&caller, "anthropic/claude-next", json!({})).await;
        assert_answered(&answer, &case);
        answered += usize::from(answer.status == 200);
        assert_answered(&admin.get(&format!("/api/keys/{subkey}")).await, &case);
    }
    assert_survived(&world, answered, 1);
}

async fn search(server: &Client, path: &str, query: &Value) -> Answer {
    let mut encoded = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in query.as_object().into_iter().flatten() {
        encoded.append_pair(name, &value.as_str().map_or(value.to_string(), Into::into));
    }
    server.admin().get(&format!("{path}?{}", encoded.finish())).await
}

crate::on_both_stores!(damaged_queries_are_answered);

async fn damaged_queries_are_answered(backend: Backend) {
    let world = World::on(backend).await;
    let server = world.start().await;
    let (mut key, mut session) = (String::new(), Value::Null);
    for name in ["one", "two", "three"] {
        let (caller, id) = server.issue(json!({"subkeys": true})).await;
        (key, session) = (
            id,
            caller.send(json!({"session": name})).await["metadata"]["session"].take(),
        );
    }
    let now = jiff::Timestamp::now();
    let [from, to] = [-1, 1].map(|hours| (now + jiff::SignedDuration::from_hours(hours)).to_string());
    let mut queries = [
        (
            "/api/audit",
            json!({"from": from, "to": to, "action": "key", "limit": 1}),
        ),
        ("/api/audit", json!({"actor": "operator", "target": key})),
        (
            "/api/a2a/tasks/history",
            json!({"from": from, "to": to, "skill": "smart-routing", "state": "completed", "limit": 1, "offset": 1}),
        ),
        ("/api/sessions", json!({"from": from, "to": to, "limit": 1})),
        ("/api/sessions", json!({"id": session, "key": key})),
        ("/api/calls", json!({"from": from, "to": to, "limit": 1})),
        ("/api/calls", json!({"session": session, "key": key, "door": "a2a"})),
        ("/api/keys", json!({"parent": key, "revoked": true})),
        ("/api/subjects", json!({"search": "one", "cursor": 0})),
    ];
    for (path, query) in &mut queries {
        let page = search(&server, path, query).await;
        assert_eq!(page.status, 200, "{path}: {page:?}");
        if page["next"].is_string() {
            query["cursor"] = page["next"].clone();
        }
    }
    let mut random = fastrand::Rng::with_seed(seed());
    let mut answered = 0;
    for _ in 0..fuzz_cases(300) {
        let (path, mut query) = random.choice(&queries).unwrap().clone();
        damage_or_misspell(&mut query, &mut random);
        let answer = search(&server, path, &query).await;
        assert_answered(&answer, format!("{path} {query}"));
        answered += usize::from(answer.status == 200);
    }
    assert_survived(&world, answered, 30);
}

#[tokio::test]
async fn a_damaged_litellm_config_is_imported_or_refused_and_its_keys_stay_out() {
    const SECRET: &str = "sk-written-out";
    let deployment = |name: &str, params: Value| json!({"model_name": name, "litellm_params": params, "model_info": {"max_input_tokens": 9000}});
    let sound = json!({
        "model_list": [
            deployment("chat", json!({"model": "openai/gpt-4.1", "api_key": SECRET, "rpm": 100, "timeout": 30})),
            deployment("chat", json!({"model": "azure/gpt-4.1", "api_base": "https://a.example/", "api_version": "2024-10-21", "api_key": "os.environ/A_KEY", "weight": 2})),
            deployment("claude-*", json!({"model": "bedrock/converse/eu.anthropic.claude-sonnet-5-5", "aws_region_name": "eu-west-1"})),
            deployment("local", json!({"model": "hosted_vllm/Qwen/Qwen3-8B", "api_base": "http://127.0.0.1:1/v1", "input_cost_per_token": 1e-7, "output_cost_per_token": 3e-7, "order": 1})),
            deployment("fast/*", json!({"<<": {"model": "groq/*"}})),
        ],
        "router_settings": {"routing_strategy": "simple-shuffle", "fallbacks": [{"chat": ["local"]}], "model_group_alias": {"gpt-4": "chat"}},
    });
    let world = World::new().await;
    let mut random = fastrand::Rng::with_seed(seed());
    let mut imported = 0;
    for _ in 0..fuzz_cases(40) {
        let mut config = sound.clone();
        (0..random.u8(1..6)).for_each(|_| damage_or_misspell(&mut config, &mut random));
        // JSON is YAML too.
        std::fs::write(world.launcher.folder.join("config.yaml"), config.to_string()).unwrap();
        let output = world
            .launcher
            .command(&["config", "import", "litellm", "config.yaml"])
            .output()
            .unwrap();
        let said = format!("{output:?}");
        assert!(
            matches!(output.status.code(), Some(0 | 1)) && !said.contains(SECRET),
            "{config}\n{said}"
        );
        imported += usize::from(output.status.success());
    }
    assert!(imported >= 10, "only {imported} were imported");
}
