//! Compares the roots with the recorded state, and records what differs.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};

use super::Ledger;
use super::changes::{RootsOnDisk, with_related};
use super::load::LoadedState;
use crate::backend::{Access, Scope, SkipReason, Skipped};
use crate::plan::describe::{baseline, describe};
use crate::plan::disk::RootOnDisk;
use crate::plan::split::split;
use crate::{Digest, Entry, Error, Event, Node, Origin, RelPath, Result, Roots, State, Tree, action};

/// Transfers under way at once, for stores where that helps.
pub(super) const CONCURRENCY: usize = 16;
const READS_OF_A_BUSY_FILE: usize = 3;

/// What to record, and on whose account.
#[derive(Clone, Debug, Default)]
pub struct Record {
    origin: Origin,
    paths: Vec<(String, RelPath)>,
}

impl Record {
    /// Every change in every root.
    pub fn new(origin: Origin) -> Self {
        Self { origin, ..Self::default() }
    }

    /// Only the skills at, above or below this path. It may be called again for more.
    pub fn path(mut self, root: &str, path: RelPath) -> Self {
        self.paths.push((root.into(), path));
        self
    }

    fn covers_root(&self, root: &str) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|(name, _)| name == root)
    }

    fn covers(&self, entry: &Entry) -> bool {
        let touches = |wanted: &RelPath| {
            entry.skill_names().filter_map(|name| entry.skill_path(name)).any(|skill| wanted.is_within(&skill))
                || entry.changes().iter().any(|change| change.path.is_within(wanted))
        };
        self.paths.is_empty()
            || entry.action == action::BASELINE
            || self.paths.iter().any(|(root, path)| *root == entry.root && touches(path))
    }
}

/// What a look at the roots found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Recorded {
    /// One entry for each changed skill, oldest first.
    pub entries: Vec<Entry>,
    /// What could not be recorded, by root. It does not hold up the rest.
    pub failures: Vec<(String, Error)>,
    /// How many rows came from another writer.
    pub imported: usize,
    /// How many of its rows, paths or blobs were unusable, by what was wrong with them.
    pub import_problems: BTreeMap<String, usize>,
}

impl Ledger {
    /// Records every difference between the roots and the recorded state, as one batch.
    pub async fn record(&self, request: &Record) -> Result<Recorded> {
        let (mut loaded, locks) = self.lock_and_load(Access::Capture).await?;
        let recorded = self.record_locked(&mut loaded, request).await?;
        self.unlock_and_sweep(locks, &recorded.entries).await;
        Ok(recorded)
    }

    pub(super) async fn record_locked(&self, loaded: &mut LoadedState, request: &Record) -> Result<Recorded> {
        let mut found = Recorded::default();
        let roots: Vec<_> = self.tree.roots().into_iter().filter(|root| request.covers_root(root)).collect();
        for root in &roots {
            self.import(loaded, root, &mut found).await?;
        }
        let imported = std::mem::take(&mut found.entries);
        let mut disks = RootsOnDisk::new();
        for root in roots {
            match self.scan_root(&loaded.state, &root).await {
                Ok(disk) => _ = disks.insert(root, disk),
                Err(error) => found.failures.push((root, error)),
            }
        }
        found.entries = self.capture(&loaded.state, disks, request).await?;
        self.fill_deletions(&mut found.entries).await?;
        found.entries = [imported, self.append_scanned(loaded, found.entries).await?].concat();
        Ok(found)
    }

    /// What [`record`](Self::record) would append now. Nothing is written.
    pub async fn status(&self) -> Result<Recorded> {
        let state = self.state().await?;
        self.warn_of_unrepaired_loss(&state);
        let mut found = Recorded::default();
        let mut disks = RootsOnDisk::new();
        for root in self.tree.roots() {
            match self.scan_root(&state, &root).await {
                Ok(disk) => _ = disks.insert(root, disk),
                Err(error) => found.failures.push((root, error)),
            }
        }
        found.entries = self.find_changes(&state, &mut disks, &self.unclaimed_origin()).await;
        Ok(found)
    }

    /// The roots as they are now, recorded or not. One that cannot be read is left out, with a warning.
    pub async fn current_roots(&self) -> Result<Roots> {
        let disks = self.scan_all_roots(&self.state().await?).await;
        Ok(disks.into_iter().map(|(root, disk)| (root, disk.tree)).collect())
    }

    /// A request that claims nothing is put down to the likely writer, and keeps its own evidence.
    fn origin_of(&self, request: &Record) -> Origin {
        if request.origin.is_a_claim() {
            return request.origin.clone();
        }
        let mut origin = self.unclaimed_origin();
        origin.evidence.extend(request.origin.evidence.clone());
        origin
    }

    /// Stores the new contents of `disks` and returns their entries. Files may change meanwhile.
    async fn capture(&self, state: &State, mut disks: RootsOnDisk, request: &Record) -> Result<Vec<Entry>> {
        let origin = self.origin_of(request);
        let mut stored = state.redacted();
        let mut attempt = 1;
        loop {
            let changes = self.find_changes(state, &mut disks, &origin).await;
            let entries = with_related(changes, |entry| request.covers(entry));
            let mut is_complete = true;
            for (root, disk) in &mut disks {
                let files = files_to_store(&entries, root, disk);
                let busy = self.store_files(root, files, &mut stored).await?;
                if !busy.is_empty() {
                    is_complete = false;
                    self.look_again(state, root, disk, busy, attempt < READS_OF_A_BUSY_FILE).await?;
                }
            }
            if is_complete {
                return Ok(entries);
            }
            attempt += 1;
        }
    }

