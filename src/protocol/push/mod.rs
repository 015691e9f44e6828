//! Webhooks: which may be registered, and their delivery by a job.

mod error;
mod guard;

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use self::error::{DeliveryError, HookError};
use super::standard::Version;
use crate::store::StoreError;
use crate::task::{Dialect, Engine, Hook, TaskId};
use crate::{json, net};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
/// Longer than all attempts, and shorter than the minute after which Lambda delivers a failed job again.
const CLAIM: Duration = Duration::from_secs(45);

/// Refuses a webhook that could never be delivered. A name that does not resolve yet is checked at delivery.
pub(crate) async fn check(hook: &Hook, allowed_hosts: &[String]) -> Result<(), HookError> {
    headers(hook)?;
    let (url, is_allowed) = address(hook, allowed_hosts)?;
    if !is_allowed
        && let Some(name) = url.domain()
        && let Ok(Ok(mut addresses)) = timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, 0))).await
        && !addresses.all(|address| guard::is_public(address.ip()))
    {
        return Err(HookError::NotPublic);
    }
    Ok(())
}

/// Sends the task to its webhooks, unless it has changed again since `event`: that change has a job of its own.
pub(crate) async fn deliver(engine: &Engine, id: &TaskId, event: usize) -> Result<(), StoreError> {
    let tasks = &engine.tasks;
    let Some(task) = tasks
        .load(id)
        .await?
        .filter(|task| task.head.events().len() == event + 1)
    else {
        return Ok(());
    };
    let (hooks, current) = tokio::try_join!(tasks.hooks(&task.head), engine.services.live.current())?;
    if !tasks.claim_notice(&task.head, CLAIM).await? {
        return Ok(());
    }
    // A task may have megabytes, so its webhooks share one body for each version, and it is dropped while they wait.
    let body_in = |version: Version| {
        let is_wanted = hooks.iter().any(|hook| version_of(hook) == version);
        if is_wanted {
            Bytes::from(json::text(&version.notification(&task)))
        } else {
            Bytes::new()
        }
    };
    let old_body = body_in(Version::V0_3);
    let new_body = body_in(Version::V1_0);
    let head = task.head.clone();
    drop(task);
    let sent = join_all(hooks.iter().map(|hook| match version_of(hook) {
        Version::V0_3 => send(hook, old_body.clone(), "application/json", &current.config.push_hosts),
        Version::V1_0 => send(
            hook,
            new_body.clone(),
            "application/a2a+json",
            &current.config.push_hosts,
        ),
    }))
    .await;
    for error in sent.into_iter().filter_map(Result::err) {
        tracing::warn!(task_id = %id, %error, "a webhook was not delivered");
    }
    tasks.close_notice(&head).await
}

fn version_of(hook: &Hook) -> Version {
    match hook.dialect {
        Dialect::V1_0 => Version::V1_0,
        Dialect::V0_3 | Dialect::OmniRoute => Version::V0_3,
    }
}

async fn send(hook: &Hook, body: Bytes, media_type: &str, allowed_hosts: &[String]) -> Result<(), DeliveryError> {
    let (url, is_allowed) = address(hook, allowed_hosts)?;
    // A proxy would resolve the name itself, out of the guard's sight.
    let mut builder = net::client_builder()?.no_proxy().timeout(ATTEMPT_TIMEOUT);
    if !is_allowed {
        builder = builder.dns_resolver(guard::PublicOnly);
    }
    let client = builder.build()?;
    let headers = headers(hook)?;
    let mut waits = RETRY_WAITS.into_iter();
    loop {
        let request = client
            .post(url.clone())
            .headers(headers.clone())
            .header(CONTENT_TYPE, media_type)
            .body(body.clone());
        match (attempt(request).await, waits.next()) {
            (Err(error), Some(wait)) if error.is_temporary() => sleep(wait).await,
            (outcome, _) => return outcome,
        }
    }
}

async fn attempt(request: reqwest::RequestBuilder) -> Result<(), DeliveryError> {
    let status = request.send().await?.status();
    if status.is_success() {
        Ok(())
    } else {
        Err(DeliveryError::Refused(status))
    }
}

/// The hook's URL, and whether the config admits its host whatever its address.
fn address(hook: &Hook, allowed_hosts: &[String]) -> Result<(Url, bool), HookError> {
    let url = net::web_url(&hook.url).ok_or(HookError::NotHttp)?;
    let is_allowed = allowed_hosts.iter().any(|host| Some(host.as_str()) == url.host_str());
    let may_be_public = match url.host() {
        Some(Host::Ipv4(address)) => guard::is_public(address.into()),
        Some(Host::Ipv6(address)) => guard::is_public(address.into()),
        name => name.is_some(),
    };
    if is_allowed || may_be_public {
        Ok((url, is_allowed))
    } else {
        Err(HookError::NotPublic)
    }
}

fn headers(hook: &Hook) -> Result<HeaderMap, HookError> {
    let scheme = |schemes: &[String]| schemes.first().cloned().unwrap_or_else(|| "Bearer".into());
    let authorization = hook
        .auth
        .as_ref()
        .and_then(|auth| Some(format!("{} {}", scheme(&auth.schemes), auth.credentials.as_ref()?)));
    let mut headers = HeaderMap::new();
    for (name, text) in [
        (AUTHORIZATION.as_str(), &authorization),
        ("x-a2a-notification-token", &hook.token),
    ] {
        if let Some(text) = text {
            let mut value = HeaderValue::try_from(text).map_err(|_| HookError::ControlCharacters)?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }
    Ok(headers)
}
