//! OpenAI's Responses API, as a provider's wire.

mod wire;

use crate::support::files::{PDF, PNG};
use crate::support::*;

/// A model that is always called with the Responses API.
const THINKER: &str = "r/thinker";

const CONFIG: &str = r#"
[providers.r]
wire = "responses"
base_url = "{url}/r"
api_key_env = "A_KEY"

[providers.r.models.thinker]
context = 400000
tools = true
vision = true
json_mode = true
reasoning = true
price = { input = 2, cache_read = 0.5, output = 8 }

[providers.openai]
base_url = "{url}/openai"
api_key_env = "A_KEY"
models."gpt-5.4".retires = 2999-01-01
models."gpt-5.6".retires = 2999-01-01
"#;

async fn world() -> World {
    World::new().await.more_config(CONFIG)
}
