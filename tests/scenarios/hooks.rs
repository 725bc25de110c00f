//! `hook run` and `wrap` say who made a change, and never stand in its way.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::world::{World, column, manifest, snapshot};

/// For an event to which the hook has nothing to say, unless it ends a turn, where an alarm may be due.
pub(crate) fn fire(world: &World, agent: &str, event: &Value) {
    let reply = reply_to(world, agent, event);
    let is_a_notice = reply.as_object().is_some_and(|reply| reply.keys().eq(["systemMessage"]));
    assert!(
        is_a_notice || reply == if matches!(agent, "gemini" | "cursor") { json!({}) } else { Value::Null },
        "{reply}"
    );
}

/// What the hook prints, or null. A busy test machine may push a hook past its budget. Waiting for the detached rest keeps
/// the order.
pub(crate) fn reply_to(world: &World, agent: &str, event: &Value) -> Value {
    let calls = || fs::read(world.store.join("calls.json")).ok();
    let before = calls();
    let ran = world.feed(&format!("hook run {agent}"), event.to_string()).exits(0);
    assert_eq!(ran.err, "");
    if calls() == before {
        world.eventually("root list", |_| calls() != before);
    }
    if ran.out.is_empty() { Value::Null } else { ran.json() }
}

pub(crate) fn claude(world: &World, event: &str, session: &str) {
    fire(
        world,
        "claude",
        &json!({"hook_event_name": event, "session_id": session, "tool_name": "Bash", "tool_use_id": session}),
    );
}

#[test]
fn each_agents_events_blame_it_only_for_what_its_tool_did_and_store_no_text() {
    let agents = [
        ("claude", "session_id", "PreToolUse", vec!["PostToolUse", "PostToolUseFailure", "Stop"]),
        ("codex", "session_id", "PreToolUse", vec!["PostToolUse", "Stop"]),
        ("gemini", "session_id", "BeforeTool", vec!["AfterTool", "AfterAgent"]),
        ("cursor", "conversation_id", "preToolUse", vec!["postToolUse", "postToolUseFailure", "stop"]),
        ("hermes", "session_id", "pre_tool_call", vec!["post_tool_call", "on_session_end"]),
    ];
    for (agent, session_key, start, ends) in agents {
        let world = World::with(&["foo", "bar"]);
        let event = |name: &str| {
            let mut event = json!({"hook_event_name": name, session_key: "s1", "transcript_path": null, "prompt": "PRIVATE", "user_email": "PRIVATE"});
            if name.to_lowercase().contains("tool") {
                (event["tool_name"], event["tool_input"], event["extra"]) = (
                    "shell".into(),
                    json!({"command": "echo PRIVATE >> ~/skills/bar/SKILL.md"}),
                    json!({"result": "PRIVATE"}),
                );
            }
            event
        };
        for end in ends {
            world.shell(&format!("echo {end} >> skills/foo/SKILL.md")).exits(0);
            fire(&world, agent, &event(start));
            world.shell(&format!("echo {end} >> skills/bar/SKILL.md; exit 1")).exits(1);
            fire(&world, agent, &event(end));
            let log = world.json("log -n 2");
            assert_eq!(
                [column(&log, "skill"), column(&log, "actor")],
                [["bar", "foo"], ["agent", "unknown"]],
                "{agent} {end}"
            );
            let mut evidence = json!({"agent": agent, "session_id": "s1", "tool": "shell"});
            if !end.to_lowercase().contains("tool") {
                (evidence["uncertain"], evidence["uncertain_because"]) =
                    (true.into(), "its tool call had not ended".into());
            }
            assert_eq!(column(&log, "evidence"), [evidence.to_string(), "{}".into()]);
        }
        world.shell("grep -r PRIVATE store").exits(1);
        assert!(world.json(&format!("hook status {agent}"))[0]["last_fired"].is_string());
    }
}

#[test]
fn cursor_running_claudes_hook_is_recorded_as_cursor() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    fire(&world, "claude", &json!({"hook_event_name": "postToolUse", "conversation_id": "c", "cursor_version": "3"}));
    assert_eq!(world.json("log")[0]["evidence"]["agent"], "cursor");
}

