//! Bytes, modes, links, folders and names come back as they were.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::world::{World, chmod, column, put, snapshot};

/// Records `damage`, undoes it, and undoes the undo.
fn round_trip(world: &World, damage: impl Fn()) {
    world.ok("record");
    let before = world.files();
    damage();
    let damaged = world.files();
    assert_ne!(damaged, before);
    let mut batch = world.json("record")["entries"][0]["batch"].take();
    for expected in [&before, &damaged, &before] {
        batch = world.json(&format!("undo --batch {} -y", batch.as_str().unwrap()))["entries"][0]["batch"].take();
        assert_eq!(&world.files(), expected);
        world.assert_settled();
    }
}

#[test]
fn modes_return_exactly_under_any_umask_and_a_chmod_is_an_entry() {
    let world = World::with(&["foo"]);
    for (path, mode) in [("foo/SKILL.md", 0o660), ("foo/references/a.md", 0o600), ("foo/references", 0o2775)] {
        chmod(&world.root.join(path), mode);
    }
    assert_eq!(column(&world.entry("record")["after"], "mode"), ["660", "2775", "600"]);
    let before = world.files();
    world.remove("foo");
    world.shell(&format!("umask 077; skledger undo {} -y", world.record())).exits(0);
    assert_eq!(world.files(), before);
}

#[test]
fn linked_skills_return_with_the_same_text_and_nothing_is_written_through_them() {
    let world = World::with(&["foo"]);
    let outside = world.home.join("outside");
    put(&outside.join("real/SKILL.md"), "outside content");
    world.link("relative", "../outside/real");
    world.link("absolute", outside.join("real"));
    world.link("dangling", "nowhere");
    world.link("foo/file-link", outside.join("real/SKILL.md"));
    world.link("foo/folder-link", &outside);
    let untouched = snapshot(&outside);
    round_trip(&world, || ["relative", "absolute", "dangling", "foo"].iter().for_each(|path| world.remove(path)));
    round_trip(&world, || world.rename("absolute", ".archive/absolute"));
    assert_eq!(column(&world.json("list"), "skill"), ["absolute", "dangling", "foo", "relative"]);
    assert_eq!(snapshot(&outside), untouched);
    assert!(!world.blob("outside content").exists());
}

#[test]
fn empty_folders_come_back_and_none_is_left_behind() {
    let world = World::with(&["dev/foo"]);
    fs::create_dir_all(world.root.join("dev/foo/empty/emptier")).unwrap();
    chmod(&world.root.join("dev"), 0o750);
    round_trip(&world, || world.remove("dev"));
    round_trip(&world, || world.rename("dev/foo", ".archive/foo"));
    round_trip(&world, || world.add_skill("new/deep/bar"));
}

#[test]
fn a_file_replaced_by_a_folder_and_the_reverse_come_back() {
    let world = World::with(&["dev/foo"]);
    round_trip(&world, || {
        world.remove("dev/foo/references/a.md");
        world.write("dev/foo/references/a.md/inner", "x");
        world.remove("dev/foo/scripts");
        world.write("dev/foo/scripts", "y");
    });
    round_trip(&world, || {
        world.remove("dev");
        world.write("dev", "no longer a category");
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs names that are not UTF-8")]
fn names_that_are_not_utf8_come_back_and_can_be_typed() {
    let world = World::with(&["foo"]);
    let odd = world.root.join(OsStr::from_bytes(b"caf\xe9"));
    put(&odd.join("SKILL.md"), "x");
    put(&odd.join(OsStr::from_bytes(b"\xff\n\x1b[2J")), "y");
    std::os::unix::fs::symlink(OsStr::from_bytes(b"\xfe"), odd.join("link")).unwrap();
    round_trip(&world, || fs::remove_dir_all(&odd).unwrap());
    let before = world.files();
    fs::remove_dir_all(&odd).unwrap();
    assert_eq!(world.entry("record")["before"][0]["path_b64"], "Y2Fm6Q==");
    world.ok("list --deleted").prints(r"caf\xe9");
    world.ok(r"restore caf\xe9 -y");
    assert_eq!(world.files(), before);
}

#[test]
fn read_only_folders_come_back_for_an_ordinary_user() {
    let world = World::with(&["foo"]).unprivileged();
    world.shell("chmod -R a-w skills/foo").exits(0);
    round_trip(&world, || _ = world.shell("chmod -R u+w skills/foo; rm -r skills/foo").exits(0));
    round_trip(&world, || _ = world.shell("cd skills/foo/references; chmod u+w a.md; echo new > a.md").exits(0));
    world.shell("chmod -R u+w skills").exits(0);
}

#[test]
fn a_hard_link_to_an_outside_file_is_not_written_through() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    let id = world.record();
    fs::hard_link(world.root.join("foo/SKILL.md"), world.home.join("other")).unwrap();
    world.undo(&id);
    assert_eq!(fs::read_to_string(world.home.join("other")).unwrap(), "edited");
}
