//! What a root holds now, as far as can be known.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::backend::{Scan, SkipReason, Skipped};
use crate::{Node, OmissionReason, RelPath, Tree, is_clutter};

/// A scan, with the recorded state standing in for whatever the scan could not see.
#[derive(Clone, Debug, Default)]
pub(crate) struct RootOnDisk {
    pub(crate) tree: Tree,
    /// Paths that exist but were not read.
    unread: BTreeSet<RelPath>,
    /// Those of them that a pattern leaves out.
    ignored: BTreeSet<RelPath>,
    /// Folders that were seen but could not be listed.
    unlisted: BTreeSet<RelPath>,
    /// What the scan left out for another reason than a pattern.
    pub(crate) problems: Vec<Skipped>,
    /// Folders that cannot be removed, as far as anyone has asked.
    pub(crate) mount_points: BTreeSet<RelPath>,
    /// Where the reflog of the repository around the root stood just before the scan.
    pub(crate) git_position: Option<Vec<u8>>,
}

impl RootOnDisk {
    pub(crate) fn new(recorded: &Tree, scan: Scan) -> Self {
        let mut disk = Self { tree: scan.tree, ..Self::default() };
        for skipped in scan.skipped {
            if skipped.reason == SkipReason::Ignored {
                disk.ignored.insert(skipped.path.clone());
            } else {
                disk.problems.push(skipped.clone());
            }
            if disk.tree.get(&skipped.path).is_some_and(Node::is_dir) {
                disk.assume(recorded.below(&skipped.path));
                disk.unlisted.insert(skipped.path);
            } else {
                disk.skip(recorded, skipped.path);
            }
        }
        disk
    }

    /// A root that is taken to be as `tree` has it.
    pub(crate) fn assumed(tree: Tree) -> Self {
        Self { tree, ..Self::default() }
    }

    /// Notes what a scan of a part of the root could not see.
    pub(crate) fn add_unseen(&mut self, part: Self) {
        self.unread.extend(part.unread);
        self.ignored.extend(part.ignored);
        self.unlisted.extend(part.unlisted);
    }

    /// Gives up on reading `path`, and takes it to be as recorded.
    pub(crate) fn skip(&mut self, recorded: &Tree, path: RelPath) {
        self.tree.remove_within(&path);
        self.assume(recorded.within(&path));
        self.unread.insert(path);
    }

    /// Takes recorded `nodes` for what is there.
    fn assume<'a>(&mut self, nodes: impl Iterator<Item = (&'a RelPath, &'a Node)>) {
        for (path, node) in nodes {
            self.tree.set(path, Some(node.clone()));
        }
    }

    /// Whether the real content of `path` is unknown.
    pub(crate) fn is_unseen(&self, path: &RelPath) -> bool {
        if self.unread.is_empty() && self.unlisted.is_empty() {
            return false;
        }
        self.unread.contains(path)
            || path.ancestors().any(|folder| self.unread.contains(&folder) || self.unlisted.contains(&folder))
    }

    /// Whether something is at `path` that was not read.
    pub(crate) fn has_unread(&self, path: &RelPath) -> bool {
        self.unread.contains(path)
    }

    pub(crate) fn is_ignored(&self, path: &RelPath) -> bool {
        self.ignored.contains(path) || path.ancestors().any(|folder| self.ignored.contains(&folder))
    }

    /// Whether clutter is at `path`. No undo touches it, or is held up by it.
    pub(crate) fn has_clutter(&self, path: &RelPath) -> bool {
        is_clutter(path.name()) && self.ignored.contains(path)
    }

    /// Why an undo cannot answer for `path`, which is unseen.
    pub(crate) fn why_unseen(&self, path: &RelPath) -> OmissionReason {
        if self.is_ignored(path) { OmissionReason::NotRecorded } else { OmissionReason::Unreadable }
    }

    /// The outermost paths within `folder` that were not read or not listed.
    pub(crate) fn unseen_within<'a>(&'a self, folder: &'a RelPath) -> impl Iterator<Item = &'a RelPath> {
        within(&self.unread, folder).chain(within(&self.unlisted, folder))
    }

    /// Whether `folder` has to stay, because it is or holds a mount point, or may hold something that the tree does
    /// not show.
    pub(crate) fn must_keep(&self, folder: &RelPath) -> bool {
        within(&self.mount_points, folder).next().is_some() || self.unseen_within(folder).next().is_some()
    }
}

/// Those of `paths` that are `folder` or lie below it.
fn within<'a>(paths: &'a BTreeSet<RelPath>, folder: &'a RelPath) -> impl Iterator<Item = &'a RelPath> {
    let first_below = if folder.is_root() { Vec::new() } else { [folder.as_bytes(), b"/"].concat() };
    let onwards = paths.range::<[u8], _>((Bound::Included(&first_below[..]), Bound::Unbounded));
    paths.get(folder).into_iter().chain(onwards.take_while(|path| path.is_within(folder)))
}
