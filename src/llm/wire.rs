//! The APIs in which a provider can be called. Each is implemented by a folder of `providers/wires`.

use serde::Deserialize;

/// A config and the catalog name it in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Wire {
    OpenAi,
    Responses,
    Anthropic,
    Gemini,
    Bedrock,
}

impl Wire {
    /// OpenAI's two APIs are served at one address, so a provider of either can be called with the other.
    pub(crate) fn is_openai(self) -> bool {
        matches!(self, Self::OpenAi | Self::Responses)
    }

    pub(crate) fn has_embeddings(self) -> bool {
        self.is_openai() || matches!(self, Self::Gemini | Self::Bedrock)
    }
}
