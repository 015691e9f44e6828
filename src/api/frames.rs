//! Server-sent events, gathered so that those which are ready together go out in one write.

use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;

use crate::{hash, json};

/// A shorter text costs less to repeat than to share.
const MIN_SHARED_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Frames {
    /// What has been written up to the last shared text.
    pieces: Vec<Bytes>,
    /// What has been written since.
    rest: String,
    shared: Vec<SharedText>,
}

/// A long text that is kept once, however many events repeat it.
struct SharedText {
    /// Takes the text's place in an event until that is written. It is random, so that no other text can hold it.
    stand_in: String,
    json: Bytes,
}

impl Frames {
    pub(crate) fn data(&mut self, data: &impl Serialize) {
        self.text(&json::escape_line_breaks(json::text(data)));
    }

    pub(crate) fn named(&mut self, name: &str, data: &impl Serialize) {
        self.rest.extend(["event: ", name, "\n"]);
        self.data(data);
    }

    pub(crate) fn text(&mut self, mut data: &str) {
        self.rest.reserve(data.len() + "data: \n\n".len());
        self.rest.push_str("data: ");
        while let Some((at, shared)) = first_shared(&self.shared, data) {
            self.rest.push_str(&data[..at]);
            self.pieces.push(std::mem::take(&mut self.rest).into());
            self.pieces.push(shared.json.clone());
            data = &data[at + shared.stand_in.len()..];
        }
        self.rest.extend([data, "\n\n"]);
    }

    /// Replaces each long text in `value` with a stand-in. Any event written here that holds the stand-in gets the text.
    pub(crate) fn share_long_texts(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.share_long_texts(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.share_long_texts(field)),
            Value::String(text) if text.len() >= MIN_SHARED_BYTES => {
                let written = json::escape_line_breaks(json::text(text));
                *text = hash::random_token();
                self.shared.push(SharedText {
                    stand_in: json::text(text),
                    json: written.into(),
                });
            }
            _ => {}
        }
    }

    /// All that has been written since the last call, in order.
    pub(crate) fn take(&mut self) -> Vec<Bytes> {
        if !self.rest.is_empty() {
            self.pieces.push(std::mem::take(&mut self.rest).into());
        }
        std::mem::take(&mut self.pieces)
    }
}

/// The first stand-in in `data`, and where it starts.
fn first_shared<'a>(shared: &'a [SharedText], data: &str) -> Option<(usize, &'a SharedText)> {
    let found = shared
        .iter()
        .filter_map(|shared| Some((data.find(&shared.stand_in)?, shared)));
    found.min_by_key(|(at, _)| *at)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shared_text_is_sent_as_any_other_but_kept_once() {
        let first = "\"\u{2028}".repeat(MIN_SHARED_BYTES);
        let second = "b".repeat(MIN_SHARED_BYTES);
        let mut item = json!({"short": "a", "parts": [{"text": first}, second]});
        let write = |frames: &mut Frames, item: &Value| {
            frames.named("done", &json!([item["parts"][1], item]));
            frames.data(item);
            frames.take()
        };
        let plain = write(&mut Frames::default(), &item);

        let mut frames = Frames::default();
        frames.share_long_texts(&mut item);
        let pieces = write(&mut frames, &item);

        assert_eq!(pieces.concat(), plain.concat());
        let long = pieces.iter().filter(|piece| piece.len() >= MIN_SHARED_BYTES);
        assert_eq!(
            std::collections::HashSet::<_>::from_iter(long.map(|piece| piece.as_ptr())).len(),
            2
        );
    }
}
