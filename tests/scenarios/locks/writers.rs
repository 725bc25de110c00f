//! The watcher, `wrap`, git, and a writer that insists.

use serde_json::json;

use super::{drafts, enforce, gaps, with_foo_locked};
use crate::attribution::{Session, shell};
use crate::notices::{heard, listen};
use crate::watch::Watching;
use crate::world::{World, column, put};

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn the_watcher_takes_a_change_back_tells_of_it_and_falls_idle() {
    let world = with_foo_locked();
    listen(&world);
    let approved = world.files();
    let watcher = Watching::start(&world, "--debounce 50ms");
    world.write("foo/SKILL.md", "Edited.\n");
    let notice = &heard(&world, 1)[0];
    assert_eq!((&notice["kind"], &notice["undo"]), (&json!("taken_back"), &json!("skledger trust approve drafts:foo")));
    assert_eq!(notice["entries"], json!(column(&world.json("log --action edit"), "id")));
    assert!(watcher.falls_idle() && world.files() == approved);

    world.ok("trust approve drafts:foo -y");
    assert!(watcher.stop());
    assert_eq!(column(&world.json("log -n 4"), "action"), ["approve", "take_back", "edit", "lock"]);
}

#[test]
fn wrap_takes_back_what_its_command_did_and_record_takes_back_nothing() {
    let world = with_foo_locked();
    world.changes_nothing("wrap --actor curator -- rm -r skills/foo").exits(0).warns("trust approve drafts:foo");
    world.ok("trust list").prints("would delete skills:foo; proposed by curator");
    world.write("foo/SKILL.md", "Edited.\n");
    world.changes_nothing("record").exits(0);
}

