//! Undo and restore.

use std::collections::BTreeMap;

use futures::executor::block_on;
use ledger_bundle::{Snapshot, SnapshotInfo};
use ledger_core::{Digest, Entry, Error, Ledger, Point, Roots, Undo};

use super::changes::{self, Change, assert_taken_back};
use super::decisions::is_pulled;
use super::locks::Locked;
use super::picture::{Picture, SkillId, occupant};
use super::run::{Leave, Run, SESSIONS};
use super::{by_hand, since_release};

/// Takes back `entries`, which are newest first, by `undo`.
fn take_back(run: &mut Run, what: (&str, String), entries: &[Entry], undo: Undo) {
    // Across a gap in the log, force follows a guess that may be wrong.
    let is_forced = run.one_in(5) && !run.is_damaged;
    let skips = run.one_in(4);
    let changes = changes::of(entries, &run.texts);
    let decisions = entries.iter().flat_map(|entry| entry.refs.keys()).filter_map(|name| name.strip_prefix("trust/"));
    let may_change_locks = entries.iter().flat_map(|entry| entry.refs.keys()).any(|name| name.starts_with("lock"));
    let leave =
        Leave { decisions: decisions.map(String::from).collect(), is_forced, may_change_locks, ..Leave::default() };
    let must_work = has_nothing_in_its_way(run, entries, &changes);
    let details = format!("{}, force: {is_forced}, skip missing: {skips}", what.1);
    match run.command((what.0, details), &leave, |_| Ok(undo.force(is_forced).skip_missing(skips))) {
        Ok(done) => {
            // Force may clear a skill out of the way of another, but never changes one.
            let is_displaced = |id: &SkillId| {
                let place = done.before.get(id).map(|skill| &skill.place);
                is_forced
                    && !done.after.contains_key(id)
                    && place.is_some_and(|place| occupant(&done.after, place).is_some())
            };
            let mut checked = changes::of(entries, &run.texts);
            checked.retain(|id, _| !is_displaced(id));
            // A file that was added since a move is in conflict with its undo, and force removes it.
            for (id, change) in checked.iter_mut().filter(|_| is_forced) {
                let is_gone = |name: &String| done.after.get(id).is_some_and(|skill| !skill.files.contains_key(name));
                change.files.retain(|name, _| !(change.added_since_a_move.contains(name) && is_gone(name)));
            }
            assert_taken_back(&checked, &done);
            done.assert_untouched_but(|id| changes.contains_key(&id) || (is_forced && !done.after.contains_key(&id)));
        }
        Err(_) => assert!(!must_work, "refused for no reason"),
    }
}

/// Whether the entries only edited skills that are still there, with those files as they left them.
fn has_nothing_in_its_way(run: &mut Run, entries: &[Entry], changes: &BTreeMap<SkillId, Change>) -> bool {
    let now = run.picture();
    let locked = Locked::read(run);
    let is_as_left = |(id, change): (&SkillId, &Change)| {
        let is_at_hand = |text: &String| !run.redacted.contains(&Digest::of(text));
        let file_is_as_left = |(name, [first, last]): (&String, &[Option<String>; 2])| {
            now.get(id).is_some_and(|skill| skill.files.get(name) == last.as_ref())
                && first.iter().chain(last).all(is_at_hand)
        };
        let is_free = now.get(id).is_some_and(|skill| !locked.has(&skill.place));
        is_free && !change.is_more_than_an_edit && !is_pulled(*id) && change.files.iter().all(file_is_as_left)
    };
    entries.len() == 1 && !run.is_damaged && !changes.is_empty() && changes.iter().all(is_as_left)
}

pub(super) fn undo_entry(run: &mut Run) {
    let history = run.history();
    let undoable: Vec<_> = history.iter().filter(|entry| entry.action != "baseline").collect();
    let Some(chosen) = run.rng.choice(undoable) else { return };
    // A move may take two entries of a batch, and either stands for both.
    let skills = changes::of(std::slice::from_ref(chosen), &run.texts);
    let is_part_of_it = |entry: &&Entry| {
        let is_same_skill =
            || changes::of(std::slice::from_ref(entry), &run.texts).keys().any(|id| skills.contains_key(id));
        let is_a_move = [entry, chosen].iter().any(|half| half.extra.contains_key("left_for"));
        entry.id == chosen.id || (entry.batch == chosen.batch && is_a_move && is_same_skill())
    };
    let entries: Vec<_> = history.iter().filter(is_part_of_it).cloned().collect();
    take_back(run, ("undo", chosen.id.to_string()), &entries, Undo::entries([&chosen.id]));
}

