//! Server-sent events, gathered so that those which are ready together go out in one write.

use bytes::Bytes;
use serde::Serialize;

use crate::json;

#[derive(Default)]
pub(crate) struct Frames(String);

impl Frames {
    pub fn data(&mut self, data: &impl Serialize) {
        self.text(&json::escape_line_breaks(json::text(data)));
    }

    pub fn named(&mut self, name: &str, data: &impl Serialize) {
        self.0.extend(["event: ", name, "\n"]);
        self.data(data);
    }

    pub fn text(&mut self, data: &str) {
        self.0.extend(["data: ", data, "\n\n"]);
    }

    pub fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.0).into()
    }
}
