//! `gc --offload`.

use std::collections::BTreeSet;

use ledger_core::Ledger;
use ledger_core::backend::BlobInfo;
use ledger_fs::Store;
use serde::Serialize;

use crate::bucket::sync_state;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;

/// Local blobs that the bucket holds too.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OffloadReport {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// How many.
    pub blobs: usize,
    /// Their size together.
    pub bytes_freed: u64,
}

/// Blobs that can be dropped here, since each has been read back from the bucket.
#[derive(Debug, Serialize)]
#[serde(transparent)]
#[must_use]
pub struct OffloadPlan {
    /// What would be freed.
    pub report: OffloadReport,
    #[serde(skip)]
    blobs: Vec<BlobInfo>,
    #[serde(skip)]
    skledger: Skledger,
}

impl OffloadPlan {
    /// Drops the blobs, which are fetched back when they are needed. The bucket may have changed since the
    /// plan was made, so each is read from it again first. If one is no longer whole there, none is dropped.
    pub async fn carry_out(self) -> Result<OffloadReport> {
        let Self { blobs, skledger, .. } = self;
        let work = |this: Skledger| async move {
            let _lock = this.lock_remote()?;
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let now = find_offloadable(&this, &store, &ledger).await?;
            let still_safe: BTreeSet<_> = now.blobs.iter().map(|blob| blob.digest).collect();
            if !blobs.iter().all(|blob| still_safe.contains(&blob.digest)) {
                let problem = "the store or the bucket changed after the plan was made, so nothing was offloaded";
                return Err(Error::new(ErrorKind::StalePlan, problem).with_hint("run the command again"));
            }
            Ok(offload_report(&ledger.offload(blobs, now.synced).await?, false))
        };
        skledger.run("offload", work).await
    }
}

impl Skledger {
    /// Which local blobs of synced entries could be kept in the bucket alone.
    pub async fn plan_offload(&self) -> Result<OffloadPlan> {
        self.run("plan_offload", |this| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let Offloadable { blobs, .. } = find_offloadable(&this, &store, &ledger).await?;
            Ok(OffloadPlan { report: offload_report(&blobs, true), blobs, skledger: this })
        })
        .await
    }

    /// Offloads without showing a plan first, and so reads each blob from the bucket only once.
    pub async fn offload(&self) -> Result<OffloadReport> {
        self.run("offload", |this| async move {
            let _lock = this.lock_remote()?;
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let Offloadable { blobs, synced } = find_offloadable(&this, &store, &ledger).await?;
            Ok(offload_report(&ledger.offload(blobs, synced).await?, false))
        })
        .await
    }
}

struct Offloadable {
    /// Each has just been read whole from the bucket.
    blobs: Vec<BlobInfo>,
    /// The last entry that the bucket has.
    synced: u64,
}

async fn find_offloadable(this: &Skledger, store: &Store, ledger: &Ledger) -> Result<Offloadable> {
    let bucket = this.bucket(store)?;
    let state = sync_state(store);
    if !bucket.holds_synced(&state).await? {
        return Err(Error::new(
            ErrorKind::Damaged,
            "the bucket has lost entries of this host, so nothing was offloaded",
        )
        .with_hint("`skledger verify --remote --repair` uploads them again"));
    }
    let synced = state.mark.seq;
    let blobs = ledger.plan_offload(&bucket.blobs(), synced).await?;
    // That reading may take long, and `config set` changes the remote without its lock.
    if this.store()?.config().text("remote.url") != store.config().text("remote.url") {
        let problem = "the remote changed while it was being read, so nothing was offloaded";
        return Err(Error::new(ErrorKind::StalePlan, problem).with_hint("run the command again"));
    }
    Ok(Offloadable { blobs, synced })
}

fn offload_report(blobs: &[BlobInfo], dry_run: bool) -> OffloadReport {
    OffloadReport { dry_run, blobs: blobs.len(), bytes_freed: blobs.iter().map(|blob| blob.size).sum() }
}
