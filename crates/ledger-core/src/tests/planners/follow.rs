//! Which skill an undo reaches.

use std::collections::BTreeMap;

use super::*;
use crate::identity::{Lineage, Place};
use crate::plan::follow::{Followed, IfCannotReturn, Target, follow};
use crate::plan::reversal::{Obstacle, Options};
use crate::{Conflict, Omission, OmissionReason, action};

/// The one entry between each two of `versions`, by `seq` from 1.
fn history(versions: &[&[(&str, &str)]]) -> BTreeMap<u64, Entry> {
    let mut history = BTreeMap::new();
    for (seq, pair) in (1..).zip(versions.windows(2)) {
        let entry = only_entry(&tree(pair[0]), &tree(pair[1]));
        history.insert(seq, Entry { id: seq.to_string().as_str().into(), ..entry });
    }
    history
}

fn follow_the_first(history: BTreeMap<u64, Entry>, skills_now: &[&str], if_cannot_return: IfCannotReturn) -> Followed {
    let target = Target { entry: history[&1].clone(), seq: Some(1), unchanged_database_files: Tree::new() };
    let is_skill = |place: &Place| skills_now.contains(&&*place.path.to_lossy());
    follow(&[target], &Lineage::new(history), &is_skill, &Options::default(), if_cannot_return).unwrap()
}

#[test]
fn an_edit_is_undone_where_its_skill_has_moved_and_not_in_the_one_that_took_its_name() {
    let history = history(&[
        &[("a/SKILL.md", "old")],
        &[("a/SKILL.md", "new")],
        &[("b/SKILL.md", "new")],
        &[("a/SKILL.md", "another"), ("b/SKILL.md", "new")],
    ]);
    let followed = follow_the_first(history, &["a", "b"], IfCannotReturn::Conflict);
    let [change] = &followed.reversals[0].changes[..] else { panic!() };
    assert_eq!((&change.path, &change.before), (&path("b/SKILL.md"), &Some(file("old"))));
}

#[test]
fn an_edit_of_a_skill_that_was_blocked_since_needs_that_undone_first() {
    let mut history = history(&[&[("a/SKILL.md", "old")], &[("a/SKILL.md", "new")], &[]]);
    history.get_mut(&2).unwrap().action = action::BLOCK.into();
    let followed = follow_the_first(history, &[], IfCannotReturn::Conflict);
    assert!(matches!(followed.reversals[0].obstacles[..], [Obstacle::NeedsSkill(_, Conflict::Held)]));
}

#[test]
fn a_deleted_skill_whose_place_is_taken_conflicts_or_is_left_out() {
    let history = history(&[&[("a/SKILL.md", "first")], &[], &[("a/SKILL.md", "another")]]);
    let refused = follow_the_first(history.clone(), &["a"], IfCannotReturn::Conflict);
    assert!(matches!(refused.reversals[0].obstacles[..], [Obstacle::Occupied(_)]));
    let left_out = follow_the_first(history, &["a"], IfCannotReturn::LeaveOut);
    assert!(left_out.reversals.is_empty());
    assert_eq!(left_out.omissions, [Omission::new(OmissionReason::ExistsAgain, ROOT, &path("a"))]);
}

#[test]
fn a_move_is_taken_back_from_where_the_skill_is_now() {
    let history = history(&[&[("a/SKILL.md", "text")], &[("b/SKILL.md", "text")], &[("c/SKILL.md", "text")]]);
    let moves = follow_the_first(history, &["c"], IfCannotReturn::Conflict).moves;
    let [pair] = &moves.pairs[..] else { panic!() };
    assert_eq!([pair.from.name(), pair.to.name()], ["r:c", "r:a"]);
}
