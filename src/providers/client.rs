//! One call to a provider, from the request to the last byte of its answer.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    Decoder, Endpoint, Failure, FailureKind, Prompt, Quota, Reading, Wire, anthropic, bedrock, gemini, headers, openai,
    refusal,
};
use crate::aws::Aws;
use crate::net::{joined, read_up_to, root_cause};
use crate::{clock, json};

/// The silence that an answer may keep once it has begun.
const STALL_LIMIT: Duration = Duration::from_secs(120);
/// A body that is read to its end leaves its connection open for the next call.
const DRAIN_LIMIT: Duration = Duration::from_millis(50);
const MAX_REFUSAL_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 300;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    aws: Arc<Aws>,
}

/// A call in progress. Dropping it closes the connection.
pub struct Answer {
    endpoint: Endpoint,
    decoder: Decoder,
    response: Option<reqwest::Response>,
    silent_after: Instant,
    has_text: bool,
    pub quota: Option<Quota>,
}

impl Client {
    pub fn new(http: reqwest::Client, aws: Arc<Aws>) -> Self {
        Self { http, aws }
    }

    /// Sends the prompt and waits for the reply's headers. A refusal comes out of [`Answer::next`].
    pub async fn open(&self, endpoint: Endpoint, prompt: Prompt<'_>) -> Answer {
        let mut answer = Answer {
            decoder: Decoder::new(endpoint.wire, endpoint.catalog_id.as_deref()),
            response: None,
            silent_after: Instant::now() + endpoint.first_token_timeout,
            has_text: false,
            quota: None,
            endpoint,
        };
        let sent = timeout_at(answer.silent_after, self.send(&answer.endpoint, prompt, &mut answer.quota)).await;
        match sent.unwrap_or_else(|_| Err(answer.silence())) {
            Ok(response) => answer.response = Some(response),
            Err(failure) => answer.decoder.end(Some(failure)),
        }
        answer
    }

    async fn send(
        &self,
        endpoint: &Endpoint,
        prompt: Prompt<'_>,
        quota: &mut Option<Quota>,
    ) -> Result<reqwest::Response, Failure> {
        let request = self.request(endpoint, prompt).await?;
        let response = self.http.execute(request).await.map_err(unreachable)?;
        let (status, now) = (response.status(), clock::now());
        *quota = headers::quota(response.headers(), now);
        if status.is_success() {
            return Ok(response);
        }
        let headers = response.headers().clone();
        let body = timeout(Duration::from_secs(2), read_up_to(response, MAX_REFUSAL_BYTES)).await;
        Err(refusal::of_status(status, &headers, &body.ok().flatten().unwrap_or_default(), now))
    }

    async fn request(&self, endpoint: &Endpoint, prompt: Prompt<'_>) -> Result<reqwest::Request, Failure> {
        let base_url = match &endpoint.base_url {
            Some(url) => url.clone(),
            None => {
                let regional = self.aws.endpoint("bedrock-runtime", "BEDROCK_RUNTIME").await;
                regional.map_err(unreachable)?.parse().map_err(unreachable)?
            }
        };
        let wire = match endpoint.wire {
            Wire::OpenAi => openai::request(&prompt, endpoint.catalog_id.as_deref()),
            Wire::Anthropic => anthropic::request(&prompt),
            Wire::Gemini => gemini::request(&prompt),
            Wire::Bedrock => bedrock::request(&prompt)?,
        };
        let url = joined(base_url, &wire.path);
        let request = self.http.post(url).header(CONTENT_TYPE, "application/json").body(json::text(&wire.body));
        let (mut request, key_header, scheme) = match endpoint.wire {
            Wire::Anthropic => (request.header("anthropic-version", anthropic::VERSION), "x-api-key", ""),
            Wire::Gemini => (request.query(&[("alt", "sse")]), "x-goog-api-key", ""),
            Wire::OpenAi | Wire::Bedrock => (request, AUTHORIZATION.as_str(), "Bearer "),
        };
        if let Some(key) = &endpoint.key {
            let mut value = HeaderValue::try_from(format!("{scheme}{}", key.expose_secret())).map_err(|_| {
                Failure::new(FailureKind::Unauthorized, "its key holds a line break or another control character")
            })?;
            value.set_sensitive(true);
            request = request.header(key_header, value);
        }
        let mut request = request.build().map_err(unreachable)?;
        if endpoint.wire == Wire::Bedrock && endpoint.key.is_none() {
            self.aws.sign("bedrock", &mut request).await.map_err(unreachable)?;
        }
        Ok(request)
    }
}

