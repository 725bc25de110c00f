//! Which call a change belongs to, and how sure that is.

use super::*;
use crate::watch::Watching;
use crate::world::snapshot;

const EDIT_BOTH: &str = "echo x >> skills/ops/foo/SKILL.md; echo x >> skills/bar/SKILL.md";

#[test]
fn a_call_is_certain_of_what_it_names_and_a_file_tool_of_nothing_else() {
    let patch = "*** Begin Patch\n*** Update File: skills/ops/foo/SKILL.md\n@@\n+see skills/bar\n*** End Patch";
    let cases = [
        (shell("sed -i s/a/b/ ~/skills/ops/foo/SKILL.md"), "s?", "s"),
        (shell("echo x>>\"$HOME\"/skills/ops/foo/SKILL.md;true"), "s?", "s"),
        (shell("bash -lc \"python3 -c 'open(\\\"skills/ops/foo/SKILL.md\\\", \\\"a\\\")'\""), "s?", "s"),
        (shell("cd skills/ops/foo && make"), "s?", "s"),
        (shell("cd sk && ./fix 'it's"), "s", "s"),
        (shell("npx upgrade owner/docker foo"), "s?", "s"),
        (shell("rm -r sk/ops"), "s?", "s"),
        (shell("prettier --write ~/skills/*/SKILL.md"), "s", "s"),
        (shell("bash -lc 'npx upgrade foo'"), "s?", "s"),
        (shell("touch skills/{baz,ops}"), "s?", "s"),
        (shell("sleep 4"), "s?", "s?"),
        (shell("timeout 9 /bin/cargo foo && npm run bar; if foo; then ls ./foo/x.sh; fi"), "s?", "s?"),
        (shell("notify 'about the foo script' <<END\nWe raise the bar\nEND"), "s?", "s?"),
        (tool("mcp__chat__send", json!({"text": "raise the bar"})), "s?", "s?"),
        (shell("cd ~ && foo --all src/bar foo.txt ~/skills2 # bar"), "s?", "s?"),
        (tool("Bash", json!({"command": "make", "description": "Check foo and bar"})), "s?", "s?"),
        (tool("mcp__files__save", json!({"to": "~/skills/ops/foo/SKILL.md"})), "s?", "s"),
        (tool("Write", json!({"file_path": "sk/ops/foo/SKILL.md", "content": "~/skills/bar"})), "unknown", "s"),
        (tool("apply_patch", json!({"command": patch})), "unknown", "s"),
        (tool("skill_manage", json!({"action": "patch", "name": "foo", "new_string": "bar"})), "unknown", "s"),
        (tool("write_file", json!({"path": "foo/SKILL.md"})), "unknown", "s?"),
        (tool("Write", json!({"file_path": "/tmp/notes.md"})), "unknown", "unknown"),
        (tool("Write", json!({"file_path": 7})), "s?", "s?"),
    ];
    let world = World::with(&["ops/foo", "bar"]);
    world.link("../sk", "skills");
    for (call, bar, foo) in cases {
        Session::of(&world, "claude", "s").around(call.clone(), EDIT_BOTH);
        let writers = writers(&world);
        assert_eq!(writers[writers.len() - 2..], [format!("bar {bar}"), format!("ops/foo {foo}")], "{call}");
    }
}

#[test]
fn working_in_a_skills_folder_does_not_name_it() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    for command in ["sleep 4", "rm references/a.md"] {
        let mut call = shell(command);
        call["cwd"] = world.root.join("foo").to_str().into();
        session.around(call, "cd skills/foo; echo x >> SKILL.md");
    }
    assert_eq!(writers(&world), ["foo s?", "foo s"]);
}

#[test]
fn a_persons_edit_of_another_file_of_the_same_skill_stays_out_of_a_file_tools_entry() {
    let world = World::with(&["foo"]);
    let script = "cd skills/foo; mkdir new; echo agent > new/a.md; echo mine > new/b.md; echo mine > references/a.md";
    Session::of(&world, "claude", "s").around(edit(&world, "foo/new/a.md"), script);
    assert_eq!(writers(&world), ["foo s", "foo unknown"]);
    world.assert_settled();

    world.undo("--session s --path new/a.md");
    assert!(!world.has("foo/new/a.md"));
    assert_eq!([world.read("foo/new/b.md"), world.read("foo/references/a.md")], ["mine\n"; 2]);
}

#[test]
fn a_tool_that_only_reads_has_no_scan_and_answers_for_nothing() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    let read = tool("Read", json!({"file_path": world.root.join("foo/SKILL.md")}));
    session.around(read.clone(), "echo x >> skills/foo/SKILL.md");
    session.send("PreToolUse", read);
    assert_eq!(writers(&world), [""; 0]);
    session.send("Stop", json!({}));
    assert_eq!(writers(&world), ["foo unknown"]);
}

