//! The APIs in which a provider can be called.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Wire {
    OpenAi,
    Anthropic,
    Gemini,
    Bedrock,
}
