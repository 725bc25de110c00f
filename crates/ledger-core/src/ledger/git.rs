//! Sets apart the changes that git made, so that they get entries of their own.
//!
//! The work tree says which changes those are. It needs to know where the reflog stood at the last scan, which the
//! cache keeps. If that is lost, git's next changes are recorded like any others.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Ledger;
use super::changes::RootsOnDisk;
use crate::attribution::{AFTER_GIT, GIT};
use crate::backend::GitChanges;
use crate::plan::adopt::{put_with_folders, remove_emptied_folders};
use crate::plan::disk::RootOnDisk;
use crate::{Change, Digest, Entry, Origin, RelPath, State, Tree};

/// What git did to one root.
pub(super) struct GitsWork {
    /// The recorded tree with git's changes, and no others.
    pub(super) tree: Tree,
    evidence: Value,
    /// The files that git changed, and that were changed again before the scan.
    changed_again: BTreeSet<RelPath>,
}

/// Where the reflogs stood just before a scan, by root.
pub(super) struct GitPositions(BTreeMap<String, Vec<u8>>);

impl GitPositions {
    /// The positions of `disks`, without the roots in which some of git's work was `found` and not `recorded`.
    pub(super) fn reached(disks: &RootsOnDisk, found: &[Entry], recorded: &[Entry]) -> Self {
        let count = |entries: &[Entry], root: &str| {
            entries.iter().filter(|entry| entry.holds_gits_work() && entry.root == root).count()
        };
        let is_whole = |root: &str| count(found, root) == count(recorded, root);
        let position = |(root, disk): (&String, &RootOnDisk)| Some((root.clone(), disk.git_position.clone()?));
        Self(disks.iter().filter(|(root, _)| is_whole(root)).filter_map(position).collect())
    }
}

impl Ledger {
    /// For each of `disks` in which git has changed something.
    pub(super) async fn gits_work(&self, state: &State, disks: &RootsOnDisk) -> BTreeMap<String, GitsWork> {
        let mut by_root = BTreeMap::new();
        for (root, disk) in disks.iter().filter(|(root, _)| state.has_root(root)) {
            let Some(since) = self.cache.as_ref().and_then(|cache| cache.get(&cache_key(root))) else { continue };
            if self.tree.git_position(root).is_none_or(|now| now == since) {
                continue;
            }
            let recorded = state.tree(root);
            let mut changes = recorded.diff(&disk.tree);
            if changes.is_empty() {
                continue;
            }
            let Some(by_git) = self.tree.changes_by_git(root, &since, &changes).await else { continue };
            let GitChanges { paths, changed_again, evidence } = by_git;
            changes.retain(|change| paths.contains(&change.path));
            let tree = with_changes(recorded, &changes, &disk.tree);
            by_root.insert(root.clone(), GitsWork { tree, evidence, changed_again });
        }
        by_root
    }

    /// The entries that lead from the recorded state to `work`.
    pub(super) async fn entries_by_git(
        &self,
        state: &State,
        work: &BTreeMap<String, GitsWork>,
        origin: &Origin,
    ) -> Vec<Entry> {
        let differences = work.iter().map(|(root, work)| self.difference(root, state.tree(root), &work.tree)).collect();
        let mut entries = self.describe_with_moves(differences, origin).await;
        for entry in &mut entries {
            if let Some(work) = work.get(&entry.root) {
                entry.evidence.insert(GIT.into(), work.evidence.clone());
            }
        }
        entries
    }

    /// Notes that git's work is recorded up to `positions`.
    pub(super) fn save_git_positions(&self, positions: GitPositions) {
        for (root, position) in positions.0 {
            self.save_git_position(&root, Some(position));
        }
    }

    pub(super) fn save_git_position(&self, root: &str, position: Option<Vec<u8>>) {
        if let (Some(cache), Some(position)) = (&self.cache, position)
            && cache.get(&cache_key(root)).as_ref() != Some(&position)
        {
            cache.put(&cache_key(root), &position);
        }
    }
}

/// No scan saw such a file as git left it, so its entry leads back to another commit's content.
pub(super) fn mark_edits_of_gits_files(entries: &mut [Entry], work: &BTreeMap<String, GitsWork>) {
    for entry in entries.iter_mut().filter(|entry| !entry.is_by_git()) {
        if let Some(work) = work.get(&entry.root)
            && entry.changes().iter().any(|change| work.changed_again.contains(&change.path))
        {
            entry.evidence.insert(AFTER_GIT.into(), work.evidence["operation"].clone());
        }
    }
}

fn cache_key(root: &str) -> String {
    format!("git-{}", Digest::of(root).short())
}

/// `recorded` with `changes`, and with the folders that come and go by them.
fn with_changes(recorded: &Tree, changes: &[Change], disk: &Tree) -> Tree {
    let mut tree = recorded.clone();
    // Removals come first, since a file may take the place of a folder, or the reverse.
    for change in changes.iter().filter(|change| change.before.as_ref().is_some_and(|node| !node.is_dir())) {
        tree.set(&change.path, None);
    }
    for change in changes {
        let Some(node) = change.after.clone().filter(|node| !node.is_dir()) else { continue };
        if change.before.as_ref().is_some_and(|before| before.is_dir()) {
            tree.remove_within(&change.path);
        }
        if change.path.ancestors().all(|folder| tree.get(&folder).is_none_or(|above| above.is_dir())) {
            put_with_folders(&mut tree, &change.path, node, disk);
        }
    }
    remove_emptied_folders(&mut tree, changes, disk);
    tree
}
