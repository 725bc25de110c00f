//! The roots as an undo knows them. It looks at no more than it has to, and hashes afresh what it touches.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::Scope;
use crate::identity::Place;
use crate::ledger::changes::RootsOnDisk;
use crate::plan::disk::RootOnDisk;
use crate::{Entry, Ledger, Node, Omission, OmissionReason, RelPath, Result, State, Tree};

pub(super) struct ScannedRoots<'a> {
    ledger: &'a Ledger,
    pub(super) state: &'a State,
    /// Roots that were scanned whole.
    whole: RootsOnDisk,
    /// Roots that are as recorded wherever they were hashed, and are taken to be so elsewhere.
    assumed: RootsOnDisk,
    hashed: BTreeMap<String, Hashed>,
    /// The entries that would record the scanned roots as they are. Each has its id already.
    pub(super) unrecorded: Vec<Entry>,
    /// The roots that cannot be opened, once all have been tried.
    unreadable: Option<Vec<Omission>>,
}

/// The part of a root that was read without the stat cache, and the files there.
#[derive(Default)]
struct Hashed {
    scope: BTreeSet<RelPath>,
    files: Tree,
}

impl<'a> ScannedRoots<'a> {
    pub(super) fn new(ledger: &'a Ledger, state: &'a State) -> Self {
        Self {
            ledger,
            state,
            whole: RootsOnDisk::new(),
            assumed: RootsOnDisk::new(),
            hashed: BTreeMap::new(),
            unrecorded: Vec::new(),
            unreadable: None,
        }
    }

    /// `None` for a root that has not been looked at.
    pub(super) fn disk(&self, root: &str) -> Option<&RootOnDisk> {
        self.whole.get(root).or(self.assumed.get(root))
    }

    pub(super) fn tree(&self, root: &str) -> &Tree {
        self.disk(root).map_or(self.state.tree(root), |disk| &disk.tree)
    }

    /// Whether there is a skill at `place`, be it within another.
    pub(super) fn has_skill(&self, place: &Place) -> bool {
        self.tree(&place.root).could_be_skill(&place.path)
    }

    /// The entries of the drift, each with the `seq` that it would get.
    pub(super) fn numbered_unrecorded(&self) -> impl DoubleEndedIterator<Item = (u64, &Entry)> {
        let first = self.state.seq().saturating_add(1);
        self.unrecorded.iter().enumerate().map(move |(index, entry)| (first.saturating_add(index as u64), entry))
    }

    /// Scans every root, once, and returns those that cannot be opened.
    pub(super) async fn scan_all_roots(&mut self) -> Result<Vec<Omission>> {
        if let Some(unreadable) = &self.unreadable {
            return Ok(unreadable.clone());
        }
        let mut unreadable = Vec::new();
        for root in self.ledger.tree.roots() {
            match self.ledger.scan_root(self.state, &root).await {
                Ok(disk) => _ = self.whole.insert(root, disk),
                Err(error) => {
                    let reason = OmissionReason::RootUnreadable(error.to_string());
                    unreadable.push(Omission::new(reason, &root, &RelPath::root()));
                }
            }
        }
        self.find_drift().await?;
        self.unreadable = Some(unreadable.clone());
        Ok(unreadable)
    }

    /// Hashes afresh what `scopes` cover. Returns whether all was as the scanned had it. If not, the scanned has
    /// learned better, and whatever was worked out from it is out of date.
    pub(super) async fn confirm(&mut self, scopes: BTreeMap<String, Vec<RelPath>>) -> Result<bool> {
        let mut is_confirmed = true;
        for (root, wanted) in scopes {
            if !self.confirm_root(&root, wanted).await? {
                is_confirmed = false;
                self.scan_whole(&root).await?;
            }
        }
        if !is_confirmed {
            self.find_drift().await?;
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
        let part = RootOnDisk::new(believed, self.ledger.tree.scan(root, &Scope::Fresh(scope.clone())).await?);
        let is_known = self.state.trees.contains_key(root) || self.whole.contains_key(root);
        let agrees = is_known && believed.restrict(&scope).diff(&part.tree).is_empty();

        let hashed = self.hashed.entry(root.into()).or_default();
        hashed.scope.extend(scope);
        for (path, node) in part.tree.iter().filter(|(_, node)| node.digest().is_some()) {
            hashed.files.set(path, Some(node.clone()));
        }
        if agrees && !self.whole.contains_key(root) {
            let recorded = || RootOnDisk::assumed(self.state.tree(root).clone());
            self.assumed.entry(root.into()).or_insert_with(recorded).add_unseen(part);
        }
        Ok(agrees)
    }

    /// A quick scan may miss a write through a memory map, so what was hashed afresh overrules it.
    async fn scan_whole(&mut self, root: &str) -> Result<()> {
        let mut disk = self.ledger.scan_root(self.state, root).await?;
        for (path, node) in self.hashed.get(root).into_iter().flat_map(|hashed| hashed.files.iter()) {
            if disk.tree.get(path).and_then(Node::digest).is_some() && !disk.is_unseen(path) {
                disk.tree.set(path, Some(node.clone()));
            }
        }
        self.whole.insert(root.into(), disk);
        Ok(())
    }

    async fn find_drift(&mut self) -> Result<()> {
        self.unrecorded = self.ledger.find_changes(self.state, &mut self.whole, &self.ledger.unclaimed_origin()).await;
        self.ledger.fill_deletions(&mut self.unrecorded).await?;
        for entry in &mut self.unrecorded {
            entry.id = self.ledger.new_id().as_str().into();
        }
        Ok(())
    }
}

fn is_covered(path: &RelPath, scope: &BTreeSet<RelPath>) -> bool {
    scope.contains(path) || scope.contains(&RelPath::root()) || path.ancestors().any(|folder| scope.contains(&folder))
}

/// The fewest of `paths` that cover them all.
pub(super) fn outermost(paths: Vec<RelPath>) -> Vec<RelPath> {
    let all = BTreeSet::from_iter(paths);
    all.iter().filter(|path| path.is_root() || !is_covered(&path.parent(), &all)).cloned().collect()
}
