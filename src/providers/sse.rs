//! Server-sent events, from bytes split anywhere.
//!
//! Unlike a general decoder, this bounds an event's size, and passes on bare JSON, a field named `error` and a cut
//! last event: providers report errors in all those ways.

use serde_json::{Value, json};

pub(crate) const MAX_EVENT_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("an event is longer than the limit of 1 MiB")]
pub(crate) struct EventTooLong;

#[derive(Debug, Default)]
pub(crate) struct Decoder {
    line: Vec<u8>,
    data: Vec<u8>,
    after_cr: bool,
    extra_bytes: usize,
}

impl Decoder {
    /// A decoder whose events may be `extra_bytes` longer than [`MAX_EVENT_BYTES`].
    pub(super) fn with_room_for(extra_bytes: usize) -> Self {
        Self {
            extra_bytes,
            ..Self::default()
        }
    }

    /// Takes bytes from the front of `input` until they complete an event, and returns its data.
    pub(crate) fn next(&mut self, input: &mut &[u8]) -> Result<Option<Vec<u8>>, EventTooLong> {
        while let Some(&first) = input.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', input).unwrap_or(input.len());
            if self.data.len() + self.line.len() + end > MAX_EVENT_BYTES + self.extra_bytes {
                return Err(EventTooLong);
            }
            self.line.extend_from_slice(&input[..end]);
            let Some((&ending, rest)) = input[end..].split_first() else {
                *input = &[];
                break;
            };
            (*input, self.after_cr) = (rest, ending == b'\r');
            if self.line.is_empty() && !self.data.is_empty() {
                return Ok(self.finish());
            }
            self.end_line();
        }
        Ok(None)
    }

    /// As [`Decoder::next`], but what is too long is dropped. Its tail may come out as junk.
    pub(crate) fn next_or_skip(&mut self, input: &mut &[u8]) -> Option<Vec<u8>> {
        loop {
            if let Ok(event) = self.next(input) {
                return event;
            }
            *self = Self::with_room_for(self.extra_bytes);
            *input = &input[input.iter().position(|&byte| byte == b'\n').unwrap_or(input.len())..];
        }
    }

    /// The data of an event that the end of the stream left open.
    pub(crate) fn finish(&mut self) -> Option<Vec<u8>> {
        self.end_line();
        let mut data = std::mem::take(&mut self.data);
        data.pop().map(|_| data)
    }

    fn end_line(&mut self) {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        let error = line.strip_prefix(b"error:").map(as_error_event);
        let value = match error.as_deref().or(line.strip_prefix(b"data:")) {
            Some(value) => value.trim_ascii_start(),
            None if line.first().is_some_and(|byte| b"{}[]\" \t".contains(byte)) => line.trim_ascii(),
            None => &[],
        };
        if !value.is_empty() {
            self.data.reserve(value.len() + 1);
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        }
        self.line.clear();
    }
}

/// The data that says the same as a field named `error`, whose value is JSON or plain words.
fn as_error_event(value: &[u8]) -> Vec<u8> {
    let words = || Value::from(String::from_utf8_lossy(value).trim());
    let error = serde_json::from_slice(value).unwrap_or_else(|_| words());
    json!({"error": error}).to_string().into()
}
