//! Input with random damage gets an answer, never a panic.

mod operator;
mod requests;
mod streams;
mod tokens;

use crate::support::client::Answer;
use crate::support::*;

fn odd_value(random: &mut fastrand::Rng) -> Value {
    let odd = json!([null, true, 0, -1, 1e308, 0.5, u64::MAX, i64::MIN, "", " ", "#", "\u{0}", "../😀\u{2028}", "auto", "data:;base64,=", [], {}, [[]], [null], {"": {}}]);
    match random.usize(..22) {
        20 => "é".repeat(random.usize(..3000)).into(),
        21 => json!([{"text": "x", "data": {}, "raw": "?"}]),
        n => odd[n].clone(),
    }
}

fn any_part<'a>(value: &'a mut Value, random: &mut fastrand::Rng) -> &'a mut Value {
    let children = value
        .as_object()
        .map(|fields| fields.len())
        .or(value.as_array().map(Vec::len));
    let Some(place) = random.choice(0..children.unwrap_or(0)).filter(|_| random.u8(..8) > 0) else {
        return value;
    };
    match value {
        Value::Object(fields) => any_part(fields.values_mut().nth(place).unwrap(), random),
        list => any_part(&mut list[place], random),
    }
}

fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    *any_part(value, random) = odd_value(random);
}

/// Not for a value with a URL that waypost would call, since a misspelt one may be someone else's.
fn damage_or_misspell(value: &mut Value, random: &mut fastrand::Rng) {
    match any_part(value, random) {
        Value::String(text) if random.bool() => {
            *text = String::from_utf8_lossy(&damaged_bytes(text.as_bytes(), random)).into();
        }
        part => *part = odd_value(random),
    }
}

fn damaged_bytes(sound: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let (start, rest) = sound.split_at(random.usize(..=sound.len()));
    let (middle, end) = rest.split_at(random.usize(..=rest.len()));
    let after_one = rest.get(1..).unwrap_or_default();
    match random.u8(..6) {
        0 => start.to_vec(),
        1 => [start, end].concat(),
        2 => [start, middle, rest].concat(),
        3 => [start, b"99999999999", rest].concat(),
        _ => [start, &[random.u8(..)], after_one].concat(),
    }
}

#[track_caller]
fn assert_answered(answer: &Answer, input: impl std::fmt::Display) {
    assert!(
        answer.status < 500 && !answer.body.to_string().contains("nternal error"),
        "{input}\n{answer:?}"
    );
}

/// Most damage is refused at once, so a fuzzer must also show that enough of its cases reached what it tests.
#[track_caller]
fn assert_survived(world: &World, reached: usize, at_least: usize) {
    let logs = world.logs();
    assert_eq!(logs.lines().find(|line| line.contains("panicked")), None);
    assert!(reached >= at_least, "only {reached} cases got that far");
}
