//! Locks, their enforcement, and the proposals that it leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::executor::block_on;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Amendment, Digest, Entry, Error, Gate, Origin, Tree, Undo};
use ledger_review::locks::{self, Condition, Deviation, LockGate, LockTarget};
use ledger_review::{Approval, ProposedChange, Trust};

use super::picture::{MANIFEST, Picture, Place, occupant, owner};
use super::run::{Done, Leave, ROOTS, Run};
use super::{Operation, by_hand};

type Files = BTreeMap<String, Digest>;

/// What the refs say is locked, read without the code that enforces it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Locked {
    names: BTreeSet<String>,
    approved: BTreeMap<Place, Files>,
}

impl Locked {
    pub(super) fn read(run: &Run) -> Self {
        let state = run.state();
        let names: BTreeSet<String> = state.refs("lock/").map(|(name, _)| name.into()).collect();
        let mut approved = BTreeMap::new();
        for (name, version) in state.refs("locked/") {
            if version.value["by"].as_array().unwrap().iter().any(|lock| names.contains(lock.as_str().unwrap())) {
                let list = version.value["tree"].as_str().unwrap().parse().unwrap();
                let tree = Tree::from_blob(&block_on(run.ledger().blobs().get_bytes(&list, name)).unwrap()).unwrap();
                let files = tree.files().map(|(path, blob)| (String::from_utf8_lossy(path.name()).into(), blob));
                let (root, folder) = name.split_once(':').unwrap();
                approved.insert(Place { root: root.into(), folder: folder.into() }, files.collect());
            }
        }
        Self { names, approved }
    }

    pub(super) fn has(&self, place: &Place) -> bool {
        self.approved.contains_key(place) || self.names.contains(&place.root)
    }

    fn has_its_own_skill_at(&self, place: &Place, run: &Run, picture: &Picture) -> bool {
        occupant(picture, place) == Some(owner(&run.texts[&self.approved[place][MANIFEST]]))
    }

    fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Under a lock, a command leaves each file as it was or as approved, and brings no new skill.
    pub(super) fn assert_kept(&self, earlier: &Self, before: &Picture, after: &Picture) {
        // The undo of an approval keeps later edits, which the next enforcement takes back.
        for (place, approved) in
            self.approved.iter().filter(|(place, files)| earlier.approved.get(place) == Some(files))
        {
            let [old, new] = [before, after].map(|picture| files_at(picture, place));
            for name in old.keys().chain(new.keys()) {
                let is_allowed = [old.get(name), approved.get(name)].contains(&new.get(name));
                assert!(is_allowed, "lock broken: {place:?}/{name} is neither as it was nor as approved");
            }
        }
        for place in after.values().map(|skill| &skill.place).filter(|place| self.names.contains(&place.root)) {
            let is_allowed =
                place.is_archived() || self.approved.contains_key(place) || occupant(before, place).is_some();
            assert!(is_allowed, "lock broken: {place:?} is new in a locked root");
        }
    }
}

fn files_at(picture: &Picture, place: &Place) -> Files {
    let files = occupant(picture, place).into_iter().flat_map(|id| &picture[&id].files);
    files.map(|(name, text)| (name.clone(), Digest::of(text))).collect()
}

pub(super) fn gate() -> Arc<dyn Gate> {
    Arc::new(LockGate { is_inside_a_tool_call: |_: &Origin| false })
}

