//! `status`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ledger_bundle::Snapshot;
use ledger_core::{Entry, MassDeletion, State, Timestamp};
use ledger_fs::Store;
use serde::Serialize;

use crate::bucket::sync_state;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::links::links_made_by;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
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
    /// The remote, if one is set.
    pub remote: Option<RemoteStatus>,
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
    let mut skills = state.skills();
    let roots = roots::summarize(&store, &skills);

    let mut warnings = Vec::new();
    if !store.config().is_on("enabled") {
        warnings.push(RECORDING_IS_OFF.into());
    }
    warnings.extend(this.loss_warnings(&state.unaccepted_losses()));
    warnings.extend(this.missing_root_warnings(&store));
    warnings.extend(this.lost_root_warnings(&store, &state));
    skills.extend(links_made_by(&pending.entries));
    warnings.extend(this.untracked_link_warnings(&store, &skills));

    Ok(StatusReport {
        store: store.path().into(),
        roots,
        remote: remote_status(&store, &state),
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
    let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let mut then = Snapshot::load(&ledger, &name).await?.roots;
    let mut now = ledger.current_roots().await?;
    for root in roots::add_missing_roots_as_empty(&mut then, &mut now) {
        this.note(format!(
            "only one side has the root {root}, which no restore changes; take a new snapshot if that is meant"
        ));
    }
    Ok(DriftReport { against: name, pending: Entry::between(&then, &now) })
}
