//! A [`BlobStore`] in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::lock::Lock;
use super::lock_mutex;
use crate::backend::{Access, BlobInfo, BlobStore, ByteStream, Environment, Guard, byte_stream};
use crate::{Digest, Error, Result, Timestamp};

/// Blobs in a map.
pub struct MemoryBlobs {
    blobs: Mutex<BTreeMap<Digest, (Bytes, Timestamp)>>,
    clock: Arc<dyn Environment>,
    lock: Lock,
}

impl fmt::Debug for MemoryBlobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBlobs").finish_non_exhaustive()
    }
}

impl MemoryBlobs {
    /// An empty store that dates its blobs by `clock`.
    pub fn new(clock: Arc<dyn Environment>) -> Self {
        Self { blobs: Mutex::default(), clock, lock: Lock::default() }
    }
}

#[async_trait]
impl BlobStore for MemoryBlobs {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let content = content.try_collect::<Vec<_>>().await?.concat();
        if Digest::of(&content) != *digest {
            return Err(Error::WrongDigest(*digest));
        }
        lock_mutex(&self.blobs).insert(*digest, (content.into(), self.clock.now()));
        Ok(())
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        Ok(lock_mutex(&self.blobs).get(digest).map(|(content, _)| byte_stream(content.clone())))
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let blobs = lock_mutex(&self.blobs);
        let mut listing = Vec::new();
        for (digest, (content, stored)) in blobs.iter() {
            listing.push(Ok(BlobInfo::new(*digest, content.len() as u64, *stored)));
        }
        futures::stream::iter(listing).boxed()
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        let mut blobs = lock_mutex(&self.blobs);
        for digest in digests {
            blobs.remove(digest);
        }
        Ok(())
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        Ok(match access {
            Access::Capture => self.lock.shared().await,
            Access::Collect => self.lock.exclusive().await,
        })
    }
}
