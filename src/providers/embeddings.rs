//! Calls for embeddings. A request is cut into batches that its target takes, and each batch is one call.

use std::collections::VecDeque;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::time::timeout;

use super::call::redacted;
use super::client::Endpoint;
use super::{CallError, Cause, Client, Quota, headers, refusal, wires};
use crate::catalog::EmbeddingApi;
use crate::clock;
use crate::config::Connection;
use crate::llm::{Adjustments, EmbeddingInput, EmbeddingRequest, Vector};
use crate::net::read_up_to;

/// About twice the largest batch, with its numbers written out one to a line.
const MAX_REPLY_BYTES: usize = 32 << 20;

/// One request at one target.
pub(crate) struct Embedder<'a> {
    pub client: &'a Client,
    pub connection: &'a Connection,
    pub api: EmbeddingApi,
    /// As the provider calls it.
    pub model: &'a str,
    /// Whether the model serves chat too, and so may turn out to make no embeddings.
    pub is_for_chat: bool,
    pub timeout: Duration,
    pub request: &'a EmbeddingRequest,
}

/// The places of some inputs in their request.
pub(crate) type Batch = Vec<usize>;

pub(crate) struct BatchReply {
    /// One for each input, in order.
    pub vectors: Result<Vec<Vector>, CallError>,
    /// Whether the provider did the work, even if its answer is of no use.
    pub is_billed: bool,
    pub status: Option<u16>,
    pub tokens: Option<u64>,
    pub quotas: Vec<Quota>,
}

/// How one API is asked for embeddings. Each lies in its wire's folder.
pub(super) struct EmbeddingFormat {
    /// The limits on one call. Some are below the provider's own, to keep a reply small in memory.
    pub max_inputs: usize,
    pub max_tokens: u64,
    /// Whether it has a place for a field that the caller added.
    pub takes_field: fn(&str) -> bool,
    pub request: fn(&Embedder, &Endpoint, &[&EmbeddingInput]) -> RequestBuilder,
    pub read: fn(&HeaderMap, &[u8]) -> Option<Embeddings>,
}

/// What a reply says.
pub(super) struct Embeddings {
    pub vectors: Vec<Vector>,
    pub tokens: Option<u64>,
}

