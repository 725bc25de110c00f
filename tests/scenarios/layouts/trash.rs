//! Folders that agents do not load from.

use crate::world::{World, column};

const SKILLS: [&str; 6] = ["a", "b", "c", "d", "dev/e", "stays"];

fn trash_five(world: &World, trash: &str) {
    for skill in &SKILLS[..5] {
        world.rename(skill, &format!("{trash}/{}", skill.trim_start_matches("dev/")));
    }
}

#[test]
fn skills_that_move_into_the_trash_are_a_mass_deletion_and_return_to_their_places() {
    for trash in [".trash/1f3a", ".Trash", ".Trash-1000/files", ".stversions", "dev/.trash", ".restore-backups/1"] {
        let world = World::with(&SKILLS);
        let before = world.files();
        trash_five(&world, trash);
        world.ok("record").warns("5 skills deleted at once");
        assert_eq!(column(&world.json("list"), "skill"), ["stays"]);
        assert_eq!(column(&world.json("trust list"), "skill"), ["stays"]);
        world.ok("restore --all -y");
        assert_eq!(world.files(), before, "{trash}");
    }
}

#[test]
fn emptying_the_trash_is_no_second_alarm_and_the_skills_still_return_to_their_places() {
    for restore in ["restore --all -y", "restore a -y; skledger restore b -y; skledger restore --all -y"] {
        for is_recorded in [true, false] {
            let world = World::with(&SKILLS);
            let before = world.files();
            trash_five(&world, ".trash/1f3a");
            world.ok("record");
            world.remove(".trash");
            if is_recorded {
                assert_eq!(world.ok("record").err, "");
                assert_eq!(world.ok("status").err.matches("deleted at once").count(), 1);
                assert_eq!(column(&world.json("list --deleted"), "skill"), SKILLS[..5]);
            }
            world.shell(&format!("skledger {restore}")).exits(0);
            assert_eq!(world.files(), before);
            assert_eq!(world.ok("status").err, "");
        }
    }
}

#[test]
fn a_wiped_root_gets_its_trash_back_as_trash() {
    let world = World::with(&["a", ".trash/1/old"]);
    let before = world.files();
    world.shell("rm -r skills; skledger record; skledger restore --all -y").exits(0);
    assert_eq!(world.files(), before);
}

#[test]
fn a_skill_that_was_only_ever_seen_in_the_trash_comes_back_outside_it() {
    for is_emptied in [false, true] {
        let world = World::with(&["a", ".trash/1/old"]);
        if is_emptied {
            world.remove(".trash");
        }
        world.ok("restore old -y");
        assert_eq!(column(&world.json("list"), "skill"), ["a", "old"]);
    }
}
