//! Contents, named by their digest.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::Guard;
use crate::{Digest, Error, Hasher, Result, Timestamp};

/// Content in pieces, so that no file has to fit in memory.
pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// A stream of one piece.
pub fn byte_stream(content: impl Into<Bytes>) -> ByteStream {
    futures::stream::iter([Ok(content.into())]).boxed()
}

/// `content`, which ends with an error if it was not that of `digest`. `name` says there what it holds.
pub(crate) fn checked(content: ByteStream, digest: Digest, name: &str) -> ByteStream {
    let next = move |(mut content, mut hasher, name): (ByteStream, Hasher, String)| async move {
        if let Some(piece) = content.try_next().await? {
            hasher.update(&piece);
            return Ok(Some((piece, (content, hasher, name))));
        }
        if hasher.finish() == digest { Ok(None) } else { Err(Error::CorruptBlob { digest, path: name }) }
    };
    futures::stream::try_unfold((content, Hasher::default(), name.to_owned()), next).boxed()
}

/// What is known of a blob without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlobInfo {
    /// Its name.
    pub digest: Digest,
    /// Its length in bytes.
    pub size: u64,
    /// When it was stored.
    pub stored: Timestamp,
    /// What it takes in a store's packs, if it is in any.
    #[doc(hidden)]
    pub packed_size: u64,
    /// Whether there is no plain copy of it beside that.
    #[doc(hidden)]
    pub is_only_packed: bool,
}

impl BlobInfo {
    /// Describes a blob.
    pub fn new(digest: Digest, size: u64, stored: Timestamp) -> Self {
        Self { digest, size, stored, packed_size: 0, is_only_packed: false }
    }

    /// The bytes that it takes in its store.
    #[doc(hidden)]
    pub fn room(&self) -> u64 {
        if self.is_only_packed { self.packed_size } else { self.size.saturating_add(self.packed_size) }
    }
}

/// Why a [`BlobStore::guard`] is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// To use blobs that no entry names yet. Many may hold this at once.
    Capture,
    /// To delete blobs. It excludes every other guard.
    Collect,
}

/// Keeps contents under their SHA-256. Readers check the digest, so a store need not check on `get`.
#[async_trait]
pub trait BlobStore: Send + Sync {
    /// Stores `content` as `digest`. It is readable at once, and durable after [`flush`](Self::flush).
    ///
    /// Content with another digest fails with [`Error::WrongDigest`] and is not stored. A store that
    /// holds the right bytes already may leave `content` unread. Wrong bytes under that name are replaced.
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()>;

    /// Makes every finished `put` durable, also those that found their blob present.
    async fn flush(&self) -> Result<()>;

    /// The content, or `None` if there is no such blob.
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>>;

    /// Those of `digests` that are not safely in the store.
    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let mut missing = Vec::new();
        for digest in digests {
            if self.get(digest).await?.is_none() {
                missing.push(*digest);
            }
        }
        Ok(missing)
    }

    /// Every blob, in any order.
    fn list(&self) -> BoxStream<'_, Result<BlobInfo>>;

    /// Removes blobs. An absent one is no error. A failure may leave some removed.
    async fn delete(&self, digests: &[Digest]) -> Result<()>;

    /// Whether other logs may name these blobs. A ledger never collects from a shared store.
    fn is_shared(&self) -> bool;

    /// Waits, for a bounded time, until no guard that excludes `access` is held by any process.
    /// A shared store may return an empty guard.
    async fn guard(&self, access: Access) -> Result<Guard>;
}

/// Conveniences for every [`BlobStore`].
#[async_trait]
pub trait BlobStoreExt: BlobStore {
    /// Stores content that is in memory. It still needs a flush.
    async fn put_bytes(&self, content: Bytes) -> Result<Digest> {
        let digest = Digest::of(&content);
        self.put(&digest, byte_stream(content)).await?;
        Ok(digest)
    }

    /// Hands a blob to `sink` in pieces, and fails at the end if they were the wrong ones.
    /// `name` says in errors what the blob holds.
    async fn read_into(
        &self,
        digest: &Digest,
        name: &str,
        sink: &mut (dyn for<'a> FnMut(&'a [u8]) -> Result<()> + Send),
    ) -> Result<()> {
        let missing = || Error::MissingBlob { digest: *digest, path: name.into() };
        let mut pieces = checked(self.get(digest).await?.ok_or_else(missing)?, *digest, name);
        // A store that finds the damage itself does not know what the blob holds.
        let named = |error| match error {
            Error::CorruptBlob { .. } => Error::CorruptBlob { digest: *digest, path: name.into() },
            other => other,
        };
        while let Some(piece) = pieces.try_next().await.map_err(named)? {
            sink(&piece)?;
        }
        Ok(())
    }

    /// A whole blob, checked against its digest.
    async fn get_bytes(&self, digest: &Digest, name: &str) -> Result<Bytes> {
        let mut content = Vec::new();
        let mut keep = |piece: &[u8]| {
            content.extend_from_slice(piece);
            Ok(())
        };
        self.read_into(digest, name, &mut keep).await?;
        Ok(content.into())
    }
}

impl<T: BlobStore + ?Sized> BlobStoreExt for T {}
