//! Turns a row of another writer into an entry of our own, if it continues from the recorded state.

use std::collections::BTreeSet;

use super::describe::describe;
use crate::action::Meaning;
use crate::skill::MANIFEST;
use crate::{Change, Entry, Item, Node, Origin, RelPath, Tree};

/// The entries for `row`. Such rows have no modes, folders or links, so those come from `recorded`
/// and from `disk`. `None` if the row starts from some other state.
pub(crate) fn adopt(row: &Entry, recorded: &Tree, disk: &Tree) -> Option<Vec<Entry>> {
    let digest = |node: Option<&Node>| node.map(Node::digest);
    let deletes = row.meaning() == Meaning::Deletion;
    // The other writer completes a deletion from its backups, just as we do.
    let is_filled = |change: &Change| deletes && change.after.is_none() && recorded.get(&change.path).is_none();
    let (filled, changes): (Vec<_>, Vec<_>) = row.changes().into_iter().partition(is_filled);
    let continues = |change: &Change| {
        let is_free = |folder: RelPath| recorded.get(&folder).is_none_or(Node::is_dir);
        digest(recorded.get(&change.path)) == digest(change.before.as_ref()) && change.path.ancestors().all(is_free)
    };
    if changes.is_empty() || row.items().any(|item| item.checked().is_err()) || !changes.iter().all(continues) {
        return None;
    }

    let mut after = recorded.clone();
    for change in &changes {
        let moved_from =
            || changes.iter().filter(|other| other.before == change.after).find_map(|other| recorded.get(&other.path));
        let known = recorded
            .get(&change.path)
            .or(disk.get(&change.path).filter(|node| node.digest().is_some()))
            .or_else(moved_from);
        put(
            &mut after,
            &change.path,
            change.after.as_ref().map(|node| node.with_mode(known.and_then(Node::mode).or(Some(0o644)))),
            disk,
        );
    }
    let manifests = |arriving: bool| {
        let whole = changes
            .iter()
            .filter(move |change| change.before.is_none() == arriving && change.after.is_none() != arriving);
        whole.filter(|change| change.path.name() == MANIFEST.as_bytes()).map(|change| change.path.parent())
    };
    for gone in
        manifests(false).filter(|skill| recorded.is_skill(skill) && !skill.is_root() && disk.get(skill).is_none())
    {
        for (path, node) in recorded.within(&gone) {
            let there = manifests(true).next().zip(path.relative_to(&gone)).map(|(to, rest)| to.append(&rest));
            if let Some(there) = there.filter(|there| disk.get(there) == Some(node) && after.get(there).is_none()) {
                put(&mut after, &there, Some(node.clone()), disk);
            }
        }
        after.remove_within(&gone);
    }
    let emptied: BTreeSet<_> = changes.iter().flat_map(|change| change.path.ancestors()).collect();
    for folder in emptied.iter().rev().filter(|folder| disk.get(folder).is_none()) {
        if !after.has_children(folder) {
            after.set(folder, None);
        }
    }

    let origin = Origin { actor: row.actor.clone(), evidence: row.evidence.clone() };
    let mut entries = describe(&row.root, recorded, &after, &origin);
    entries.iter_mut().for_each(|entry| (entry.action, entry.ts) = (row.action.clone(), row.ts.clone()));
    let first = entries.first_mut()?;
    (first.id, first.extra) = (row.id.clone(), row.extra.clone());
    first.before.extend(filled.into_iter().filter_map(|change| Some(Item::filled(&change.path, change.before?))));
    Some(entries)
}

fn put(tree: &mut Tree, path: &RelPath, node: Option<Node>, disk: &Tree) {
    for folder in path.ancestors().filter(|_| node.is_some()) {
        if tree.get(&folder).is_none() {
            let mode = disk.get(&folder).filter(|node| node.is_dir()).and_then(Node::mode).or(Some(0o755));
            tree.set(&folder, Some(Node::Dir { mode }));
        }
    }
    tree.set(path, node);
}
