//! The four provider wires. `tests/sdks` has the providers' own SDKs read the same golden streams.

use crate::support::agent::Reply;
use crate::support::wires::{self, Tokens, WIRES, Wire};
use crate::support::world::PROVIDER_KEY;
use crate::support::*;

const TOKENS: Tokens = Tokens {
    prompt: 3000,
    cached: 2800,
    completion: 50,
    reasoning: 20,
};

fn whole(wire: Wire) -> Vec<u8> {
    [
        wires::opening(wire, TOKENS),
        wires::content(wire, "Héllo, "),
        wires::content(wire, "wörld 😀\n"),
        wires::ending(wire, TOKENS),
    ]
    .concat()
}

fn failing(wire: Wire) -> Vec<u8> {
    [
        wires::opening(wire, TOKENS),
        wires::content(wire, "Héllo, "),
        wires::error(wire, "Overloaded"),
    ]
    .concat()
}

/// What a caller gets when `model`'s provider sends `script`.
async fn read(world: &World, server: &Client, model: &str, script: Script) -> Reply {
    world.provider.script("m", script);
    server.greet(model).await
}

#[track_caller]
fn assert_is_the_whole_answer(reply: &Reply) {
    assert_eq!(
        (&*reply.state, &*reply.text),
        ("completed", "Héllo, wörld 😀\n"),
        "{reply:?}"
    );
    let usage = json!({"prompt_tokens": 3000, "cached_tokens": 2800, "completion_tokens": 50});
    let cost = json!({"actual": 0.0022, "basis": "reported"});
    assert_has(
        &reply.metadata,
        json!({"finish_reason": "stop", "usage": usage, "cost_envelope": cost}),
    );
}

#[tokio::test]
async fn the_golden_streams_are_read_rightly() {
    let world = on_every_wire().await;
    let server = world.start().await;
    for (wire, name) in WIRES {
        insta::assert_binary_snapshot!(format!("{name}_whole.bin").as_str(), whole(wire));
        insta::assert_binary_snapshot!(format!("{name}_failing.bin").as_str(), failing(wire));
        let model = format!("{name}-wire/m");
        assert_is_the_whole_answer(&read(&world, &server, &model, Script::raw(&[whole(wire)])).await);

        let reply = read(&world, &server, &model, Script::raw(&[failing(wire)])).await;
        assert_eq!((&*reply.state, &*reply.text), ("failed", "Héllo, "), "{name}");
        assert!(reply.status.contains("error in the stream: Overloaded"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_byte_order_mark_and_any_line_ending_change_nothing() {
    let world = on_every_wire().await;
    let server = world.start().await;
    let plain = String::from_utf8(whole(Wire::Anthropic)).unwrap();
    for ending in ["\r\n", "\r"] {
        let saved = format!("\u{feff}{}", plain.replace('\n', ending));
        let script = Script::raw_byte_by_byte(saved.as_bytes());
        assert_is_the_whole_answer(&read(&world, &server, "anthropic-wire/m", script).await);
    }
}

#[tokio::test]
async fn xai_counts_reasoning_apart() {
    let config = "[providers.xai]\nbase_url = \"{url}\"\napi_key_env = \"A_KEY\"\nmodels.m.context = 9000";
    let world = World::new().await.config(config);
    let server = world.start().await;
    // A total would decide it for any provider.
    let without_total = String::from_utf8(whole(Wire::OpenAi))
        .unwrap()
        .replace("total_tokens", "unread");
    let reply = read(&world, &server, "xai/m", Script::raw(&[without_total.into()])).await;
    assert_eq!(reply.metadata["usage"]["completion_tokens"], 70, "{reply:?}");
}

async fn on_every_wire() -> World {
    let provider = |(_, name)| {
        let model =
            "models.m = { vision = true, json_mode = true, price = { input = 2, cache_read = 0.5, output = 8 } }";
        format!(
            "[providers.{name}-wire]\nwire = \"{name}\"\nbase_url = \"{{url}}/v1/\"\napi_key_env = \"A_KEY\"\n{model}\n"
        )
    };
    World::new().await.config(&WIRES.map(provider).concat())
}

#[tokio::test]
async fn each_wire_carries_a_whole_conversation() {
    let world = on_every_wire().await;
    let server = world.start().await;
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAEC"}});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "One"},
        {"role": "assistant", "content": "Two"},
        {"role": "user", "content": "Three"},
        {"role": "user", "content": [{"type": "text", "text": "Four"}, image]},
    ]);
    for (_, name) in WIRES {
        let metadata =
            json!({"model": format!("{name}-wire/m"), "json_mode": true, "temperature": 0.5, "max_tokens": 99});
        server
            .result("message/send", json!({"messages": messages, "metadata": metadata}))
            .await;
        let call = world.provider.last_call();
        let with_key: Vec<_> = call
            .headers
            .iter()
            .filter(|(_, value)| value.to_str().unwrap().ends_with(PROVIDER_KEY))
            .map(|(name, _)| name.as_str())
            .collect();
        let request = format!("{:#}", json!({"uri": call.uri, "key in": with_key, "body": call.body}));
        insta::assert_snapshot!(format!("{name}_request"), request);
    }
}

#[tokio::test]
async fn cached_tokens_cost_the_same_on_every_wire_streamed_or_not() {
    let world = on_every_wire().await;
    world.provider.script("m", Script::says("Hi").counting(3000, 2800, 50));
    let server = world.start().await;
    for (_, name) in WIRES {
        let metadata = json!({"model": format!("{name}-wire/m")});
        let expected = json!({"metadata": {"cost_envelope": {"actual": 0.0022, "basis": "reported"}, "usage": {"prompt_tokens": 3000, "cached_tokens": 2800}}});
        assert_has(&server.send(metadata.clone()).await, expected.clone());
        assert_has(&server.stream(chat("Hi", metadata)).await.1.rest().await.1, expected);
        assert!(!world.provider.last_call().body.to_string().contains("temperature"));
    }
}
