//! What callers send.

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::deflate::compress_to_vec_zlib;

use super::{assert_answered, assert_survived, damage, damage_or_misspell, damaged_bytes};
use crate::on_both_stores;
use crate::support::agent::{Agent, Dialect, QUESTION, forecaster, result_of, tools};
use crate::support::api::{APIS, Api};
use crate::support::client::{Answer, envelope, message};
use crate::support::files::{PDF, PNG, gzip, zstd};
use crate::support::models::{ALL_FIVE_WIRES, CLAUDE, ONE_ON_EACH_WIRE};
use crate::support::searches::PAGE;
use crate::support::*;

on_both_stores!(damaged_requests_are_answered);

fn sound_requests(id: &Value) -> Vec<(&'static str, Value)> {
    let options = json!({"model": "one", "budget": 1, "max_tokens": 9, "temperature": 1, "vision": true, "dry_run": false, "prompt_length": 5, "session": "s"});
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
        ("SendStreamingMessage", chat("Hi", options.clone())),
        (
            "SendMessage",
            json!({"skill": "smart-routing", "message": {"role": "ROLE_USER", "content": "Hi", "contextId": "c"}}),
        ),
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
    calls
        .into_iter()
        .map(|(method, params)| ("/a2a", envelope(method, params)))
        .chain([("/api/keys", key)])
        .collect()
}

/// A conversation with every kind of content and option, in OmniRoute's dialect and in A2A 1.0.
fn sound_conversations(model: &str) -> [Value; 2] {
    let mark = json!({"type": "ephemeral", "ttl": "1h"});
    let properties =
        json!({"a": {"type": "array", "items": {"$ref": "#/$defs/b"}, "minItems": 2}, "c": {"enum": ["x", 1]}});
    let definitions = json!({"b": {"anyOf": [{"type": "string", "pattern": "^x"}, {"type": "number", "minimum": 0}]}});
    let schema = json!({"type": "object", "properties": properties, "required": ["a"], "$defs": definitions});
    let options = json!({
        "model": model, "tools": tools(), "tool_choice": {"type": "function", "function": {"name": "clock"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": schema}},
        "reasoning_effort": "low", "stop": ["END"], "top_p": 0.5, "seed": 7, "max_tokens": 2000,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
    });
    let pdf =
        json!({"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0xLjQK", "filename": "a.pdf"}});
    let call = json!({"id": "functions.weather:0", "type": "function", "function": {"name": "weather", "arguments": "{\"city\":\"Oslo\"}"}});
    let thought = json!({"type": "reasoning.text", "text": "Hm.", "signature": "AAEC"});
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgoA"}});
    let messages = json!([
        {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": mark}, pdf]},
        {"role": "assistant", "content": "One moment.", "tool_calls": [call], "reasoning_details": [thought]},
        {"role": "tool", "tool_call_id": call["id"], "content": [{"type": "text", "text": "Rain"}, image]},
    ]);
    let mut standard = message("Hi");
    standard["message"]["parts"] = json!([
        {"text": "Hi"},
        {"data": {"cache_control": mark}},
        {"raw": "JVBERi0xLjQK", "mediaType": "application/pdf", "filename": "a.pdf"},
        {"raw": "YSxiCg==", "mediaType": "text/csv"},
    ]);
    standard["metadata"] = options.clone();
    [
        envelope("message/send", json!({"messages": messages, "metadata": options})),
        envelope("SendMessage", standard),
    ]
}

/// Pauses a task, and gives the request that would make it go on.
async fn sound_results(server: &Client, model: &str) -> Value {
    let paused = Agent::with_tools(Dialect::V1, model).ask(server, QUESTION).await;
    let failed = json!({"id": paused.calls[1]["id"], "content": {"code": 404}, "is_error": true});
    let parts = json!([{"data": {"tool_results": [result_of(&paused.calls[0]), failed]}}]);
    envelope(
        "SendMessage",
        json!({"message": {"messageId": "m", "taskId": paused.id, "role": "ROLE_USER", "parts": parts}}),
    )
}

#[tokio::test]
async fn damaged_conversations_are_refused_or_fitted_to_their_target() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    let mut random = fastrand::Rng::with_seed(seed());
    for _ in 0..fuzz_cases(600) {
        let model = random.choice(ONE_ON_EACH_WIRE).unwrap();
        let mut body = match random.u8(..6) {
            0 => sound_results(&server, model).await,
            _ => random.choice(sound_conversations(model)).unwrap(),
        };
        damage(&mut body["params"], &mut random);
        let answer = server.post("/a2a", body.clone()).await;
        let said = answer.body.to_string();
        // A 502 is a task that failed, as one does whose answer does not fit its schema.
        assert!(
            (answer.status < 500 || answer.status == 502) && !said.contains("nternal error"),
            "{body}\n{answer:?}"
        );
        assert_eq!(world.provider.violations(), [""; 0], "{body}");
    }
    assert!(!world.logs().contains("panicked"));
}

/// A step of a tool loop with every kind of content, for each API under `/v1`.
fn sound_model_calls(model: &str) -> [(&'static str, Value); 5] {
    let mark = json!({"type": "ephemeral"});
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let image = format!("data:image/png;base64,{PNG}");
    let [conversation, _] = sound_conversations(model);
    let mut chat = conversation["params"]["metadata"].clone();
    chat["messages"] = conversation["params"]["messages"].clone();
    chat.as_object_mut().unwrap().shift_remove("system");
    let messages = json!({
        "model": model, "max_tokens": 2000, "stream": true, "thinking": {"type": "enabled", "budget_tokens": 1024},
        "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
        "tools": [{"name": "weather", "input_schema": schema}], "tool_choice": {"type": "auto"},
        "messages": [
            {"role": "user", "content": [
                {"type": "text", "text": "Hi"},
                {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}},
            ]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "wp1.0a1b2c3d.AAEC"},
                {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}},
            ]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "is_error": false, "content": [
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
            ]}]},
        ],
    });
    let responses = json!({
        "model": model, "instructions": "Be brief.", "reasoning": {"effort": "low"}, "stream": true, "metadata": {"tags": "a"},
        "text": {"format": {"type": "json_schema", "name": "n", "schema": schema}},
        "tools": [
            {"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "weather", "parameters": schema}]},
            {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}},
        ],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": image}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}], "encrypted_content": "wp1.0a1b2c3d.AAEC"},
            {"type": "function_call", "call_id": "call_1__at_abcdef", "name": "weather", "namespace": "n", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "call_1__at_abcdef", "output": "Rain"},
        ],
    });
    let embeddings = json!({"model": "none", "input": [[1, 2], [3]], "dimensions": 2, "encoding_format": "base64"});
    [
        ("/v1/chat/completions", chat),
        ("/v1/messages/count_tokens", messages.clone()),
        ("/v1/messages", messages),
        ("/v1/responses", responses),
        ("/v1/embeddings", embeddings),
    ]
}