#[test]
fn nothing_makes_a_hook_fail_or_speak() {
    let quiet = |world: &World, line: &str, input: &[u8]| {
        let ran = world.feed(line, input).exits(0);
        assert_eq!(ran.out + &ran.err, "", "{line}");
    };
    let world = World::empty();
    quiet(&world, "hook run claude", b"{}");
    assert!(!world.store.exists());

    let world = World::with(&["foo"]);
    for input in [&b""[..], b"{bad", b"[1]", b"\xff\xfe", b"{\"extra\": 1, \"session_id\": {}}", &[b'['; 100_000]] {
        quiet(&world, "hook run claude", input);
    }
    for line in [
        "hook run",
        "hook run nobody",
        "hook run claude --from-the-future x",
        "--novel 1 hook run codex --json",
        "hook run claude --store",
    ] {
        quiet(&world, line, b"{}");
    }
    world.write("foo/SKILL.md", "edited");
    quiet(
        &world,
        "hook run claude",
        format!(r#"{{"hook_event_name":"PostToolUse","tool_response":"{}"}}"#, "x".repeat(50 << 20)).as_bytes(),
    );
    world.eventually("log", |log| log[0]["action"] == "edit");
    fs::write(world.store.join("config.toml"), "not = = toml").unwrap();
    quiet(&world, "hook run claude", b"{}");
}

#[test]
fn a_hook_that_could_not_record_says_so_in_the_next_status() {
    let world = World::with(&["foo"]).unprivileged();
    world.write("foo/SKILL.md", "edited");
    world.shell("chmod -R a-w store; echo {} | skledger hook run claude; chmod -R u+w store").exits(0);
    world.ok("status").warns("the claude hook could not record").warns("Permission denied");
    assert_eq!(world.ok("status").err, "");
}

#[test]
fn behind_a_held_lock_a_hook_returns_and_its_work_goes_on_detached() {
    let world = World::with(&["foo"]);
    let gate = File::open(world.store.join("locks/roots")).unwrap();
    gate.lock().unwrap();
    for event in ["PreToolUse", "PostToolUse"] {
        world.feed("hook run claude", json!({"hook_event_name": event, "session_id": "s"}).to_string()).exits(0);
        world.write("foo/SKILL.md", "edited");
    }
    drop(gate);
    assert_eq!(world.eventually("log", |log| log[0]["action"] == "edit")[0]["evidence"]["uncertain"], true);
}

#[test]
fn a_hook_never_trims() {
    let world = World::with(&["foo"]);
    world.ok("config set max_log_bytes 1");
    world.write("foo/SKILL.md", "edited");
    claude(&world, "Stop", "s");
    assert_eq!(column(&world.json("log"), "action"), ["edit", "baseline"]);
}

#[test]
fn an_edit_that_a_wrapped_updater_replaces_can_come_back_while_the_update_stays() {
    let world = World::with(&["foo"]);
    world.write("foo/references/a.md", "my unrecorded notes");
    let update = "rm -r skills/foo; mkdir -p skills/foo/references; echo v2 | tee skills/foo/SKILL.md > skills/foo/references/a.md";
    world.ok(&format!("wrap --actor curator --session up -- sh -c '{update}'"));
    let log = world.json("log -n 2");
    assert_eq!(
        (column(&log, "actor"), &log[0]["evidence"]),
        (vec!["curator".into(), "unknown".into()], &json!({"session_id": "up", "tool": "sh"}))
    );
    world.undo("--session up --path references/a.md");
    assert_eq!([world.read("foo/references/a.md"), world.read("foo/SKILL.md")], ["my unrecorded notes", "v2\n"]);
}

#[test]
fn wrap_passes_on_streams_status_and_signals_even_with_a_broken_store() {
    let world = World::with(&["foo"]);
    let ran = world.feed("wrap -- sh -c 'cat; echo err >&2; exit 7'", "in").exits(7);
    assert_eq!([ran.out, ran.err], ["in", "err\n"]);
    world.run("wrap -- no-such-program").exits(127);

    let mut child =
        world.command("wrap -- sh -c 'echo x > skills/foo/SKILL.md; echo ready; exec sleep 60'").spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(world.json("log")[0]["actor"], "agent");

    world.shell("rm -r store/log; touch store/log").exits(0);
    let blobs = snapshot(&world.store.join("blobs"));
    world.ok("wrap -- rm skills/foo/SKILL.md").warns("not recorded");
    assert!(
        !world.has("foo/SKILL.md")
            && snapshot(&world.store.join("blobs")) == blobs
            && world.blob(manifest("foo")).exists()
    );
}

#[test]
fn a_command_inside_a_call_belongs_to_it_and_nohup_and_nan_do_no_harm() {
    let world = World::with(&["foo"]);
    world.ok("wrap --actor curator --session w -- skledger skill patch foo --old Do --new Skip");
    assert_eq!(column(&world.json("log --session w --actor curator"), "action"), ["patch"]);
    world.shell("nohup skledger wrap -- sh -c 'kill -HUP $$; echo survived'").exits(0).prints("survived");
    world.write("foo/SKILL.md", "edited");
    world.feed("hook run hermes", r#"{"hook_event_name":"post_tool_call","session_id":"n","extra":{"result":NaN}}"#);
    world.eventually("log --session n", |log| log[0].is_object());
}
