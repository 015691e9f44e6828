//! A record as an item. It is found by its id in the table and by its time in the list index, which holds all of it.
//! Each of the two takes one write unit, as long as the item stays within 1 KB.
//! A call in a session also has a copy in that session's partition, which is not in the index.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use jiff::Timestamp;
use miniz_oxide::{deflate, inflate};
use serde::Deserialize;

use super::CallRecord;
use crate::access::Owner;
use crate::session::SessionId;
use crate::store::{Item, Key, StoreError, Write};
use crate::{clock, json};

const PREFIX: &str = "call#";
const COPY_ID: &str = "id";
const COPY_BODY: &str = "doc";
const COPY_NAME: &str = "name";
const MAX_ID_BYTES: usize = 128;
/// What is left of 1 KB beside the id: the keys, the expiry and the attributes' names take the rest.
const ROOM: usize = 930;
const TIME_DIGITS: usize = 13;
pub(super) const SORT_BYTES: usize = TIME_DIGITS + 8;
/// The calls of a key and its subkeys are in one group of the index's partitions, so that its list reads an eighth of all.
const GROUPS: u32 = 8;
const SHARDS_PER_PARTITION: u16 = 4;
/// More never fit, so they are not worth compressing.
const MAX_ENTRIES: usize = 40;
/// Adjustments give way before the attempts are fewer than this.
const FEW_ATTEMPTS: usize = 6;
const COMPRESSION_LEVEL: u8 = 6;

/// Most records fit as they are. The attempts of one that does not are much alike, and compress well.
#[derive(Deserialize)]
#[serde(untagged)]
enum Body {
    Deflated(String),
    Plain(Box<CallRecord>),
}

pub(super) fn writes(record: &CallRecord, shards: u16, kept: Duration) -> Vec<Write> {
    let sort = sort_key(record);
    let body = fitted(record);
    let put = |partition| Write::put(Key::new(partition, &sort)).expires(clock::after(record.at, kept));
    let mut writes = Vec::new();
    if let Some(session) = &record.session {
        let copy = put(session_partition(session))
            .set(COPY_ID, record.id.as_str())
            .set(COPY_BODY, body.as_str())
            .set_json(COPY_NAME, &record.session_name);
        writes.push(copy);
    }
    let list = list_partition(
        group_of(&record.owner),
        record.nonce as u16 % shards.div_ceil(SHARDS_PER_PARTITION),
    );
    writes.push(put(partition(&record.id)).listed_as_json(list, sort.clone(), body));
    writes
}

/// From the record's own item, its entry in the index, or its session's copy.
pub(super) fn read(item: &Item) -> Result<CallRecord, StoreError> {
    let unreadable = || StoreError::Unreadable(format!("{} {}: not a call", item.key.partition, item.key.sort));
    let (id, body, session_name) = match item.text(COPY_ID) {
        Some(id) => (Some(id), item.json(COPY_BODY)?, item.json(COPY_NAME)?),
        None => (item.key.partition.strip_prefix(PREFIX), item.list_info()?, None),
    };
    let record = match body {
        Body::Plain(record) => *record,
        Body::Deflated(text) => inflated(&text).ok_or_else(unreadable)?,
    };
    let (millis, nonce) = item.key.sort.split_at_checked(TIME_DIGITS).ok_or_else(unreadable)?;
    Ok(CallRecord {
        id: id.ok_or_else(unreadable)?.into(),
        at: clock::from_millis(millis.parse().map_err(|_| unreadable())?),
        nonce: u32::from_str_radix(nonce, 16).map_err(|_| unreadable())?,
        session_name,
        ..record
    })
}

pub(super) fn is_id(text: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len())
}

pub(super) fn partition(id: &str) -> String {
    format!("{PREFIX}{id}")
}

pub(super) fn session_partition(session: &SessionId) -> String {
    format!("calls#{session}")
}

pub(super) fn sort_key(record: &CallRecord) -> String {
    format!("{}{:08x}", sort_prefix(record.at), record.nonce)
}

/// How the sort key of a call that began at `time` starts.
pub(super) fn sort_prefix(time: Timestamp) -> String {
    format!("{:0TIME_DIGITS$}", time.as_millisecond())
}

