//! Issued keys. A key reads `wp_<id>_<secret>`, so it is found by its id, and only its hash is stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::Owner;
use crate::cache::{Cached, lock};
use crate::clock;
use crate::hash::{random_token, same_secret, sha256};
use crate::money::Budget;
use crate::store::{Shared, Store, StoreError, unique_id};

const PREFIX: &str = "key#";
const MAX_AGE: Duration = Duration::from_secs(5);
/// Bounds what made-up ids can make an instance remember.
const MAX_CACHED: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub budget: Option<Budget>,
    /// Tasks a minute.
    pub rpm: Option<u32>,
    /// The combos and targets that it may use; all if `None`.
    pub combos: Option<Vec<String>>,
    /// Whether it may delegate to the Conductor hub.
    pub conductor: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssuedKey {
    pub id: Owner,
    pub name: String,
    pub limits: Limits,
    pub created_at: Timestamp,
    hash: String,
    /// The hash of the secret before the last rotation, and until when it works.
    previous: Option<(String, Timestamp)>,
    revoked: bool,
}

/// What a report may say of a key.
#[derive(Clone, Debug)]
pub(crate) struct KeyRecord {
    pub owner: Owner,
    pub name: String,
    pub budget: Option<Budget>,
    pub is_revoked: bool,
}

impl IssuedKey {
    pub(super) fn accepts(&self, secret: &str) -> bool {
        let previous = self.previous.as_ref().filter(|(_, until)| clock::now() < *until).map(|(hash, _)| hash);
        let offered = sha256(secret);
        [&self.hash].into_iter().chain(previous).any(|hash| same_secret(hash, &offered))
    }
}

pub struct Keys {
    shared: Shared,
    cache: Mutex<HashMap<String, Arc<Cached<Option<IssuedKey>>>>>,
}

impl Keys {
    pub(super) fn new(store: Store) -> Self {
        Self { shared: Shared::new(store), cache: Mutex::default() }
    }

    pub(super) fn id_in(secret: &str) -> Option<&str> {
        Some(secret.strip_prefix("wp_")?.split_once('_')?.0).filter(|id| is_id(id))
    }

    /// A key that has not been revoked.
    pub(super) async fn get(&self, id: &str) -> Result<Option<IssuedKey>, StoreError> {
        let slot = self.slot(id);
        let name = format!("{PREFIX}{id}");
        let key = slot.get(|| self.shared.read(&name)).await?;
        Ok((*key).clone().filter(|key| !key.revoked))
    }

    /// Oldest first.
    pub async fn list(&self) -> Result<Vec<IssuedKey>, StoreError> {
        let all = self.shared.read_all::<IssuedKey>(PREFIX).await?;
        let mut keys: Vec<_> = all.into_iter().map(|(_, key)| key).filter(|key| !key.revoked).collect();
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    /// The key of `owner`, or else every key: revoked ones too, as their spend remains, and those that are not issued.
    pub(crate) async fn records(&self, owner: Option<&Owner>) -> Result<Vec<KeyRecord>, StoreError> {
        let (issued, fixed) = match owner {
            Some(owner) if owner.is_issued() => (Vec::from_iter(self.get(owner.as_str()).await?), Vec::new()),
            Some(owner) => (Vec::new(), vec![owner.clone()]),
            None => {
                let all = self.shared.read_all::<IssuedKey>(PREFIX).await?;
                (all.into_iter().map(|(_, key)| key).collect(), Owner::fixed().into())
            }
        };
        let of_issued = |key: IssuedKey| KeyRecord {
            owner: key.id,
            name: key.name,
            budget: key.limits.budget,
            is_revoked: key.revoked,
        };
        let of_fixed = |owner: Owner| KeyRecord { name: owner.to_string(), owner, budget: None, is_revoked: false };
        Ok(issued.into_iter().map(of_issued).chain(fixed.into_iter().map(of_fixed)).collect())
    }

    /// The new key, and its secret, which cannot be had again.
    pub async fn issue(&self, name: String, limits: Limits) -> Result<(IssuedKey, SecretString), StoreError> {
        let id = unique_id();
        let secret = new_secret(&id);
        let key = IssuedKey {
            id: Owner::of_key(id),
            name,
            limits,
            created_at: clock::now(),
            hash: sha256(&secret),
            previous: None,
            revoked: false,
        };
        self.shared.modify(&format!("{PREFIX}{}", key.id), |_| Some(key.clone())).await?;
        Ok((key, secret.into()))
    }

    /// A new secret for the same owner. The old one works for `overlap` more.
    pub async fn rotate(&self, id: &str, overlap: Duration) -> Result<Option<(IssuedKey, SecretString)>, StoreError> {
        let secret = new_secret(id);
        let until = clock::after(clock::now(), overlap);
        let rotated = self
            .change(id, |key| key.previous = Some((std::mem::replace(&mut key.hash, sha256(&secret)), until)))
            .await?;
        Ok(rotated.map(|key| (key, secret.into())))
    }

    /// Returns whether there was such a key.
    pub async fn revoke(&self, id: &str) -> Result<bool, StoreError> {
        Ok(self.change(id, |key| key.revoked = true).await?.is_some())
    }

    /// Changes a key that has not been revoked. Other instances follow within 5 s.
    pub async fn change(&self, id: &str, change: impl Fn(&mut IssuedKey)) -> Result<Option<IssuedKey>, StoreError> {
        if !is_id(id) {
            return Ok(None);
        }
        let apply = |key: Option<IssuedKey>| {
            let mut key = key.filter(|key| !key.revoked)?;
            change(&mut key);
            Some(key)
        };
        let changed = self.shared.modify(&format!("{PREFIX}{id}"), apply).await;
        self.slot(id).clear();
        changed
    }

    fn slot(&self, id: &str) -> Arc<Cached<Option<IssuedKey>>> {
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.entry(id.to_owned()).or_insert_with(|| Arc::new(Cached::new(MAX_AGE))).clone()
    }
}

fn is_id(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn new_secret(id: &str) -> String {
    format!("wp_{id}_{}", random_token())
}
