//! Deletions that no entry has to itself.
//!
//! An entry is about an outermost skill. A skill inside that one goes by a mere edit, and yet has to raise the alarm,
//! outlast a trim and come back by name. So the fold *derives* a deletion for it from the entry's paths. The same
//! serves a `skill.md` that release 0.1.0 took for no skill, and a file that is tracked by itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::action::Meaning;
use crate::skill::{is_archived, is_inner_skill, is_manifest_name};
use crate::{Entry, Item, Node, RelPath, action};

/// On a derived deletion: the outermost skill that it lay in.
const INSIDE: &str = "inside";
/// On a derived deletion: a skill was lost by it, rather than a file, or a skill that an undo or a pull took away.
const IS_LOSS: &str = "loss";

impl Entry {
    /// The skills other than its own whose `SKILL.md` the entry removes, and does not merely move.
    pub(crate) fn other_skills_removed(&self) -> Vec<RelPath> {
        let old_manifests = manifests_among(&self.before);
        let is_its_own = |folder: &RelPath| self.skill_names().any(|name| name == folder.to_lossy());
        let keeps_its_skills = matches!(self.meaning(), Meaning::Hold | Meaning::Repair) || self.left_for().is_some();
        if keeps_its_skills || old_manifests.keys().all(is_its_own) {
            return Vec::new();
        }

        let outer = self.skill_path(&self.skill).unwrap_or_else(RelPath::root);
        let outer_afterwards = self.moved_to.as_ref().and_then(|name| self.skill_path(name)).unwrap_or(outer.clone());
        let mut new_manifests = manifests_among(&self.after);
        new_manifests.retain(|folder, _| !is_archived(folder));
        let arrivals = new_manifests.iter().filter(|(folder, _)| !old_manifests.contains_key(*folder));
        let arrived: BTreeSet<_> = arrivals.filter_map(|(_, node)| node.digest()).collect();

        let mut removed = Vec::new();
        for (folder, node) in &old_manifests {
            let Some(within) = folder.relative_to(&outer) else { continue };
            let stays = new_manifests.contains_key(&outer_afterwards.append(&within));
            let is_renamed = node.digest().is_some_and(|digest| arrived.contains(&digest));
            if is_inner_skill(folder, &outer) && !stays && !is_renamed {
                removed.push(folder.clone());
            }
        }
        removed
    }

    /// A deletion for each of [`other_skills_removed`](Self::other_skills_removed), or for a file that is deleted
    /// by itself, with the path that it is about.
    pub(crate) fn derived_deletions(&self) -> Vec<(RelPath, Entry)> {
        if self.skill.is_empty() && self.action == action::DELETE {
            let files = self.changes().into_iter().filter(|change| !change.is_of_a_folder());
            return files.map(|file| (file.path.clone(), self.derive(&file.path, self.before.clone()))).collect();
        }
        let is_loss =
            matches!(self.meaning(), Meaning::Deletion | Meaning::Edit | Meaning::FileRemoval | Meaning::Move);
        let mut deletions = Vec::new();
        for (skill, items) in self.items_before_in(self.other_skills_removed()) {
            let mut deletion = self.derive(&skill, items);
            if !self.skill.is_empty() {
                deletion.extra.insert(INSIDE.into(), self.skill.clone().into());
            }
            deletion.extra.insert(IS_LOSS.into(), (is_loss && !self.is_of_a_vanished_root()).into());
            deletions.push((skill, deletion));
        }
        deletions
    }

    fn derive(&self, path: &RelPath, before: Vec<Item>) -> Entry {
        Entry {
            id: self.id.clone(),
            ts: self.ts.clone(),
            actor: self.actor.clone(),
            action: action::DERIVED_DELETE.into(),
            skill: path.to_lossy().into(),
            evidence: self.evidence.clone(),
            before,
            root: self.root.clone(),
            host: self.host.clone(),
            batch: self.batch.clone(),
            seq: self.seq,
            ..Entry::default()
        }
    }

