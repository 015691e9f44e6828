//! Gives a fitted request its address and its credential, and sends it.

use std::error::Error;
use std::sync::Arc;

use http::HeaderValue;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use secrecy::ExposeSecret;
use url::Url;

use super::{CallError, Cause, Fitted, anthropic, bedrock, gemini, openai, responses};
use crate::aws::Aws;
use crate::catalog::Api;
use crate::config::Endpoint;
use crate::llm::Wire;
use crate::net::{joined, root_cause};

/// `ENOMEM`, `ENFILE` and `EMFILE`, which have these numbers on Linux and macOS.
const OUT_OF_RESOURCES: [i32; 3] = [12, 23, 24];

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    aws: Arc<Aws>,
}

impl Client {
    pub fn new(http: reqwest::Client, aws: Arc<Aws>) -> Self {
        Self { http, aws }
    }

    /// Returns when the reply's headers have come.
    pub(super) async fn send(&self, endpoint: &Endpoint, fitted: &Fitted) -> Result<reqwest::Response, CallError> {
        let request = self.request(endpoint, fitted).await?;
        self.http.execute(request).await.map_err(|error| not_sent(&error))
    }

    async fn request(&self, endpoint: &Endpoint, fitted: &Fitted) -> Result<reqwest::Request, CallError> {
        let base_url = self.base_url(endpoint).await?;
        let post = |path: &[&str]| self.http.post(joined(base_url.clone(), path));
        let model = fitted.model.as_str();
        let mut request = match endpoint.wire {
            Wire::OpenAi if fitted.quirks().api == Api::Responses => post(&["responses"]).body(responses::body(fitted)),
            Wire::OpenAi => post(&["chat", "completions"]).body(openai::body(fitted)),
            Wire::Anthropic => {
                post(&["messages"]).header("anthropic-version", anthropic::VERSION).body(anthropic::body(fitted))
            }
            Wire::Gemini => {
                let method = format!("{model}:streamGenerateContent");
                post(&["models", &method]).query(&[("alt", "sse")]).body(gemini::body(fitted))
            }
            Wire::Bedrock => post(&["model", model, "converse-stream"]).body(bedrock::body(fitted)),
        };
        for (name, value) in &fitted.passed.headers {
            request = request.header(name, value);
        }
        if let Some(key) = &endpoint.key {
            let (name, value) = key_header(endpoint.wire, key.expose_secret())?;
            request = request.header(name, value);
        }
        let mut request = request.header(CONTENT_TYPE, "application/json").build().map_err(unreachable)?;
        if endpoint.wire == Wire::Bedrock && endpoint.key.is_none() {
            self.aws.sign("bedrock", &mut request).await.map_err(unreachable)?;
        }
        Ok(request)
    }

    async fn base_url(&self, endpoint: &Endpoint) -> Result<Url, CallError> {
        if let Some(url) = &endpoint.base_url {
            return Ok(url.clone());
        }
        let regional = self.aws.endpoint("bedrock-runtime", "BEDROCK_RUNTIME").await.map_err(unreachable)?;
        regional.parse().map_err(unreachable)
    }
}

fn key_header(wire: Wire, key: &str) -> Result<(&'static str, HeaderValue), CallError> {
    let (name, text) = match wire {
        Wire::Anthropic => ("x-api-key", key.to_owned()),
        Wire::Gemini => ("x-goog-api-key", key.to_owned()),
        Wire::OpenAi | Wire::Bedrock => (AUTHORIZATION.as_str(), format!("Bearer {key}")),
    };
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| CallError::new(Cause::BadKey, "its key holds a line break or another control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn not_sent(error: &reqwest::Error) -> CallError {
    let mut causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let reason = root_cause(error);
    if causes.any(is_out_of_resources) {
        CallError::new(Cause::Exhausted, format!("waypost could not open a connection: {reason}"))
    } else if error.is_connect() {
        CallError::new(Cause::Unreachable, format!("cannot be reached: {reason}"))
    } else {
        CallError::unavailable(format!("the connection broke before any answer: {reason}"))
    }
}

fn is_out_of_resources(error: &(dyn Error + 'static)) -> bool {
    let code = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::raw_os_error);
    code.is_some_and(|code| OUT_OF_RESOURCES.contains(&code))
}

fn unreachable(error: impl Error + 'static) -> CallError {
    CallError::new(Cause::Unreachable, format!("cannot be reached: {}", root_cause(&error)))
}