impl Embedder<'_> {
    fn format(&self) -> EmbeddingFormat {
        wires::embedding_format(self.api)
    }

    pub(crate) fn calls_at_once(&self) -> usize {
        if self.format().max_inputs == 1 { 16 } else { 4 }
    }

    pub(crate) fn batches(&self, places: impl IntoIterator<Item = usize>) -> VecDeque<Batch> {
        let EmbeddingFormat {
            max_inputs, max_tokens, ..
        } = self.format();
        let mut batches: VecDeque<Batch> = VecDeque::new();
        let mut tokens = 0;
        for place in places {
            let size = self.request.inputs[place].most_tokens();
            tokens += size;
            match batches
                .back_mut()
                .filter(|batch| batch.len() < max_inputs && tokens <= max_tokens)
            {
                Some(batch) => batch.push(place),
                None => {
                    batches.push_back(vec![place]);
                    tokens = size;
                }
            }
        }
        batches
    }

    /// The caller's fields that this API has no place for.
    pub(crate) fn adjustments(&self) -> Adjustments {
        let mut adjustments = Adjustments::default();
        let takes_field = self.format().takes_field;
        for name in self.request.extra.keys().filter(|name| !takes_field(name)) {
            adjustments.note(name, "left out, as the model does not take it");
        }
        adjustments
    }

    pub(crate) async fn call(&self, batch: &[usize]) -> BatchReply {
        let mut connection = self.connection.clone();
        let mut reply = BatchReply {
            vectors: Ok(Vec::new()),
            is_billed: false,
            status: None,
            tokens: None,
            quotas: Vec::new(),
        };
        let outcome = timeout(self.timeout, self.exchange(&mut connection, batch, &mut reply)).await;
        let outcome = outcome.unwrap_or_else(|_| {
            reply.is_billed = true;
            Err(CallError::new(
                Cause::TimedOut,
                format!("no answer within {} ms", self.timeout.as_millis()),
            ))
        });
        BatchReply {
            vectors: outcome.map_err(|error| redacted(error, &connection)),
            ..reply
        }
    }

    /// Notes in `reply` what it learns on the way.
    async fn exchange(
        &self,
        connection: &mut Connection,
        batch: &[usize],
        reply: &mut BatchReply,
    ) -> Result<Vec<Vector>, CallError> {
        let inputs: Vec<_> = batch.iter().map(|place| &self.request.inputs[*place]).collect();
        let format = self.format();
        let endpoint = self.client.endpoint(connection, Some(self.model)).await?;
        let request = (format.request)(self, &endpoint, &inputs);
        let response = self.client.execute(connection, request).await?;
        let status = response.status();
        reply.status = Some(status.as_u16());
        let headers = response.headers().clone();
        reply.quotas = headers::quotas(&headers, clock::now());
        let body = read_up_to(response, MAX_REPLY_BYTES).await;
        if !status.is_success() {
            let error = refusal::of_status(status, &headers, &body.unwrap_or_default(), clock::now());
            return Err(self.reclassified(error, status));
        }
        let Some(body) = body else {
            reply.is_billed = true;
            return Err(CallError::unavailable("its answer broke off, or was over 32 MiB"));
        };
        let parsed = (format.read)(&headers, &body).ok_or_else(|| self.reclassified(unreadable(&body), status))?;
        reply.is_billed = true;
        reply.tokens = parsed.tokens;
        self.check(parsed.vectors, batch.len())
    }

    fn check(&self, vectors: Vec<Vector>, inputs: usize) -> Result<Vec<Vector>, CallError> {
        let bad = |message: String| Err(CallError::new(Cause::BadAnswer, message));
        if vectors.len() != inputs {
            return bad(format!("it gave {} vectors for {inputs} inputs", vectors.len()));
        }
        if vectors
            .iter()
            .any(|vector| vector.is_empty() || !vector.iter().all(|number| number.is_finite()))
        {
            return bad("it gave a vector that is empty or not all numbers".into());
        }
        let length = vectors.first().map_or(0, Vec::len);
        match self.request.dimensions.filter(|wanted| *wanted as usize != length) {
            Some(wanted) => {
                let message = format!("it gave {length} dimensions and not {wanted}; leave `dimensions` out");
                Err(CallError::new(Cause::Invalid, message))
            }
            None => Ok(vectors),
        }
    }

    /// That a server or a chat model makes no embeddings must not shut anyone out of chat.
    fn reclassified(&self, error: CallError, status: StatusCode) -> CallError {
        let makes_none = matches!(error.cause, Cause::WrongUrl | Cause::ModelRefused)
            || status == StatusCode::NOT_IMPLEMENTED
            || (error.cause == Cause::Unavailable && error.message.contains("not support embeddings"));
        let cause = match error.cause {
            _ if makes_none && self.is_for_chat => Cause::Invalid,
            _ if makes_none => Cause::ModelRefused,
            // These are ways to mend a chat.
            Cause::Parameter(_) | Cause::CapTooLarge { .. } | Cause::CapSpent => Cause::Invalid,
            cause => cause,
        };
        CallError { cause, ..error }
    }
}

fn unreadable(body: &[u8]) -> CallError {
    /// An error is short, and anything longer is not worth parsing a second time.
    const MAX_ERROR_BYTES: usize = 64 << 10;
    if body.len() <= MAX_ERROR_BYTES
        && let Ok(event) = serde_json::from_slice::<Value>(body)
        && !event["error"].is_null()
    {
        return refusal::in_stream(&event);
    }
    CallError::unavailable("its answer is not a list of embeddings")
}
