//! Finds the support files that left a skill just before it was deleted.
//!
//! A skill that is taken apart file by file is recorded as several edits and then a deletion. Undoing the deletion
//! alone would bring back little more than its `SKILL.md`. So the deletion lists those files too, marked as *filled*.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::leftovers::{database_of, is_leftover};
use crate::action::Meaning;
use crate::{Entry, Item, Node, RelPath, Timestamp};

/// A file counts if it left this shortly before the deletion, or in the same session.
const WINDOW: Duration = Duration::from_secs(3600);
/// On a deletion: each of its filled items belongs to the skill, even if it is named like a leftover.
const FILL_CHECKED: &str = "fill_checked";

impl Entry {
    /// The filled items that are to come back. Release 0.1.0 and other writers listed leftovers too.
    pub(crate) fn fillable(&self) -> Vec<(RelPath, Node)> {
        let filled = self.before.iter().filter(|item| item.filled).filter_map(|item| item.checked().ok());
        let filled: Vec<_> = filled.map(|(path, node)| (path, node.clone())).collect();
        if filled.is_empty() || self.extra.contains_key(FILL_CHECKED) {
            filled
        } else {
            worth_filling(filled, &self.before)
        }
    }

    pub(crate) fn clear_fill_checked(&mut self) {
        self.extra.shift_remove(FILL_CHECKED);
    }

    /// Adds `files`, which are known to belong to the deleted skill, as filled items.
    pub(crate) fn fill_with(&mut self, files: Vec<(RelPath, Node)>) {
        if files.iter().any(|(_, node)| !node.is_dir()) {
            let earlier = self.fillable();
            self.before.retain(|item| !item.filled);
            self.before.extend(earlier.into_iter().map(|(path, node)| Item::filled(&path, node)));
            self.extra.insert(FILL_CHECKED.into(), true.into());
        }
        self.before.extend(files.into_iter().map(|(path, node)| Item::filled(&path, node)));
    }
}

/// Reads one skill's history, newest first, on behalf of its deletion.
pub(crate) struct FillSearch {
    skill: RelPath,
    session: Option<String>,
    since: Timestamp,
    /// Paths within the skill that a newer entry has named. Only the latest change to one says how it left.
    seen: BTreeSet<RelPath>,
    /// The other paths within the skill that were lost, newest first.
    found: Vec<(RelPath, Node)>,
    /// Side files that left by the same entry as their database, and so hold its newest rows.
    side_files: Vec<(RelPath, Node)>,
}

impl FillSearch {
    pub(crate) fn new(deletion: &Entry, skill: &RelPath, now: Timestamp) -> Self {
        // A file that the archived copy has is not missing.
        let archived = deletion.moved_to.as_ref().and_then(|name| deletion.skill_path(name));
        let paths = deletion.items().filter_map(|item| RelPath::new(&item.path).ok());
        let listed = paths.filter_map(|path| path.relative_to(skill).or_else(|| path.relative_to(archived.as_ref()?)));
        Self {
            skill: skill.clone(),
            session: deletion.session().map(String::from),
            since: now.minus(WINDOW),
            seen: listed.collect(),
            found: Vec::new(),
            side_files: Vec::new(),
        }
    }

    /// Whether entries of any age may matter.
    pub(crate) fn follows_a_session(&self) -> bool {
        self.session.is_some()
    }

    /// Whether `entry` can matter only through its session.
    pub(crate) fn is_too_old(&self, entry: &Entry) -> bool {
        entry.time().is_none_or(|time| time < self.since)
    }

    /// Takes the next older entry of the skill, which then lay in `folder`.
    pub(crate) fn read(&mut self, entry: &Entry, folder: &RelPath) {
        let is_recent = !self.is_too_old(entry);
        let is_same_session = self.session.is_some() && self.session.as_deref() == entry.session();
        let is_loss = matches!(entry.meaning(), Meaning::Edit | Meaning::Move)
            && (is_recent || is_same_session)
            && !entry.is_by_git();
        let changes = entry.changes();
        let arrivals = changes.iter().filter(|change| change.before.is_none());
        let renamed: BTreeSet<_> = arrivals.filter_map(|change| change.new_digest()).collect();
        let mut lost = BTreeMap::new();
        for change in changes {
            let Some(path) = change.path.relative_to(folder) else { continue };
            let is_latest_change = self.seen.insert(path.clone());
            if let (Some(node), None) = (change.before, change.after)
                && is_latest_change
                && is_loss
                && node.digest().is_none_or(|digest| !renamed.contains(&digest))
            {
                lost.insert(path, node);
            }
        }
        for (path, node) in &lost {
            let has_its_database = database_of(path).and_then(|database| lost.get(&database)?.digest()).is_some();
            let list = if has_its_database { &mut self.side_files } else { &mut self.found };
            list.push((path.clone(), node.clone()));
        }
    }

    /// Adds what was found to the deletion's `before`.
    pub(crate) fn finish(self, deletion: &mut Entry) {
        if self.found.is_empty() {
            return;
        }
        let found = self.found.into_iter().map(|(path, node)| (self.skill.append(&path), node));
        let mut fillable = worth_filling(found.collect(), &deletion.before);
        let files = fillable.iter().filter(|(_, node)| !node.is_dir());
        let needed_folders: BTreeSet<_> = files.flat_map(|(path, _)| path.ancestors()).collect();
        fillable.retain(|(path, node)| !node.is_dir() || needed_folders.contains(path));
        let filled: BTreeSet<_> = fillable.iter().map(|(path, _)| path.clone()).collect();
        deletion.before.extend(fillable.into_iter().map(|(path, node)| Item::filled(&path, node)));
        let mut side_files: Vec<_> =
            self.side_files.into_iter().map(|(path, node)| (self.skill.append(&path), node)).collect();
        side_files.retain(|(path, _)| database_of(path).is_some_and(|database| filled.contains(&database)));
        deletion.fill_with(side_files);
        deletion.before.sort_by(|a, b| a.path.cmp(&b.path));
    }
}

/// Those of `found` that may join the skill that `listed` has, in path order: no side file, no temporary
/// file, no name that only differs by case from another, and no folder that held only such files.
fn worth_filling(found: Vec<(RelPath, Node)>, listed: &[Item]) -> Vec<(RelPath, Node)> {
    let listed: Vec<_> = listed.iter().filter(|item| !item.filled).filter_map(|item| item.checked().ok()).collect();
    let known: BTreeSet<_> = listed.iter().map(|(path, _)| path).chain(found.iter().map(|(path, _)| path)).collect();
    // By its lower case, how each path that is to be there is spelt.
    let mut spellings = BTreeMap::new();
    for (path, _) in &listed {
        spellings.insert(path.to_lossy().to_lowercase(), path.clone());
    }
    let mut wanted = BTreeSet::new();
    let mut unwanted_folders = BTreeSet::new();
    for (path, _) in found.iter().filter(|(_, node)| !node.is_dir()) {
        let with_folders = || path.ancestors_and_self();
        let clashes = |own: RelPath| spellings.get(&own.to_lossy().to_lowercase()).is_some_and(|other| *other != own);
        if is_leftover(path, |other| known.contains(other)) || with_folders().any(clashes) {
            unwanted_folders.extend(path.ancestors());
            continue;
        }
        for own in with_folders() {
            spellings.insert(own.to_lossy().to_lowercase(), own.clone());
            wanted.insert(own);
        }
    }
    let mut fillable = found.clone();
    fillable.retain(|(path, node)| wanted.contains(path) || (node.is_dir() && !unwanted_folders.contains(path)));
    fillable.sort_by(|a, b| a.0.cmp(&b.0));
    fillable
}
