//! A take-back leaves the only copy of a redacted content, and takes back the rest.

use serde_json::json;

use super::{drafts, enforce, gaps};
use crate::attribution::Session;
use crate::world::{World, manifest};

/// Has `foo`, and a redacted content `SECRET`, and has run `lock` with these `arguments`.
fn with_a_redaction(arguments: &str) -> World {
    let world = World::with(&["foo"]);
    world.write("foo/key", "SECRET\n");
    world.record();
    world.remove("foo/key");
    world.feed("redact --containing - -y", "SECRET").exits(0);
    world.ok(&format!("lock {arguments}"));
    world
}

#[test]
fn the_rest_of_an_edit_can_be_approved_once_the_file_is_gone() {
    let world = with_a_redaction("foo");
    world.write("foo/SKILL.md", "Edited.\n");
    world.write("foo/new/key", "SECRET\n");
    world.run("trust enforce").exits(1).prints("no other copy: foo/new/key.");
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
    world.refuses("trust approve drafts:foo -y", 1, "skills:foo/new/key is in the way");
    world.remove("foo/new/key");
    assert!(enforce(&world).is_empty() && gaps(&world).is_empty());
    world.ok("trust approve drafts:foo -y");
    assert!(world.read("foo/SKILL.md") == "Edited.\n" && !world.has("foo/new/key"));
    world.ok("verify");
}

#[test]
fn a_move_is_taken_back_without_the_file() {
    for name in ["key", "data.db"] {
        let world = with_a_redaction("foo");
        let approved = world.files();
        let script = format!("mv skills/foo skills/moved; echo SECRET > skills/moved/{name}");
        let told = Session::of(&world, "claude", "s1").tries(&script);
        assert!(told.contains("taken back, except for") && told.contains(&format!("moved/{name}")), "{told}");
        assert!(world.read(&format!("moved/{name}")) == "SECRET\n" && !world.has("moved/SKILL.md"));
        world.refuses("trust approve drafts:foo -y", 1, &format!("moved/{name} is in the way"));
        assert_eq!(gaps(&world), ["lock_unenforceable"]);
        world.write(&format!("moved/{name}"), "Written since.");
        world.record();
        assert_eq!(gaps(&world), ["lock_unenforceable"]);
        world.write("moved/SKILL.md", "Another skill.");
        world.record();
        assert!(gaps(&world).is_empty());
        world.remove("moved");
        assert!(world.files() == approved && gaps(&world).is_empty());
        world.ok("trust approve drafts:foo -y");
        assert!(world.has("moved/SKILL.md") && !world.has("foo"));
    }
}

#[test]
fn a_file_that_has_replaced_a_folder_holds_up_only_that_folder_and_so_does_the_reverse() {
    for (script, file) in [
        ("rm -r scripts; echo SECRET > scripts", "foo/scripts"),
        ("rm scripts/run.sh; mkdir scripts/run.sh; echo SECRET > scripts/run.sh/key", "foo/scripts/run.sh/key"),
    ] {
        let world = with_a_redaction("foo");
        let approved = world.files();
        world.shell(&format!("cd skills/foo; echo Edited. > SKILL.md; {script}")).exits(0);
        world.run("trust enforce").exits(1).prints(&format!("{file} holds a content that was redacted"));
        assert_eq!((world.read("foo/SKILL.md"), world.read(file)), (manifest("foo"), "SECRET\n".into()));
        world.remove(file);
        world.ok("trust enforce");
        assert!(world.files() == approved);
        world.ok("trust approve drafts:foo -y");
        assert!(world.read("foo/SKILL.md") == "Edited.\n" && world.has("foo/scripts/run.sh"));
    }
}

#[test]
fn a_proposal_outlives_the_moving_or_mending_of_a_file_that_has_overwritten_an_approved_one() {
    for (remedy, script) in [
        ("mv skills/foo/scripts/run.sh away", "echo foo"),
        ("mv skills/foo/scripts/run.sh away; skledger trust enforce", "echo foo"),
        (
            "mv skills/foo/scripts/run.sh away; skledger trust enforce; echo mended > skills/foo/scripts/run.sh; skledger trust enforce",
            "mended",
        ),
        ("echo mended > skills/foo/scripts/run.sh; skledger trust enforce", "mended"),
    ] {
        let world = with_a_redaction("foo");
        world.write("foo/SKILL.md", "Edited.\n");
        world.write("foo/scripts/run.sh", "SECRET\n");
        world.run("trust enforce").exits(1);
        world.shell(remedy).exits(0);
        world.ok("trust approve drafts:foo -y");
        assert!(
            world.read("foo/SKILL.md") == "Edited.\n" && world.read("foo/scripts/run.sh").contains(script),
            "{remedy}"
        );
        assert!(enforce(&world).is_empty());
    }
}

#[test]
fn a_new_skill_in_a_locked_root_is_a_creation_whose_file_is_a_gap_and_whose_later_files_join_it() {
    let world = with_a_redaction("--root skills");
    world.add_skill("new");
    world.write("new/data.db", "SECRET\n");
    world.write("new/data.db-wal", "A log.");
    let taken_back = &world.run("trust enforce --json").exits(1).json()["taken_back"][0];
    assert_eq!(taken_back["change"], "create");
    assert_eq!(taken_back["left_files"], json!(["new/data.db", "new/data.db-wal"]));
    assert!(!world.has("new/SKILL.md"));
    assert_eq!(gaps(&world), ["lock_unenforceable"]);

    world.write("new/later.md", "Later.");
    world.run("trust enforce").exits(1);
    assert!(!world.has("new/later.md"));
    world.write("new/SKILL.md", manifest("new") + "Again.");
    world.run("trust enforce").exits(1);
    world.shell("rm skills/new/data.db*").exits(0);
    assert!(gaps(&world).is_empty());
    assert_eq!(drafts(&world), ["new"]);
    world.ok("trust approve drafts:new -y");
    assert!(world.has("new/SKILL.md") && world.has("new/later.md") && !world.has("new/data.db"));
}

