//! `skill.md`, in any case.

use crate::trust::level;
use crate::world::{World, column, manifest};

#[test]
fn a_manifest_in_any_case_marks_a_skill_that_can_be_named_moved_and_restored() {
    for name in ["skill.md", "Skill.md", "SKILL.MD", "sKiLl.Md"] {
        let world = World::empty();
        world.add_skill("other");
        world.write(&format!("dev/low/{name}"), manifest("low"));
        world.write("dev/low/skills/notes.md", "not a manifest");
        world.ok("init skills");
        assert_eq!(column(&world.json("list"), "skill"), ["dev/low", "other"]);
        assert_eq!(level(&world, "dev/low"), "trusted");

        world.ok("skill patch low --old 'Do low' --new 'Do less'");
        assert!(world.read(&format!("dev/low/{name}")).contains("Do less") && !world.has("dev/low/SKILL.md"));
        world.refuses(&format!("skill remove-file low {name}"), 1, "a skill needs its SKILL.md");
        world.rename("dev/low", "low");
        assert_eq!(world.entry("record")["action"], "move");

        let before = world.files();
        world.remove("low");
        assert_eq!(world.entry("record")["action"], "delete");
        world.ok("restore low -y");
        assert_eq!(world.files(), before);
        world.ok("bundle pack skills/low -o low.tgz");
    }
}

#[test]
fn changing_the_case_of_the_manifest_is_an_edit() {
    let world = World::with(&["foo"]);
    let before = world.files();
    world.rename("foo/SKILL.md", "foo/skill.md");
    let entry = world.entry("record");
    assert_eq!(entry["action"], "edit");
    world.undo(entry["id"].as_str().unwrap());
    assert_eq!(world.files(), before);
}

#[test]
fn a_root_that_is_one_skill_stays_so_with_a_skill_md_among_its_references() {
    let world = World::empty();
    world.write("SKILL.md", manifest("skills"));
    world.write("references/skill.md", "How to write a skill.");
    world.ok("init skills");
    assert_eq!(column(&world.json("list"), "skill"), ["."]);
}
