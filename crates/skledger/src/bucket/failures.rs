//! Counts the syncs that have failed in a row, so that `status` can tell of a watcher that fails unseen.

use std::path::PathBuf;

use ledger_fs::Store;
use ledger_fs::sys::{self, input};
use serde::{Deserialize, Serialize};

use crate::error::Error;

#[derive(Serialize, Deserialize)]
pub(crate) struct SyncFailures {
    url: Option<String>,
    pub(crate) count: u64,
    /// The latest error.
    pub(crate) why: String,
}

fn file(store: &Store) -> PathBuf {
    store.path().join("cache/sync-failures.json")
}

/// `None` if the last sync to the present remote worked, or there has been none.
pub(crate) fn sync_failures(store: &Store) -> Option<SyncFailures> {
    let bytes = input::read_file(&file(store), input::SETTINGS_BYTES).ok()?;
    let failures: SyncFailures = serde_json::from_slice(&bytes).ok()?;
    if failures.url == store.config().text("remote.url") { Some(failures) } else { None }
}

/// Failing to note it only loses a warning.
pub(crate) fn note_outcome_of_sync(store: &Store, failure: Option<&Error>) {
    let Some(error) = failure else {
        let _ = std::fs::remove_file(file(store));
        return;
    };
    let count = sync_failures(store).map_or(0, |earlier| earlier.count).saturating_add(1);
    let failures = SyncFailures { url: store.config().text("remote.url"), count, why: error.to_string() };
    let _ = sys::overwrite(&file(store), &serde_json::to_vec(&failures).unwrap_or_default());
}
