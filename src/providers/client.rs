//! Gives a fitted request its address and its credential, and sends it.

use std::error::Error;
use std::sync::Arc;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use reqwest::{Request, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use thread_local::ThreadLocal;
use url::Url;

use super::tokens::Tokens;
use super::{CallError, Cause, Fitted, azure, wires};
use crate::aws::Aws;
use crate::catalog::Cloud;
use crate::config::{Connection, Credential, Grant};
use crate::llm::Wire;
use crate::net::{self, joined, root_cause};

/// `ENOMEM`, `ENFILE` and `EMFILE`, which have these numbers on Linux and macOS.
const OUT_OF_RESOURCES: [i32; 3] = [12, 23, 24];

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    /// A connection is driven by the thread that opened it, so each thread keeps a pool of its own.
    pools: Option<Arc<ThreadLocal<reqwest::Client>>>,
    aws: Arc<Aws>,
    tokens: Arc<Tokens>,
}

impl Client {
    pub(crate) fn new(http: reqwest::Client, aws: Arc<Aws>) -> Self {
        Self {
            http,
            pools: None,
            aws,
            tokens: Arc::default(),
        }
    }

    /// This thread keeps the client that was given. Any other gets one from [`net::client_builder`].
    pub(crate) fn with_pool_for_each_thread(self) -> Self {
        let pools = ThreadLocal::new();
        pools.get_or(|| self.http.clone());
        Self {
            pools: Some(pools.into()),
            ..self
        }
    }

    fn pool(&self) -> &reqwest::Client {
        let another = || net::client_builder().ok()?.build().ok();
        match &self.pools {
            Some(pools) => pools.get_or(|| another().unwrap_or_else(|| self.http.clone())),
            None => &self.http,
        }
    }

    /// Returns when the reply's headers have come.
    pub(super) async fn send(&self, connection: &mut Connection, fitted: &Fitted) -> Result<Response, CallError> {
        // Azure's dated API serves responses outside its deployments.
        let deployment = if fitted.wire == Wire::Responses {
            None
        } else {
            Some(fitted.model.as_str())
        };
        let endpoint = self.endpoint(connection, deployment).await?;
        let mut request = wires::format(fitted.wire).request(fitted, &endpoint);
        for (name, value) in &fitted.passed.headers {
            request = request.header(name, value);
        }
        self.execute(connection, request).await
    }

