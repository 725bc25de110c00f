//! `sync`.

use ledger_bundle::Release;
use ledger_core::{Ledger, Recorded};
use ledger_fs::Store;
use ledger_objstore::{HostStatus, SignedSync, SyncState, Synced};
use ledger_review::{Place, Trust};
use serde::Serialize;

use crate::bucket::{PullNotes, host_key, need_of_a_policy, note_outcome_of_sync, save_sync_state};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::wording::{count, first_few};

/// What a sync did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SyncReport {
    /// What went to the bucket, and what did not.
    #[serde(flatten)]
    pub synced: Synced,
    /// This machine's id in the bucket.
    pub host: String,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if this host's stream is damaged, or some contents are neither here nor in the bucket. The rest was synced.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// Whether a sync also mends this host's part of the bucket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repair {
    No,
    Yes,
}

impl Skledger {
    /// Copies what is recorded and new to the remote, and signs this host's head there. It can be called again after any
    /// interruption.
    pub async fn sync(&self) -> Result<SyncReport> {
        let work = |this: Skledger| async move {
            let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
            this.sync_and_report(&mut store, Repair::No).await
        };
        self.run_with_warnings("sync", work, |report| &mut report.warnings).await
    }

    pub(crate) async fn sync_and_report(&self, store: &mut Store, repair: Repair) -> Result<SyncReport> {
        let synced = self.sync_store(store, repair).await?;
        let mut warnings = synced.warnings.clone();
        warnings.extend(waiting_warning(&synced));
        Ok(SyncReport { failure: self.failure_of(&synced), synced, host: store.config().host(), warnings })
    }

    fn failure_of(&self, synced: &Synced) -> Option<Error> {
        if let Some(problem) = &synced.problem {
            let problem = format!("this host's stream in the bucket is damaged: {problem}");
            return Some(self.partial_failure(
                ErrorKind::Damaged,
                problem,
                "`skledger verify --remote --repair` writes it anew from this store",
            ));
        }
        let lost = &synced.pushed.lost;
        if lost.is_empty() {
            return None;
        }
        let examples = first_few(lost.iter().cloned().collect());
        Some(self.partial_failure(
            ErrorKind::Damaged,
            format!("the contents of {} are neither here nor in the bucket: {examples}", count(lost.len(), "path")),
            "run `skledger verify --repair`, then `skledger verify --remote --repair`",
        ))
    }

    pub(crate) async fn sync_store(&self, store: &mut Store, repair: Repair) -> Result<Synced> {
        self.bucket(store)?;
        let outcome = self.sync_under_a_free_id(store, repair).await.map_err(|error| match error.kind() {
            ErrorKind::Denied if error.hint().is_none() => error.with_hint(format!(
                "`skledger remote policy host` prints what the credentials of {} need",
                store.config().host()
            )),
            _ => error,
        });
        note_outcome_of_sync(store, outcome.as_ref().err());
        if store.config().text("notify.command").is_some()
            && let Ok(ledger) = self.ledger(store, Offloaded::Ignore)
        {
            self.look_for_new_gaps(store, &ledger, &Recorded::default(), "sync").await;
        }
        outcome
    }

    /// Syncs, and goes on under a new host id if a clone of this machine has taken ours.
    async fn sync_under_a_free_id(&self, store: &mut Store, repair: Repair) -> Result<Synced> {
        let _lock = store.lock("sync")?;
        let mut state = self.sync_state_with_all_redactions(store);
        let first = self.sync_once(store, &mut state, repair).await?;
        if !first.pushed.diverged {
            return Ok(first);
        }
        let old_host = store.config().host();
        let new_host = Store::new_host_id();
        store.edit(|config| config.set("host", &[&new_host]))?;
        self.warn(format!(
            "another machine, perhaps a clone of this one, also syncs as {old_host}, or this store has lost \
             entries that it had synced, or trimmed some that it had not; this one goes on as {new_host}, and both histories are kept"
        ));
        if let Some(need) = need_of_a_policy(store, &new_host) {
            self.warn(need);
        }
        let mut second = self.sync_once(store, &mut state, repair).await?;
        // The new stream gets every entry again, and finds these blobs and redactions in the bucket already.
        second.pushed.blobs += first.pushed.blobs;
        second.redactions += first.redactions;
        Ok(second)
    }

    async fn sync_once(&self, store: &Store, state: &mut SyncState, repair: Repair) -> Result<Synced> {
        let ledger = self.ledger(store, Offloaded::Ignore)?;
        let key = host_key(store, None)?;
        let status = self.status_for_the_head(store, &ledger).await?;
        let signed = SignedSync { key: &key, status: &status, repair: repair == Repair::Yes };
        let save = |state: &SyncState| save_sync_state(store, state);
        let synced = self.bucket(store)?.sync_as(&ledger, &store.config().host(), state, &save, Some(signed)).await;
        self.remember_redactions(store, &state.redacted);
        let synced = synced?;
        // Another host's redaction may have taken the only stored copy of a file that was offloaded here.
        if !state.redacted.is_empty() {
            ledger.store_present_files(|digest| state.redacted.contains(digest)).await?;
        }
        Ok(synced)
    }

    async fn status_for_the_head(&self, store: &Store, ledger: &Ledger) -> Result<HostStatus> {
        let state = ledger.state().await?;
        let removed_roots = store.config().removed_roots(&state);
        let mut status = HostStatus {
            skills: state.skill_versions_outside(&removed_roots),
            releases: Release::versions_installed(&state),
            refused: PullNotes::load(self, store).refused,
            removed_roots,
            gitignore: store.config().is_on("gitignore"),
            local_only: store.config().list("local_only"),
            ..HostStatus::default()
        };
        match Trust::load_quickly(ledger).await {
            Ok(trust) => {
                let live =
                    trust.all().iter().filter(|skill| skill.place == Place::Live && !state.is_local_root(&skill.root));
                status.unreviewed = live.filter(|skill| !skill.is_approved()).map(|skill| skill.name()).collect();
            }
            // A root that cannot be read must not keep its history from the bucket.
            Err(cause) => self.warn(format!("the fleet is not told which skills are unreviewed: {cause}")),
        }
        Ok(status)
    }
}

pub(crate) fn waiting_warning(synced: &Synced) -> Option<String> {
    let first = synced.waiting_redactions.first()?;
    Some(format!(
        "the bucket still has {}, which these credentials may not erase; `fleet` shows each to an operator, who runs: redact {first}",
        count(synced.waiting_redactions.len(), "redacted blob")
    ))
}
