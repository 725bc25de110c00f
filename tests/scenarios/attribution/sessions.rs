//! Sessions: their list, their ids, their children, and their undo.

use super::*;
use crate::world::{column, manifest};

const FIRST: &str = "7d2e1f0a-1111-4111-8111-111111111111";
const SECOND: &str = "7d2e9b3c-2222-4222-8222-222222222222";

#[test]
fn a_hand_edit_during_a_command_is_marked_in_the_plan_and_certain_leaves_it() {
    let world = World::with(&["foo", "bar"]);
    let session = Session::of(&world, "claude", "s");
    session.runs("echo spoilt > skills/foo/SKILL.md");
    session.around(shell("sleep 4"), "echo mine > skills/bar/SKILL.md");

    let plan = world.ok("undo --session s --dry-run").out;
    let marked: Vec<_> = plan.lines().filter(|line| line.starts_with(' ') && line.contains("uncertain")).collect();
    assert!(marked.len() == 1 && marked[0].contains("bar"), "{plan}");
    assert_eq!(column(&world.json("undo --session s --dry-run")["uncertain"], "skill"), ["bar"]);

    assert_eq!(column(&world.json("undo --session s --certain -y")["left"], "path"), ["bar"]);
    assert_eq!([world.read("foo/SKILL.md"), world.read("bar/SKILL.md")], [manifest("foo"), "mine\n".into()]);
}

#[test]
fn a_sessions_undo_lists_what_nobody_claims_from_its_time_recorded_or_not() {
    let world = World::with(&["older", "foo", "bar", "later"]);
    world.set_time("2026-12-01T10:00:00Z");
    world.write("older/SKILL.md", "before the session");
    let session = Session::of(&world, "claude", "s");
    session.send("UserPromptSubmit", json!({}));
    session.around(tool("Bash", json!({"command": "./tidy", "run_in_background": true})), "true");
    world.remove("foo");
    session.send("Stop", json!({}));
    world.remove("bar");

    let id = column(&world.json("log"), "id")[0].clone();
    world.changes_nothing("undo --session s -y").exits(0).warns(&format!("delete of foo ({id})"));
    assert_eq!(column(&world.json("undo --session s -y")["unclaimed"], "skill"), ["bar", "foo"]);

    session.send("SessionEnd", json!({}));
    world.undo(&id);
    world.wait("1h");
    world.remove("later");
    world.record();
    assert_eq!(column(&world.json("undo --session s -y")["unclaimed"], "skill"), ["bar"]);
}

#[test]
fn the_undo_of_a_session_takes_back_what_its_open_call_has_done() {
    let world = World::with(&["foo"]);
    let before = world.files();
    Session::of(&world, "claude", "s").send("PreToolUse", shell("rm -r skills/foo; sleep 100"));
    world.remove("foo");
    world.undo("--last").prints("uncertain");
    assert_eq!(world.files(), before);
}

#[test]
fn a_child_session_is_part_of_its_parent_however_hermes_tells_of_it() {
    let announcements = [
        ("parent", "subagent_start", json!({"child_session_id": "child"})),
        ("child", "pre_llm_call", json!({"parent_session_id": "parent"})),
        ("child", "pre_llm_call", json!({"platform": "subagent"})),
    ];
    for (id, event, extra) in announcements {
        let world = World::with(&["foo", "bar", "other"]);
        let hermes = |id| Session::of(&world, "hermes", id);
        hermes("parent").around(tool("delegate_task", json!({"goal": "tidy"})), "true");
        hermes(id).send(event, json!({"extra": extra}));
        hermes("stranger").send("pre_llm_call", json!({"extra": {"platform": "telegram"}}));
        hermes("child").runs("echo x >> skills/foo/SKILL.md");
        hermes("child").send("subagent_start", json!({"extra": {"child_session_id": "grandchild"}}));
        hermes("grandchild").runs("echo x >> skills/bar/SKILL.md");
        hermes("stranger").runs("echo x >> skills/other/SKILL.md");

        let log = world.json("log --session parent");
        assert_eq!(column(&log, "skill"), ["bar", "foo"], "{extra}");
        assert_eq!(log[1]["evidence"]["session_id"], "child");
        assert_eq!(log[1]["evidence"]["parent_session_id"], "parent");
        assert_eq!(column(&world.json("sessions"), "session"), ["stranger", "parent"]);
        world.undo("--session parent");
        assert_eq!([world.read("foo/SKILL.md"), world.read("bar/SKILL.md")], [manifest("foo"), manifest("bar")]);
        assert_ne!(world.read("other/SKILL.md"), manifest("other"));
    }
}

