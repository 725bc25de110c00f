//! Writes changes into a root, in four steps:
//!
//! 1. Every new file and link is *staged*: written under a temporary name, and made durable. A full disk
//!    shows here, before any path has changed. A database that only moves is staged as a second name of the same file.
//! 2. What is to go is removed. This comes before the next step because, on a disk that ignores case, an
//!    old name and a new one may be the same file.
//! 3. New folders are made, and the staged files take their names.
//! 4. The folders get their modes, and are synced.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Change, Node, RelPath, Result};

use super::displace::{self, Displaced};
use super::folders::{Folders, changed_meanwhile};
use super::moved_databases::moved_databases;
use super::temporary_names::staged_name;
use crate::sys::{Handle, SyncBatch, if_present, path_in};

const SET_ID_BITS: u32 = 0o6000;
const DEFAULT_FILE_MODE: u32 = 0o644;
const DEFAULT_FOLDER_MODE: u32 = 0o755;

/// Makes `changes`, which are sorted by path, in the folder `root`. After a failure, some of them may
/// have been made, and the caller's journal says how to finish or reverse those.
pub(crate) async fn apply(root: &Handle, changes: &[Change], blobs: &dyn BlobStore) -> Result<()> {
    let mut writer = Writer {
        root,
        folders: Folders::new(root),
        staged_in: BTreeMap::new(),
        linked: BTreeMap::new(),
        removed: BTreeSet::new(),
    };
    let written = writer.write(changes, blobs).await;
    if written.is_err() {
        writer.put_back_linked_files(changes);
        let _ = clear_up(root, changes);
    }
    // Folders that were made writable get their modes back after a failure too.
    let finished = writer.folders.finish();
    written.and(finished)
}

/// Clears up after an [`apply`] that did not end: puts back the files that were moved aside, and
/// removes those that were staged.
pub(super) fn clear_up(root: &Handle, changes: &[Change]) -> Result<()> {
    let mut batch = SyncBatch::default();
    for change in changes {
        if let Ok(folder) = root.descend(&change.path.parent())
            && displace::has_file_aside(&folder, change)?
        {
            displace::put_back(&folder, change)?;
            batch.add(folder)?;
        }
        // The file was staged in the nearest folder that existed then, which may be any above it.
        let name = staged_name(&change.path);
        for path in change.path.ancestors().chain([RelPath::root()]) {
            if let Ok(folder) = root.descend(&path)
                && folder.stat_child(&name).is_ok()
            {
                folder.remove_file(&name)?;
                batch.add(folder)?;
            }
        }
    }
    Ok(batch.sync()?)
}

fn is_folder(node: &Option<Node>) -> bool {
    node.as_ref().is_some_and(Node::is_dir)
}

/// Whether the old node has to be removed, because nothing follows it or a folder and a file change places.
/// Otherwise a folder stays, and a file or link is replaced in one step.
fn needs_removal(change: &Change) -> bool {
    change.before.is_some() && (change.after.is_none() || is_folder(&change.before) != is_folder(&change.after))
}

/// Whether the path is free once the removals are done.
fn is_vacant(change: &Change) -> bool {
    change.before.is_none() || needs_removal(change)
}

/// The deepest folder above `path` that is not one of the `new_folders`.
fn nearest_existing_folder(path: &RelPath, new_folders: &BTreeSet<&RelPath>) -> RelPath {
    let existing = path.ancestors().take_while(|folder| !new_folders.contains(folder));
    existing.last().unwrap_or_else(RelPath::root)
}

struct Writer<'a> {
    root: &'a Handle,
    folders: Folders<'a>,
    /// For the path of each new file or link, the folder in which it is staged until it takes its name.
    staged_in: BTreeMap<&'a RelPath, RelPath>,
    /// For the new path of each file that is staged as a second name, its old path.
    linked: BTreeMap<&'a RelPath, &'a RelPath>,
    /// The paths that it has removed so far.
    removed: BTreeSet<&'a RelPath>,
}

impl<'a> Writer<'a> {
    async fn write(&mut self, changes: &'a [Change], blobs: &dyn BlobStore) -> Result<()> {
        self.stage_all(changes, blobs).await?;
        // Backwards, so that a folder is empty when its turn comes.
        for change in changes.iter().rev() {
            if needs_removal(change) {
                self.remove(change)?;
                self.removed.insert(&change.path);
            }
        }
        for change in changes {
            self.put_in_place(change)?;
        }
        Ok(())
    }

    async fn stage_all(&mut self, changes: &'a [Change], blobs: &dyn BlobStore) -> Result<()> {
        let mut new_folders = BTreeSet::new();
        for change in changes {
            if is_folder(&change.after) && !is_folder(&change.before) {
                new_folders.insert(&change.path);
            }
        }
        for files in moved_databases(changes) {
            // Not every file system has hard links. The database is then copied, and all of its files with it.
            if files.iter().all(|(from, to)| self.stage_as_link(from, to, &new_folders).is_ok()) {
                self.linked.extend(files.iter().map(|(from, to)| (*to, *from)));
            }
        }
        let mut batch = SyncBatch::default();
        for change in changes.iter().filter(|change| change.before != change.after) {
            let path = &change.path;
            match &change.after {
                Some(Node::File { .. }) if self.linked.contains_key(path) => {}
                Some(Node::File { sha256, mode }) => {
                    let folder = self.open_staging_folder(path, &new_folders)?;
                    let file = folder.create_file(&staged_name(path))?;
                    blobs.read_into(sha256, &path.to_string(), &mut |piece| Ok(file.write(piece)?)).await?;
                    self.set_owner_and_mode(&file, change, mode.unwrap_or(DEFAULT_FILE_MODE))?;
                    batch.add(file)?;
                }
                Some(Node::Link { target }) => {
                    let folder = self.open_staging_folder(path, &new_folders)?;
                    folder.create_link(&staged_name(path), target)?;
                }
                Some(Node::Dir { .. }) | None => {}
            }
        }
        Ok(batch.sync()?)
    }

