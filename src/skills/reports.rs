//! The built-in reports as skills. Each has a module with its description and its answer.

use async_trait::async_trait;

use super::question::{Query, Report};
use super::report_request::{ReportRequest, add_fields, names};
use super::smart_routing::check_name;
use super::{Call, Outcome, Skill, SkillError, SkillInfo};
use super::{cost_analysis, health_report, list_capabilities, provider_discovery, quota_management};
use crate::access::Caller;
use crate::router::choice::named_in;
use crate::services::Services;
use crate::task::{Input, TaskError};

#[async_trait]
impl Skill for Report {
    fn info(&self) -> SkillInfo {
        match self {
            Self::Cost => cost_analysis::info(),
            Self::Discovery => provider_discovery::info(),
            Self::Quota => quota_management::info(),
            Self::Health => health_report::info(),
            Self::Capabilities => list_capabilities::info(),
        }
    }

    fn input_schema(&self) -> serde_json::Value {
        super::schemas::of_report(*self)
    }

    fn is_read_only(&self) -> bool {
        true
    }

    /// Only structured input can be refused. A report says in its answer what it did not understand of a phrase.
    async fn check(&self, services: &Services, caller: &Caller, input: &Input) -> Result<(), TaskError> {
        if *self == Self::Capabilities {
            return Ok(());
        }
        let config = &services.live.current().await?.config;
        let mut query = Query::default();
        add_fields(&mut query, *self, input, &names(config, caller, &[]))?;
        match self {
            // A part of a model's name is enough for a report, where the router wants all of it.
            Self::Cost if query.models.is_empty() => check_name(services, named_in(&input.fields())).await,
            Self::Quota => quota_management::check_providers(&query, config),
            _ => Ok(()),
        }
    }

    async fn run(&self, call: &Call) -> Result<Outcome, SkillError> {
        let request = ReportRequest::read(*self, call).await?;
        match self {
            Self::Cost => cost_analysis::run(request).await,
            Self::Discovery => provider_discovery::run(request).await,
            Self::Quota => quota_management::run(request).await,
            Self::Health => health_report::run(request).await,
            Self::Capabilities => list_capabilities::run(request),
        }
    }
}
