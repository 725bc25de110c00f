//! Works out both ends of a change that stopped halfway, sparing what others did since.

use super::disk::RootOnDisk;
use crate::{Change, Node, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Old,
    New,
}

/// The root with `changes` wholly undone or wholly done. A path that holds something other than
/// what the change could have left there was edited by someone else, and stays as it is.
pub(crate) fn settle(disk: &RootOnDisk, changes: &[Change], end: End) -> Tree {
    let ours =
        changes.iter().filter(|change| !disk.is_unseen(&change.path) && is_ours(change, disk.tree.get(&change.path)));
    let wanted: Vec<_> =
        ours.map(|change| (&change.path, if end == End::Old { &change.before } else { &change.after })).collect();
    let mut tree = disk.tree.clone();
    for (path, _) in wanted.iter().rev() {
        if !tree.has_children(path) && !disk.must_keep(path) {
            tree.set(path, None);
        }
    }
    for (path, node) in wanted {
        let parent = path.parent();
        let has_room = match (tree.get(path), node) {
            (None, _) => parent.is_root() || tree.get(&parent).is_some_and(Node::is_dir),
            (Some(_), node) => node.as_ref().is_some_and(Node::is_dir),
        };
        if has_room {
            tree.set(path, node.clone());
        }
    }
    tree
}

/// Whether an interrupted [`WorkTree::apply`](crate::backend::WorkTree::apply) can have left `found`.
fn is_ours(change: &Change, found: Option<&Node>) -> bool {
    let ends = [change.before.as_ref(), change.after.as_ref()];
    let folders = || ends.into_iter().flatten().filter(|node| node.is_dir());
    ends.iter().any(|end| Node::matches(*end, found))
        || match found {
            None => folders().count() == 1,
            Some(Node::Dir { mode: Some(mode) }) => {
                folders().any(|end| mode & 0o777 == 0o700 || end.mode().map(|bits| bits | 0o700) == Some(*mode))
            }
            Some(_) => false,
        }
}
