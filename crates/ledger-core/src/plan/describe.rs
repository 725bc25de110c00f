//! Turns the difference between two trees into entries, one for each skill.

use std::collections::{BTreeMap, BTreeSet};

use crate::identity::{Matcher, Move, Moves};
use crate::skill::manifest_of;
use crate::{Change, Entry, Node, Origin, RelPath, Tree, action};

/// Changes by skill. `None` is for paths outside any skill.
type Groups = BTreeMap<Option<RelPath>, Vec<Change>>;

/// How one root differs between two moments.
pub(crate) struct Difference<'a> {
    pub(crate) root: &'a str,
    pub(crate) before: &'a Tree,
    pub(crate) after: &'a Tree,
    /// The paths that hold a skill only before.
    pub(crate) gone: BTreeSet<RelPath>,
    /// Those that hold one only afterwards.
    pub(crate) new: BTreeSet<RelPath>,
    /// Those that hold one on both sides, with another `SKILL.md`.
    pub(crate) rewritten: BTreeSet<RelPath>,
    groups: Groups,
}

impl<'a> Difference<'a> {
    pub(crate) fn new(root: &'a str, before: &'a Tree, after: &'a Tree) -> Self {
        let groups = group_by_skill(before.diff(after), before, after);
        let mut gone = BTreeSet::new();
        let mut new = BTreeSet::new();
        let mut rewritten = BTreeSet::new();
        for skill in groups.keys().flatten() {
            let manifest = |tree: &Tree| tree.get_raw(&manifest_of(skill)).map(Node::digest);
            match (before.is_skill(skill), after.is_skill(skill)) {
                (true, false) => {
                    gone.insert(skill.clone());
                }
                (false, true) => {
                    new.insert(skill.clone());
                }
                (true, true) if !skill.is_root() && manifest(before) != manifest(after) => {
                    rewritten.insert(skill.clone());
                }
                _ => {}
            }
        }
        Self { root, before, after, gone, new, rewritten, groups }
    }

    pub(crate) fn has_comings_or_goings(&self) -> bool {
        !self.gone.is_empty() || !self.new.is_empty()
    }

    /// A place that goes from one skill to another is first left and then taken, each by an entry.
    fn entries(self, moves: &Moves, origin: &Origin) -> Vec<Entry> {
        let holds_skills = |path: &&RelPath| self.before.is_skill(path) && self.after.is_skill(path);
        let replaced = moves.replaced.iter().filter(|place| place.root == self.root).map(|place| &place.path);
        let replaced: Vec<_> = replaced.filter(holds_skills).collect();
        if replaced.is_empty() {
            return self.entries_in_one_step(&moves.pairs, origin);
        }
        let mut vacated = self.after.clone();
        for skill in replaced {
            vacated.remove_within(skill);
        }
        let mut entries = Difference::new(self.root, self.before, &vacated).entries_in_one_step(&moves.pairs, origin);
        entries.extend(Difference::new(self.root, &vacated, self.after).entries_in_one_step(&[], origin));
        entries
    }

    fn entries_in_one_step(mut self, pairs: &[Move], origin: &Origin) -> Vec<Entry> {
        let entry = |action: &str, skill: Option<&RelPath>, changes: &[Change]| {
            let mut entry = Entry::new(action, origin);
            entry.root = self.root.into();
            entry.skill = skill.map(|skill| skill.to_lossy().into()).unwrap_or_default();
            // Both ends of a move may list the same category folder.
            let once: BTreeMap<_, _> = changes.iter().map(|change| (&change.path, change)).collect();
            entry.set_changes(once.into_values());
            entry
        };
        let mut entries = Vec::new();
        for Move { from, to } in pairs {
            let is_in_this_root = from.root == self.root && to.root == self.root;
            if !is_in_this_root || !self.gone.contains(&from.path) || !self.new.contains(&to.path) {
                continue;
            }
            let mut changes = self.groups.remove(&Some(from.path.clone())).unwrap_or_default();
            changes.extend(self.groups.remove(&Some(to.path.clone())).unwrap_or_default());
            let name = |skill: &RelPath| Some(skill.to_lossy().into());
            entries.push(match (from.is_archived(), to.is_archived()) {
                (true, false) => {
                    Entry { moved_from: name(&from.path), ..entry(action::RESTORE, Some(&to.path), &changes) }
                }
                (false, true) => {
                    Entry { moved_to: name(&to.path), ..entry(action::ARCHIVE, Some(&from.path), &changes) }
                }
                _ => Entry { moved_to: name(&to.path), ..entry(action::MOVE, Some(&from.path), &changes) },
            });
        }
        entries.sort_by(|a, b| a.skill.cmp(&b.skill));
        for (skill, changes) in &self.groups {
            let action = match skill {
                Some(skill) if self.gone.contains(skill) => action::DELETE,
                Some(skill) if self.new.contains(skill) => action::CREATE,
                _ => action::EDIT,
            };
            entries.push(entry(action, skill.as_ref(), changes));
        }
        // What makes room comes before what takes it: deletions, then paths outside any skill, then the rest.
        entries.sort_by_key(|entry| (entry.action != action::DELETE, !entry.skill.is_empty()));
        entries
    }
}

