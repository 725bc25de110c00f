//! How every operation that writes begins and ends.

use super::Ledger;
use super::journal::JournalOutcome;
use super::load::LoadedState;
use crate::backend::{Access, Guard};
use crate::{Entry, Error, Result};

/// Held until it is dropped.
pub(super) struct Locks {
    /// Keeps other writers off the roots.
    _roots: Guard,
    /// Keeps the collector and those who capture apart.
    _blobs: Guard,
}

impl Ledger {
    /// Takes the locks, loads the state, and deals with any change that a crash interrupted.
    pub(super) async fn lock_and_load(&self, access: Access) -> Result<(LoadedState, Locks)> {
        let (loaded, locks, outcome) = self.lock_and_settle_journal(access).await?;
        match outcome {
            JournalOutcome::Settled => Ok((loaded, locks)),
            JournalOutcome::HalfRebuilt => Err(Error::Invalid(
                "a recovery into this store was interrupted before all of its history was here; run it again".into(),
            )),
        }
    }

    /// Like [`lock_and_load`](Self::lock_and_load), for those who can go on with a half rebuilt store.
    pub(super) async fn lock_and_settle_journal(&self, access: Access) -> Result<(LoadedState, Locks, JournalOutcome)> {
        if !self.enabled {
            return Err(Error::Disabled);
        }
        // Everyone locks the roots before the blobs, so nobody deadlocks.
        let roots = self.tree.lock().await?;
        let blobs = self.blobs.guard(access).await?;
        let locks = Locks { _roots: roots, _blobs: blobs };

        let mut loaded = self.load().await?;
        self.renew_note_of_last_line(&loaded.state).await?;
        let outcome = self.settle_journal(&mut loaded).await?;
        Ok((loaded, locks, outcome))
    }

    /// Releases the locks, and trims the log or packs old versions if the `appended` entries have made that due.
    pub(super) async fn unlock_and_sweep(&self, locks: Locks, appended: &[Entry]) {
        drop(locks);
        if let Some(first_seq) = appended.first().and_then(|entry| entry.seq) {
            // A command never trims its own entries: they hold what it overwrote.
            self.clone().with_trim_limit(self.trim_limit.min(first_seq - 1)).sweep_if_due().await;
            self.pack_if_due().await;
        }
    }
}