/// A turn after one in which the vendor ran tools of its own.
fn sound_hosted_calls(model: &str) -> [(&'static str, Value); 3] {
    let place = json!({"type": "approximate", "city": "Brest", "country": "FR"});
    let cited = json!({"url": PAGE, "title": "Tides", "start_index": 0, "end_index": 4});
    let chat = json!({
        "web_search_options": {"search_context_size": "low", "user_location": {"type": "approximate", "approximate": place}},
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "At 6", "annotations": [{"type": "url_citation", "url_citation": cited}]},
            {"role": "user", "content": "Why?"},
        ],
    });
    let messages = json!({
        "tools": [
            {"type": "web_search_20250305", "name": "web_search", "max_uses": 2, "allowed_domains": ["a.example"], "user_location": place},
            {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"},
            {"name": "clock", "input_schema": {"type": "object"}, "defer_loading": true},
        ],
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [
                {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tides"}},
                {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [
                    {"type": "web_search_result", "url": PAGE, "title": "Tides", "encrypted_content": "AAEC"},
                ]},
                {"type": "text", "text": "At 6", "citations": [{"type": "web_search_result_location", "url": PAGE, "encrypted_index": "AAEC"}]},
            ]},
            {"role": "user", "content": "Why?"},
        ],
    });
    let responses = json!({
        "max_tool_calls": 2, "prompt_cache_key": "0123456789abcdef0123",
        "tools": [
            {"type": "web_search", "filters": {"allowed_domains": ["a.example"]}, "user_location": place},
            {"type": "code_interpreter", "container": {"type": "auto"}},
            {"type": "shell", "environment": {"type": "local"}},
        ],
        "input": [
            {"role": "user", "content": "Hi"},
            {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "tides"}},
            {"role": "assistant", "content": [{"type": "output_text", "text": "At 6", "annotations": [cited]}]},
            {"role": "user", "content": "Why?"},
        ],
    });
    [
        (Api::Chat, chat),
        (Api::Messages, messages),
        (Api::Responses, responses),
    ]
    .map(|(api, more)| (api.path(), api.request(model, "Hi", more)))
}

