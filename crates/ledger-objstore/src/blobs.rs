//! `blobs/<sha256>`, shared by all hosts. Each is written with put-if-absent, so that a policy can forbid any other write.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream, Fuse};
use futures::{StreamExt, TryStreamExt, future};
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard};
use ledger_core::{Digest, Error, Hasher, Result};
use object_store::path::Path;
use object_store::{GetResult, MultipartUpload, ObjectMeta, PutMultipartOptions};

use crate::bucket::Bucket;
use crate::client::{CONCURRENT_REQUESTS, PAGE, written_at};
use crate::failure::{is_the_writers_fault, request_error};
use crate::keys;
use crate::listing::Stamp;
use crate::transport::OnlyIfAbsent;

/// Larger blobs go up in parts of this size, one at a time, so that memory stays bounded.
const PART_BYTES: usize = 5 << 20;
const PUT_ATTEMPTS: usize = 8;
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

/// What a write does about an object that is there already.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfPresent {
    Leave,
    Replace,
}

/// Returns whether the object was written.
async fn upload_parts(upload: &mut dyn MultipartUpload, key: &Path, first: Bytes, mut rest: Parts) -> Result<bool> {
    use object_store::Error::{AlreadyExists, Precondition};
    let mut part = first;
    while !part.is_empty() {
        upload.put_part(part.into()).await.map_err(|error| request_error("write", key, &error))?;
        part = rest.next().await?;
    }
    match upload.complete().await {
        Ok(_) => Ok(true),
        Err(AlreadyExists { .. } | Precondition { .. }) => Ok(false),
        Err(error) => Err(request_error("write", key, &error)),
    }
}

fn content_of(object: GetResult) -> ByteStream {
    let key = object.meta.location.clone();
    object.into_stream().map_err(move |error| request_error("read", &key, &error)).boxed()
}

/// `None` for an object that is not named by a digest.
fn blob_info(object: &ObjectMeta) -> Option<BlobInfo> {
    let digest = object.location.filename()?.parse().ok()?;
    Some(BlobInfo::new(digest, object.size, written_at(object)))
}

impl BucketBlobs {
    /// A collector may be moving the blob to the trash or back, so the two places are tried in turn.
    async fn open(&self, digest: &Digest) -> Result<Option<GetResult>> {
        let client = &self.bucket.client;
        for _ in 0..2 {
            if let Some(object) = client.open(&keys::blob(digest)).await? {
                return Ok(Some(object));
            }
            for run in client.folders(keys::TRASH).await? {
                if let Some(object) = client.open(&keys::trashed_blob(&run, digest)).await? {
                    return Ok(Some(object));
                }
            }
        }
        client.open(&keys::blob(digest)).await
    }

    /// Whether the object of this name has the right bytes. `None` if there is none.
    async fn is_whole(&self, digest: &Digest) -> Result<Option<bool>> {
        let Some(object) = self.bucket.client.open(&keys::blob(digest)).await? else { return Ok(None) };
        let mut content = content_of(object);
        let mut hasher = Hasher::default();
        while let Some(piece) = content.try_next().await? {
            hasher.update(&piece);
        }
        Ok(Some(hasher.finish() == *digest))
    }

    /// For a blob that is known to be corrupt. A host's policy may forbid this.
    pub(crate) async fn overwrite(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        self.bucket.forget_fetched(digest);
        let mut parts = Parts::new(content, *digest);
        let first = parts.next().await?;
        if first.len() < PART_BYTES {
            return self.bucket.client.put(&keys::blob(digest), first).await;
        }
        self.put_in_parts(digest, first, parts, IfPresent::Replace).await.map(drop)
    }

    async fn put_small(&self, digest: &Digest, content: Bytes) -> Result<()> {
        let key = keys::blob(digest);
        for _ in 0..PUT_ATTEMPTS {
            if self.bucket.client.put_if_absent(&key, content.clone()).await? {
                return Ok(());
            }
            match self.is_whole(digest).await? {
                Some(true) => return Ok(()),
                Some(false) => return self.bucket.client.put(&key, content).await,
                // The server meant "try again", or a collector has just taken the blob.
                None => {}
            }
        }
        Err(Error::Changed(key.into()))
    }

    /// The content can be sent only once, so what the bucket has is looked at first.
    async fn put_large(&self, digest: &Digest, first: Bytes, rest: Parts) -> Result<()> {
        let if_present = match self.is_whole(digest).await? {
            Some(true) => return Ok(()),
            Some(false) => IfPresent::Replace,
            None => IfPresent::Leave,
        };
        if self.put_in_parts(digest, first, rest, if_present).await? || self.is_whole(digest).await? == Some(true) {
            return Ok(());
        }
        Err(Error::Changed(keys::blob(digest).into()))
    }

