//! Calls for embeddings. A request is cut into batches that its target takes, and each batch is one call.

mod bedrock;
mod google;
mod openai;

use std::collections::VecDeque;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::time::timeout;

use super::call::cleaned;
use super::{CallError, Cause, Client, Quota, headers, refusal};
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

/// What each API's file writes.
struct Post {
    path: Vec<String>,
    body: String,
}

/// What each API's file reads.
struct Parsed {
    vectors: Vec<Vector>,
    tokens: Option<u64>,
}

impl Embedder<'_> {
    /// The most inputs and tokens in one call. Some are below the provider's own, to keep a reply small in memory.
    fn limits(&self) -> (usize, u64) {
        match self.api {
            EmbeddingApi::Compatible => (128, 300_000),
            EmbeddingApi::OpenAi => (512, 300_000),
            EmbeddingApi::Mistral => (128, 16_000),
            EmbeddingApi::Gemini => (100, u64::MAX),
            EmbeddingApi::VertexPredict => (250, 20_000),
            EmbeddingApi::Cohere => (96, u64::MAX),
            EmbeddingApi::VertexContent | EmbeddingApi::Titan => (1, u64::MAX),
        }
    }

    pub(crate) fn calls_at_once(&self) -> usize {
        if self.limits().0 == 1 { 16 } else { 4 }
    }

    pub(crate) fn batches(&self, places: impl IntoIterator<Item = usize>) -> VecDeque<Batch> {
        let (most_inputs, most_tokens) = self.limits();
        let mut batches: VecDeque<Batch> = VecDeque::new();
        let mut tokens = 0;
        for place in places {
            let size = self.request.inputs[place].most_tokens();
            tokens += size;
            match batches.back_mut().filter(|batch| batch.len() < most_inputs && tokens <= most_tokens) {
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
        for name in self.request.extra.keys().filter(|name| !self.takes(name)) {
            adjustments.note(name, "left out, as the model does not take it");
        }
        adjustments
    }

    fn takes(&self, field: &str) -> bool {
        match self.api {
            EmbeddingApi::Compatible | EmbeddingApi::OpenAi => true,
            EmbeddingApi::Gemini | EmbeddingApi::VertexContent | EmbeddingApi::VertexPredict => field == "task_type",
            EmbeddingApi::Cohere => field == "input_type",
            EmbeddingApi::Mistral | EmbeddingApi::Titan => false,
        }
    }

    pub(crate) async fn call(&self, batch: &[usize]) -> BatchReply {
        let mut connection = self.connection.clone();
        let mut reply =
            BatchReply { vectors: Ok(Vec::new()), is_billed: false, status: None, tokens: None, quotas: Vec::new() };
        let outcome = timeout(self.timeout, self.exchange(&mut connection, batch, &mut reply)).await;
        let outcome = outcome.unwrap_or_else(|_| {
            reply.is_billed = true;
            Err(CallError::new(Cause::TimedOut, format!("no answer within {} ms", self.timeout.as_millis())))
        });
        BatchReply { vectors: outcome.map_err(|error| cleaned(error, &connection)), ..reply }
    }

    /// Notes in `reply` what it learns on the way.
    async fn exchange(
        &self,
        connection: &mut Connection,
        batch: &[usize],
        reply: &mut BatchReply,
    ) -> Result<Vec<Vector>, CallError> {
        let inputs: Vec<_> = batch.iter().map(|place| &self.request.inputs[*place]).collect();
        let Post { path, body } = self.write(&inputs);
        let base_url = self.client.base_url(connection, Some(self.model)).await?;
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        let response = self.client.execute(connection, self.client.post(&base_url, &path).body(body)).await?;
        let status = response.status();
        reply.status = Some(status.as_u16());
        let headers = response.headers().clone();
        reply.quotas = headers::quotas(&headers, clock::now());
        let body = read_up_to(response, MAX_REPLY_BYTES).await;
        if !status.is_success() {
            let error = refusal::of_status(status, &headers, &body.unwrap_or_default(), clock::now());
            return Err(self.blamed_fairly(error, status));
        }
        let Some(body) = body else {
            reply.is_billed = true;
            return Err(CallError::unavailable("its answer broke off, or was over 32 MiB"));
        };
        let parsed = self.read(&headers, &body).ok_or_else(|| self.blamed_fairly(unreadable(&body), status))?;
        reply.is_billed = true;
        reply.tokens = parsed.tokens;
        self.check(parsed.vectors, batch.len())
    }

    fn write(&self, inputs: &[&EmbeddingInput]) -> Post {
        match self.api {
            EmbeddingApi::Compatible | EmbeddingApi::OpenAi | EmbeddingApi::Mistral => openai::write(self, inputs),
            EmbeddingApi::Gemini => google::write_batch(self, inputs),
            EmbeddingApi::VertexContent => google::write_content(self, inputs[0]),
            EmbeddingApi::VertexPredict => google::write_prediction(self, inputs),
            EmbeddingApi::Titan => bedrock::write_titan(self, inputs[0]),
            EmbeddingApi::Cohere => bedrock::write_cohere(self, inputs),
        }
    }

    fn read(&self, headers: &HeaderMap, body: &[u8]) -> Option<Parsed> {
        match self.api {
            EmbeddingApi::Compatible | EmbeddingApi::OpenAi | EmbeddingApi::Mistral => openai::read(body),
            EmbeddingApi::Gemini | EmbeddingApi::VertexContent => google::read_contents(body),
            EmbeddingApi::VertexPredict => google::read_predictions(body),
            EmbeddingApi::Titan => bedrock::read_titan(body),
            EmbeddingApi::Cohere => bedrock::read_cohere(headers, body),
        }
    }

    fn check(&self, vectors: Vec<Vector>, inputs: usize) -> Result<Vec<Vector>, CallError> {
        let bad = |message: String| Err(CallError::new(Cause::BadAnswer, message));
        if vectors.len() != inputs {
            return bad(format!("it gave {} vectors for {inputs} inputs", vectors.len()));
        }
        if vectors.iter().any(|vector| vector.is_empty() || !vector.iter().all(|number| number.is_finite())) {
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
    fn blamed_fairly(&self, error: CallError, status: StatusCode) -> CallError {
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
    let parsed = Some(body).filter(|body| body.len() <= MAX_ERROR_BYTES).map(serde_json::from_slice::<Value>);
    match parsed {
        Some(Ok(event)) if !event["error"].is_null() => refusal::in_stream(&event),
        _ => CallError::unavailable("its answer is not a list of embeddings"),
    }
}
