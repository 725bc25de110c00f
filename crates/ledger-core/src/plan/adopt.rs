//! Turns a row of another writer into an entry of our own, if it continues from the recorded state.
//!
//! Such a row lists only files, and has no modes. Its modes, folders and links are worked out from the recorded
//! state and from what is on disk now.

use std::collections::BTreeSet;

use super::describe::describe;
use crate::action::Meaning;
use crate::skill::is_manifest_name;
use crate::tree::{FILE_MODE, FOLDER_MODE};
use crate::{Change, Entry, Item, Node, Origin, RelPath, Tree};

/// The entries for `row`, or `None` if it starts from some other state than `recorded`.
pub(crate) fn adopt(row: &Entry, recorded: &Tree, disk: &Tree) -> Option<Vec<Entry>> {
    // The other writer completes a deletion from its backups, just as we do.
    let is_filled = |change: &Change| {
        row.meaning() == Meaning::Deletion && change.after.is_none() && recorded.get(&change.path).is_none()
    };
    let (filled, changes): (Vec<_>, Vec<_>) = row.changes().into_iter().partition(is_filled);
    let is_usable = !changes.is_empty() && row.items().all(|item| item.checked().is_ok());
    if !is_usable || !changes.iter().all(|change| continues_from(recorded, change)) {
        return None;
    }

    let mut after = recorded.clone();
    for change in &changes {
        match &change.after {
            Some(node) => {
                let mode = known_mode(change, &changes, recorded, disk).unwrap_or(FILE_MODE);
                put_with_folders(&mut after, &change.path, node.with_mode(Some(mode)), disk);
            }
            None => after.set(&change.path, None),
        }
    }
    remove_departed_skills(&mut after, &changes, recorded, disk);
    remove_emptied_folders(&mut after, &changes, disk);

    let origin = Origin { actor: row.actor.clone(), evidence: row.evidence.clone() };
    let mut entries = describe(&row.root, recorded, &after, &origin);
    for entry in &mut entries {
        entry.action.clone_from(&row.action);
        entry.ts.clone_from(&row.ts);
    }
    let first = entries.first_mut()?;
    first.id = row.id.clone();
    first.extra = row.extra.clone();
    first.before.extend(filled.into_iter().filter_map(|change| Some(Item::filled(&change.path, change.before?))));
    Some(entries)
}

fn continues_from(recorded: &Tree, change: &Change) -> bool {
    let starts_as_recorded = recorded.get(&change.path).map(Node::digest) == change.before.as_ref().map(Node::digest);
    let has_only_folders_above = change.path.ancestors().all(|folder| recorded.get(&folder).is_none_or(Node::is_dir));
    starts_as_recorded && has_only_folders_above
}

/// The mode of the file that `change` writes: as recorded, as on disk, or as where one of `all` moved it from.
fn known_mode(change: &Change, all: &[Change], recorded: &Tree, disk: &Tree) -> Option<u32> {
    let on_disk = || disk.get(&change.path).filter(|node| node.digest().is_some());
    let at_its_old_path =
        || all.iter().filter(|other| other.before == change.after).find_map(|other| recorded.get(&other.path));
    recorded.get(&change.path).or_else(on_disk).or_else(at_its_old_path)?.mode()
}

/// A skill whose `SKILL.md` went, and whose folder is not on disk, went whole, with the links and empty folders that
/// no row lists. If the row brings a skill to another path, and the disk has those there, they moved with it.
fn remove_departed_skills(after: &mut Tree, changes: &[Change], recorded: &Tree, disk: &Tree) {
    let manifests = || changes.iter().filter(|change| is_manifest_name(change.path.name()));
    let destination = manifests().find(|change| change.before.is_none()).map(|change| change.path.parent());
    for skill in manifests().filter(|change| change.after.is_none()).map(|change| change.path.parent()) {
        if !recorded.is_skill(&skill) || skill.is_root() || disk.get(&skill).is_some() {
            continue;
        }
        if let Some(destination) = &destination {
            for (path, node) in recorded.within(&skill) {
                let Some(within_skill) = path.relative_to(&skill) else { continue };
                let new_path = destination.append(&within_skill);
                if disk.get(&new_path) == Some(node) && after.get(&new_path).is_none() {
                    put_with_folders(after, &new_path, node.clone(), disk);
                }
            }
        }
        after.remove_within(&skill);
    }
}

/// Removes the folders that `changes` left empty and that are not on disk, the deepest first.
pub(crate) fn remove_emptied_folders(after: &mut Tree, changes: &[Change], disk: &Tree) {
    let folders: BTreeSet<_> = changes.iter().flat_map(|change| change.path.ancestors()).collect();
    for folder in folders.iter().rev() {
        if disk.get(folder).is_none() && !after.has_children(folder) {
            after.set(folder, None);
        }
    }
}

/// A folder that has to be added gets the mode that it has on `disk`.
pub(crate) fn put_with_folders(tree: &mut Tree, path: &RelPath, node: Node, disk: &Tree) {
    for folder in path.ancestors() {
        if tree.get(&folder).is_none() {
            let mode = disk.get(&folder).filter(|node| node.is_dir()).and_then(Node::mode).unwrap_or(FOLDER_MODE);
            tree.set(&folder, Some(Node::Dir { mode: Some(mode) }));
        }
    }
    tree.set(path, Some(node));
}
