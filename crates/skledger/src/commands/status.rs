//! `status`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ledger_bundle::{Snapshot, SnapshotInfo};
use ledger_core::{Entry, MassDeletion, State, Timestamp};
use ledger_fs::Store;
use ledger_review::Lock;
use ledger_review::locks::{LockTable, count_proposals};
use serde::Serialize;

use crate::bucket::{PullNotes, sync_state};
use crate::coverage::Gap;
use crate::coverage::examine::Effort;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
use crate::size::{LargeFile, SizeFindings, StoreSize};
use crate::snapshot_roots::make_comparable;
use crate::warnings::RECORDING_IS_OFF;
use crate::wording::lossy;

/// The roots, and what has changed in them since the last record.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatusReport {
    /// Where history is kept.
    #[serde(serialize_with = "lossy")]
    pub store: PathBuf,
    /// The tracked folders.
    pub roots: Vec<RootSummary>,
    /// What a record would append now.
    pub pending: Vec<Entry>,
    /// What is locked.
    pub locks: Vec<Lock>,
    /// How many changes that were taken back wait as drafts.
    pub proposals: usize,
    /// The remote, if one is set.
    pub remote: Option<RemoteStatus>,
    /// What the store takes on disk. `None` if history is in a program's own backends, or the store cannot be listed.
    pub size: Option<StoreSize>,
    /// The files whose versions take the most room. Each has a note too.
    pub large_files: Vec<LargeFile>,
    /// What leaves some skill unprotected. [`Skledger::plan_fixes`] mends much of it.
    pub gaps: Vec<Gap>,
    /// Whether a watcher runs on this store.
    pub watcher: bool,
    /// What is no gap, and yet worth knowing or turning on.
    pub notes: Vec<String>,
    /// Recent deletions of many skills at once, of which some are still gone.
    #[serde(skip)]
    pub alarms: Vec<MassDeletion>,
    /// What the user should hear of. [`Skledger::take_hook_warnings`] has more.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that cannot be wholly read.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

/// How far the bucket is behind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RemoteStatus {
    /// Which bucket.
    pub url: String,
    /// How many entries it lacks.
    pub unsynced: u64,
    /// When the last sync ended.
    pub last_sync: Option<String>,
}

/// How the files differ from a snapshot.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DriftReport {
    /// The snapshot's name.
    pub against: String,
    /// An entry for each skill that differs.
    pub pending: Vec<Entry>,
}

impl Skledger {
    /// Looks at the roots. It records nothing, and does not ask the bucket.
    pub async fn status(&self) -> Result<StatusReport> {
        self.run_with_warnings("status", status, |report| &mut report.warnings).await
    }

    /// Compares the files with the snapshot `name`.
    pub async fn status_against(&self, name: &str) -> Result<DriftReport> {
        let name = name.to_owned();
        self.run("status_against", |this| drift(this, name)).await
    }
}

async fn status(this: Skledger) -> Result<StatusReport> {
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let state = ledger.state().await?;
    let pending = ledger.status().await?;
    let roots = roots::summarize(&store, &ledger.skills().await?);
    let mut findings = this.examine(&store, &state, &pending, Effort::Quick)?;
    this.examine_locks(&store, &ledger, &pending.entries, &mut findings).await?;

    let mut warnings = Vec::new();
    if !store.config().is_on("enabled") {
        warnings.push(RECORDING_IS_OFF.into());
    }
    warnings.extend(this.loss_warnings(&state.unaccepted_losses()));
    warnings.extend(this.missing_root_warnings(&store, &ledger, &pending.entries).await);
    warnings.extend(this.lost_root_warnings(&store, &state));
    let sizes = this.examine_size(&store, &ledger, &state).await.unwrap_or_else(|error| {
        warnings.push(format!("the store's size is unknown: {error}"));
        SizeFindings::default()
    });
    for (bundle, why) in PullNotes::load(&this, &store).refused {
        warnings.push(format!("the last pull of {bundle} was refused: {why}"));
    }

    Ok(StatusReport {
        store: store.path().into(),
        roots,
        locks: LockTable::of(&state).locks(),
        proposals: count_proposals(&state),
        remote: remote_status(&store, &state),
        gaps: findings.gaps,
        watcher: findings.is_watcher_running,
        size: sizes.size,
        large_files: sizes.large_files,
        notes: [sizes.notes, findings.notes].concat(),
        alarms: alarms(&state, &pending.entries, ledger.now()),
        pending: pending.entries,
        warnings,
        failures: this.scan_failures(pending.failures),
    })
}

fn remote_status(store: &Store, state: &State) -> Option<RemoteStatus> {
    let url = store.config().text("remote.url")?;
    let synced = sync_state(store);
    Some(RemoteStatus { url, unsynced: state.seq().saturating_sub(synced.mark.seq), last_sync: synced.synced_at })
}

/// A deleted skill that has a `pending` change is back, though that is not recorded yet.
fn alarms(state: &State, pending: &[Entry], now: Timestamp) -> Vec<MassDeletion> {
    let back: BTreeSet<_> = pending.iter().map(|entry| (&entry.root, &entry.skill)).collect();
    let mut alarms = state.mass_deletions(now);
    alarms.retain(|alarm| alarm.skills.iter().any(|(root, skill)| !back.contains(&(root, skill))));
    alarms
}

async fn drift(this: Skledger, name: String) -> Result<DriftReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let mut then = Snapshot::load(&ledger, &name).await?.roots;
    let mut now = ledger.current_roots().await?;
    let is_imported = SnapshotInfo::of(&ledger.state().await?, &name)?.seq.is_none();
    for root in make_comparable(&this, &store, &mut then, &mut now, is_imported) {
        this.note(format!(
            "only one side has the root {root}, which no restore changes; take a new snapshot if that is meant"
        ));
    }
    Ok(DriftReport { against: name, pending: Entry::between(&then, &now) })
}
