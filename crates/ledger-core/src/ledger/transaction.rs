//! Reads the state and appends to it, with no other writer in between.

use std::fmt;

use super::Ledger;
use super::load::LoadedState;
use super::locking::Locks;
use crate::backend::Access;
use crate::{Entry, Error, Record, Result, State};

/// Holds the ledger's locks. Blobs that are put meanwhile are safe from its collector.
pub struct Transaction<'a> {
    ledger: &'a Ledger,
    loaded: LoadedState,
    locks: Locks,
}

impl fmt::Debug for Transaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("seq", &self.loaded.state.seq).finish_non_exhaustive()
    }
}

impl Ledger {
    /// Starts a [`Transaction`]. Any other call that writes waits until it is committed or dropped.
    pub async fn transaction(&self) -> Result<Transaction<'_>> {
        let (loaded, locks) = self.lock_and_load(Access::Capture).await?;
        Ok(Transaction { ledger: self, loaded, locks })
    }
}

impl Transaction<'_> {
    /// The state, with all that this transaction has recorded.
    pub fn state(&self) -> &State {
        &self.loaded.state
    }

    /// Records what has changed, at once and without claiming it. It fails if some root cannot be recorded.
    pub async fn record(&mut self) -> Result<Vec<Entry>> {
        let mut recorded = self.ledger.record_locked(&mut self.loaded, &Record::default()).await?;
        match recorded.failures.pop() {
            Some((_, error)) => Err(error),
            None => Ok(recorded.entries),
        }
    }

    /// Makes the blobs durable and appends `entry`. On a log that other machines write too, it fails
    /// with [`Error::Changed`] if one of them came first.
    pub async fn commit(self, entry: Entry) -> Result<Entry> {
        self.commit_all(vec![entry]).await?.pop().ok_or_else(|| Error::Changed("the log".into()))
    }

    /// Like [`commit`](Self::commit), for the entries of one batch.
    #[doc(hidden)]
    pub async fn commit_all(mut self, entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let ledger = self.ledger;
        ledger.blobs.flush().await?;
        // The caller built the entries from this state, so they must not be chained behind a line that it has not seen.
        let attempts = 1;
        let entries = ledger.try_append_chained(&mut self.loaded, entries, &ledger.new_id(), attempts).await?;
        ledger.unlock_and_sweep(self.locks, &entries).await;
        Ok(entries)
    }
}
