//! Snapshots, redaction, trimming, collection, and repair after damage.

use std::collections::BTreeSet;
use std::fs;

use futures::executor::block_on;
use ledger_bundle::Snapshot;
use ledger_core::{Digest, Entry, Error, Origin, RelPath, Secret};

use super::picture::{owner, version};
use super::run::{Facts, Leave, Run};
use super::{by_hand, changes, since_release};

pub(super) fn create_snapshot(run: &mut Run) {
    let name = format!("snapshot-{}", run.next_number());
    run.trace.push(format!("create {name}"));
    let picture = run.picture();
    block_on(Snapshot::create(&run.ledger(), &name, Default::default(), Default::default(), &Origin::default()))
        .unwrap();
    run.snapshots.push((name, picture));
}

/// Erases `secret`. It must take every stored one of `meant`, and nothing for which `may_go` does not hold.
fn redact(run: &mut Run, secret: &Secret, meant: &BTreeSet<Digest>, may_go: impl Fn(&str) -> bool) {
    let before = run.facts();
    let ledger = run.ledger();
    let plan = block_on(ledger.plan_redaction(secret));
    assert_eq!(run.facts(), before, "a dry run changed something");
    match plan {
        Err(Error::NotFound { .. }) => {}
        plan => {
            let plan = plan.unwrap();
            block_on(ledger.redact(&plan, &Origin::default())).unwrap();
            run.redacted.extend(plan.blobs.keys());
            run.outcomes.push("redact: done".into());
        }
    }
    let after = run.facts();
    assert_eq!(after.picture, before.picture);
    run.check_decisions(&before, &after, &Leave::default());
    assert!(after.blobs.is_disjoint(meant), "untrue success: a version outlived its redaction");
    for gone in before.blobs.difference(&after.blobs) {
        assert!(may_go(&run.texts[gone]), "content lost: {:?} was not meant", run.texts[gone]);
    }
}

pub(super) fn redact_path(run: &mut Run) {
    let Some((id, skill)) = by_hand::any_skill(run) else { return };
    let name = run.rng.choice(by_hand::FILES).unwrap();
    run.trace.push(format!("redact {:?}/{name}", skill.place));
    let mut meant = BTreeSet::new();
    if !run.is_damaged {
        for entry in run.history() {
            let change = changes::of(&[entry], &run.texts).remove(&id).unwrap_or_default();
            meant.extend(change.files.get(name).into_iter().flatten().flatten().map(Digest::of));
        }
    }
    let path = RelPath::new(format!("{}/{name}", skill.place.folder)).unwrap();
    // A deleted skill that had this path has no other name, so its versions go too.
    let now = run.picture();
    let tells_every_move = !run.is_damaged && !run.is_trimmed;
    let may_go = |text: &str| owner(text) == id || !now.contains_key(&owner(text)) || !tells_every_move;
    redact(run, &Secret::Path { root: Some(skill.place.root), path }, &meant, may_go);
}

pub(super) fn redact_text(run: &mut Run) {
    let files: Vec<_> = run.texts.values().filter(|text| !text.starts_with("---")).cloned().collect();
    let Some(text) = run.rng.choice(files) else { return };
    let Some(secret) = since_release::containing(version(&text)) else { return };
    run.trace.push(format!("redact what holds {}", version(&text)));
    redact(run, &secret, &[Digest::of(&text)].into(), |gone| gone == text);
}

/// The contents that must outlive any trim: the recorded state, each deleted skill, and each snapshot.
fn lasting_contents(run: &Run) -> BTreeSet<Digest> {
    let state = run.state();
    let deletions: Vec<Entry> = state.skills().iter().filter_map(|skill| state.deletion(skill).cloned()).collect();
    let mut contents: BTreeSet<_> =
        deletions.iter().flat_map(|entry| &entry.before).filter_map(|item| item.node.as_ref()?.digest()).collect();
    for picture in run.snapshots.iter().map(|(_, picture)| picture).chain([&run.recorded_picture()]) {
        contents.extend(picture.values().flat_map(|skill| skill.files.values()).map(Digest::of));
    }
    &contents - &run.redacted
}

