//! The learned difficulty, the dial, the cascade and the saving.

mod cascade;
mod dial;
mod saving;

use crate::support::*;

const EASY: &str = "Good morning, how are you?";
const HARD: &str = "Prove that every compact metric space is separable.";

/// A scripted answer has 10 tokens in and 5 out, so it costs $0.00002 at `tiny`, and 2, 10 and 100 times that above.
const CONFIG: &str = r#"
[providers.p]
wire = "openai"
base_url = "{url}/v1"
models.tiny = { tier = "small", tools = true, json_mode = true, price = { input = 1, output = 2 } }
models.mini = { tier = "small", tools = true, json_mode = true, price = { input = 2, output = 4 } }
models.mid = { tier = "medium", tools = true, json_mode = true, price = { input = 10, output = 20 } }
models.big = { tier = "large", tools = true, json_mode = true, price = { input = 100, output = 200 } }

[combos]
pair = { strategy = "auto", targets = ["p/tiny", "p/big"] }
smalls = { strategy = "auto", targets = ["p/tiny", "p/mini"] }
best = { quality = 1, targets = ["p/tiny", "p/mid", "p/big"] }
frugal = { strategy = "auto", strong_share = 0, targets = ["p/tiny", "p/big"] }
listed = { targets = ["p/mid", "p/big"] }
climb = { strategy = "cascade", targets = ["p/big", "p/tiny"] }
vote = { strategy = "cascade", targets = ["p/tiny", "p/mini", "p/big"] }
"#;

async fn world() -> World {
    World::new().await.config(CONFIG)
}
