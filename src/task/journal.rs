//! The output that a runner has not stored yet.

use super::log::{CLOSING_BYTES, Entry};
use crate::store::pieces::{self, Piece};

/// Text is cut into pieces as soon as there is this much, so that a long answer is never copied as a whole.
const MAX_GATHERED_BYTES: usize = 256 << 10;

pub(super) struct Journal {
    /// Tokens are gathered into one entry.
    text: String,
    lines: String,
    /// A piece never changes once cut, so a write that was cut short can simply be made again.
    unsaved: Vec<Piece>,
    pieces: u32,
}

impl Journal {
    /// Continues a log that has `pieces` pieces.
    pub(crate) fn new(pieces: u32) -> Self {
        Self {
            text: String::new(),
            lines: String::new(),
            unsaved: Vec::new(),
            pieces,
        }
    }

    pub(crate) fn push(&mut self, entry: &Entry) {
        if let Entry::Text(text) = entry {
            self.text.push_str(text);
            if self.text.len() >= MAX_GATHERED_BYTES {
                self.cut();
            }
        } else {
            self.end_text();
            self.lines.push_str(&entry.line());
        }
    }

    /// Cuts what has come since the last call, and returns every piece not yet saved.
    pub(crate) fn unsaved(&mut self) -> Vec<Piece> {
        self.cut();
        self.unsaved.clone()
    }

    /// More may have been cut while the first `count` were being saved.
    pub(crate) fn mark_saved(&mut self, count: usize) {
        self.unsaved.drain(..count);
    }

    /// The last lines, if they are few enough to go into the head.
    pub(crate) fn take_closing(&mut self) -> String {
        self.end_text();
        if self.lines.len() > CLOSING_BYTES {
            String::new()
        } else {
            std::mem::take(&mut self.lines)
        }
    }

    pub(crate) fn pieces(&self) -> u32 {
        self.pieces
    }

    fn cut(&mut self) {
        self.end_text();
        let pieces = pieces::cut(std::mem::take(&mut self.lines), self.pieces);
        self.pieces += pieces.len() as u32;
        self.unsaved.extend(pieces);
    }

    fn end_text(&mut self) {
        if !self.text.is_empty() {
            self.lines.push_str(&Entry::Text(std::mem::take(&mut self.text)).line());
        }
    }
}
