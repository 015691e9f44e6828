//! One call to a provider, from the request to the last byte of its answer.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    CallError, Cause, Client, Fitted, Parameter, Progress, Quota, StreamDecoder, betas, headers, refusal, wires,
};
use crate::config::Connection;
use crate::llm::{Event, FinishReason};
use crate::net::{read_up_to, root_cause};
use crate::{clock, json};

/// The silence that an answer may keep once it has begun.
const STALL_LIMIT: Duration = Duration::from_secs(120);
/// How long signs of life alone, with no output, keep a call open.
const KEEP_ALIVE_LIMIT: Duration = Duration::from_secs(10 * 60);
/// A body that is read to its end leaves its connection open for the next call.
const DRAIN_LIMIT: Duration = Duration::from_millis(50);
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);
/// Tried where a provider reserves the whole cap from its quota for the minute, and that has no room for more.
const MODEST_CAP: u64 = 32_000;
const MAX_REFUSAL_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 400;
/// What may come before the first word, all of which is kept in memory.
const MAX_PRELUDE_BYTES: u64 = 4 << 20;
/// Signatures and encrypted reasoning are kept whole, and no limit on the answer's text covers them.
const MAX_SIGNATURE_BYTES: usize = 8 << 20;

/// How long a model may be silent, and what starts that wait afresh.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub first_output: Duration,
    /// By any byte, even a comment.
    pub reset_by_keep_alive: bool,
    /// By Anthropic's `ping`, which is sent only once the model has the request.
    pub reset_by_ping: bool,
}

/// Dropping it closes the connection.
pub(crate) struct ProviderCall {
    connection: Connection,
    timeouts: Timeouts,
    has_stop_sequence: bool,
    /// Whether its cap is waypost's choice, and so large that it alone may be over the quota.
    reserves_much: bool,
    decoder: StreamDecoder,
    response: Option<reqwest::Response>,
    silent_after: Instant,
    last_output: Instant,
    pub quotas: Vec<Quota>,
    /// The HTTP status of the reply, once there is one.
    pub status: Option<u16>,
}

impl ProviderCall {
    /// Nothing is sent until [`ProviderCall::send`]. A call that is given up in the middle of that can still be billed.
    pub(crate) fn new(connection: Connection, fitted: &Fitted, timeouts: Timeouts) -> Self {
        let now = Instant::now();
        Self {
            decoder: StreamDecoder::new(fitted.wire, fitted.read_as.clone()),
            connection,
            timeouts,
            has_stop_sequence: !fitted.request.sampling.stop.is_empty() || !fitted.read_as.stops.is_empty(),
            reserves_much: fitted.quirks().reserves_cap
                && fitted.request.sampling.max_tokens.is_none()
                && fitted.max_tokens > MODEST_CAP,
            response: None,
            silent_after: now + timeouts.first_output,
            last_output: now,
            quotas: Vec::new(),
            status: None,
        }
    }

    /// Waits for the reply's headers. A refusal shows in [`ProviderCall::ending`].
    pub(crate) async fn send(&mut self, client: &Client, fitted: &Fitted) {
        let response = match timeout_at(self.silent_after, client.send(&mut self.connection, fitted)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return self.decoder.end(Some(error)),
            Err(_) => return self.decoder.end(Some(self.silence())),
        };
        self.status = Some(response.status().as_u16());
        self.quotas = headers::quotas(response.headers(), clock::now());
        if response.status().is_success() {
            self.decoder.transcript.progress.is_accepted = true;
            self.response = Some(response);
        } else {
            Box::pin(self.read_refusal(response, fitted)).await;
        }
    }

    /// Reads more of the reply, so that there may be new events. It does nothing once the answer has ended.
    pub(crate) async fn read(&mut self) {
        let Some(response) = &mut self.response else {
            return self.decoder.end(None);
        };
        match timeout_at(self.silent_after, response.chunk()).await {
            Ok(Ok(Some(bytes))) => self.feed(&bytes),
            Ok(Ok(None)) => self.decoder.end(None),
            Ok(Err(error)) => {
                let broken = CallError::unavailable(format!("the stream broke: {}", root_cause(&error)));
                self.decoder.end(Some(broken));
            }
            Err(_) => self.decoder.end(Some(self.silence())),
        }
    }

