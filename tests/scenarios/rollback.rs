//! Undo keeps later edits, brings skills back whole, and asks first.

use crate::world::{Terminal, World, chmod, column, manifest};

fn hollow_then_delete(world: &World, between: impl Fn()) -> String {
    world.rename("foo/references", "bar/from-foo");
    between();
    world.remove("foo");
    world.ok("record --session s1");
    world.json("log --action delete")[0]["id"].as_str().unwrap().into()
}

#[test]
fn a_skill_hollowed_just_before_its_deletion_comes_back_whole() {
    let same_session = |world: &World| {
        world.ok("record --session s1");
        world.wait("5h");
    };
    for between in [|_: &World| {}, |world: &World| _ = world.ok("record"), same_session] {
        let world = World::with(&["foo", "bar"]);
        let whole = crate::world::snapshot(&world.root.join("foo"));
        world.undo(&hollow_then_delete(&world, || between(&world)));
        assert_eq!(crate::world::snapshot(&world.root.join("foo")), whole);
        assert!(world.has("bar/from-foo/a.md"));
    }
}

#[test]
fn filling_is_marked_and_exact_leaves_it_out() {
    let world = World::with(&["foo", "bar"]);
    let id = hollow_then_delete(&world, || _ = world.ok("record"));
    let before = world.json(&format!("show {id}"))["before"].take();
    assert!(
        before
            .as_array()
            .unwrap()
            .iter()
            .all(|item| (item["filled"] == true) == item["path"].as_str().unwrap().contains("references"))
    );
    world.changes_nothing(&format!("undo {id} --dry-run")).exits(0).prints("fill     foo/references/a.md");
    world.undo(&format!("{id} --exact"));
    assert!(world.has("foo/SKILL.md") && !world.has("foo/references"));
}

#[test]
fn files_that_left_long_ago_or_by_a_rollback_are_not_filled() {
    let world = World::with(&["foo", "bar"]);
    let id = hollow_then_delete(&world, || {
        world.ok("record");
        world.wait("2h");
        world.write("foo/mistake.md", "oops");
        world.undo(&world.record());
    });
    world.undo(&id);
    assert!(!world.has("foo/references") && !world.has("foo/mistake.md"));
}

#[test]
fn filling_never_mixes_skills_of_one_name_or_nests_a_copy() {
    let world = World::with(&["ops/deploy", "deploy", "ops/web", "web/deploy"]);
    ["deploy/scripts", "web/deploy/scripts", "ops/deploy/scripts", "ops/web/scripts"]
        .iter()
        .for_each(|path| world.remove(path));
    world.ok("record");
    world.remove("ops");
    world.ok("record");
    world.ok("restore ops/deploy -y");
    world.ok("restore ops/web -y");
    let clean = World::with(&["ops/deploy", "ops/web"]);
    assert_eq!(crate::world::snapshot(&world.root.join("ops")), crate::world::snapshot(&clean.root.join("ops")));
}

#[test]
fn one_edit_of_ten_is_found_by_its_text_and_undone_alone() {
    let world = World::with(&["foo"]);
    let mut lines: Vec<_> = (0..40).map(|number| format!("| row {number} | value |\n")).collect();
    world.write("foo/SKILL.md", lines.concat());
    world.record();
    let mut ids = Vec::new();
    for edit in 1..=10 {
        lines[edit * 3] = if edit == 3 { String::new() } else { format!("edit {edit}\n") };
        world.write("foo/SKILL.md", lines.concat());
        ids.push(world.record());
    }
    assert_eq!(world.json("log --grep 'row 9 '")[0]["id"], ids[2]);
    world.undo(&ids[2][..6]).prints("merge");
    lines[9] = "| row 9 | value |\n".into();
    assert_eq!(world.read("foo/SKILL.md"), lines.concat());
}

#[test]
fn overlapping_edits_refuse_everything_and_force_keeps_them_in_the_log() {
    let world = World::with(&["foo"]);
    let original = world.files();
    world.write("foo/SKILL.md", "first");
    world.write("foo/references/a.md", "could be undone alone");
    let id = world.record();
    world.write("foo/SKILL.md", "a hand edit that nobody recorded");
    let edited = world.files();
    world.refuses(&format!("undo {id} -y"), 3, "foo/SKILL.md");
    world.refuses(&format!("undo {id} --dry-run"), 3, "conflict");

    let entries = world.json(&format!("undo {id} --force -y"))["entries"].take();
    assert_eq!(
        (column(&entries, "actor"), column(&entries, "action")),
        (vec!["unknown".into(), "agent".into()], vec!["edit".into(), "rollback".into()])
    );
    assert_eq!(entries[1]["evidence"]["rollback_target"], id);
    assert_eq!(world.files(), original);
    world.undo(entries[1]["id"].as_str().unwrap());
    assert_eq!(world.files(), edited);
}

