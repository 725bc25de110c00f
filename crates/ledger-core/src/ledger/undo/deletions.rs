//! Finds the deletions that a restore takes back.

use std::collections::BTreeSet;

use futures::TryStreamExt;

use super::request::NumberedEntry;
use super::scanned_roots::ScannedRoots;
use super::targets::trimmed_deletions;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::identity::{Lineage, Place, PlaceChange};
use crate::plan::deletions::DeletionRun;
use crate::plan::follow::relocated;
use crate::plan::restore::archiving_as_it_is_now;
use crate::skill::name_before_archiving;
use crate::{Change, Entry, Error, Event, Ledger, Origin, RelPath, Result, Skill, State, action};

impl Ledger {
    /// The entries by which the skill called `name` went, recorded or not, and the links that went with it.
    pub(super) async fn deletions_named(
        &self,
        scanned: &mut ScannedRoots<'_>,
        name: &str,
    ) -> Result<Vec<NumberedEntry>> {
        for unreadable in scanned.scan_all_roots().await? {
            self.notify(Event::Warning(format!("root {} is left out: {}", unreadable.root, unreadable.reason)));
        }
        let state = scanned.state_with_unrecorded();
        let skills = self.tracked_skills(&state);

        let name = &self.deleted_behind_a_live_link(name, &skills, &state).unwrap_or(name.into());
        let skill = match deleted_skill(name, &skills, &state) {
            Ok(skill) => skill,
            Err(not_found @ Error::NotFound { .. }) => {
                // The skill may have been renamed before it was deleted, or deleted before tracking began.
                let last_name = self.last_place_of(name).await?.map(|place| place.name());
                let is_deleted = |name: &String| skills.iter().any(|skill| skill.deleted && skill.full_name() == *name);
                let Some(last_name) = last_name.filter(is_deleted) else {
                    let row = self.imported_deletion(name).await?;
                    return row.map(|row| vec![row.into()]).ok_or(not_found);
                };
                deleted_skill(&last_name, &skills, &state)?
            }
            Err(error) => return Err(error),
        };
        let Some(deletion) = state.deletion(&skill) else { return Ok(vec![assumed_archiving(&skill, &state).into()]) };
        if deletion.empties_the_trash() && !name.contains('/') {
            return Ok(vec![as_if_deleted_outside_the_trash(deletion, &skill).into()]);
        }

        let mut deletions = vec![numbered(deletion, scanned)];
        let real = skill.followed(&skills);
        for other in skills.iter().filter(|other| **other != skill && other.followed(&skills) == real) {
            let Some(its_deletion) = state.deletion(other) else { continue };
            let is_same_session = its_deletion.session().is_some() && its_deletion.session() == deletion.session();
            // A link is of no use without its skill. One that went at another time was probably meant to go.
            if other == real || its_deletion.batch == deletion.batch || is_same_session {
                deletions.push(numbered(its_deletion, scanned));
            }
        }
        deletions.sort_by_key(|deletion| std::cmp::Reverse(deletion.seq));
        Ok(deletions)
    }

    /// If `name` is that of a live link, or of a skill whose `SKILL.md` is one: the deleted thing that it leads to.
    fn deleted_behind_a_live_link(&self, name: &str, skills: &[Skill], state: &State) -> Option<String> {
        let live: Vec<_> = skills.iter().filter(|skill| !skill.deleted).cloned().collect();
        let named = Skill::resolve(name, &live).ok()?;
        let (root, path) = named.leads_to.clone().or_else(|| self.linked_manifest(&named, state.tree(&named.root)))?;
        skills.iter().find(|skill| skill.deleted && skill.is_at(&root, &path)).map(Skill::full_name)
    }

