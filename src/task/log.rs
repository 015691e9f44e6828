//! A task's log: JSON lines, cut into pieces that each fit an item.
//!
//! A short first line and the last lines live in the head, so a short task is one item.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::repository::{item_ttl, partition};
use super::{Artifact, Head, Input, State};
use crate::json;
use crate::message::Metadata;
use crate::store::pieces::{self, PARALLEL_WRITES, PIECE_TEXT, Piece};
use crate::store::{Key, Query, Store, StoreError, Write, unique_id};

/// Each lease renewal writes the opening again, so it is kept small.
const OPENING_BYTES: usize = 2_000;
/// The closing is written once, at the same price per byte as a piece.
pub(super) const CLOSING_BYTES: usize = 32_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Entry {
    Input(Input),
    Text(String),
    Artifact(Artifact),
    Reply(String),
    Result(Metadata),
}

impl Entry {
    /// JSON escapes line breaks, so the one added here ends the entry.
    pub(crate) fn line(&self) -> String {
        json::long_text(self) + "\n"
    }
}

/// The head's part of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LogExtent {
    /// Keeps these pieces apart from those of an expired task with the same id.
    #[serde(rename = "i")]
    pub id: String,
    /// Pieces known to be stored. A working task may have more; any other has exactly these.
    #[serde(rename = "p")]
    pub pieces: u32,
    // Attributes of their own, which spares a second round of escaping.
    #[serde(skip)]
    pub opening: String,
    #[serde(skip)]
    pub closing: String,
}

impl LogExtent {
    pub(crate) fn new() -> Self {
        Self {
            id: unique_id(),
            pieces: 0,
            opening: String::new(),
            closing: String::new(),
        }
    }

    /// Starts the log with `line`, and returns the pieces to store for it.
    pub(crate) fn open(&mut self, line: String) -> Vec<Piece> {
        if line.len() > OPENING_BYTES {
            return self.append(line);
        }
        self.opening = line;
        Vec::new()
    }

    /// Adds `lines` to the log, and returns the pieces to store for them.
    pub(crate) fn append(&mut self, lines: String) -> Vec<Piece> {
        let pieces = pieces::cut(lines, self.pieces);
        self.pieces += pieces.len() as u32;
        pieces
    }
}

/// Stores pieces of an active task, whose expiry is the latest that it can reach.
pub(super) async fn save(store: &Store, head: &Head, pieces: &[Piece]) -> Result<(), StoreError> {
    pieces::save(store, pieces, item_ttl(head.expires), |number| piece_key(head, number)).await
}

/// Stores the last pieces of a task that is about to pause, and keeps its whole log of `pieces` pieces `until` then.
pub(super) async fn save_for_pause(
    store: &Store,
    head: &Head,
    unsaved: &[Piece],
    pieces: u32,
    until: Timestamp,
) -> Result<(), StoreError> {
    let saved = pieces::save(store, unsaved, item_ttl(until), |number| piece_key(head, number));
    let prolonged = prolong(store, head, pieces - unsaved.len() as u32, until);
    tokio::try_join!(saved, prolonged).map(drop)
}

/// Keeps the first `pieces` pieces until `horizon`.
pub(super) async fn prolong(store: &Store, head: &Head, pieces: u32, horizon: Timestamp) -> Result<(), StoreError> {
    let touch = |number| store.write(Write::update(piece_key(head, number)).expires(item_ttl(horizon)));
    let writes = stream::iter(0..pieces).map(touch);
    writes
        .buffer_unordered(PARALLEL_WRITES)
        .map_ok(drop)
        .try_collect()
        .await
}

fn piece_key(head: &Head, number: u32) -> Key {
    Key::new(partition(&head.id), format!("log#{}#{number:08}", head.log.id))
}

/// A reader's place in a log.
#[derive(Debug, Default)]
pub(super) struct Reader {
    opened: bool,
    /// How many pieces have been read.
    pub pieces: u32,
    /// The start of a line whose end is in a later piece.
    unfinished: String,
}

impl Reader {
    /// The entries after those already read, up to the first missing piece, without the closing.
    pub(crate) async fn read(&mut self, store: &Store, head: &Head) -> Result<Vec<Entry>, StoreError> {
        let mut entries = Vec::new();
        if !self.opened {
            self.opened = true;
            entries = parse(&head.log.opening)?;
        }
        let end = if head.state() == State::Working && !head.mirrored {
            99_999_999
        } else {
            head.log.pieces
        };
        if self.pieces >= end {
            return Ok(entries);
        }
        let first = piece_key(head, self.pieces);
        let last = piece_key(head, end - 1);
        for item in store
            .all(Query::between(first.partition, &first.sort, &last.sort))
            .await?
        {
            if item.key != piece_key(head, self.pieces) {
                break;
            }
            self.pieces += 1;
            let text = item.text(PIECE_TEXT).unwrap_or_default();
            let (finished, rest) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
            if !finished.is_empty() {
                entries.extend(parse(&(std::mem::take(&mut self.unfinished) + finished))?);
            }
            self.unfinished.push_str(rest);
        }
        Ok(entries)
    }
}

pub(super) fn parse(lines: &str) -> Result<Vec<Entry>, StoreError> {
    let entries = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>();
    entries.map_err(|error| StoreError::Unreadable(format!("{:?} error in a task's log", error.classify())))
}
