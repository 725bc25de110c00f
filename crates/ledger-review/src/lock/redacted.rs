//! A file with a redacted content is the only copy of that, so a take-back leaves it and takes back the rest.

use std::collections::BTreeSet;

use ledger_core::{Change, Node, RelPath, State, Tree, database_of};

use super::deviation::{Condition, Deviation};
use super::spared::only_adds_a_folder;
use super::with_additions;

pub(crate) fn is_redacted(state: &State, node: &Node) -> bool {
    node.digest().is_some_and(|blob| state.is_redacted(&blob))
}

/// Notes in `deviation` which files stay, and whether that leaves anything to take back.
pub(super) fn leave_redacted_files(state: &State, deviation: &mut Deviation) {
    if deviation.condition != Condition::Changed {
        return;
    }
    let has_moved = deviation.moved_to.is_some();
    // What the take-back would remove or overwrite.
    let at_risk: Tree = if has_moved {
        deviation.found.clone()
    } else {
        deviation.wanted.diff(&deviation.found).into_iter().filter_map(|one| Some((one.path, one.after?))).collect()
    };
    let redacted: Vec<_> = at_risk.iter().filter(|(_, node)| is_redacted(state, node)).map(|(path, _)| path).collect();
    let Some(&first) = redacted.first() else { return };

    // A database is of no use without its side files, nor they without it.
    let main_file_of = |path: &RelPath| database_of(path).unwrap_or_else(|| path.clone());
    let main_files: BTreeSet<_> = redacted.iter().map(|path| main_file_of(path)).collect();
    for (file, _) in at_risk.files().filter(|(file, _)| main_files.contains(&main_file_of(file))) {
        for path in file.ancestors_and_self() {
            // A folder that is wanted anyway gets its approved mode back.
            let is_a_wanted_folder =
                !has_moved && path != *file && deviation.wanted.get(&path).is_some_and(Node::is_dir);
            if !is_a_wanted_folder {
                deviation.staying.set(&path, deviation.found.get(&path).cloned());
            }
        }
    }

    let afterwards = with_additions(deviation.wanted.clone(), &deviation.staying);
    if !has_moved && afterwards.diff(&deviation.found).iter().all(only_adds_a_folder) {
        deviation.condition = Condition::OnlyRedactedLeft(first.clone());
    }
}

/// The files for the proposal: those that were found, but with the approved version, or nothing, in place of each that stays.
pub(super) fn without_staying_files(deviation: &Deviation) -> Tree {
    let mut files = deviation.found.clone();
    for (path, _) in deviation.staying.files() {
        files.set(path, None);
        files.add_all(&deviation.wanted.within(path).collect());
    }
    files
}

/// Whether `change` is to one of the files that an earlier take-back has `left`, or to a folder that came with one.
pub(crate) fn is_to_a_left_file(change: &Change, left: &[RelPath]) -> bool {
    left.iter().any(|file| change.path.is_within(file) || file.is_within(&change.path))
}
