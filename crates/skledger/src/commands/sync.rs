//! `sync` and `fleet`.

use ledger_fs::Store;
use ledger_objstore::{Bucket, HostReport, Synced};
use serde::Serialize;

use crate::bucket::{mirror_of, note_outcome_of_sync, save_sync_state, sync_state};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::wording::count;

const NAMED_LOSSES: usize = 5;

/// What a sync did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SyncReport {
    /// What went to the bucket, and what did not.
    #[serde(flatten)]
    pub synced: Synced,
    /// This machine's id in the bucket.
    pub host: String,
    /// Set if some contents are neither here nor in the bucket. The rest was synced.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// The hosts that share the bucket. Its JSON is the list of `hosts`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct FleetReport {
    /// Each host, compared with the others.
    pub hosts: Vec<HostReport>,
    /// This machine's id.
    #[serde(skip)]
    pub own_host: String,
}

impl Skledger {
    /// Copies what is recorded and new to the remote. It can be called again after any interruption.
    pub async fn sync(&self) -> Result<SyncReport> {
        self.run("sync", sync).await
    }

    /// Each host's last sync, and the skills that differ between hosts.
    pub async fn fleet(&self) -> Result<FleetReport> {
        self.run("fleet", fleet).await
    }

    pub(crate) async fn sync_store(&self, store: &mut Store) -> Result<Synced> {
        let bucket = self.bucket(store)?;
        let outcome = self.sync_under_a_free_id(store, bucket).await;
        note_outcome_of_sync(store, outcome.as_ref().err());
        outcome
    }

    /// Syncs, and goes on under a new host id if a clone of this machine has taken ours.
    async fn sync_under_a_free_id(&self, store: &mut Store, bucket: Bucket) -> Result<Synced> {
        let _lock = store.lock("sync")?;
        let ledger = self.ledger(store, Offloaded::Ignore)?;
        let mut state = sync_state(store);
        let old_host = store.config().host();
        let first = bucket.sync(&ledger, &old_host, &mut state, &|state| save_sync_state(store, state)).await?;
        if !first.pushed.diverged {
            return Ok(first);
        }
        let new_host = Store::new_host_id();
        store.edit(|config| config.set("host", &[&new_host]))?;
        self.warn(format!(
            "another machine, probably a clone of this one, also syncs as {old_host}, or this store has lost \
             entries that it had synced; this one goes on as {new_host}, and both histories are kept"
        ));
        let mut second = bucket.sync(&ledger, &new_host, &mut state, &|state| save_sync_state(store, state)).await?;
        second.pushed.blobs += first.pushed.blobs;
        second.redactions += first.redactions;
        Ok(second)
    }
}

async fn sync(this: Skledger) -> Result<SyncReport> {
    let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
    let synced = this.sync_store(&mut store).await?;
    let lost = &synced.pushed.lost;
    let mut failure = None;
    if !lost.is_empty() {
        let examples = Vec::from_iter(lost.iter().take(NAMED_LOSSES).map(String::as_str)).join(", ");
        let paths = count(lost.len(), "path");
        failure = Some(this.partial_failure(
            ErrorKind::Damaged,
            format!("the contents of {paths} are neither here nor in the bucket: {examples}"),
            "run `skledger verify --repair`, then `skledger verify --remote --repair`",
        ));
    }
    Ok(SyncReport { synced, host: store.config().host(), failure })
}

async fn fleet(this: Skledger) -> Result<FleetReport> {
    let (store, _) = this.open_ledger(Offloaded::Ignore).await?;
    let bucket = this.bucket(&store)?;
    let mut states = Vec::new();
    for host in bucket.hosts().await? {
        let state = mirror_of(&store, &bucket, &host.name).await?.state().await?;
        states.push((host, state));
    }
    Ok(FleetReport { hosts: HostReport::compare(&states), own_host: store.config().host() })
}
