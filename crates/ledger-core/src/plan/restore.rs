//! Expresses `restore` as entries to take back, so that one planner serves every undo.

use crate::{Entry, Item, Origin, RelPath, Skill, State, Tree, action};

/// The entry whose undoing brings a deleted skill back whole. An archived one moves back as it is now.
pub(crate) fn revival(state: &State, skill: &Skill) -> Entry {
    let unrecorded = || Entry {
        root: skill.root.clone(),
        skill: skill.path.to_lossy().into(),
        ..Entry::new(action::ARCHIVE, &Origin::default())
    };
    let mut entry = state.deletion(skill).cloned().unwrap_or_else(unrecorded);
    let path_of = |item: &Item| RelPath::new(&item.path).ok();
    let Some(copy) = &skill.archived_at else {
        // The copy in the archive is gone too, or is by now another skill's.
        entry.after.retain(|item| path_of(item).is_some_and(|path| path.is_within(&skill.path)));
        return entry;
    };
    let archived = || state.tree(&skill.root).within(copy);
    let moved = archived()
        .filter_map(|(path, node)| Some(Item::new(&skill.path.append(&path.relative_to(copy)?), node.clone())));
    let moved: Vec<_> = moved.collect();
    entry.before.retain(|item| {
        if item.filled {
            moved.iter().all(|other| other.path != item.path)
        } else {
            path_of(item).is_some_and(|path| !path.is_within(&skill.path))
        }
    });
    entry.before.extend(moved);
    entry.after.retain(|item| path_of(item).is_some_and(|path| !path.is_within(copy)));
    entry.after.extend(archived().map(|(path, node)| Item::new(path, node.clone())));
    entry.moved_to = Some(copy.to_lossy().into());
    entry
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

/// `entry` as if its skill had always been at `to`.
pub(crate) fn relocated(entry: &Entry, from: &RelPath, to: &RelPath) -> Entry {
    let shift = |item: &Item| {
        let path = to.append(&RelPath::new(&item.path).ok()?.relative_to(from)?);
        Some(Item { path: path.as_bytes().into(), ..item.clone() })
    };
    let [before, after] = [&entry.before, &entry.after].map(|items| items.iter().filter_map(shift).collect());
    Entry { skill: to.to_lossy().into(), before, after, ..entry.clone() }
}

/// The deletions to take back too, so that forcing `targets` leaves no skill with only a few of its files.
pub(crate) fn revivals_needed(state: &State, targets: &[&Entry]) -> Vec<Entry> {
    let is_needed = |skill: &Skill| {
        let manifest = crate::skill::manifest_of(&skill.path);
        let own = || {
            targets.iter().filter(|entry| {
                entry.root == skill.root && entry.skill_names().any(|name| name == skill.path.to_lossy())
            })
        };
        let has_manifest = |items: &[Item]| items.iter().any(|item| item.path == manifest);
        own().any(|entry| !entry.before.is_empty())
            && own().all(|entry| has_manifest(&entry.before) == has_manifest(&entry.after))
    };
    state.skills().iter().filter(|skill| skill.deleted && is_needed(skill)).map(|skill| revival(state, skill)).collect()
}
