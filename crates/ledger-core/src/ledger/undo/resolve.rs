//! Turns each kind of [`Undo`] into a [`Request`]: finds its entries, and points each at where its skill is now.

use super::goal::{Goal, Undo};
use super::request::{NumberedEntry, Request};
use super::scanned_roots::ScannedRoots;
use super::session::TakenBack;
use crate::action::Meaning;
use crate::identity::{Lineage, Place, PlaceChange};
use crate::plan::follow::{IfCannotReturn, Target, follow};
use crate::{Entry, Ledger, NoMatch, OmissionReason, Result, action};

impl Ledger {
    pub(super) async fn request_for(&self, scanned: &mut ScannedRoots<'_>, undo: &Undo) -> Result<Request> {
        let mut request = match &undo.goal {
            Goal::Entries(ids) => {
                let entries = self.entries_named(ids).await?;
                self.rollback_request(scanned, entries, undo).await?
            }
            Goal::Batch(id) => {
                let entries = self.entries_of_batch(scanned.state, id).await?;
                self.bulk_rollback_request(scanned, entries, undo).await?
            }
            Goal::Session(id) => self.session_request(scanned, id, TakenBack::Again, undo).await?,
            Goal::RestOfSession(id) => self.session_request(scanned, id, TakenBack::LeaveOut, undo).await?,
            // Had a session been found, the goal would be the rest of that.
            Goal::LastSession(_) => {
                Request { no_match: Some(NoMatch::NoSession), ..Request::new(action::ROLLBACK, &undo.origin) }
            }
            Goal::DeletedSkill(name) => {
                let deletions = self.deletions_named(scanned, name).await?;
                self.restore_request(scanned, deletions, undo, IfCannotReturn::Conflict).await?
            }
            Goal::DeletedPaths(places) => {
                let mut deletions = Vec::new();
                for Place { root, path } in places {
                    deletions.extend(self.deletions_at(scanned, root, path).await?);
                }
                deletions.sort_by_key(|deletion| std::cmp::Reverse(deletion.seq));
                self.restore_request(scanned, deletions, undo, IfCannotReturn::Conflict).await?
            }
            Goal::LatestDeletions => self.latest_deletions_request(scanned, undo).await?,
            Goal::Rewind(rewind) => self.rewind_request(scanned, rewind, undo).await?,
            Goal::Amend(amendment) => {
                let mut request = amendment.request(scanned.state, &undo.origin, &undo.options)?;
                if request.action == action::PULL {
                    self.check_pulled_skills(scanned, &mut request, &amendment.from).await?;
                }
                request
            }
        };
        request.check_paths(&request.paths_that_must_match(&undo.options))?;
        self.carry_holds_along(&mut request, scanned.state).await?;
        Ok(request)
    }

    /// Like [`rollback_request`](Self::rollback_request), for entries that the user has not named one by one.
    pub(super) async fn bulk_rollback_request(
        &self,
        scanned: &ScannedRoots<'_>,
        entries: Vec<Entry>,
        undo: &Undo,
    ) -> Result<Request> {
        let is_left_to_git = |entry: &Entry| entry.is_by_git() && !undo.options.with_git;
        let (by_git, entries): (Vec<_>, _) = entries.into_iter().partition(is_left_to_git);
        let mut request = self.rollback_request(scanned, entries, undo).await?;
        request.leave_out(&by_git, OmissionReason::ByGit, &undo.options);
        Ok(request)
    }

    async fn latest_deletions_request(&self, scanned: &mut ScannedRoots<'_>, undo: &Undo) -> Result<Request> {
        let unreadable_roots = scanned.scan_all_roots().await?;
        let (mut deletions, by_git) = self.latest_deletions(scanned, undo.options.with_git).await?;
        let has_no_deletions = deletions.is_empty();
        deletions.retain(|deletion| scanned.disk(&deletion.entry.root).is_some());
        let mut request = self.restore_request(scanned, deletions, undo, IfCannotReturn::LeaveOut).await?;
        request.omissions.extend(unreadable_roots);
        if has_no_deletions {
            request.no_match = Some(NoMatch::NoDeletions);
        }
        request.leave_out(&by_git, OmissionReason::ByGit, &undo.options);
        Ok(request)
    }

