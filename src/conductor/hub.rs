//! The calls to a Conductor hub.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use reqwest::{RequestBuilder, Response};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::Job;
use super::error::HubError;
use crate::json;
use crate::net::{joined, read_up_to, root_cause};
use crate::settings::Live;
use crate::task::TaskId;

const HUB_TOKEN: &str = "CONDUCTOR_HUB_TOKEN";
const ORCHESTRATOR_TOKEN: &str = "CONDUCTOR_ORCHESTRATOR_TOKEN";
const TIMEOUT: Duration = Duration::from_secs(10);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_BODY_BYTES: usize = 1 << 20;

pub(crate) struct Hub {
    pub url: Url,
    pub http: reqwest::Client,
    pub live: Arc<Live>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Runner {
    online: Option<bool>,
    draining: Option<bool>,
    capabilities: Capabilities,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    clis: Vec<Cli>,
}

#[derive(Deserialize)]
pub(crate) struct Cli {
    pub profile: String,
    #[serde(default)]
    pub models: Vec<Named>,
}

#[derive(Deserialize)]
pub(crate) struct Named {
    pub id: String,
}

impl Hub {
    /// Never retried: a job whose reply was lost may be running.
    pub(crate) async fn create(&self, job: &Job) -> Result<TaskId, HubError> {
        let request = self
            .request(Method::POST, &["tasks"], &[ORCHESTRATOR_TOKEN, HUB_TOKEN])
            .await?;
        let created: Named = read(self.send(request.json(&job.body()).timeout(TIMEOUT)).await?).await?;
        TaskId::parse(&created.id).ok_or(HubError::Unreadable)
    }

    pub(crate) async fn cancel(&self, id: &TaskId) -> Result<(), HubError> {
        let request = self
            .request(Method::POST, &["tasks", id.as_str(), "cancel"], &[HUB_TOKEN])
            .await?;
        self.send(request.timeout(TIMEOUT)).await.map(drop)
    }

    /// `None` if the hub does not know it.
    pub(crate) async fn job(&self, id: &TaskId) -> Result<Option<Value>, HubError> {
        let request = self.request(Method::GET, &["tasks", id.as_str()], &[HUB_TOKEN]).await?;
        match self.send(request.timeout(LOOKUP_TIMEOUT)).await {
            Err(HubError::Refused { .. }) => Ok(None),
            response => read(response?).await,
        }
    }

    /// The CLIs of the runners that take work now. A runner that cannot be read is left out.
    pub(crate) async fn clis(&self) -> Result<Vec<Cli>, HubError> {
        let request = self.request(Method::GET, &["runners"], &[HUB_TOKEN]).await?;
        let runners: Vec<Value> = read(self.send(request.timeout(TIMEOUT)).await?).await?;
        let runners = runners
            .into_iter()
            .filter_map(|runner| serde_json::from_value::<Runner>(runner).ok());
        let ready = runners.filter(|runner| runner.online != Some(false) && runner.draining != Some(true));
        Ok(ready.flat_map(|runner| runner.capabilities.clis).collect())
    }

    /// The events after `cursor`, as a stream that never ends.
    pub(crate) async fn feed(&self, cursor: u64) -> Result<Response, HubError> {
        let request = self.request(Method::GET, &["events"], &[HUB_TOKEN]).await?;
        self.send(
            request
                .query(&[("last_event_id", cursor)])
                .header("accept", "text/event-stream"),
        )
        .await
    }

    async fn request(&self, method: Method, path: &[&str], token_names: &[&str]) -> Result<RequestBuilder, HubError> {
        let url = joined(self.url.clone(), ["v1"].iter().chain(path));
        let request = self.http.request(method, url);
        let vars = &self.live.current().await?.vars;
        Ok(match token_names.iter().find_map(|name| vars.secret(name)) {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, HubError> {
        let sent = request.send().await;
        let response = sent.map_err(|error| HubError::Unreachable(root_cause(&error.without_url())))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if !status.is_client_error() {
            return Err(HubError::Failed(status));
        }
        let body: Value = read(response).await.unwrap_or_default();
        let mut reason = body["error"].as_str().unwrap_or_default().to_owned();
        // The reason is shown to the caller, and may quote the token that was sent.
        let vars = &self.live.current().await?.vars;
        for token in [HUB_TOKEN, ORCHESTRATOR_TOKEN]
            .into_iter()
            .filter_map(|name| vars.get(name))
        {
            reason = reason.replace(token, "[token]");
        }
        Err(HubError::Refused {
            status,
            reason: json::excerpt(&reason, 300),
        })
    }
}

async fn read<T: DeserializeOwned>(response: Response) -> Result<T, HubError> {
    let body = read_up_to(response, MAX_BODY_BYTES).await.ok_or(HubError::Unreadable)?;
    serde_json::from_slice(&body).map_err(|_| HubError::Unreadable)
}
