//! The agent card.

use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::RequestContext;
use crate::access::Access;
use crate::catalog;
use crate::message::IMAGE_TYPES;
use crate::router::choice::{is_allowed, select};
use crate::skills::{DEFAULT_SKILL, SkillInfo};
use crate::store::StoreError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    /// The fields of 1.0, 0.3 and OmniRoute together, which every official client can use.
    Joint,
    /// For validators that refuse any other field.
    V1_0,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Card {
    pub name: String,
    pub description: String,
    pub version: &'static str,
    supported_interfaces: Vec<Interface>,
    pub capabilities: Capabilities,
    security_schemes: Value,
    security_requirements: Value,
    default_input_modes: Vec<&'static str>,
    default_output_modes: Vec<&'static str>,
    pub skills: Vec<SkillInfo>,
    #[serde(flatten)]
    #[schema(ignore)]
    older: Option<Older>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Interface {
    url: String,
    protocol_binding: &'static str,
    protocol_version: &'static str,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    streaming: bool,
    push_notifications: bool,
    extended_agent_card: bool,
}

/// What 0.3 and OmniRoute read.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Older {
    url: String,
    protocol_version: &'static str,
    preferred_transport: &'static str,
    supports_authenticated_extended_card: bool,
    security: Value,
    authentication: Value,
}

impl Card {
    pub fn new(base_url: &str, skills: Vec<SkillInfo>, flavour: Flavour) -> Self {
        let description = format!(
            "An LLM router: it answers a prompt with the best of its configured models, from a catalog of {} providers, and reports the cost.",
            catalog::ids().count()
        );
        let mut card = Self::at(format!("{base_url}/a2a"), "waypost".into(), description, skills, flavour);
        card.supported_interfaces.insert(
            1,
            Interface { url: format!("{base_url}/a2a/rest"), protocol_binding: "HTTP+JSON", protocol_version: "1.0" },
        );
        card
    }

    /// For an endpoint whose default is `skill`: agent frameworks cannot name one in metadata.
    pub fn of_skill(base_url: &str, skill: SkillInfo, flavour: Flavour) -> Self {
        let (url, name) = (format!("{base_url}/a2a/skills/{}", skill.id), format!("waypost {}", skill.name));
        Self::at(url, name, skill.description.clone(), vec![skill], flavour)
    }

    /// The standard gives the extended card only to authenticated callers, so an open server offers none.
    pub fn under(mut self, access: &Access) -> Self {
        let needs_key = !access.admits_anonymous();
        self.capabilities.extended_agent_card = needs_key;
        self.older.iter_mut().for_each(|older| older.supports_authenticated_extended_card = needs_key);
        self
    }

    /// Adds the combos and models that the caller may name, as tags of the routing skill.
    pub async fn extended(context: &RequestContext, flavour: Flavour) -> Result<Self, StoreError> {
        let config = &context.engine.services.live.current().await?.config;
        let may_use = |name: &&str| {
            let allowed = context.caller.limits.combos.as_ref();
            allowed.is_none_or(|allowed| {
                select(config, name).is_ok_and(|selection| is_allowed(config, &selection, allowed))
            })
        };
        let combos = config.combo_names().filter(may_use).map(|name| format!("combo:{name}"));
        let models = config.pool.iter().map(|target| &*target.name).filter(may_use).map(|name| format!("model:{name}"));
        let mut skills = context.engine.offered_skills().await;
        if let Some(routing) = skills.iter_mut().find(|skill| skill.id == DEFAULT_SKILL) {
            routing.tags.extend(combos.chain(models));
        }
        Ok(Self::new(&context.scope.base_url, skills, flavour))
    }

    fn at(url: String, name: String, description: String, skills: Vec<SkillInfo>, flavour: Flavour) -> Self {
        let rpc = |protocol_version| Interface { url: url.clone(), protocol_binding: "JSONRPC", protocol_version };
        let mut card = Self {
            name,
            description,
            version: env!("CARGO_PKG_VERSION"),
            supported_interfaces: vec![rpc("1.0"), rpc("0.3")],
            capabilities: Capabilities { streaming: true, push_notifications: true, extended_agent_card: true },
            security_schemes: json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}),
            security_requirements: json!([{"schemes": {"bearer": {"list": []}}}]),
            default_input_modes: ["text/plain", "application/json"].into_iter().chain(IMAGE_TYPES).collect(),
            default_output_modes: vec!["text/plain"],
            skills,
            older: None,
        };
        if flavour == Flavour::Joint {
            // With only the 1.0 form, Python's 0.3 client sends no token; with only the older, 1.0's types refuse the card.
            card.security_schemes["bearer"]["type"] = "http".into();
            card.security_schemes["bearer"]["scheme"] = "bearer".into();
            card.older = Some(Older {
                url,
                protocol_version: "0.3.0",
                preferred_transport: "JSONRPC",
                supports_authenticated_extended_card: true,
                security: json!([{"bearer": []}]),
                authentication: json!({"schemes": ["api-key"], "apiKeyHeader": "Authorization"}),
            });
        }
        card
    }
}