    /// Notes in `disk` what the `busy` files hold now, or without `try_again` leaves them to the next scan.
    async fn look_again(
        &self,
        state: &State,
        root: &str,
        disk: &mut RootOnDisk,
        busy: Vec<RelPath>,
        try_again: bool,
    ) -> Result<()> {
        let again = self.tree.scan(root, &Scope::Fresh(busy.clone())).await?;
        for path in busy {
            match again.tree.get(&path) {
                node @ Some(Node::File { .. }) if try_again => disk.tree.set(&path, node.cloned()),
                _ => {
                    let reason =
                        SkipReason::Problem("changed or vanished while it was read; the next scan takes it".into());
                    self.notify(Event::Skipped(root.into(), Skipped { path: path.clone(), reason }));
                    disk.skip(state.tree(root), path);
                }
            }
        }
        Ok(())
    }

    /// Puts the files that are not among `stored` into the blob store, and returns those that no longer have the given digest.
    pub(super) async fn store_files(
        &self,
        root: &str,
        files: Vec<(RelPath, Digest)>,
        stored: &mut BTreeSet<Digest>,
    ) -> Result<Vec<RelPath>> {
        let mut copies: BTreeMap<Digest, Vec<RelPath>> = BTreeMap::new();
        for (path, digest) in files.into_iter().filter(|(_, digest)| !stored.contains(digest)) {
            copies.entry(digest).or_default().push(path);
        }
        let total = copies.len();
        let store = |(digest, paths): (Digest, Vec<RelPath>)| async move {
            for path in &paths {
                let Ok(content) = self.tree.read(root, path).await else { continue };
                match self.blobs.put(&digest, content).await {
                    Ok(()) => return Ok((digest, Vec::new())),
                    Err(Error::WrongDigest(_) | Error::Changed(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok((digest, paths))
        };
        let mut results = futures::stream::iter(copies).map(store).buffer_unordered(CONCURRENCY);
        let (mut busy, mut done) = (Vec::new(), 0);
        while let Some((digest, paths)) = results.try_next().await? {
            stored.extend(paths.is_empty().then_some(digest));
            busy.extend(paths);
            done += 1;
            self.notify(Event::Progress { task: "storing", done, total });
        }
        Ok(busy)
    }

    /// Like [`store_files`](Self::store_files), where a file that changed spoils the operation.
    pub(super) async fn store_or_fail_if_changed(
        &self,
        state: &State,
        root: &str,
        files: Vec<(RelPath, Digest)>,
    ) -> Result<()> {
        match self.store_files(root, files, &mut state.redacted()).await?.first() {
            Some(path) => Err(Error::Changed(path.to_string())),
            None => Ok(()),
        }
    }

    /// No guard keeps a shared store's collector away, so what it took before the append is stored again.
    pub(super) async fn confirm_blobs(&self, state: &State, entries: &[Entry]) -> Result<()> {
        for in_root in entries.chunk_by(|a, b| a.root == b.root) {
            let mut files = new_files(in_root);
            let digests: Vec<_> = files.iter().map(|(_, digest)| *digest).collect();
            let missing = BTreeSet::from_iter(self.blobs.missing(&digests).await?);
            files.retain(|(_, digest)| missing.contains(digest));
            self.store_files(&in_root[0].root, files, &mut state.redacted()).await?;
        }
        self.blobs.flush().await
    }

    /// Splits each entry that is too large for one line of the log.
    pub(super) fn fit_in_lines(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut fitting = Vec::new();
        for mut entry in entries {
            if entry.imported || !entry.is_too_large() {
                fitting.push(entry);
                continue;
            }
            if entry.id.as_str().is_empty() {
                entry.id = self.new_id().as_str().into();
            }
            fitting.extend(split(entry));
        }
        fitting
    }

    /// Appends what a scan found: blobs durable, then entries durable, then the alarm if one is due.
    pub(super) async fn append_scanned(&self, loaded: &mut LoadedState, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
        if entries.is_empty() {
            return Ok(entries);
        }
        self.complete_from_backups(&loaded.state, &mut entries).await?;
        self.blobs.flush().await?;
        let entries = self.append_chained(loaded, self.fit_in_lines(entries), &self.new_id()).await?;
        self.report_tokens(&entries).await;
        if self.blobs.is_shared() {
            self.confirm_blobs(&loaded.state, &entries).await?;
        }
        if let Some(alarm) = loaded.state.mass_deletion(
            &entries.iter().filter(|entry| !entry.imported && !entry.is_continuation()).collect::<Vec<_>>(),
        ) {
            self.notify(Event::MassDeletion(alarm));
        }
        Ok(entries)
    }
}

/// The entries that bring the recorded state of `root` up to `now`.
pub(super) fn describe_unrecorded(state: &State, root: &str, now: &Tree, origin: &Origin) -> Vec<Entry> {
    match state.trees.get(root) {
        Some(recorded) => describe(root, recorded, now, origin),
        None => baseline(root, now, origin),
    }
}

/// The files whose content `entries` bring in.
pub(super) fn new_files<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<(RelPath, Digest)> {
    let items = entries.into_iter().flat_map(|entry| &entry.after).filter_map(|item| item.checked().ok());
    items.filter_map(|(path, node)| Some((path, node.digest()?))).collect()
}

/// The files of `root` that `entries` bring in. Where `disk` could not see, it repeats what is stored already.
pub(super) fn files_to_store(entries: &[Entry], root: &str, disk: &RootOnDisk) -> Vec<(RelPath, Digest)> {
    let mut files = new_files(entries.iter().filter(|entry| entry.root == root));
    files.retain(|(path, _)| !disk.is_unseen(path));
    files
}
