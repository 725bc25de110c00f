//! How an entry changes the derived deletions, which `crate::derived` explains.

use super::State;
use crate::action::Meaning;
use crate::identity::{Place, PlaceChange};
use crate::skill::is_manifest_name;
use crate::{Change, Entry, RelPath};

impl State {
    /// The entry's `changes` are in the tree already.
    pub(super) fn update_derived_deletions(&mut self, entry: &Entry, changes: &[Change]) {
        self.move_derived_deletions_along(entry);
        for change in changes.iter().filter(|change| change.before.is_none()) {
            if entry.skill.is_empty() {
                self.forget_derived_deletion(&entry.root, &change.path);
            }
            if is_manifest_name(change.path.name()) {
                self.forget_derived_deletion(&entry.root, &change.path.parent());
            }
        }
        for (path, deletion) in entry.derived_deletions() {
            let tree = self.tree(&entry.root);
            if !tree.holds_manifest(&path) {
                let whole = super::fold::with_files_left_behind(&deletion, &path, tree);
                self.deleted.insert(path, whole);
            }
        }
    }

    fn forget_derived_deletion(&mut self, root: &str, path: &RelPath) {
        if self.deleted.get(root, path).is_some_and(|deletion| deletion.meaning() == Meaning::DerivedDeletion) {
            self.deleted.remove(root, path);
        }
    }

    /// A deleted inner skill is to come back into its outer skill, wherever that is by then.
    fn move_derived_deletions_along(&mut self, entry: &Entry) {
        let Some((from, to)) = move_made_by(entry) else { return };
        for (path, deletion) in self.deleted.below(&from.root, &from.path) {
            if deletion.meaning() == Meaning::DerivedDeletion
                && let Some((new_path, moved)) = deletion.moved_with_outer_skill(&from.path, &to.root, &to.path)
            {
                self.deleted.remove(&from.root, &path);
                self.deleted.insert(new_path, moved);
            }
        }
    }
}

/// From where to where `entry` takes a skill that stays in use.
fn move_made_by(entry: &Entry) -> Option<(Place, Place)> {
    if entry.moved_to.is_none() && entry.came_from().is_none() {
        return None;
    }
    match PlaceChange::of(entry) {
        PlaceChange::Moves { from, to } if !to.is_archived() => Some((from, to)),
        PlaceChange::Arrives(to) => {
            let (root, path) = entry.came_from()?.split_once(':')?;
            Some((Place::new(root, &RelPath::new(path).ok()?), to))
        }
        _ => None,
    }
}
