//! `gc --offload`.

use std::collections::BTreeMap;

use ledger_core::backend::BlobInfo;
use ledger_core::{Digest, Ledger};
use ledger_fs::Store;
use serde::Serialize;

use crate::bucket::sync_state;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::size::PackMeter;

/// Local blobs that the bucket holds too.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OffloadReport {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// How many.
    pub blobs: usize,
    /// The room that they free. Where some are packed, a plan may give too much.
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
    /// What the bucket said of each blob just after it was read.
    #[serde(skip)]
    versions: BTreeMap<Digest, Option<String>>,
    #[serde(skip)]
    skledger: Skledger,
}

impl OffloadPlan {
    /// Drops the blobs, which are fetched back when they are needed. If one has been written again or deleted in the
    /// bucket since it was read for the plan, none is dropped.
    pub async fn carry_out(self) -> Result<OffloadReport> {
        let Self { blobs, versions, skledger, .. } = self;
        let work = |this: Skledger| async move {
            let _lock = this.lock_remote()?;
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let synced = last_entry_in_bucket(&this, &store).await?;
            let now = this.bucket(&store)?.blobs().versions_of(digests_of(&blobs)).await?;
            if now != versions || now.values().any(Option::is_none) {
                let problem = "the store or the bucket changed after the plan was made, so nothing was offloaded";
                return Err(Error::new(ErrorKind::StalePlan, problem).with_hint("run the command again"));
            }
            offload(&this, &store, &ledger, Offloadable { blobs, synced }).await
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
            let versions = this.bucket(&store)?.blobs().versions_of(digests_of(&blobs)).await?;
            Ok(OffloadPlan { report: offload_report(&blobs, true), blobs, versions, skledger: this })
        })
        .await
    }

    /// Offloads without showing a plan first.
    pub async fn offload(&self) -> Result<OffloadReport> {
        self.run("offload", |this| async move {
            let _lock = this.lock_remote()?;
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let offloadable = find_offloadable(&this, &store, &ledger).await?;
            offload(&this, &store, &ledger, offloadable).await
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

async fn offload(this: &Skledger, store: &Store, ledger: &Ledger, offloadable: Offloadable) -> Result<OffloadReport> {
    let meter = PackMeter::start(store)?;
    let offloaded = ledger.offload(offloadable.blobs, offloadable.synced).await?;
    this.remember_sizes(store, &offloaded);
    let mut report = offload_report(&offloaded, false);
    report.bytes_freed = report.bytes_freed.saturating_sub(meter.shortfall(&offloaded)?);
    Ok(report)
}

fn digests_of(blobs: &[BlobInfo]) -> Vec<Digest> {
    blobs.iter().map(|blob| blob.digest).collect()
}

async fn last_entry_in_bucket(this: &Skledger, store: &Store) -> Result<u64> {
    let state = sync_state(store);
    if state.problem().is_some() || !this.bucket(store)?.holds_synced(&state).await? {
        return Err(Error::new(
            ErrorKind::Damaged,
            "the bucket has lost entries of this host, so nothing was offloaded",
        )
        .with_hint("`skledger verify --remote --repair` uploads them again"));
    }
    Ok(state.mark.seq)
}

async fn find_offloadable(this: &Skledger, store: &Store, ledger: &Ledger) -> Result<Offloadable> {
    let synced = last_entry_in_bucket(this, store).await?;
    let blobs = ledger.plan_offload(&this.bucket(store)?.without_spool().blobs(), synced).await?;
    // That reading may take long, and `config set` changes the remote without its lock.
    if this.store()?.config().text("remote.url") != store.config().text("remote.url") {
        let problem = "the remote changed while it was being read, so nothing was offloaded";
        return Err(Error::new(ErrorKind::StalePlan, problem).with_hint("run the command again"));
    }
    Ok(Offloadable { blobs, synced })
}

fn offload_report(blobs: &[BlobInfo], dry_run: bool) -> OffloadReport {
    OffloadReport { dry_run, blobs: blobs.len(), bytes_freed: blobs.iter().map(BlobInfo::room).sum() }
}
