//! Issued keys. A key reads `wp_<id>_<secret>`, so it is found by its id, and only its hash is stored.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use secrecy::SecretString;

use super::by_id::CachedById;
use super::key_items::{KeyItems, SubkeyPage};
use super::teams::Teams;
use super::{DeadKey, IssuedKey, Lineage, Owner};
use crate::audit::{Action, Difference, Event, Party};
use crate::clock;
use crate::hash::random_token;
use crate::store::{Shared, Store, StoreError};

const PREFIX: &str = "key#";

pub(crate) struct Keys {
    pub teams: Teams,
    shared: Shared,
    items: KeyItems,
    cache: CachedById<IssuedKey>,
    /// Apart, so that many subkeys or subjects do not push out the other keys.
    item_cache: CachedById<IssuedKey>,
}

#[derive(Clone, Copy, PartialEq)]
enum Read {
    Cached,
    Fresh,
}

impl Keys {
    pub(super) fn new(store: Store) -> Self {
        Self {
            teams: Teams::new(store.clone()),
            shared: Shared::new(store.clone()),
            items: KeyItems(store),
            cache: CachedById::new(),
            item_cache: CachedById::new(),
        }
    }

    pub(super) fn id_in(secret: &str) -> Option<Owner> {
        Owner::parse_key(secret.strip_prefix("wp_")?.split_once('_')?.0).filter(|id| !id.is_subject())
    }

    /// A key that works now.
    pub(super) async fn get(&self, id: &Owner) -> Result<Option<Lineage>, StoreError> {
        let lineage = self.lineage(id, Read::Cached).await?;
        Ok(lineage.filter(|lineage| lineage.death().is_none()))
    }

    /// As it is stored now, whether it works or not.
    pub(crate) async fn find(&self, id: &Owner) -> Result<Option<Lineage>, StoreError> {
        self.lineage(id, Read::Fresh).await
    }

    /// The key `id` and why it no longer works, if it or a parent has expired or been revoked.
    pub(crate) async fn dead(&self, id: &Owner) -> Option<(Lineage, DeadKey)> {
        let lineage = self.lineage(id, Read::Cached).await.ok()??;
        let reason = lineage.death()?;
        Some((lineage, reason))
    }

    /// As [`Self::dead`], for whoever shows that key's own secret.
    pub(crate) async fn dead_with_secret(&self, secret: &str) -> Option<(Lineage, DeadKey)> {
        self.dead(&Self::id_in(secret)?)
            .await
            .filter(|(lineage, _)| lineage.key.accepts(secret))
    }

    /// All but the subkeys and the subjects, revoked ones too, oldest first.
    pub(crate) async fn list(&self) -> Result<Vec<IssuedKey>, StoreError> {
        let named = self.shared.read_all(PREFIX).await?;
        let mut keys: Vec<IssuedKey> = named.into_iter().map(|(_, key)| key).collect();
        keys.sort_by_key(|key| key.created_at);
        Ok(keys)
    }

    pub(crate) async fn list_subjects(&self) -> Result<Vec<IssuedKey>, StoreError> {
        self.items.subjects().await
    }

    /// One page of the keys that `parent` issued.
    pub(crate) async fn list_subkeys(
        &self,
        parent: &Owner,
        after: Option<&Owner>,
        with_revoked: bool,
    ) -> Result<SubkeyPage, StoreError> {
        self.items.page(parent, after, |key| with_revoked || !key.revoked).await
    }

    /// The new key as `fill` leaves it, and its secret, which cannot be had again.
    pub(crate) async fn issue(
        &self,
        actor: &Party,
        parent: Option<&Owner>,
        fill: impl Fn(&mut IssuedKey),
    ) -> Result<(IssuedKey, SecretString), StoreError> {
        loop {
            let id = parent.map_or_else(Owner::new_key, Owner::new_subkey);
            let secret = new_secret(&id);
            let mut key = IssuedKey::new(id, &secret);
            fill(&mut key);
            let if_id_is_free = |taken: Option<IssuedKey>| taken.is_none().then(|| key.clone());
            if let Some(key) = self
                .modify(&key.id, Some(Action::IssueKey.by(actor)), if_id_is_free)
                .await?
            {
                return Ok((key, secret.into()));
            }
        }
    }

    /// A new secret for the same owner. The old one works for `overlap` more; with none, every old one stops.
    pub(crate) async fn rotate(
        &self,
        actor: &Party,
        id: &Owner,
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
        let rotated = self.change(Action::RotateKey.by(actor), id, replace).await?;
        Ok(rotated.map(|key| (key, secret.into())))
    }