#[test]
fn parallel_calls_are_each_certain_of_their_own_skill() {
    let world = World::with(&["foo", "bar"]);
    let session = Session::of(&world, "codex", "s");
    let calls = [shell("rm -r skills/foo"), shell("rm -r skills/bar")];
    calls.iter().for_each(|call| session.send("PreToolUse", call.clone()));
    world.shell("rm -r skills/foo skills/bar").exits(0);
    calls.iter().for_each(|call| session.send("PostToolUse", call.clone()));
    assert_eq!(writers(&world), ["foo s", "bar s"]);
}

#[test]
fn sessions_that_overlap_are_uncertain_only_of_what_both_name() {
    let world = World::with(&["foo", "bar", "both"]);
    let (one, two) = (Session::of(&world, "claude", "one"), Session::of(&world, "codex", "two"));
    let (of_one, of_two) = (shell("fix skills/foo skills/both"), shell("fix skills/bar skills/both"));
    one.send("PreToolUse", of_one.clone());
    two.send("PreToolUse", of_two.clone());
    world.shell("for skill in skills/*; do echo x >> $skill/SKILL.md; done").exits(0);
    one.send("PostToolUse", of_one);
    two.send("PostToolUse", of_two);
    assert_eq!(writers(&world), ["both one?", "foo one", "bar two"]);
}

#[test]
fn a_call_that_was_denied_failed_or_was_interrupted_is_never_certain() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    let (file_tool, command) = (edit(&world, "foo/SKILL.md"), shell("rm -r skills/foo"));
    let refused = json!({"status": "error", "result": json!({"status": "blocked"}).to_string()});
    let ends = [
        (&file_tool, "PostToolUseFailure", "is_interrupt", json!(false)),
        (&command, "PostToolUseFailure", "is_interrupt", json!(true)),
        (&command, "post_tool_call", "extra", json!({"status": "blocked"})),
        (&command, "post_tool_call", "extra", refused),
        (&file_tool, "Stop", "extra", json!(null)),
        (&command, "Interrupt", "extra", json!(null)),
        (&file_tool, "UserPromptSubmit", "extra", json!(null)),
        (&file_tool, "SessionEnd", "extra", json!(null)),
    ];
    for (call, end, key, value) in ends {
        session.send("PreToolUse", call.clone());
        world.shell("echo during >> skills/foo/SKILL.md").exits(0);
        let mut fields = if end.to_lowercase().contains("tool") { call.clone() } else { json!({}) };
        fields[key] = value;
        session.send(end, fields);
        world.shell("echo afterwards >> skills/foo/SKILL.md; skledger record").exits(0);
        let writers = writers(&world);
        assert_eq!(writers[writers.len() - 2..], ["foo s?", "foo unknown"], "{end}");
    }
}

#[test]
fn after_a_call_that_never_ends_the_watcher_still_records_and_blames_it_only_for_its_own_file() {
    let world = World::with(&["foo", "bar"]);
    let _watching = Watching::start(&world, "--debounce 50ms");
    Session::of(&world, "claude", "s").send("PreToolUse", edit(&world, "foo/SKILL.md"));
    for skill in ["foo", "bar"] {
        world.write(&format!("{skill}/SKILL.md"), "by hand");
        world.eventually("log", |log| log[0]["action"] == "edit" && log[0]["skill"] == skill);
    }
    assert_eq!(writers(&world), ["foo s?", "bar unknown"]);
}

#[test]
fn a_subagents_call_outlives_its_parents_turn_only_while_the_subagent_runs() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    let mut call = shell("fix skills/foo");
    call["agent_id"] = "child".into();
    session.send("PreToolUse", call.clone());
    session.send("Stop", json!({"background_tasks": [{"id": "child", "type": "subagent"}]}));
    world.write("foo/SKILL.md", "by the subagent");
    session.send("PostToolUse", call.clone());

    session.send("PreToolUse", call);
    session.send("Stop", json!({"background_tasks": []}));
    world.write("foo/SKILL.md", "by hand");
    world.record();
    assert_eq!(writers(&world), ["foo s", "foo unknown"]);
}

#[test]
fn a_command_without_a_terminal_is_certainly_a_calls_only_if_that_runs_it() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    session.runs("skledger skill patch foo --old Do --new Go");
    session.around(shell("sleep 4"), "skledger skill patch foo --old Go --new Do");
    session.around(shell("sleep 4"), "echo x >> skills/foo/SKILL.md; skledger record");
    assert_eq!(writers(&world), ["foo s", "foo s?", "foo s?"]);
}