#[test]
fn an_id_may_be_shortened_but_an_exact_one_wins_and_an_unseen_undo_needs_eight_characters() {
    let world = World::with(&["foo", "bar", "baz"]);
    Session::of(&world, "claude", FIRST).runs("echo x >> skills/foo/SKILL.md");
    Session::of(&world, "claude", SECOND).runs("echo x >> skills/bar/SKILL.md");
    world.ok("sessions").prints("7d2e9b3c ").prints("7d2e1f0a ");
    assert_eq!(column(&world.json("log --session 7d2e1"), "skill"), ["foo"]);
    world.refuses("log --session 7d2e", 1, FIRST);
    world.refuses("undo --session 7d2e -y", 1, SECOND);
    world.refuses("undo --session 7d2e1 -y", 1, "at least 8 characters");
    world.refuses("undo --session '' -y", 1, "no session");
    assert_eq!(world.json("undo --session 7d2e1 --dry-run")["session"], FIRST);
    assert_eq!(column(&world.json("undo --session 7d2e1f0a -y")["entries"], "skill"), ["foo"]);

    Session::of(&world, "claude", "7d2e").runs("echo x >> skills/baz/SKILL.md");
    assert_eq!(column(&world.json("undo --session 7d2e -y")["entries"], "skill"), ["baz"]);
}

#[test]
fn undo_last_goes_back_one_session_at_a_time_and_never_forwards() {
    let world = World::with(&["foo", "bar"]);
    let original = world.files();
    Session::of(&world, "claude", "one").runs("echo one > skills/foo/SKILL.md");
    Session::of(&world, "codex", "two").runs("echo two > skills/bar/SKILL.md; echo two > skills/bar/new.md");
    Session::of(&world, "claude", "three").runs("echo three > skills/foo/SKILL.md");
    world.ok("wrap --actor user --session mine -- touch skills/mine.md");
    world.remove("mine.md");
    world.record();
    let undone = |flags: &str| world.json(&format!("undo --last -y {flags}"));

    assert_eq!(undone("--agent codex --path new.md")["session"], "two");
    let report = undone("");
    assert_eq!(report["session"], "three");
    world.undo(&column(&report["entries"], "id")[0]);
    for session in ["three", "two", "one"] {
        assert_eq!(undone("")["session"], session);
    }
    assert_eq!(world.files(), original);
    world.changes_nothing("undo --last -y").exits(0).prints("no such agent session");
    world.refuses("undo --session one --agent claude", 2, "--agent");
}

