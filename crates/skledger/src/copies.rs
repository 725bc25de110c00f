//! The folders in a store that hold copies of content, which a redaction has to clear.

use std::path::PathBuf;

use ledger_fs::Store;

/// Where skills are copied to be checked.
pub(crate) fn checked_skills(store: &Store) -> PathBuf {
    store.path().join("cache/checks")
}

/// Where releases are unpacked for serving.
pub(crate) fn loaded_bundles(store: &Store) -> PathBuf {
    store.path().join("cache/bundles")
}

/// Where the embeddings of skills' descriptions are kept, in a folder for each model.
pub(crate) fn embeddings(store: &Store) -> PathBuf {
    store.path().join("cache/embeddings")
}

/// Where skills are copied for `scan.command`, and where what it has found is kept.
pub(crate) fn outside_scans(store: &Store) -> PathBuf {
    store.path().join("cache/scans")
}

/// Returns a warning for each folder that is still there.
pub(crate) fn remove_all(store: &Store) -> Vec<String> {
    let mut warnings = Vec::new();
    for folder in [checked_skills(store), loaded_bundles(store), embeddings(store), outside_scans(store)] {
        if let Err(cause) = std::fs::remove_dir_all(&folder)
            && folder.exists()
        {
            warnings.push(format!("{} may hold a copy, and cannot be removed: {cause}", folder.display()));
        }
    }
    warnings
}