pub(super) fn undo_session(run: &mut Run) {
    let session = run.rng.choice(SESSIONS).unwrap();
    let only_certain = run.one_in(3);
    let with_git = run.one_in(3);
    let mut entries = run.history();
    entries.retain(|entry| entry.top_session() == Some(session) && entry.action != "baseline");
    entries.retain(|entry| (with_git || !entry.is_by_git()) && !(only_certain && entry.is_uncertain()));
    let undo = Undo::session(session).only_certain(only_certain).with_git(with_git);
    take_back(run, ("undo a session", format!("{session}, certain: {only_certain}, git: {with_git}")), &entries, undo);
}

/// Whichever session it chooses, it changes only skills that this session changed, and never twice by the same entries.
pub(super) fn undo_last(run: &mut Run) {
    run.record();
    let decisions = run.history().iter().flat_map(|entry| entry.refs.keys().cloned()).collect::<Vec<_>>();
    let decisions = decisions.iter().filter_map(|name| name.strip_prefix("trust/")).map(String::from).collect();
    let leave = Leave { decisions, ..Leave::default() };
    let Ok(done) = run.command(("undo --last", String::new()), &leave, |_| Ok(Undo::last_session(None))) else {
        return;
    };
    let plan = &done.undone.plan;
    assert!(plan.targets.iter().all(|entry| entry.top_session() == plan.session.as_deref() && !entry.is_by_git()));
    let changes = changes::of(&plan.targets, &run.texts);
    done.assert_untouched_but(|id| changes.contains_key(&id));

    let Ok(next) = block_on(run.ledger().plan(&Undo::last_session(None))) else { return };
    for entry in done.undone.entries.iter().filter_map(|entry| entry.evidence_text("rollback_target")) {
        assert!(next.targets.iter().all(|target| target.id.as_str() != entry), "{entry} would be taken back twice");
    }
}

pub(super) fn restore_deleted(run: &mut Run) {
    run.record();
    let state = run.state();
    let deleted: Vec<_> = state.skills().into_iter().filter(|skill| skill.deleted).collect();
    let Some(skill) = run.rng.choice(deleted) else { return };
    let Some(deletion) = state.deletion(&skill) else { return };
    let changes = changes::of(std::slice::from_ref(deletion), &run.texts);
    let name = skill.full_name();
    // Where history has holes, a skill may have come back as another one.
    let has_holes = run.is_trimmed || run.is_damaged;
    let mut present = run.picture();
    present.retain(|id, _| changes.contains_key(id));
    if has_holes && present.values().any(|now| !now.place.is_archived()) {
        return;
    }
    // Without history, it may be a guess whether an archived skill is the one that was deleted, or where one went
    // that a lost entry took out of the archive.
    let may_be_a_guess = (has_holes && !present.is_empty()) || (run.is_damaged && deletion.moved_to.is_some());
    match run.command(("restore", name.clone()), &Leave::default(), |_| Ok(Undo::deleted_skill(&name))) {
        Ok(done) => {
            for id in changes.keys() {
                assert_eq!(done.after.get(id).map(|skill| skill.place.name()), Some(name.clone()), "untrue success");
            }
            done.assert_untouched_but(|id| changes.contains_key(&id));
        }
        Err(Error::Conflict(plan)) if may_be_a_guess && since_release::is_only_unsure(&plan) => {}
        Err(error) => assert!(is_about_redaction_or_a_lock(run, error), "refused for no reason"),
    }
}

fn is_about_redaction_or_a_lock(run: &Run, error: Error) -> bool {
    matches!(error, Error::Redacted { .. } | Error::Locked { .. })
        || (!run.redacted.is_empty() && matches!(error, Error::Conflict(_)))
}