#[test]
fn a_writer_that_insists_gets_ever_longer_pauses_and_one_alarm() {
    let world = with_foo_locked();
    listen(&world);
    world.set_time("2030-01-01T00:00:00Z");
    let is_taken_back = || {
        world.write("foo/SKILL.md", "Again.\n");
        world.ok("wrap -- true");
        world.read("foo/SKILL.md") != "Again.\n"
    };
    assert_eq!([(); 8].map(|()| is_taken_back()), [true, true, true, true, true, false, false, false]);
    assert_eq!(gaps(&world), ["lock_contested"]);
    assert_eq!(world.json("log -n 0 --action edit").as_array().unwrap().len(), 6);
    for (time, expected) in [("00:01:30", true), ("00:03:00", false), ("00:04:00", true), ("00:07:00", false)] {
        world.set_time(&format!("2030-01-01T{time}Z"));
        assert_eq!(is_taken_back(), expected, "{time}");
    }
    assert_eq!(enforce(&world), ["foo edit drafts:foo"]);
    let kinds = column(&heard(&world, 7).into(), "kind");
    assert_eq!(kinds[4..], ["taken_back", "contested", "taken_back"]);

    world.wait("2h");
    assert!(is_taken_back() && is_taken_back());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn a_real_writer_in_a_loop_with_the_watcher_leaves_few_entries() {
    let world = with_foo_locked();
    listen(&world);
    let watcher = Watching::start(&world, "--debounce 20ms");
    let writer = "while :; do grep -q Again skills/foo/SKILL.md || { echo Again > new; mv new skills/foo/SKILL.md; }; sleep 0.05; done";
    let _writer = crate::browser::Running(world.program("sh").args(["-c", writer]).spawn().unwrap());
    assert_eq!(heard(&world, 6)[5]["kind"], "contested");
    assert!(watcher.falls_idle());
    assert_eq!(world.json("log -n 0 --action take_back").as_array().unwrap().len(), 5);
}

#[test]
fn an_agent_does_not_win_by_trying_often() {
    let world = with_foo_locked();
    put(&world.home.join("script"), "echo Again > skills/foo/SKILL.md");
    let session = Session::of(&world, "claude", "s1");
    for _ in 0..8 {
        assert!(session.tries("sh script").contains("taken back"));
    }
    let notice = session.stop();
    assert!(notice.lines().count() == 2 && notice.contains("keeps returning"), "{notice}");
}

#[test]
fn what_git_did_is_reported_and_not_fought_and_an_edit_beside_it_is_taken_back() {
    let world = World::empty();
    put(&world.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.org\n");
    world.add_skill("foo");
    let script = "git init -qb main; git add skills; git commit -qm one; git checkout -qb work
        echo work >> skills/foo/SKILL.md; cp -r skills/foo skills/new; git add skills; git commit -qm two; git checkout -q main";
    world.shell(script).exits(0);
    world.ok("init skills");
    world.ok("lock --root skills");
    let session = Session::of(&world, "claude", "s1");
    assert_eq!(session.tries("git checkout -q work"), "");
    assert_eq!(gaps(&world), ["lock_changed_by_git"; 2]);
    assert!(session.stop().contains("git did that"));
    world.changes_nothing("trust enforce").exits(0).prints("git did that");

    assert!(session.tries("echo mine >> skills/foo/SKILL.md; echo mine > skills/new/x").contains("taken back"));
    assert_eq!(world.shell("git status --porcelain skills").out, "");
    assert_eq!(drafts(&world), ["foo", "new"]);
    session.runs("git checkout -q main");
    assert!(gaps(&world).is_empty());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn the_watcher_lets_a_running_command_finish_its_change() {
    let world = with_foo_locked();
    let watcher = Watching::start(&world, "--debounce 50ms");
    let session = Session::of(&world, "claude", "s1");
    session.send("PreToolUse", shell("./install"));
    for (count, file) in [(1, "a"), (2, "b")] {
        world.write(&format!("foo/{file}"), file);
        world.eventually("log --action edit", |log| log.as_array().unwrap().len() == count);
        assert!(watcher.falls_idle() && world.has("foo/a"));
    }
    assert!(session.ask("PostToolUse", shell("./install")).to_string().contains("taken back"));
    world.ok("trust approve drafts:foo -y");
    assert!(world.has("foo/a") && world.has("foo/b"));
}

#[test]
fn a_call_that_never_ends_holds_up_a_take_back_for_a_minute_only() {
    let world = with_foo_locked();
    world.set_time("2030-01-01T00:00:00Z");
    Session::of(&world, "claude", "s1").send("PreToolUse", shell("./interrupted"));
    world.write("foo/a", "a");
    let other = Session::of(&world, "codex", "s2");
    other.send("Stop", json!({}));
    assert!(world.has("foo/a"));
    world.set_time("2030-01-01T00:01:30Z");
    assert!(other.stop().contains("taken back") && !world.has("foo/a"));
}

#[test]
fn a_deletion_by_git_in_a_locked_root_is_accepted_as_its_gap_says_and_nothing_else_with_it() {
    for locks in ["--root skills", "--root skills foo"] {
        let world = World::empty();
        put(&world.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.org\n");
        world.add_skill("foo");
        world.add_skill("bar");
        let script = "git init -qb main; git add skills; git commit -qm one; git checkout -qb work
            echo work >> skills/bar/SKILL.md; rm -r skills/foo; git add skills; git commit -qm two; git checkout -q main";
        world.shell(script).exits(0);
        world.write("foo/data.db", "Not in git.");
        world.ok("init skills");
        world.ok(&format!("lock {locks}"));
        world.shell("git checkout -q work").exits(0);
        world.run("doctor").prints("accept it: skledger unlock skills:foo");

        let unlock = world.json("unlock skills:foo foo");
        assert_eq!(unlock["accepted_deletions"], json!(["skills:foo"]));
        assert_eq!(gaps(&world), ["lock_changed_by_git"]);
        world.refuses("unlock bar", 1, "locked with the whole root");
        world.add_skill("foo");
        assert_eq!(enforce(&world), ["foo create drafts:foo"]);
    }
}
