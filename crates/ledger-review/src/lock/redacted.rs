//! A file with a redacted content is the only copy of that, so a take-back leaves it and takes back the rest.

use std::collections::BTreeSet;

use ledger_core::{Node, RelPath, State, Tree, database_of};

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
    let mut removed = deviation.found.clone();
    if !has_moved {
        removed = deviation.wanted.diff(&removed).into_iter().filter_map(|one| Some((one.path, one.after?))).collect();
    }
    let redacted: Vec<_> = removed.iter().filter(|(_, node)| is_redacted(state, node)).map(|(path, _)| path).collect();
    let Some(&first) = redacted.first() else { return };

    // A database is of no use without its side files, nor they without it.
    let main_file_of = |path: &RelPath| database_of(path).unwrap_or_else(|| path.clone());
    let main_files: BTreeSet<_> = redacted.iter().map(|path| main_file_of(path)).collect();
    for (file, _) in removed.files().filter(|(file, _)| main_files.contains(&main_file_of(file))) {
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

/// The files that the take-back of `deviation` takes away. It has each file that stays as it is wanted, if at all.
pub(super) fn without_staying_files(deviation: &Deviation) -> Tree {
    let mut files = deviation.found.clone();
    for (path, _) in deviation.staying.files() {
        files.set(path, None);
        files.add_all(&deviation.wanted.within(path).collect());
    }
    files
}