#[test]
fn a_later_chmod_and_a_later_edit_survive_the_undo_of_the_other() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", b"\0binary");
    let edit = world.record();
    chmod(&world.root.join("foo/SKILL.md"), 0o600);
    let mode = world.record();
    world.undo(&edit);
    assert!(
        world.read("foo/SKILL.md") == manifest("foo")
            && world.files()[std::path::Path::new("foo/SKILL.md")].contains("600")
    );
    world.undo(&mode);
    assert_eq!(world.files(), World::with(&["foo"]).files());
}

#[test]
fn undoing_a_create_never_strands_later_files_or_removes_ignored_ones() {
    let world = World::with(&[]);
    world.add_skill("foo");
    let id = world.record();
    world.write("foo/later.md", "later");
    world.write("foo/node_modules/x.js", "never recorded");
    world.refuses(&format!("undo {id} -y"), 3, "foo/later.md");
    world.undo(&format!("{id} --force")).prints("keep");
    assert!(!world.has("foo/later.md") && world.has("foo/node_modules/x.js") && world.blob("later").exists());
}

#[test]
fn undoing_a_removal_in_a_skill_that_is_gone_is_a_conflict() {
    let world = World::with(&["foo", "bar"]);
    world.remove("foo/references/a.md");
    let id = world.record();
    world.remove("foo");
    world.refuses(&format!("undo {id} -y"), 3, "in conflict").prints("deleted or moved");
}

#[test]
fn a_session_is_undone_as_one_plan_and_a_path_narrows_it() {
    let world = World::with(&["foo", "bar"]);
    let original = world.files();
    for (path, session) in
        [("foo/SKILL.md", "s1"), ("bar/SKILL.md", "s2"), ("foo/scripts/run.sh", "s1"), ("foo/new/x", "s1")]
    {
        world.write(path, path);
        world.ok(&format!("record --session {session}"));
    }
    world.refuses("undo --session s1 --path nope -y", 1, "foo/new/x");
    world.undo("--session s1 --path scripts");
    assert!(world.read("foo/scripts/run.sh").starts_with("#!") && world.has("foo/new/x"));
    world.undo("--session s1");
    assert_eq!(world.read("bar/SKILL.md"), "bar/SKILL.md");
    world.undo("--session s2");
    assert_eq!(world.files(), original);
    world.undo("--session s2").prints("Nothing to do");
}

#[test]
fn it_asks_at_a_terminal_and_changes_nothing_without_one() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    let line = format!("undo {}", world.record());
    let log = world.log_bytes();
    world.refuses(&line, 1, "-y");
    Terminal::start(world.command(&line)).answer("").exits(1).prints("foo/SKILL.md");
    assert!(world.read("foo/SKILL.md") == "edited" && world.log_bytes() == log);
    Terminal::start(world.command(&line)).answer("y").exits(0);
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
    assert_eq!(world.json("log")[0]["actor"], "user");
}

#[test]
fn an_edit_between_the_preview_and_the_yes_refuses_the_undo() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", manifest("foo") + "added\n");
    let mut terminal = Terminal::start(world.command(&format!("undo {}", world.record())));
    terminal.wait_for("[y/N]");
    let mergeable = format!("top\n{}added\n", manifest("foo"));
    world.write("foo/SKILL.md", &mergeable);
    terminal.answer("y").exits(3).prints("changed after the plan was shown");
    assert_eq!(world.read("foo/SKILL.md"), mergeable);
}

#[test]
fn an_edit_is_undone_where_its_skill_has_moved_and_force_revives_a_deleted_one_whole() {
    let world = World::with(&["foo", "other"]);
    let before = world.files();
    world.write("foo/SKILL.md", "edited");
    let edit = world.record();
    world.rename("foo", "dev/bar");
    let moved = world.record();
    let undone = world.entry(&format!("undo {edit} -y"));
    assert_eq!(world.read("dev/bar/SKILL.md"), manifest("foo"));

    world.undo(&format!("{} {moved}", undone["id"].as_str().unwrap()));
    world.write("foo/SKILL.md", "edited again");
    let edit_again = world.record();
    world.remove("foo");
    world.refuses(&format!("undo {edit_again} -y"), 3, "in conflict").prints("restore that first");
    world.undo(&format!("{edit_again} --force"));
    assert_eq!(world.read("foo/SKILL.md"), "edited");
    assert!(world.files().keys().eq(before.keys()));
}

#[test]
fn a_category_that_one_undone_entry_made_stays_for_a_skill_that_an_older_one_brings_back() {
    let world = World::with(&["dev/old", "dev/other"]);
    world.remove("dev/old");
    let deletion = world.record();
    world.remove("dev");
    world.record();
    world.add_skill("dev/new");
    let creation = world.record();
    world.undo(&format!("{deletion} {creation}"));
    assert_eq!(world.files(), World::with(&["dev/old"]).files());
}