    /// Returns whether there was such a key.
    pub(crate) async fn revoke(&self, actor: &Party, id: &Owner) -> Result<bool, StoreError> {
        let revoked = self.change(Action::RevokeKey.by(actor), id, |key| key.revoked = true);
        Ok(revoked.await?.is_some())
    }

    /// Changes a key that has not been revoked. Other instances follow within 5 s.
    pub(crate) async fn change(
        &self,
        event: Event<'_>,
        id: &Owner,
        change: impl Fn(&mut IssuedKey),
    ) -> Result<Option<IssuedKey>, StoreError> {
        let apply = |key: Option<IssuedKey>| {
            let mut key = key.filter(|key| !key.revoked)?;
            change(&mut key);
            Some(key)
        };
        self.modify(id, Some(event), apply).await
    }

    /// Other instances follow within 5 s.
    pub(crate) async fn set_blocked(&self, actor: &Party, subject: &Owner, is_blocked: bool) -> Result<(), StoreError> {
        let action = if is_blocked {
            Action::BlockSubject
        } else {
            Action::UnblockSubject
        };
        let apply = |key: Option<IssuedKey>| {
            let mut key = key.filter(|key| key.revoked != is_blocked)?;
            key.revoked = is_blocked;
            Some(key)
        };
        self.modify(subject, Some(action.by(actor)), apply).await.map(drop)
    }

    /// Has a subject's key follow its rule, which is nobody's change and leaves no entry in the audit trail.
    pub(super) async fn renew_subject(
        &self,
        subject: &Owner,
        renew: impl Fn(Option<IssuedKey>) -> Option<IssuedKey>,
    ) -> Result<Option<IssuedKey>, StoreError> {
        self.modify(subject, None, renew).await
    }

    pub(super) async fn cached(&self, id: &Owner) -> Result<Option<Arc<IssuedKey>>, StoreError> {
        self.cache_for(id).get(id.as_str(), || self.stored(id)).await
    }

    /// `None` if the key or one of its parents is not stored.
    async fn lineage(&self, id: &Owner, read: Read) -> Result<Option<Lineage>, StoreError> {
        if !id.is_issued() {
            return Ok(None);
        }
        let reads = id.line().into_iter().map(|id| async move {
            match read {
                Read::Cached => self.cached(&id).await,
                Read::Fresh => Box::pin(self.stored(&id)).await,
            }
        });
        let found: Option<Vec<_>> = try_join_all(reads).await?.into_iter().collect();
        let mut parents = found.unwrap_or_default();
        let Some(key) = parents.pop() else {
            return Ok(None);
        };
        let Some(team_id) = &parents.first().unwrap_or(&key).team else {
            return Ok(Some(Lineage {
                team: None,
                parents,
                key,
            }));
        };
        let team = match read {
            Read::Cached => self.teams.cached(team_id).await?,
            Read::Fresh => Box::pin(self.teams.find(team_id)).await?,
        };
        if team.is_none() {
            return Err(StoreError::Unreadable(format!("the team of key {id} is missing")));
        }
        Ok(Some(Lineage { team, parents, key }))
    }

    async fn stored(&self, id: &Owner) -> Result<Option<Arc<IssuedKey>>, StoreError> {
        let key = if has_own_item(id) {
            self.items.read(id).await?
        } else {
            self.shared.read(&format!("{PREFIX}{id}")).await?
        };
        Ok(key.map(Arc::new))
    }

    async fn modify(
        &self,
        id: &Owner,
        event: Option<Event<'_>>,
        change: impl Fn(Option<IssuedKey>) -> Option<IssuedKey>,
    ) -> Result<Option<IssuedKey>, StoreError> {
        let with_entry = |old: Option<IssuedKey>| {
            let before = old.as_ref().map(IssuedKey::for_audit).unwrap_or_default();
            let key = change(old)?;
            let entry = event.map(|event| event.entry(key.party(), Difference::between(before, key.for_audit())));
            Some((key, entry))
        };
        let changed = if has_own_item(id) {
            self.items.modify(id, with_entry).await
        } else {
            self.shared.modify_with(&format!("{PREFIX}{id}"), with_entry).await
        };
        self.cache_for(id).forget(id.as_str());
        changed
    }

    fn cache_for(&self, id: &Owner) -> &CachedById<IssuedKey> {
        if has_own_item(id) {
            &self.item_cache
        } else {
            &self.cache
        }
    }
}

fn has_own_item(id: &Owner) -> bool {
    id.is_subkey() || id.is_subject()
}

fn new_secret(id: &Owner) -> String {
    format!("wp_{id}_{}", random_token())
}
