//! Which providers, configured or in the catalog, have models that can do what is asked.

use std::cmp::Reverse;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::text::{Phrase, table};
use super::{Call, Outcome, Skill, SkillError, SkillInfo, fields};
use crate::access::Caller;
use crate::catalog::{self, MAIN_PROVIDERS, Model};
use crate::clock;
use crate::providers::Wire;
use crate::services::Services;
use crate::task::{Input, TaskError};

/// Keeps the result small; `totalCandidates` and `modelCount` count all.
const MAX_UNCONFIGURED: usize = 20;
const MAX_MODELS: usize = 10;

pub struct ProviderDiscovery;

#[derive(Default, PartialEq, Deserialize)]
struct Query {
    capability: Option<Capability>,
    vision: Option<bool>,
    tools: Option<bool>,
    json_mode: Option<bool>,
    #[serde(default, deserialize_with = "crate::json::whole")]
    min_context: Option<u32>,
    free: Option<bool>,
    configured: Option<bool>,
    provider: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Capability {
    Chat,
    Vision,
    Tools,
    JsonMode,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    id: String,
    name: String,
    capabilities: Vec<Capability>,
    configured: bool,
    active: bool,
    health: &'static str,
    model_count: usize,
    models: Vec<String>,
    free_tier: Option<bool>,
    auth: Auth,
}

#[derive(Serialize)]
struct Auth {
    kind: &'static str,
    set: bool,
    env: Vec<String>,
}

#[async_trait]
impl Skill for ProviderDiscovery {
    fn info(&self) -> SkillInfo {
        let description = format!(
            "Finds providers and models by capability, context size or price among the configured ones and a catalog of {} providers.",
            catalog::ids().count()
        );
        SkillInfo::new(
            "provider-discovery",
            "Provider Discovery",
            &description,
            &["providers", "discovery"],
            &["Which providers have vision, tools and 200k of context?"],
        )
    }

    async fn check(&self, _: &Services, _: &Caller, input: &Input) -> Result<(), TaskError> {
        fields::<Query>(input).map(drop)
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let (given, phrase): (Query, _) = (fields(&call.input)?, Phrase::of(&call.input));
        let is_plain = given == Query::default();
        let query = if is_plain { Query::of(&phrase) } else { given };
        let mut candidates = query.search(&call.services).await?;
        // Only well-known names are looked for in a sentence: the catalog has providers called "Inference" and "Morph".
        let is_named =
            |c: &Candidate| (c.configured || MAIN_PROVIDERS.contains(&c.id.as_str())) && phrase.has(&[&c.id, &c.name]);
        if is_plain && candidates.iter().any(is_named) {
            candidates.retain(is_named);
        }
        candidates.sort_by_key(|c| {
            Reverse((
                c.configured,
                c.active,
                c.health == "healthy",
                MAIN_PROVIDERS.contains(&c.id.as_str()),
                c.model_count,
            ))
        });
        let (total, configured) = (candidates.len(), candidates.iter().filter(|c| c.configured).count());
        candidates.truncate(configured + MAX_UNCONFIGURED);
        let recommended = candidates.first().filter(|c| c.active).map(|c| &c.id);

        let rows = candidates.iter().map(|c| {
            [c.id.clone(), c.health.into(), c.model_count.to_string(), c.models[..c.models.len().min(3)].join(", ")]
        });
        let advice = recommended.map_or("None of them is ready to call.".into(), |id| format!("Recommended: {id}."));
        let text = format!(
            "{total} providers match, {configured} of them configured. {advice}\n\n{}",
            table(["Provider", "State", "Models", "Such as"], rows)
        );
        let metadata = json!({
            "capability": query.needs().next().unwrap_or(Capability::Chat),
            "totalCandidates": total,
            "configuredCandidates": configured,
            "recommendedProvider": recommended,
            "candidates": candidates,
        });
        call.answer(text, &metadata)
    }
}

impl Capability {
    const ALL: [Self; 4] = [Self::Chat, Self::Vision, Self::Tools, Self::JsonMode];

