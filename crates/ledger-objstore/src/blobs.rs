//! `blobs/<sha256>`, shared by all hosts.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt, future};
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard};
use ledger_core::{Digest, Error, Hasher, Result};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectMeta, ObjectStoreExt};

use crate::bucket::Bucket;
use crate::client::{CONCURRENT_REQUESTS, written_at};
use crate::failure::request_error;
use crate::keys;

/// Larger blobs go up in parts of this size, one at a time, so that memory stays bounded.
const PART_BYTES: usize = 5 << 20;
/// To learn which of some blobs are missing, at most this many times their number are listed.
const LISTED_FOR_EACH_WANTED: usize = 20;

/// A [`BlobStore`] in a [`Bucket`].
#[derive(Clone, Debug)]
pub struct BucketBlobs {
    bucket: Bucket,
}

impl Bucket {
    /// The blobs of all hosts.
    pub fn blobs(&self) -> BucketBlobs {
        BucketBlobs { bucket: self.clone() }
    }
}

/// Cuts a content into parts, and checks it on the way.
struct Parts {
    content: Fuse<ByteStream>,
    expected: Digest,
    buffer: BytesMut,
    hasher: Hasher,
}

impl Parts {
    fn new(content: ByteStream, expected: Digest) -> Self {
        Self { content: content.fuse(), expected, buffer: BytesMut::new(), hasher: Hasher::default() }
    }

    /// A part shorter than [`PART_BYTES`] is the last, and comes only if the whole has the right digest.
    /// After it come empty ones.
    async fn next(&mut self) -> Result<Bytes> {
        while self.buffer.len() < PART_BYTES
            && let Some(piece) = self.content.try_next().await?
        {
            self.hasher.update(&piece);
            self.buffer.extend_from_slice(&piece);
        }
        let is_last = self.buffer.len() < PART_BYTES;
        if is_last && self.hasher.clone().finish() != self.expected {
            return Err(Error::WrongDigest(self.expected));
        }
        Ok(self.buffer.split_to(self.buffer.len().min(PART_BYTES)).freeze())
    }
}

async fn upload_parts(upload: &mut dyn MultipartUpload, key: &Path, first: Bytes, mut rest: Parts) -> Result<()> {
    let failed = |error| request_error("write", key, &error);
    let mut part = first;
    while !part.is_empty() {
        upload.put_part(part.into()).await.map_err(failed)?;
        part = rest.next().await?;
    }
    upload.complete().await.map_err(failed)?;
    Ok(())
}

/// `None` for an object that is not named by a digest.
fn blob_info(object: &ObjectMeta) -> Option<BlobInfo> {
    let digest = object.location.filename()?.parse().ok()?;
    Some(BlobInfo::new(digest, object.size, written_at(object)))
}

impl BucketBlobs {
    async fn open(&self, key: Path) -> Result<Option<ByteStream>> {
        let Some(object) = self.bucket.client.open(&key).await? else { return Ok(None) };
        Ok(Some(object.into_stream().map_err(move |error| request_error("read", &key, &error)).boxed()))
    }

    /// Takes out of `digests` those that a listing of up to `most` blobs shows. Returns whether that was all of the listing.
    async fn remove_listed(&self, digests: &mut BTreeSet<Digest>, most: usize) -> Result<bool> {
        let mut listing = self.list();
        for _ in 0..most {
            let Some(blob) = listing.try_next().await? else { return Ok(true) };
            digests.remove(&blob.digest);
        }
        Ok(false)
    }
}

#[async_trait]
impl BlobStore for BucketBlobs {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let key = keys::blob(digest);
        let mut parts = Parts::new(content, *digest);
        let first = parts.next().await?;
        if first.len() < PART_BYTES {
            return self.bucket.client.put(&key, first).await;
        }
        let store = self.bucket.client.store_for("write in parts", &key)?;
        let mut upload = store.put_multipart(&key).await.map_err(|error| request_error("write", &key, &error))?;
        let uploaded = upload_parts(&mut *upload, &key, first, parts).await;
        if uploaded.is_err() {
            let _ = upload.abort().await;
        }
        uploaded
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// A collector may be moving the blob to the trash or back, so the two places are tried in turn.
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        self.bucket.reach().await?;
        for _ in 0..2 {
            if let Some(content) = self.open(keys::blob(digest)).await? {
                return Ok(Some(content));
            }
            for run in self.bucket.client.folders(keys::TRASH).await? {
                if let Some(content) = self.open(keys::trashed_blob(&run, digest)).await? {
                    return Ok(Some(content));
                }
            }
        }
        self.open(keys::blob(digest)).await
    }

    /// A blob in the trash counts as missing: the trash may be emptied.
    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let mut unseen: BTreeSet<_> = digests.iter().copied().collect();
        // A listing answers for a thousand blobs at once, but a fleet's bucket may hold far more than we ask about.
        if digests.len() > CONCURRENT_REQUESTS {
            let listed_all = self.remove_listed(&mut unseen, digests.len() * LISTED_FOR_EACH_WANTED).await?;
            if listed_all {
                return Ok(unseen.into_iter().collect());
            }
        }
        let look_for = |digest: Digest| async move { (digest, self.bucket.client.head(&keys::blob(&digest)).await) };
        let mut answers = stream::iter(unseen).map(look_for).buffered(CONCURRENT_REQUESTS);
        let mut missing = Vec::new();
        while let Some((digest, object)) = answers.next().await {
            if object?.is_none() {
                missing.push(digest);
            }
        }
        Ok(missing)
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let objects = self.bucket.client.list(&keys::BLOBS.into(), None);
        objects.try_filter_map(|object| future::ok(blob_info(&object))).boxed()
    }

    /// Erases the blobs from the trash too.
    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        if digests.is_empty() {
            return Ok(());
        }
        let client = &self.bucket.client;
        client.delete(digests.iter().map(keys::blob).collect()).await?;
        let mut in_trash = Vec::new();
        for run in client.folders(keys::TRASH).await? {
            in_trash.extend(digests.iter().map(|digest| keys::trashed_blob(&run, digest)));
        }
        client.delete(in_trash).await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}
