//! What a take-back leaves alone, and what a lock cannot see.

use crate::world::World;

#[test]
fn a_database_that_was_deleted_by_itself_does_not_return_in_an_old_version() {
    let world = World::with(&["foo"]);
    world.write("foo/data.db", "first");
    world.ok("lock foo");
    world.write("foo/notes.md", "A change.");
    world.write("foo/data.db", "second");
    world.record();
    world.remove("foo/data.db");
    world.record();
    world.ok("trust enforce");
    assert!(!world.has("foo/notes.md") && !world.has("foo/data.db"));
}

#[test]
fn a_locked_file_that_is_ignored_since_is_a_gap() {
    let world = World::with(&["foo"]);
    world.ok("lock foo");
    world.ok("config set ignore run.sh");
    world.run("status").prints("skills:foo is locked, but foo/scripts/run.sh is ignored, so no change to that is seen");
}

#[test]
fn a_database_that_was_made_again_since_a_change_does_not_return_in_its_first_version() {
    let world = World::with(&["foo"]);
    world.write("foo/data.db", "first");
    world.write("foo/data.db-wal", "first log");
    world.ok("lock foo");
    world.shell("rm skills/foo/data.db*; echo A change. > skills/foo/notes.md").exits(0);
    world.record();
    world.write("foo/data.db", "second");
    world.record();
    world.remove("foo/data.db");
    world.record();
    world.ok("trust enforce");
    assert!(!world.has("foo/notes.md") && !world.has("foo/data.db") && !world.has("foo/data.db-wal"));

    world.shell("echo third > skills/foo/data.db; echo third log > skills/foo/data.db-wal").exits(0);
    world.record();
    world.shell("rm skills/foo/data.db*; echo A change. > skills/foo/notes.md").exits(0);
    world.record();
    world.write("foo/data.db", "fourth");
    world.record();
    world.remove("foo");
    world.ok("trust enforce");
    assert!(world.read("foo/data.db") == "fourth" && !world.has("foo/data.db-wal"));
}

#[test]
fn a_database_that_went_on_after_a_move_does_not_return_as_it_was_before() {
    let world = World::with(&["foo"]);
    world.write("foo/data.db", "first");
    world.ok("lock foo");
    world.rename("foo", "bar");
    world.record();
    world.write("bar/data.db", "second");
    world.record();
    world.remove("bar");
    world.ok("trust enforce").prints("foo/data.db");
    assert!(world.has("foo/SKILL.md") && !world.has("foo/data.db"));
}
