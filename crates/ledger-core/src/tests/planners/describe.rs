//! From two trees to entries.

use super::*;
use crate::difference::Difference;
use crate::plan::describe::baseline;
use crate::plan::restore::change_since;

fn summary(entries: &[Entry]) -> Vec<(&str, &str)> {
    entries.iter().map(|entry| (&*entry.action, &*entry.skill)).collect()
}

#[test]
fn each_skill_gets_one_entry_and_deletions_come_first() {
    let before = tree(&[("a/SKILL.md", "a"), ("a/same", "same"), ("z/SKILL.md", "z")]);
    let after = tree(&[("a/SKILL.md", "a, edited"), ("a/same", "same"), ("b/SKILL.md", "b"), ("notes", "loose")]);
    let entries = entries(&before, &after);
    assert_eq!(summary(&entries), [("delete", "z"), ("edit", ""), ("edit", "a"), ("create", "b")]);
    assert_eq!(paths_of(&entries[2].after), ["a/SKILL.md"]);
}

#[test]
fn a_skill_with_the_same_manifest_at_another_path_has_moved() {
    let entry = only_entry(&tree(&[("a/SKILL.md", "text")]), &tree(&[("b/SKILL.md", "text")]));
    assert_eq!((&*entry.action, &*entry.skill, entry.moved_to.as_deref()), ("move", "a", Some("b")));
}

#[test]
fn a_shared_support_file_alone_is_no_move_but_leaves_a_doubt() {
    let before = tree(&[("a/SKILL.md", "one"), ("a/notes", "shared")]);
    let after = tree(&[("b/SKILL.md", "another"), ("b/notes", "shared")]);
    let entries = entries(&before, &after);
    assert_eq!(summary(&entries), [("delete", "a"), ("create", "b")]);
    assert!(entries[0].is_unsure());
}

#[test]
fn a_move_into_the_archive_is_an_archiving_and_the_way_back_a_restore() {
    let live = tree(&[("a/SKILL.md", "text")]);
    let archived = tree(&[(".archive/a/SKILL.md", "text")]);
    assert_eq!(summary(&entries(&live, &archived)), [("archive", "a")]);
    assert_eq!(only_entry(&archived, &live).moved_from.as_deref(), Some(".archive/a"));
}

#[test]
fn a_category_that_went_is_listed_by_each_skill_that_was_in_it() {
    let entries = entries(&tree(&[("dev/a/SKILL.md", "a"), ("dev/b/SKILL.md", "b")]), &Tree::new());
    assert_eq!(paths_of(&entries[0].before), ["dev", "dev/a", "dev/a/SKILL.md"]);
    assert_eq!(paths_of(&entries[1].before), ["dev", "dev/b", "dev/b/SKILL.md"]);
}

#[test]
fn an_empty_root_gets_a_baseline_too() {
    assert_eq!(
        summary(&baseline(Difference::new(ROOT, &Tree::new(), &Tree::new()), &Origin::default())),
        [("baseline", "")]
    );
}

#[test]
fn the_change_since_then_leaves_out_other_skills_and_the_mode_of_a_category() {
    let then = tree(&[("dev/a/SKILL.md", "old"), ("dev/b/SKILL.md", "old")]);
    let now = tree(&[("dev/a/SKILL.md", "new"), ("dev/b/SKILL.md", "new")]);
    let now = with_node(now, "dev", Node::Dir { mode: Some(0o700) });
    assert_eq!(paths_of(&change_since(ROOT, &path("dev/a"), &then, &now).before), ["dev/a/SKILL.md"]);
}
