//! Requests with random damage get an answer, never a panic.

use crate::on_both_stores;
use crate::support::client::{envelope, message};
use crate::support::*;

on_both_stores!(damaged_requests_are_answered);

fn odd_value(random: &mut fastrand::Rng) -> Value {
    let odd = json!([null, true, 0, -1, 1e308, 0.5, u64::MAX, i64::MIN, "", " ", "#", "\u{0}", "../😀\u{2028}", "auto", "data:;base64,=", [], {}, [[]], [null], {"": {}}]);
    match random.usize(..22) {
        20 => "é".repeat(random.usize(..3000)).into(),
        21 => json!([{"text": "x", "data": {}, "raw": "?"}]),
        n => odd[n].clone(),
    }
}

fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(children).filter(|_| random.u8(..8) > 0) {
        Some(child) => damage(child, random),
        None => *value = odd_value(random),
    }
}

fn sound_requests(id: &Value) -> Vec<(&'static str, Value)> {
    let options = json!({"model": "one", "budget": 1, "max_tokens": 9, "temperature": 1, "vision": true, "dry_run": false, "prompt_length": 5});
    let parts = json!([{"type": "text", "text": "Hi"}, {"image_url": {"url": "data:image/png;base64,AAEC"}}]);
    let mut standard = message("Hi");
    standard["message"]["contextId"] = "c".into();
    standard["message"]["parts"] =
        json!([{"text": "Hi"}, {"raw": "AAEC", "mediaType": "image/png", "filename": "f"}, {"data": {"a": 1}}]);
    standard["configuration"] = json!({"historyLength": 1, "returnImmediately": false});
    let list = json!({"contextId": "c", "status": 3, "pageSize": 1, "pageToken": "", "statusTimestampAfter": "2026-01-01T00:00:00Z", "includeArtifacts": true});
    let calls = [
        (
            "message/send",
            json!({"skill": "smart-routing", "messages": [{"role": "user", "content": parts}], "metadata": options}),
        ),
        ("message/stream", chat("Hi", options.clone())),
        ("tasks/send", json!({"skillId": "smart-routing", "input": options})),
        (
            "tasks/send",
            json!({"skillId": "cost-analysis", "input": {"range": "7d", "prompt_length": 9, "max_tokens": 9, "model": "one"}}),
        ),
        (
            "tasks/send",
            json!({"skillId": "quota-management", "input": {"provider": "a", "account": "a", "prompt": "free"}}),
        ),
        ("tasks/cancel", json!({"taskId": id})),
        ("SendMessage", standard.clone()),
        ("message/stream", standard),
        ("GetTask", json!({"id": id, "historyLength": 1})),
        ("ListTasks", list),
        ("GetTaskPushNotificationConfig", json!({"taskId": id, "id": "x"})),
        ("DeleteTaskPushNotificationConfig", json!({"taskId": id, "id": "x"})),
    ];
    let key =
        json!({"name": "n", "budget": {"usd": 1, "period": "day"}, "rpm": 1, "combos": ["both"], "conductor": true});
    calls.into_iter().map(|(method, params)| ("/a2a", envelope(method, params))).chain([("/api/keys", key)]).collect()
}

async fn damaged_requests_are_answered(backend: Backend) {
    let world = World::on(backend).await;
    let server = world.start().await;
    let (requests, mut random) =
        (sound_requests(&server.admin().send(json!({})).await["task"]["id"]), fastrand::Rng::with_seed(seed()));
    for _ in 0..fuzz_cases(500) {
        let (path, mut body) = random.choice(&requests).unwrap().clone();
        (0..random.u8(1..3)).for_each(|_| damage(&mut body, &mut random));
        let answer = server.admin().post(path, body.clone()).await;
        let said = answer.body.to_string();
        assert!(
            answer.status < 500 && !said.contains("nternal error") && !said.contains("unreachable"),
            "{body}\n{answer:?}"
        );
    }
    assert!(!world.logs().contains("panicked"));
}
