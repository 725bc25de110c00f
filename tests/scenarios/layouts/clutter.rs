//! What operating systems and editors drop into a skill.

use serde_json::json;

use crate::trust::level;
use crate::world::World;

const CLUTTER: [&str; 9] = [
    ".DS_Store",
    "._SKILL.md",
    "Thumbs.db",
    ".SKILL.md.swp",
    ".SKILL.md.swn",
    "SKILL.md~",
    "#SKILL.md#",
    "4913",
    "a.md:Zone.Identifier",
];

#[test]
fn clutter_is_no_change_costs_no_approval_and_is_not_packed() {
    let world = World::with(&["foo"]);
    world.ok("bundle pack skills/foo -o clean.tgz");
    for content in ["first", "second"] {
        CLUTTER.iter().for_each(|name| world.write(&format!("foo/{name}"), content));
        world.shell("ln -sf user@host.1 'skills/foo/.#SKILL.md'; ln -sf user@host.1 'skills/.#notes'").exits(0);
        world.assert_settled();
        assert_eq!(level(&world, "foo"), "trusted");
    }
    world.shell("skledger bundle pack skills/foo -o cluttered.tgz; cmp clean.tgz cluttered.tgz").exits(0);
}

#[test]
fn files_that_only_look_like_clutter_are_recorded() {
    let world = World::with(&["foo"]);
    for name in ["movie.swf", "notes.bak", "#1.md", "old~/a.md", "data.tmp", ".nfsrc"] {
        world.write(&format!("foo/{name}"), "kept");
        world.record();
    }
}

#[test]
fn clutter_holds_up_no_undo_and_is_never_removed() {
    let world = World::with(&["foo"]);
    world.add_skill("new");
    let creation = world.record();
    world.write("new/.DS_Store", "view");
    world.undo(&creation);
    assert!(!world.has("new/SKILL.md") && world.has("new/.DS_Store"));
    world.assert_settled();
}

/// A pattern with `!` has clutter recorded, as release 0.1.0 did.
fn with_recorded_clutter() -> (World, String) {
    let world = World::with(&["other"]);
    world.ok("config set ignore !.DS_Store");
    world.add_skill("foo");
    world.write("foo/.DS_Store", "first");
    world.record();
    world.write("foo/.DS_Store", "second");
    world.write("foo/SKILL.md", "edited");
    let edit = world.record();
    world.ok("trust approve foo -y");
    world.ok("snapshot create then");
    world.ok("config unset ignore");
    (world, edit)
}

#[test]
fn clutter_that_was_recorded_may_change_or_go_without_a_trace() {
    for change in ["true", "echo third > skills/foo/.DS_Store", "rm skills/foo/.DS_Store"] {
        let (world, edit) = with_recorded_clutter();
        world.shell(change).exits(0);
        world.assert_settled();
        world.ok("status --against then --exit-code");
        assert_eq!(world.json("diff"), json!([]));
        assert_eq!(level(&world, "foo"), "trusted");

        assert_eq!(world.undo(&edit).err, "");
        assert_ne!(world.read("foo/SKILL.md"), "edited");
        assert_eq!(world.ok("snapshot restore then -y").err, "");
        assert_eq!(level(&world, "foo"), "trusted");
        world.ok("skill delete foo");
        world.assert_settled();
    }
}

#[test]
fn clutter_that_was_recorded_comes_back_with_its_skill() {
    let (world, _) = with_recorded_clutter();
    let before = world.files();
    world.remove("foo");
    world.ok("restore foo -y");
    assert_eq!(world.files(), before);
    world.assert_settled();
}

#[test]
fn a_folder_that_only_clutter_has_kept_gets_no_file_of_its_blocked_skill_back() {
    for clutter in ["foo/.DS_Store", "foo/scripts/__pycache__/run.pyc"] {
        let world = World::with(&["foo"]);
        world.remove("foo/references/a.md");
        let id = world.record();
        world.write(clutter, "clutter");
        world.run("trust block foo -y");
        world.changes_nothing(&format!("undo {id} -y")).exits(3);
    }
}
