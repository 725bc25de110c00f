//! Opens the folders of a root so that they can be changed, and leaves them durable and with the right modes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use ledger_core::{Error, RelPath, Result};

use crate::sys::{FileKind, Handle, SyncBatch, SysResult, if_present, path_in, shown};

/// The owner may list, change and enter the folder.
const FULL_ACCESS: u32 = 0o700;

/// The error for a path that is not as the plan found it.
pub(super) fn changed_meanwhile(root: &Handle, path: &RelPath) -> Error {
    Error::Changed(shown(&path_in(root.path(), path)))
}

/// What is left to do for the folders that some changes have passed through.
pub(super) struct Folders<'a> {
    root: &'a Handle,
    /// The mode that each folder is to end with, where that may differ from the one that it has now.
    final_modes: BTreeMap<RelPath, u32>,
    to_sync: BTreeSet<RelPath>,
}

impl<'a> Folders<'a> {
    pub(super) fn new(root: &'a Handle) -> Self {
        Self { root, final_modes: BTreeMap::new(), to_sync: BTreeSet::new() }
    }

    /// Opens the folder at `path`. It, and each folder on the way, is writable until [`finish`](Self::finish).
    pub(super) fn open(&mut self, path: &RelPath) -> Result<Handle> {
        let mut folder = self.root.duplicate()?;
        if path.is_root() {
            return Ok(folder);
        }
        for next in path.ancestors().chain([path.clone()]) {
            let mode = match if_present(folder.stat_child(next.name()))? {
                Some(stat) if stat.kind() == FileKind::Dir => stat.permissions(),
                Some(stat) if stat.kind() == FileKind::Link => {
                    return Err(Error::Outside { path: path.to_string(), why: format!("{next} is a symbolic link") });
                }
                Some(_) | None => return Err(changed_meanwhile(self.root, &next)),
            };
            if mode & FULL_ACCESS != FULL_ACCESS {
                self.final_modes.entry(next.clone()).or_insert(mode);
                set_mode_of_child_folder(&folder, next.name(), mode | FULL_ACCESS)?;
            }
            folder = folder.child_folder(next.name())?;
        }
        Ok(folder)
    }

    /// Opens the folder that holds `path`, in order to change the names in it.
    pub(super) fn open_parent_of(&mut self, path: &RelPath) -> Result<Handle> {
        let folder = self.open(&path.parent())?;
        self.sync_at_finish(path.parent());
        Ok(folder)
    }

    pub(super) fn sync_at_finish(&mut self, folder: RelPath) {
        self.to_sync.insert(folder);
    }

    pub(super) fn set_mode_at_finish(&mut self, folder: RelPath, mode: u32) {
        self.final_modes.insert(folder, mode);
    }

    /// For a path that has been removed.
    pub(super) fn forget(&mut self, path: &RelPath) {
        self.final_modes.remove(path);
        self.to_sync.remove(path);
    }

    /// Gives the folders their modes, the deepest first since a mode may lock us out, and syncs them.
    pub(super) fn finish(mut self) -> Result<()> {
        self.to_sync.extend(self.final_modes.keys().cloned());
        let mut batch = SyncBatch::default();
        for path in self.to_sync.iter().rev() {
            let folder = self.root.descend(path)?;
            if let Some(mode) = self.final_modes.get(path) {
                folder.set_mode(*mode)?;
            }
            batch.add(folder)?;
        }
        Ok(batch.sync()?)
    }
}

/// Goes through an open handle wherever the present mode allows one, since that cannot follow a link.
fn set_mode_of_child_folder(parent: &Handle, name: &[u8], mode: u32) -> SysResult<()> {
    match parent.child_folder(name) {
        Ok(folder) => folder.set_mode(mode),
        Err(error) if error.is(ErrorKind::PermissionDenied) => parent.set_child_mode(name, mode),
        Err(error) => Err(error),
    }
}
