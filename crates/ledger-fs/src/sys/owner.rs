//! What the superuser makes in someone's folder belongs to that someone, who could not use it otherwise.
//!
//! An owner is only ever set on an open file or folder that was just made, so never through a link.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use super::{Handle, Outcome, call, if_present};

/// Gives `new` the owner and group of the folder that it was made in.
pub(super) fn inherit(new: &Handle, folder: &Handle) -> Outcome<()> {
    if !is_superuser() {
        return Ok(());
    }
    let model = folder.on_self("examine", File::metadata)?;
    // A folder of the superuser's own may be anyone's to write in, as /tmp is.
    if model.uid() == 0 {
        return Ok(());
    }
    new.on_self("set the owner of", |file| fchown(file, Some(model.uid()), Some(model.gid())))
}

/// Gives `new` the owner and group of the file at `replaced`, if there is one.
pub(super) fn keep(new: &Handle, replaced: &Path) -> Outcome<()> {
    if !is_superuser() {
        return Ok(());
    }
    let Some(model) = if_present(call("examine", || replaced.into(), || replaced.symlink_metadata()))? else {
        return Ok(());
    };
    new.on_self("set the owner of", |file| fchown(file, Some(model.uid()), Some(model.gid())))
}

/// For a file that was just made by other means, and is or will be at `path`: gives it the owner and
/// group of the file that it replaces, or else of the folder.
pub fn set_owner_of_new_file(file: &File, path: &Path) -> ledger_core::Result<()> {
    if !is_superuser() {
        return Ok(());
    }
    let new = Handle::of_open_file(file, path)?;
    inherit(&new, &Handle::folder_above(path)?)?;
    // With `path` already taken by `file` itself, this changes nothing.
    Ok(keep(&new, path)?)
}

/// For a folder that was just made by other means: gives it the owner and group of the one above it.
pub fn set_owner_of_new_folder(path: &Path) -> ledger_core::Result<()> {
    Ok(inherit(&Handle::real_folder(path)?, &Handle::folder_above(path)?)?)
}

pub(super) fn is_superuser() -> bool {
    rustix::process::geteuid().is_root()
}
