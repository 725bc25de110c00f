//! Collects a shared bucket without a lock.
//!
//! 1. A run copies unreferenced blobs to `trash/<run>/`, deletes only those that it copied, and then
//!    marks itself done.
//! 2. A day later by the bucket's clock, a GC reads every stream again, puts back what is now
//!    referenced, and empties that run. An unfinished run is never emptied.
//!
//! A writer that committed before that second reading is seen by it. One that commits later checks
//! `blobs/` afterwards, when the delete has long landed, and uploads the blob again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::{BlobInfo, BlobStore};
use ledger_core::{Digest, Error, Result, Timestamp};
use object_store::path::Path;

use crate::bucket::Bucket;
use crate::client::{CONCURRENT_REQUESTS, written_at};
use crate::keys;
use crate::shared::Copies;

/// How long a finished run stays in the trash. No delete is assumed to land later than this after it was sent.
const TIME_IN_TRASH: Duration = Duration::from_secs(24 * 3600);

/// What a GC of a bucket did, or would do.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct BucketGc {
    /// Blobs moved to the trash.
    pub trashed: usize,
    /// Their size.
    pub trashed_bytes: u64,
    /// Blobs in the trash that a stream has come to need.
    pub put_back: usize,
    /// Blobs deleted from the trash for good.
    pub emptied: usize,
    /// Their size.
    pub bytes_freed: u64,
}

/// One folder of the trash.
#[derive(Default)]
struct TrashedRun {
    /// The size of each blob in it.
    blobs: Vec<(Digest, u64)>,
    finished: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    CountOnly,
    Collect,
}

/// One pass of the collector.
struct Collector<'a> {
    bucket: &'a Bucket,
    mode: Mode,
    now: Timestamp,
    /// What some stream names, and nobody has redacted.
    needed: BTreeSet<Digest>,
    counts: BucketGc,
}

impl Bucket {
    /// Moves blobs that no stream needs and that are older than `grace` to the trash, and empties
    /// the trash of a day ago. Any number of these may run beside any number of writers.
    pub async fn gc(&self, grace: Duration) -> Result<BucketGc> {
        self.collect(grace, Mode::Collect).await
    }

    /// What [`gc`](Self::gc) would do now. Reading the bucket's clock takes a write, so this goes by the caller's.
    pub async fn plan_gc(&self, grace: Duration) -> Result<BucketGc> {
        self.collect(grace, Mode::CountOnly).await
    }

    async fn collect(&self, grace: Duration, mode: Mode) -> Result<BucketGc> {
        self.set_up().await?;
        // The time and both listings come before the streams are read, never after.
        let now = match mode {
            Mode::Collect => self.read_clock().await?,
            Mode::CountOnly => self.env.now(),
        };
        let runs = self.list_trash().await?;
        let mut garbage: Vec<BlobInfo> = self.blobs().list().try_collect().await?;
        let redacted = self.read_shared(Copies::Check).await?.state().redacted();
        let needed: BTreeSet<_> = self.needed_blobs().await?.difference(&redacted).copied().collect();
        // Redacted blobs skip the trash, and are erased at the end.
        garbage.retain(|blob| {
            !needed.contains(&blob.digest) && !redacted.contains(&blob.digest) && blob.stored <= now.minus(grace)
        });

        let mut collector = Collector { bucket: self, mode, now, needed, counts: BucketGc::default() };
        for (name, run) in &runs {
            collector.put_back_needed(name, run).await?;
            collector.empty_if_old(name, run).await?;
        }
        collector.move_to_trash(&garbage).await?;
        if mode == Mode::Collect {
            // They are read again, since this pass may have copied a blob that was redacted meanwhile.
            self.blobs().delete(&Vec::from_iter(self.redactions().await?)).await?;
        }
        tracing::info!(?mode, counts = ?collector.counts, "went through the bucket's blobs");
        Ok(collector.counts)
    }