/// The entries for all of `differences`, in an order in which each can be undone alone.
pub(crate) fn describe_all(differences: Vec<Difference>, moves: &Moves, origin: &Origin) -> Vec<Entry> {
    let mut entries = Vec::new();
    for difference in differences {
        entries.extend(difference.entries(moves, origin));
    }
    moves.annotate(&mut entries);
    entries
}

/// The entries that lead from `before` to `after`, with those moves that digests alone show.
pub(crate) fn describe(root: &str, before: &Tree, after: &Tree, origin: &Origin) -> Vec<Entry> {
    let differences = vec![Difference::new(root, before, after)];
    let moves = Matcher::new(&differences, Moves::default()).finish(&BTreeMap::new());
    describe_all(differences, &moves, origin)
}

/// The entries for the first sight of a root. An empty root gets one too, to mark it as seen.
pub(crate) fn baseline(root: &str, tree: &Tree, origin: &Origin) -> Vec<Entry> {
    let mut entries = describe(root, &Tree::new(), tree, origin);
    if entries.is_empty() {
        entries.push(Entry { root: root.into(), ..Entry::new("", origin) });
    }
    for entry in &mut entries {
        entry.action = action::BASELINE.into();
    }
    entries
}

fn group_by_skill(changes: Vec<Change>, before: &Tree, after: &Tree) -> Groups {
    let mut groups = Groups::new();
    if changes.is_empty() {
        return groups;
    }
    let before = Side::new(before);
    let after = Side::new(after);
    let mut categories = BTreeMap::new();
    for change in changes {
        let skill = skill_of(&change.path, &before, &after);
        let is_folder_that_came_or_went =
            matches!((&change.before, &change.after), (None, Some(Node::Dir { .. })) | (Some(Node::Dir { .. }), None));
        if skill.is_none() && is_folder_that_came_or_went {
            categories.insert(change.path.clone(), change);
        } else {
            groups.entry(skill).or_default().push(change);
        }
    }
    if !categories.is_empty() {
        add_categories(&mut groups, &categories);
    }
    groups
}

/// A root before or after its changes.
struct Side<'a> {
    tree: &'a Tree,
    /// Worked out once, since that may read the whole tree.
    root_is_the_skill: bool,
}

impl<'a> Side<'a> {
    fn new(tree: &'a Tree) -> Self {
        Self { tree, root_is_the_skill: tree.root_is_the_skill() }
    }

    /// The skill below the root that `path` is or lies in.
    fn skill_around(&self, path: &RelPath) -> Option<RelPath> {
        if self.root_is_the_skill { None } else { self.tree.outermost_skill(path) }
    }
}

/// The skill whose entry lists `path`.
fn skill_of(path: &RelPath, before: &Side, after: &Side) -> Option<RelPath> {
    match (before.skill_around(path), after.skill_around(path)) {
        (Some(old), Some(new)) => {
            // Where a category became a skill or the reverse, a skill in it that came or went keeps its own entry.
            let (outer, inner) = if old < new { (old, new) } else { (new, old) };
            let is_inner_on_both_sides = before.tree.could_be_skill(&inner) && after.tree.could_be_skill(&inner);
            Some(if is_inner_on_both_sides { outer } else { inner })
        }
        (Some(skill), None) | (None, Some(skill)) => Some(skill),
        (None, None) if before.root_is_the_skill || after.root_is_the_skill => Some(RelPath::root()),
        (None, None) => None,
    }
}

/// A category folder that came or went is listed with everything in it, so that undoing any one of those entries
/// brings it back with its mode. One that held nothing is listed with the paths outside any skill.
fn add_categories(groups: &mut Groups, categories: &BTreeMap<RelPath, Change>) {
    let mut unlisted = categories.clone();
    for changes in groups.values_mut() {
        let folders_above: BTreeSet<_> = changes.iter().flat_map(|change| change.path.ancestors()).collect();
        for folder in folders_above {
            if let Some(category) = categories.get(&folder) {
                changes.push(category.clone());
                unlisted.remove(&folder);
            }
        }
    }
    if !unlisted.is_empty() {
        let above = unlisted.keys().flat_map(RelPath::ancestors).filter_map(|folder| categories.get(&folder));
        groups.entry(None).or_default().extend(above.chain(unlisted.values()).cloned());
    }
}
