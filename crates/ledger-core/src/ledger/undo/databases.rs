//! An entry lists only the files of a database that changed. This finds the others as they were then.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::request::NumberedEntry;
use super::scanned_roots::ScannedRoots;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::identity::{Place, PlaceChange};
use crate::ledger::lineage::lookup_for;
use crate::plan::leftovers::database_group;
use crate::{Entry, Ledger, Node, RelPath, Result, Tree};

/// Starts from some paths as they are now, and takes back entry after entry to see how each target found them.
#[derive(Default)]
struct BackwardReplay {
    /// The paths as they were before the entries so far.
    nodes: BTreeMap<Place, Option<Node>>,
    /// By the `seq` of each target that has not been reached, the paths that it needs.
    wanted: BTreeMap<u64, Vec<RelPath>>,
    /// By the `seq` of each target that has been reached, what stood at those of its paths that it does not list.
    found: BTreeMap<u64, Tree>,
}

impl BackwardReplay {
    fn want(&mut self, seq: u64, target: &Entry, root_now: &Tree) {
        let paths: Vec<_> = target.changes().iter().flat_map(|change| database_group(&change.path)).collect();
        for path in &paths {
            self.nodes.insert(Place::new(&target.root, path), root_now.get(path).cloned());
        }
        self.wanted.insert(seq, paths);
    }

    fn step_back(&mut self, seq: u64, entry: &Entry) {
        if !entry.imported && entry.meaning() != Meaning::Repair {
            for change in entry.changes() {
                if let Some(node) = self.nodes.get_mut(&Place::new(&entry.root, &change.path)) {
                    *node = change.before;
                }
            }
        }
        let Some(paths) = self.wanted.remove(&seq) else { return };
        let listed: BTreeSet<&[u8]> = entry.items().map(|item| &item.path[..]).collect();
        let mut unchanged = Tree::new();
        for path in paths.iter().filter(|path| !listed.contains(path.as_bytes())) {
            unchanged.set(path, self.nodes.get(&Place::new(&entry.root, path)).cloned().flatten());
        }
        self.found.insert(seq, unchanged);
    }
}

impl Ledger {
    /// By `seq`, the files that could form a database with one that a target changed, as that target found them.
    pub(super) async fn unchanged_database_files(
        &self,
        scanned: &ScannedRoots<'_>,
        targets: &[NumberedEntry],
    ) -> Result<BTreeMap<u64, Tree>> {
        let mut replay = BackwardReplay::default();
        let mut skills = Vec::new();
        let mut has_files_outside_skills = false;
        for NumberedEntry { seq, entry } in targets {
            let Some(seq) = *seq else { continue };
            match PlaceChange::of(entry) {
                PlaceChange::Stays(place) => skills.push(place),
                PlaceChange::NoSkill => has_files_outside_skills = true,
                // Such an entry lists all of its skill.
                PlaceChange::Arrives(_) | PlaceChange::Leaves(_) | PlaceChange::Moves { .. } => continue,
            }
            replay.want(seq, entry, scanned.tree(&entry.root));
        }

        for (seq, entry) in scanned.numbered_unrecorded().rev() {
            replay.step_back(seq, entry);
        }
        if replay.wanted.is_empty() {
            return Ok(replay.found);
        }
        let lookup = if has_files_outside_skills { Lookup::All } else { lookup_for(&skills) };
        let mut entries = self.entries(lookup);
        while !replay.wanted.is_empty()
            && let Some((_, entry)) = entries.try_next().await?
        {
            if let Some(seq) = entry.seq {
                replay.step_back(seq, &entry);
            }
        }
        Ok(replay.found)
    }
}