/// The index's partitions that hold the calls of `owner`, or of everyone.
pub(super) fn list_partitions(owner: Option<&Owner>, shards: u16) -> Vec<String> {
    let groups = (0..GROUPS).filter(|group| owner.is_none_or(|owner| group_of(owner) == *group));
    let parts = 0..shards.div_ceil(SHARDS_PER_PARTITION);
    groups
        .flat_map(|group| parts.clone().map(move |part| list_partition(group, part)))
        .collect()
}

fn list_partition(group: u32, part: u16) -> String {
    format!("c#{group}#{part}")
}

fn group_of(owner: &Owner) -> u32 {
    owner.top_key().as_str().bytes().map(u32::from).sum::<u32>() % GROUPS
}

/// The JSON of a [`Body`].
fn fitted(record: &CallRecord) -> String {
    let room = ROOM.saturating_sub(record.id.len());
    let whole = json::text(record);
    if whole.len() <= room {
        return whole;
    }
    let mut record = record.clone();
    while record.attempts.len() > MAX_ENTRIES {
        drop_middle_attempt(&mut record);
    }
    record.adjustments_left_out += record.adjustments.len().saturating_sub(MAX_ENTRIES) as u64;
    record.adjustments.truncate(MAX_ENTRIES);
    loop {
        let plain = json::text(&record);
        if plain.len() <= room {
            return plain;
        }
        let deflated = STANDARD_NO_PAD.encode(deflate::compress_to_vec(plain.as_bytes(), COMPRESSION_LEVEL));
        if deflated.len() <= room || !shorten(&mut record) {
            return json::text(&deflated);
        }
    }
}

/// Leaves out what is least missed. Returns whether there was anything.
fn shorten(record: &mut CallRecord) -> bool {
    if record.skipped.pop().is_some() {
        record.skipped_left_out += 1;
    } else if record.attempts.len() <= FEW_ATTEMPTS && record.adjustments.pop().is_some() {
        record.adjustments_left_out += 1;
    } else if record.attempts.len() > 1 {
        drop_middle_attempt(record);
    } else {
        return record.message.take().is_some();
    }
    true
}

fn drop_middle_attempt(record: &mut CallRecord) {
    record.attempts.remove((record.attempts.len() - 1) / 2);
    record.attempts_left_out += 1;
}

fn inflated(text: &str) -> Option<CallRecord> {
    let plain = inflate::decompress_to_vec(&STANDARD_NO_PAD.decode(text).ok()?).ok()?;
    serde_json::from_slice(&plain).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::AttemptRecord;

    /// A call whose names are random letters, which compress worse than any real ones.
    fn call(attempts: usize, adjustments: usize) -> CallRecord {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters| String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(letters));
        let stored = serde_json::json!({"k": "operator", "d": "a2a", "q": word(20), "ms": 0, "o": "stopped"});
        let mut record = CallRecord {
            id: word(36),
            ..serde_json::from_value(stored).unwrap()
        };
        record.adjustments = (0..adjustments).map(|_| word(60)).collect();
        for n in 0..attempts as u64 {
            let cause = Some("unavailable".into());
            let attempt = AttemptRecord {
                target: word(20),
                status: Some(503),
                cause,
                ..AttemptRecord::default()
            };
            record.attempts.push(AttemptRecord {
                offset_ms: n * 317,
                duration_ms: 300 + n,
                ..attempt
            });
        }
        record
    }

    fn kept_of(record: &CallRecord) -> CallRecord {
        let body = fitted(record);
        assert!(body.len() + record.id.len() <= ROOM + 2);
        match serde_json::from_str(&body).unwrap() {
            Body::Plain(plain) => CallRecord {
                id: record.id.clone(),
                ..*plain
            },
            Body::Deflated(text) => CallRecord {
                id: record.id.clone(),
                ..inflated(&text).unwrap()
            },
        }
    }

    #[test]
    fn fifteen_attempts_are_kept_whole() {
        assert_eq!(kept_of(&call(15, 1)), call(15, 1));
    }

    #[test]
    fn what_does_not_fit_is_counted_and_the_ends_stay() {
        let record = call(200, 100);
        let kept = kept_of(&record);
        assert_eq!(kept.attempts.len() as u64 + kept.attempts_left_out, 200);
        assert_eq!(kept.adjustments.len() as u64 + kept.adjustments_left_out, 100);
        assert_eq!(kept.attempts.first(), record.attempts.first());
        assert_eq!(kept.attempts.last(), record.attempts.last());
    }
}
