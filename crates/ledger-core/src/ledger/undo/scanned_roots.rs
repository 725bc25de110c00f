//! The roots as an undo knows them.
//!
//! Scanning every root would make each undo slow. So a root is taken to be as recorded, and only the paths that the
//! undo touches are hashed. If one of those has changed, the whole root is scanned to find all that is unrecorded.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use super::request::NumberedEntry;
use crate::backend::Scope;
use crate::identity::Place;
use crate::ledger::changes::RootsOnDisk;
use crate::ledger::git::GitPositions;
use crate::plan::disk::RootOnDisk;
use crate::{Entry, Ledger, Omission, Origin, RelPath, Result, State, Tree};

pub(super) struct ScannedRoots<'a> {
    ledger: &'a Ledger,
    pub(super) state: &'a State,
    /// Roots that were scanned whole.
    fully_scanned: RootsOnDisk,
    /// Roots that are as recorded wherever they were hashed, and are taken to be so elsewhere.
    assumed_as_recorded: RootsOnDisk,
    /// By root, what need not be hashed again.
    hashed: BTreeMap<String, FreshlyHashed>,
    /// The entries that would record the scanned roots as they are. Each has its id already.
    pub(super) unrecorded: Vec<Entry>,
    /// The roots that cannot be opened, once all have been tried.
    unreadable: Option<Vec<Omission>>,
}

/// The part of a root that was read without the stat cache, and the files there.
#[derive(Default)]
struct FreshlyHashed {
    scope: BTreeSet<RelPath>,
    files: Tree,
}

impl<'a> ScannedRoots<'a> {
    pub(super) fn new(ledger: &'a Ledger, state: &'a State) -> Self {
        Self {
            ledger,
            state,
            fully_scanned: RootsOnDisk::new(),
            assumed_as_recorded: RootsOnDisk::new(),
            hashed: BTreeMap::new(),
            unrecorded: Vec::new(),
            unreadable: None,
        }
    }

    /// `None` for a root that has not been scanned at all.
    pub(super) fn disk(&self, root: &str) -> Option<&RootOnDisk> {
        self.fully_scanned.get(root).or(self.assumed_as_recorded.get(root))
    }

    /// What `root` holds: as it was scanned, or else as it was recorded.
    pub(super) fn tree(&self, root: &str) -> &Tree {
        self.disk(root).map_or(self.state.tree(root), |disk| &disk.tree)
    }

    /// Whether there is a skill at `place`, even one within another skill.
    pub(super) fn has_skill(&self, place: &Place) -> bool {
        self.tree(&place.root).could_be_skill(&place.path)
    }

    /// The state as it will be once the unrecorded entries are recorded.
    pub(super) fn state_with_unrecorded(&self) -> State {
        let mut state = self.state.clone();
        for entry in &self.unrecorded {
            state.apply(entry);
        }
        state
    }

    /// The unrecorded entries, each with the `seq` that it would get.
    pub(super) fn numbered_unrecorded(&self) -> impl DoubleEndedIterator<Item = (u64, &Entry)> {
        let first = self.state.seq().saturating_add(1);
        self.unrecorded.iter().enumerate().map(move |(index, entry)| (first.saturating_add(index as u64), entry))
    }

    /// Each of `entries` with its `seq`, or if it is unrecorded, with the one that it would get.
    pub(super) fn numbered(&self, entries: Vec<Entry>) -> Vec<NumberedEntry> {
        let unrecorded: BTreeMap<_, _> = self.numbered_unrecorded().map(|(seq, entry)| (&entry.id, seq)).collect();
        let number = |entry: Entry| NumberedEntry { seq: unrecorded.get(&entry.id).copied().or(entry.seq), entry };
        entries.into_iter().map(number).collect()
    }

    /// The unrecorded entries by that `seq`, as a lineage takes them.
    pub(super) fn unrecorded_by_seq(&self) -> BTreeMap<u64, Entry> {
        self.numbered_unrecorded().map(|(seq, entry)| (seq, entry.clone())).collect()
    }

    /// How far git's work is recorded once these of the unrecorded entries are.
    pub(super) fn git_positions_after(&self, recorded: &[Entry]) -> GitPositions {
        GitPositions::reached(&self.fully_scanned, &self.unrecorded, recorded)
    }

