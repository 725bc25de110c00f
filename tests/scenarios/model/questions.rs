//! `cat`, `blame` and the versions that `bisect` tries are all of the skill that was asked about.

use futures::executor::block_on;
use ledger_core::{LineSource, RelPath};

use super::by_hand;
use super::picture::{MANIFEST, occupant, owner};
use super::run::Run;
use super::undoing::Moment;

pub(super) fn versions_and_blame(run: &mut Run) {
    let Some((id, skill)) = by_hand::any_skill(run).filter(|(_, skill)| !skill.place.is_archived()) else { return };
    run.trace.push(format!("blame {}", skill.place.name()));
    let before = run.facts();
    let ledger = run.ledger();
    let versions = block_on(ledger.versions_of_skill(&skill.place.name())).unwrap();
    let manifest = RelPath::new(MANIFEST).unwrap();
    let blame = block_on(ledger.blame(&versions, &manifest)).unwrap();
    assert_eq!(run.facts(), before, "a question changed something");
    // A lost entry may have been the one that told two skills apart.
    if run.is_damaged {
        return;
    }

    let mut files = versions.present.clone();
    for step in &versions.steps {
        step.take_back(&mut files);
        for digest in files.iter().filter_map(|(_, node)| node.digest()) {
            assert_eq!(owner(&run.texts[&digest]), id, "wrong skill: the version before {}", step.entry.id);
        }
    }
    assert!(blame.lines.iter().map(|(line, _)| &line[..]).eq(skill.files[MANIFEST].lines().map(str::as_bytes)));
    for (line, source) in &blame.lines {
        let LineSource::Entry(index) = *source else { continue };
        let entry = &blame.entries[index];
        let mut written = entry.after.iter().filter_map(|item| item.node.as_ref()?.digest());
        let has_the_line = |text: &str| owner(text) == id && text.lines().any(|own| own.as_bytes() == line);
        assert!(written.any(|digest| has_the_line(&run.texts[&digest])), "{} did not write {line:?}", entry.id);
    }
}

pub(super) fn cat_at(run: &mut Run) {
    let moment = Moment::any(run);
    let Some((id, skill)) = by_hand::any_skill(run) else { return };
    if run.is_damaged || run.is_trimmed {
        return;
    }
    run.trace.push(format!("cat {} --at {}", skill.place.name(), moment.name));
    let ledger = run.ledger();
    let (roots, seq) = moment.state(&ledger).unwrap();
    let found = block_on(ledger.folder_then(&skill.place.name(), roots, Some(seq)));
    let found = found.ok().map(|(root, folder)| format!("{root}:{folder}"));
    match moment.picture.get(&id) {
        Some(then) => assert_eq!(found, Some(then.place.name()), "wrong skill"),
        None => {
            let now = run.picture();
            let is_of_a_deleted_namesake =
                occupant(&moment.picture, &skill.place).is_some_and(|other| !now.contains_key(&other));
            assert_eq!(found.is_some(), is_of_a_deleted_namesake, "wrong skill");
        }
    }
}
