//! From the bytes of a reply to its events, usage and ending. No I/O, and no dependence on where bytes are split.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::transcript::{ReadAs, Transcript};
use super::{CallError, sse, wires};
use crate::llm::Wire;

/// Tells a transcript what the bytes of one reply say. An error ends the answer.
pub(super) trait StreamReader: Send + Sync {
    /// `bytes` may begin and end anywhere in a frame.
    fn feed(&mut self, transcript: &mut Transcript, bytes: &[u8]) -> Result<(), CallError>;

    /// Reads what was held back when the body ended.
    fn flush(&mut self, _transcript: &mut Transcript) -> Result<(), CallError> {
        Ok(())
    }
}

/// Tells a transcript what the data of each server-sent event says.
///
/// Call the transcript's `text` for each piece, and `count` for the usage. At the end call `finish` with a reason from
/// `catalog/finish_reasons.toml`, and then `complete`. If usage may still follow, set `is_whole` in its place.
pub(super) trait EventReader: Send + Sync {
    /// How far an event may go beyond [`sse::MAX_EVENT_BYTES`].
    const EXTRA_EVENT_BYTES: usize = 0;

    fn read(&mut self, transcript: &mut Transcript, data: &[u8]) -> Result<(), CallError>;
}

/// Cuts a reply into server-sent events for an [`EventReader`].
pub(super) struct SseReader<R> {
    events: sse::Decoder,
    reader: R,
}

impl<R: EventReader> SseReader<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            events: sse::Decoder::with_room_for(R::EXTRA_EVENT_BYTES),
            reader,
        }
    }
}

impl<R: EventReader> StreamReader for SseReader<R> {
    fn feed(&mut self, transcript: &mut Transcript, mut bytes: &[u8]) -> Result<(), CallError> {
        while !transcript.is_over()
            && let Some(data) = self.events.next(&mut bytes)?
        {
            self.reader.read(transcript, &data)?;
        }
        Ok(())
    }

    fn flush(&mut self, transcript: &mut Transcript) -> Result<(), CallError> {
        match self.events.finish() {
            Some(data) if serde_json::from_slice::<IgnoredAny>(&data).is_ok() => self.reader.read(transcript, &data),
            _ => Ok(()),
        }
    }
}

pub(super) struct StreamDecoder {
    reader: Box<dyn StreamReader>,
    pub(super) transcript: Transcript,
}

impl StreamDecoder {
    pub(crate) fn new(wire: Wire, read_as: ReadAs) -> Self {
        Self {
            reader: wires::format(wire).reader(),
            transcript: Transcript::new(read_as),
        }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        if let Err(error) = self.reader.feed(&mut self.transcript, bytes) {
            self.transcript.fail(error);
        }
    }

    /// The body has ended. Unless the answer was whole by then, it has failed: with `cause`, if it gave none itself.
    pub(crate) fn end(&mut self, cause: Option<CallError>) {
        if !self.transcript.is_over()
            && let Err(error) = self.reader.flush(&mut self.transcript)
        {
            self.transcript.fail(error);
        }
        self.transcript.end(cause);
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
