//! What the tools take and give.

use super::*;

#[tokio::test]
async fn an_answer_comes_as_text_and_as_data_with_its_cost() {
    let world = World::new().await;
    world.provider.script("one", Script::says("Hello"));
    let server = world.start().await;
    let arguments = json!({"prompt": "Hi", "model": "a/one", "system": "Be brief", "max_tokens": 7, "seed": null});
    let result = call(&server, "smart-routing", arguments).await;
    let structured = json!({"state": "completed", "text": "Hello", "metadata": {"cost_envelope": {"actual": 0.00006}}});
    let content = json!([{"type": "text", "text": "Hello"}]);
    assert_has(
        &result,
        json!({"isError": false, "content": content, "structuredContent": structured}),
    );
    assert_has(
        &world.provider.last_call().body["messages"],
        json!([{"content": "Be brief"}, {"content": "Hi"}]),
    );
}

#[tokio::test]
async fn the_task_belongs_to_its_caller() {
    let world = World::new().await;
    let server = world.start().await;
    let result = call(&server, "smart-routing", greeting()).await;
    let id = text(&result["structuredContent"]["task_id"]);
    assert_eq!(server.task(id).await["state"], "completed");
    let (other, _) = server.issue(json!({})).await;
    assert_eq!(other.rpc("tasks/get", json!({"taskId": id})).await.status, 404);
}

/// A value that the schema of an argument allows.
fn sample(name: &str, schema: &Value) -> Vec<Value> {
    let given = json!({
        "prompt": "", "model": "a/one", "combo": "both", "provider": "a", "range": "7d", "from": "2026-01-01",
        "to": "2026-01-02", "account": "a", "response_format": {"type": "text"},
    });
    match (text(&schema["type"]), given.get(name)) {
        ("array", _) => sample(name, &schema["items"])
            .into_iter()
            .map(|item| json!([item]))
            .collect(),
        _ if schema["enum"].is_array() => items(&schema["enum"]).to_vec(),
        (_, Some(value)) => vec![value.clone()],
        ("boolean", _) => vec![json!(true)],
        ("string", _) => vec![json!("x")],
        _ => vec![json!(1)],
    }
}

#[tokio::test]
async fn each_skill_takes_every_argument_that_it_lists() {
    let world = World::new().await;
    let server = world.start().await;
    let listed = ask(&server, MODERN, "tools/list", json!({})).await;
    assert_eq!(items(&listed["result"]["tools"]).len(), 6);
    for tool in items(&listed["result"]["tools"]) {
        let is_routing = tool["name"] == "smart-routing";
        assert_eq!(tool["annotations"]["readOnlyHint"] == true, !is_routing);
        for (name, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            for value in sample(name, schema) {
                let mut arguments = if is_routing {
                    json!({"prompt": "Hi", "dry_run": true})
                } else {
                    json!({})
                };
                arguments[name] = value;
                let result = call(&server, text(&tool["name"]), arguments.clone()).await;
                let metadata = &result["structuredContent"]["metadata"];
                let is_understood = metadata["query"]["not_understood"].as_array().is_none_or(Vec::is_empty);
                assert!(
                    result["isError"] == false && is_understood,
                    "{} {arguments}: {result}",
                    tool["name"]
                );
            }
        }
    }
}

#[tokio::test]
async fn a_report_takes_an_account_and_a_strict_price_limit() {
    let world = World::new().await;
    let server = world.start().await;
    let arguments = json!({"account": ["a"], "max_input_price": 5, "exclusive": true, "measure": "input_price"});
    let result = call(&server, "provider-discovery", arguments).await;
    assert_has(
        &result["structuredContent"]["metadata"]["query"],
        json!({"providers": ["a"], "exclusive": true, "measure": "input_price"}),
    );
}

#[tokio::test]
async fn bad_arguments_are_told_to_the_model_and_cost_nothing() {
    let world = World::new().await;
    let server = world.start().await;
    let cases = [
        (
            "smart-routing",
            json!({"prompt": "Hi", "budgett": 1}),
            "no argument `budgett`. It takes: prompt, ",
        ),
        ("smart-routing", json!({"prompt": 5}), "prompt: invalid type"),
        (
            "smart-routing",
            json!({"prompt": "Hi", "temperature": 9}),
            "temperature",
        ),
        ("smart-routing", json!({"prompt": "Hi", "combo": "bothh"}), "both"),
        ("smart-routing", json!({}), "prompt is empty"),
        ("cost-analysis", json!({"range": "never"}), "range"),
        (
            "smart-routing",
            json!({"prompt": "Hi", "max_budget_usd": 1}),
            "no argument `max_budget_usd`",
        ),
        (
            "smart-routing",
            json!({"prompt": "Hi", "dryRun": true}),
            "no argument `dryRun`",
        ),
    ];
    for (name, arguments, cause) in cases {
        let result = call(&server, name, arguments).await;
        assert_eq!(result["isError"], true, "{result}");
        assert_says(&result["content"][0]["text"], cause);
    }
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn an_unknown_tool_is_an_error_with_a_hint() {
    let world = World::new().await;
    let server = world.start().await;
    let answer = ask(&server, OLDER, "tools/call", json!({"name": "smart_routing"})).await;
    assert_eq!(answer.error(), (200, -32602));
    assert_says(&answer["error"]["message"], "smart-routing");
}

#[tokio::test]
async fn a_cut_answer_is_an_error_that_keeps_its_text() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::of([Step::text("Half"), Step::Pause(200), Step::Reset]));
    let result = call(&*world.start().await, "smart-routing", greeting()).await;
    assert_has(
        &result,
        json!({"isError": true, "content": [{"text": "Half"}, {"type": "text"}]}),
    );
    assert_eq!(result["content"][1]["text"], result["structuredContent"]["notes"][0]);
}

