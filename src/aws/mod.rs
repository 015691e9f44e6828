//! The function's own AWS identity. DynamoDB is called through its SDK; the few calls to Bedrock,
//! Lambda and Secrets Manager are signed here, which keeps three large crates out of the binary.

mod calls;
mod connector;
mod sign;

use aws_config::{BehaviorVersion, SdkConfig};
use tokio::sync::OnceCell;

pub(crate) use connector::Connector;

use crate::vars::Vars;

/// Why a call to AWS could not be made, or what AWS answered.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct AwsError(String);

/// Region, credentials and endpoints, resolved on first use so that a local run never looks for them.
pub(crate) struct Aws {
    http: reqwest::Client,
    env: Vars,
    config: OnceCell<SdkConfig>,
}

impl Aws {
    pub(crate) fn new(http: reqwest::Client, env: Vars) -> Self {
        Self {
            http,
            env,
            config: OnceCell::new(),
        }
    }

    pub(crate) async fn config(&self) -> &SdkConfig {
        let load = || {
            let loader = aws_config::defaults(BehaviorVersion::latest());
            Box::pin(loader.http_client(Connector(self.http.clone())).load())
        };
        self.config.get_or_init(load).await
    }

    pub(crate) async fn region(&self) -> Result<&str, AwsError> {
        let region = self.config().await.region().map(AsRef::as_ref);
        region.ok_or_else(|| AwsError("no AWS region is set; set AWS_REGION".into()))
    }

    async fn region_or_own<'a>(&'a self, region: Option<&'a str>) -> Result<&'a str, AwsError> {
        match region {
            Some(region) => Ok(region),
            None => self.region().await,
        }
    }

    /// The base URL of the service whose host name starts with `host_prefix`. As in the SDKs,
    /// `AWS_ENDPOINT_URL_<service_id>` and then `AWS_ENDPOINT_URL` take its place. With no `region`, it is in the
    /// function's own.
    pub(crate) async fn endpoint_in(
        &self,
        region: Option<&str>,
        host_prefix: &str,
        service_id: &str,
    ) -> Result<String, AwsError> {
        let named = self.env.get(&format!("AWS_ENDPOINT_URL_{service_id}"));
        if let Some(url) = named.or(self.env.get("AWS_ENDPOINT_URL")) {
            return Ok(url.trim_end_matches('/').to_owned());
        }
        let region = self.region_or_own(region).await?;
        let suffix = if region.starts_with("cn-") { ".cn" } else { "" };
        Ok(format!("https://{host_prefix}.{region}.amazonaws.com{suffix}"))
    }
}
