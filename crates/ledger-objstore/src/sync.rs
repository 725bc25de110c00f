//! Keeps one host's copy in the bucket up to date, and rebuilds a host from its copy.

use std::collections::BTreeSet;

use ledger_core::backend::{BlobStore, EntryLog, Position};
use ledger_core::{GcPlan, Ledger, Mark, Origin, Pushed, Record, Redaction, RelPath, Result};
use serde::Serialize;

use crate::bucket::Bucket;
use crate::keys;
use crate::sync_state::{SyncState, Upkeep};

/// What a sync did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Synced {
    /// If it says `diverged`, another machine writes under this host id. Sync again under a new one.
    #[serde(flatten)]
    pub pushed: Pushed,
    /// Redactions of this host that reached the bucket just now.
    pub redactions: usize,
}

impl Bucket {
    /// Uploads what is new in `ledger` to the stream of `host`, calling `save` as it gets further.
    /// If `host` is not the one in `state`, the new stream starts from a checkpoint that names the old.
    pub async fn sync(
        &self,
        ledger: &Ledger,
        host: &str,
        state: &mut SyncState,
        save: &(dyn Fn(&SyncState) -> Result<()> + Sync),
    ) -> Result<Synced> {
        tracing::debug!(host, after_seq = state.mark.seq, "syncing");
        self.fit_state_to_bucket(ledger, host, state).await?;

        let known_redactions = state.redacted.len();
        let redactions = self.exchange_redactions(ledger, state).await?;
        if state.redacted.len() > known_redactions {
            // This is saved with the push's progress, so the trash is swept even after a crash.
            state.upkeep = Upkeep::Requested;
        }

        let pushed = self.push(ledger, state, save).await?;

        // A host that had not heard of a redaction may have uploaded the blob again.
        let now = ledger.now();
        let is_upkeep_due = state.upkeep.is_due(now);
        if is_upkeep_due {
            // Unlike the plain delete below, this reaches into the trash.
            self.blobs().delete(&Vec::from_iter(state.redacted.iter().copied())).await?;
            state.upkeep = Upkeep::DoneAt(now);
        } else {
            self.client.delete(state.redacted.iter().map(keys::blob).collect()).await?;
        }

        if !pushed.diverged {
            // An idle sync makes one write at most, which is the delete above if anything is redacted.
            if is_upkeep_due || pushed.entries > 0 || state.redacted.is_empty() {
                self.client.put(&keys::host_seen(host), now.to_string().into()).await?;
            }
            state.synced_at = Some(now.to_string());
        }
        save(state)?;
        tracing::info!(host, pushed.entries, pushed.blobs, pushed.diverged, redactions, "synced");
        Ok(Synced { pushed, redactions })
    }

    /// Makes `state` start over if the bucket is another one or has lost the stream, and fork if `host` is new.
    async fn fit_state_to_bucket(&self, ledger: &Ledger, host: &str, state: &mut SyncState) -> Result<()> {
        let bucket_id = self.set_up().await?;
        if state.bucket_id != bucket_id {
            *state = SyncState { bucket_id, host: host.into(), ..SyncState::default() };
        } else if state.host != host {
            state.mark = Mark::fork(&state.host);
            state.host = host.into();
        }
        if state.upkeep.is_due(ledger.now()) && !self.holds_synced(state).await? {
            tracing::warn!(host, "the bucket has lost entries that were synced, so all history is offered again");
            state.mark = Mark::default();
        }
        Ok(())
    }

    /// Uploads entries and their blobs. After a failure too, `state` says how far that got.
    async fn push(
        &self,
        ledger: &Ledger,
        state: &mut SyncState,
        save: &(dyn Fn(&SyncState) -> Result<()> + Sync),
    ) -> Result<Pushed> {
        let copy = self.ledger(self.host_log(&state.host));
        let state_before = state.clone();
        let mut save_progress = |mark: &Mark| save(&SyncState { mark: mark.clone(), ..state_before.clone() });
        let mut mark = state.mark.clone();
        let pushed = ledger.push(&copy, &mut mark, &state.redacted, &mut save_progress).await;
        state.mark = mark;
        pushed
    }

    /// Whether the host's stream still reaches as far as `state` says. A lifecycle rule may have taken it.
    pub async fn holds_synced(&self, state: &SyncState) -> Result<bool> {
        let synced_head = state.mark.head();
        if synced_head == Position::default() {
            return Ok(true);
        }
        Ok(self.host_log(&state.host).head().await? >= synced_head)
    }

    /// Trims the stream of `host` to what its own `ledger` still has. It goes no further, since an
    /// offloaded blob lives only as long as the stream names it.
    pub async fn trim(&self, ledger: &Ledger, host: &str) -> Result<GcPlan> {
        // With the smallest cap on size, only the trim limit decides.
        let mut retention = ledger.retention().clone();
        retention.max_log_bytes = 1;
        let copy = self.ledger(self.host_log(host)).with_retention(retention);
        copy.with_trim_limit(ledger.trimmed_through().await?).trim().await
    }

    /// Rebuilds the history and the roots of the host `lost` in `ledger`, whose store is new. Returns the
    /// state with which to go on syncing as `host`, and the files that the bucket does not have.
    pub async fn recover(
        &self,
        lost: &str,
        ledger: &Ledger,
        host: &str,
    ) -> Result<(SyncState, Vec<(String, RelPath)>)> {
        tracing::info!(lost, host, "recovering a host from the bucket");
        let absent_files = ledger.recover_from(&self.ledger(self.host_log(lost))).await?;

        // What other hosts have redacted is gone from this history too.
        let redacted = self.redactions().await?;
        let named = ledger.named_blobs().await?.blobs;
        let mut redaction = Redaction::default();
        redaction.blobs = redacted.intersection(&named).map(|digest| (*digest, BTreeSet::new())).collect();
        ledger.redact(&redaction, &Origin::default()).await?;

        // This records the absent files as removed.
        let origin = Origin::default().with("message", format!("not recoverable from the stream of {lost}"));
        ledger.record(&Record::new(origin)).await?;

        let bucket_id = self.set_up().await?;
        let state = SyncState { host: host.into(), mark: Mark::fork(lost), bucket_id, ..SyncState::default() };
        Ok((state, absent_files))
    }
}
