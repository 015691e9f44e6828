//! The scripted provider's streams with reasoning and tool calls. `tests/sdks` has the providers' own SDKs read them.

use crate::support::rules::Signer;
use crate::support::wires::{Tokens, WIRES, Wire};
use crate::support::writer::Writer;
use crate::support::*;

fn stream(wire: Wire, steps: &[Step]) -> Vec<u8> {
    let tokens = Tokens {
        prompt: 3000,
        cached: 2800,
        completion: 50,
        reasoning: 20,
    };
    let mut writer = Writer::new(wire, "m", Signer("golden".into()), 0, tokens);
    let mut bytes = writer.opening();
    for step in steps {
        bytes.extend(writer.write(step));
    }
    bytes
}

#[test]
fn the_stream_with_tool_calls_is_the_one_that_the_sdks_read() {
    let steps = [
        Step::Ping,
        Step::Think("I need the wéather."),
        Step::RedactedThought,
        Step::text("Let me look."),
        Step::call("weather", json!({"city": "Tromsø \"N\"", "days": [1, 2]})),
        Step::call("clock", json!({})),
        Step::Finish,
    ];
    for (wire, name) in WIRES {
        insta::assert_binary_snapshot!(format!("{name}_calls.bin").as_str(), stream(wire, &steps));
    }
}

#[test]
fn the_stream_cut_by_its_cap_is_the_one_that_the_sdks_read() {
    for ((wire, name), reason) in WIRES
        .into_iter()
        .zip(["length", "max_tokens", "MAX_TOKENS", "max_tokens"])
    {
        let steps = [Step::Think("Briefly."), Step::text("Half"), Step::FinishWith(reason)];
        insta::assert_binary_snapshot!(format!("{name}_cut.bin").as_str(), stream(wire, &steps));
    }
}
