//! `blobs/<sha256>`, shared by all hosts.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard};
use ledger_core::{Digest, Error, Hasher, Result};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};

use crate::Bucket;
use crate::bucket::{REQUESTS, modified};
use crate::failure::{is_absent, request_error};

/// Larger blobs go up in parts of this size, one at a time, so that memory stays bounded.
const PART: usize = 5 << 20;

/// A [`BlobStore`] in a [`Bucket`].
#[derive(Clone)]
pub struct BucketBlobs {
    pub(crate) bucket: Bucket,
}

pub(crate) fn blob_key(digest: &Digest) -> Path {
    format!("blobs/{digest}").into()
}

pub(crate) fn trash_key(run: &str, name: impl std::fmt::Display) -> Path {
    Path::from_iter(["trash", run, &name.to_string()])
}

/// Cuts a content into parts, and checks it on the way.
struct Parts {
    content: futures::stream::Fuse<ByteStream>,
    buffer: BytesMut,
    hasher: Hasher,
}

impl Parts {
    /// A part shorter than [`PART`] is the last, and comes only if the whole has the right digest.
    async fn next(&mut self, digest: &Digest) -> Result<Bytes> {
        while self.buffer.len() < PART
            && let Some(piece) = self.content.try_next().await?
        {
            self.hasher.update(&piece);
            self.buffer.extend_from_slice(&piece);
        }
        if self.buffer.len() < PART && self.hasher.clone().finish() != *digest {
            return Err(Error::WrongDigest(*digest));
        }
        Ok(self.buffer.split_to(self.buffer.len().min(PART)).freeze())
    }
}

impl BucketBlobs {
    async fn open(&self, key: &Path) -> Result<Option<ByteStream>> {
        let own_key = key.clone();
        match self.bucket.store()?.get(key).await {
            Ok(object) => {
                Ok(Some(object.into_stream().map_err(move |error| request_error("read", &own_key, &error)).boxed()))
            }
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(request_error("read", key, &error)),
        }
    }
}

async fn upload_parts(
    upload: &mut dyn MultipartUpload,
    mut part: Bytes,
    mut rest: Parts,
    digest: &Digest,
) -> Result<()> {
    let failed = |error| request_error("write", &blob_key(digest), &error);
    while !part.is_empty() {
        upload.put_part(part.into()).await.map_err(failed)?;
        part = rest.next(digest).await?;
    }
    upload.complete().await.map(drop).map_err(failed)
}

#[async_trait]
impl BlobStore for BucketBlobs {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let (key, mut parts) =
            (blob_key(digest), Parts { content: content.fuse(), buffer: BytesMut::new(), hasher: Hasher::default() });
        let first = parts.next(digest).await?;
        if first.len() < PART {
            return self.bucket.put(&key, first).await;
        }
        let mut upload =
            self.bucket.store()?.put_multipart(&key).await.map_err(|error| request_error("write", &key, &error))?;
        let outcome = upload_parts(&mut *upload, first, parts, digest).await;
        if outcome.is_err() {
            let _ = upload.abort().await;
        }
        outcome
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// A collector may be moving the blob to the trash or back, so it is looked for in that order.
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        self.bucket.reach().await?;
        for _ in 0..2 {
            if let found @ Some(_) = self.open(&blob_key(digest)).await? {
                return Ok(found);
            }
            for run in self.bucket.folders("trash").await? {
                if let found @ Some(_) = self.open(&trash_key(&run, digest)).await? {
                    return Ok(found);
                }
            }
        }
        self.open(&blob_key(digest)).await
    }

    /// A blob in the trash counts as missing: the trash may be emptied.
    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let mut unseen: BTreeSet<_> = digests.iter().copied().collect();
        // A listing answers for a thousand blobs at once, but a fleet's bucket may hold far more than we ask about.
        if digests.len() > REQUESTS {
            let (worthwhile, mut listed, mut listing) = (digests.len() * 20, 0, self.list());
            while listed < worthwhile {
                let Some(blob) = listing.try_next().await? else { return Ok(unseen.into_iter().collect()) };
                unseen.remove(&blob.digest);
                listed += 1;
            }
        }
        let look =
            |digest: Digest| async move { Ok(self.bucket.head(&blob_key(&digest)).await?.is_none().then_some(digest)) };
        futures::stream::iter(unseen).map(look).buffered(REQUESTS).try_filter_map(future::ok).try_collect().await
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let info = |object: object_store::ObjectMeta| {
            Some(BlobInfo::new(object.location.filename()?.parse().ok()?, object.size, modified(&object)))
        };
        self.bucket.list(&"blobs".into(), None).try_filter_map(move |object| future::ok(info(object))).boxed()
    }

    /// Erases the blobs from the trash too.
    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        if digests.is_empty() {
            return Ok(());
        }
        self.bucket.delete(digests.iter().map(blob_key).collect()).await?;
        let runs = self.bucket.folders("trash").await?;
        self.bucket
            .delete(runs.iter().flat_map(|run| digests.iter().map(move |digest| trash_key(run, digest))).collect())
            .await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}