    /// `deployment` is for Azure's dated API, which has it in most of its paths.
    pub(super) async fn endpoint(
        &self,
        connection: &Connection,
        deployment: Option<&str>,
    ) -> Result<Endpoint<'_>, CallError> {
        let base_url = match connection.base_url.clone() {
            Some(url) if connection.cloud == Some(Cloud::Azure) => azure::base_url(url, deployment),
            Some(url) => url,
            None => {
                let region = connection.aws_region.as_deref();
                let regional = self.aws.endpoint_in(region, "bedrock-runtime", "BEDROCK_RUNTIME");
                Box::pin(regional)
                    .await
                    .map_err(unreachable)?
                    .parse()
                    .map_err(unreachable)?
            }
        };
        Ok(Endpoint {
            http: self.pool(),
            base_url,
            cloud: connection.cloud,
        })
    }

    /// Adds the connection's credential and headers. An access token that it fetches joins the connection's secrets.
    pub(super) async fn execute(
        &self,
        connection: &mut Connection,
        request: RequestBuilder,
    ) -> Result<Response, CallError> {
        let request = request.build().map_err(unreachable)?;
        match connection.credential.clone() {
            Credential::None => self.execute_with(None, connection, request).await,
            Credential::Key(key) => {
                self.execute_with(Some(key_header(connection, &key)?), connection, request)
                    .await
            }
            Credential::Token(token) => self.execute_with(Some(bearer(&token)?), connection, request).await,
            Credential::Grant(grant) => Box::pin(self.execute_granted(&grant, connection, request)).await,
        }
    }

    /// A token can be revoked before its time, so a refusal of one is not yet a refusal of the grant.
    async fn execute_granted(
        &self,
        grant: &Grant,
        connection: &mut Connection,
        request: Request,
    ) -> Result<Response, CallError> {
        let token = self.tokens.get(&self.http, grant, None).await?;
        connection.add_secret(token.clone());
        let copy = request.try_clone();
        let response = self.execute_with(Some(bearer(&token)?), connection, request).await?;
        let (StatusCode::UNAUTHORIZED, Some(copy)) = (response.status(), copy) else {
            return Ok(response);
        };
        let fresh = self.tokens.get(&self.http, grant, Some(&token)).await?;
        connection.add_secret(fresh.clone());
        self.execute_with(Some(bearer(&fresh)?), connection, copy).await
    }

    async fn execute_with(
        &self,
        auth: Option<AuthHeader>,
        connection: &Connection,
        mut request: Request,
    ) -> Result<Response, CallError> {
        let needs_signature = connection.wire == Wire::Bedrock && auth.is_none();
        if let Some((name, value)) = auth {
            request.headers_mut().insert(name, value);
        }
        request.headers_mut().extend(connection.headers.clone());
        if needs_signature {
            Box::pin(
                self.aws
                    .sign_in(connection.aws_region.as_deref(), "bedrock", &mut request),
            )
            .await
            .map_err(unreachable)?;
        }
        self.pool().execute(request).await.map_err(|error| not_sent(&error))
    }
}

/// The address of a provider, to which a wire adds its path.
pub(super) struct Endpoint<'a> {
    http: &'a reqwest::Client,
    base_url: Url,
    pub cloud: Option<Cloud>,
}

impl Endpoint<'_> {
    /// A request whose body is to be JSON.
    pub(super) fn post(&self, path: &[&str]) -> RequestBuilder {
        self.http
            .post(joined(self.base_url.clone(), path))
            .header(CONTENT_TYPE, "application/json")
    }
}

/// The header that carries a credential.
type AuthHeader = (&'static str, HeaderValue);

fn key_header(connection: &Connection, key: &SecretString) -> Result<AuthHeader, CallError> {
    let name = match connection.cloud {
        Some(Cloud::Azure) => Some("api-key"),
        Some(Cloud::Vertex) => Some("x-goog-api-key"),
        None => wires::format(connection.wire).key_header(),
    };
    match name {
        Some(name) => Ok((name, sensitive(key.expose_secret())?)),
        None => bearer(key),
    }
}

fn bearer(token: &SecretString) -> Result<AuthHeader, CallError> {
    Ok((
        AUTHORIZATION.as_str(),
        sensitive(&format!("Bearer {}", token.expose_secret()))?,
    ))
}

fn sensitive(text: &str) -> Result<HeaderValue, CallError> {
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| CallError::new(Cause::BadKey, "its key holds a line break or another control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn not_sent(error: &reqwest::Error) -> CallError {
    let mut causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let reason = root_cause(error);
    if causes.any(is_out_of_resources) {
        CallError::new(
            Cause::Exhausted,
            format!("waypost could not open a connection: {reason}"),
        )
    } else if error.is_connect() {
        CallError::new(Cause::Unreachable, format!("cannot be reached: {reason}"))
    } else {
        CallError::unavailable(format!("the connection broke before any answer: {reason}"))
    }
}

fn is_out_of_resources(error: &(dyn Error + 'static)) -> bool {
    let code = error
        .downcast_ref::<std::io::Error>()
        .and_then(std::io::Error::raw_os_error);
    code.is_some_and(|code| OUT_OF_RESOURCES.contains(&code))
}

fn unreachable(error: impl Error + 'static) -> CallError {
    CallError::new(Cause::Unreachable, format!("cannot be reached: {}", root_cause(&error)))
}
