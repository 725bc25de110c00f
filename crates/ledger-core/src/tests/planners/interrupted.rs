//! Both sides of a change that a crash interrupted.

use super::*;
use crate::plan::interrupted::{wholly_done, wholly_undone};

#[test]
fn a_half_made_change_can_be_wholly_done_or_wholly_undone() {
    let before = tree(&[("a/one", "old"), ("a/two", "old")]);
    let after = tree(&[("a/one", "new"), ("a/two", "new"), ("b/three", "new")]);
    let halfway = tree(&[("a/one", "new"), ("a/two", "old")]);
    let disk = on_disk(&with_node(halfway, "b", Node::Dir { mode: Some(0o700) }));
    assert_eq!(wholly_done(&disk, &before.diff(&after)), after);
    assert_eq!(wholly_undone(&disk, &before.diff(&after)), before);
}

#[test]
fn a_file_that_someone_edited_after_the_crash_stays_on_both_sides() {
    let changes = tree(&[("a/one", "old")]).diff(&tree(&[("a/one", "new")]));
    let edited = tree(&[("a/one", "theirs")]);
    assert_eq!(wholly_done(&on_disk(&edited), &changes), edited);
    assert_eq!(wholly_undone(&on_disk(&edited), &changes), edited);
}

#[test]
fn a_folder_that_was_to_go_stays_for_a_file_that_someone_put_in_it() {
    let changes = tree(&[("a/one", "old")]).diff(&Tree::new());
    let disk = on_disk(&tree(&[("a/one", "old"), ("a/theirs", "theirs")]));
    assert_eq!(wholly_done(&disk, &changes), tree(&[("a/theirs", "theirs")]));
}
