//! Signature Version 4 for requests that go out without an SDK.

use std::time::SystemTime;

use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::{HeaderName, HeaderValue};

use super::{Aws, AwsError};
use crate::net::root_cause;

impl Aws {
    /// Signs `request`, whose body must be in memory, for `service` with the function's role. With no `region`, it is
    /// signed for the function's own.
    pub(crate) async fn sign_in(
        &self,
        region: Option<&str>,
        service: &str,
        request: &mut reqwest::Request,
    ) -> Result<(), AwsError> {
        let region = self.region_or_own(region).await?;
        let provider = self.config().await.credentials_provider();
        let provider = provider.ok_or_else(|| AwsError("no AWS credentials are set".into()))?;
        let identity = provider.provide_credentials().await.map_err(failed)?.into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name(service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(failed)?;
        let headers = request.headers().iter();
        let body = request.body().and_then(reqwest::Body::as_bytes);
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))),
            SignableBody::Bytes(body.unwrap_or_default()),
        );
        let signed = sign(signable.map_err(failed)?, &params.into()).map_err(failed)?;
        for (name, value) in signed.output().headers() {
            let name = HeaderName::try_from(name).map_err(failed)?;
            let mut value = HeaderValue::try_from(value).map_err(failed)?;
            value.set_sensitive(true);
            request.headers_mut().insert(name, value);
        }
        Ok(())
    }
}

fn failed(error: impl std::error::Error + 'static) -> AwsError {
    AwsError(format!("cannot sign for AWS: {}", root_cause(&error)))
}
