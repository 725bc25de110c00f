//! A blob store that asks a copy for what it lacks.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;

use super::Ledger;
use crate::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard};
use crate::{Digest, Result};

impl Ledger {
    /// Fetches what this ledger lacks from `copy`, which is asked only then. With `keep`, a fetched
    /// blob is stored here again. Redacted content is never fetched.
    pub fn with_fallback(self, copy: Arc<dyn BlobStore>, keep: bool) -> Self {
        Self { blobs: Arc::new(FetchThrough { own: self.clone(), copy, keep: keep && self.enabled }), ..self }
    }
}

struct FetchThrough {
    /// The ledger as it is without the fallback.
    own: Ledger,
    copy: Arc<dyn BlobStore>,
    /// Whether a fetched blob is stored here again.
    keep: bool,
}

#[async_trait]
impl BlobStore for FetchThrough {
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        let local = &self.own.blobs;
        if let found @ Some(_) = local.get(digest).await? {
            return Ok(found);
        }
        if self.own.state().await?.is_redacted(digest) {
            return Ok(None);
        }
        let Some(content) = self.copy.get(digest).await? else { return Ok(None) };
        if !self.keep {
            return Ok(Some(content));
        }
        match local.put(digest, content).await {
            Ok(()) => local.get(digest).await,
            // The reader checks the digest, and so reports a corrupt copy as such.
            Err(_) => self.copy.get(digest).await,
        }
    }

    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        self.own.blobs.put(digest, content).await
    }

    async fn flush(&self) -> Result<()> {
        self.own.blobs.flush().await
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        self.own.blobs.list()
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        self.own.blobs.delete(digests).await
    }

    fn is_shared(&self) -> bool {
        self.own.blobs.is_shared()
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        self.own.blobs.guard(access).await
    }
}
