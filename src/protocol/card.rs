//! The agent card.

use serde::Serialize;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;
use utoipa::ToSchema;

use super::standard::Delivery;
use super::{Endpoint, RequestContext};
use crate::access::Access;
use crate::catalog;
use crate::config::Config;
use crate::llm::{IMAGE_TYPES, Operation, PDF_TYPE};

use crate::skills::{DEFAULT_SKILL, SkillInfo, may_use};
use crate::store::StoreError;
use crate::task::Engine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavour {
    /// The fields of 1.0, 0.3 and OmniRoute together, which every official client can use.
    Joint,
    /// For validators that refuse any other field.
    V1_0,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Card {
    pub name: String,
    pub description: String,
    pub version: &'static str,
    supported_interfaces: Vec<Interface>,
    pub capabilities: Capabilities,
    security_schemes: Value,
    security_requirements: Vec<Value>,
    default_input_modes: Vec<&'static str>,
    default_output_modes: Vec<&'static str>,
    pub skills: Vec<CardSkill>,
    #[serde(flatten)]
    #[schema(ignore)]
    legacy: Option<LegacyFields>,
}

/// The standard lets a skill leave its modes to the card's defaults, but some clients refuse one that does.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CardSkill {
    #[serde(flatten)]
    pub info: SkillInfo,
    input_modes: Vec<&'static str>,
    output_modes: Vec<&'static str>,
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
pub(crate) struct Capabilities {
    streaming: bool,
    push_notifications: bool,
    extended_agent_card: bool,
    extensions: Vec<Extension>,
}

#[derive(Serialize, ToSchema)]
struct Extension {
    uri: &'static str,
    description: &'static str,
    required: bool,
}

const TOOL_CALLS: Extension = Extension {
    uri: "urn:waypost:a2a:tool-calls:v1",
    description: "With `tools` in its metadata, a task pauses as input-required with a data part `tool_calls`, and goes on \
        when it is sent a data part `tool_results`.",
    required: false,
};

/// What 0.3 and OmniRoute read.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LegacyFields {
    url: String,
    protocol_version: &'static str,
    preferred_transport: &'static str,
    supports_authenticated_extended_card: bool,
    security: Vec<Value>,
    authentication: Value,
}

impl Card {
    pub(crate) fn new(base_url: &str, skills: Vec<SkillInfo>, flavour: Flavour) -> Self {
        let description = format!(
            "An LLM router: it answers a prompt with the best of its configured models, from a catalog of {} providers, and reports the cost.",
            catalog::ids().count()
        );
        let mut card = Self::at(
            format!("{base_url}/a2a"),
            "waypost".into(),
            description,
            skills,
            flavour,
        );
        let url = format!("{base_url}/a2a/rest");
        card.supported_interfaces.insert(
            1,
            Interface {
                url,
                protocol_binding: "HTTP+JSON",
                protocol_version: "1.0",
            },
        );
        card
    }

    /// The card of `endpoint`, or `None` if there is no such skill or combo.
    pub(crate) async fn of(
        engine: &Engine,
        base_url: &str,
        endpoint: &Endpoint,
        flavour: Flavour,
    ) -> Result<Option<Self>, StoreError> {
        let registered = |id: &str| engine.skills.get(id).map(|skill| skill.info());
        Ok(match endpoint {
            Endpoint::Main => Some(Self::new(base_url, engine.offered_skills().await, flavour)),
            Endpoint::Skill(id) => {
                let skill = match registered(id) {
                    Some(skill) => Some(skill),
                    None => engine.offered_skills().await.into_iter().find(|skill| skill.id == *id),
                };
                skill.map(|skill| Self::of_skill(base_url, skill, flavour))
            }
            Endpoint::Combo(name) => {
                let config = &engine.services.live.current().await?.config;
                if !config.combo_names(Operation::Chat).any(|known| known == name) {
                    return Ok(None);
                }
                registered(DEFAULT_SKILL).map(|routing| Self::of_combo(base_url, name, routing, flavour))
            }
        })
    }

    fn of_skill(base_url: &str, skill: SkillInfo, flavour: Flavour) -> Self {
        let url = format!("{base_url}/a2a/skills/{}", skill.id);
        let name = format!("waypost {}", skill.name);
        Self::at(url, name, skill.description.clone(), vec![skill], flavour)
    }

    /// A card is public, so it does not say which models the combo has.
    fn of_combo(base_url: &str, name: &str, routing: SkillInfo, flavour: Flavour) -> Self {
        let segments = name
            .split('/')
            .map(|segment| byte_serialize(segment.as_bytes()).collect::<String>());
        let path = segments.collect::<Vec<_>>().join("/").replace('+', "%20");
        let description = format!("Answers a prompt with a model of the combo `{name}`, and reports the cost.");
        let skill = SkillInfo {
            description: description.clone(),
            ..routing
        };
        Self::at(
            format!("{base_url}/a2a/combos/{path}"),
            format!("waypost {name}"),
            description,
            vec![skill],
            flavour,
        )
    }

