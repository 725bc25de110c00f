//! An entry lists only the parts of a database that changed. This finds the others as they were then.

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

/// Some paths as they were at one moment, while history is read backwards.
struct Watched(BTreeMap<Place, Option<Node>>);

impl Watched {
    fn step_back(&mut self, entry: &Entry) {
        for change in entry.changes() {
            if let Some(node) = self.0.get_mut(&Place::new(&entry.root, &change.path)) {
                *node = change.before;
            }
        }
    }

    fn at(&self, root: &str, paths: &[RelPath]) -> Tree {
        let node = |path: &RelPath| self.0.get(&Place::new(root, path)).cloned().flatten();
        paths.iter().filter_map(|path| Some((path.clone(), node(path)?))).collect()
    }
}

impl Ledger {
    /// By `seq`, the files that could form a database with one that a target changed, as that target found them.
    pub(super) async fn database_parts_beside(
        &self,
        scanned: &ScannedRoots<'_>,
        targets: &[NumberedEntry],
    ) -> Result<BTreeMap<u64, Tree>> {
        let mut wanted = BTreeMap::<u64, Vec<RelPath>>::new();
        let mut watched = Watched(BTreeMap::new());
        let mut skills = Vec::new();
        let mut has_files_outside = false;
        for NumberedEntry { seq, entry } in targets {
            let Some(seq) = seq else { continue };
            // An entry that moves or deletes a skill lists all of it.
            match PlaceChange::of(entry) {
                PlaceChange::Stays(place) => skills.push(place),
                PlaceChange::NoSkill => has_files_outside = true,
                _ => continue,
            }
            let parts: Vec<_> = entry.changes().iter().flat_map(|change| database_group(&change.path)).collect();
            for path in &parts {
                watched.0.insert(Place::new(&entry.root, path), scanned.tree(&entry.root).get(path).cloned());
            }
            wanted.insert(*seq, parts);
        }

        let mut found = BTreeMap::new();
        let mut read = |seq: u64, entry: &Entry, wanted: &mut BTreeMap<u64, Vec<RelPath>>| {
            if !entry.imported && entry.meaning() != Meaning::Repair {
                watched.step_back(entry);
            }
            if let Some(mut parts) = wanted.remove(&seq) {
                let listed: BTreeSet<&[u8]> = entry.items().map(|item| &item.path[..]).collect();
                parts.retain(|path| !listed.contains(path.as_bytes()));
                found.insert(seq, watched.at(&entry.root, &parts));
            }
        };
        for (seq, entry) in scanned.numbered_unrecorded().rev() {
            read(seq, entry, &mut wanted);
        }
        if !wanted.is_empty() {
            let mut entries = self.entries(if has_files_outside { Lookup::All } else { lookup_for(&skills) });
            while !wanted.is_empty()
                && let Some((_, entry)) = entries.try_next().await?
            {
                if let Some(seq) = entry.seq {
                    read(seq, &entry, &mut wanted);
                }
            }
        }
        Ok(found)
    }
}
