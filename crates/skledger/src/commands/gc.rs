//! `gc`, of the store and of the bucket.

use ledger_core::{Entry, Error as CoreError, Fault, GcPlan, Ledger, Loss};
use ledger_fs::{Packed, Packer, Store};
use ledger_objstore::BucketGc;
use serde::Serialize;

use super::sync::Repair;
use crate::bucket::{for_operators, save_sync_state, sync_state};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::size::PackMeter;
use crate::wording::count;

/// What a collection of the store frees, or would free.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GcReport {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// In the log and in blobs together, without what packing saves. Where packed blobs go, a plan may give too much.
    pub bytes_freed: u64,
    /// How many blobs nothing needs.
    pub blobs: usize,
    /// How many old versions go from plain files into packs. Nothing is lost by that.
    pub packed_blobs: usize,
    /// What those take as plain files.
    pub packed_from_bytes: u64,
    /// What they take in packs. A plan does not know.
    pub packed_to_bytes: Option<u64>,
    /// How many rows of other writers lose their unchanged paths.
    pub compacted_rows: usize,
    /// How many of the oldest entries go.
    pub dropped_entries: usize,
    /// The time of the newest entry that goes.
    pub dropped_through: Option<String>,
    /// Faults of the log. While there is one, no blob is deleted.
    pub blocked_by: Vec<Fault>,
    /// Losses that nobody has accepted. While there is one, no blob is deleted either.
    pub unaccepted: Vec<Loss>,
    /// The newest few of the entries that go, oldest first.
    #[serde(skip)]
    pub last_dropped: Vec<Entry>,
    /// Whether there is nothing to delete. There may still be something to pack.
    #[serde(skip)]
    pub is_empty: bool,
    /// Whether some of the blobs that go are packed.
    #[serde(skip)]
    pub deletes_from_packs: bool,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if a fault keeps blobs from being deleted, or if packing failed.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// How to collect the bucket.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BucketGcRequest {
    /// First cut this host's stream to the entries that are still in its store.
    pub trim: bool,
}

/// What a collection of the bucket did. Its JSON is that of `blobs`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct BucketGcReport {
    /// What went into the trash and out of it.
    pub blobs: BucketGc,
    /// How many entries left this host's stream, if it was trimmed.
    #[serde(skip)]
    pub trimmed_entries: Option<usize>,
}

impl Skledger {
    /// What [`gc`](Self::gc) would free now.
    pub async fn plan_gc(&self) -> Result<GcReport> {
        self.run_with_warnings("plan_gc", plan_gc, |report| &mut report.warnings).await
    }

    /// Trims history to the configured limits, deletes the blobs that nothing needs, and packs old versions.
    pub async fn gc(&self) -> Result<GcReport> {
        self.run_with_warnings("gc", gc, |report| &mut report.warnings).await
    }

    /// Carries out a `plan` that deletes nothing. Unlike [`gc`](Self::gc), it cannot trim what has expired since.
    #[doc(hidden)]
    pub async fn pack_after(&self, plan: GcReport) -> Result<GcReport> {
        let work = |this: Skledger| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            match store.packer().filter(|_| store.config().is_on("enabled")) {
                Some(packer) => Ok(with_packing(plan, &packer, &ledger).await),
                None => Ok(GcReport { packed_blobs: 0, packed_from_bytes: 0, ..plan }),
            }
        };
        self.run_with_warnings("pack_after", work, |report| &mut report.warnings).await
    }

    /// What [`gc_bucket`](Self::gc_bucket) would do now, without a trim. No blob is touched.
    pub async fn plan_gc_bucket(&self) -> Result<BucketGc> {
        self.run("plan_gc_bucket", |this| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            this.bucket(&store)?.plan_gc(ledger.retention().gc_grace).await.map_err(explain_for_bucket)
        })
        .await
    }

    /// Collects the bucket's blobs that no host needs.
    pub async fn gc_bucket(&self, request: BucketGcRequest) -> Result<BucketGcReport> {
        self.run("gc_bucket", |this| gc_bucket(this, request)).await
    }
}

async fn plan_gc(this: Skledger) -> Result<GcReport> {
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let plan = ledger.plan_gc().await?;
    let going = plan.blobs.iter().map(|blob| blob.digest).collect();
    let packed = match store.packer() {
        Some(packer) if plan.blocked_by.is_empty() => packer.plan(&ledger, &going).await?,
        _ => Packed::default(),
    };
    Ok(GcReport {
        dry_run: true,
        packed_blobs: packed.blobs,
        packed_from_bytes: packed.plain_bytes,
        packed_to_bytes: None,
        ..gc_report(&this, plan)
    })
}

