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

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::{BlobInfo, BlobStore};
use ledger_core::{Digest, Entry, Error, GcPlan, Ledger, Loss, NamedBlobs, Origin, Ref, Result, Timestamp, action};
use object_store::path::Path;

use crate::Bucket;
use crate::blobs::{blob_key, trash_key};
use crate::bucket::{REQUESTS, modified};

/// No delete is assumed to land later than this after it was sent.
const QUARANTINE: Duration = Duration::from_secs(24 * 3600);
const DONE: &str = "done";
/// In the shared stream, a ref under this prefix accepts a loss in some host's stream.
const ACCEPTED: &str = "accepted/";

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

#[derive(Default)]
struct Run {
    blobs: Vec<(Digest, u64)>,
    done: Option<Timestamp>,
}

impl Bucket {
    /// Moves blobs that no stream needs and that are older than `grace` to the trash, and empties
    /// the trash of a day ago. Any number of these may run beside any number of writers.
    pub async fn gc(&self, grace: Duration) -> Result<BucketGc> {
        self.collect(grace, true).await
    }

    /// What [`gc`](Self::gc) would do now. Reading the bucket's clock takes a write, so this goes by the caller's.
    pub async fn plan_gc(&self, grace: Duration) -> Result<BucketGc> {
        self.collect(grace, false).await
    }

    /// Trims the stream of `host` to what its own `ledger` still has. It goes no further, since an
    /// offloaded blob lives only as long as the stream names it.
    pub async fn trim(&self, ledger: &Ledger, host: &str) -> Result<GcPlan> {
        let mut everything = ledger.retention().clone();
        everything.max_log_bytes = 1;
        self.ledger(self.host_log(host))
            .with_retention(everything)
            .with_trim_limit(ledger.trimmed_through().await?)
            .trim()
            .await
    }

    async fn collect(&self, grace: Duration, act: bool) -> Result<BucketGc> {
        // The time and both listings come before the streams are read, never after.
        self.id().await?;
        let now = if act { self.clock().await? } else { self.env.now() };
        let runs = self.runs().await?;
        let blobs: Vec<BlobInfo> = self.blobs().list().try_collect().await?;
        let redacted = self.redactions().await?;
        let needed = &self.needed_blobs().await? - &redacted;

        let mut done = BucketGc::default();
        for (name, run) in &runs {
            let (wanted, rest): (Vec<_>, Vec<_>) = run.blobs.iter().partition(|(digest, _)| needed.contains(digest));
            let absent = self.blobs().missing(&wanted.iter().map(|(digest, _)| *digest).collect::<Vec<_>>()).await?;
            let ripe = run.done.is_some_and(|done| done <= now.minus(QUARANTINE));
            done.put_back += absent.len();
            if ripe {
                done.emptied += rest.len();
                done.bytes_freed += rest.iter().map(|(_, size)| size).sum::<u64>();
            }
            if act {
                self.copy_all(absent, |digest| (trash_key(name, digest), blob_key(digest))).await?;
            }
            if act && ripe {
                self.delete(run.blobs.iter().map(|(digest, _)| trash_key(name, digest)).collect()).await?;
                self.delete(vec![trash_key(name, DONE)]).await?;
            }
        }

        let garbage = blobs.iter().filter(|blob| {
            !needed.contains(&blob.digest) && !redacted.contains(&blob.digest) && blob.stored <= now.minus(grace)
        });
        (done.trashed, done.trashed_bytes) =
            garbage.clone().fold((0, 0), |(count, bytes), blob| (count + 1, bytes + blob.size));
        if act && done.trashed > 0 {
            let name = format!("{}-{:016x}", now.as_micros(), self.env.random());
            let copied = self
                .copy_all(garbage.map(|blob| blob.digest).collect(), |digest| {
                    (blob_key(digest), trash_key(&name, digest))
                })
                .await?;
            self.delete(copied.iter().map(blob_key).collect()).await?;
            self.put(&trash_key(&name, DONE), "".into()).await?;
        }
        if act {
            self.blobs().delete(&Vec::from_iter(self.redactions().await?)).await?;
        }
        Ok(done)
    }