pub(super) fn lock(run: &mut Run) {
    let Some((_, skill)) = by_hand::any_skill(run).filter(|_| run.takes_locks) else { return };
    run.record();
    let target = if run.one_in(3) { LockTarget::Root(ROOTS[0].into()) } else { LockTarget::Named(skill.place.name()) };
    run.trace.push(format!("lock {target:?}"));
    let before = run.facts();
    // A skill that has moved away from its lock would be approved in two places.
    if before.locked.approved.keys().any(|place| !before.locked.has_its_own_skill_at(place, run, &before.picture)) {
        return;
    }
    let outcome = block_on(locks::lock(&run.ledger(), std::slice::from_ref(&target), &[], &Origin::default()));
    let after = run.facts();
    run.outcomes.push(format!("lock: {}", if outcome.is_ok() { "done" } else { "refused" }));
    let Ok(done) = outcome else { return assert_eq!(after, before, "a refusal changed something") };
    assert_eq!(after.picture, before.picture, "a lock changed a file");
    if matches!(target, LockTarget::Named(_)) {
        assert_eq!(after.locked.approved[&skill.place], files_at(&after.picture, &skill.place), "untrue success");
    }
    run.check_decisions(
        &before,
        &after,
        &Leave { decisions: done.newly_approved.into_iter().collect(), ..Leave::default() },
    );
}

pub(super) fn unlock(run: &mut Run) {
    let before = run.facts();
    let Some(name) = run.rng.choice(&before.locked.names) else { return };
    run.trace.push(format!("unlock {name}"));
    let mut targets =
        vec![if name.contains(':') { LockTarget::Named(name.clone()) } else { LockTarget::Root(name.clone()) }];
    let root = name.split(':').next().unwrap();
    if root != name && before.locked.names.contains(root) {
        targets.push(LockTarget::Root(root.into()));
    }
    block_on(locks::unlock(&run.ledger(), &targets, &Origin::default())).unwrap();
    let after = run.facts();
    assert!(!after.locked.names.contains(name), "untrue success");
    assert_eq!((after.picture, after.decisions), (before.picture, before.decisions));
    run.outcomes.push("unlock: done".into());
}

fn place_of(deviation: &Deviation) -> Place {
    Place { root: deviation.root.clone(), folder: deviation.path.to_string() }
}

/// Makes a change, takes back one, and sometimes approves its proposal at once, which must give back just what was taken.
pub(super) fn enforce(run: &mut Run) {
    if Locked::read(run).is_empty() {
        return;
    }
    let changes: [Operation; 6] = [
        by_hand::create,
        by_hand::write_file,
        by_hand::edit_manifest,
        by_hand::move_skill,
        by_hand::archive,
        by_hand::delete,
    ];
    run.rng.choice(changes).unwrap()(run);
    run.record();
    let before = run.facts();
    let state = run.state();
    let deviations = block_on(locks::survey(&run.ledger(), &state, &[])).unwrap();
    for (place, approved) in &before.locked.approved {
        let is_found = deviations.iter().any(|deviation| place_of(deviation) == *place);
        assert_eq!(is_found, files_at(&before.picture, place) != *approved, "the survey is wrong about {place:?}");
    }
    let due: Vec<_> = deviations.iter().filter(|deviation| deviation.condition == Condition::Changed).collect();
    let Some(deviation) = run.rng.choice(due) else { return };
    let place = place_of(deviation);
    let approved = before.locked.approved.get(&place).cloned().unwrap_or_default();
    if would_confuse_the_model(run, deviation, &approved) {
        return;
    }
    let planned = block_on(locks::take_back(&run.ledger(), &state, &[deviation])).unwrap();
    if !deviation.staying_files().is_empty() && deviation.change() != ProposedChange::Edit {
        return check_plan_that_leaves_files(run, deviation, &approved, planned.change);
    }
    let draft = planned.drafts[0].clone();
    let leave =
        Leave { decisions: [draft.clone().unwrap_or(place.name())].into(), is_a_take_back: true, ..Leave::default() };
    let done = match run.command(("take back", place.name()), &leave, |_| Ok(Undo::amend(planned.change))) {
        Ok(done) => done,
        Err(error) => {
            let mut contents = approved.into_values().chain(files_at(&before.picture, &place).into_values());
            let is_redacted = matches!(error, Error::Redacted { .. } | Error::Conflict(_));
            return assert!(is_redacted && contents.any(|blob| run.redacted.contains(&blob)), "refused for no reason");
        }
    };
    if !run.history().iter().any(Entry::is_by_git) {
        // A secret that has been redacted is no longer locked.
        let is_locked = |path: &String| approved.get(path).is_none_or(|blob| !run.redacted.contains(blob));
        let [mut now, mut wanted] = [files_at(&done.after, &place), approved.clone()];
        now.retain(|path, _| is_locked(path));
        wanted.retain(|path, _| is_locked(path));
        assert_eq!(now, wanted, "untrue success");
    }
    let meant = [occupant(&done.before, &place), occupant(&done.after, &place)];
    done.assert_untouched_but(|id| meant.contains(&Some(id)));
    match draft {
        // After a trim, a skill that was deleted twice can come back twice.
        Some(_) if run.is_trimmed && deviation.change() == ProposedChange::Delete => {}
        Some(draft) if run.rng.bool() => {
            if let Some(approval) = approve(run, &draft) {
                assert_eq!(approval.after, done.before, "the proposal is not what was taken back");
            }
        }
        Some(_) => {}
        None => run.ever_held.extend(meant[0]),
    }
}

