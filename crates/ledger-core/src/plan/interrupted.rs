//! Works out both sides of a change that stopped halfway, sparing what others did since.

use super::disk::RootOnDisk;
use crate::tree::OWNER_BITS;
use crate::{Change, Node, Tree};

/// The root with the interrupted `changes` wholly undone.
pub(crate) fn wholly_undone(disk: &RootOnDisk, changes: &[Change]) -> Tree {
    with_side(disk, changes, |change| change.before.as_ref())
}

/// The root with the interrupted `changes` wholly done.
pub(crate) fn wholly_done(disk: &RootOnDisk, changes: &[Change]) -> Tree {
    with_side(disk, changes, |change| change.after.as_ref())
}

/// The root with one `side` of each change. A path that holds something other than what the change could have left
/// there was edited by someone else, and stays as it is.
fn with_side(disk: &RootOnDisk, changes: &[Change], side: fn(&Change) -> Option<&Node>) -> Tree {
    let is_ours =
        |change: &&Change| !disk.is_unseen(&change.path) && can_have_left(change, disk.tree.get(&change.path));
    let ours: Vec<&Change> = changes.iter().filter(is_ours).collect();

    // First our paths are cleared, the deepest first. A folder stays if it holds anything else.
    let mut tree = disk.tree.clone();
    for Change { path, .. } in ours.iter().rev() {
        if !tree.has_children(path) && !disk.must_keep(path) {
            tree.set(path, None);
        }
    }
    // Then each gets the wanted side, where that fits with what has stayed.
    for change in ours {
        let wanted = side(change);
        let folder_has_stayed = tree.get(&change.path).is_some();
        let fits = if folder_has_stayed {
            wanted.is_some_and(Node::is_dir)
        } else {
            let parent = change.path.parent();
            parent.is_root() || tree.has_folder(&parent)
        };
        if fits {
            tree.set(&change.path, wanted.cloned());
        }
    }
    tree
}

/// Whether an interrupted [`WorkTree::apply`](crate::backend::WorkTree::apply) of `change` can have left `found`.
fn can_have_left(change: &Change, found: Option<&Node>) -> bool {
    if Node::matches(change.before.as_ref(), found) || Node::matches(change.after.as_ref(), found) {
        return true;
    }
    let folders: Vec<&Node> = change.before.iter().chain(&change.after).filter(|node| node.is_dir()).collect();
    match found {
        // A path that turns into a folder, or stops being one, is absent for a moment.
        None => folders.len() == 1,
        // A folder is created for its owner alone, or opened up for its owner, and gets its mode last.
        Some(Node::Dir { mode: Some(mode) }) => {
            let is_just_created = mode & 0o777 == OWNER_BITS;
            let is_opened_up = |folder: &Node| folder.mode().is_some_and(|own| own | OWNER_BITS == *mode);
            folders.into_iter().any(|folder| is_just_created || is_opened_up(folder))
        }
        Some(_) => false,
    }
}
