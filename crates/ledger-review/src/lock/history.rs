//! Reads in the log how some skills of one root came to differ from their approved versions.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, future, stream};
use ledger_core::{Change, Entry, Filter, Ledger, Node, RelPath, Result, Tree, action, database_of, is_manifest_name};

use super::spared::Spared;

/// The log as far as it is about one root, with the changes that are not recorded yet.
pub(super) struct RootHistory<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) root: &'a str,
    /// Oldest first.
    pub(super) pending: &'a [Entry],
}

/// What has happened to one skill since it last was as approved.
#[derive(Default)]
pub(super) struct SinceApproval {
    /// Those that have changed what its lock covers, newest first.
    pub(super) entries: Vec<Entry>,
    /// What the lock spares, went with a change that is to be taken back, and has not been written since.
    pub(super) deleted_data: Tree,
}

/// Follows one skill back through the log, until it is as approved.
pub(super) struct Trace<'a> {
    path: &'a RelPath,
    approved: &'a Tree,
    /// `None` for a skill that is not wanted at all.
    spared: Option<Spared<'a>>,
    /// The covered paths that were not as approved just before the oldest entry of `history`.
    differing: BTreeSet<RelPath>,
    /// The spared paths that have been written by an entry that the trace has passed.
    written_data: BTreeSet<RelPath>,
    history: SinceApproval,
}

impl<'a> Trace<'a> {
    /// `found` are the files at `path` now.
    pub(super) async fn new(path: &'a RelPath, found: &Tree, approved: &'a Tree, spared: Option<Spared<'a>>) -> Self {
        let mut trace = Self {
            path,
            approved,
            spared,
            differing: BTreeSet::new(),
            written_data: BTreeSet::new(),
            history: SinceApproval::default(),
        };
        for change in trace.covered(approved.diff(found)).await {
            trace.note_state_of(change.path, change.after);
        }
        trace
    }

    fn is_finished(&self) -> bool {
        self.differing.is_empty()
    }

    /// Goes back to before `entry`, whose `changes` are those at this path.
    async fn step_back(&mut self, entry: &Entry, changes: Vec<Change>) {
        let covered = self.covered(changes.clone()).await;
        let covered_paths: BTreeSet<_> = covered.iter().map(|change| &change.path).collect();
        let data: Vec<_> = changes.iter().filter(|change| !covered_paths.contains(&change.path)).collect();
        self.written_data.extend(data.iter().filter(|change| change.after.is_some()).map(|change| change.path.clone()));
        if covered.is_empty() {
            return;
        }
        self.history.entries.push(entry.clone());
        // What has moved away may have been written at its new path since.
        if is_to_be_taken_back(entry) && entry.moved_to.is_none() {
            self.note_deleted_data(&data);
        }
        for change in covered {
            self.note_state_of(change.path, change.before);
        }
    }

    /// A side file is out of date too once its database has been written.
    fn note_deleted_data(&mut self, changes: &[&Change]) {
        for Change { path, before, after } in changes {
            let is_out_of_date = self.written_data.contains(path)
                || database_of(path).is_some_and(|database| self.written_data.contains(&database));
            if after.is_none() && !is_out_of_date {
                self.history.deleted_data.set(path, before.clone());
            }
        }
    }

    async fn covered(&mut self, changes: Vec<Change>) -> Vec<Change> {
        match &mut self.spared {
            Some(spared) => spared.covered(changes).await,
            None => changes,
        }
    }

    fn note_state_of(&mut self, path: RelPath, node: Option<Node>) {
        let approved = self.approved.get(&path);
        let is_an_added_folder = approved.is_none() && node.as_ref().is_some_and(Node::is_dir);
        if is_an_added_folder || Node::matches(node.as_ref(), approved) {
            self.differing.remove(&path);
        } else {
            self.differing.insert(path);
        }
    }
}

impl RootHistory<'_> {
    /// The history of each trace's skill.
    pub(super) async fn follow(&self, mut traces: Vec<Trace<'_>>) -> Result<Vec<SinceApproval>> {
        let open_traces = traces.iter().enumerate().filter(|(_, trace)| !trace.is_finished());
        let mut unfinished: BTreeMap<&RelPath, usize> = open_traces.map(|(index, trace)| (trace.path, index)).collect();
        let pending = stream::iter(self.pending.iter().rev().cloned().map(Ok));
        let mut entries = pending.chain(self.ledger.history(Filter::default()).await?);
        while !unfinished.is_empty()
            && let Some(entry) = entries.try_next().await?
        {
            if !self.has(&entry) {
                continue;
            }
            let mut changes_by_trace = BTreeMap::<usize, Vec<Change>>::new();
            for change in entry.changes() {
                let owner =
                    change.path.ancestors_and_self().chain([RelPath::root()]).find_map(|at| unfinished.get(&at));
                if let Some(&index) = owner {
                    changes_by_trace.entry(index).or_default().push(change);
                }
            }
            for (index, changes) in changes_by_trace {
                traces[index].step_back(&entry, changes).await;
                if traces[index].is_finished() {
                    unfinished.remove(traces[index].path);
                }
            }
        }
        Ok(traces.into_iter().map(|trace| trace.history).collect())
    }

    /// Where each of these moves has ended, by the path that it started from. A skill that has left the root since is
    /// left out, since another may have its last place by now.
    pub(super) async fn ends_of(&self, moves: &[&Entry]) -> Result<BTreeMap<RelPath, RelPath>> {
        let mut later: Vec<Entry> = Vec::new();
        if let Some(oldest) = moves.iter().filter_map(|entry| entry.seq).min() {
            let is_later = |entry: &Entry| future::ready(Ok(entry.seq.is_none_or(|seq| seq > oldest)));
            later = self.ledger.history(Filter::default()).await?.try_take_while(is_later).try_collect().await?;
        }
        let mut departures_by_place = BTreeMap::<RelPath, Vec<&Entry>>::new();
        for entry in later.iter().rev().chain(self.pending).filter(|entry| self.has(entry)) {
            if let Some(place) = place_left_by(entry) {
                departures_by_place.entry(place).or_default().push(entry);
            }
        }
        // One that is not recorded yet comes after all that are.
        let order = |entry: &Entry| entry.seq.unwrap_or(u64::MAX);
        let end_of = |first: &Entry| {
            let mut last = first;
            loop {
                let place = last.skill_path(last.moved_to.as_deref()?)?;
                match departures_by_place.get(&place).into_iter().flatten().find(|next| order(next) > order(last)) {
                    Some(next) => last = next,
                    None => return Some((place_left_by(first)?, place)),
                }
            }
        };
        Ok(moves.iter().filter_map(|first| end_of(first)).collect())
    }

    fn has(&self, entry: &Entry) -> bool {
        entry.root == self.root && !entry.imported
    }
}

/// What git did is not fought, and an earlier take-back is nobody's change.
pub(super) fn is_to_be_taken_back(entry: &Entry) -> bool {
    !entry.is_by_git() && entry.action != action::TAKE_BACK
}

/// The path of the entry's skill, if the entry moves or deletes that.
pub(super) fn place_left_by(entry: &Entry) -> Option<RelPath> {
    let place = entry.skill_path(&entry.skill)?;
    let marks_the_skill = |path: &RelPath| *path == place || (path.parent() == place && is_manifest_name(path.name()));
    let has_left = entry.changes().iter().any(|change| change.after.is_none() && marks_the_skill(&change.path));
    if has_left { Some(place) } else { None }
}