    /// For each of `folders`, the items of `before` that lie in it.
    fn items_before_in(&self, folders: Vec<RelPath>) -> BTreeMap<RelPath, Vec<Item>> {
        let mut items: BTreeMap<_, _> = folders.into_iter().map(|folder| (folder, Vec::new())).collect();
        if items.is_empty() {
            return items;
        }
        for item in &self.before {
            let Ok(path) = RelPath::new(&item.path) else { continue };
            for folder in path.ancestors_and_self() {
                if let Some(in_folder) = items.get_mut(&folder) {
                    in_folder.push(item.clone());
                }
            }
        }
        items
    }

    /// The entry if it only deletes. Of an edit, the part that deletes the skills inside. Otherwise nothing.
    pub(crate) fn narrowed_to_deletions(self) -> Option<Entry> {
        if self.only_deletes() {
            return Some(self);
        }
        if self.meaning() != Meaning::Edit {
            return None;
        }
        let items = self.items_before_in(self.other_skills_removed()).into_values().flatten();
        let by_path: BTreeMap<_, _> = items.map(|item| (item.path.clone(), item)).collect();
        if by_path.is_empty() {
            return None;
        }
        Some(Entry { before: by_path.into_values().collect(), after: Vec::new(), ..self })
    }

    /// The outermost skill that the skill of a derived deletion lay in.
    pub(crate) fn outer_skill(&self) -> Option<RelPath> {
        self.skill_path(self.extra.get(INSIDE)?.as_str()?)
    }

    /// Whether this is a deletion, derived or not, by which a skill was lost.
    #[doc(hidden)]
    pub fn loses_a_skill(&self) -> bool {
        !self.is_by_git() && self.takes_a_skill_away()
    }

    /// Like [`loses_a_skill`](Self::loses_a_skill), but also if git did it, and so still has the skill.
    pub(crate) fn takes_a_skill_away(&self) -> bool {
        match self.meaning() {
            Meaning::Deletion => !self.skill.is_empty() && !self.empties_the_trash() && !self.is_of_a_vanished_root(),
            Meaning::DerivedDeletion => self.extra.get(IS_LOSS).is_some_and(|is_loss| is_loss == true),
            _ => false,
        }
    }

    /// A derived deletion, after its outer skill has moved from `from` to `to` in `root`.
    pub(crate) fn moved_with_outer_skill(&self, from: &RelPath, root: &str, to: &RelPath) -> Option<(RelPath, Entry)> {
        let shifted = |path: &RelPath| Some(to.append(&path.relative_to(from)?));
        let skill = shifted(&self.skill_path(&self.skill)?)?;
        let mut moved = Entry { root: root.into(), skill: skill.to_lossy().into(), before: Vec::new(), ..self.clone() };
        for item in &self.before {
            if let Some(path) = RelPath::new(&item.path).ok().as_ref().and_then(shifted) {
                moved.before.push(Item { path: path.as_bytes().into(), ..item.clone() });
            }
        }
        moved.extra.insert(INSIDE.into(), to.to_lossy().into());
        Some((skill, moved))
    }

    /// A derived deletion as an entry to take back. It has no `seq`, since it names the very paths to write.
    #[doc(hidden)]
    pub fn as_plain_deletion(&self) -> Entry {
        if self.meaning() != Meaning::DerivedDeletion {
            return self.clone();
        }
        Entry { action: action::DELETE.into(), seq: None, ..self.clone() }
    }
}

/// Each `SKILL.md` among `items`, by its folder.
fn manifests_among(items: &[Item]) -> BTreeMap<RelPath, &Node> {
    let mut manifests = BTreeMap::new();
    for item in items.iter().filter(|item| !item.filled) {
        let name = item.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if is_manifest_name(name)
            && let Ok((path, node)) = item.checked()
            && !node.is_dir()
        {
            manifests.insert(path.parent(), node);
        }
    }
    manifests
}