    /// Scans every root, once, and returns those that cannot be opened.
    pub(super) async fn scan_all_roots(&mut self) -> Result<Vec<Omission>> {
        if let Some(unreadable) = &self.unreadable {
            return Ok(unreadable.clone());
        }
        let mut unreadable = Vec::new();
        for root in self.ledger.tree.roots() {
            match self.ledger.scan_root(self.state, &root).await {
                Ok(disk) => {
                    self.fully_scanned.insert(root, disk);
                }
                Err(error) => unreadable.push(Omission::unreadable_root(&root, &error)),
            }
        }
        self.find_unrecorded().await?;
        self.unreadable = Some(unreadable.clone());
        Ok(unreadable)
    }

    /// Hashes afresh the paths that `scopes` give for each root. Returns whether all were as believed. If one was
    /// not, its root has been scanned again, and whatever was worked out from the earlier belief is out of date.
    pub(super) async fn confirm(&mut self, scopes: BTreeMap<String, Vec<RelPath>>) -> Result<bool> {
        let mut is_confirmed = true;
        for (root, wanted) in scopes {
            if !self.confirm_root(&root, wanted).await? {
                debug!(root, "a path of the undo has changed, so its whole root is scanned");
                is_confirmed = false;
                self.scan_fully(&root).await?;
            }
        }
        if !is_confirmed {
            self.find_unrecorded().await?;
        }
        Ok(is_confirmed)
    }

    async fn confirm_root(&mut self, root: &str, mut wanted: Vec<RelPath>) -> Result<bool> {
        if let Some(hashed) = self.hashed.get(root) {
            wanted.retain(|path| !is_covered(path, &hashed.scope));
            if wanted.is_empty() {
                return Ok(true);
            }
        }
        let scope = outermost(wanted);
        let believed = self.tree(root);
        let scan = self.ledger.tree.scan(root, &Scope::Fresh(scope.clone())).await?;
        let fresh = RootOnDisk::new(believed, scan);
        // Nothing can be assumed of a root that was neither recorded nor scanned.
        let is_known = self.state.trees.contains_key(root) || self.fully_scanned.contains_key(root);
        let agrees = is_known && believed.restrict(&scope).diff(&fresh.tree).is_empty();

        let hashed = self.hashed.entry(root.into()).or_default();
        hashed.scope.extend(scope);
        for (path, node) in fresh.tree.iter().filter(|(_, node)| node.digest().is_some()) {
            hashed.files.set(path, Some(node.clone()));
        }
        if agrees && !self.fully_scanned.contains_key(root) {
            let as_recorded = || RootOnDisk::assumed(self.state.tree(root).clone());
            let disk = self.assumed_as_recorded.entry(root.into()).or_insert_with(as_recorded);
            disk.add_unseen(fresh);
        }
        Ok(agrees)
    }

    /// A quick scan may miss a write through a memory map, so what was hashed afresh overrules it.
    async fn scan_fully(&mut self, root: &str) -> Result<()> {
        let mut disk = self.ledger.scan_root(self.state, root).await?;
        if let Some(hashed) = self.hashed.get(root) {
            for (path, node) in hashed.files.iter() {
                if disk.tree.digest_at(path).is_some() && !disk.is_unseen(path) {
                    disk.tree.set(path, Some(node.clone()));
                }
            }
        }
        self.fully_scanned.insert(root.into(), disk);
        Ok(())
    }

    async fn find_unrecorded(&mut self) -> Result<()> {
        self.unrecorded = self.ledger.find_changes(self.state, &mut self.fully_scanned, &Origin::default()).await;
        self.ledger.fill_deletions(&mut self.unrecorded).await?;
        for entry in &mut self.unrecorded {
            entry.id = self.ledger.new_id().as_str().into();
        }
        Ok(())
    }
}

/// Whether `path` is one of `scope`, or lies below one.
fn is_covered(path: &RelPath, scope: &BTreeSet<RelPath>) -> bool {
    scope.contains(path) || scope.contains(&RelPath::root()) || path.ancestors().any(|folder| scope.contains(&folder))
}

/// The fewest of `paths` that cover them all.
pub(super) fn outermost(paths: Vec<RelPath>) -> Vec<RelPath> {
    let all = BTreeSet::from_iter(paths);
    all.iter().filter(|path| path.is_root() || !is_covered(&path.parent(), &all)).cloned().collect()
}