#[tokio::test]
async fn an_answer_that_reached_its_cap_says_so() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::of([Step::text("Half"), Step::FinishWith("length")]));
    let result = call(&*world.start().await, "smart-routing", greeting()).await;
    let notice = &result["structuredContent"]["metadata"]["notice"];
    assert_has(
        &result,
        json!({"isError": false, "content": [{"text": "Half"}, {"text": text(notice)}]}),
    );
}

#[tokio::test]
async fn an_answer_in_a_schema_is_given_once_as_text_and_once_as_data() {
    let world = World::new().await;
    world.provider.script("one", Script::says(r#"{"n": 1}"#));
    let arguments = json!({"prompt": "Give JSON", "model": "a/one", "response_format": {"type": "json_object"}});
    let result = call(&*world.start().await, "smart-routing", arguments).await;
    assert_has(
        &result,
        json!({"content": [{"text": r#"{"n": 1}"#}], "structuredContent": {"data": [{"n": 1}]}}),
    );
}

#[tokio::test]
async fn a_keys_budget_and_combos_hold() {
    let world = World::new().await;
    let server = world.start().await;
    for limits in [
        json!({"budget": {"usd": 0.000001, "period": "day"}}),
        json!({"combos": ["b/two"]}),
    ] {
        let (client, _) = server.issue(limits).await;
        let result = call(&client, "smart-routing", json!({"prompt": "Hi", "model": "a/one"})).await;
        assert_has(
            &result,
            json!({"isError": true, "structuredContent": {"state": "rejected"}}),
        );
    }
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn a_call_over_the_rate_gets_429() {
    let world = World::new().await;
    let server = world.start().await;
    let (client, _) = server.issue(json!({"rpm": 1})).await;
    // Of three calls, two fall in the same minute.
    let mut refusals = Vec::new();
    for _ in 0..3 {
        let answer = ask(&client, OLDER, "tools/call", greeting_call()).await;
        refusals.extend((answer.status != 200).then_some(answer));
    }
    assert_eq!(refusals[0].status, 429);
    assert!(refusals[0].headers.contains_key("retry-after"));
    assert_eq!(world.provider.calls().len(), 3 - refusals.len());
}

#[tokio::test]
async fn only_its_caller_can_answer_a_skills_question() {
    let world = World::new().await.example("word_count");
    let first = world.start().await;
    let second = world.start().await;
    let paused = call(&first, "word-count", json!({})).await;
    let id = text(&paused["structuredContent"]["task_id"]);
    assert_has(
        &paused,
        json!({"isError": false, "content": [{"text": "Which text shall I count?"}, {}]}),
    );
    assert_says(&paused["content"][1]["text"], &format!("`resume_task` set to {id}"));

    let answer = json!({"prompt": "one two", "resume_task": id});
    let (other, _) = second.issue(json!({})).await;
    let refused = call(&other, "word-count", answer.clone()).await;
    assert_has(
        &refused,
        json!({"isError": true, "content": [{"text": "Task not found"}]}),
    );
    let done = call(&second, "word-count", answer).await;
    assert_has(
        &done["structuredContent"],
        json!({"task_id": id, "text": "2 words", "metadata": {"words": 2}}),
    );
}

#[tokio::test]
async fn arguments_that_a_client_adds_are_named_and_the_call_runs() {
    let world = World::new().await;
    let server = world.start().await;
    let added = json!({"toolCallId": "c1", "sessionId": "s1", "action": "sendMessage", "chatInput": "Hi", "tool": "x"});
    for (name, mut arguments) in [
        ("smart-routing", json!({"prompt": "Hi", "combo": "both"})),
        ("health-report", json!({})),
    ] {
        arguments
            .as_object_mut()
            .unwrap()
            .extend(added.as_object().unwrap().clone());
        let result = call(&server, name, arguments).await;
        assert_eq!(result["isError"], false, "{result}");
        assert_says(
            &items(&result["content"]).last().unwrap()["text"],
            "toolCallId, sessionId",
        );
    }
    assert_eq!(world.provider.called(), ["one"]);
}
