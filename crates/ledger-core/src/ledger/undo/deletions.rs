//! Finds the deletions that a restore takes back.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::request::NumberedEntry;
use super::scanned_roots::ScannedRoots;
use super::targets::trimmed_deletions;
use crate::backend::Lookup;
use crate::identity::{Lineage, PlaceChange};
use crate::plan::deletions::DeletionRun;
use crate::plan::restore::archiving_as_it_is_now;
use crate::{Entry, Error, Event, Ledger, Origin, Result, Skill, State, action};

impl Ledger {
    /// The entry by which the skill called `name` went, recorded or not.
    pub(super) async fn deletion_named(&self, scanned: &mut ScannedRoots<'_>, name: &str) -> Result<NumberedEntry> {
        for root in scanned.scan_all_roots().await? {
            self.notify(Event::Warning(format!("root {} is left out: {}", root.root, root.reason)));
        }
        let mut state = scanned.state.clone();
        scanned.unrecorded.iter().for_each(|entry| state.apply(entry));
        let skills = self.tracked_skills(&state);
        let skill = match deleted_skill(name, &skills, &state) {
            Err(unknown @ Error::NotFound { .. }) => match self.last_place_of(name).await? {
                Some(last) if skills.iter().any(|skill| skill.deleted && skill.full_name() == last.name()) => {
                    deleted_skill(&last.name(), &skills, &state)?
                }
                _ => return Ok(self.imported_deletion(name).await?.ok_or(unknown)?.into()),
            },
            skill => skill?,
        };
        let Some(deletion) = state.deletion(&skill) else {
            // It was archived before the ledger saw it.
            let mut archiving = Entry::new(action::ARCHIVE, &Origin::default());
            archiving.root.clone_from(&skill.root);
            archiving.skill = skill.path.to_lossy().into();
            let copy = skill.archived_at.as_ref().unwrap_or(&skill.path);
            return Ok(archiving_as_it_is_now(archiving, &skill.path, copy, state.tree(&skill.root)).into());
        };
        let unrecorded = scanned.numbered_unrecorded().find(|(_, entry)| entry.id == deletion.id);
        Ok(NumberedEntry { seq: unrecorded.map(|(seq, _)| seq).or(deletion.seq), entry: deletion.clone() })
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

    /// The latest unbroken run of batches that only delete, newest first.
    pub(super) async fn latest_deletions(&self, scanned: &ScannedRoots<'_>) -> Result<Vec<NumberedEntry>> {
        let roots = self.tree.roots();
        let mut run = DeletionRun::default();
        for entry in scanned.unrecorded.iter().rev() {
            run.read(entry.clone());
        }
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            if roots.contains(&entry.root) && !run.read(entry) {
                break;
            }
        }
        let mut run = run.finish();
        if let Some(gap) = self.last_gap_after(scanned.state) {
            // A lost entry may have brought a skill back or moved it on. The state knows which are still deleted.
            let still_deleted: BTreeSet<_> = scanned.state.deletions().map(|entry| &entry.id).collect();
            let is_before_gap = |entry: &Entry| entry.seq.is_some_and(|seq| seq <= gap);
            run.retain(|entry| !is_before_gap(entry) || !entry.moves_a_skill() || still_deleted.contains(&entry.id));
        }
        let tracked = scanned.state.deletions().filter(|entry| entry.only_deletes() && roots.contains(&entry.root));
        let newest = tracked.max_by_key(|entry| entry.seq);
        // The state keeps a deletion that the log has lost, or trimmed.
        if newest.is_some_and(|newest| {
            run.iter().all(|entry| entry.seq.is_some() && entry.seq < newest.seq && entry.batch != newest.batch)
        }) {
            run.clear();
        }
        let oldest = run.last().or(newest);
        if let Some(batch) = oldest.map(|entry| entry.batch.clone()) {
            let trimmed = trimmed_deletions(scanned.state, &batch, run.iter());
            run.extend(trimmed.into_iter().filter(|entry| entry.only_deletes() && roots.contains(&entry.root)));
        }
        let unrecorded: BTreeMap<_, _> = scanned.numbered_unrecorded().map(|(seq, entry)| (&entry.id, seq)).collect();
        let number = |entry: Entry| NumberedEntry { seq: unrecorded.get(&entry.id).copied().or(entry.seq), entry };
        Ok(run.into_iter().map(number).collect())
    }
}

/// An archived skill moves back as it is now, even if it was edited there.
pub(super) fn take_archived_copy(deletion: &mut NumberedEntry, lineage: &Lineage, scanned: &ScannedRoots) {
    let place_change = PlaceChange::of(&deletion.entry);
    let PlaceChange::Moves { from, to } = &place_change else { return };
    let Some(skill) = deletion.seq.and_then(|seq| lineage.skill_of_entry(&place_change, seq)) else { return };
    let now = lineage.now(skill);
    if now.is_present && now.place.is_archived() && now.place.root == from.root && scanned.has_skill(&now.place) {
        // It may have moved within the archive, which is followed like any move.
        let copy = scanned.tree(&from.root).relocated(&now.place.path, &to.path);
        deletion.entry = archiving_as_it_is_now(std::mem::take(&mut deletion.entry), &from.path, &to.path, &copy);
    }
}

fn deleted_skill(name: &str, skills: &[Skill], state: &State) -> Result<Skill> {
    let (deleted, live): (Vec<_>, Vec<_>) = skills.iter().cloned().partition(|skill| skill.deleted);
    match Skill::resolve(name, &deleted) {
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