    /// How a skill was deleted before tracking began, if another writer's history says.
    async fn imported_deletion(&self, name: &str) -> Result<Option<Entry>> {
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::skill_key(name)]));
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.imported && entry.skill == name && matches!(&*entry.action, action::DELETE | action::ARCHIVE) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// The latest unbroken run of batches that only delete, newest first. Unless it is to be `with_git`, git's
    /// deletions since the start of that run come in a list of their own.
    pub(super) async fn latest_deletions(
        &self,
        scanned: &ScannedRoots<'_>,
        with_git: bool,
    ) -> Result<(Vec<NumberedEntry>, Vec<Entry>)> {
        let roots = self.present_roots().await;
        let mut run = self.deletion_run_in_the_log(scanned, &roots, with_git).await?;
        if let Some(gap) = self.last_gap_after(scanned.state) {
            // A lost entry may have brought a skill back or moved it on. The state knows which are still deleted.
            let still_deleted: BTreeSet<_> = scanned.state.deletions().map(|entry| &entry.id).collect();
            let is_before_gap = |entry: &Entry| entry.seq.is_some_and(|seq| seq <= gap);
            run.retain(|entry| !is_before_gap(entry) || !entry.moves_a_skill() || still_deleted.contains(&entry.id));
        }
        add_deletions_that_only_the_state_has(&mut run, scanned.state, &roots, with_git);

        self.tell_of_newer_vanished_roots(scanned, run.first());

        let by_git = if with_git { Vec::new() } else { gits_deletions_since(run.last(), scanned, &roots) };
        Ok((scanned.numbered(run), by_git))
    }

    /// Whoever has just lost a project would otherwise take older deletions for its skills.
    fn tell_of_newer_vanished_roots(&self, scanned: &ScannedRoots, newest_of_run: Option<&Entry>) {
        let run_seq = newest_of_run.map_or(0, |entry| entry.seq.unwrap_or(u64::MAX));
        let recorded = scanned.state.deletions().filter(|entry| entry.seq > Some(run_seq));
        let vanished = recorded.chain(&scanned.unrecorded).filter(|entry| entry.is_of_a_vanished_root());
        for root in vanished.map(|entry| &entry.root).collect::<BTreeSet<_>>() {
            self.notify(Event::Note(format!(
                "{root} has gone together with its project or package, and is skipped; its skills can be restored by name"
            )));
        }
    }

    /// The deletions that bring back `path` of `root`, which is a file or a folder.
    pub(super) async fn deletions_at(
        &self,
        scanned: &mut ScannedRoots<'_>,
        root: &str,
        path: &RelPath,
    ) -> Result<Vec<NumberedEntry>> {
        scanned.scan_all_roots().await?;
        let state = scanned.state_with_unrecorded();
        let mut whole = Vec::new();
        for skill in state.skills().into_iter().filter(|skill| skill.root == root && skill.path.is_within(path)) {
            if let Some(deletion) = state.deletion(&skill) {
                whole.push(numbered(deletion, scanned));
            }
        }
        if !whole.is_empty() {
            return Ok(whole);
        }

        let removes_it = |entry: &Entry| {
            let is_still_gone =
                |change: &Change| change.after.is_none() && state.tree(root).get(&change.path).is_none();
            entry.root == root
                && entry.changes().iter().any(|change| change.path.is_within(path) && is_still_gone(change))
        };
        if let Some(entry) = scanned.unrecorded.iter().rfind(|entry| removes_it(entry)) {
            return Ok(vec![removals_in(numbered(entry, scanned), path)]);
        }
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.meaning() != Meaning::Hold && removes_it(&entry) {
                return Ok(vec![removals_in(entry.into(), path)]);
            }
        }
        Err(Error::Invalid(format!(
            "{root}:{path} is not deleted; to get an earlier version, restore it at a time or an entry"
        )))
    }

    async fn deletion_run_in_the_log(
        &self,
        scanned: &ScannedRoots<'_>,
        roots: &[String],
        with_git: bool,
    ) -> Result<Vec<Entry>> {
        let counts = |entry: &Entry| with_git || !entry.is_by_git();
        let mut run = DeletionRun::default();
        for entry in scanned.unrecorded.iter().rev().filter(|entry| counts(entry)) {
            run.read(entry.clone());
        }
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            if roots.contains(&entry.root) && counts(&entry) {
                run.read(entry);
                if run.has_ended() {
                    break;
                }
            }
        }
        Ok(run.finish())
    }
}

/// `deletion` with its `seq`, or with the one that it will get once it is recorded.
fn numbered(deletion: &Entry, scanned: &ScannedRoots) -> NumberedEntry {
    if deletion.meaning() == Meaning::DerivedDeletion {
        return deletion.as_plain_deletion().into();
    }
    let seq = match scanned.numbered_unrecorded().find(|(_, entry)| entry.id == deletion.id) {
        Some((seq_to_be, _)) => Some(seq_to_be),
        None => deletion.seq,
    };
    NumberedEntry { seq, entry: deletion.clone() }
}

/// The part of `target` that removes something at or below `path`, as an edit at those very paths.
fn removals_in(target: NumberedEntry, path: &RelPath) -> NumberedEntry {
    let mut changes = target.entry.changes();
    changes.retain(|change| change.after.is_none() && (change.path.is_within(path) || path.is_within(&change.path)));
    let mut entry = Entry { seq: None, moved_to: None, moved_from: None, extra: Default::default(), ..target.entry };
    entry.set_changes(&changes);
    entry.into()
}