    async fn clock(&self) -> Result<Timestamp> {
        let key = Path::from("probe/clock");
        self.put(&key, "".into()).await?;
        self.head(&key).await?.as_ref().map(modified).ok_or_else(|| Error::Changed(key.into()))
    }

    async fn runs(&self) -> Result<BTreeMap<String, Run>> {
        let (mut runs, mut objects) = (BTreeMap::<String, Run>::new(), self.list(&"trash".into(), None));
        while let Some(object) = objects.try_next().await? {
            if let [_, name, file] = object.location.as_ref().split('/').collect::<Vec<_>>()[..] {
                let run = runs.entry(name.into()).or_default();
                run.done = run.done.or((file == DONE).then(|| modified(&object)));
                run.blobs.extend(file.parse().ok().map(|digest| (digest, object.size)));
            }
        }
        Ok(runs)
    }

    /// A stream that cannot be read stops everything, and so does a gap that nobody has accepted.
    async fn needed_blobs(&self) -> Result<BTreeSet<Digest>> {
        let named = self.named_blobs().await?;
        if let Some(fault) = named.unreadable.first() {
            return Err(Error::Damaged(fault.to_string()));
        }
        match named.losses.first() {
            Some(Loss { name, place, problem, .. }) => Err(Error::Damaged(format!(
                "{place}: {problem}; no blob of the bucket is collected until the loss {name} is accepted"
            ))),
            None => Ok(named.blobs),
        }
    }

    /// Over all streams. A trim met halfway restarts that stream.
    async fn named_blobs(&self) -> Result<NamedBlobs> {
        let logs: Vec<_> =
            self.folders("hosts").await?.iter().map(|host| self.host_log(host)).chain([self.shared_log()]).collect();
        let mut streams =
            stream::iter(logs).map(|log| async move { self.ledger(log).named_blobs().await }).buffer_unordered(4);
        let mut all = NamedBlobs::default();
        while let Some(named) = streams.try_next().await? {
            all.blobs.extend(named.blobs);
            all.unreadable.extend(named.unreadable);
            all.losses.extend(named.losses);
        }
        if !all.losses.is_empty() {
            let shared = self.ledger(self.shared_log()).state().await?;
            all.losses.retain(|loss| shared.get_ref(&format!("{ACCEPTED}{}", loss.name)).is_none());
        }
        Ok(all)
    }

    /// The gaps in the hosts' streams that stop [`gc`](Self::gc).
    pub async fn unaccepted_losses(&self) -> Result<Vec<Loss>> {
        Ok(self.named_blobs().await?.losses)
    }

    /// Accepts a gap on behalf of its host, which may be gone, or run a release that cannot do that.
    pub async fn accept_loss(&self, loss: &Loss, host: &str, origin: &Origin) -> Result<Vec<Entry>> {
        let summary = format!("accepted the loss {}", loss.name);
        let mut entry = Entry::new(action::REPAIR, &origin.clone().with("summary", summary));
        entry.refs.insert(format!("{ACCEPTED}{}", loss.name), Some(Ref::new(serde_json::json!(loss))));
        self.ledger(self.shared_log()).with_host(host).append(vec![entry], Vec::new()).await
    }

    /// Returns those that were there to be copied.
    async fn copy_all(
        &self,
        digests: Vec<Digest>,
        keys: impl Fn(&Digest) -> (Path, Path) + Sync,
    ) -> Result<Vec<Digest>> {
        let copy = |digest: Digest| {
            let (from, to) = keys(&digest);
            async move { Ok(self.copy(&from, &to).await?.then_some(digest)) }
        };
        stream::iter(digests)
            .map(copy)
            .buffer_unordered(REQUESTS)
            .try_filter_map(futures::future::ok)
            .try_collect()
            .await
    }
}