    /// Passes `delivery` on to the client in the card's URLs. A client adds paths to the URL of HTTP+JSON, so that one
    /// cannot carry it and is left out.
    pub(crate) fn delivering(mut self, delivery: Delivery) -> Self {
        if delivery != Delivery::default() {
            self.supported_interfaces
                .retain(|interface| interface.protocol_binding == "JSONRPC");
            let legacy = self.legacy.iter_mut().map(|legacy| &mut legacy.url);
            for url in self
                .supported_interfaces
                .iter_mut()
                .map(|interface| &mut interface.url)
                .chain(legacy)
            {
                url.push_str(delivery.query());
            }
        }
        self
    }

    /// The standard gives the extended card only to authenticated callers, so an open server offers none.
    pub(crate) fn under(mut self, access: &Access) -> Self {
        let needs_key = !access.admits_anonymous();
        self.capabilities.extended_agent_card = needs_key;
        if let Some(legacy) = &mut self.legacy {
            legacy.supports_authenticated_extended_card = needs_key;
        }
        self
    }

    /// Declares each issuer's tokens as another way in, after the key.
    pub(crate) fn with_issuers(mut self, config: &Config) -> Self {
        for issuer in &config.issuers {
            let (name, url) = (format!("oidc-{}", issuer.name), issuer.discovery_url());
            let mut scheme = json!({"openIdConnectSecurityScheme": {"openIdConnectUrl": url}});
            self.security_requirements
                .push(json!({"schemes": {&name: {"list": []}}}));
            if let Some(legacy) = &mut self.legacy {
                scheme["type"] = "openIdConnect".into();
                scheme["openIdConnectUrl"] = url.into();
                legacy.security.push(json!({&name: []}));
            }
            self.security_schemes[name] = scheme;
        }
        self
    }

    /// Adds the combos and models that the caller may name, as tags of the routing skill.
    pub(crate) async fn extended(context: &RequestContext, flavour: Flavour) -> Result<Option<Self>, StoreError> {
        let config = &context.engine.services.live.current().await?.config;
        let may_use = |name: &&str| may_use(config, &context.caller, name);
        let combos = config
            .combo_names(Operation::Chat)
            .filter(may_use)
            .map(|name| format!("combo:{name}"));
        let models = config
            .pool
            .iter()
            .map(|target| &*target.name)
            .filter(may_use)
            .map(|name| format!("model:{name}"));
        let card = Self::of(&context.engine, &context.scope.base_url, &context.endpoint, flavour).await?;
        let Some(mut card) = card else {
            return Ok(None);
        };
        let may_choose = !matches!(context.endpoint, Endpoint::Combo(_));
        if may_choose && let Some(routing) = card.skills.iter_mut().find(|skill| skill.info.id == DEFAULT_SKILL) {
            routing.info.tags.extend(combos.chain(models));
        }
        Ok(Some(card.with_issuers(config).delivering(context.delivery)))
    }

    fn at(url: String, name: String, description: String, skills: Vec<SkillInfo>, flavour: Flavour) -> Self {
        let rpc = |protocol_version| Interface {
            url: url.clone(),
            protocol_binding: "JSONRPC",
            protocol_version,
        };
        let mut card = Self {
            name,
            description,
            version: env!("CARGO_PKG_VERSION"),
            supported_interfaces: vec![rpc("1.0"), rpc("0.3")],
            capabilities: Capabilities {
                streaming: true,
                push_notifications: true,
                extended_agent_card: true,
                extensions: vec![TOOL_CALLS],
            },
            security_schemes: json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}),
            security_requirements: vec![json!({"schemes": {"bearer": {"list": []}}})],
            default_input_modes: ["text/plain", "application/json", PDF_TYPE]
                .into_iter()
                .chain(IMAGE_TYPES)
                .collect(),
            default_output_modes: vec!["text/plain", "application/json"],
            skills: Vec::new(),
            legacy: None,
        };
        for info in skills {
            let input_modes = card.default_input_modes.clone();
            let output_modes = card.default_output_modes.clone();
            card.skills.push(CardSkill {
                info,
                input_modes,
                output_modes,
            });
        }
        if flavour == Flavour::Joint {
            // With only the 1.0 form, Python's 0.3 client sends no token; with only the older, 1.0's types refuse the card.
            card.security_schemes["bearer"]["type"] = "http".into();
            card.security_schemes["bearer"]["scheme"] = "bearer".into();
            card.legacy = Some(LegacyFields {
                url,
                protocol_version: "0.3.0",
                preferred_transport: "JSONRPC",
                supports_authenticated_extended_card: true,
                security: vec![json!({"bearer": []})],
                authentication: json!({"schemes": ["api-key"], "apiKeyHeader": "Authorization"}),
            });
        }
        card
    }
}
