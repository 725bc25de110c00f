//! A skill stays the same one when it moves, and a new skill under a reused name is another.

use serde_json::Value;

use crate::world::{World, column};

/// What `record` finds, as `action root:skill` and where that skill went or came from.
fn recorded(world: &World) -> Vec<String> {
    let describe = |entry: &Value| {
        let other = ["moved_to", "left_for", "came_from"].iter().find_map(|key| entry[key].as_str());
        let words = [entry["action"].as_str(), entry["skill"].as_str(), other];
        let doubt = if entry["unsure"] == true { "?" } else { "" };
        words.into_iter().flatten().collect::<Vec<_>>().join(" ") + doubt
    };
    world.json("record")["entries"].as_array().unwrap().iter().map(describe).collect()
}

fn rename_with_its_name(world: &World, old: &str, new: &str) {
    world.rename(old, new);
    let manifest = format!("{new}/SKILL.md");
    world.write(&manifest, world.read(&manifest).replace(&format!("name: {old}"), &format!("name: {new}")));
}

fn another_skill_named(world: &World, name: &str) {
    world.write(&format!("{name}/SKILL.md"), format!("---\nname: {name}\ndescription: Unrelated\n---\nNew.\n"));
}

fn with_a_second_root(skills: &[&str]) -> World {
    let world = World::with(skills);
    world.shell("mkdir other; skledger root add other").exits(0);
    world
}

#[test]
fn one_scan_tells_moves_from_copies_rewrites_and_reused_names() {
    let cases: [(fn(&World), &[&str]); 9] = [
        (|world| rename_with_its_name(world, "a", "c"), &["move a c"]),
        (
            |world| {
                world.rename("a", "c");
                another_skill_named(world, "a");
            },
            &["move a c", "create a"],
        ),
        (
            |world| _ = world.shell("cd skills; mv a t; mv b a; mv t b").exits(0),
            &["move a skills:b", "move b skills:a", "move a skills:b", "move b skills:a"],
        ),
        (|world| world.rename("a", "../other/a"), &["move a other:a", "move a skills:a"]),
        (|world| _ = world.shell("cd skills; cp -a a c; echo More. >> a/SKILL.md").exits(0), &["edit a", "create c"]),
        (
            |world| {
                world.shell("cp -a skills/a skills/c").exits(0);
                another_skill_named(world, "a");
            },
            &["edit a?", "create c"],
        ),
        (|world| _ = world.shell("cd skills; cp -a a c; mv a d").exits(0), &["move a c?", "create d"]),
        (
            |world| {
                world.remove("a");
                world.add_skill("c");
            },
            &["delete a", "create c"],
        ),
        (
            |world| {
                world.rename("a", "c");
                another_skill_named(world, "c");
            },
            &["delete a?", "create c"],
        ),
    ];
    for (change, expected) in cases {
        let world = with_a_second_root(&["a", "b"]);
        let before = world.files();
        change(&world);
        assert_eq!(recorded(&world), expected);
        world.assert_settled();
        world.undo(&format!("--batch {}", column(&world.json("log"), "batch")[0]));
        assert_eq!(world.files(), before, "{expected:?}");
        world.assert_settled();
    }
}

#[test]
fn skills_that_move_to_another_root_are_not_deleted_even_if_only_one_root_is_recorded() {
    let world = with_a_second_root(&["a", "b", "c", "d", "e"]);
    world.shell("mv skills/* other").exits(0);
    assert_eq!(world.ok("record skills").err, "");
    assert_eq!(world.json("list --deleted"), serde_json::json!([]));
    world.assert_settled();
}