#[test]
fn a_new_skill_whose_manifest_is_redacted_is_whole_again_once_that_is_mended() {
    let world = with_a_redaction("--root skills");
    world.add_skill("new");
    world.write("new/SKILL.md", "SECRET\n");
    world.run("trust enforce").exits(1).prints("new/SKILL.md holds a content that was redacted");
    assert!(!world.has("new/scripts/run.sh"));
    world.write("new/later.md", "Later.");
    world.run("trust enforce").exits(1);
    world.remove("new/SKILL.md");
    world.refuses("trust approve drafts:new -y", 1, "has no SKILL.md");
    world.write("new/SKILL.md", manifest("new"));
    assert_eq!(enforce(&world), ["new create drafts:new"]);
    world.ok("trust approve drafts:new -y");
    assert!(world.has("new/SKILL.md") && world.has("new/scripts/run.sh") && world.has("new/later.md"));
}

#[test]
fn a_side_file_that_a_move_has_stranded_is_a_gap_without_its_database() {
    let world = with_a_redaction("foo");
    world
        .shell("mv skills/foo skills/moved; cd skills/moved; echo SECRET > data.db; echo Rows. > data.db-wal")
        .exits(0);
    world.run("trust enforce");
    world.rename("moved/data.db", "foo/data.db");
    world.run("doctor").exits(1).prints("moved/data.db-wal stayed behind");
    world.rename("moved/data.db-wal", "foo/data.db-wal");
    assert!(gaps(&world).is_empty());
}

#[test]
fn a_proposal_outlives_a_second_redacted_file_that_comes_as_the_first_is_mended() {
    let world = with_a_redaction("foo");
    world.write("foo/SKILL.md", "Edited.\n");
    world.write("foo/key", "SECRET\n");
    world.run("trust enforce").exits(1);
    world.write("foo/key", "other\n");
    world.write("foo/scripts/run.sh", "SECRET\n");
    world.run("trust enforce").exits(1);
    world.remove("foo/scripts/run.sh");
    world.ok("trust enforce");
    world.ok("trust approve drafts:foo -y");
    assert!(world.read("foo/SKILL.md") == "Edited.\n" && world.read("foo/key") == "other\n");
}

#[test]
fn a_proposal_for_an_earlier_approved_version_is_replaced_and_not_mended() {
    let world = with_a_redaction("foo");
    world.write("foo/SKILL.md", "Edited.\n");
    world.write("foo/key", "SECRET\n");
    world.run("trust enforce").exits(1);
    world.ok("unlock foo");
    world.remove("foo/key");
    world.write("foo/notes.md", "Mine.\n");
    world.ok("lock foo");
    world.write("foo/key", "other\n");
    world.ok("trust enforce");
    world.ok("trust approve drafts:foo -y");
    assert!(world.read("foo/SKILL.md") == manifest("foo") && world.has("foo/notes.md") && world.has("foo/key"));
}

#[test]
fn a_proposal_outlives_the_mending_of_a_redacted_file_that_came_later_and_by_itself() {
    for later in [
        "echo SECRET > key2; skledger trust enforce || true; echo other > key",
        "mv key key2; skledger trust enforce || true",
    ] {
        let world = with_a_redaction("foo");
        world.write("foo/SKILL.md", "Edited.\n");
        world.write("foo/key", "SECRET\n");
        world.run("trust enforce").exits(1);
        world.shell(&format!("cd skills/foo; {later}; echo other > key2; skledger trust enforce")).exits(0);
        world.ok("trust approve drafts:foo -y");
        assert!(world.read("foo/SKILL.md") == "Edited.\n" && world.read("foo/key2") == "other\n", "{later}");
    }
}

#[test]
fn a_mended_file_replaces_the_proposal_of_a_move_rather_than_join_it() {
    let world = with_a_redaction("foo");
    world.shell("mv skills/foo skills/moved; echo SECRET > skills/moved/key").exits(0);
    world.run("trust enforce");
    world.remove("moved");
    world.write("foo/key2", "SECRET\n");
    world.run("trust enforce").exits(1);
    world.write("foo/key2", "other\n");
    world.ok("trust enforce");
    world.ok("trust approve drafts:foo -y");
    assert_eq!(world.read("foo/key2"), "other\n");
}

#[test]
fn a_proposal_of_two_authors_never_goes_under_the_name_of_the_user() {
    for [author, mender, shown] in [
        ["user", "curator", "probably proposed by curator"],
        ["curator", "user", "probably proposed by curator"],
        ["curator", "unknown", "probably proposed by curator"],
        ["user", "unknown", "its author is unknown"],
    ] {
        let world = with_a_redaction("foo");
        let edit = "echo Edited. > skills/foo/SKILL.md; echo SECRET > skills/foo/key";
        world.ok(&format!("wrap --actor {author} -- sh -c '{edit}'"));
        world.ok(&format!("wrap --actor {mender} -- sh -c 'echo other > skills/foo/key'"));
        world.ok("trust list").prints(shown);
    }
}