#[test]
fn sessions_and_log_answer_by_agent_and_by_time() {
    let world = World::with(&["foo", "bar"]);
    world.set_time("2026-12-01T10:00:00Z");
    let claude = Session::of(&world, "claude", FIRST);
    claude.runs("echo SHOUT >> skills/foo/SKILL.md");
    world.wait("24h");
    claude.runs("rm -r skills/bar; touch skills/notes.md");
    Session::of(&world, "codex", SECOND).runs("echo quiet >> skills/foo/SKILL.md");

    let sessions = world.json("sessions");
    assert_eq!(column(&sessions, "agent"), ["codex", "claude"]);
    assert_eq!((&sessions[1]["entries"], &sessions[1]["skills"]), (&json!(3), &json!(["notes.md", "bar", "foo"])));
    assert!(
        column(&sessions, "started")[1].starts_with("2026-12-01")
            && column(&sessions, "ended")[1].starts_with("2026-12-02")
    );
    assert_eq!(column(&world.json("sessions --agent Claude"), "session"), [FIRST]);
    assert_eq!(column(&world.json("sessions --limit 1"), "session"), [SECOND]);

    assert_eq!(column(&world.json("log --agent codex"), "skill"), ["foo"]);
    assert_eq!(column(&world.json("log --agent claude --until 2026-12-02"), "skill"), ["foo"]);
    assert_eq!(world.json("log --grep Shout"), json!([]));
    assert_eq!(column(&world.json("log --grep Shout -i"), "skill"), ["foo"]);
}

#[test]
fn a_change_that_another_session_got_with_doubt_is_listed_too() {
    let world = World::with(&["foo", "bar"]);
    let writer = Session::of(&world, "claude", "writer");
    writer.runs("echo x >> skills/bar/SKILL.md");
    Session::of(&world, "codex", "sleeper").around(shell("sleep 2"), "rm -r skills/foo");
    world.undo("--session writer").warns("delete of foo");
    assert!(!world.has("foo"));
}

#[test]
fn undo_last_names_what_nobody_claims_from_a_newer_session_that_has_no_entry() {
    let world = World::with(&["foo", "bar"]);
    world.set_time("2026-12-01T10:00:00Z");
    Session::of(&world, "hermes", "20261201_100000_aaaaaa").runs("echo x >> skills/bar/SKILL.md");
    world.wait("1h");
    let newer = Session::of(&world, "hermes", "20261201_100000_bbbbbb");
    newer.runs("true");
    world.remove("foo");
    newer.send("Stop", json!({}));
    world.ok("undo --last --dry-run").warns("delete of foo");
    // `sessions` lists only the first, and shortens its id to this.
    assert_eq!(world.json("undo --session 20261201_100000 -y")["session"], "20261201_100000_aaaaaa");
}

#[test]
fn undo_last_follows_a_new_skill_that_has_moved_and_passes_over_one_that_is_gone() {
    let world = World::with(&["foo"]);
    Session::of(&world, "claude", "one").runs("mkdir skills/new; echo new > skills/new/SKILL.md");
    Session::of(&world, "claude", "two").runs("mkdir skills/gone; echo gone > skills/gone/SKILL.md");
    world.shell("rm -r skills/gone; skledger record; mv skills/new skills/moved; skledger record").exits(0);
    assert_eq!(world.json("undo --last -y")["session"], "one");
    assert!(!world.has("moved"));
}

#[test]
fn the_undo_of_a_session_says_if_its_start_may_have_been_trimmed() {
    let world = World::with(&["foo", "bar"]);
    let session = Session::of(&world, "claude", "s");
    world.wait("1h");
    session.runs("rm -r skills/foo");
    world.wait("2h");
    session.runs("echo x >> skills/bar/SKILL.md");
    assert_eq!(world.ok("undo --session s --dry-run").err, "");
    world.shell("skledger config set keep 1h; skledger gc -y").exits(0);
    world.undo("--session s").warns("has been trimmed");

    world.wait("48h");
    Session::of(&world, "claude", "later").runs("echo x >> skills/bar/SKILL.md");
    world.ok("gc -y");
    assert_eq!(world.undo("--session later").err, "");
}

#[test]
fn a_change_that_force_overwrites_is_not_said_to_be_left() {
    let world = World::with(&["foo"]);
    Session::of(&world, "claude", "s").runs("echo spoilt > skills/foo/SKILL.md");
    world.write("foo/SKILL.md", "mine");
    world.record();
    assert_eq!(world.undo("--last --force").err, "");
}
