//! The decision for each path of an undo.

use std::collections::BTreeMap;

use super::*;
use crate::plan::merge::MergeTexts;
use crate::plan::reversal::{Options, Reversal};
use crate::plan::rollback::{RootPlan, plan};
use crate::{Conflict, Decision, Error, Omission, OmissionReason, Result};

const FORCE: Options = Options {
    force: true,
    exact: false,
    only_certain: false,
    with_git: false,
    skip_missing: false,
    only_deletions: false,
    paths: Vec::new(),
    roots_of_paths: BTreeMap::new(),
    links_and_targets: Vec::new(),
};

fn try_undo(entry: &Entry, disk: &RootOnDisk, options: &Options, texts: &mut MergeTexts) -> Result<RootPlan> {
    plan(ROOT, &[&Reversal::of(entry, Tree::new(), &[], options)?], disk, options, texts)
}

fn undo(entry: &Entry, now: &Tree, options: &Options) -> RootPlan {
    try_undo(entry, &on_disk(now), options, &mut MergeTexts::default()).unwrap()
}

fn decisions(plan: &RootPlan) -> Vec<(&str, Decision)> {
    plan.steps.iter().map(|step| (str::from_utf8(step.change.path.as_bytes()).unwrap(), step.decision)).collect()
}

fn skill(text: &str) -> Tree {
    tree(&[("a/SKILL.md", text)])
}

fn fetched(texts: &[&str]) -> MergeTexts {
    let mut fetched = MergeTexts::default();
    for text in texts {
        fetched.add_fetched(Digest::of(text), Some(text.to_string().into()));
    }
    fetched
}

#[test]
fn a_file_that_is_as_the_edit_left_it_gets_its_old_content() {
    let plan = undo(&only_entry(&skill("old"), &skill("new")), &skill("new"), &Options::default());
    assert_eq!(decisions(&plan), [("a/SKILL.md", Decision::Restore)]);
    assert_eq!(plan.steps[0].change.after, Some(file("old")));
}

#[test]
fn a_change_that_is_undone_already_takes_no_step() {
    assert_eq!(undo(&only_entry(&skill("old"), &skill("new")), &skill("old"), &Options::default()).steps, []);
}

#[test]
fn a_merge_asks_for_its_three_texts_and_then_keeps_the_later_edit() {
    let [before, after, now] = ["1\n2\n3\n4\n5\n", "ONE\n2\n3\n4\n5\n", "ONE\n2\n3\n4\nFIVE\n"];
    let edit = only_entry(&skill(before), &skill(after));
    let mut unread = MergeTexts::default();
    try_undo(&edit, &on_disk(&skill(now)), &Options::default(), &mut unread).unwrap();
    assert_eq!(unread.to_fetch.len(), 3);

    let mut texts = fetched(&[before, after, now]);
    let plan = try_undo(&edit, &on_disk(&skill(now)), &Options::default(), &mut texts).unwrap();
    assert_eq!(decisions(&plan), [("a/SKILL.md", Decision::Merge)]);
    assert_eq!(plan.steps[0].change.after, Some(file("1\n2\n3\n4\nFIVE\n")));
    assert!(texts.unstored_contents().eq(["1\n2\n3\n4\nFIVE\n"]));
}

#[test]
fn edits_of_the_same_line_conflict_and_force_takes_the_old_version() {
    let edit = only_entry(&skill("old\n"), &skill("new\n"));
    let disk = on_disk(&skill("newer\n"));
    let mut texts = fetched(&["old\n", "new\n", "newer\n"]);
    let refused = try_undo(&edit, &disk, &Options::default(), &mut texts).unwrap();
    assert_eq!(decisions(&refused), [("a/SKILL.md", Decision::Conflict(Conflict::ChangedSince))]);
    let forced = try_undo(&edit, &disk, &FORCE, &mut texts).unwrap();
    assert_eq!(decisions(&forced), [("a/SKILL.md", Decision::Force)]);
    assert_eq!(forced.steps[0].change.after, Some(file("old\n")));
}

#[test]
fn a_later_chmod_survives_the_undo_of_an_edit() {
    let now = with_node(skill("new"), "a/SKILL.md", file_with_mode("new", 0o600));
    let plan = undo(&only_entry(&skill("old"), &skill("new")), &now, &Options::default());
    assert_eq!(plan.steps[0].change.after, Some(file_with_mode("old", 0o600)));
}