    /// Returns whether the object was written.
    async fn put_in_parts(&self, digest: &Digest, first: Bytes, rest: Parts, if_present: IfPresent) -> Result<bool> {
        let key = keys::blob(digest);
        let mut options = PutMultipartOptions::default();
        if if_present == IfPresent::Leave {
            options.extensions.insert(OnlyIfAbsent);
        }
        let begun = self.bucket.client.store_for("write in parts", &key)?.put_multipart_opts(&key, options).await;
        let mut upload = begun.map_err(|error| request_error("write", &key, &error))?;
        let uploaded = upload_parts(&mut *upload, &key, first, rest).await;
        if !matches!(uploaded, Ok(true)) {
            let _ = upload.abort().await;
        }
        uploaded
    }

    /// Those of `digests` that are in the bucket, if only in its trash.
    #[doc(hidden)]
    pub async fn still_stored(&self, digests: BTreeSet<Digest>) -> Result<BTreeSet<Digest>> {
        let mut gone = BTreeSet::from_iter(self.missing(&Vec::from_iter(digests.iter().copied())).await?);
        if !gone.is_empty() {
            let mut trash = self.bucket.client.list(&keys::TRASH.into(), None);
            while let Some(object) = trash.try_next().await? {
                if let Some(blob) = blob_info(&object) {
                    gone.remove(&blob.digest);
                }
            }
        }
        Ok(&digests - &gone)
    }

    /// The first few blobs whose digests start with `start`, which is in lower-case hex.
    #[doc(hidden)]
    pub async fn starting_with(&self, start: &str) -> Result<BTreeSet<Digest>> {
        if let Ok(digest) = start.parse() {
            return self.still_stored([digest].into()).await;
        }
        let after = Path::from_iter([keys::BLOBS, start]);
        let (objects, _) = self.bucket.client.list_up_to(&keys::BLOBS.into(), Some(&after), PAGE).await?;
        let digests = objects.iter().filter_map(blob_info).map(|blob| blob.digest);
        Ok(digests.filter(|digest| digest.to_string().starts_with(start)).collect())
    }

    /// For each of `digests`, a text that changes if the blob is written again or deleted. It reads none of them.
    #[doc(hidden)]
    pub async fn versions_of(&self, digests: Vec<Digest>) -> Result<BTreeMap<Digest, Option<String>>> {
        let look_for = |digest: Digest| async move {
            let object = self.bucket.client.head(&keys::blob(&digest)).await?;
            Ok((digest, object.map(|object| format!("{:?} {}", Stamp::of(&object), object.last_modified))))
        };
        stream::iter(digests).map(look_for).buffered(CONCURRENT_REQUESTS).try_collect().await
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
        self.bucket.forget_fetched(digest);
        let mut parts = Parts::new(content, *digest);
        let first = parts.next().await?;
        if first.len() < PART_BYTES {
            self.put_small(digest, first).await
        } else {
            self.put_large(digest, first, parts).await
        }
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        self.bucket.reach().await?;
        if let Some(spool) = &self.bucket.spool {
            let slot = spool.slot(digest);
            let mut kept = slot.lock().await;
            if kept.is_none() && self.bucket.fills_spool {
                let Some(object) = self.open(digest).await? else { return Ok(None) };
                let Some(room) = spool.reserve(object.meta.size) else { return Ok(Some(content_of(object))) };
                if spool.fill(&room, content_of(object)).await? {
                    *kept = Some(room);
                }
            }
            if let Some(room) = kept.clone() {
                return Ok(Some(spool.clone().read(room)));
            }
        }
        Ok(self.open(digest).await?.map(content_of))
    }

    /// A blob in the trash counts as missing: the trash may be emptied.
    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let mut unseen: BTreeSet<_> = digests.iter().copied().collect();
        // A listing answers for a thousand blobs at once, but a fleet's bucket may hold far more than we ask about.
        if digests.len() > CONCURRENT_REQUESTS {
            match self.remove_listed(&mut unseen, digests.len() * LISTED_FOR_EACH_WANTED).await {
                Ok(true) => return Ok(unseen.into_iter().collect()),
                // Any host can add an object whose name spoils the listing.
                Err(error) if !is_the_writers_fault(&error) => return Err(error),
                _ => {}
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
        for digest in digests {
            self.bucket.forget_fetched(digest);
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
