//! From the bytes of a reply to its text, usage and outcome. No I/O, and no dependence on where bytes are split.

use serde::de::DeserializeOwned;

use super::{Failure, Usage, Wire, anthropic, bedrock, gemini, openai, sse};

/// What a reply has said so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Text that has not been taken yet.
    pub text: String,
    /// Bytes of text and of reasoning, taken or not.
    pub produced: u64,
    pub usage: Option<Usage>,
    /// Whether `usage` covers the whole answer.
    pub usage_is_final: bool,
    /// In OpenAI's words where it has one: `stop`, `length` or `content_filter`.
    pub finish_reason: Option<String>,
    /// Whether the wire's terminal event has come.
    pub is_whole: bool,
    /// Whether nothing more can follow.
    pub is_over: bool,
    pub failure: Option<Failure>,
}

impl Reading {
    pub(super) fn say(&mut self, text: &str) {
        self.think(text);
        self.text.push_str(text);
    }

    pub(super) fn think(&mut self, reasoning: &str) {
        self.produced += reasoning.len() as u64;
    }

    pub(super) fn finish(&mut self, reason: &str) {
        let reason = reason.to_lowercase();
        self.finish_reason = Some(match reason.as_str() {
            "end_turn" | "stop_sequence" | "eos" => "stop".into(),
            "max_tokens" | "model_context_window_exceeded" => "length".into(),
            "refusal"
            | "safety"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "content_filtered"
            | "guardrail_intervened" => "content_filter".into(),
            _ => crate::json::excerpt(&reason, 40),
        });
    }
}

pub struct Decoder {
    framing: Framing,
    pub reading: Reading,
}

type ReadEvent = fn(&mut Reading, &[u8]) -> Result<(), Failure>;

enum Framing {
    Sse(sse::Decoder, ReadEvent),
    /// The start of an unfinished message of AWS's event stream.
    Binary(Vec<u8>),
}

impl Decoder {
    pub fn new(wire: Wire, catalog_id: Option<&str>) -> Self {
        let sse = |read: ReadEvent| Framing::Sse(sse::Decoder::default(), read);
        let framing = match wire {
            Wire::OpenAi if catalog_id == Some("xai") => sse(openai::read_with_reasoning_apart),
            Wire::OpenAi => sse(openai::read),
            Wire::Anthropic => sse(anthropic::read),
            Wire::Gemini => sse(gemini::read),
            Wire::Bedrock => Framing::Binary(Vec::new()),
        };
        Self { framing, reading: Reading::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if let Err(failure) = self.read(bytes) {
            self.reading.failure = Some(failure);
            self.reading.is_over = true;
        }
    }

    fn read(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        match &mut self.framing {
            Framing::Sse(events, read) => {
                while !self.reading.is_over
                    && let Some(data) =
                        events.next(&mut bytes).map_err(|error| Failure::unavailable(error.to_string()))?
                {
                    read(&mut self.reading, &data)?;
                }
                Ok(())
            }
            Framing::Binary(unread) => {
                unread.extend_from_slice(bytes);
                bedrock::read(&mut self.reading, unread)
            }
        }
    }

    /// The body has ended. Unless the answer was whole by then, it has failed: with `cause`, if it gave none itself.
    pub fn end(&mut self, cause: Option<Failure>) {
        let reading = &mut self.reading;
        if reading.is_over {
            return;
        }
        if let Framing::Sse(events, read) = &mut self.framing
            && let Some(data) = events.finish()
            && serde_json::from_slice::<serde::de::IgnoredAny>(&data).is_ok()
        {
            reading.failure = read(reading, &data).err();
        }
        reading.is_over = true;
        if !reading.is_whole && reading.failure.is_none() {
            reading.failure =
                Some(cause.unwrap_or_else(|| Failure::unavailable("the stream ended before the answer did")));
        }
    }
}

/// The parser's own message may quote the event, so it is left out.
pub(super) fn parse<T: DeserializeOwned>(data: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(data).map_err(|_| Failure::unavailable("the stream held an event that could not be read"))
}
