//! Recognises deletions that deserve an alarm, and the run that `restore --all` takes back.

use std::collections::BTreeSet;

use crate::action::Meaning;
use crate::skill::{is_archived, is_manifest_of, last_segment};
use crate::{Entry, EntryId, Item, Node, Skill, State, Timestamp, action};

const MANY_SKILLS: usize = MassDeletion::MANY_SKILLS;
const ALARM_FOR: std::time::Duration = std::time::Duration::from_secs(60 * 86_400);

/// On an entry: its root went together with what it was part of, such as its project.
const VANISHED: &str = "vanished";

impl Entry {
    pub(crate) fn is_of_a_vanished_root(&self) -> bool {
        self.extra.contains_key(VANISHED)
    }

    pub(crate) fn set_vanished(&mut self) {
        self.extra.insert(VANISHED.into(), true.into());
    }
}

/// Five or more skills, or all of a root, deleted in one batch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MassDeletion {
    /// The batch to roll back.
    pub batch: String,
    /// When it was recorded.
    pub ts: String,
    /// The root and path of each skill.
    pub skills: Vec<(String, String)>,
    /// Roots that have no skill left.
    pub emptied_roots: Vec<String>,
    /// The entries that recorded it.
    pub entries: Vec<EntryId>,
}

impl MassDeletion {
    /// The fewest deletions that are worth an alarm.
    #[doc(hidden)]
    pub const MANY_SKILLS: usize = 5;
}

impl State {
    /// The mass deletions of the 60 days before `now` whose skills are still gone, newest first. An
    /// older one that nobody undid was probably meant.
    pub fn mass_deletions(&self, now: Timestamp) -> Vec<MassDeletion> {
        let mut deletions: Vec<_> = self
            .deletions()
            .filter(|entry| entry.loses_a_skill() && entry.time() >= Some(now.minus(ALARM_FOR)))
            .collect();
        deletions.sort_by_key(|entry| std::cmp::Reverse(entry.seq));
        deletions.chunk_by(|a, b| a.batch == b.batch).filter_map(|batch| self.mass_deletion(batch)).collect()
    }

    /// The alarm for a `batch` of entries that have just been folded in.
    pub(crate) fn alarm_for(&self, batch: &[&Entry]) -> Option<MassDeletion> {
        let mut deletions = batch.to_vec();
        for entry in batch {
            deletions
                .extend(entry.other_skills_removed().iter().filter_map(|path| self.deleted.get(&entry.root, path)));
        }
        self.mass_deletion(&deletions)
    }

    fn mass_deletion(&self, batch: &[&Entry]) -> Option<MassDeletion> {
        let mut deletions: Vec<&Entry> = batch.iter().copied().filter(|entry| entry.loses_a_skill()).collect();
        let roots: BTreeSet<_> = deletions.iter().map(|entry| entry.root.clone()).collect();
        drop_links_that_went_with_their_skills(&mut deletions);
        if deletions.len() >= MANY_SKILLS {
            self.drop_inner_skills_that_moved_out(&mut deletions);
        }
        let mut skills: Vec<_> = deletions.iter().map(|entry| (entry.root.clone(), entry.skill.clone())).collect();
        skills.sort();
        let emptied_roots: Vec<_> = roots.into_iter().filter(|root| !self.tree(root).has_live_skill()).collect();
        if skills.len() < MANY_SKILLS && emptied_roots.is_empty() {
            return None;
        }
        let first = batch.first()?;
        let ids: BTreeSet<_> = deletions.iter().map(|entry| entry.id.clone()).collect();
        let entries = ids.into_iter().collect();
        Some(MassDeletion { batch: first.batch.clone(), ts: first.ts.clone(), skills, emptied_roots, entries })
    }

