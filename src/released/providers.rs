//! The providers' released entry points, which take text and give text.

use std::sync::Arc;

use crate::catalog::{Quirks, Subject};
use crate::config::Endpoint;
use crate::llm::{Adjustments, BlockKind, Event, Format, Request, Sampling, Wire};
use crate::message::{Message, read_messages};
use crate::providers::{
    Answer, CallError, Cause, Client, Decoder, Destination, Failure, FailureKind, Patience, Progress, Prompt,
    ProviderCall, ReadAs, Reading, StreamDecoder, fit,
};

impl Client {
    /// Sends the prompt and waits for the reply's headers. A refusal comes out of [`Answer::next`].
    pub async fn open(&self, endpoint: Endpoint, prompt: Prompt<'_>) -> Answer {
        let messages: Vec<Message> = prompt.messages.iter().map(|message| (*message).clone()).collect();
        let messages = read_messages(&messages, &mut Adjustments::default());
        let request = Request {
            messages: messages.as_ref().cloned().unwrap_or_default(),
            format: if prompt.json_mode { Format::JsonObject } else { Format::Text },
            sampling: Sampling { temperature: prompt.temperature, ..Sampling::default() },
            ..Request::default()
        };
        let destination = Destination {
            wire: endpoint.wire,
            model: prompt.model,
            reasons: false,
            quirks: quirks(endpoint.wire, endpoint.catalog_id.as_deref(), prompt.model),
            issuer: "".into(),
            max_tokens: prompt.max_tokens,
        };
        let fitted = fit(request, &destination);
        let patience =
            Patience { first_output: endpoint.first_token_timeout, trusts_keep_alives: false, trusts_pings: false };
        let mut call = ProviderCall::new(endpoint.into(), &fitted, patience);
        match messages {
            Ok(_) => call.send(self, &fitted).await,
            Err(error) => call.refuse(CallError::new(Cause::Invalid, error.to_string())),
        }
        Answer { quota: call.quota.map(|(quota, _)| quota), call, reading: Reading::default(), text_block: None }
    }
}

impl Answer {
    /// More text, or `None` once the answer is whole. The first text is never only white space.
    pub async fn next(&mut self) -> Result<Option<String>, Failure> {
        loop {
            let events = std::iter::from_fn(|| self.call.next_event());
            self.reading.add_text(events, &mut self.text_block);
            self.reading.copy(self.call.progress());
            if self.call.progress().has_content && !self.reading.text.is_empty() {
                return Ok(Some(std::mem::take(&mut self.reading.text)));
            }
            if let Some(ending) = self.call.ending() {
                self.call.drain().await;
                return ending.map(|_| None).map_err(Failure::of);
            }
            self.call.read().await;
        }
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }
}

impl Decoder {
    pub fn new(wire: Wire, catalog_id: Option<&str>) -> Self {
        let read_as = ReadAs { quirks: quirks(wire, catalog_id, ""), issuer: "".into(), answer_tool: None };
        Self { reading: Reading::default(), stream: StreamDecoder::new(wire, read_as), text_block: None }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.stream.feed(bytes);
        self.update();
    }

    /// The body has ended. Unless the answer was whole by then, it has failed: with `cause`, if it gave none itself.
    pub fn end(&mut self, cause: Option<Failure>) {
        self.stream.end(cause.map(|failure| CallError::new(failure.kind.cause(), failure.message)));
        self.update();
    }

    fn update(&mut self) {
        self.reading.add_text(std::iter::from_fn(|| self.stream.next_event()), &mut self.text_block);
        self.reading.copy(self.stream.progress());
    }
}

impl Reading {
    fn add_text(&mut self, events: impl Iterator<Item = Event>, text_block: &mut Option<usize>) {
        for event in events {
            match event {
                Event::Start(index, BlockKind::Text) => *text_block = Some(index),
                Event::Delta(index, text) if *text_block == Some(index) => self.text.push_str(&text),
                _ => {}
            }
        }
    }

    /// An answer with no text is whole here; only [`Answer::next`] fails it.
    fn copy(&mut self, progress: &Progress) {
        let failure = progress.ending.clone().and_then(Result::err).map(Failure::of);
        self.failure = failure.filter(|failure| failure.kind != FailureKind::Empty);
        self.is_over = progress.ending.is_some();
        self.is_whole = self.failure.is_none() && (self.is_over || progress.finish_reason.is_some());
        self.produced = progress.produced;
        self.usage = progress.usage;
        self.usage_is_final = progress.usage_is_final;
        self.finish_reason.clone_from(&progress.finish_reason);
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    fn of(error: CallError) -> Self {
        let kind = match error.cause {
            Cause::Unavailable | Cause::Unreachable | Cause::WrongUrl | Cause::Exhausted | Cause::BadAnswer => {
                FailureKind::Unavailable
            }
            Cause::TimedOut => FailureKind::TimedOut,
            Cause::RateLimited { wait } => FailureKind::RateLimited { wait },
            Cause::NoMoney => FailureKind::OutOfMoney,
            Cause::BadKey => FailureKind::Unauthorized,
            Cause::ModelRefused => FailureKind::ModelRefused,
            Cause::ContextTooLong => FailureKind::ContextTooLong,
            Cause::Empty | Cause::StoppedAtOnce | Cause::CapSpent | Cause::FilteredAnswer => FailureKind::Empty,
            Cause::Invalid
            | Cause::TooLarge
            | Cause::CapTooLarge { .. }
            | Cause::Parameter(_)
            | Cause::Filtered
            | Cause::Intercepted => FailureKind::BadRequest,
        };
        Self::new(kind, error.message)
    }
}

impl FailureKind {
    /// Words that are safe to show to any caller, unlike a provider's message, which may quote a prompt.
    pub fn label(self) -> &'static str {
        self.cause().label()
    }

    pub(super) fn cause(self) -> Cause {
        match self {
            Self::Unavailable => Cause::Unavailable,
            Self::TimedOut => Cause::TimedOut,
            Self::RateLimited { wait } => Cause::RateLimited { wait },
            Self::OutOfMoney => Cause::NoMoney,
            Self::Unauthorized => Cause::BadKey,
            Self::ModelRefused => Cause::ModelRefused,
            Self::ContextTooLong => Cause::ContextTooLong,
            Self::BadRequest => Cause::Invalid,
            Self::Empty => Cause::Empty,
        }
    }
}

fn quirks(wire: Wire, catalog_id: Option<&str>, model: &str) -> Arc<Quirks> {
    let quirks = Quirks::of(Subject { wire, catalog_id, model, reasons: false }, []);
    Arc::new(Quirks { think_tags: false, ..quirks })
}
