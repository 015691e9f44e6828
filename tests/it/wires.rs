//! The four provider wires. `tests/sdks` has the providers' own SDKs read the same golden streams.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use waypost::providers::{Decoder, FailureKind, Reading, Wire};

use crate::support::wires::{self, Tokens, WIRES};
use crate::support::world::PROVIDER_KEY;
use crate::support::*;

const TOKENS: Tokens = Tokens { prompt: 3000, cached: 2800, completion: 50, reasoning: 20 };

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
    [wires::opening(wire, TOKENS), wires::content(wire, "Héllo, "), wires::error(wire, "Overloaded")].concat()
}

fn read<'a>(wire: Wire, pieces: impl IntoIterator<Item = &'a [u8]>) -> Reading {
    let mut decoder = Decoder::new(wire, None);
    pieces.into_iter().for_each(|piece| decoder.feed(piece));
    decoder.end(None);
    decoder.reading
}

#[test]
fn the_golden_streams_are_read_rightly() {
    for (wire, name) in WIRES {
        insta::assert_binary_snapshot!(format!("{name}_whole.bin").as_str(), whole(wire));
        insta::assert_binary_snapshot!(format!("{name}_failing.bin").as_str(), failing(wire));
        let reading = read(wire, [&*whole(wire)]);
        let usage = reading.usage.unwrap();
        assert_eq!(
            (&*reading.text, reading.finish_reason.as_deref(), reading.failure),
            ("Héllo, wörld 😀\n", Some("stop"), None),
            "{name}"
        );
        assert_eq!(
            (usage.input, usage.cache_read, usage.completion_tokens(), reading.usage_is_final),
            (200, 2800, 50, true),
            "{name}"
        );

        let reading = read(wire, [&*failing(wire)]);
        assert_eq!(
            (&*reading.text, &*reading.failure.unwrap().message),
            ("Héllo, ", "error in the stream: Overloaded"),
            "{name}"
        );
    }
}

#[test]
fn a_stream_cut_anywhere_is_whole_or_has_failed() {
    for (wire, name) in WIRES {
        let bytes = whole(wire);
        for end in 0..bytes.len() {
            let reading = read(wire, [&bytes[..end]]);
            let failed = reading.failure.is_some_and(|failure| failure.kind == FailureKind::Unavailable);
            assert!(
                failed || (reading.text == "Héllo, wörld 😀\n" && reading.finish_reason.is_some()),
                "{name} at {end}"
            );
        }
    }
}

#[test]
fn a_byte_order_mark_and_any_line_ending_change_nothing() {
    let plain = String::from_utf8(whole(Wire::Anthropic)).unwrap();
    for ending in ["\r\n", "\r"] {
        let saved = format!("\u{feff}{}", plain.replace('\n', ending));
        assert_eq!(read(Wire::Anthropic, saved.as_bytes().chunks(1)), read(Wire::Anthropic, [plain.as_bytes()]));
    }
}

#[test]
fn xai_counts_reasoning_apart() {
    let mut decoder = Decoder::new(Wire::OpenAi, Some("xai"));
    // A total would decide it for any provider.
    let without_total = String::from_utf8(whole(Wire::OpenAi)).unwrap().replace("total_tokens", "unread");
    decoder.feed(without_total.as_bytes());
    assert_eq!(decoder.reading.usage.unwrap().completion_tokens(), 70);
}

/// A golden stream with some bytes changed, or any bytes at all.
fn streams() -> impl Strategy<Value = (Wire, Vec<u8>)> {
    let edits = prop::collection::vec(
        (any::<prop::sample::Index>(), prop_oneof![any::<u8>(), prop::sample::select(&b"\r\n:{}\"9-"[..])]),
        0..3,
    );
    (0..4_usize, 0..3, edits, any::<Vec<u8>>()).prop_map(|(wire, kind, edits, noise)| {
        let wire = WIRES[wire].0;
        let mut bytes = [whole(wire), failing(wire), [noise, vec![0]].concat()][kind as usize].clone();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        (wire, bytes)
    })
}

proptest! {
    #![proptest_config(Config { cases: fuzz_cases(3000), rng_seed: RngSeed::Fixed(seed()), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_split_of_any_bytes_reads_the_same((wire, bytes) in streams(), sizes in prop::collection::vec(1..60_usize, 1..9)) {
        let (mut rest, mut sizes) = (bytes.as_slice(), sizes.into_iter().cycle());
        let pieces = std::iter::from_fn(|| rest.split_off(..sizes.next()?.min(rest.len())).filter(|piece| !piece.is_empty()));
        prop_assert_eq!(read(wire, pieces), read(wire, [bytes.as_slice()]));
    }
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
        server.result("message/send", json!({"messages": messages, "metadata": metadata})).await;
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
