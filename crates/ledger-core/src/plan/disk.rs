//! What a root holds now, as far as can be known.

use std::collections::BTreeSet;

use crate::backend::Scan;
use crate::{Node, RelPath, Tree};

/// A scan, with the recorded state standing in for whatever the scan could not see.
#[derive(Clone, Debug, Default)]
pub(crate) struct Disk {
    pub(crate) tree: Tree,
    /// Paths that exist but were not read.
    unread: BTreeSet<RelPath>,
    /// Folders that were seen but could not be listed.
    unlisted: BTreeSet<RelPath>,
}

impl Disk {
    pub(crate) fn new(recorded: &Tree, scan: Scan) -> Self {
        let mut disk = Self { tree: scan.tree, ..Self::default() };
        for skipped in scan.skipped {
            if disk.tree.get(&skipped.path).is_some_and(Node::is_dir) {
                disk.copy(recorded.below(&skipped.path));
                disk.unlisted.insert(skipped.path);
            } else {
                disk.skip(recorded, skipped.path);
            }
        }
        disk
    }

    /// Gives up on reading `path`.
    pub(crate) fn skip(&mut self, recorded: &Tree, path: RelPath) {
        self.tree.remove_within(&path);
        self.copy(recorded.within(&path));
        self.unread.insert(path);
    }

    fn copy<'a>(&mut self, nodes: impl Iterator<Item = (&'a RelPath, &'a Node)>) {
        nodes.for_each(|(path, node)| self.tree.set(path, Some(node.clone())));
    }

    /// Whether the real content of `path` is unknown.
    pub(crate) fn is_unseen(&self, path: &RelPath) -> bool {
        self.unread.contains(path)
            || path.ancestors().any(|folder| self.unread.contains(&folder) || self.unlisted.contains(&folder))
    }

    /// Whether `folder` may hold something that the tree does not show.
    pub(crate) fn hides_below(&self, folder: &RelPath) -> bool {
        self.unread.iter().chain(&self.unlisted).any(|path| path.is_within(folder))
    }
}
