//! What the superuser makes in someone's folder belongs to that someone, who could not use it otherwise.
//!
//! An owner is only ever set on something that was just made, and never through a link.

use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::fs::{AtFlags, Gid, Uid, chownat};

pub(super) fn is_superuser() -> bool {
    rustix::process::geteuid().is_root()
}

/// Whether what the superuser makes in this folder goes to the folder's owner. A folder of the
/// superuser's own may be anyone's to write in, as /tmp is.
pub(super) fn is_inherited_from(folder: &Metadata) -> bool {
    folder.uid() != 0
}

/// Gives `file` the owner and group of `model`.
pub(super) fn copy_to_file(model: &Metadata, file: &File) -> std::io::Result<()> {
    fchown(file, Some(model.uid()), Some(model.gid()))
}

/// Gives the link `name` in `folder` the owner and group of that folder, if it inherits them.
pub(super) fn inherit_for_link(folder: &File, name: &[u8]) -> std::io::Result<()> {
    let model = folder.metadata()?;
    if is_inherited_from(&model) {
        let user = Uid::from_raw(model.uid());
        let group = Gid::from_raw(model.gid());
        chownat(folder, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)?;
    }
    Ok(())
}
