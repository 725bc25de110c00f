//! What belongs to a deleted skill, and which deletions belong together.

use super::*;
use crate::plan::deletions::DeletionRun;
use crate::plan::fill::FillSearch;
use crate::plan::leftovers::{database_group, is_leftover};
use crate::{State, action};

const MANIFEST: (&str, &str) = ("a/SKILL.md", "text");

/// The filled paths of a deletion on 2 December, after `removed` left the skill by an entry like `template`.
fn filled_after(removed: &[&str], template: Entry) -> Vec<String> {
    let files: Vec<_> = removed.iter().map(|name| (*name, *name)).chain([MANIFEST]).collect();
    let removal = Entry { before: only_entry(&tree(&files), &tree(&[MANIFEST])).before, ..template };
    let mut deletion = only_entry(&tree(&[MANIFEST]), &Tree::new());
    deletion.evidence.insert("session_id".into(), "tidying".into());

    let mut search = FillSearch::new(&deletion, &path("a"), day("2026-12-02"));
    search.read(&removal, &path("a"));
    search.finish(&mut deletion);
    deletion.fillable().into_iter().map(|(path, _)| path.to_string()).collect()
}

fn entry_at(time: &str, action: &str, origin: Origin) -> Entry {
    Entry { ts: time.into(), ..Entry::new(action, &origin) }
}

fn just_before(action: &str) -> Entry {
    entry_at("2026-12-01T23:30:00Z", action, Origin::default())
}

/// The skills of the run among entries that are given newest first, as batch, action and skill.
fn run_of(entries: &[(&str, &str, &str)]) -> Vec<String> {
    let mut run = DeletionRun::default();
    for &(batch, action, skill) in entries {
        let items = vec![Item::new(&path(skill), file("text"))];
        let after = if action == action::EDIT { items.clone() } else { Vec::new() };
        run.read(Entry {
            batch: batch.into(),
            action: action.into(),
            skill: skill.into(),
            before: items,
            after,
            ..Entry::default()
        });
    }
    run.finish().into_iter().map(|entry| entry.skill).collect()
}

#[test]
fn a_file_that_left_within_the_hour_is_filled_with_its_folder() {
    assert_eq!(filled_after(&["a/docs/page"], just_before(action::EDIT)), ["a/docs", "a/docs/page"]);
}

#[test]
fn a_file_that_left_earlier_is_filled_only_if_the_same_session_removed_it() {
    let earlier = |origin| entry_at("2026-12-01T10:00:00Z", action::EDIT, origin);
    assert_eq!(filled_after(&["a/notes"], earlier(Origin::default())), [""; 0]);
    assert_eq!(filled_after(&["a/notes"], earlier(Origin::default().session("tidying"))), ["a/notes"]);
}

#[test]
fn a_file_that_was_removed_by_name_is_not_filled() {
    assert_eq!(filled_after(&["a/notes"], just_before(action::REMOVE_FILE)), [""; 0]);
}

#[test]
fn a_side_file_is_filled_only_with_its_database_and_a_temporary_file_never() {
    let removed = ["a/kb.db", "a/kb.db-wal", "a/other.db-wal", "a/notes.swp"];
    assert_eq!(filled_after(&removed, just_before(action::EDIT)), ["a/kb.db", "a/kb.db-wal"]);
}

#[test]
fn a_name_that_only_sounds_temporary_is_no_leftover() {
    let is_leftover = |name| is_leftover(&path(name), |_| false);
    assert_eq!(["index.lock", "kb.db-journal", "#notes#"].map(is_leftover), [true; 3]);
    assert_eq!(["Cargo.lock", "trading-journal", "berlin-wal"].map(is_leftover), [false; 3]);
}

#[test]
fn a_side_file_leads_to_its_whole_database() {
    assert_eq!(
        database_group(&path("kb.db-shm")),
        ["kb.db", "kb.db-wal", "kb.db-shm", "kb.db-journal", "kb.db.wal"].map(path)
    );
}

#[test]
fn a_run_of_deletions_passes_over_a_block_and_ends_at_an_edit() {
    let entries = [
        ("5", action::EDIT, "later"),
        ("4", action::DELETE, "a"),
        ("3", action::BLOCK, "held"),
        ("2", action::DELETE, "b"),
        ("1", action::EDIT, "edited"),
        ("0", action::DELETE, "earlier"),
    ];
    assert_eq!(run_of(&entries), ["a", "b"]);
}

#[test]
fn a_run_of_deletions_leaves_out_what_was_archived_before_it() {
    assert_eq!(run_of(&[("2", action::DELETE, "wiped"), ("1", action::ARCHIVE, "retired")]), ["wiped"]);
}

#[test]
fn five_deletions_or_an_emptied_root_raise_the_alarm() {
    let deletion = |skill: &str| Entry {
        root: ROOT.into(),
        skill: skill.into(),
        ..Entry::new(action::DELETE, &Origin::default())
    };
    let deletions = ["b", "c", "d", "e", "f"].map(deletion);
    let deletions = deletions.each_ref();
    let mut state = State::default();
    assert_eq!(state.alarm_for(&deletions[..1]).unwrap().emptied_roots, [ROOT]);
    state.trees.insert(ROOT.into(), tree(&[MANIFEST]).into());
    assert_eq!(state.alarm_for(&deletions[..4]), None);
    assert_eq!(state.alarm_for(&deletions).unwrap().skills.len(), 5);
}