#[tokio::test]
async fn damaged_calls_to_a_model_are_answered_or_refused() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let (budgeted, _) = server
        .issue(json!({"budget": {"usd": 10_000, "period": "total"}}))
        .await;
    let mut random = fastrand::Rng::with_seed(seed());
    let mut answered = 0;
    for _ in 0..fuzz_cases(800) {
        let model = random.choice(ALL_FIVE_WIRES).unwrap();
        let calls = [&sound_model_calls(model)[..], &sound_hosted_calls(model)].concat();
        let (path, mut body) = random.choice(calls).unwrap();
        damage_or_misspell(&mut body, &mut random);
        let caller = if random.bool() { &budgeted } else { &*server };
        let answer = caller.post(path, body.clone()).await;
        assert_answered(&answer, body);
        answered += usize::from(answer.status == 200);
    }
    assert_survived(&world, answered, 50);
}

#[tokio::test]
async fn a_damaged_packed_body_is_read_or_refused() {
    let world = World::new().await;
    let server = world.start().await;
    let mut random = fastrand::Rng::with_seed(seed());
    let mut unreadable = 0;
    for _ in 0..fuzz_cases(300) {
        let (api, prompt) = (random.choice(APIS).unwrap(), format!("{PNG}{QUESTION}"));
        let prompt = String::from_iter((0..random.u8(1..60)).map(|_| &prompt[random.usize(..PNG.len())..]));
        let plain = api.request("a/one", &prompt, json!({})).to_string();
        let (encoding, packed) = if random.bool() {
            ("gzip", gzip(plain.as_bytes()))
        } else {
            ("zstd", zstd(plain.as_bytes()))
        };
        let packed = damaged_bytes(&packed, &mut random);
        let request = server.request("POST", api.path()).header("content-encoding", encoding);
        let answer = Answer::to(request.body(packed.clone())).await;
        assert_answered(&answer, BASE64_STANDARD.encode(packed));
        unreadable += usize::from(answer.body.to_string().contains("cannot be unpacked"));
    }
    assert_survived(&world, unreadable, 100);
}

/// Its page tree and its text are each damaged before they are packed, and then the whole file is.
fn damaged_pdf(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut objects = b"1 0 obj << /Type /Pages /Count 2 /Kids [<< /Type /Page >>] >> endobj\n".to_vec();
    for (dictionary, content) in [
        ("/Type /ObjStm", "<< /Type /Pages /Count 3 >> << /Type /Page >>"),
        ("/Length1 9", r"BT (a \( (b)) Tj <4142> Tj ET"),
    ] {
        objects.extend(format!("2 0 obj << {dictionary} /Filter /FlateDecode >>\nstream\n").bytes());
        objects.extend(compress_to_vec_zlib(&damaged_bytes(content.as_bytes(), random), 6));
        objects.extend(b"\nendstream\nendobj\n");
    }
    [b"%PDF-1.5\n".to_vec(), damaged_bytes(&objects, random)].concat()
}

#[tokio::test]
async fn a_damaged_pdf_is_priced_or_refused() {
    let world = World::of_models(&[CLAUDE]).await;
    let server = world.start().await;
    let mut random = fastrand::Rng::with_seed(seed());
    let mut answered = 0;
    for _ in 0..fuzz_cases(150) {
        let pdf = BASE64_STANDARD.encode(damaged_pdf(&mut random));
        let part = json!({"type": "file", "file": {"file_data": format!("data:application/pdf;base64,{pdf}")}});
        let body = Api::Chat.request(CLAUDE, "", json!({"messages": [{"role": "user", "content": [part]}]}));
        let request = server.request("POST", Api::Chat.path()).header("x-waypost-budget", "1");
        let answer = Answer::to(request.json(&body)).await;
        assert_answered(&answer, pdf);
        answered += usize::from(answer.status == 200);
    }
    assert_survived(&world, answered, 10);
}

async fn damaged_requests_are_answered(backend: Backend) {
    let world = World::on(backend).await;
    let server = world.start().await;
    let (requests, mut random) = (
        sound_requests(&server.admin().send(json!({})).await["task"]["id"]),
        fastrand::Rng::with_seed(seed()),
    );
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
