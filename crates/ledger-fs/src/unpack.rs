//! Writes a tree out as a new folder.

use std::path::Path;

use ledger_core::backend::BlobStore;
use ledger_core::{Error, Result, Tree};

use crate::sys::{Handle, shown};
use crate::tree::apply::apply;

/// Writes `tree` into `folder`, which must be new or empty, and never through a link. Every content
/// is checked before the first file gets its name.
pub async fn unpack(tree: &Tree, blobs: &dyn BlobStore, folder: &Path) -> Result<()> {
    let is_new = !folder.exists();
    let changes = Tree::new().diff(&tree.clone().with_folders()?);
    let handle = Handle::ensure_folder(folder, 0o777)?;
    if !handle.list()?.is_empty() {
        return Err(Error::Invalid(format!("{} is not empty; choose a new or empty folder", shown(folder))));
    }
    let written = apply(&handle, &changes, blobs).await;
    if written.is_err() && is_new {
        let _ = std::fs::remove_dir_all(folder);
    }
    written
}
