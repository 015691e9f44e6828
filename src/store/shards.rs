//! The store knows the most shards that it has ever been written with. An instance writes to as many as its setting
//! says, and reads all of them, so lowering the setting hides nothing.

use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Query, Shared, Store, StoreError};

pub(crate) const MAX_SHARDS: u16 = 256;
pub(super) const MAX_AGE: Duration = Duration::from_secs(5);
const NAME: &str = "shards";
const PARALLEL_SHARDS: usize = 8;

impl Store {
    /// What `read` gives for each shard. The number of shards is checked beside the reads, not before them.
    pub(crate) async fn read_shards<T, F>(&self, configured: u16, read: impl Fn(u16) -> F) -> Result<Vec<T>, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let assumed = self.shards.last().map_or(configured, |known| *known);
        let (mut all, actual) = tokio::try_join!(try_join_all((0..assumed).map(&read)), self.shards(configured))?;
        all.extend(try_join_all((assumed..actual).map(&read)).await?);
        Ok(all)
    }

    /// How many shards may hold items. If `configured` is more than the store has known, it records that.
    pub(crate) async fn shards(&self, configured: u16) -> Result<u16, StoreError> {
        // Boxed, because this future is large and rarely needed.
        let shards = self.shards.get(|| Box::pin(self.load_shards(configured))).await?;
        Ok(*shards)
    }

    /// Makes the store know of at least this many shards.
    pub(crate) async fn record_shards(&self, shards: u16) -> Result<(), StoreError> {
        let raise = |stored: Option<u16>| (stored < Some(shards)).then_some(shards);
        Shared::new(self.clone()).modify(NAME, raise).await.map(drop)
    }

    async fn load_shards(&self, configured: u16) -> Result<u16, StoreError> {
        let stored: Option<u16> = Shared::new(self.clone()).read(NAME).await?;
        let shards = match (stored, self.shards.last()) {
            (Some(stored), _) if stored >= configured => return Ok(stored),
            (Some(_), _) => configured,
            // It was found before, but could not be recorded.
            (None, Some(found)) => *found,
            (None, None) => self.find_shards(configured).await?,
        };
        if let Err(error) = self.record_shards(shards).await {
            tracing::warn!(%error, "the number of shards is not recorded yet");
        }
        Ok(shards)
    }

    /// For a store that has no number yet: looks for items in every shard past the configured ones.
    async fn find_shards(&self, configured: u16) -> Result<u16, StoreError> {
        if self.backend.is_known_to_be_empty().await? {
            return Ok(configured);
        }
        let mut looks = stream::iter((configured..MAX_SHARDS).rev())
            .map(|shard| self.shards_needed_for(shard))
            .buffered(PARALLEL_SHARDS);
        while let Some(needed) = looks.try_next().await? {
            if let Some(shards) = needed {
                return Ok(shards);
            }
        }
        Ok(configured)
    }

    /// `None` if the shard is empty. These are the partitions of the releases that recorded no number.
    async fn shards_needed_for(&self, shard: u16) -> Result<Option<u16>, StoreError> {
        let whole = |partition: String| Query::between(partition, "!", "").lagging(true).page_size(1);
        let mut queries = vec![
            whole(format!("usage#{shard}")),
            whole(format!("tagged#{shard}")),
            whole(format!("counts#{shard}")),
            whole(format!("t#{shard}")).in_list(),
        ];
        // Calls are in eight groups, and a group has one partition for every four shards.
        if shard.is_multiple_of(4) {
            queries.extend((0..8).map(|group| whole(format!("c#{group}#{}", shard / 4)).in_list()));
        }
        let pages = try_join_all(queries.iter().map(|query| self.page(query))).await?;
        let has_items = pages.iter().any(|page| !page.items.is_empty());
        Ok(has_items.then_some(shard + 1))
    }
}