    /// Its content is checked when the old name is removed, which comes before it takes the new one.
    fn stage_as_link(&mut self, from: &RelPath, to: &'a RelPath, new_folders: &BTreeSet<&RelPath>) -> Result<()> {
        let folder = self.open_staging_folder(to, new_folders)?;
        Ok(self.root.descend(&from.parent())?.link(from.name(), &folder, &staged_name(to))?)
    }

    /// After a failure, a staged name may be the only one that an open database has. A file that cannot get its old name
    /// again comes back from the store like any other.
    fn put_back_linked_files(&mut self, changes: &[Change]) {
        for (to, from) in std::mem::take(&mut self.linked) {
            // Otherwise the file still has another name, wherever that is by now.
            if !self.removed.contains(from) {
                continue;
            }
            if let Some(staged_in) = self.staged_in.get(to)
                && let Ok(staging_folder) = self.folders.open(staged_in)
                && let Ok(old_folder) = self.make_old_folder_again(from, changes)
            {
                let _ = staging_folder.rename_if_vacant(&staged_name(to), &old_folder, from.name());
            }
        }
    }

    /// Opens the folder that held `file`, which `changes` may have removed by now.
    fn make_old_folder_again(&mut self, file: &RelPath, changes: &[Change]) -> Result<Handle> {
        for folder in file.ancestors() {
            let Ok(position) = changes.binary_search_by(|change| change.path.cmp(&folder)) else { continue };
            let Some(Node::Dir { mode }) = changes[position].before else { continue };
            let parent = self.folders.open_parent_of(&folder)?;
            if !parent.has_child(folder.name())? {
                parent.create_folder(folder.name())?;
                self.folders.set_mode_at_finish(folder, mode.unwrap_or(DEFAULT_FOLDER_MODE));
            }
        }
        self.folders.open_parent_of(file)
    }

    /// Opens the folder in which to stage `path`, and removes what an earlier attempt may have staged there.
    fn open_staging_folder(&mut self, path: &'a RelPath, new_folders: &BTreeSet<&RelPath>) -> Result<Handle> {
        let nearest = nearest_existing_folder(path, new_folders);
        let folder = self.folders.open(&nearest)?;
        self.staged_in.insert(path, nearest);
        if_present(folder.remove_file(&staged_name(path)))?;
        Ok(folder)
    }

    fn set_owner_and_mode(&self, staged: &Handle, change: &Change, mode: u32) -> Result<()> {
        let replaces_a_file = matches!(change.before, Some(Node::File { .. }));
        // Whoever can write to the store must not get a program that runs as the old file's owner.
        let runs_as_its_owner = mode & SET_ID_BITS != 0;
        if replaces_a_file && !runs_as_its_owner {
            staged.take_owner_of(&path_in(self.root.path(), &change.path))?;
        }
        Ok(staged.set_mode(mode)?)
    }

    fn remove(&mut self, change: &Change) -> Result<()> {
        let folder = self.folders.open_parent_of(&change.path)?;
        self.check_unchanged(&folder, change)?;
        if is_folder(&change.before) {
            folder.remove_folder(change.path.name())?;
        } else if displace::remove(&folder, change)? == Displaced::SomethingElse {
            return Err(changed_meanwhile(self.root, &change.path));
        }
        self.folders.forget(&change.path);
        Ok(())
    }

    fn put_in_place(&mut self, change: &Change) -> Result<()> {
        if let Some(Node::Dir { mode }) = change.after {
            self.put_folder_in_place(change, mode.unwrap_or(DEFAULT_FOLDER_MODE))?;
        } else if let Some(staged_in) = self.staged_in.get(&change.path).cloned() {
            self.put_staged_file_in_place(change, staged_in)?;
            self.staged_in.remove(&change.path);
        }
        // A change that is already made may be the work of a process that died before it synced the folder.
        let is_already_made = change.before == change.after;
        if is_already_made && self.root.descend(&change.path.parent()).is_ok() {
            self.folders.sync_at_finish(change.path.parent());
        }
        Ok(())
    }

    fn put_folder_in_place(&mut self, change: &Change, mode: u32) -> Result<()> {
        let path = &change.path;
        if is_vacant(change) {
            self.folders.open_parent_of(path)?.create_folder(path.name())?;
        }
        // Opening it fails unless it is a real folder.
        self.folders.open(path)?;
        self.folders.set_mode_at_finish(path.clone(), mode);
        Ok(())
    }

    fn put_staged_file_in_place(&mut self, change: &Change, staged_in: RelPath) -> Result<()> {
        let path = &change.path;
        let staging_folder = self.folders.open(&staged_in)?;
        let folder = self.folders.open_parent_of(path)?;
        self.folders.sync_at_finish(staged_in);
        if is_vacant(change) {
            return Ok(staging_folder.rename_if_vacant(&staged_name(path), &folder, path.name())?);
        }
        // The old file's folder existed, so the new file is staged beside it.
        self.check_unchanged(&folder, change)?;
        match displace::replace(&folder, change)? {
            Displaced::ExpectedFile => Ok(()),
            Displaced::SomethingElse => Err(changed_meanwhile(self.root, path)),
        }
    }

    /// Fails before a path is touched if it has changed already. A later change is caught as it is displaced.
    fn check_unchanged(&self, folder: &Handle, change: &Change) -> Result<()> {
        if !displace::child_matches(folder, change.path.name(), change.before.as_ref())? {
            return Err(changed_meanwhile(self.root, &change.path));
        }
        Ok(())
    }
}
