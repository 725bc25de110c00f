//! Finds files that a change added and that have since turned up where history cannot follow them.
//!
//! A file may be moved within its skill, or its skill may be copied and then deleted. The undo finds nothing
//! at the old path, and must not take that for success.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use crate::backend::{Lookup, Scope};
use crate::identity::{Place, PlaceChange};
use crate::skill::is_manifest_of;
use crate::{Digest, Entry, EntryId, Ledger, Omission, OmissionReason, RelPath, Result, State, Step};

/// A new file, and the entry that added it.
struct AddedFile {
    path: RelPath,
    added_by: EntryId,
    seq: u64,
}

/// What the log says of the time since the files were added.
#[derive(Default)]
struct LaterHistory {
    /// The copies that were written in it.
    written: BTreeSet<Place>,
    /// The ids of the entries that were taken back, and still are.
    undone: BTreeSet<String>,
}

impl Ledger {
    /// Names the copies that the undo will leave behind: files that a target added, and that a later change put
    /// somewhere else. `paths` are those that the user chose, if any.
    pub(super) async fn added_files_found_elsewhere(
        &self,
        state: &State,
        targets: &[Entry],
        steps: &[Step],
        paths: &[RelPath],
    ) -> Result<Vec<Omission>> {
        let mut added = added_contents(targets, paths);
        // The undo has found a file if it takes away that content, or a later version under that name.
        let taken_away: Vec<_> =
            steps.iter().map(|step| &step.change).filter(|change| change.before.is_some()).collect();
        let contents: BTreeSet<_> = taken_away.iter().filter_map(|change| change.old_digest()).collect();
        let names: BTreeSet<_> = taken_away.iter().map(|change| change.path.name()).collect();
        added.retain(|digest, file| !contents.contains(digest) && !names.contains(file.path.name()));
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let copies = self.find_copies(&added).await;
        let later = self.read_later_history(&copies, &added).await?;
        let mut omissions = Vec::new();
        for (place, digest) in &copies {
            let is_recorded = state.tree(&place.root).digest_at(&place.path) == Some(*digest);
            let came_later = !is_recorded || later.written.contains(place);
            if came_later && !later.undone.contains(added[digest].added_by.as_str()) {
                omissions.push(Omission::at(place, OmissionReason::Stray));
            }
        }
        Ok(omissions)
    }

    /// Every file in any root that has one of the `added` contents.
    async fn find_copies(&self, added: &BTreeMap<Digest, AddedFile>) -> BTreeMap<Place, Digest> {
        let mut copies = BTreeMap::new();
        for root in self.tree.roots() {
            let Ok(scan) = self.tree.scan(&root, &Scope::Quick).await else { continue };
            for (path, digest) in scan.tree.files().filter(|(_, digest)| added.contains_key(digest)) {
                copies.insert(Place::new(&root, path), digest);
            }
        }
        copies
    }

    async fn read_later_history(
        &self,
        copies: &BTreeMap<Place, Digest>,
        added: &BTreeMap<Digest, AddedFile>,
    ) -> Result<LaterHistory> {
        let mut later = LaterHistory::default();
        let Some(oldest) = copies.values().map(|digest| added[digest].seq).min() else { return Ok(later) };
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            let Some(seq) = entry.seq else { continue };
            if seq <= oldest {
                break;
            }
            if !later.undone.contains(entry.id.as_str()) {
                later.undone.extend(entry.rollback_targets().map(String::from));
            }
            for change in entry.changes() {
                let place = Place::new(&entry.root, &change.path);
                let written = change.new_digest();
                if copies.get(&place).is_some_and(|digest| written == Some(*digest) && seq > added[digest].seq) {
                    later.written.insert(place);
                }
            }
        }
        Ok(later)
    }
}

/// The new files of `targets`, by their contents.
fn added_contents(targets: &[Entry], paths: &[RelPath]) -> BTreeMap<Digest, AddedFile> {
    // What a batch removes in one place and writes in another has only moved.
    let mut moved = BTreeSet::new();
    for entry in targets {
        moved.extend(entry.before.iter().filter_map(|item| Some((&entry.batch, item.digest()?))));
    }
    let empty = Digest::of("");
    let mut added = BTreeMap::new();
    for entry in targets {
        let Some(seq) = entry.seq else { continue };
        let place_change = PlaceChange::of(entry);
        for change in entry.changes().into_iter().filter(|change| change.before.is_none()) {
            let Some(digest) = change.new_digest() else { continue };
            let path = change.path.as_bytes();
            // Unrelated skills share support files, such as a licence. Only its `SKILL.md` stands for a new skill.
            let is_distinctive = match &place_change {
                PlaceChange::Arrives(skill) => is_manifest_of(path, &skill.path),
                _ => digest != empty,
            };
            let is_chosen = paths.is_empty() || paths.iter().any(|given| path.ends_with(given.as_bytes()));
            if is_distinctive && is_chosen && !moved.contains(&(&entry.batch, digest)) {
                added.insert(digest, AddedFile { path: change.path.clone(), added_by: entry.id.clone(), seq });
            }
        }
    }
    added
}