impl Answer {
    /// More text, or `None` once the answer is whole. The first text is never only white space.
    pub async fn next(&mut self) -> Result<Option<String>, Failure> {
        loop {
            let reading = &mut self.decoder.reading;
            self.has_text |= !reading.text.trim_start().is_empty();
            if self.has_text && !reading.text.is_empty() {
                return Ok(Some(std::mem::take(&mut reading.text)));
            }
            if reading.is_over {
                return self.outcome().await.map(|()| None);
            }
            self.read().await;
        }
    }

    pub fn reading(&self) -> &Reading {
        &self.decoder.reading
    }

    async fn read(&mut self) {
        let Some(response) = &mut self.response else {
            return self.decoder.end(None);
        };
        let before = self.decoder.reading.produced;
        match timeout_at(self.silent_after, response.chunk()).await {
            Ok(Ok(Some(bytes))) => self.decoder.feed(&bytes),
            Ok(Ok(None)) => self.decoder.end(None),
            Ok(Err(error)) => {
                self.decoder.end(Some(Failure::unavailable(format!("the stream broke: {}", root_cause(&error)))))
            }
            Err(_) => self.decoder.end(Some(self.silence())),
        }
        // Reasoning is a sign of life; comments and pings are not.
        let reading = &self.decoder.reading;
        if reading.produced > before {
            let has_begun = self.has_text || !reading.text.trim_start().is_empty();
            let allowed = self.endpoint.first_token_timeout.max(if has_begun { STALL_LIMIT } else { Duration::ZERO });
            self.silent_after = Instant::now() + allowed;
        }
        if !self.has_text && reading.text.len() > super::sse::MAX_EVENT_BYTES && reading.text.trim_start().is_empty() {
            self.decoder.end(Some(Failure::new(FailureKind::Empty, "the answer held only white space")));
        }
    }

    async fn outcome(&mut self) -> Result<(), Failure> {
        let (response, reading) = (self.response.take(), &self.decoder.reading);
        if let Some(failure) = &reading.failure {
            let key = self.endpoint.key.as_ref().map(ExposeSecret::expose_secret);
            let message = key.map_or(failure.message.clone(), |key| failure.message.replace(key, "[key]"));
            return Err(Failure::new(
                failure.kind,
                json::excerpt(&message.replace(char::is_control, " "), MAX_MESSAGE_BYTES),
            ));
        }
        if !self.has_text {
            let reason = reading.finish_reason.as_deref().unwrap_or("none");
            return Err(Failure::new(FailureKind::Empty, format!("the answer held no text (finish reason: {reason})")));
        }
        if let Some(response) = response {
            timeout(DRAIN_LIMIT, read_up_to(response, MAX_REFUSAL_BYTES)).await.ok();
        }
        Ok(())
    }

    fn silence(&self) -> Failure {
        let message = if self.has_text {
            "the answer stalled".into()
        } else {
            format!("no content within {} ms", self.endpoint.first_token_timeout.as_millis())
        };
        Failure::new(FailureKind::TimedOut, message)
    }
}

fn unreachable(error: impl std::error::Error + 'static) -> Failure {
    Failure::unavailable(format!("cannot be reached: {}", root_cause(&error)))
}
