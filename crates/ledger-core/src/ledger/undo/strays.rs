//! Finds files that a change added and that have since turned up where history cannot follow them.
//!
//! A file may be moved within its skill, or its skill may be copied and then deleted. The undo finds nothing
//! at the old path, and must not take that for success.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use crate::backend::{Lookup, Scope};
use crate::identity::{Passage, Place};
use crate::skill::manifest_of;
use crate::{Digest, Entry, Ledger, Node, Omission, OmissionReason, RelPath, Result, State, Step};

impl Ledger {
    /// The files that have a content which one of `targets` added, which `steps` do not take away, and which a
    /// later change has put there. `paths` are those that the user chose, if any.
    pub(super) async fn strays(
        &self,
        state: &State,
        targets: &[Entry],
        steps: &[Step],
        paths: &[RelPath],
    ) -> Result<Vec<Omission>> {
        let mut added = added_contents(targets, paths);
        for digest in steps.iter().filter_map(|step| step.change.before.as_ref()?.digest()) {
            added.remove(&digest);
        }
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let mut strays = BTreeSet::new();
        let mut recorded = BTreeMap::new();
        for root in self.tree.roots() {
            let Ok(scan) = self.tree.scan(&root, &Scope::Quick).await else { continue };
            for (path, node) in scan.tree.iter() {
                let Some(digest) = node.digest().filter(|digest| added.contains_key(digest)) else { continue };
                if state.tree(&root).get(path).and_then(Node::digest) == Some(digest) {
                    recorded.insert(Place::new(&root, path), digest);
                } else {
                    strays.insert(Place::new(&root, path));
                }
            }
        }
        strays.extend(self.written_later(&recorded, &added).await?);
        Ok(strays.iter().map(|place| Omission::at(place, OmissionReason::Stray)).collect())
    }

    /// Those of `copies` that came to their place after their content was `added`.
    async fn written_later(
        &self,
        copies: &BTreeMap<Place, Digest>,
        added: &BTreeMap<Digest, u64>,
    ) -> Result<Vec<Place>> {
        let mut found = Vec::new();
        let Some(oldest) = copies.values().map(|digest| added[digest]).min() else { return Ok(found) };
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            let Some(seq) = entry.seq else { continue };
            if seq <= oldest {
                break;
            }
            for change in entry.changes() {
                let place = Place::new(&entry.root, &change.path);
                let written = change.after.as_ref().and_then(Node::digest);
                if copies.get(&place).is_some_and(|digest| written == Some(*digest) && seq > added[digest]) {
                    found.push(place);
                }
            }
        }
        Ok(found)
    }
}

/// The contents of the new files of `targets`, each with the `seq` of the entry that added it.
fn added_contents(targets: &[Entry], paths: &[RelPath]) -> BTreeMap<Digest, u64> {
    // What a batch removes in one place and writes in another has only moved.
    let mut moved = BTreeSet::new();
    for entry in targets {
        moved.extend(entry.before.iter().filter_map(|item| Some((&entry.batch, item.node.as_ref()?.digest()?))));
    }
    let empty = Digest::of("");
    let mut added = BTreeMap::new();
    for entry in targets {
        let Some(seq) = entry.seq else { continue };
        let passage = Passage::of(entry);
        for change in entry.changes().into_iter().filter(|change| change.before.is_none()) {
            let Some(digest) = change.after.as_ref().and_then(Node::digest) else { continue };
            let path = change.path.as_bytes();
            // Unrelated skills share support files, such as a licence. Only its `SKILL.md` stands for a new skill.
            let is_telling = match &passage {
                Passage::Arrives(skill) => path == manifest_of(&skill.path),
                _ => digest != empty,
            };
            let is_chosen = paths.is_empty() || paths.iter().any(|given| path.ends_with(given.as_bytes()));
            if is_telling && is_chosen && !moved.contains(&(&entry.batch, digest)) {
                added.insert(digest, seq);
            }
        }
    }
    added
}
