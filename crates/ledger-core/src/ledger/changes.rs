//! Scans the roots, and turns how they differ from the recorded state into entries.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use super::Ledger;
use super::git::{GitsWork, mark_edits_of_gits_files};
use crate::backend::{Scan, Scope, SkipReason, Skipped};
use crate::difference::Difference;
use crate::identity::{ManifestAt, Matcher, Moves, Place, PlaceChange, Wording};
use crate::plan::describe::describe_all;
use crate::plan::disk::RootOnDisk;
use crate::{Change, Content, Digest, Entry, Event, Origin, RelPath, Result, State};

/// Roots by name, as they were found.
pub(super) type RootsOnDisk = BTreeMap<String, RootOnDisk>;

impl Ledger {
    /// Scans a whole root, and reports each path that it could not read.
    pub(super) async fn scan_root(&self, state: &State, root: &str) -> Result<RootOnDisk> {
        let git_position = self.tree.git_position(root);
        let scan = self.tree.scan(root, &Scope::Quick).await?;
        Ok(self.root_on_disk(state, root, scan, git_position))
    }

    pub(super) fn root_on_disk(
        &self,
        state: &State,
        root: &str,
        scan: Scan,
        git_position: Option<Vec<u8>>,
    ) -> RootOnDisk {
        debug!(root, paths = scan.tree.len(), skipped = scan.skipped.len(), "scanned a root");
        self.report_skipped(root, &scan.skipped);
        let mut disk = RootOnDisk::new(state.tree(root), scan);
        disk.git_position = git_position;
        disk
    }

    pub(super) fn report_skipped(&self, root: &str, skipped: &[Skipped]) {
        for skipped in skipped.iter().filter(|skipped| skipped.reason != SkipReason::Ignored) {
            self.notify(Event::Skipped(root.into(), skipped.clone()));
        }
    }

    /// Scans every root. One that cannot be read is left out, with a warning.
    pub(super) async fn scan_readable_roots(&self, state: &State) -> RootsOnDisk {
        let mut disks = RootsOnDisk::new();
        for root in self.tree.roots() {
            match self.scan_root(state, &root).await {
                Ok(disk) => {
                    disks.insert(root, disk);
                }
                Err(error) => self.notify(Event::Warning(format!("root {root} is left out: {error}"))),
            }
        }
        disks
    }

    /// The entries that bring the recorded state up to `disks`. Where a skill came or went, the other
    /// roots are added to `disks`, since it may have moved between two of them. Unless `origin` is a claim, each
    /// entry is put down to its likely writer.
    pub(super) async fn find_changes(&self, state: &State, disks: &mut RootsOnDisk, origin: &Origin) -> Vec<Entry> {
        let mut others = self.tree.roots();
        others.retain(|root| !disks.contains_key(root) && state.trees.contains_key(root));
        if !others.is_empty()
            && self.differences(state, &BTreeMap::new(), disks).iter().any(Difference::has_comings_or_goings)
        {
            for root in others {
                // A root that nobody asked about has its faults reported when somebody does.
                let git_position = self.tree.git_position(&root);
                if let Ok(scan) = self.tree.scan(&root, &Scope::Quick).await {
                    let mut disk = RootOnDisk::new(state.tree(&root), scan);
                    disk.git_position = git_position;
                    disks.insert(root, disk);
                }
            }
        }
        let gits_work = self.gits_work(state, disks).await;
        let mut entries = self.entries_by_git(state, &gits_work, origin).await;
        entries.extend(self.describe_with_moves(self.differences(state, &gits_work, disks), origin).await);
        mark_edits_of_gits_files(&mut entries, &gits_work);
        self.mark_entries_of_vanished_roots(&mut entries).await;
        for (root, disk) in disks.iter().filter(|(root, _)| !state.trees.contains_key(*root)) {
            entries.extend(self.baseline(root, &disk.tree, origin));
        }
        if origin.is_a_claim() { entries } else { self.attributed(entries) }
    }