async fn gc(this: Skledger) -> Result<GcReport> {
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let meter = PackMeter::start(&store)?;
    let plan = ledger.gc().await?;
    let shortfall = meter.shortfall(&plan.blobs)?;
    let mut report = gc_report(&this, plan);
    report.bytes_freed = report.bytes_freed.saturating_sub(shortfall);
    match store.packer() {
        Some(packer) => Ok(with_packing(report, &packer, &ledger).await),
        None => Ok(report),
    }
}

async fn with_packing(mut report: GcReport, packer: &Packer, ledger: &Ledger) -> GcReport {
    if !report.blocked_by.is_empty() {
        return report;
    }
    let packed = packer.pack(ledger).await.unwrap_or_else(|cause| {
        report
            .failure
            .get_or_insert(Error::from(cause).prefixed_with("not all old versions are packed, and none is lost"));
        Packed::default()
    });
    // Release 0.1.0 reports `dry_run` when there was nothing to do. With packs, gc may have tidied them.
    let has_no_packs = packer.size_of_packs().is_ok_and(|size| size == 0);
    GcReport {
        dry_run: report.dry_run && has_no_packs,
        packed_blobs: packed.blobs,
        packed_from_bytes: packed.plain_bytes,
        packed_to_bytes: Some(packed.packed_bytes),
        ..report
    }
}

fn gc_report(this: &Skledger, plan: GcPlan) -> GcReport {
    let failure = plan.blocked_by.first().map(|fault| {
        this.partial_failure(
            ErrorKind::Damaged,
            format!("no blob is deleted while the log has a fault: {fault}"),
            "`skledger verify --repair` mends what can be mended, and deletes nothing",
        )
    });
    GcReport {
        dry_run: false,
        bytes_freed: plan.bytes_freed(),
        blobs: plan.blobs.len(),
        packed_blobs: 0,
        packed_from_bytes: 0,
        packed_to_bytes: Some(0),
        compacted_rows: plan.compacted_rows,
        dropped_entries: plan.dropped_entries,
        dropped_through: plan.last_dropped.last().map(|entry| entry.ts.clone()),
        is_empty: plan.is_empty(),
        deletes_from_packs: plan.blobs.iter().any(|blob| blob.packed_size > 0),
        warnings: this.loss_warnings(&plan.unaccepted),
        blocked_by: plan.blocked_by,
        unaccepted: plan.unaccepted,
        last_dropped: plan.last_dropped,
        failure,
    }
}

async fn gc_bucket(this: Skledger, request: BucketGcRequest) -> Result<BucketGcReport> {
    let (mut store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let bucket = this.bucket(&store)?;
    let trimmed_entries = if request.trim { Some(trim_own_stream(&this, &mut store).await?) } else { None };
    let collected = bucket.gc(ledger.retention().gc_grace).await.map_err(explain_for_bucket);
    match (collected, trimmed_entries) {
        (Ok(blobs), _) => Ok(BucketGcReport { blobs, trimmed_entries }),
        (Err(error), None | Some(0)) => Err(error),
        (Err(error), Some(trimmed)) => {
            let done = format!("trimmed {} from this host's stream, and then failed", count(trimmed, "entry"));
            Err(error.prefixed_with(&done))
        }
    }
}

/// Returns how many entries went. The head has to name the new checkpoint, so a sync follows.
async fn trim_own_stream(this: &Skledger, store: &mut Store) -> Result<usize> {
    // A stream that is damaged, or has become a clone's, must not be signed as it is.
    if let Some(problem) = this.sync_store(store, Repair::No).await?.problem {
        return Err(explain_for_bucket(CoreError::Damaged(format!(
            "this host's stream is not trimmed, since it is damaged: {problem}"
        ))));
    }
    let dropped = {
        let _lock = store.lock("sync")?;
        let mut state = sync_state(store);
        state.expect_a_trim();
        save_sync_state(store, &state)?;
        this.bucket(store)?.trim(&this.ledger(store, Offloaded::Ignore)?, &store.config().host()).await?.dropped_entries
    };
    this.sync_store(store, Repair::No).await?;
    Ok(dropped)
}

/// The usual hint for damage is about the store.
fn explain_for_bucket(cause: CoreError) -> Error {
    match cause {
        CoreError::Damaged(_) => Error::from(cause)
            .with_hint("`skledger verify --remote` shows each fault, and with `--accept LOSS` accepts a loss"),
        other => for_operators(other),
    }
}
