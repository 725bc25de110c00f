//! Undo on a disk that ignores the case of names, as a Mac's does.

use crate::world::{World, manifest};

/// Its root is in the folder that `SKLEDGER_CASELESS` names, and has the skill `Foo`.
fn on_such_a_disk() -> (World, tempfile::TempDir) {
    let folder = tempfile::tempdir_in(std::env::var_os("SKLEDGER_CASELESS").unwrap()).unwrap();
    let mut world = World::empty();
    world.root = folder.path().join("skills");
    world.write("Foo/SKILL.md", manifest("foo"));
    world.write("Foo/scripts/a.sh", "a");
    world.write("Foo/data.db", "rows");
    assert!(world.has("FOO/skill.md"), "this disk does not ignore case");
    world.ok(&format!("init {}", world.root.display()));
    (world, folder)
}

#[test]
#[ignore = "needs SKLEDGER_CASELESS"]
fn each_change_of_case_is_undone_and_redone_exactly() {
    for change in [
        "mv Foo t; mv t foo",
        "mv Foo t; mv t FOO; echo more >> FOO/SKILL.md",
        "cd Foo; mv scripts/a.sh t; mv t scripts/A.sh; echo b >> scripts/A.sh",
        "cd Foo; mv scripts t; mv t Scripts",
        "cd Foo; mv SKILL.md t; mv t skill.md",
        "cd Foo; rm -r scripts; echo a file > SCRIPTS",
        "rm -r Foo",
    ] {
        let (world, _folder) = on_such_a_disk();
        let before = world.files();
        world.shell(&format!("cd {}; {change}", world.root.display())).exits(0);
        let after = world.files();
        let batch = world.json("record")["entries"][0]["batch"].take();
        let undone = world.json(&format!("undo --batch {} -y", batch.as_str().unwrap()));
        assert!(world.files() == before && before != after, "{change}");
        world.ok(&format!("undo --batch {} -y", undone["entries"][0]["batch"].as_str().unwrap()));
        assert!(world.files() == after, "{change}");
        world.assert_settled();
    }
}

#[test]
#[ignore = "needs SKLEDGER_CASELESS"]
fn nothing_is_written_over_a_name_that_differs_only_by_case_and_the_refusal_names_that() {
    for (gone, newcomer, name) in [("Foo", "FOO/SKILL.md", "FOO"), ("Foo/scripts/a.sh", "Foo/scripts/A.SH", "A.SH")] {
        let (world, _folder) = on_such_a_disk();
        world.remove(gone);
        let deletion = world.record();
        world.write(newcomer, "Something else.");
        world.record();
        let before = world.files();
        world.run(&format!("undo {deletion} -y --force")).exits(1).warns(&format!("takes {name} for the same name"));
        assert!(world.files() == before);
        world.assert_settled();
    }
}
