//! What providers send, as events. `src/providers/fuzz_tests.rs` damages their bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{assert_survived, damage_or_misspell};
use crate::support::api::APIS;
use crate::support::models::{CLAUDE, GEMINI, MISTRAL_ON_OPENROUTER, RESPONSES_GPT};
use crate::support::provider::Call;
use crate::support::responses_writer::ResponsesWriter;
use crate::support::searches::{events, offer, search_events};
use crate::support::wires::Tokens;
use crate::support::*;

/// A search, or on the Responses wire also a step of a tool loop.
fn sound_events(call: &Call, random: &mut fastrand::Rng) -> Vec<Value> {
    if !call.is_responses() || random.bool() {
        return search_events(call);
    }
    let mut writer = ResponsesWriter::new(call, 0, Tokens::default());
    let mut bytes = writer.opening();
    for step in [
        Step::Think("Hm."),
        Step::text("Hi"),
        Step::call("clock", json!({"zone": "UTC"})),
        Step::Finish,
    ] {
        bytes.extend(writer.write(&step));
    }
    let lines = str::from_utf8(&bytes).unwrap().lines();
    lines
        .filter_map(|line| line.strip_prefix("data: ")?.parse().ok())
        .collect()
}

fn damaged_reply(call: &Call, random: &mut fastrand::Rng) -> Script {
    let mut list = sound_events(call, random);
    let [one, other] = [(); 2].map(|()| random.usize(..list.len()));
    match random.u8(..8) {
        0 => list.swap(one, other),
        1 => list.insert(one, list[other].clone()),
        2 => drop(list.remove(one)),
        _ => damage_or_misspell(&mut list[one], random),
    }
    events(list)
}

#[tokio::test]
async fn a_damaged_reply_is_passed_on_or_blamed_on_its_provider() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let mut random = fastrand::Rng::with_seed(seed());
    let mut answered = 0;
    for _ in 0..fuzz_cases(300) {
        let case = random.u64(..);
        // A retry gets a sound reply, since each further one would wait twice as long.
        let is_retry = Arc::new(AtomicBool::new(false));
        world.author_all(move |call| {
            if is_retry.swap(true, SeqCst) {
                return events(search_events(call));
            }
            damaged_reply(call, &mut fastrand::Rng::with_seed(case))
        });
        let model = random
            .choice([CLAUDE, GEMINI, MISTRAL_ON_OPENROUTER, RESPONSES_GPT])
            .unwrap();
        let api = random.choice(APIS).unwrap();
        let mut options = offer(api);
        options["stream"] = random.bool().into();
        let answer = api.greet(&server, model, options).await;
        assert!(
            [200, 502, 503].contains(&answer.status) && !answer.body.to_string().contains("nternal error"),
            "{model}, case {case}\n{answer:?}"
        );
        answered += usize::from(answer.status == 200);
        // Its circuit breaker would keep the next cases from it.
        let reset = format!("/api/providers/{}/reset", model.split_once('/').unwrap().0);
        assert!(server.admin().post(&reset, json!({})).await.status < 300);
    }
    assert_survived(&world, answered, 150);
}