    /// The oldest event that has been read and not yet taken.
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        self.decoder.transcript.events.pop_front()
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.decoder.transcript.progress
    }

    /// `None` while more may come. An error's message is short, on one line, and free of the provider's key.
    pub(crate) fn ending(&self) -> Option<Result<FinishReason, CallError>> {
        let ending = self.progress().ending.clone()?;
        Some(ending.map_err(|error| match error.cause {
            Cause::Empty if self.has_stop_sequence => CallError::new(
                Cause::StoppedAtOnce,
                "the answer held no text; a stop sequence may have come first",
            ),
            Cause::RateLimited { .. } if self.reserves_much && !self.progress().has_begun => CallError {
                cause: Cause::CapTooLarge {
                    limit: Some(MODEST_CAP),
                },
                ..redacted(error, &self.connection)
            },
            _ => redacted(error, &self.connection),
        }))
    }

    /// Keeps the connection for the next call, if the answer has ended properly.
    pub(crate) async fn drain(&mut self) {
        if let Some(response) = self.response.take()
            && matches!(self.progress().ending, Some(Ok(_)))
        {
            timeout(DRAIN_LIMIT, read_up_to(response, MAX_REFUSAL_BYTES)).await.ok();
        }
    }

    async fn read_refusal(&mut self, response: reqwest::Response, fitted: &Fitted) {
        let status = response.status();
        let headers = response.headers().clone();
        let body = timeout(REFUSAL_TIMEOUT, read_up_to(response, MAX_REFUSAL_BYTES)).await;
        let body = body.ok().flatten().unwrap_or_default();
        let transcript = &mut self.decoder.transcript;
        let mut error = refusal::of_status(status, &headers, &body, clock::now());
        // A proxy with only chat completions is not down, and may well take the request there.
        if fitted.has_changed_api && (error.cause == Cause::WrongUrl || matches!(status.as_u16(), 404 | 405 | 501)) {
            let message = format!("HTTP {status}: it has no Responses API for this model");
            error = CallError::new(Cause::Parameter(Parameter::ResponsesApi), message);
        }
        let has_own_remedy = match error.cause {
            Cause::Parameter(Parameter::EarlierThinking) => true,
            Cause::Parameter(Parameter::Betas) => betas::are_refused_in(&fitted.passed.headers, &error.message),
            _ => false,
        };
        let is_of_request = matches!(error.cause, Cause::Invalid | Cause::Parameter(_));
        if is_of_request && fitted.has_hosted_tool_refused_in(&error) {
            error.cause = Cause::Parameter(Parameter::HostedTools);
        } else if is_of_request && !has_own_remedy && fitted.passed.is_refused_in(&error.message) {
            error.cause = Cause::Parameter(Parameter::UnknownFields);
        }
        transcript.fail(error);
        // A model that used up its cap in reasoning is billed for that, although the reply is a 400.
        let parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let places = [&parsed["usage"], &parsed["error"]["usage"]];
        if let Some(usage) = places.into_iter().find(|usage| usage.is_object()) {
            transcript.count(wires::read_openai_usage(
                usage,
                transcript.read_as.quirks.reasoning_apart,
            ));
            transcript.progress.usage_is_final = true;
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        let produced = self.progress().produced;
        let hosted_steps = self.progress().hosted.steps;
        let pings = self.decoder.transcript.pings;
        self.decoder.feed(bytes);
        let transcript = &self.decoder.transcript;
        let progress = &transcript.progress;
        let allowed = self.timeouts.first_output.max(if progress.has_content {
            STALL_LIMIT
        } else {
            Duration::ZERO
        });
        let is_at_work = self.timeouts.reset_by_keep_alive
            || transcript.is_thinking()
            || (self.timeouts.reset_by_ping && transcript.pings > pings);
        let now = Instant::now();
        if progress.produced > produced || progress.hosted.steps > hosted_steps {
            self.last_output = now;
            self.silent_after = now + allowed;
        } else if is_at_work {
            self.silent_after = (now + allowed).min(self.last_output + KEEP_ALIVE_LIMIT.max(allowed));
        }
        if !progress.has_content && progress.produced > MAX_PRELUDE_BYTES {
            self.decoder
                .transcript
                .fail(CallError::new(Cause::Empty, "4 MiB came before any word of the answer"));
        } else if transcript.signature_bytes > MAX_SIGNATURE_BYTES {
            self.decoder
                .transcript
                .fail(CallError::new(Cause::BadAnswer, "its signatures are too long to keep"));
        }
    }

    fn silence(&self) -> CallError {
        let message = if self.progress().has_content {
            "the answer stalled".into()
        } else {
            format!("no content within {} ms", self.timeouts.first_output.as_millis())
        };
        CallError::new(Cause::TimedOut, message)
    }
}

/// `error` with its message short, on one line, and free of the provider's secrets.
pub(super) fn redacted(error: CallError, connection: &Connection) -> CallError {
    let message = connection.redact(&error.message).replace(char::is_control, " ");
    CallError::new(error.cause, json::excerpt(&message, MAX_MESSAGE_BYTES))
}
