//! Turns the difference between two trees into entries, one for each skill.

use std::collections::BTreeMap;

use crate::difference::Difference;
use crate::identity::{Matcher, Move, Moves};
use crate::{Change, Entry, Origin, RelPath, Tree, action};

impl Difference<'_> {
    /// A place that goes from one skill to another is first left and then taken, each by an entry.
    fn entries(self, moves: &Moves, origin: &Origin) -> Vec<Entry> {
        if self.is_of_files {
            return self.entries_of_files(origin);
        }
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

    /// A file is created, edited and deleted as a skill is, by entries that name no skill.
    fn entries_of_files(self, origin: &Origin) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (file, changes) in &self.groups {
            let action = match file {
                Some(file) if self.after.get(file).is_none() => action::DELETE,
                Some(file) if self.before.get(file).is_none() => action::CREATE,
                _ => action::EDIT,
            };
            let mut entry = Entry { root: self.root.into(), ..Entry::new(action, origin) };
            entry.set_changes(changes);
            entries.push(entry);
        }
        entries.sort_by_key(|entry| entry.action != action::DELETE);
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
    describe_difference(Difference::new(root, before, after), origin)
}

pub(crate) fn describe_difference(difference: Difference, origin: &Origin) -> Vec<Entry> {
    let differences = vec![difference];
    let moves = Matcher::new(&differences, Moves::default()).finish(&BTreeMap::new());
    describe_all(differences, &moves, origin)
}

/// The entries for the first sight of a root, given how it differs from nothing. An empty root gets one too, to mark it as seen.
pub(crate) fn baseline(difference: Difference, origin: &Origin) -> Vec<Entry> {
    let root = difference.root;
    let mut entries = difference.entries(&Moves::default(), origin);
    if entries.is_empty() {
        entries.push(Entry { root: root.into(), ..Entry::new("", origin) });
    }
    for entry in &mut entries {
        entry.action = action::BASELINE.into();
    }
    entries
}
