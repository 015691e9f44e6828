//! A claim that one holder at a time can have, and that lapses if its holder dies.

use std::time::Duration;

use super::{Condition, Key, Store, StoreError, Write, Written, unique_id};
use crate::clock;

const HOLDER: &str = "w";
const UNTIL: &str = "until";
const NOTE: &str = "note";

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Won,
    /// Another holds it, and may have left a note of what it did.
    Taken(Option<String>),
}

impl Store {
    /// Takes the claim at `key` for `lease`. Deleting its item gives it up.
    pub(crate) async fn claim(&self, key: Key, lease: Duration) -> Result<Claim, StoreError> {
        let id = unique_id();
        let is_free = Condition::AtMost(UNTIL.into(), clock::now().as_millisecond().into());
        Ok(
            match self
                .write(held_for(key, lease).set(HOLDER, id.as_str()).only_if(is_free))
                .await?
            {
                Written::Refused(Some(item)) if item.text(HOLDER) != Some(&id) => {
                    Claim::Taken(item.text(NOTE).map(str::to_owned))
                }
                _ => Claim::Won,
            },
        )
    }

    /// Keeps a claim that was won for `life` more, with a note for those who come later.
    pub(crate) async fn keep_claim(&self, key: Key, life: Duration, note: &str) -> Result<(), StoreError> {
        self.write(held_for(key, life).set(NOTE, note)).await.map(drop)
    }

    /// Frees a kept claim early, unless it has been taken anew since it had `note`.
    pub(crate) async fn end_claim(&self, key: Key, note: &str) -> Result<(), StoreError> {
        self.write(held_for(key, Duration::ZERO).only_if_unchanged(NOTE, Some(note)))
            .await
            .map(drop)
    }
}

fn held_for(key: Key, span: Duration) -> Write {
    let until = clock::after(clock::now(), span);
    Write::put(key)
        .set(UNTIL, i128::from(until.as_millisecond()))
        .expires(until)
}
