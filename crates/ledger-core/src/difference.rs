//! How a root differs between two moments, skill by skill.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Change, Node, RelPath, Tree};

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
    pub(crate) groups: Groups,
    /// Whether the root holds no skills, so that each of the `groups` is that of a file.
    pub(crate) is_of_files: bool,
}

impl<'a> Difference<'a> {
    pub(crate) fn new(root: &'a str, before: &'a Tree, after: &'a Tree) -> Self {
        let groups = group_by_skill(before.diff(after), before, after);
        let mut gone = BTreeSet::new();
        let mut new = BTreeSet::new();
        let mut rewritten = BTreeSet::new();
        for skill in groups.keys().flatten() {
            let manifest = |tree: &Tree| tree.manifest_in(skill).map(|path| tree.digest_at(path));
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
        Self { root, before, after, gone, new, rewritten, groups, is_of_files: false }
    }

    pub(crate) fn of_files(root: &'a str, before: &'a Tree, after: &'a Tree) -> Self {
        let file_of = |change: &Change| if change.is_of_a_folder() { None } else { Some(change.path.clone()) };
        let groups = group_by(before.diff(after), file_of);
        let none = BTreeSet::new;
        Self { root, before, after, gone: none(), new: none(), rewritten: none(), groups, is_of_files: true }
    }

    pub(crate) fn has_comings_or_goings(&self) -> bool {
        !self.gone.is_empty() || !self.new.is_empty()
    }
}

fn group_by_skill(changes: Vec<Change>, before: &Tree, after: &Tree) -> Groups {
    if changes.is_empty() {
        return Groups::new();
    }
    let before = Side::new(before);
    let after = Side::new(after);
    group_by(changes, |change| skill_of(&change.path, &before, &after))
}

fn group_by(changes: Vec<Change>, skill_of: impl Fn(&Change) -> Option<RelPath>) -> Groups {
    let mut groups = Groups::new();
    let mut categories = BTreeMap::new();
    for change in changes {
        let skill = skill_of(&change);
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
