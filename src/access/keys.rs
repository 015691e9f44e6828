//! Issued keys. A key reads `wp_<id>_<secret>`, so it is found by its id, and only its hash is stored.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use secrecy::SecretString;

use super::{DeadKey, IssuedKey, Limits, Owner};
use crate::cache::{Cached, lock};
use crate::clock;
use crate::hash::random_token;
use crate::money::Budget;
use crate::store::{Shared, Store, StoreError, unique_id};

const PREFIX: &str = "key#";
const MAX_AGE: Duration = Duration::from_secs(5);
/// Bounds what made-up ids can make an instance remember.
const MAX_CACHED: usize = 1024;
/// For the names of more keys than this, the whole list is read.
const FEW_KEYS: usize = 50;

/// What a report may say of a key.
#[derive(Clone, Debug)]
pub(crate) struct KeyRecord {
    pub owner: Owner,
    pub name: String,
    pub budget: Option<Budget>,
    pub is_revoked: bool,
}

/// By id, the name of each key and whether it is revoked.
pub(crate) struct KeyNames(HashMap<String, (String, bool)>);

impl KeyNames {
    /// An owner that is no issued key goes by its id.
    pub(crate) fn of(&self, id: &str) -> (String, bool) {
        self.0.get(id).cloned().unwrap_or_else(|| (id.into(), false))
    }
}

pub(crate) struct Keys {
    shared: Shared,
    cache: Mutex<HashMap<String, Arc<Cached<Option<IssuedKey>>>>>,
}

impl Keys {
    pub(super) fn new(store: Store) -> Self {
        Self {
            shared: Shared::new(store),
            cache: Mutex::default(),
        }
    }

    pub(super) fn id_in(secret: &str) -> Option<&str> {
        Some(secret.strip_prefix("wp_")?.split_once('_')?.0).filter(|id| is_id(id))
    }

    /// A key that works now.
    pub(super) async fn get(&self, id: &str) -> Result<Option<IssuedKey>, StoreError> {
        Ok(self.cached(id).await?.filter(|key| !key.revoked && !key.is_expired()))
    }

    /// As it is stored now, revoked or not.
    pub(crate) async fn find(&self, id: &str) -> Result<Option<IssuedKey>, StoreError> {
        if is_id(id) {
            self.shared.read(&format!("{PREFIX}{id}")).await
        } else {
            Ok(None)
        }
    }

    /// The key `id` and why it no longer works, if it has expired or been revoked.
    pub(crate) async fn dead(&self, id: &str) -> Option<(IssuedKey, DeadKey)> {
        let key = self.cached(id).await.ok()??;
        let reason = match key.expires_at {
            _ if key.revoked => DeadKey::Revoked,
            Some(expiry) if key.is_expired() => DeadKey::Expired(expiry),
            _ => return None,
        };
        Some((key, reason))
    }

    /// The same for whoever shows that key's own secret.
    pub(crate) async fn dead_with_secret(&self, secret: &str) -> Option<(IssuedKey, DeadKey)> {
        self.dead(Self::id_in(secret)?)
            .await
            .filter(|(key, _)| key.accepts(secret))
    }

    /// Those that are not revoked, oldest first.
    pub(crate) async fn list(&self) -> Result<Vec<IssuedKey>, StoreError> {
        Ok(self.list_all().await?.into_iter().filter(|key| !key.revoked).collect())
    }

    /// Revoked ones too, oldest first.
    pub(crate) async fn list_all(&self) -> Result<Vec<IssuedKey>, StoreError> {
        let mut keys: Vec<IssuedKey> = self
            .shared
            .read_all(PREFIX)
            .await?
            .into_iter()
            .map(|(_, key)| key)
            .collect();
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    pub(crate) async fn names(&self, ids: BTreeSet<String>) -> Result<KeyNames, StoreError> {
        let keys = if ids.len() > FEW_KEYS {
            self.list_all().await?
        } else {
            try_join_all(ids.iter().map(|id| self.cached(id)))
                .await?
                .into_iter()
                .flatten()
                .collect()
        };
        Ok(KeyNames(
            keys.into_iter()
                .map(|key| (key.id.to_string(), (key.name, key.revoked)))
                .collect(),
        ))
    }

    /// The key of `owner`, or else every key: revoked ones too, as their spend remains, and those that are not issued.
    pub(crate) async fn records(&self, owner: Option<&Owner>) -> Result<Vec<KeyRecord>, StoreError> {
        let (issued, fixed) = match owner {
            Some(owner) if owner.is_issued() => (Vec::from_iter(self.get(owner.as_str()).await?), Vec::new()),
            Some(owner) => (Vec::new(), vec![owner.clone()]),
            None => (self.list_all().await?, Owner::fixed().into()),
        };
        let of_issued = |key: IssuedKey| KeyRecord {
            owner: key.id,
            name: key.name,
            budget: key.limits.budget,
            is_revoked: key.revoked,
        };
        let of_fixed = |owner: Owner| KeyRecord {
            name: owner.to_string(),
            owner,
            budget: None,
            is_revoked: false,
        };
        Ok(issued
            .into_iter()
            .map(of_issued)
            .chain(fixed.into_iter().map(of_fixed))
            .collect())
    }

    /// The new key, and its secret, which cannot be had again.
    pub(crate) async fn issue(
        &self,
        name: String,
        limits: Limits,
        expires_at: Option<Timestamp>,
    ) -> Result<(IssuedKey, SecretString), StoreError> {
        let id = unique_id();
        let secret = new_secret(&id);
        let mut key = IssuedKey::new(Owner::of_key(id), name, limits, &secret);
        key.expires_at = expires_at;
        self.shared
            .modify(&format!("{PREFIX}{}", key.id), |_| Some(key.clone()))
            .await?;
        Ok((key, secret.into()))
    }

    /// A new secret for the same owner. The old one works for `overlap` more; with none, every old one stops.
    pub(crate) async fn rotate(
        &self,
        id: &str,
        overlap: Duration,
    ) -> Result<Option<(IssuedKey, SecretString)>, StoreError> {
        let secret = new_secret(id);
        let until = clock::after(clock::now(), overlap);
        let replace = |key: &mut IssuedKey| {
            key.replace_secret(&secret, until);
            if overlap.is_zero() {
                key.stop_old_secrets();
            }
        };
        let rotated = self.change(id, replace).await?;
        Ok(rotated.map(|key| (key, secret.into())))
    }

    /// Returns whether there was such a key.
    pub(crate) async fn revoke(&self, id: &str) -> Result<bool, StoreError> {
        Ok(self.change(id, |key| key.revoked = true).await?.is_some())
    }

    /// Changes a key that has not been revoked. Other instances follow within 5 s.
    pub(crate) async fn change(
        &self,
        id: &str,
        change: impl Fn(&mut IssuedKey),
    ) -> Result<Option<IssuedKey>, StoreError> {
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

    async fn cached(&self, id: &str) -> Result<Option<IssuedKey>, StoreError> {
        let slot = self.slot(id);
        Ok(Option::clone(&*slot.get(|| self.find(id)).await?))
    }

    fn slot(&self, id: &str) -> Arc<Cached<Option<IssuedKey>>> {
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache
            .entry(id.to_owned())
            .or_insert_with(|| Arc::new(Cached::new(MAX_AGE)))
            .clone()
    }
}

pub(super) fn is_id(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn new_secret(id: &str) -> String {
    format!("wp_{id}_{}", random_token())
}
