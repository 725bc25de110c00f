//! Compares the roots with the recorded state, and records what differs.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use tracing::debug;

use super::Ledger;
use super::changes::{RootsOnDisk, with_related};
use super::git::GitPositions;
use super::load::LoadedState;
use super::unchanged::Comparison;
use crate::backend::{Access, Scope, SkipReason, Skipped};
use crate::plan::describe::describe_difference;
use crate::plan::disk::RootOnDisk;
use crate::{Digest, Entry, Error, Event, Origin, RelPath, Result, Roots, State, Tree, action};

/// Transfers under way at once, for stores where that helps.
pub(super) const CONCURRENCY: usize = 16;
/// A file that changes while it is read is read this often, and then left to the next scan.
const READS_OF_A_BUSY_FILE: usize = 3;

/// What to record, and on whose account.
#[derive(Clone, Debug, Default)]
pub struct Record {
    origin: Origin,
    paths: Vec<(String, RelPath)>,
    /// Whether the state has to end up exactly like the disk, even where only clutter has gone.
    is_exact: bool,
    /// Roots without a history that are known to have held nothing until just now.
    once_empty: Vec<String>,
    /// Whether a person asks for the roots with this scan.
    is_adopting: bool,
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

    /// If `root` has no history yet, takes it to have been empty. What it holds is then recorded as created, and
    /// can be undone.
    #[doc(hidden)]
    pub fn once_empty(mut self, root: &str) -> Self {
        self.once_empty.push(root.into());
        self
    }

    /// Approves what the roots hold, where the log has them as unadopted and the work tree no longer does.
    #[doc(hidden)]
    pub fn adopting(self) -> Self {
        Self { is_adopting: true, ..self }
    }

