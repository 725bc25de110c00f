//! How an entry changes the state.

use std::collections::{BTreeMap, BTreeSet};

use super::State;
use crate::action::Meaning;
use crate::identity::{Place, Resemblance};
use crate::plan::split::join;
use crate::skill::{is_archived, is_manifest_name, is_manifest_of};
use crate::{Change, Digest, Entry, RelPath, Skill, Tree, action};

impl State {
    /// Takes in the next line of the log.
    pub(crate) fn fold(&mut self, entry: &Entry, line: &[u8]) {
        let Some(seq) = entry.seq else { return };
        self.seq = self.seq.max(seq);
        self.hash = Some(Digest::of(line));
        if entry.imported { self.apply_refs(entry) } else { self.apply(entry) }
    }

    fn apply_refs(&mut self, entry: &Entry) {
        for (name, value) in &entry.refs {
            match value {
                Some(value) => self.refs.insert(name.clone(), value.clone().into()),
                None => self.refs.remove(name),
            };
        }
    }

    /// Takes in what `entry` says, without moving along the chain.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        self.ts.clone_from(&entry.ts);
        self.apply_refs(entry);
        self.complete_deletion(entry);
        self.apply_carried(entry);
        self.apply_changes(entry);
    }

    /// Changes the entry's root, and notes the skills that go or come by that.
    fn apply_changes(&mut self, entry: &Entry) {
        let changes = entry.changes();
        if entry.root.is_empty() || (changes.is_empty() && entry.action != action::BASELINE) {
            return;
        }
        let tree = self.trees.entry(entry.root.clone()).or_default();
        let named_paths: Vec<_> = entry.skill_names().filter_map(|name| entry.skill_path(name)).collect();
        let skill_before = skill_before(entry, &changes, tree);
        let were_not_skills: Vec<_> = named_paths.iter().filter(|path| !tree.is_skill(path)).cloned().collect();

        for change in changes.iter().rev() {
            // A category folder is listed by each skill that left it, and goes with the last.
            if change.after.is_some() || !tree.has_children(&change.path) {
                tree.set(&change.path, change.after.clone());
            }
        }

        let skills_after: Vec<_> = named_paths.into_iter().filter(|path| tree.is_skill(path)).collect();
        self.update_derived_deletions(entry, &changes);
        if let Some(skill) = skill_before {
            let is_deleted_or_archived = !skills_after.contains(&skill) && skills_after.iter().all(is_archived);
            // A repair only makes up for lost entries, which may have moved the skill. It carries each true deletion.
            if is_deleted_or_archived && entry.meaning() != Meaning::Repair {
                self.note_departure(entry, skill);
            }
        }
        for skill in skills_after {
            if were_not_skills.contains(&skill) {
                self.note_arrival(entry, &skill);
            }
        }
        if entry.action == action::BASELINE {
            self.note_first_sight(entry, &changes);
        }
    }

    /// Keeps the digest of each skill in a baseline. Release 0.1.0 listed a skill with a `skill.md` among the
    /// files outside any skill, so the paths are looked at as well as the entry's skill.
    fn note_first_sight(&mut self, baseline: &Entry, changes: &[Change]) {
        let Some(tree) = self.trees.get(&baseline.root) else { return };
        // A file that is tracked by itself may be some skill's `SKILL.md`, through a link.
        if baseline.skill.is_empty()
            && let [file] = &baseline.after[..]
            && let (Ok(path), Some(digest)) = (RelPath::new(&file.path), file.digest())
        {
            self.first_seen.entry(Skill::live(&baseline.root, path).full_name()).or_insert(digest);
        }
        if baseline.is_unapproved_baseline() {
            return;
        }
        let mut skills = BTreeSet::from_iter(baseline.skill_path(&baseline.skill).filter(|path| tree.is_skill(path)));
        for change in changes.iter().filter(|change| is_manifest_name(change.path.name())) {
            if change.path.parent().is_root() && tree.root_is_the_skill() {
                skills.insert(RelPath::root());
            }
            skills.extend(tree.outermost_skill(&change.path));
        }
        for skill in skills {
            let digest = tree.digest_without_clutter(&skill);
            self.first_seen.insert(Skill::live(&baseline.root, skill).full_name(), digest);
        }
    }

    fn note_departure(&mut self, departure: &Entry, skill: RelPath) {
        // A skill that only passes through a path does not end the claim of one that was deleted there.
        let only_moves_on = departure.left_for().is_some();
        if only_moves_on
            && self.deleted.get(&departure.root, &skill).is_some_and(|earlier| earlier.left_for().is_none())
        {
            return;
        }
        let whole = with_files_left_behind(departure, &skill, self.tree(&departure.root));
        self.deleted.insert(skill, whole);
    }

    /// A deleted skill that has come back, under whatever name, is deleted no more.
    fn note_arrival(&mut self, arrival: &Entry, skill: &RelPath) {
        let root = &arrival.root;
        if let Some(deletion) = self.deleted.get(root, skill) {
            let is_back_from_the_archive = deletion.moved_to.is_some() && deletion.moved_to == arrival.moved_from;
            if is_still_needed(deletion, arrival, skill) {
                let replaced = Entry { action: action::REPLACED.into(), ..deletion.clone() };
                self.deleted.insert(skill.clone(), replaced);
            } else {
                self.deleted.remove(root, skill);
            }
            if is_back_from_the_archive {
                return;
            }
        }
        if let Some(copy) = &arrival.moved_from {
            self.forget_archiving_to(root, copy);
        }
        if let Some((root, name)) = arrival.came_from().and_then(|name| name.split_once(':'))
            && let Ok(path) = RelPath::new(name)
        {
            self.forget_archiving_to(root, name);
            if self.deleted.get(root, &path).is_some_and(|deletion| arrival.returns() == Some(deletion.id.as_str())) {
                self.deleted.remove(root, &path);
            }
        }
    }

    /// Takes in what a repair has written down again of the deleted skills and the baselines.
    fn apply_carried(&mut self, repair: &Entry) {
        let Some(carried) = repair.carried() else { return };
        for root in carried.roots {
            self.trees.entry(root).or_default();
        }
        for deletion in carried.deleted {
            if let Some(skill) = deletion.skill_path(&deletion.skill) {
                self.deleted.insert(skill, deletion);
            }
        }
        for (root, skill) in carried.not_deleted {
            self.deleted.remove(&root, &RelPath::new(skill).unwrap_or_else(|_| RelPath::root()));
        }
        self.first_seen.extend(carried.first_seen);
    }

    /// Adds `part` to the deletion that it continues. Until now, the files that it lists counted as left behind.
    fn complete_deletion(&mut self, part: &Entry) {
        if let Some(first) = part.continues()
            && let Some(skill) = part.skill_path(&part.skill)
            && let Some(deletion) = self.deleted.get(&part.root, &skill)
            && deletion.id.as_str() == first
        {
            let mut whole = deletion.clone();
            join(&mut whole, &Entry { refs: BTreeMap::new(), refs_before: BTreeMap::new(), ..part.clone() });
            self.deleted.insert(skill, whole);
        }
    }

    fn forget_archiving_to(&mut self, root: &str, copy: &str) {
        if RelPath::new(copy).is_ok_and(|path| is_archived(&path)) {
            self.deleted.remove_archived_as(root, copy);
        }
    }
}

