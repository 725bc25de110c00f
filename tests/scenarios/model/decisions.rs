//! Trust decisions and pulls.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use futures::executor::block_on;
use ledger_bundle::{Bundle, Release, Releases};
use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
use ledger_core::{Entry, Error, Ledger, Origin, Undo};
use ledger_review::{Approval, Level, Standing, Trust};

use super::picture::{MANIFEST, Picture, Place, Skill, SkillId, manifest, occupant, support_file};
use super::run::{Done, Leave, ROOTS, Run};
use super::since_release;
use crate::world::put;

const FIRST_PULLED: SkillId = 1_000_000;

pub(super) fn is_pulled(skill: SkillId) -> bool {
    skill >= FIRST_PULLED
}

/// Three releases, each with what it holds. The second has a skill that the others lack.
static RELEASES: LazyLock<(Releases, Vec<(Release, Picture)>)> = LazyLock::new(|| {
    let clock = Arc::new(ManualClock::default());
    let blobs = Arc::new(MemoryBlobs::new(clock.clone()));
    let releases = Releases::new(Ledger::new(blobs, Arc::<MemoryLog>::default(), Arc::<MemoryTree>::default(), clock));
    let mut published = Vec::new();
    for (number, names) in [&["p"][..], &["p", "q"], &["p"]].into_iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        let mut picture = Picture::new();
        for (id, name) in (FIRST_PULLED..).zip(names) {
            let version = id * 10 + number * 2;
            let files = [(MANIFEST, manifest(id, name, version)), ("x.md", support_file(id, version + 1))];
            files.iter().for_each(|(file, text)| put(&folder.path().join("team").join(name).join(file), text));
            let files = BTreeMap::from(files.map(|(file, text)| (file.to_owned(), text)));
            picture.insert(id, Skill { place: Place { root: ROOTS[0].into(), folder: format!("team/{name}") }, files });
        }
        let bundle = Bundle::open(folder.path()).unwrap();
        published.push((block_on(releases.publish("team", &bundle, &Origin::default())).unwrap().0, picture));
    }
    (releases, published)
});

pub(super) fn pull(run: &mut Run) {
    let (releases, published) = &*RELEASES;
    let (release, wanted) = run.rng.choice(published).unwrap();
    let leave = Leave { is_forced: run.one_in(3), ..Leave::default() };
    let pull = |ledger: &Ledger| Ok(block_on(releases.pull(release, ledger, ROOTS[0]))?.force(leave.is_forced));
    let Ok(done) = run.command(("pull", format!("{release}, force: {}", leave.is_forced)), &leave, pull) else {
        return;
    };
    done.assert_untouched_but(is_pulled);
    for (id, skill) in wanted.iter().filter(|(_, skill)| !done.names_as_left([&skill.place])) {
        for (name, text) in &skill.files {
            assert_eq!(done.after.get(id).and_then(|now| now.files.get(name)), Some(text), "untrue success");
        }
    }
}

/// Decides on any skill, live or held. If that is carried out, returns it as it was and its level now.
fn decide(
    run: &mut Run,
    kind: &str,
    decision: impl FnOnce(&Trust, &Standing) -> Result<Undo, Error>,
) -> Option<(Done, Standing, Level)> {
    let ledger = run.ledger();
    let trust = block_on(Trust::load(&ledger)).unwrap();
    let is_no_draft = |standing: &&Standing| standing.place != ledger_review::Place::Draft;
    let standing = run.rng.choice(trust.all()).filter(is_no_draft)?.clone();
    // A held copy of a skill that has since come back elsewhere would make two of it.
    let now = run.picture();
    let id = run.skill_of(&standing);
    let copies = trust.all().iter().filter(is_no_draft).filter(|other| run.skill_of(other) == id).count();
    let is_elsewhere = |picture: &Picture| picture.get(&id).is_some_and(|skill| skill.place != place_of(&standing));
    let is_held = standing.place == ledger_review::Place::Held;
    if copies > 1 || is_elsewhere(&now) || (is_held && is_elsewhere(&run.recorded_picture())) {
        return None;
    }
    let came_back_elsewhere = |entry: &Entry| {
        entry.extra.contains_key("returns") && entry.extra.get("came_from").is_some_and(|from| *from == standing.name())
    };
    if is_held && run.history().iter().any(came_back_elsewhere) {
        return None;
    }
    if matches!(kind, "block" | "quarantine") {
        run.ever_held.insert(id);
    }
    let leave = Leave { decisions: [standing.name()].into(), may_change_locks: kind == "approve", ..Leave::default() };
    let done = run.command((kind, standing.name()), &leave, |_| decision(&trust, &standing)).ok()?;
    let place = place_of(&standing);
    let meant = [occupant(&done.before, &place), occupant(&done.after, &place)];
    done.assert_untouched_but(|id| meant.contains(&Some(id)));
    let level = block_on(Trust::load(&ledger)).unwrap().find(&standing.name()).unwrap().level;
    Some((done, standing, level))
}

fn place_of(standing: &Standing) -> Place {
    Place { root: standing.root.clone(), folder: standing.skill.clone() }
}

pub(super) fn approve(run: &mut Run) {
    let approve = |trust: &Trust, standing: &Standing| block_on(trust.approve(standing, &Approval::default()));
    if let Some((done, standing, level)) = decide(run, "approve", approve) {
        assert!(level == Level::Trusted && occupant(&done.after, &place_of(&standing)).is_some(), "untrue success");
        assert_ne!(standing.level, Level::Blocked, "decision changed unasked: a blocked skill was approved");
    }
}

pub(super) fn hold(run: &mut Run) {
    let blocks = run.rng.bool();
    let hold = |trust: &Trust, standing: &Standing| match blocks {
        true => block_on(trust.block(standing)),
        false => block_on(trust.quarantine(standing)),
    };
    if let Some((done, standing, level)) = decide(run, if blocks { "block" } else { "quarantine" }, hold) {
        let expected = if blocks || standing.level == Level::Blocked { Level::Blocked } else { Level::Quarantined };
        assert_eq!((level, occupant(&done.after, &place_of(&standing))), (expected, None), "untrue success");
    }
}

pub(super) fn unblock(run: &mut Run) {
    if let Some((done, _, level)) = decide(run, "unblock", |trust, standing| trust.unblock(standing)) {
        assert_eq!((level, &done.after), (Level::Quarantined, &done.before), "untrue success");
    }
}

/// Adopting a root approves what it holds, and lifts no block or quarantine.
pub(super) fn adopt(run: &mut Run) {
    run.record();
    let before = run.facts();
    if !since_release::set_adopted(&mut run.store, ROOTS[1], true) {
        return;
    }
    run.trace.push(format!("adopt {}", ROOTS[1]));
    block_on(run.ledger().record(&since_release::adoption())).unwrap();
    let after = run.facts();
    assert_eq!((after.decisions, after.held), (before.decisions, before.held));
    assert_eq!(run.recorded_picture(), before.picture);
}