#[test]
fn nothing_of_an_open_calls_input_is_stored() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    session.send("PreToolUse", shell("PRIVATE --key PRIVATE > ~/skills/foo/PRIVATE.md"));
    session.send("PreToolUse", tool("Write", json!({"file_path": "skills/PRIVATE/a.md", "content": "PRIVATE"})));
    session.send("PreToolUse", tool("skill_manage", json!({"name": "PRIVATE"})));
    assert!(snapshot(&world.store).contains_key(std::path::Path::new("calls.json")));
    world.shell("grep -r PRIVATE store").exits(1);
}

#[test]
fn a_word_for_a_path_that_the_call_removes_is_no_name() {
    let world = World::with(&["foo"]);
    world.shell("mkdir -p other/foo").exits(0);
    let script = "rm -r other/foo; echo mine >> skills/foo/SKILL.md";
    Session::of(&world, "claude", "s").around(shell("cd other && rm -r foo"), script);
    Session::of(&world, "claude", "s").around(shell("npx add-skill new"), "cp -r skills/foo skills/new");
    assert_eq!(writers(&world), ["foo s?", "new s"]);
}

#[test]
fn an_open_call_of_another_session_that_has_only_the_skills_name_casts_doubt() {
    let world = World::with(&["foo"]);
    Session::of(&world, "codex", "other").send("PreToolUse", shell("upgrade foo"));
    Session::of(&world, "claude", "s").around(shell("cat skills/foo/SKILL.md"), "echo x >> skills/foo/SKILL.md");
    assert_eq!(writers(&world), ["foo s?"]);
}

#[test]
fn a_file_that_only_a_denied_call_names_stays_out_of_its_siblings_entry() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    session.send("PreToolUse", edit(&world, "foo/references/a.md"));
    session.around(edit(&world, "foo/SKILL.md"), "cd skills/foo; echo x >> SKILL.md; echo mine > references/a.md");
    session.send("Stop", json!({}));
    assert_eq!(writers(&world), ["foo s", "foo s?"]);
    world.undo("--last --certain");
    assert_eq!(world.read("foo/references/a.md"), "mine\n");
}

#[test]
fn a_call_that_waited_long_for_approval_is_uncertain_and_one_that_ran_long_is_not() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    let (command, file_tool) = (shell("fix skills/foo"), edit(&world, "foo/SKILL.md"));
    for (call, open_until, ran_for) in
        [(&command, "00:40", 38_000), (&command, "00:40", 20), (&file_tool, "00:05", 20), (&file_tool, "00:15", 20)]
    {
        world.set_time("2026-12-01T10:00:00Z");
        session.send("PreToolUse", call.clone());
        world.set_time(&format!("2026-12-01T10:{open_until}Z"));
        world.shell("echo x >> skills/foo/SKILL.md").exits(0);
        let mut end = call.clone();
        end["duration_ms"] = ran_for.into();
        session.send("PostToolUse", end);
    }
    assert_eq!(writers(&world), ["foo s", "foo s?", "foo s", "foo s?"]);
}

#[test]
fn a_call_answers_for_a_skill_that_it_names_in_another_project() {
    let world = World::empty();
    let file = world.home.join("two/.claude/skills/foo/SKILL.md");
    crate::world::put(&file, crate::world::manifest("foo"));
    world.shell("mkdir -p one/.git two/.git; cd two; skledger init").exits(0);
    let script = "echo x >> two/.claude/skills/foo/SKILL.md";
    for mut call in [tool("Edit", json!({"file_path": file})), shell("cd ../two && fix .claude/skills/foo")] {
        call["cwd"] = world.home.join("one").to_str().into();
        Session::of(&world, "claude", "s").around(call, script);
    }
    assert_eq!(writers(&world), ["foo s", "foo s"]);
}

#[test]
fn a_common_word_names_a_skill_only_where_skills_are_spoken_of() {
    let world = World::with(&["foo"]);
    world.add_skill("test");
    for command in [
        "npx skills update test",
        "./gradlew -p skills-app test",
        "cd 'my skills' && ./gradlew test",
        "CI=1 ./tools/make skill test",
    ] {
        Session::of(&world, "claude", "s").around(shell(command), "echo x >> skills/test/SKILL.md");
    }
    assert_eq!(writers(&world), ["test unknown", "test s", "test s?", "test s?", "test s?"]);
}

#[test]
fn parallel_file_tools_are_each_certain_of_their_own_file_of_one_skill() {
    let world = World::with(&["foo"]);
    let session = Session::of(&world, "claude", "s");
    let calls = [edit(&world, "foo/SKILL.md"), edit(&world, "foo/new/b.md")];
    calls.iter().for_each(|call| session.send("PreToolUse", call.clone()));
    world.shell("cd skills/foo; mkdir new; echo x | tee new/b.md >> SKILL.md").exits(0);
    calls.iter().for_each(|call| session.send("PostToolUse", call.clone()));
    assert_eq!(writers(&world), ["foo s", "foo s"]);
    world.assert_settled();
}