    /// An inner skill that leaves its outer one is recorded as an edit and a creation, though nothing is lost.
    fn drop_inner_skills_that_moved_out(&self, deletions: &mut Vec<&Entry>) {
        if deletions.iter().all(|entry| entry.meaning() != Meaning::DerivedDeletion) {
            return;
        }
        let mut live = BTreeSet::new();
        for (root, tree) in self.trees() {
            for skill in Skill::nameable_in(root, tree).into_iter().filter(|skill| !is_archived(&skill.path)) {
                live.insert((skill.path.name().to_vec(), tree.manifest_digest(&skill.path)));
            }
        }
        let has_moved_out = |deletion: &Entry| {
            let Some(skill) = deletion.skill_path(&deletion.skill) else { return false };
            let manifest = deletion.before.iter().find(|item| is_manifest_of(&item.path, &skill));
            live.contains(&(skill.name().to_vec(), manifest.and_then(Item::digest)))
        };
        deletions.retain(|entry| entry.meaning() != Meaning::DerivedDeletion || !has_moved_out(entry));
    }
}

/// Finds the latest unbroken run of batches that only delete, reading entries newest first.
#[derive(Default)]
pub(crate) struct DeletionRun {
    run: Vec<Entry>,
    /// The entries so far of the batch that is being read.
    batch: Vec<Entry>,
    has_ended: bool,
}

impl DeletionRun {
    /// Whether older entries no longer matter.
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(crate) fn read(&mut self, entry: Entry) {
        // A block in the middle of a run is neither part of it nor its end, and nor is a locked skill's return.
        let is_passed_over = entry.imported
            || entry.action == action::TAKE_BACK
            || entry.is_of_a_vanished_root()
            || matches!(entry.meaning(), Meaning::Hold | Meaning::Repair);
        if !is_passed_over && entry.has_items() && !entry.only_removes_clutter() {
            if self.batch.first().is_some_and(|first| first.batch != entry.batch) {
                self.close_batch();
            }
            self.batch.push(entry);
        }
    }

    fn close_batch(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        // Those skills were deleted when they went into the trash, and that is what brings them back to their places.
        let deletions = || batch.iter().filter(|entry| entry.meaning() == Meaning::Deletion);
        if deletions().next().is_some() && deletions().all(Entry::empties_the_trash) {
            batch.retain(|entry| !entry.only_deletes());
        }
        // The newest deletion counts even if its scan also saw edits. Passing over it would bring
        // back older skills than those that were just lost.
        let is_newest_deletion = self.run.is_empty() && batch.iter().any(deletes_a_skill);
        // Undoing a wipe must not also bring back what a curator had retired before it.
        let has_archiving = |entries: &[Entry]| entries.iter().any(|entry| entry.action == action::ARCHIVE);
        let continues_the_run =
            batch.iter().all(Entry::only_deletes) && (has_archiving(&self.run) || !has_archiving(&batch));
        if !self.has_ended && (is_newest_deletion || continues_the_run) {
            self.run.extend(batch.into_iter().filter_map(Entry::narrowed_to_deletions));
        } else {
            self.has_ended = !self.run.is_empty();
        }
    }

    pub(crate) fn finish(mut self) -> Vec<Entry> {
        self.close_batch();
        self.run
    }
}

/// A skill counts once, however many links to it go too. The state knows no root's folder, so a link is told
/// by the last name in its text.
fn drop_links_that_went_with_their_skills(deletions: &mut Vec<&Entry>) {
    let name_of =
        |entry: &Entry| if entry.skill == "." { entry.root.clone() } else { last_segment(&entry.skill).into() };
    let mut counted: BTreeSet<String> =
        deletions.iter().filter(|entry| link_text(entry).is_none()).map(|entry| name_of(entry)).collect();
    let mut kept = Vec::new();
    for deletion in deletions.iter().copied() {
        let is_first_of_its_skill = match link_text(deletion) {
            Some(text) => counted.insert(last_segment(String::from_utf8_lossy(text).trim_end_matches('/')).into()),
            None => true,
        };
        if is_first_of_its_skill {
            kept.push(deletion);
        }
    }
    *deletions = kept;
}

/// Where the deleted skill led, if it was a link.
fn link_text(deletion: &Entry) -> Option<&[u8]> {
    match &deletion.before.iter().find(|item| item.path == deletion.skill.as_bytes())?.node {
        Some(Node::Link { target }) => Some(target),
        _ => None,
    }
}

fn deletes_a_skill(entry: &Entry) -> bool {
    match entry.meaning() {
        Meaning::Deletion => true,
        Meaning::Edit => !entry.other_skills_removed().is_empty(),
        _ => false,
    }
}
