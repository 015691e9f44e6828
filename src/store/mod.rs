//! The storage port: items under a partition and sort key, conditional writes, and range queries.
//! Task, health and money logic is written once, above it.

mod claim;
mod dynamo;
mod item;
pub(crate) mod pieces;
mod private_file;
mod query;
mod shards;
mod shared;
mod sqlite;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;

pub(crate) use claim::Claim;
pub(crate) use item::{Item, Key, Value};
pub(crate) use private_file::owner_only;
pub(crate) use query::{Page, Query};
pub(crate) use shards::MAX_SHARDS;
pub(crate) use shared::Shared;
pub(crate) use sqlite::back_up;
pub(crate) use write::{Change, Condition, Priority, Write, Written};

use crate::cache::Cached;

/// The format of the items that this release writes, and the newest that it reads.
const FORMAT: i128 = 1;
const FORMAT_ATTR: &str = "v";
const CREATE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("the store is unreachable: {0}")]
    Unreachable(String),
    #[error("the store holds an item that this release cannot read: {0}")]
    Unreadable(String),
}

#[async_trait]
trait Backend: Send + Sync {
    fn any_shard(&self, shards: u16) -> u16 {
        fastrand::u16(..shards)
    }
    async fn is_known_to_be_empty(&self) -> Result<bool, StoreError> {
        Ok(false)
    }
    async fn get(&self, key: Key) -> Result<Option<Item>, StoreError>;
    async fn write(&self, write: Write) -> Result<Written, StoreError>;
    async fn flush(&self) {}
    async fn transact(&self, token: String, writes: Vec<Write>) -> Result<bool, StoreError>;
    async fn query(&self, query: Query) -> Result<Page, StoreError>;
}

/// A handle on the store. Reads of the table are consistent unless asked otherwise; the list index may lag.
///
/// An item past its TTL may stay for days, so readers check expiry themselves.
#[derive(Clone)]
pub(crate) struct Store {
    backend: Arc<dyn Backend>,
    shards: Arc<Cached<u16>>,
}

impl Store {
    fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            shards: Arc::new(Cached::new(shards::MAX_AGE)),
        }
    }

    pub(crate) fn dynamodb(aws: &SdkConfig, table: &str, attempt_timeout: Duration) -> Self {
        Self::new(dynamo::Dynamo::new(aws, table, attempt_timeout))
    }

    /// Must be called on a Tokio runtime, which then runs its statements.
    pub(crate) fn sqlite(path: &Path) -> Result<Self, StoreError> {
        Ok(Self::new(sqlite::Sqlite::open(path)?))
    }

    /// Creates the DynamoDB table with its index and TTL. Returns whether it was missing.
    pub(crate) async fn create_table(aws: &SdkConfig, table: &str, shards: u16) -> Result<bool, StoreError> {
        let dynamo = dynamo::Dynamo::new(aws, table, CREATE_TIMEOUT);
        let is_new = dynamo.create_table().await?;
        if is_new {
            Self::new(dynamo).record_shards(shards).await?;
        }
        Ok(is_new)
    }

    /// Where to add to a counter that is spread over `shards` partitions.
    pub(crate) fn any_shard(&self, shards: u16) -> u16 {
        self.backend.any_shard(shards)
    }

    pub(crate) async fn get(&self, key: Key) -> Result<Option<Item>, StoreError> {
        let item = self.backend.get(key).await?;
        item.iter().try_for_each(check_format)?;
        Ok(item)
    }

    /// Applies `write` if its conditions hold.
    ///
    /// A write whose reply is lost is sent again, so it may be applied twice, or refused because of
    /// itself. What must happen once needs a condition that can tell, or [`Store::transact`].
    pub(crate) async fn write(&self, write: Write) -> Result<Written, StoreError> {
        let written = self.backend.write(write.set(FORMAT_ATTR, FORMAT)).await?;
        if let Written::Refused(Some(item)) = &written {
            check_format(item)?;
        }
        Ok(written)
    }

    /// Waits until every deferred write has been committed.
    pub(crate) async fn flush(&self) {
        self.backend.flush().await;
    }

    /// Applies all of `writes` exactly once, or none. Returns whether all their conditions held.
    pub(crate) async fn transact(&self, writes: Vec<Write>) -> Result<bool, StoreError> {
        self.transact_once(unique_id(), writes).await
    }

    /// As [`Store::transact`], and after an error it may be repeated with the same `token`, of up to 36 characters.
    /// DynamoDB knows a token for ten minutes. SQLite needs none, as a write that failed there was not applied.
    pub(crate) async fn transact_once(&self, token: String, writes: Vec<Write>) -> Result<bool, StoreError> {
        let stamped = writes.into_iter().map(|write| write.set(FORMAT_ATTR, FORMAT));
        self.backend.transact(token, stamped.collect()).await
    }

    pub(crate) async fn delete(&self, key: Key) -> Result<(), StoreError> {
        self.write(Write::delete(key)).await.map(drop)
    }

    /// One page of `query`: about 1 MB at most.
    pub(crate) async fn page(&self, query: &Query) -> Result<Page, StoreError> {
        let page = self.backend.query(query.clone()).await?;
        page.items.iter().try_for_each(check_format)?;
        Ok(page)
    }

    /// Every page of `query`.
    pub(crate) async fn all(&self, query: Query) -> Result<Vec<Item>, StoreError> {
        self.gather(query, Some).await
    }

    /// What `keep` makes of the items, with only one page in memory at a time.
    pub(crate) async fn gather<T>(
        &self,
        mut query: Query,
        keep: impl Fn(Item) -> Option<T>,
    ) -> Result<Vec<T>, StoreError> {
        let mut items = Vec::new();
        loop {
            let page = self.page(&query).await?;
            let next = page.next(query);
            items.extend(page.items.into_iter().filter_map(&keep));
            match next {
                Some(rest) => query = rest,
                None => return Ok(items),
            }
        }
    }
}

fn check_format(item: &Item) -> Result<(), StoreError> {
    match item.number(FORMAT_ATTR) {
        format if format > FORMAT => Err(StoreError::Unreadable(format!(
            "its format is {format}; upgrade waypost"
        ))),
        _ => Ok(()),
    }
}

/// A short random id that tells one write, hold or runner from every other.
pub(crate) fn unique_id() -> String {
    hex::encode(&uuid::Uuid::new_v4().as_bytes()[8..])
}

/// A UUID with 110 random bits, whose first three digits change only every 16 ms. Items that are written together under
/// such ids share pages of SQLite's index, so a commit writes a few pages and not one for each item.
pub(crate) fn clustered_id() -> uuid::Uuid {
    const TIME_BITS: u32 = 12;
    let tick = crate::clock::now().as_millisecond() as u128 / 16;
    let random = uuid::Uuid::new_v4().as_u128() & (u128::MAX >> TIME_BITS);
    uuid::Uuid::from_u128(tick << (u128::BITS - TIME_BITS) | random)
}

#[cfg(test)]
mod tests;