/// The path of the entry's skill, if that is a skill in `tree` before the entry's `changes`.
fn skill_before(entry: &Entry, changes: &[Change], tree: &Tree) -> Option<RelPath> {
    let path = entry.skill_path(&entry.skill)?;
    if tree.is_skill(&path) {
        return Some(path);
    }
    // After damage to the log, a deletion may be all that is left of its skill.
    let removes_manifest = |change: &Change| is_manifest_of(change.path.as_bytes(), &path) && change.after.is_none();
    let is_known_only_by_its_deletion =
        entry.meaning() == Meaning::Deletion && !tree.holds_manifest(&path) && changes.iter().any(removes_manifest);
    if is_known_only_by_its_deletion { Some(path) } else { None }
}

/// Whether the state has to keep `deletion` when `arrival` brings a skill to the same path: it holds the
/// only version of its skill, and the arriving one may be another.
fn is_still_needed(deletion: &Entry, arrival: &Entry, skill: &RelPath) -> bool {
    let lives_elsewhere = deletion.moved_to.is_some() || deletion.left_for().is_some();
    if lives_elsewhere || arrival.meaning() == Meaning::Repair {
        return false;
    }
    if let Some(departure) = arrival.returns() {
        return departure != deletion.id.as_str();
    }
    let moves_in = arrival.moved_to.is_some() || arrival.moved_from.is_some() || arrival.came_from().is_some();
    let resemblance = Resemblance::of(deletion, arrival, &Place::new(&arrival.root, skill));
    moves_in || matches!(resemblance, Resemblance::Likely | Resemblance::Unrelated)
}

/// `deletion` with what `tree` still has of its skill added as filled. Losing `SKILL.md` alone deletes a skill.
/// Its other files may go later, and belong to it too.
pub(super) fn with_files_left_behind(deletion: &Entry, skill: &RelPath, tree: &Tree) -> Entry {
    let listed: BTreeSet<&[u8]> = deletion.items().map(|item| &*item.path).collect();
    let mut left_behind = Vec::new();
    for folder in skill.ancestors() {
        if let Some(node) = tree.get(&folder) {
            left_behind.push((folder, node.clone()));
        }
    }
    left_behind.extend(tree.within(skill).map(|(path, node)| (path.clone(), node.clone())));
    left_behind.retain(|(path, _)| !listed.contains(path.as_bytes()));

    let mut whole = deletion.clone();
    whole.refs.clear();
    whole.refs_before.clear();
    whole.fill_with(left_behind);
    whole
}