    /// How `disks` differ from the recorded state, once git's work is added to that.
    fn differences<'a>(
        &self,
        state: &'a State,
        gits_work: &'a BTreeMap<String, GitsWork>,
        disks: &'a RootsOnDisk,
    ) -> Vec<Difference<'a>> {
        let mut differences = Vec::new();
        for (root, disk) in disks.iter().filter(|(root, _)| state.has_root(root)) {
            let before = gits_work.get(root).map_or(state.tree(root), |work| &work.tree);
            differences.push(self.difference(root, before, &disk.tree));
        }
        differences
    }

    pub(super) async fn describe_with_moves(&self, differences: Vec<Difference<'_>>, origin: &Origin) -> Vec<Entry> {
        let moves = self.match_skills(Matcher::new(&differences, Moves::default())).await;
        describe_all(differences, &moves, origin)
    }

    async fn mark_entries_of_vanished_roots(&self, entries: &mut [Entry]) {
        for in_root in entries.chunk_by_mut(|a, b| a.root == b.root) {
            if self.tree.has_vanished(&in_root[0].root).await {
                in_root.iter_mut().for_each(Entry::set_vanished);
            }
        }
    }

    /// The roots that have not vanished.
    pub(super) async fn present_roots(&self) -> Vec<String> {
        let mut present = Vec::new();
        for root in self.tree.roots() {
            if !self.tree.has_vanished(&root).await {
                present.push(root);
            }
        }
        present
    }

    /// The folders that `changes` would remove, but that have to stay.
    pub(super) async fn mount_points_removed(
        &self,
        root: &str,
        changes: impl Iterator<Item = &Change>,
    ) -> Result<Vec<RelPath>> {
        let removed = changes.filter(|change| change.removes_a_folder());
        let folders: Vec<_> = removed.map(|change| change.path.clone()).collect();
        if folders.is_empty() { Ok(folders) } else { self.tree.mount_points(root, &folders).await }
    }

    /// Gives `matcher` the texts that it wants, as far as they can be had.
    pub(super) async fn match_skills(&self, matcher: Matcher) -> Moves {
        let mut texts = BTreeMap::new();
        for ManifestAt { digest, root, path } in matcher.wanted_texts() {
            if !texts.contains_key(&digest)
                && let Some(wording) = self.wording(&digest, Some((&root, &path))).await
            {
                texts.insert(digest, wording);
            }
        }
        matcher.finish(&texts)
    }

    /// The wording of a `SKILL.md`, if it can be read as text. The file `on_disk` may still hold it.
    pub(super) async fn wording(&self, digest: &Digest, on_disk: Option<(&str, &RelPath)>) -> Option<Wording> {
        match self.content(digest, "", on_disk).await {
            Ok(Content::Text(text)) => Some(Wording::of(&text)),
            _ => None,
        }
    }
}

/// The entries for which `is_wanted` holds, and those that cannot be recorded apart from them: the other
/// half of a move, and whatever leaves or takes the same place.
pub(super) fn with_related(entries: Vec<Entry>, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let mut chosen: BTreeSet<usize> = (0..entries.len()).filter(|&index| is_wanted(&entries[index])).collect();
    if chosen.len() == entries.len() {
        return entries;
    }
    let roots_with_gits_work: BTreeSet<&String> =
        entries.iter().filter(|entry| entry.is_by_git()).map(|entry| &entry.root).collect();
    let names_of = |entry: &Entry| {
        let mut names: Vec<String> = PlaceChange::of(entry).places().into_iter().map(Place::name).collect();
        // The other entries of a root start from git's work in it.
        if roots_with_gits_work.contains(&entry.root) {
            names.push(entry.root.clone());
        }
        names.extend(entry.left_for().map(String::from));
        names.extend(entry.came_from().map(String::from));
        names
    };
    let mut entries_at = BTreeMap::<String, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate() {
        for name in names_of(entry) {
            entries_at.entry(name).or_default().push(index);
        }
    }
    let mut to_visit = Vec::from_iter(chosen.iter().copied());
    while let Some(index) = to_visit.pop() {
        for name in names_of(&entries[index]) {
            for related in entries_at.remove(&name).unwrap_or_default() {
                if chosen.insert(related) {
                    to_visit.push(related);
                }
            }
        }
    }
    entries.into_iter().enumerate().filter(|(index, _)| chosen.contains(index)).map(|(_, entry)| entry).collect()
}