/// Checks that upkeep has touched no file and no decision, and has kept `lasting`.
fn check_upkeep(run: &mut Run, before: &Facts, lasting: &BTreeSet<Digest>) -> Facts {
    let after = run.facts();
    assert_eq!(after.picture, before.picture);
    run.check_decisions(before, &after, &Leave::default());
    assert!(after.blobs.is_superset(lasting), "content lost: a present, deleted or snapshotted file is gone");
    for (name, _) in &run.snapshots {
        block_on(Snapshot::load(&run.ledger(), name)).expect("content lost: a snapshot is gone");
    }
    after
}

pub(super) fn trim_and_collect(run: &mut Run) {
    let cap = run.rng.u64(1..12_000);
    run.trace.push(format!("gc to {cap} bytes"));
    let before = run.facts();
    let lasting = lasting_contents(run);
    let skills = run.state().skills();
    let mut retention = run.ledger().retention().clone();
    retention.max_log_bytes = cap;
    let ledger = run.ledger().with_retention(retention);
    let planned = block_on(ledger.plan_gc()).unwrap();
    assert_eq!(run.facts(), before, "a dry run changed something");
    let done = block_on(ledger.gc()).unwrap();
    run.is_trimmed |= done.dropped_entries > 0;
    run.outcomes.push(format!("gc: {}", if done.is_empty() { "nothing to do" } else { "done" }));
    let after = check_upkeep(run, &before, &lasting);
    assert_eq!(&before.blobs - &after.blobs, planned.blobs.iter().map(|blob| blob.digest).collect(), "untrue plan");
    assert_eq!(run.state().skills(), skills, "content lost: a skill is forgotten");
}

/// Drops or spoils some lines of the log, or spoils the checkpoint.
fn damage(run: &mut Run) {
    let folder = run.store.path().join("log");
    let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| fs::metadata(file).unwrap().len() > 0);
    files.sort();
    let file = run.rng.choice(files).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let start = run.rng.usize(..lines.len());
    let end = run.rng.usize(start + 1..=lines.len());
    let how = if run.rng.bool() && !file.ends_with("checkpoint.json") {
        lines.drain(start..end);
        "drop"
    } else {
        lines[start] = lines[start].replacen("\"ts\"", "ts", 1);
        "spoil the first of"
    };
    run.trace.push(format!("{how} lines {start}..{end} of {:?}", file.file_name().unwrap()));
    fs::write(file, lines.concat()).unwrap();
    run.is_damaged = true;
}

pub(super) fn damage_and_repair(run: &mut Run) {
    if run.rng.bool() {
        return;
    }
    run.record();
    let before = run.facts();
    let lasting = lasting_contents(run);
    let skills = run.state().skills();
    damage(run);
    let ledger = run.ledger();
    block_on(ledger.gc()).unwrap();
    assert_eq!(block_on(ledger.repair(&Origin::default())).unwrap().faults, []);
    block_on(ledger.gc()).unwrap();
    fs::remove_dir_all(run.store.path().join("cache")).unwrap();
    run.outcomes.push("repair: done".into());
    let after = check_upkeep(run, &before, &lasting);
    assert!(after.blobs.is_superset(&before.blobs), "content lost: damage led to a deleted blob");
    assert_eq!(run.state().skills(), skills, "content lost: a skill is forgotten, or counts as deleted again");
}

pub(super) fn accept_losses(run: &mut Run) {
    if since_release::accept_losses(&run.ledger()) {
        run.trace.push("accept the losses".into());
        trim_and_collect(run);
    }
}

/// The store is sound, and its cache has changed no answer.
pub(super) fn check_the_end(run: &mut Run) {
    run.record();
    assert_eq!(block_on(run.ledger().verify()).unwrap().faults, []);
    let cached = run.state();
    fs::remove_dir_all(run.store.path().join("cache")).unwrap();
    assert!(run.state() == cached, "the log does not give the cached state");
}