pub(super) fn restore_all(run: &mut Run) {
    let recorded = run.recorded_picture();
    let state = run.state();
    let held = state.skills().into_iter().filter_map(|skill| state.deletion(&skill).cloned());
    let held: Vec<_> = held.filter(|entry| matches!(&*entry.action, "block" | "quarantine")).collect();
    let held = changes::of(&held, &run.texts);
    let Ok(done) = run.command(("restore --all", String::new()), &Leave::default(), |_| Ok(Undo::latest_deletions()))
    else {
        return;
    };
    for (id, skill) in &recorded {
        if !done.before.contains_key(id) && occupant(&done.before, &skill.place).is_none() {
            assert!(done.after.contains_key(id), "untrue success: skill {id} was just deleted, and is not back");
        }
    }
    for id in held.keys().filter(|id| !done.before.contains_key(id)) {
        assert!(!done.after.contains_key(id), "decision changed unasked: skill {id} was held, and is back");
    }
    for (id, skill) in done.before.iter().filter(|(_, skill)| !skill.place.is_archived()) {
        let now = &done.after[id];
        let keeps_its_files = skill.files.iter().all(|(name, text)| now.files.get(name) == Some(text));
        assert!(now.place == skill.place && keeps_its_files, "wrong skill: {id} was not deleted");
    }
}

/// An entry or a snapshot to go back to.
pub(super) struct Moment {
    pub(super) name: String,
    pub(super) is_snapshot: bool,
    pub(super) picture: Picture,
}

impl Moment {
    pub(super) fn any(run: &mut Run) -> Self {
        match run.rng.choice(run.snapshots.clone()).filter(|_| run.rng.bool()) {
            Some((name, picture)) => Self { name, is_snapshot: true, picture },
            None => {
                let (entry, picture) = run.rng.choice(run.moments.clone()).unwrap();
                Self { name: entry.id.to_string(), is_snapshot: false, picture }
            }
        }
    }

    /// The roots then, and the last entry that they include.
    pub(super) fn state(&self, ledger: &Ledger) -> Result<(Roots, u64), Error> {
        block_on(async {
            if self.is_snapshot {
                let seq = SnapshotInfo::of(&ledger.state().await?, &self.name)?.seq.unwrap();
                return Ok((Snapshot::load(ledger, &self.name).await?.roots, seq));
            }
            let point = Point::Entry(self.name.clone());
            Ok((ledger.roots_at(&point).await?, ledger.seq_at(&point).await?))
        })
    }

    fn rewind(&self, ledger: &Ledger, skill: Option<&str>) -> Result<Undo, Error> {
        let (roots, seq) = self.state(ledger)?;
        Ok(since_release::rewind(roots, seq, skill))
    }
}

pub(super) fn restore_all_at(run: &mut Run) {
    let moment = Moment::any(run);
    // The state at an entry after a gap lacks the lost changes, which is warned of.
    if run.is_damaged && !moment.is_snapshot {
        return;
    }
    match run
        .command(("restore --all --at", moment.name.clone()), &Leave::default(), |ledger| moment.rewind(ledger, None))
    {
        Ok(done) => assert_eq!(done.after, moment.picture, "untrue success"),
        Err(error) => {
            assert!(
                is_about_redaction_or_a_lock(run, error) || (run.is_trimmed && !moment.is_snapshot),
                "refused for no reason"
            )
        }
    }
}

pub(super) fn restore_skill_at(run: &mut Run) {
    let moment = Moment::any(run);
    let Some((id, skill)) = by_hand::any_skill(run) else { return };
    if run.is_damaged && !moment.is_snapshot {
        return;
    }
    // Without history, the contents do not tell of a move from another root onto a name that was in use.
    let is_from_afar = moment.picture.get(&id).is_some_and(|then| then.place.root != skill.place.root);
    if (run.is_trimmed || run.is_damaged) && is_from_afar && occupant(&moment.picture, &skill.place).is_some() {
        return;
    }
    let name = skill.place.name();
    let details = format!("{name} at {}", moment.name);
    let Ok(done) =
        run.command(("restore --at", details), &Leave::default(), |ledger| moment.rewind(ledger, Some(&name)))
    else {
        return;
    };
    // A deleted skill that had this name then comes back in place of one that did not exist yet.
    let namesake = occupant(&moment.picture, &skill.place).filter(|other| !done.before.contains_key(other));
    done.assert_untouched_but(|other| other == id || (Some(other) == namesake && !moment.picture.contains_key(&id)));
    let then = moment.picture.get(&id);
    let now = done.after.get(&id);
    assert_eq!(now.map(|skill| &skill.files), then.map(|skill| &skill.files), "untrue success");
    assert!(
        now == then || done.names_as_left([&skill.place]),
        "untrue success: skill {id} is not at its earlier place"
    );
}
