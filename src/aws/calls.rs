//! The calls to Lambda and Secrets Manager.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::{Aws, AwsError};
use crate::net::root_cause;

const TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_WAITS: [Duration; 3] = [
    Duration::from_millis(50),
    Duration::from_millis(250),
    Duration::from_secs(1),
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SecretValue {
    secret_string: String,
}

#[derive(Default, Deserialize)]
struct Refusal {
    #[serde(default, alias = "Message")]
    message: String,
    #[serde(default, rename = "__type")]
    kind: String,
}

impl Aws {
    /// Queues an asynchronous invocation of `function`.
    pub(crate) async fn invoke_later(&self, function: &str, event: String) -> Result<(), AwsError> {
        let endpoint = self.endpoint_in(None, "lambda", "LAMBDA").await?;
        let url = format!("{endpoint}/2015-03-31/functions/{function}/invocations");
        let request = || {
            self.http
                .post(&url)
                .header("x-amz-invocation-type", "Event")
                .body(event.clone())
        };
        self.call("lambda", request).await.map(drop)
    }

    pub(crate) async fn secret(&self, id: &str) -> Result<SecretString, AwsError> {
        let answer = self
            .secrets_manager("GetSecretValue", &json!({ "SecretId": id }))
            .await?;
        let value: SecretValue = answer
            .json()
            .await
            .map_err(|_| AwsError("the secret holds no text".into()))?;
        Ok(value.secret_string.into())
    }

    pub(crate) async fn put_secret(&self, id: &str, value: &SecretString) -> Result<(), AwsError> {
        let token = uuid::Uuid::new_v4();
        let body = json!({ "SecretId": id, "SecretString": value.expose_secret(), "ClientRequestToken": token });
        self.secrets_manager("PutSecretValue", &body).await.map(drop)
    }

    async fn secrets_manager(&self, action: &str, body: &serde_json::Value) -> Result<reqwest::Response, AwsError> {
        let url = self.endpoint_in(None, "secretsmanager", "SECRETS_MANAGER").await?;
        let request = || {
            self.http
                .post(&url)
                .header("content-type", "application/x-amz-json-1.1")
                .header("x-amz-target", format!("secretsmanager.{action}"))
                .body(body.to_string())
        };
        self.call("secretsmanager", request).await
    }

    /// Sends a request that is safe to repeat, again after a transient error.
    async fn call(
        &self,
        service: &str,
        request: impl Fn() -> reqwest::RequestBuilder,
    ) -> Result<reqwest::Response, AwsError> {
        let failed = |cause: String| AwsError(format!("{service}: {cause}"));
        let mut waits = RETRY_WAITS.into_iter();
        loop {
            let mut signed = request()
                .timeout(TIMEOUT)
                .build()
                .map_err(|error| failed(root_cause(&error)))?;
            self.sign_in(None, service, &mut signed).await?;
            let (is_transient, cause) = match self.http.execute(signed).await {
                Ok(answer) if answer.status().is_success() => return Ok(answer),
                Ok(answer) => {
                    let status = answer.status();
                    let refusal: Refusal = answer.json().await.unwrap_or_default();
                    // Secrets Manager throttles with a 400.
                    let is_throttled = status == 429 || refusal.kind.contains("Throttling");
                    (
                        status.is_server_error() || is_throttled,
                        format!("{status} {}", refusal.message),
                    )
                }
                Err(error) => (true, root_cause(&error)),
            };
            match waits.next() {
                // Instances that start together are throttled together, and should not come back together.
                Some(wait) if is_transient => tokio::time::sleep(wait.mul_f64(0.5 + fastrand::f64())).await,
                _ => return Err(failed(cause)),
            }
        }
    }
}
