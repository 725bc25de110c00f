//! The hosts in a bucket, and their histories as ledgers.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::memory::MemoryTree;
use ledger_core::{Ledger, Result, Timestamp};

use crate::bucket::Bucket;
use crate::client::{CONCURRENT_REQUESTS, written_at};
use crate::keys;
use crate::log::BucketLog;

/// A host that has a stream in a bucket.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// Its id.
    pub name: String,
    /// When it last synced, by the bucket's clock.
    pub last_sync: Option<Timestamp>,
}

impl Bucket {
    /// Every host, by name.
    pub async fn hosts(&self) -> Result<Vec<Host>> {
        self.reach().await?;
        let describe = |name: String| async move {
            let seen = self.client.head(&keys::host_seen(&name)).await?;
            Ok(Host { name, last_sync: seen.as_ref().map(written_at) })
        };
        let names = self.client.folders(keys::HOSTS).await?;
        stream::iter(names).map(describe).buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    /// A ledger on `log` and this bucket's blobs, with no roots.
    pub fn ledger(&self, log: BucketLog) -> Ledger {
        Ledger::new(Arc::new(self.blobs()), Arc::new(log), Arc::new(MemoryTree::default()), self.env.clone())
            .with_host("")
    }
}
