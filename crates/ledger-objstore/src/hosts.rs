//! The hosts in a bucket, and their histories as ledgers.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::EntryLog;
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
        let heads = &self.list_heads().await?;
        let describe = |name: String| async move {
            let seen = self.client.head(&keys::host_seen(&name)).await?;
            Ok(Host { last_sync: seen.iter().chain(heads.get(&name)).map(written_at).max(), name })
        };
        let mut names = BTreeSet::from_iter(self.client.folders(keys::HOSTS).await?);
        names.extend(heads.keys().cloned());
        stream::iter(names).map(describe).buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    /// A ledger on `log` and this bucket's blobs, with no roots.
    pub fn ledger(&self, log: BucketLog) -> Ledger {
        self.ledger_on(Arc::new(log))
    }

    pub(crate) fn ledger_on(&self, log: Arc<dyn EntryLog>) -> Ledger {
        let ledger = Ledger::new(Arc::new(self.blobs()), log, Arc::new(MemoryTree::default()), self.env.clone());
        self.with_secrets(ledger.with_host(""))
    }
}