    /// For a scan that an edit of the files follows.
    pub(super) fn exact(self) -> Self {
        Self { is_exact: true, ..self }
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

/// What a scan of the roots found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Recorded {
    /// One entry for each changed skill, oldest first.
    pub entries: Vec<Entry>,
    /// What could not be recorded, by root. It does not hold up the rest.
    pub failures: Vec<(String, Error)>,
    /// The paths that exist and could not be read, by root.
    pub skipped: Vec<(String, Skipped)>,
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

        let mut empty_baselines = Vec::new();
        for root in request.once_empty.iter().filter(|root| !loaded.state.trees.contains_key(*root)) {
            empty_baselines.extend(self.baseline(root, &Tree::new(), &Origin::default()));
        }
        found.entries.extend(self.append_scanned(loaded, empty_baselines).await?);

        let mut disks = RootsOnDisk::new();
        let mut scanned = Vec::new();
        for root in roots {
            let problems = match self.compare_root(&loaded.state, &root).await {
                Ok(Comparison::AsRecorded { git_position, problems }) => {
                    self.save_git_position(&root, git_position);
                    problems
                }
                Ok(Comparison::Differs(disk)) => {
                    let problems = disk.problems.clone();
                    disks.insert(root.clone(), disk);
                    problems
                }
                Err(error) => {
                    found.failures.push((root, error));
                    continue;
                }
            };
            found.skipped.extend(problems.into_iter().map(|skipped| (root.clone(), skipped)));
            scanned.push(root);
        }
        scanned.sort();
        if disks.is_empty() {
            self.save_cache_while_idle(loaded).await;
        }
        let (mut entries, git_positions) = self.capture(&loaded.state, disks, request).await?;
        self.fill_deletions(&mut entries).await?;
        found.entries.extend(self.append_scanned(loaded, entries).await?);
        self.save_git_positions(git_positions);
        for root in scanned {
            // A scan may have read the config before an adoption, and must not approve anything by itself.
            // A partial root has no skills to approve, and its `upload` may be edited by hand.
            if !request.is_adopting && !self.tree.rules(&root).is_partial {
                continue;
            }
            let renewed = self.baseline_on_new_terms(&loaded.state, &root, &request.origin);
            found.entries.extend(self.append_scanned(loaded, renewed).await?);
            let renamed = self.baseline_of_new_names(&loaded.state, &root, &request.origin);
            found.entries.extend(self.append_scanned(loaded, renamed).await?);
        }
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
                Ok(disk) => {
                    disks.insert(root, disk);
                }
                Err(error) => found.failures.push((root, error)),
            }
        }
        for (root, disk) in &disks {
            found.skipped.extend(disk.problems.iter().map(|skipped| (root.clone(), skipped.clone())));
        }
        found.entries = self.find_changes(&state, &mut disks, &Origin::default()).await;
        found.entries.retain(|entry| self.is_worth_recording(entry));
        Ok(found)
    }

    /// The roots as they are now, recorded or not. One that cannot be read is left out, with a warning.
    pub async fn current_roots(&self) -> Result<Roots> {
        let disks = self.scan_readable_roots(&self.state().await?).await;
        Ok(disks.into_iter().map(|(root, disk)| (root, disk.tree)).collect())
    }

    /// That recorded clutter has gone is left to the next entry of its skill.
    fn is_worth_recording(&self, entry: &Entry) -> bool {
        !(entry.only_removes_clutter() && self.tree.rules(&entry.root).ignores_clutter)
    }

    /// The entries that bring the recorded state of `root` up to `now`, each put down to its likely writer.
    pub(super) fn describe_unrecorded(&self, state: &State, root: &str, now: &Tree) -> Vec<Entry> {
        let nobody = Origin::default();
        self.attributed(match state.trees.get(root) {
            Some(recorded) => describe_difference(self.difference(root, recorded, now), &nobody),
            None => self.baseline(root, now, &nobody),
        })
    }

    fn can_wait(&self, entry: &Entry) -> bool {
        self.attribution.as_ref().is_some_and(|attribution| attribution.can_wait(entry))
    }

    /// Stores the new contents of `disks` and returns their entries. Files may change meanwhile.
    async fn capture(
        &self,
        state: &State,
        mut disks: RootsOnDisk,
        request: &Record,
    ) -> Result<(Vec<Entry>, GitPositions)> {
        // Redacted content is never stored again, so it counts as stored.
        let mut stored = state.redacted();
        let mut attempt = 1;
        loop {
            let mut changes = self.find_changes(state, &mut disks, &request.origin).await;
            changes.retain(|entry| request.is_exact || self.is_worth_recording(entry));
            let found: Vec<Entry> = changes.iter().filter(|entry| entry.holds_gits_work()).cloned().collect();
            let can_wait = |entry: &Entry| !entry.is_by_git() && self.can_wait(entry);
            let mut entries = with_related(changes, |entry| request.covers(entry) && !can_wait(entry));
            // No other entry builds on an edit, so one can wait although git's work or its other part is recorded.
            entries.retain(|entry| entry.action != action::EDIT || !can_wait(entry));
            let mut is_complete = true;
            for (root, disk) in &mut disks {
                let files = files_to_store(&entries, root, disk);
                let busy = self.store_files(root, files, &mut stored).await?;
                if !busy.is_empty() {
                    is_complete = false;
                    debug!(root, files = busy.len(), attempt, "files changed while they were stored");
                    self.rescan_busy_files(state, root, disk, busy, attempt).await?;
                }
            }
            if is_complete {
                let git_positions = GitPositions::reached(&disks, &found, &entries);
                return Ok((entries, git_positions));
            }
            attempt += 1;
        }
    }

    /// Notes in `disk` what the `busy` files hold now. After the last `attempt` it leaves them to the next scan.
    async fn rescan_busy_files(
        &self,
        state: &State,
        root: &str,
        disk: &mut RootOnDisk,
        busy: Vec<RelPath>,
        attempt: usize,
    ) -> Result<()> {
        let rescan = self.tree.scan(root, &Scope::Fresh(busy.clone())).await?;
        for path in busy {
            let is_still_a_file = rescan.tree.digest_at(&path).is_some();
            if is_still_a_file && attempt < READS_OF_A_BUSY_FILE {
                disk.tree.set(&path, rescan.tree.get(&path).cloned());
            } else {
                let reason =
                    SkipReason::Problem("changed or vanished while it was read; the next scan takes it".into());
                self.notify(Event::Skipped(root.into(), Skipped { path: path.clone(), reason }));
                disk.skip(state.tree(root), path);
            }
        }
        Ok(())
    }

    /// Puts into the blob store the files whose digest is not in `stored`, and adds it there. Returns the busy files:
    /// those that no longer have their digest.
    pub(super) async fn store_files(
        &self,
        root: &str,
        files: Vec<(RelPath, Digest)>,
        stored: &mut BTreeSet<Digest>,
    ) -> Result<Vec<RelPath>> {
        let mut paths_by_content: BTreeMap<Digest, Vec<RelPath>> = BTreeMap::new();
        for (path, digest) in files.into_iter().filter(|(_, digest)| !stored.contains(digest)) {
            paths_by_content.entry(digest).or_default().push(path);
        }
        let total = paths_by_content.len();
        let store = |(digest, paths): (Digest, Vec<RelPath>)| async move {
            let is_stored = self.store_from_any(root, &paths, &digest).await?;
            Ok::<_, Error>((digest, paths, is_stored))
        };
        let mut results = futures::stream::iter(paths_by_content).map(store).buffer_unordered(CONCURRENCY);
        let mut busy = Vec::new();
        let mut done = 0;
        while let Some((digest, paths, is_stored)) = results.try_next().await? {
            if is_stored {
                stored.insert(digest);
            } else {
                busy.extend(paths);
            }
            done += 1;
            self.notify(Event::Progress { task: "storing", done, total });
        }
        Ok(busy)
    }

    /// Stores the content `digest` from the first of `paths` that still holds it. Returns whether one did.
    async fn store_from_any(&self, root: &str, paths: &[RelPath], digest: &Digest) -> Result<bool> {
        for path in paths {
            let Ok(content) = self.tree.read(root, path).await else { continue };
            match self.blobs.put(digest, content).await {
                Ok(()) => return Ok(true),
                Err(Error::WrongDigest(_) | Error::Changed(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    /// Like [`store_files`](Self::store_files), where a file that changed spoils the operation.
    pub(super) async fn store_or_fail_if_changed(
        &self,
        state: &State,
        root: &str,
        files: Vec<(RelPath, Digest)>,
    ) -> Result<()> {
        let mut never_to_store = state.redacted();
        match self.store_files(root, files, &mut never_to_store).await?.first() {
            Some(path) => Err(Error::Changed(path.to_string())),
            None => Ok(()),
        }
    }

    /// No guard keeps a shared store's collector away, so what it took before the append is stored again.
    async fn store_again_if_collected(&self, state: &State, entries: &[Entry]) -> Result<()> {
        for in_root in entries.chunk_by(|a, b| a.root == b.root) {
            let mut files = new_files(in_root);
            let digests: Vec<_> = files.iter().map(|(_, digest)| *digest).collect();
            let missing = BTreeSet::from_iter(self.blobs.missing(&digests).await?);
            files.retain(|(_, digest)| missing.contains(digest));
            self.store_files(&in_root[0].root, files, &mut state.redacted()).await?;
        }
        self.blobs.flush().await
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
            self.store_again_if_collected(&loaded.state, &entries).await?;
        }
        let own_changes: Vec<_> = entries.iter().filter(|entry| !entry.imported && !entry.is_continuation()).collect();
        if let Some(alarm) = loaded.state.alarm_for(&own_changes) {
            self.notify(Event::MassDeletion(alarm));
        }
        Ok(entries)
    }
}

/// The files whose content `entries` bring in.
pub(super) fn new_files<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<(RelPath, Digest)> {
    let items = entries.into_iter().flat_map(|entry| &entry.after).filter_map(|item| item.checked().ok());
    items.filter_map(|(path, node)| Some((path, node.digest()?))).collect()
}

/// The files of `root` that `entries` bring in, without those that the scan could not read. The store has those.
pub(super) fn files_to_store(entries: &[Entry], root: &str, disk: &RootOnDisk) -> Vec<(RelPath, Digest)> {
    let mut files = new_files(entries.iter().filter(|entry| entry.root == root));
    files.retain(|(path, _)| !disk.is_unseen(path));
    files
}
