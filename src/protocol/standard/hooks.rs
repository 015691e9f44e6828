//! The operations on push notification configs.

use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::serde_as;

use super::request::{OrText, count, given};
use super::{A2aError, Kind, Version, wire};
use crate::protocol::{RequestContext, push, task_id};
use crate::store::unique_id;
use crate::task::{Hook, HookAuth, TaskId};

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HookRequest {
    /// The config's in 1.0, and the task's in 0.3.
    id: Option<String>,
    #[serde(alias = "task_id")]
    task_id: Option<String>,
    push_notification_config_id: Option<String>,
    #[serde_as(as = "OrText")]
    #[serde(alias = "page_size")]
    page_size: Option<i32>,
    #[serde(alias = "page_token")]
    page_token: Option<String>,
}

impl HookRequest {
    fn ids(self, version: Version) -> Result<(TaskId, Option<String>), A2aError> {
        let (task, hook) = version.either(
            (self.id.clone(), self.push_notification_config_id),
            (self.task_id, self.id),
        );
        Ok((task_id(&required(version.either("id", "taskId"), task)?)?, given(hook)))
    }
}

/// The hook that `config` describes, if its address may be called.
pub(crate) async fn checked(
    context: &RequestContext,
    version: Version,
    config: wire::PushConfig,
    default_id: &str,
) -> Result<Hook, A2aError> {
    let auth = config.authentication.map(|auth| HookAuth {
        schemes: auth
            .schemes
            .unwrap_or_default()
            .into_iter()
            .chain(given(auth.scheme))
            .collect(),
        credentials: given(auth.credentials),
    });
    let id = given(config.id).unwrap_or_else(|| default_id.into());
    let hook = Hook {
        id,
        dialect: version.dialect(),
        url: required("url", config.url)?,
        token: given(config.token),
        auth,
    };
    let current = context.engine.services.live.current().await?;
    push::check(&hook, &current.config.push_hosts)
        .await
        .map_err(|error| A2aError::invalid(error.to_string()))?;
    Ok(hook)
}

pub(crate) async fn set(
    context: &RequestContext,
    version: Version,
    mut config: wire::PushConfig,
) -> Result<Value, A2aError> {
    let task = task_id(&required("taskId", config.task_id.take())?)?;
    let config = config.push_notification_config.take().map_or(config, |nested| *nested);
    let hook = checked(context, version, config, &version.either(task.to_string(), unique_id())).await?;
    context.engine.set_hook(&context.caller, &task, &hook).await?;
    Ok(json!(encode(version, &task, hook)))
}

pub(crate) async fn get(context: &RequestContext, version: Version, request: HookRequest) -> Result<Value, A2aError> {
    let (task, id) = request.ids(version)?;
    let mut hooks = context.engine.hooks(&context.caller, &task).await?.into_iter();
    let hook = hooks.find(|hook| id.as_ref().is_none_or(|id| *id == hook.id));
    let hook = hook.ok_or_else(|| A2aError::new(Kind::TaskNotFound, "The task has no such push config"))?;
    Ok(json!(encode(version, &task, hook)))
}

pub(crate) async fn list(
    context: &RequestContext,
    version: Version,
    mut request: HookRequest,
) -> Result<Value, A2aError> {
    let size = count("pageSize", request.page_size)?
        .filter(|size| *size > 0)
        .unwrap_or(usize::MAX);
    let first = request.page_token.take().unwrap_or_default();
    let (task, _) = request.ids(version)?;
    let mut hooks = context
        .engine
        .hooks(&context.caller, &task)
        .await?
        .into_iter()
        .filter(|hook| hook.id >= first);
    let configs: Vec<_> = hooks
        .by_ref()
        .take(size)
        .map(|hook| encode(version, &task, hook))
        .collect();
    let next = hooks.next().map(|hook| hook.id).unwrap_or_default();
    Ok(version.either(json!(configs), json!({"configs": configs, "nextPageToken": next})))
}

pub(crate) async fn delete(
    context: &RequestContext,
    version: Version,
    request: HookRequest,
) -> Result<Value, A2aError> {
    let (task, id) = request.ids(version)?;
    let id = required(version.either("pushNotificationConfigId", "id"), id)?;
    context.engine.delete_hook(&context.caller, &task, &id).await?;
    Ok(version.either(Value::Null, json!({})))
}

fn required(name: &str, value: Option<String>) -> Result<String, A2aError> {
    given(value).ok_or_else(|| A2aError::invalid(format!("params: missing field `{name}`")))
}

fn encode(version: Version, task: &TaskId, hook: Hook) -> wire::PushConfig {
    let authentication = hook.auth.map(|auth| wire::Authentication {
        scheme: version.either(None, auth.schemes.first().cloned()),
        schemes: version.either(Some(auth.schemes), None),
        credentials: auth.credentials,
    });
    let config = wire::PushConfig {
        id: Some(hook.id),
        url: Some(hook.url),
        token: hook.token,
        authentication,
        ..wire::PushConfig::default()
    };
    let outer = match version {
        Version::V0_3 => wire::PushConfig {
            push_notification_config: Some(Box::new(config)),
            ..wire::PushConfig::default()
        },
        Version::V1_0 => config,
    };
    wire::PushConfig {
        task_id: Some(task.to_string()),
        ..outer
    }
}