/// The model knows no folder without a `SKILL.md`, so a take-back that may leave one is only planned.
fn check_plan_that_leaves_files(run: &mut Run, deviation: &Deviation, approved: &Files, change: Amendment) {
    let plan = match block_on(run.ledger().plan(&Undo::amend(change))) {
        Ok(plan) => plan,
        Err(_) => return assert!(approved.values().any(|blob| run.redacted.contains(blob)), "refused for no reason"),
    };
    assert_eq!(plan.conflicts().count(), 0, "a redacted file holds up the rest");
    let folder = deviation.moved_to.as_ref().unwrap_or(&deviation.path);
    let place = Place { root: deviation.root.clone(), folder: folder.to_string() };
    for (name, blob) in files_at(&run.picture(), &place) {
        let path = folder.join(&name).unwrap();
        let goes = plan.steps.iter().any(|step| step.change.path == path && step.change.after.is_none());
        let is_gits = run.history().iter().any(Entry::is_by_git) && !goes;
        assert!(goes != run.redacted.contains(&blob) || is_gits, "{place:?}/{name} is planned wrongly");
    }
    run.outcomes.push("take back around a redacted file: planned".into());
}

/// The model cannot tell two copies of a skill apart, nor a skill that is replaced in one step from one that is rewritten.
fn would_confuse_the_model(run: &mut Run, deviation: &Deviation, approved: &Files) -> bool {
    let now = run.picture();
    let place = place_of(deviation);
    let Some(id) = approved.get(MANIFEST).map(|blob| owner(&run.texts[blob])) else {
        return run.history().iter().any(Entry::is_by_git) && deviation.change() != ProposedChange::Create;
    };
    // A lock brings its approved version back, whatever has become of the copy that moved away.
    let has_left_its_root = deviation.entries.iter().any(|entry| entry.left_for().is_some());
    if run.ever_held.contains(&id) || has_left_its_root {
        return true;
    }
    let is_moved_back = deviation.change() == ProposedChange::Move;
    let is_elsewhere = now.get(&id).is_some_and(|skill| skill.place != place);
    let has_gits_changes = run.history().iter().any(Entry::is_by_git) && occupant(&now, &place) != Some(id);
    occupant(&now, &place).is_some_and(|other| other != id) || is_elsewhere != is_moved_back || has_gits_changes
}

fn approve(run: &mut Run, draft: &str) -> Option<Done> {
    let ledger = run.ledger();
    let trust = block_on(Trust::load(&ledger)).unwrap();
    let standing = trust.find(draft).unwrap();
    let proposal = standing.proposal.as_ref().unwrap();
    let destination = format!("{}:{}", proposal.root, proposal.moved_to.as_ref().unwrap_or(&proposal.skill));
    let leave = Leave {
        decisions: [draft.into(), proposal.name(), destination].into(),
        may_change_locks: true,
        ..Leave::default()
    };
    run.command(("approve a proposal", draft.into()), &leave, |_| {
        block_on(trust.approve(standing, &Approval::default()))
    })
    .ok()
}
