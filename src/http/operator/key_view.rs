//! A key as whoever manages it sees it, with its money.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::limits_view::{BalanceView, LimitsView};
use crate::access::{DeadKey, IssuedKey, Lineage, Owner, Subject};
use crate::clock;
use crate::config::Config;
use crate::history::LastRefusal;
use crate::ledger::{Balance, Ledger};
use crate::money::Usd;
use crate::services::Services;
use crate::store::StoreError;

pub(super) const PARALLEL_READS: usize = 16;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Key)]
pub(crate) struct KeyView {
    pub id: String,
    pub name: String,
    /// A subkey has also expired or been revoked if a key above it has.
    pub status: KeyStatus,
    /// A subkey's is that of its parent.
    pub team: Option<String>,
    pub team_name: Option<String>,
    /// The key that issued it, if it is a subkey.
    pub parent: Option<String>,
    #[serde(flatten)]
    pub limits: LimitsView,
    pub conductor: bool,
    pub subkeys: bool,
    #[serde(flatten)]
    pub balance: BalanceView,
    /// For money or rate, in the last 7 days.
    pub last_refusal: Option<LastRefusal>,
    pub created_at: String,
    /// Its own expiry, or a parent's if that is sooner.
    pub expires_at: Option<String>,
    /// When each secret that was rotated out and still works will stop.
    pub old_secrets_until: Vec<String>,
    /// Only for a caller that an issuer vouches for. Its limits are those of the rule that it last matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Subject>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyStatus {
    Active,
    Expired,
    Revoked,
    /// Only a subject can be.
    Blocked,
}

/// `listed` is one key, or keys that have the same parent or none.
pub(super) async fn views(services: &Services, listed: &[Lineage]) -> Result<Vec<KeyView>, StoreError> {
    let ledger = &services.ledger;
    let all = Vec::from_iter(listed.iter().map(|lineage| &*lineage.key));
    let above_all = covering(&all);
    let (spent, refusals) = tokio::try_join!(
        spent_without_budget(ledger, &all),
        services.history.last_refusals(above_all.as_ref())
    )?;
    let (spent, refusals) = (&spent, &refusals);
    let settings = services.live.current().await?;
    let config = &*settings.config;
    let views = stream::iter(0..listed.len()).map(|n| async move {
        let key = &listed[n].key;
        let balance = match key.limits.budget {
            Some(budget) => ledger.balance(key.id.as_str(), budget.period).await?,
            None => Balance {
                spent: spent.get(key.id.as_str()).copied().unwrap_or_default(),
                held: Usd::ZERO,
            },
        };
        let last_refusal = refusals.get(key.id.as_str()).cloned();
        Ok(KeyView::of(&listed[n], balance, last_refusal, config))
    });
    views.buffered(PARALLEL_READS).try_collect().await
}

/// The one key that these are or are below, if there is one.
fn covering(keys: &[&IssuedKey]) -> Option<Owner> {
    match keys {
        [] => None,
        [key] => Some(key.id.clone()),
        [first, ..] => first.id.parent(),
    }
}

/// By id, for at least those of `keys` that have no budget to count their spend.
async fn spent_without_budget(ledger: &Ledger, keys: &[&IssuedKey]) -> Result<HashMap<String, Usd>, StoreError> {
    let unlimited = Vec::from_iter(keys.iter().copied().filter(|key| key.limits.budget.is_none()));
    match (unlimited.as_slice(), covering(&unlimited)) {
        ([], _) => Ok(HashMap::new()),
        ([key], _) => {
            let spent = ledger.spent_since(key.id.as_str(), Date::ZERO).await?;
            Ok([(key.id.to_string(), spent)].into())
        }
        (_, Some(parent)) => ledger.spent_by_subkey(&parent).await,
        (_, None) => ledger.spent_by_key().await,
    }
}

impl KeyView {
    fn of(lineage: &Lineage, balance: Balance, last_refusal: Option<LastRefusal>, config: &Config) -> Self {
        let Lineage { team, key, .. } = lineage;
        let limits = &key.limits;
        let status = match lineage.death() {
            _ if key.subject.is_some() && key.revoked => KeyStatus::Blocked,
            _ if key.subject.is_some() => KeyStatus::Active,
            None => KeyStatus::Active,
            Some(DeadKey::Expired(_) | DeadKey::ParentExpired(_)) => KeyStatus::Expired,
            Some(DeadKey::Revoked | DeadKey::ParentRevoked) => KeyStatus::Revoked,
        };
        Self {
            id: key.id.to_string(),
            name: key.name.clone(),
            status,
            team: team.as_ref().map(|team| team.id.clone()),
            team_name: team.as_ref().map(|team| team.name.clone()),
            parent: key.id.parent().map(|parent| parent.to_string()),
            limits: LimitsView::of(limits, config),
            conductor: limits.conductor,
            subkeys: limits.subkeys,
            balance: BalanceView::of(balance, limits.budget),
            last_refusal,
            created_at: clock::iso(key.created_at),
            expires_at: lineage.expires_at().map(clock::iso),
            old_secrets_until: old_secrets_until(key),
            subject: key.subject.clone(),
        }
    }
}

pub(super) fn old_secrets_until(key: &IssuedKey) -> Vec<String> {
    if key.revoked {
        return Vec::new();
    }
    key.old_secrets_until().into_iter().map(clock::iso).collect()
}
