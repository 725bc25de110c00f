//! Writes changes into a root.
//!
//! Every new file is complete and durable, under a temporary name, before the first path changes.
//! That is where a full disk shows. What follows is renames and removals.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Change, Digest, Error, Node, RelPath, Result};

use super::displace;
use crate::sys::{Barrier, Handle, Kind, Outcome, if_present, path_in, shown};

const SET_ID: u32 = 0o6000;

/// Never `SKILL.md`, which agents would load, and the same after a crash, so that it can be found.
fn staged_name(path: &RelPath) -> Vec<u8> {
    format!(".skledger-{}.tmp", Digest::of(path.as_bytes()).short()).into_bytes()
}

pub(super) fn is_staged(name: &[u8]) -> bool {
    name.starts_with(b".skledger-") && name.ends_with(b".tmp")
}

fn is_dir(node: &Option<Node>) -> bool {
    node.as_ref().is_some_and(Node::is_dir)
}

/// Opens a folder of a root, one segment at a time.
pub(crate) fn descend(root: &Handle, path: &RelPath) -> Outcome<Handle> {
    path.segments().try_fold(root.reopen()?, |folder, name| folder.child_folder(name))
}

/// Removes the files that wait under temporary names, and puts back those that were moved aside.
pub(super) fn discard_staged(root: &Handle, changes: &[Change]) -> Result<()> {
    let mut barrier = Barrier::default();
    for change in changes {
        if let Ok(folder) = descend(root, &change.path.parent())
            && displace::put_back(&folder, change)?
        {
            barrier.add(folder)?;
        }
        for folder in change.path.ancestors().chain([RelPath::root()]).filter_map(|path| descend(root, &path).ok()) {
            let name = staged_name(&change.path);
            if folder.stat_child(&name).is_ok() {
                folder.remove_file(&name)?;
                barrier.add(folder)?;
            }
        }
    }
    Ok(barrier.wait()?)
}

