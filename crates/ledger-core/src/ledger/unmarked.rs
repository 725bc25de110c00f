//! Where history has each content without the mark `local`.
//!
//! Equal files share a blob. An unedited `.env` stays local, but a sync uploads that very blob for `.env.example`.

use std::collections::BTreeSet;

use crate::{Digest, Entry, Item, RelPath, State};

/// The files that were recorded without the mark and have not had it since, each as its content, its root and its path.
#[derive(Default)]
pub(super) struct UnmarkedFiles(BTreeSet<(Digest, String, RelPath)>);

impl UnmarkedFiles {
    /// A checkpoint's trees bear no marks.
    pub(super) fn read_checkpoint(&mut self, state: &State) {
        for (root, tree) in state.trees().filter(|(root, _)| !state.is_local_root(root)) {
            for (path, digest) in tree.files() {
                self.0.insert((digest, root.into(), path.clone()));
            }
        }
    }

    pub(super) fn read_entry(&mut self, entry: &Entry) {
        let contents_after: BTreeSet<_> = entry.after.iter().filter_map(Item::digest).collect();
        for item in &entry.before {
            let Some(file @ (digest, ..)) = file_of(entry, item) else { continue };
            // The new path stands for a file that moves, since it may get its mark there before any sync.
            let moves_on = entry.left_for().is_some() || contents_after.contains(&digest);
            if item.local || moves_on {
                self.0.remove(&file);
            }
        }
        for item in &entry.after {
            let Some(file) = file_of(entry, item) else { continue };
            if item.local || entry.is_of_a_local_root() {
                self.0.remove(&file);
            } else {
                self.0.insert(file);
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &(Digest, String, RelPath)> {
        self.0.iter()
    }
}

/// `None` if `item` is no file.
fn file_of(entry: &Entry, item: &Item) -> Option<(Digest, String, RelPath)> {
    Some((item.digest()?, entry.root.clone(), RelPath::new(&item.path).ok()?))
}