/// The state keeps a deletion that the log has lost or trimmed. It may be newer than all of `run`, or be of the
/// same batch as the oldest entry of `run`.
fn add_deletions_that_only_the_state_has(run: &mut Vec<Entry>, state: &State, roots: &[String], with_git: bool) {
    let counts = |entry: &Entry| {
        (entry.only_deletes() || entry.takes_a_skill_away())
            && (with_git || !entry.is_by_git())
            && !entry.is_of_a_vanished_root()
            && roots.contains(&entry.root)
    };
    let newest =
        state.deletions().filter(|entry| counts(entry) && !entry.empties_the_trash()).max_by_key(|entry| entry.seq);
    if let Some(newest) = newest {
        let is_of_an_older_batch =
            |entry: &Entry| entry.seq.is_some() && entry.seq < newest.seq && entry.batch != newest.batch;
        if run.iter().all(is_of_an_older_batch) {
            run.clear();
        }
    }
    if let Some(oldest) = run.last().or(newest) {
        let trimmed = trimmed_deletions(state, &oldest.batch, run);
        run.extend(trimmed.into_iter().filter(counts));
    }
}

/// The deletions by git whose skills are still gone, in the batch of `oldest_of_run` or later.
fn gits_deletions_since(oldest_of_run: Option<&Entry>, scanned: &ScannedRoots, roots: &[String]) -> Vec<Entry> {
    let is_recent = |entry: &Entry| {
        let is_later = |oldest: &Entry| oldest.batch == entry.batch || (oldest.seq.is_some() && oldest.seq < entry.seq);
        entry.is_unrecorded() || oldest_of_run.is_none_or(is_later)
    };
    let state = scanned.state_with_unrecorded();
    let by_git = state.deletions().filter(|entry| entry.is_by_git() && roots.contains(&entry.root));
    by_git.filter(|entry| entry.meaning() != Meaning::Replaced && is_recent(entry)).cloned().collect()
}

/// The entry that would have archived `skill`, had the ledger been there to see it.
fn assumed_archiving(skill: &Skill, state: &State) -> Entry {
    let mut archiving = Entry::new(action::ARCHIVE, &Origin::default());
    archiving.root.clone_from(&skill.root);
    archiving.skill = skill.path.to_lossy().into();
    let copy = skill.archived_at.as_ref().unwrap_or(&skill.path);
    archiving_as_it_is_now(archiving, &skill.path, copy, state.tree(&skill.root))
}

/// For a skill that was in the trash before the ledger saw it, and has gone with the trash. It comes back under
/// its plain name, since in the trash it would still be deleted.
fn as_if_deleted_outside_the_trash(deletion: &Entry, copy: &Skill) -> Entry {
    let plain_name = RelPath::new(name_before_archiving(&copy.path)).unwrap_or(copy.path.clone());
    Entry { action: action::DELETE.into(), ..relocated(deletion, &copy.path, &Place::new(&copy.root, &plain_name)) }
}

/// An archived skill moves back as it is now, even if it was edited there.
pub(super) fn take_archived_copy(deletion: &mut NumberedEntry, lineage: &Lineage, scanned: &ScannedRoots) {
    let place_change = PlaceChange::of(&deletion.entry);
    let PlaceChange::Moves { from, to } = &place_change else { return };
    let Some(skill) = deletion.seq.and_then(|seq| lineage.skill_of_entry(&place_change, seq)) else { return };
    let now = lineage.now(skill);
    if now.is_present && now.place.is_archived() && now.place.root == from.root && scanned.has_skill(&now.place) {
        // The copy may have moved within the archive, which is followed like any move.
        let copy = scanned.tree(&from.root).relocated(&now.place.path, &to.path);
        deletion.entry = archiving_as_it_is_now(std::mem::take(&mut deletion.entry), &from.path, &to.path, &copy);
    }
}

/// The deleted one among `skills` that `name` stands for. If that is a live skill, the error says what to do instead.
fn deleted_skill(name: &str, skills: &[Skill], state: &State) -> Result<Skill> {
    let (deleted, live): (Vec<_>, Vec<_>) = skills.iter().cloned().partition(|skill| skill.deleted);
    match state.resolve_preferring_present(name, &deleted) {
        Err(Error::NotFound { name, mut candidates, .. }) => {
            if let Ok(skill) = Skill::resolve(&name, &live) {
                let advice = match state.deleted.get(&skill.root, &skill.path) {
                    Some(earlier) => format!(
                        "an earlier skill of that name went by entry {}, and can be restored once this one is moved",
                        earlier.id
                    ),
                    None => "to get an earlier version, restore it at a time or an entry".into(),
                };
                return Err(Error::Invalid(format!("{} is not deleted; {advice}", skill.path)));
            }
            if candidates.is_empty() {
                candidates = deleted.iter().map(Skill::full_name).collect();
            }
            Err(Error::NotFound { kind: "deleted skill", name, candidates })
        }
        other => other,
    }
}