#[test]
fn a_file_whose_old_version_is_lost_is_skipped_instead_of_merged() {
    let mut texts = fetched(&["new", "newer"]);
    texts.add_lost(Digest::of("old"));
    let edit = only_entry(&skill("old"), &skill("new"));
    let plan = try_undo(&edit, &on_disk(&skill("newer")), &Options::default(), &mut texts).unwrap();
    assert_eq!(decisions(&plan), [("a/SKILL.md", Decision::SkipMissing)]);
}

#[test]
fn undoing_a_creation_does_not_orphan_a_file_that_was_added_since() {
    let now = tree(&[("a/SKILL.md", "text"), ("a/later", "later")]);
    let plan = undo(&only_entry(&Tree::new(), &skill("text")), &now, &Options::default());
    assert_eq!(
        decisions(&plan),
        [("a/SKILL.md", Decision::Remove), ("a/later", Decision::Conflict(Conflict::AddedSince))]
    );
}

#[test]
fn a_folder_that_holds_an_ignored_file_stays() {
    let disk = on_disk_with_ignored(&skill("text"), "a/.git");
    let plan = try_undo(&only_entry(&Tree::new(), &skill("text")), &disk, &FORCE, &mut MergeTexts::default()).unwrap();
    assert_eq!(decisions(&plan), [("a", Decision::KeepFolder), ("a/SKILL.md", Decision::Remove)]);
}

#[test]
fn not_even_force_overwrites_what_was_never_recorded() {
    let removal = only_entry(&tree(&[("a/SKILL.md", "text"), ("a/data", "old")]), &skill("text"));
    let plan = try_undo(&removal, &on_disk_with_ignored(&skill("text"), "a/data"), &FORCE, &mut MergeTexts::default())
        .unwrap();
    assert_eq!(decisions(&plan), [("a/data", Decision::Conflict(Conflict::Unrecorded))]);
}

#[test]
fn a_path_that_cannot_be_seen_is_not_taken_for_undone() {
    let addition = only_entry(&skill("text"), &tree(&[("a/SKILL.md", "text"), ("a/data", "new")]));
    let plan = try_undo(
        &addition,
        &on_disk_with_ignored(&skill("text"), "a/data"),
        &Options::default(),
        &mut MergeTexts::default(),
    )
    .unwrap();
    assert_eq!(plan.omissions, [Omission::new(OmissionReason::NotRecorded, ROOT, &path("a/data"))]);
}

#[test]
fn nothing_is_written_through_a_link() {
    let removal = only_entry(
        &tree(&[("a/SKILL.md", "text"), ("a/docs/page", "old")]),
        &with_node(skill("text"), "a/docs", Node::NEW_FOLDER),
    );
    let now = with_node(skill("text"), "a/docs", Node::Link { target: "/etc".into() });
    let outcome = try_undo(&removal, &on_disk(&now), &FORCE, &mut MergeTexts::default());
    assert!(matches!(outcome, Err(Error::Outside { path, .. }) if path == "a/docs/page"));
}

#[test]
fn a_database_does_not_go_back_beside_a_later_side_file() {
    let with_database = |text| tree(&[("a/SKILL.md", "text"), ("a/kb.db", text)]);
    let edit = only_entry(&with_database("old"), &with_database("new"));
    let now = with_node(with_database("new"), "a/kb.db-wal", file("later rows"));
    let plan = undo(&edit, &now, &Options::default());
    assert_eq!(
        decisions(&plan),
        [("a/kb.db", Decision::Restore), ("a/kb.db-wal", Decision::Conflict(Conflict::Database))]
    );
}

#[test]
fn a_path_within_the_skill_narrows_the_undo_to_that_file() {
    let version = |text| tree(&[("a/SKILL.md", text), ("a/notes", text)]);
    let options = Options { paths: vec![path("notes")], ..Options::default() };
    let plan = undo(&only_entry(&version("old"), &version("new")), &version("new"), &options);
    assert_eq!(decisions(&plan), [("a/notes", Decision::Restore)]);
}

#[test]
fn a_filled_file_comes_back_with_its_skill_unless_the_undo_is_exact() {
    let mut deletion = only_entry(&skill("text"), &Tree::new());
    deletion.fill_with(vec![(path("a/notes"), file("notes"))]);
    let whole = undo(&deletion, &Tree::new(), &Options::default());
    assert_eq!(
        decisions(&whole),
        [("a", Decision::Restore), ("a/SKILL.md", Decision::Restore), ("a/notes", Decision::Fill)]
    );
    let exact = undo(&deletion, &Tree::new(), &Options { exact: true, ..Options::default() });
    assert_eq!(decisions(&exact), decisions(&whole)[..2]);
}
