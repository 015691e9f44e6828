//! The stored form of an alert, with how its delivery has gone.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Alert;
use crate::clock;
use crate::store::{Key, Query, Store, StoreError, Write};

const PARTITION: &str = "alerts";
const PREFIX: &str = "alert#";
const RECORD: &str = "record";
const KEPT: Duration = Duration::from_secs(30 * 86_400);
const MAX_LISTED: u16 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = AlertDelivery)]
pub(crate) enum Delivery {
    Pending,
    Delivered,
    Failed,
    NoWebhook,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct AlertRecord {
    #[serde(flatten)]
    pub alert: Alert,
    pub delivery: Delivery,
    /// Why the last try failed.
    pub error: Option<String>,
}

fn key(id: &str) -> Key {
    Key::new(PARTITION, format!("{PREFIX}{id}"))
}

impl AlertRecord {
    pub(super) fn new(alert: Alert, delivery: Delivery) -> Self {
        Self {
            alert,
            delivery,
            error: None,
        }
    }

    pub(super) fn write(&self) -> Write {
        Write::put(key(&self.alert.id))
            .set_json(RECORD, self)
            .expires(clock::after(clock::now(), KEPT))
    }

    pub(super) async fn load(store: &Store, id: &str) -> Result<Option<Self>, StoreError> {
        store.get(key(id)).await?.map(|item| item.json(RECORD)).transpose()
    }

    /// Newest first.
    pub(super) async fn latest(store: &Store) -> Result<Vec<Self>, StoreError> {
        let query = Query::prefix(PARTITION, PREFIX).descending().page_size(MAX_LISTED);
        let items = store.page(&query).await?.items;
        let now = clock::now();
        let kept = items.iter().filter(|item| !item.is_expired(now));
        kept.map(|item| item.json(RECORD)).collect()
    }
}