    /// The time by the bucket's clock, which is the one that dates its objects.
    async fn read_clock(&self) -> Result<Timestamp> {
        let key = keys::probe("clock");
        self.client.put(&key, Bytes::new()).await?;
        let object = self.client.head(&key).await?.ok_or_else(|| Error::Changed(key.into()))?;
        Ok(written_at(&object))
    }

    /// The runs in the trash, by name.
    async fn list_trash(&self) -> Result<BTreeMap<String, TrashedRun>> {
        let mut runs = BTreeMap::<String, TrashedRun>::new();
        let mut objects = self.client.list(&keys::TRASH.into(), None);
        while let Some(object) = objects.try_next().await? {
            let segments: Vec<_> = object.location.as_ref().split('/').collect();
            let [_trash, name, file] = segments[..] else { continue };
            let run = runs.entry(name.into()).or_default();
            if file == keys::DONE_FILE {
                run.finished = Some(written_at(&object));
            } else if let Ok(digest) = file.parse() {
                run.blobs.push((digest, object.size));
            }
        }
        Ok(runs)
    }
}

impl Collector<'_> {
    async fn put_back_needed(&mut self, name: &str, run: &TrashedRun) -> Result<()> {
        let digests = run.blobs.iter().map(|(digest, _)| *digest);
        let needed: Vec<_> = digests.filter(|digest| self.needed.contains(digest)).collect();
        let missing = self.bucket.blobs().missing(&needed).await?;
        self.counts.put_back += missing.len();
        if self.mode == Mode::Collect {
            self.copy_each(missing, |digest| keys::trashed_blob(name, digest), keys::blob).await?;
        }
        Ok(())
    }

    /// What is needed of the run must have been put back.
    async fn empty_if_old(&mut self, name: &str, run: &TrashedRun) -> Result<()> {
        let is_old = run.finished.is_some_and(|finished| finished <= self.now.minus(TIME_IN_TRASH));
        if !is_old {
            return Ok(());
        }
        for (digest, size) in &run.blobs {
            if !self.needed.contains(digest) {
                self.counts.emptied += 1;
                self.counts.bytes_freed += size;
            }
        }
        if self.mode == Mode::Collect {
            let client = &self.bucket.client;
            client.delete(run.blobs.iter().map(|(digest, _)| keys::trashed_blob(name, digest)).collect()).await?;
            client.delete(vec![keys::run_done(name)]).await?;
        }
        Ok(())
    }

    async fn move_to_trash(&mut self, garbage: &[BlobInfo]) -> Result<()> {
        self.counts.trashed = garbage.len();
        self.counts.trashed_bytes = garbage.iter().map(|blob| blob.size).sum();
        if self.mode == Mode::CountOnly || garbage.is_empty() {
            return Ok(());
        }
        let name = format!("{}-{}", self.now.as_micros(), self.bucket.random_id());
        let digests = garbage.iter().map(|blob| blob.digest).collect();
        let copied = self.copy_each(digests, keys::blob, |digest| keys::trashed_blob(&name, digest)).await?;
        self.bucket.client.delete(copied.iter().map(keys::blob).collect()).await?;
        self.bucket.client.put(&keys::run_done(&name), Bytes::new()).await
    }

    /// Returns the digests that were there to be copied.
    async fn copy_each(
        &self,
        digests: Vec<Digest>,
        source: impl Fn(&Digest) -> Path + Sync,
        target: impl Fn(&Digest) -> Path + Sync,
    ) -> Result<Vec<Digest>> {
        let copy = |digest: Digest| {
            let from = source(&digest);
            let to = target(&digest);
            async move { (digest, self.bucket.client.copy(&from, &to).await) }
        };
        let mut answers = stream::iter(digests).map(copy).buffer_unordered(CONCURRENT_REQUESTS);
        let mut copied = Vec::new();
        while let Some((digest, was_there)) = answers.next().await {
            if was_there? {
                copied.push(digest);
            }
        }
        Ok(copied)
    }
}
