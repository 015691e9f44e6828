//! A provider with the models of it that match.

use serde::Serialize;

use crate::catalog::Model;
use crate::llm::Wire;
use crate::skills::question::{Capability, per_million};
use crate::skills::text::{grouped, or_unknown};

/// Keeps the result small; `modelCount` counts all.
const MAX_MODELS: usize = 10;
const MODELS_IN_A_ROW: usize = 3;
const LISTED: [Capability; 4] = [
    Capability::Chat,
    Capability::Vision,
    Capability::Tools,
    Capability::JsonMode,
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Candidate {
    pub id: String,
    name: String,
    capabilities: Vec<Capability>,
    pub configured: bool,
    pub active: bool,
    pub health: &'static str,
    pub model_count: usize,
    models: Vec<String>,
    free_tier: Option<bool>,
    auth: Auth,
    /// The first of its models that the router would call for this caller now.
    #[serde(skip)]
    pub ready_target: Option<String>,
    /// The first of its models.
    #[serde(skip)]
    pub first: Model,
}

#[derive(Serialize)]
pub(crate) struct Auth {
    kind: &'static str,
    set: bool,
    env: Vec<String>,
}

impl Candidate {
    /// A provider that is not configured; `None` if it has no model to show.
    pub(crate) fn new(id: &str, name: &str, models: &[(&String, &Model)], auth: Auth) -> Option<Self> {
        let (_, first) = models.first()?;
        let is_offered = |capability: &Capability| models.iter().any(|(_, model)| capability.is_in(model));
        Some(Self {
            id: id.into(),
            name: name.into(),
            capabilities: LISTED.into_iter().filter(is_offered).collect(),
            configured: false,
            active: false,
            health: "not configured",
            model_count: models.len(),
            models: models
                .iter()
                .take(MAX_MODELS)
                .map(|(name, _)| (*name).clone())
                .collect(),
            free_tier: models.iter().any(|(_, model)| model.is_free()).then_some(true),
            auth,
            ready_target: None,
            first: (*first).clone(),
        })
    }

    /// The sizes and the price are those of the first model that is named.
    pub(crate) fn cells(&self) -> [String; 7] {
        [
            self.id.clone(),
            self.health.into(),
            self.model_count.to_string(),
            self.models[..self.models.len().min(MODELS_IN_A_ROW)].join(", "),
            or_unknown(self.first.context.map(grouped)),
            or_unknown(self.first.max_output.map(grouped)),
            or_unknown(per_million(&self.first).map(|(input, output)| format!("{input} / {output}"))),
        ]
    }
}

impl Auth {
    pub(crate) fn of(wire: Wire, env: &[String], needs_key: bool, has_key: bool) -> Self {
        let kind = if !has_key && wire == Wire::Bedrock {
            "iam"
        } else if has_key || needs_key {
            "key"
        } else {
            "none"
        };
        Self {
            kind,
            set: has_key || kind != "key",
            env: env.to_vec(),
        }
    }
}