    /// Takes back `entries`, which are newest first, with the refs that they set.
    async fn rollback_request(
        &self,
        scanned: &ScannedRoots<'_>,
        mut entries: Vec<Entry>,
        undo: &Undo,
    ) -> Result<Request> {
        let mut request = Request::new(action::ROLLBACK, &undo.origin);
        if undo.options.only_deletions {
            entries = entries.into_iter().filter_map(Entry::narrowed_to_deletions).collect();
            if entries.is_empty() {
                request.no_match = Some(NoMatch::NoneOnlyDeletes);
            }
        }
        let is_too_unsure = |entry: &Entry| entry.is_uncertain() && undo.options.only_certain;
        let (uncertain, entries): (Vec<_>, _) = entries.into_iter().partition(is_too_unsure);
        let entries = self.with_other_parts(entries).await?;
        let entries = self.undoable_targets(scanned.numbered(entries))?;
        if entries.is_empty() {
            request.no_match.get_or_insert(NoMatch::NoChanges);
        }
        request.leave_out(&uncertain, OmissionReason::Uncertain, &undo.options);
        let if_cannot_return =
            if undo.options.only_deletions { IfCannotReturn::LeaveOut } else { IfCannotReturn::Conflict };
        let lineage = self.lineage_of(scanned, &entries).await?;
        self.add_reversals(&mut request, scanned, entries, &lineage, undo, if_cannot_return).await?;
        if undo.options.paths.is_empty() {
            self.take_back_refs(&mut request, scanned.state).await?;
        }
        Ok(request)
    }

    /// Takes back `deletions`, which are newest first. It changes no ref, and so no decision.
    async fn restore_request(
        &self,
        scanned: &ScannedRoots<'_>,
        deletions: Vec<NumberedEntry>,
        undo: &Undo,
        if_cannot_return: IfCannotReturn,
    ) -> Result<Request> {
        let mut request = Request::new(action::RESTORE, &undo.origin);
        let mut deletions = self.undoable_targets(deletions)?;
        let lineage = self.lineage_of(scanned, &deletions).await?;
        for deletion in &mut deletions {
            super::deletions::take_archived_copy(deletion, &lineage, scanned);
        }
        self.add_reversals(&mut request, scanned, deletions, &lineage, undo, if_cannot_return).await?;
        Ok(request)
    }

    /// How the skills of `entries` have fared since the oldest of them, unrecorded changes included.
    async fn lineage_of(&self, scanned: &ScannedRoots<'_>, entries: &[NumberedEntry]) -> Result<Lineage> {
        let mut known = scanned.unrecorded_by_seq();
        let mut places = Vec::new();
        let mut oldest = scanned.state.seq();
        for target in entries {
            let Some(seq) = seq_to_follow_from(target) else { continue };
            places.extend(PlaceChange::of(&target.entry).places().into_iter().cloned());
            known.insert(seq, target.entry.clone());
            oldest = oldest.min(seq);
        }
        let lineage = self.lineage(&places, oldest, known).await?;
        Ok(lineage.with_gap(self.last_gap_after(scanned.state), scanned.state.logged_deletions()))
    }

    /// Adds to `request` a reversal for each of `entries`, pointed at where its skill will be by then.
    async fn add_reversals(
        &self,
        request: &mut Request,
        scanned: &ScannedRoots<'_>,
        mut entries: Vec<NumberedEntry>,
        lineage: &Lineage,
        undo: &Undo,
        if_cannot_return: IfCannotReturn,
    ) -> Result<()> {
        let to_complete = entries.iter_mut().map(|target| &mut target.entry).collect();
        request.backups = self.fill_from_backups(to_complete).await?;
        let mut database_files = self.unchanged_database_files(scanned, &entries).await?;
        let mut targets = Vec::new();
        for target in entries {
            let unchanged_database_files = target.seq.and_then(|seq| database_files.remove(&seq)).unwrap_or_default();
            targets.push(Target { seq: seq_to_follow_from(&target), entry: target.entry, unchanged_database_files });
        }
        let roots = self.tree.roots();
        // The state still has the skills of a root that is no longer tracked.
        let is_skill = |place: &Place| roots.contains(&place.root) && scanned.has_skill(place);
        let followed = follow(&targets, lineage, &is_skill, &undo.options, if_cannot_return)?;
        if let Some(reversal) = followed.reversals.iter().find(|reversal| !roots.contains(&reversal.root)) {
            return Err(super::targets::untracked(&reversal.id, &reversal.root));
        }
        targets.retain(|target| target.seq.is_none_or(|seq| !followed.left_out.contains(&seq)));
        request.targets = targets.into_iter().map(|target| target.entry).collect();
        if let Some(newest) = request.targets.first() {
            request.root_and_skill = (newest.root.clone(), newest.skill.clone());
        }
        request.reversals = followed.reversals;
        request.moves = followed.moves;
        request.omissions.extend(followed.omissions);
        Ok(())
    }
}

/// The `seq` from which the target's skill is followed, or `None` if it is undone at the paths that it names.
fn seq_to_follow_from(target: &NumberedEntry) -> Option<u64> {
    let entry = &target.entry;
    let is_followed = if matches!(PlaceChange::of(entry), PlaceChange::Stays(_)) {
        entry.has_items()
    } else {
        // Another writer's rows are no part of the state, so one that adds or removes a skill says nothing of where
        // that is. And whoever asks for a replaced skill wants it at its place, whatever became of its successor.
        !entry.imported && entry.meaning() != Meaning::Replaced
    };
    if is_followed { target.seq } else { None }
}
