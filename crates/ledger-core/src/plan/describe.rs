//! Turns the difference between two trees into entries, one for each skill.

use std::collections::{BTreeMap, BTreeSet};

use crate::skill::{is_archived, manifest_of, name_before_archiving};
use crate::{Change, Entry, Node, Origin, RelPath, Tree, action};

/// Changes by skill. `None` is for paths outside any skill.
type Groups<'a> = BTreeMap<Option<RelPath>, Vec<&'a Change>>;

/// The entries that lead from `before` to `after`, in an order in which each can be undone alone.
pub(crate) fn describe(root: &str, before: &Tree, after: &Tree, origin: &Origin) -> Vec<Entry> {
    let changes = before.diff(after);
    let mut groups = group(&changes, before, after);
    let skills = || groups.keys().flatten();
    let gone: Vec<_> = skills().filter(|skill| before.is_skill(skill) && !after.is_skill(skill)).cloned().collect();
    let new: Vec<_> = skills().filter(|skill| !before.is_skill(skill) && after.is_skill(skill)).cloned().collect();
    let entry = |action: &str, skill: Option<&RelPath>, changes: Vec<&Change>| {
        let mut entry = Entry::new(action, origin);
        entry.root = root.into();
        entry.skill = skill.map(|skill| skill.to_lossy().into()).unwrap_or_default();
        let once: BTreeMap<_, _> = changes.into_iter().map(|change| (&change.path, change)).collect();
        entry.set_changes(once.into_values());
        entry
    };

    let mut entries = Vec::new();
    for (from, to) in pair_moves(&gone, &new, before, after) {
        let changes =
            [from, to].into_iter().filter_map(|skill| groups.remove(&Some(skill.clone()))).flatten().collect();
        let name = |skill: &RelPath| Some(skill.to_lossy().into());
        entries.push(match (is_archived(from), is_archived(to)) {
            (true, false) => Entry { moved_from: name(from), ..entry(action::RESTORE, Some(to), changes) },
            (false, true) => Entry { moved_to: name(to), ..entry(action::ARCHIVE, Some(from), changes) },
            _ => Entry { moved_to: name(to), ..entry(action::MOVE, Some(from), changes) },
        });
    }
    for (skill, changes) in groups {
        let action = match &skill {
            Some(skill) if gone.binary_search(skill).is_ok() => action::DELETE,
            Some(skill) if new.binary_search(skill).is_ok() => action::CREATE,
            _ => action::EDIT,
        };
        entries.push(entry(action, skill.as_ref(), changes));
    }
    // What makes room comes before what takes it.
    entries.sort_by_key(|entry| (entry.action != action::DELETE, !entry.skill.is_empty()));
    entries
}

/// The entries for the first sight of a root. An empty root gets one too, to mark it as seen.
pub(crate) fn baseline(root: &str, tree: &Tree, origin: &Origin) -> Vec<Entry> {
    let mut entries = describe(root, &Tree::new(), tree, origin);
    if entries.is_empty() {
        entries.push(Entry { root: root.into(), ..Entry::new("", origin) });
    }
    entries.iter_mut().for_each(|entry| entry.action = action::BASELINE.into());
    entries
}

fn group<'a>(changes: &'a [Change], before: &Tree, after: &Tree) -> Groups<'a> {
    let mut groups = Groups::new();
    if changes.is_empty() {
        return groups;
    }
    let sides = [(before, before.is_one_skill()), (after, after.is_one_skill())];
    let mut categories = BTreeMap::new();
    for change in changes {
        let inner = sides.iter().filter(|(_, whole)| !whole).filter_map(|(tree, _)| tree.outermost_skill(&change.path));
        // Where a category became a skill or the reverse, a skill in it that came or went keeps its own entry.
        let stands =
            |tree: &Tree, skill: &RelPath| tree.holds_manifest(skill) || tree.get(skill).is_some_and(Node::is_link);
        let skill = inner.reduce(|a, b| {
            let (outer, inner) = if a < b { (a, b) } else { (b, a) };
            if stands(before, &inner) && stands(after, &inner) { outer } else { inner }
        });
        let skill = skill.or_else(|| sides.iter().any(|(_, whole)| *whole).then(RelPath::root));
        match (&skill, &change.before, &change.after) {
            (None, None, Some(Node::Dir { .. })) | (None, Some(Node::Dir { .. }), None) => {
                categories.insert(change.path.clone(), change);
            }
            _ => groups.entry(skill).or_default().push(change),
        }
    }

    // A category folder that came or went is listed with everything in it, so that undoing any one
    // of those entries brings it back with its mode.
    let mut unclaimed = categories.clone();
    let mut claim = |members: &mut Vec<&'a Change>| {
        let above: BTreeSet<_> = members.iter().flat_map(|change| change.path.ancestors()).collect();
        for folder in above {
            members.extend(categories.get(&folder));
            unclaimed.remove(&folder);
        }
    };
    if !categories.is_empty() {
        groups.values_mut().for_each(&mut claim);
    }
    if !unclaimed.is_empty() {
        let above = unclaimed.keys().flat_map(RelPath::ancestors).filter_map(|folder| categories.get(&folder));
        groups.entry(None).or_default().extend(above.chain(unclaimed.values()));
    }
    groups
}

/// Pairs skills that vanished with skills that appeared. A shared support file alone is no move:
/// curators fold one skill's files into another, and undoing that must not remove the other.
fn pair_moves<'a>(
    gone: &'a [RelPath],
    new: &'a [RelPath],
    before: &Tree,
    after: &Tree,
) -> Vec<(&'a RelPath, &'a RelPath)> {
    let contents = |tree: &Tree, skill: &RelPath| -> BTreeMap<RelPath, Node> {
        let files = tree.within(skill).filter(|(_, node)| !node.is_dir());
        files.filter_map(|(path, node)| Some((path.relative_to(skill)?, node.with_mode(None)))).collect()
    };
    let identity = |tree: &Tree, skill: &RelPath| {
        tree.get_raw(&manifest_of(skill)).or_else(|| tree.get(skill)).map(|node| node.with_mode(None))
    };
    let arrivals: Vec<_> = new.iter().map(|to| (to, identity(after, to), name_before_archiving(to))).collect();
    let mut candidates = Vec::new();
    for from in gone {
        let (own, name, files) = (identity(before, from), name_before_archiving(from), contents(before, from));
        for (to, other, other_name) in &arrivals {
            let (same_text, same_name) = (own == *other, name == *other_name);
            if !(same_text || same_name) || from.is_within(to) || to.is_within(from) {
                continue;
            }
            let shared = contents(after, to).iter().filter(|(path, node)| files.get(*path) == Some(node)).count();
            if shared > 0 || is_archived(from) != is_archived(to) {
                candidates.push((std::cmp::Reverse((same_text && same_name, shared)), from, *to));
            }
        }
    }
    candidates.sort();
    let mut taken = BTreeSet::new();
    let pairs = candidates.into_iter().map(|(_, from, to)| (from, to));
    pairs
        .filter(|&(from, to)| !taken.contains(from) && !taken.contains(to) && taken.insert(from) && taken.insert(to))
        .collect()
}