    fn is_in(self, model: &Model) -> bool {
        match self {
            Self::Chat => true,
            Self::Vision => model.vision,
            Self::Tools => model.tools,
            Self::JsonMode => model.json_mode,
        }
    }
}

impl Query {
    fn of(phrase: &Phrase) -> Self {
        let said = |words| phrase.has(words).then_some(true);
        Self {
            vision: said(&["vision", "image", "images"]),
            tools: said(&["tool", "tools", "function calling"]),
            json_mode: said(&["json", "structured output"]),
            min_context: phrase.token_count(),
            free: said(&["free"]),
            configured: said(&["configured"]),
            ..Self::default()
        }
    }

    fn needs(&self) -> impl Iterator<Item = Capability> {
        let flags = [
            (self.vision, Capability::Vision),
            (self.tools, Capability::Tools),
            (self.json_mode, Capability::JsonMode),
        ];
        self.capability
            .into_iter()
            .chain(flags.into_iter().filter(|(flag, _)| *flag == Some(true)).map(|(_, capability)| capability))
    }

    async fn search(&self, services: &Services) -> Result<Vec<Candidate>, SkillError> {
        let (statuses, current) = tokio::try_join!(services.router.statuses(), services.live.current())?;
        let mut found = Vec::new();
        for (provider, status) in
            statuses.iter().filter_map(|status| Some((current.config.providers.get(&status.provider)?, status)))
        {
            let auth =
                Auth::of(provider.wire, &provider.key_env, provider.needs_key, provider.key(&current.vars).is_some());
            let mut models: Vec<_> = provider.models.iter().map(|(name, model)| (name, &**model)).collect();
            models.sort_by_cached_key(|(name, _)| !status.targets.contains(&format!("{}/{name}", provider.id)));
            let candidate = self.candidate(&provider.id, &provider.name, models, auth);
            found.extend(candidate.map(|c| Candidate {
                configured: true,
                active: status.missing.is_none(),
                health: status.summary(),
                ..c
            }));
        }
        if self.configured != Some(true) {
            let is_new = |id: &str| {
                !current.config.providers.values().any(|provider| provider.catalog_id.as_deref() == Some(id))
            };
            found.extend(catalog::entries().filter(|entry| is_new(&entry.id)).filter_map(|entry| {
                // Whether the key of a provider that is not named is set is nobody's business.
                let auth = Auth::of(entry.wire, &entry.key_env, !entry.key_env.is_empty(), false);
                self.candidate(&entry.id, &entry.name, entry.models.iter().collect(), auth)
            }));
        }
        Ok(found)
    }

    fn candidate(&self, id: &str, name: &str, mut models: Vec<(&String, &Model)>, auth: Auth) -> Option<Candidate> {
        let today = clock::day(clock::now());
        models.retain(|(_, model)| {
            self.needs().all(|capability| capability.is_in(model))
                && model.context >= self.min_context.map(u64::from)
                && (self.free != Some(true) || model.is_free())
                && !model.is_retired(today)
        });
        let is_asked = self
            .provider
            .as_ref()
            .is_none_or(|asked| [id, name].iter().any(|own| own.eq_ignore_ascii_case(catalog::canonical_id(asked))));
        (is_asked && !models.is_empty()).then(|| Candidate {
            id: id.into(),
            name: name.into(),
            capabilities: Capability::ALL
                .into_iter()
                .filter(|capability| models.iter().any(|(_, model)| capability.is_in(model)))
                .collect(),
            configured: false,
            active: false,
            health: "not configured",
            model_count: models.len(),
            models: models.iter().take(MAX_MODELS).map(|(name, _)| (*name).clone()).collect(),
            free_tier: models.iter().any(|(_, model)| model.is_free()).then_some(true),
            auth,
        })
    }
}

impl Auth {
    fn of(wire: Wire, env: &[String], needs_key: bool, has_key: bool) -> Self {
        let (kind, set) = match wire {
            _ if has_key => ("key", true),
            Wire::Bedrock => ("iam", true),
            _ if needs_key => ("key", false),
            _ => ("none", true),
        };
        Self { kind, set, env: env.to_vec() }
    }
}
