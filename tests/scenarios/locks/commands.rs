//! `lock` and `unlock`, and the other commands in front of a lock.

use std::time::Duration;

use serde_json::json;

use super::{enforce, locked_skills, with_foo_locked};
use crate::attribution::{Session, shell};
use crate::world::{Terminal, World, column, manifest};

#[test]
fn a_lock_approves_what_is_there_is_an_entry_and_shows_everywhere() {
    let world = World::with(&["foo", "bar"]);
    world.write("foo/SKILL.md", "Edited.\n");
    let locked = world.json("lock foo --except cache/");
    assert_eq!(column(&locked["entries"], "action"), ["edit", "lock"]);
    assert_eq!(locked["approved"], json!(["skills:foo"]));
    world.ok("trust verify");

    assert_eq!(column(&world.json("list"), "locked"), ["null", "true"]);
    assert_eq!(locked_skills(&world), ["foo"]);
    assert_eq!(world.json("status")["locks"], json!([{"root": "skills", "skill": "foo", "except": ["cache/"]}]));
    world.ok("list").prints("foo  locked");
    world.ok("trust list").prints("trusted, locked");
    world.ok("status").prints("Locked: foo (except cache/).");
    world.ok("lock foo").prints("Locked already: foo (except cache/).");

    assert_eq!(world.entry("unlock foo")["action"], "unlock");
    assert!(locked_skills(&world).is_empty());
    world.refuses("unlock foo", 1, "locked skill");
    world.assert_settled();
}

#[test]
fn a_lock_and_an_unlock_can_each_be_undone() {
    let world = World::with(&["foo", "bar"]);
    let lock = world.entry("lock --root skills");
    assert_eq!(locked_skills(&world), ["bar", "foo"]);
    world.refuses("unlock foo", 1, "unlock --root skills");
    let unlock = world.entry("unlock --root skills");
    world.undo(unlock["id"].as_str().unwrap());
    assert_eq!(locked_skills(&world), ["bar", "foo"]);
    world.undo(lock["id"].as_str().unwrap());
    assert!(locked_skills(&world).is_empty());
}

#[test]
fn a_wrong_name_or_pattern_locks_nothing() {
    let world = World::with(&["foo"]);
    world.refuses("lock foo nothing", 1, "nothing");
    world.refuses("lock skills", 1, "--root");
    world.refuses("lock ./elsewhere.md", 1, "is not tracked");
    world.refuses("lock foo --except [z-a]", 1, "[z-a]");
    world.refuses("lock", 2, "SKILL");
    assert!(locked_skills(&world).is_empty());
}

#[test]
fn the_ledgers_own_commands_refuse_to_change_a_locked_skill() {
    let world = World::with(&["foo", "bar"]);
    world.ok("snapshot create before");
    world.write("foo/SKILL.md", manifest("foo") + "More.\n");
    let edit = world.record();
    world.ok("lock foo");
    for line in [
        &*format!("undo {edit} -y"),
        &format!("undo {edit} --force -y"),
        &format!("undo {edit} --dry-run"),
        "snapshot restore before -y",
        "skill delete foo -y",
        "trust quarantine foo -y",
        "trust block foo -y",
    ] {
        let refusal = world.changes_nothing(&format!("--json {line}")).exits(1).json();
        assert_eq!(refusal["code"], "locked", "{line}");
        assert!(refusal["hint"].as_str().unwrap().contains("skledger unlock"), "{refusal}");
    }
    world.ok("skill delete bar -y");
}

#[test]
fn the_approved_version_can_be_restored_and_another_can_be_approved() {
    let world = with_foo_locked();
    let approved = world.files();
    world.remove("foo");
    world.ok("restore foo -y");
    world.write("foo/SKILL.md", "Edited.\n");
    world.undo(&world.record());
    assert_eq!(world.files(), approved);

    world.write("foo/SKILL.md", "Meant.\n");
    let edit = world.record();
    world.ok("trust approve foo -y");
    world.refuses(&format!("undo {edit} -y"), 1, "is locked");
}

#[test]
fn no_lock_is_loosened_from_inside_a_tool_call_whatever_the_command_claims() {
    let world = World::with(&["foo", "bar"]);
    let lock = world.entry("lock foo")["id"].as_str().unwrap().to_owned();
    let session = Session::of(&world, "claude", "s1");
    session.send("PreToolUse", shell("./some-script"));
    world.write("foo/SKILL.md", "Edited.\n");
    for line in [
        "unlock foo",
        "unlock foo --actor user",
        &format!("undo {lock} -y"),
        "trust approve foo -y --actor user",
        "lock foo",
        "lock foo --except *.md",
        "root remove skills -y",
        "root move skills store",
        "config set enabled false",
        "config set ignore foo/",
        "hook uninstall -y",
        "redact --path foo/scripts/run.sh -y",
    ] {
        world.refuses(line, 1, "from inside an agent's tool call");
    }
    world.ok("trust enforce");
    world.refuses("trust discard drafts:foo -y", 1, "waits for the user");
    world.refuses("lock --root skills --except *", 1, "tool call");
    world.ok("lock bar");

    // The user's own terminal is no part of that call.
    Terminal::start(world.command("unlock foo")).finish().exits(0);
    session.send("PreToolUse", shell("script -qc 'x' && skledger unlock bar"));
    Terminal::start(world.command("unlock bar")).finish().exits(1).prints("tool call");
    // Claude Code does not report a call that its user has interrupted.
    world.set_time(&ledger_core::Timestamp::from(std::time::SystemTime::now() + Duration::from_secs(25)).to_string());
    Terminal::start(world.command("unlock bar")).finish().exits(0);
}

#[test]
fn a_command_under_wrap_cannot_unlock_unless_it_is_the_users() {
    let world = with_foo_locked();
    world.refuses("wrap --actor curator -- skledger unlock foo", 1, "tool call");
    world.ok("wrap --actor user -- skledger unlock foo");
}

#[test]
fn turning_notices_on_with_the_first_lock_keeps_a_linked_config_a_link() {
    let world = World::with(&["foo"]);
    world.shell("grep -v ^defaults store/config.toml > dotfile; ln -sf ../dotfile store/config.toml").exits(0);
    world.ok("lock foo").warns("notify.level off");
    world.shell("test -L store/config.toml; grep alarms dotfile").exits(0);
}

#[test]
fn the_undo_of_a_lock_or_an_unlock_respects_what_was_approved_since() {
    let world = World::with(&["foo"]);
    let id_of = |line: &str| world.entry(line)["id"].as_str().unwrap().to_owned();
    let lock = id_of("lock foo");
    world.write("foo/SKILL.md", "Second.\n");
    world.ok("record");
    world.ok("trust approve foo -y");
    assert_eq!(world.undo(&lock).err, "");
    assert!(locked_skills(&world).is_empty());

    world.ok("lock foo");
    let unlock = id_of("unlock foo");
    world.write("foo/SKILL.md", "Third.\n");
    world.ok("trust approve foo -y");
    world.refuses(&format!("undo {unlock} -y"), 1, "another approved version");

    let lock = id_of("lock foo");
    world.rename("foo", "moved");
    enforce(&world);
    world.ok("trust approve drafts:foo -y");
    world.undo(&lock).warns("stays locked as skills:moved");
}
