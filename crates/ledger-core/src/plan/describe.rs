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
    /// Places that hold a skill only before, only after, and on both sides with another `SKILL.md`.
    pub(crate) gone: BTreeSet<RelPath>,
    pub(crate) new: BTreeSet<RelPath>,
    pub(crate) rewritten: BTreeSet<RelPath>,
    groups: Groups,
}

impl<'a> Difference<'a> {
    pub(crate) fn new(root: &'a str, before: &'a Tree, after: &'a Tree) -> Self {
        let groups = group(before.diff(after), before, after);
        let mut gone = BTreeSet::new();
        let mut new = BTreeSet::new();
        let mut rewritten = BTreeSet::new();
        for skill in groups.keys().flatten() {
            let manifest = |tree: &Tree| tree.get_raw(&manifest_of(skill)).map(Node::digest);
            match (before.is_skill(skill), after.is_skill(skill)) {
                (true, false) => _ = gone.insert(skill.clone()),
                (false, true) => _ = new.insert(skill.clone()),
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
        // What makes room comes before what takes it.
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
    entries.iter_mut().for_each(|entry| entry.action = action::BASELINE.into());
    entries
}

fn group(changes: Vec<Change>, before: &Tree, after: &Tree) -> Groups {
    let mut groups = Groups::new();
    if changes.is_empty() {
        return groups;
    }
    let sides = [(before, before.root_is_the_skill()), (after, after.root_is_the_skill())];
    let mut categories = BTreeMap::new();
    for change in changes {
        let inner = sides.iter().filter(|(_, whole)| !whole).filter_map(|(tree, _)| tree.outermost_skill(&change.path));
        // Where a category became a skill or the reverse, a skill in it that came or went keeps its own entry.
        let skill = inner.reduce(|a, b| {
            let (outer, inner) = if a < b { (a, b) } else { (b, a) };
            if before.could_be_skill(&inner) && after.could_be_skill(&inner) { outer } else { inner }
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
    let mut claim = |members: &mut Vec<Change>| {
        let above: BTreeSet<_> = members.iter().flat_map(|change| change.path.ancestors()).collect();
        for folder in above {
            members.extend(categories.get(&folder).cloned());
            unclaimed.remove(&folder);
        }
    };
    if !categories.is_empty() {
        groups.values_mut().for_each(&mut claim);
    }
    if !unclaimed.is_empty() {
        let above = unclaimed.keys().flat_map(RelPath::ancestors).filter_map(|folder| categories.get(&folder));
        groups.entry(None).or_default().extend(above.chain(unclaimed.values()).cloned());
    }
    groups
}
