//! Expresses `restore` as entries to take back, so that one planner serves every undo.

use std::collections::BTreeSet;

use crate::{Change, Entry, Item, RelPath, Tree};

/// `archiving`, rewritten as if it had moved `skill` to `copy` just as that now is in `archive`. Taking this entry back
/// then brings back the copy with any edits that were made to it in the archive.
pub(crate) fn archiving_as_it_is_now(mut archiving: Entry, skill: &RelPath, copy: &RelPath, archive: &Tree) -> Entry {
    let moved = archive.relocated(copy, skill);
    let moved_paths: BTreeSet<_> = moved.iter().map(|(path, _)| path.as_bytes()).collect();
    archiving
        .before
        .retain(|item| if item.filled { !moved_paths.contains(&item.path[..]) } else { !item.is_within(skill) });
    archiving.before.extend(moved.to_items());
    archiving.after.retain(|item| !item.is_within(copy));
    archiving.after.extend(archive.within(copy).map(|(path, node)| Item::new(path, node.clone())));
    archiving.moved_to = Some(copy.to_lossy().into());
    archiving
}

/// What has changed in `folder` from `then` to `now`, as an entry. Taking it back makes `folder` exactly as it was.
pub(crate) fn change_since(root: &str, folder: &RelPath, then: &Tree, now: &Tree) -> Entry {
    let scope = std::slice::from_ref(folder);
    let mut changes = then.restrict(scope).diff(&now.restrict(scope));
    changes.retain(|change| change.path.is_within(folder) || is_new_folder_or_gone(change));
    let skill = if folder.is_root() { String::new() } else { folder.to_lossy().into() };
    let mut entry = Entry { root: root.into(), skill, ..Entry::default() };
    entry.set_changes(&changes);
    entry
}

/// The folders above a skill are shared with other skills. An undo may remove or bring back one, but changes no mode
/// there, and removes no file or link that stands in the place of one.
fn is_new_folder_or_gone(change: &Change) -> bool {
    match &change.after {
        Some(node) => node.is_dir() && change.before.is_none(),
        None => true,
    }
}
