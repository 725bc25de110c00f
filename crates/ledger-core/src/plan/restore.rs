//! Expresses `restore` as entries to take back, so that one planner serves every undo.

use std::collections::BTreeSet;

use crate::{Entry, Item, RelPath, Tree};

/// `archiving` as if it had moved `skill` to `copy` just as that is in `archive`.
pub(crate) fn archiving_as_it_is_now(mut archiving: Entry, skill: &RelPath, copy: &RelPath, archive: &Tree) -> Entry {
    let lies_in = |item: &Item, folder: &RelPath| RelPath::new(&item.path).is_ok_and(|path| path.is_within(folder));
    let moved = archive.relocated(copy, skill);
    let moved_paths: BTreeSet<_> = moved.iter().map(|(path, _)| path.as_bytes()).collect();
    archiving
        .before
        .retain(|item| if item.filled { !moved_paths.contains(&item.path[..]) } else { !lies_in(item, skill) });
    archiving.before.extend(moved.to_items());
    archiving.after.retain(|item| !lies_in(item, copy));
    archiving.after.extend(archive.within(copy).map(|(path, node)| Item::new(path, node.clone())));
    archiving.moved_to = Some(copy.to_lossy().into());
    archiving
}

/// The entry whose undoing makes `part` of a root exactly as it is in `then`.
pub(crate) fn rewind(root: &str, part: &RelPath, then: &Tree, now: &Tree) -> Entry {
    let mut changes = then.restrict(std::slice::from_ref(part)).diff(&now.restrict(std::slice::from_ref(part)));
    // Folders above are shared with other skills: they may come and go, but keep their mode.
    changes.retain(|change| change.path.is_within(part) || change.before.is_none() || change.after.is_none());
    changes.retain(|change| change.path.is_within(part) || change.after.as_ref().is_none_or(crate::Node::is_dir));
    let skill = if part.is_root() { String::new() } else { part.to_lossy().into() };
    let mut entry = Entry { root: root.into(), skill, ..Entry::default() };
    entry.set_changes(&changes);
    entry
}