pub(crate) struct Writer<'a> {
    root: &'a Handle,
    /// The mode that each folder is to end with, where that may differ from the one it has now.
    modes: BTreeMap<RelPath, u32>,
    /// The folder in which each new file or link waits.
    staged: BTreeMap<&'a RelPath, RelPath>,
    touched: BTreeSet<RelPath>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(root: &'a Handle) -> Self {
        Self { root, modes: BTreeMap::new(), staged: BTreeMap::new(), touched: BTreeSet::new() }
    }

    pub(crate) async fn apply(mut self, changes: &'a [Change], blobs: &dyn BlobStore) -> Result<()> {
        let mut outcome = self.stage(changes, blobs).await;
        if outcome.is_ok() {
            outcome = self.switch(changes);
        }
        if outcome.is_err() {
            let _ = discard_staged(self.root, changes);
        }
        outcome.and(self.close_folders())
    }

    /// Opens a folder so that it can be changed, noting the modes that this had to loosen.
    fn enter(&mut self, path: &RelPath) -> Result<Handle> {
        let mut folder = self.root.reopen()?;
        for inner in path.ancestors().chain([path.clone()]).filter(|inner| !inner.is_root()) {
            let stat = if_present(folder.stat_child(inner.name()))?;
            let mode = match stat.map(|stat| (stat.kind(), stat.permissions())) {
                Some((Kind::Dir, mode)) => mode,
                Some((Kind::Link, _)) => {
                    return Err(Error::Outside { path: path.to_string(), why: format!("{inner} is a symbolic link") });
                }
                _ => return Err(self.changed(&inner)),
            };
            if mode & 0o700 != 0o700 {
                self.modes.entry(inner.clone()).or_insert(mode);
                match folder.child_folder(inner.name()) {
                    Err(failure) if failure.is(ErrorKind::PermissionDenied) => {
                        folder.set_child_mode(inner.name(), mode | 0o700)?
                    }
                    opened => opened?.set_mode(mode | 0o700)?,
                }
            }
            folder = folder.child_folder(inner.name())?;
        }
        Ok(folder)
    }

    fn changed(&self, path: &RelPath) -> Error {
        Error::Changed(shown(&path_in(self.root.path(), path)))
    }

    async fn stage(&mut self, changes: &'a [Change], blobs: &dyn BlobStore) -> Result<()> {
        let new_folders = changes.iter().filter(|change| is_dir(&change.after) && !is_dir(&change.before));
        let new_folders: BTreeSet<_> = new_folders.map(|change| &change.path).collect();
        let mut barrier = Barrier::default();
        for Change { path, before, after } in changes.iter().filter(|change| change.before != change.after) {
            let Some(node) = after.as_ref().filter(|node| !node.is_dir()) else { continue };
            let nearest = path
                .ancestors()
                .take_while(|folder| !new_folders.contains(folder))
                .last()
                .unwrap_or_else(RelPath::root);
            let (folder, name) = (self.enter(&nearest)?, staged_name(path));
            self.staged.insert(path, nearest);
            if_present(folder.remove_file(&name))?;
            if let Node::File { sha256, mode } = node {
                let file = folder.create_file(&name)?;
                blobs.read_into(sha256, &path.to_string(), &mut |piece| Ok(file.write(piece)?)).await?;
                let mode = mode.unwrap_or(0o644);
                // Whoever can write to the store must not get a program that runs as somebody else.
                if before.as_ref().and_then(Node::digest).is_some() && mode & SET_ID == 0 {
                    file.take_owner_of(&path_in(self.root.path(), path))?;
                }
                file.set_mode(mode)?;
                barrier.add(file)?;
            } else if let Node::Link { target } = node {
                folder.create_link(&name, target)?;
                folder.hand_link_to_owner(&name)?;
            }
        }
        Ok(barrier.wait()?)
    }

    /// Removals come first: on a disk that ignores case, an old name and a new one may be one file.
    fn switch(&mut self, changes: &'a [Change]) -> Result<()> {
        let makes_room = |change: &Change| {
            change.before.is_some() && (change.after.is_none() || is_dir(&change.before) != is_dir(&change.after))
        };
        for change in changes.iter().rev().filter(|change| makes_room(change)) {
            let folder = self.enter_for(change)?;
            self.expect(&folder, change)?;
            if is_dir(&change.before) {
                folder.remove_folder(change.path.name())?;
            } else if !displace::remove(&folder, change)? {
                return Err(self.changed(&change.path));
            }
            self.modes.remove(&change.path);
            self.touched.remove(&change.path);
        }
        for change in changes {
            let (path, name) = (&change.path, change.path.name());
            let vacant = change.before.is_none() || makes_room(change);
            if let Some(Node::Dir { mode }) = change.after {
                if vacant {
                    let folder = self.enter_for(change)?;
                    folder.create_folder(name)?;
                }
                self.enter(path)?;
                self.modes.insert(path.clone(), mode.unwrap_or(0o755));
            } else if let Some(waiting_in) = self.staged.remove(path) {
                let (source, folder) = (self.enter(&waiting_in)?, self.enter_for(change)?);
                self.touched.insert(waiting_in);
                if vacant {
                    folder.add(name, &source, &staged_name(path))?;
                } else {
                    self.expect(&folder, change)?;
                    if !displace::replace(&folder, change, &staged_name(path))? {
                        return Err(self.changed(path));
                    }
                }
            }
            if change.before == change.after && descend(self.root, &path.parent()).is_ok() {
                self.touched.insert(path.parent());
            }
        }
        Ok(())
    }

    fn enter_for(&mut self, change: &Change) -> Result<Handle> {
        let folder = self.enter(&change.path.parent())?;
        self.touched.insert(change.path.parent());
        Ok(folder)
    }

    /// Fails before a path is touched if it has changed already. A later change is caught as it is displaced.
    fn expect(&self, folder: &Handle, change: &Change) -> Result<()> {
        if displace::holds(folder, change.path.name(), change.before.as_ref())? {
            Ok(())
        } else {
            Err(self.changed(&change.path))
        }
    }

    /// Gives folders their modes, the deepest first since a mode may lock us out, and syncs them.
    fn close_folders(&mut self) -> Result<()> {
        self.touched.extend(self.modes.keys().cloned());
        let mut barrier = Barrier::default();
        for path in self.touched.iter().rev() {
            let folder = descend(self.root, path)?;
            if let Some(mode) = self.modes.get(path) {
                folder.set_mode(*mode)?;
            }
            barrier.add(folder)?;
        }
        Ok(barrier.wait()?)
    }
}
