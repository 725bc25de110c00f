//! A forced undo gives a place to the skill that had it first, and says what becomes of the other.

use crate::identity::another_skill_named;
use crate::world::{World, column, manifest};

#[test]
fn a_forced_undo_writes_nothing_of_a_skill_that_it_displaces_into_the_one_that_returns() {
    let world = World::with(&["foo", "bar"]);
    world.write("bar/SKILL.md", manifest("bar") + "More.\n");
    let edit = world.record();
    world.remove("foo");
    let deletion = world.record();
    world.rename("bar", "foo");
    world.ok(&format!("undo {edit} {deletion} --force -y")).warns("foo: the later skill is removed");
    assert_eq!(world.files(), World::with(&["foo"]).files());
}

#[test]
fn a_forced_undo_names_the_place_that_two_skills_were_to_come_back_to() {
    let world = World::with(&["foo"]);
    world.rename("foo", "bar");
    let moving = world.record();
    another_skill_named(&world, "foo");
    world.record();
    world.rename("foo", ".archive/foo");
    let archiving = world.record();
    let before = world.files();
    world.run(&format!("undo {moving} {archiving} -y")).exits(3);
    world.ok(&format!("undo {moving} {archiving} --force -y")).warns("foo: the later skill is removed");
    assert_eq!(world.files(), World::with(&["foo"]).files());
    world.ok(&format!("undo --batch {} -y", column(&world.json("log"), "batch")[0]));
    assert_eq!(world.files(), before);
}

#[test]
fn a_forced_undo_of_two_deletions_at_one_place_says_how_to_get_the_later_skill() {
    let world = World::with(&["foo"]);
    world.remove("foo");
    let first = world.record();
    another_skill_named(&world, "foo");
    let later_skill = world.read("foo/SKILL.md");
    world.record();
    world.remove("foo");
    let second = world.record();
    world.ok(&format!("undo {first} {second} --force -y")).warns("the later one stays deleted");
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
    world.rename("foo", "earlier");
    world.undo(&second);
    assert_eq!(world.read("foo/SKILL.md"), later_skill);
}

#[test]
fn a_skill_that_makes_way_and_goes_back_to_its_own_place_is_not_named_as_left() {
    let world = World::with(&["foo", "x"]);
    let start = world.files();
    world.rename("x", "y");
    let moving = world.record();
    world.remove("foo");
    let deletion = world.record();
    world.rename("y", "foo");
    world.record();
    world.write("foo/SKILL.md", manifest("x") + "More.\n");
    let edit = world.record();
    world.ok(&format!("undo {moving} {deletion} {edit} --force -y")).prints("Done.");
    assert_eq!(world.files(), start);
}
