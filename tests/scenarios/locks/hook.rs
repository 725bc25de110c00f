//! What a hook denies, takes back and says.

use std::fs;

use serde_json::{Value, json};

use super::{drafts, gaps, with_foo_locked};
use crate::attribution::{Session, edit, shell, tool, writers};
use crate::notices::follow;
use crate::world::{World, put};

fn is_denied(session: &Session, call: Value) -> bool {
    !session.ask("PreToolUse", call).is_null()
}

#[test]
fn each_agent_is_denied_in_its_own_words() {
    let world = with_foo_locked();
    let like_claude =
        ("/hookSpecificOutput/permissionDecision", "deny", "/hookSpecificOutput/permissionDecisionReason");
    for (agent, event, (key, value, reason)) in [
        ("claude", "PreToolUse", like_claude),
        ("codex", "PreToolUse", like_claude),
        ("qwen", "PreToolUse", like_claude),
        ("hermes", "pre_tool_call", ("/action", "block", "/message")),
        ("gemini", "BeforeTool", ("/decision", "deny", "/reason")),
        ("cursor", "preToolUse", ("/permission", "deny", "/agent_message")),
        ("copilot", "PreToolUse", ("/permissionDecision", "deny", "/permissionDecisionReason")),
    ] {
        let session = Session::of(&world, agent, agent);
        let reply = session.ask(event, edit(&world, "foo/SKILL.md"));
        assert_eq!(reply.pointer(key), Some(&json!(value)), "{agent}: {reply}");
        let why = reply.pointer(reason).unwrap().as_str().unwrap();
        assert!(why.contains(r#"locked "skills:foo""#) && why.contains("To propose"), "{why}");
        session.send(event, edit(&world, "bar/SKILL.md"));
    }
}

#[test]
fn a_write_is_denied_however_its_path_is_spelled_and_nothing_else_is() {
    let world = World::with(&["foo", "bar", "foo2"]);
    world.ok("lock foo --except cache/");
    world.shell("ln -s skills/foo alias").exits(0);
    let session = Session::of(&world, "claude", "s1");
    let write = |path: &str| tool("Write", json!({"file_path": path}));
    for path in ["skills/foo/SKILL.md", "~/skills/foo/new/file", "skills/bar/../foo/x", "alias/SKILL.md"] {
        assert!(is_denied(&session, write(path)), "{path}");
    }
    let patch = "*** Begin Patch\n*** Update File: skills/bar/SKILL.md\n*** Move to: skills/foo/b.md\n*** End Patch";
    assert!(is_denied(&session, tool("apply_patch", json!({"command": patch}))));

    for path in ["skills/foo2/SKILL.md", "skills/foo/cache/x", "skills/foo/notes.db", "foo/SKILL.md"] {
        assert!(!is_denied(&session, write(path)), "{path}");
    }
    for call in [
        tool("Read", json!({"file_path": "skills/foo/SKILL.md"})),
        tool("Skill", json!({"skill": "foo"})),
        shell("rm -r skills/foo"),
    ] {
        assert!(!is_denied(&session, call));
    }
}

#[test]
fn hermes_skill_tool_is_denied_by_the_name_of_the_skill_that_it_would_find() {
    let mut world = World::empty();
    world.add_skill("shared");
    world.root = world.home.join(".hermes/skills");
    ["tools/foo", "shared"].iter().for_each(|skill| world.add_skill(skill));
    world.ok("init skills .hermes/skills");
    world.ok("lock foo skills:shared --except cache/");
    let session = Session::of(&world, "hermes", "h1");
    for (input, expected) in [
        (json!({"action": "patch", "name": "foo"}), true),
        (json!({"action": "delete", "name": "foo", "file_path": "cache/x"}), true),
        (json!({"action": "write_file", "name": "tools/foo", "file_path": "references/b.md"}), true),
        (json!({"action": "write_file", "name": "foo", "file_path": "cache/x"}), false),
        (json!({"action": "patch", "name": "shared"}), false),
        (json!({"action": "create", "name": "foo"}), false),
    ] {
        let reply = session.ask("pre_tool_call", tool("skill_manage", input.clone()));
        assert_eq!(reply["action"] == "block", expected, "{input}");
    }
}

#[test]
fn a_denied_call_is_not_blamed_for_what_a_person_does_next() {
    let world = with_foo_locked();
    assert!(is_denied(&Session::of(&world, "claude", "s1"), edit(&world, "foo/SKILL.md")));
    world.write("foo/SKILL.md", "By hand.\n");
    world.record();
    assert_eq!(writers(&world).last().unwrap(), "foo unknown");
}

#[test]
fn what_a_command_changed_is_taken_back_and_the_model_and_the_user_are_each_told_once() {
    let world = with_foo_locked();
    let approved = world.read("foo/SKILL.md");
    let session = Session::of(&world, "claude", "s1");
    let told = session.tries("echo PRIVATE >> skills/foo/SKILL.md; echo more >> skills/bar/SKILL.md");
    assert!(told.contains(r#""skills:foo", which is locked, was taken back"#), "{told}");
    assert!(told.contains("`skledger trust approve drafts:foo`") && !told.contains("PRIVATE"), "{told}");
    assert!(world.read("foo/SKILL.md") == approved && world.read("bar/SKILL.md").ends_with("more\n"));
    assert_eq!(writers(&world)[1..], ["bar s1", "foo s1", "foo skledger"]);
    assert_eq!(session.tries("skills/foo/scripts/run.sh"), "");

    let notice = session.stop();
    assert_eq!(session.stop(), "");
    // The rest of the session can be undone, though part of it has been already.
    world.undo("--last");
    assert!(!world.read("bar/SKILL.md").ends_with("more\n"));
    follow(&world, &notice);
    assert!(world.read("foo/SKILL.md").ends_with("PRIVATE\n"));
}

#[test]
fn hermes_model_is_told_at_its_next_turn_and_no_other_session_is() {
    let world = with_foo_locked();
    let session = Session::of(&world, "hermes", "h1");
    session.send("pre_tool_call", shell("rm -r skills/foo"));
    world.remove("foo");
    session.send("post_tool_call", shell("rm -r skills/foo"));
    assert!(world.has("foo/SKILL.md"));
    Session::of(&world, "hermes", "h2").send("pre_llm_call", json!({}));
    assert!(session.ask("pre_llm_call", json!({}))["context"].as_str().unwrap().contains("the deletion of"));
    session.send("pre_llm_call", json!({}));
}

#[test]
fn what_a_command_without_an_end_changed_is_taken_back_even_before_a_read() {
    let world = with_foo_locked();
    let session = Session::of(&world, "codex", "s1");
    session.send("PreToolUse", shell("./long"));
    world.remove("foo/SKILL.md");
    let read = tool("view_image", json!({"path": "x"}));
    session.send("PreToolUse", read.clone());
    assert!(world.has("foo/SKILL.md"));
    assert!(session.ask("PostToolUse", read).to_string().contains("taken back"));
}

#[test]
fn of_a_mass_deletion_the_locked_skills_return_and_the_notice_brings_back_the_rest() {
    let skills = ["a", "b", "c", "d", "e", "f", "g"];
    for (locked, lines) in [("a b c d e", 2), ("--root skills", 1)] {
        let world = World::with(&skills);
        world.ok(&format!("lock {locked}"));
        let before = world.files();
        let session = Session::of(&world, "claude", "s1");
        assert!(session.tries("rm -r skills").contains("changes to what is locked were taken back"));
        let notice = session.stop();
        assert_eq!(notice.lines().count(), lines, "{notice}");
        if lines == 2 {
            follow(&world, notice.lines().next().unwrap());
        }
        assert_eq!(world.files(), before);
    }
}

#[test]
fn with_the_level_changes_what_was_taken_back_is_not_among_the_changes() {
    let world = with_foo_locked();
    world.ok("config set notify.level changes");
    let session = Session::of(&world, "claude", "s1");
    session.tries("echo 1 >> skills/foo/SKILL.md; echo 1 >> skills/bar/SKILL.md");
    assert!(session.stop().lines().last().unwrap().contains(r#"changed "skills:bar". "#));
}

#[test]
fn with_a_broken_store_the_tool_runs_and_status_says_so() {
    for breakage in ["echo = >> store/config.toml", "mv store/log log; touch store/log"] {
        let world = with_foo_locked();
        world.shell(breakage).exits(0);
        let mut event = edit(&world, "foo/SKILL.md");
        event["hook_event_name"] = "PreToolUse".into();
        assert_eq!(world.feed("hook run claude", event.to_string()).exits(0).out, "", "{breakage}");
        world.run("status").exits(1).warns("the claude hook could not record, or enforce the locks");
    }
}

#[test]
fn if_the_approved_version_cannot_be_read_nothing_of_that_skill_is_touched() {
    for is_the_list in [false, true] {
        let world = World::with(&["foo", "bar"]);
        let lock = world.json("lock foo bar")["entries"][0].take();
        let list = lock["refs"]["locked/skills:foo"]["value"]["tree"].as_str().unwrap();
        let lost = match is_the_list {
            true => world.store.join("blobs").join(&list[..2]).join(list),
            false => world.blob(world.read("foo/SKILL.md")),
        };
        let content = fs::read(&lost).unwrap();
        fs::remove_file(&lost).unwrap();
        let session = Session::of(&world, "claude", "s1");
        session.tries("cd skills; echo 1 > foo/SKILL.md; echo 1 > foo/new; echo 1 > bar/new");
        assert!(world.read("foo/SKILL.md") == "1\n" && world.has("foo/new") && !world.has("bar/new"));
        assert_eq!((gaps(&world), drafts(&world)), (vec!["lock_unenforceable".into()], vec!["bar".into()]));
        assert!(session.stop().contains("cannot be put back"));
        world.refuses("trust enforce", 1, "1 lock could not be enforced");

        put(&lost, content);
        world.wait("1h");
        session.send("PreToolUse", shell("true"));
        assert!(!world.has("foo/new") && gaps(&world).is_empty());
    }
}
