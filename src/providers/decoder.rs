//! From the bytes of a reply to its events, usage and ending. No I/O, and no dependence on where bytes are split.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::transcript::{Progress, ReadAs, Transcript};
use super::{CallError, anthropic, bedrock, gemini, openai, responses, sse};
use crate::catalog::Api;
use crate::llm::{Event, Wire};

/// The first and last events of a response repeat the request's tools, which may be most of a request.
const MAX_ECHO_BYTES: usize = 4 << 20;

pub(crate) struct StreamDecoder {
    reader: Reader,
    events: sse::Decoder,
    pub(super) transcript: Transcript,
}

/// Each wire's reader, with what it must remember between events.
enum Reader {
    OpenAi(openai::Reader),
    Responses(responses::Reader),
    Anthropic(anthropic::Reader),
    Gemini(gemini::Reader),
    Bedrock(bedrock::Reader),
}

impl StreamDecoder {
    pub(crate) fn new(wire: Wire, read_as: ReadAs) -> Self {
        let reader = match wire {
            Wire::OpenAi if read_as.quirks.api == Api::Responses => Reader::Responses(responses::Reader::default()),
            Wire::OpenAi => Reader::OpenAi(openai::Reader::default()),
            Wire::Anthropic => Reader::Anthropic(anthropic::Reader::default()),
            Wire::Gemini => Reader::Gemini(gemini::Reader::default()),
            Wire::Bedrock => Reader::Bedrock(bedrock::Reader::default()),
        };
        let echo_bytes = if matches!(reader, Reader::Responses(_)) { MAX_ECHO_BYTES } else { 0 };
        Self { reader, events: sse::Decoder::with_room_for(echo_bytes), transcript: Transcript::new(read_as) }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        if let Err(error) = self.read(bytes) {
            self.transcript.fail(error);
        }
    }

    /// The body has ended. Unless the answer was whole by then, it has failed: with `cause`, if it gave none itself.
    pub(crate) fn end(&mut self, cause: Option<CallError>) {
        let last_event = self.events.finish().filter(|data| serde_json::from_slice::<IgnoredAny>(data).is_ok());
        if let Some(data) = last_event.filter(|_| !self.transcript.is_over())
            && let Err(error) = self.read_event(&data)
        {
            self.transcript.fail(error);
        }
        self.transcript.end(cause);
    }

    pub(crate) fn next_event(&mut self) -> Option<Event> {
        self.transcript.events.pop_front()
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.transcript.progress
    }

    fn read(&mut self, mut bytes: &[u8]) -> Result<(), CallError> {
        if let Reader::Bedrock(reader) = &mut self.reader {
            return reader.read(&mut self.transcript, bytes);
        }
        while !self.transcript.is_over()
            && let Some(data) = self.events.next_in_place(&mut bytes)?
        {
            self.read_event(&data)?;
        }
        Ok(())
    }

    fn read_event(&mut self, data: &[u8]) -> Result<(), CallError> {
        match &mut self.reader {
            Reader::OpenAi(reader) => reader.read(&mut self.transcript, data),
            Reader::Responses(reader) => reader.read(&mut self.transcript, data),
            Reader::Anthropic(reader) => reader.read(&mut self.transcript, data),
            Reader::Gemini(reader) => reader.read(&mut self.transcript, data),
            Reader::Bedrock(_) => Ok(()),
        }
    }
}

impl From<sse::EventTooLong> for CallError {
    fn from(error: sse::EventTooLong) -> Self {
        Self::unavailable(error.to_string())
    }
}

/// The parser's own message may quote the event, so it is left out.
pub(super) fn parse<'a, T: Deserialize<'a>>(data: &'a [u8]) -> Result<T, CallError> {
    serde_json::from_slice(data).map_err(|_| CallError::unavailable("the stream held an event that could not be read"))
}

/// A field that is missing or null is empty.
pub(super) fn or_empty(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}
