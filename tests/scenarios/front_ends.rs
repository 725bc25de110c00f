//! What every command has in common: it knows of open tool calls, takes a root by name or path, and fails with a code.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use serde_json::Value;

use crate::hooks::claude;
use crate::world::{World, column, manifest, put};

/// The entry that records the edit of `foo/notes.md`.
fn edit_of_notes(world: &World) -> Value {
    world.json("log --skill foo --grep notes.md --action edit").as_array().unwrap().last().unwrap().clone()
}

#[test]
fn an_edit_during_a_tool_call_is_the_agents_whichever_command_finds_it() {
    let commands = [
        "snapshot create during",
        "record -m tidy",
        "restore gone -y",
        "trust approve foo -y",
        "check run --skill bar -- true",
        "skill remove-file bar references/a.md --actor user",
        "snapshot restore start -y",
        "wrap -- true",
    ];
    for command in commands {
        let world = World::with(&["foo", "bar", "gone"]);
        world.remove("gone");
        world.ok("snapshot create start");

        claude(&world, "PreToolUse", "s1");
        world.write("foo/notes.md", "by the agent");
        assert_eq!(world.json("status")["pending"][0]["actor"], "agent");
        world.ok(command);
        let entry = edit_of_notes(&world);
        assert_eq!(entry["actor"], "agent", "{command}");
        assert_eq!(entry["evidence"]["session_id"], "s1", "{command}");
        assert_eq!(entry["evidence"]["uncertain"], true, "{command}");

        claude(&world, "PostToolUse", "s1");
        world.undo("--session s1");
        assert!(!world.has("foo/notes.md"), "{command}");
    }
}

#[test]
fn once_the_call_has_ended_or_someone_claims_the_edit_it_is_not_the_agents() {
    let world = World::with(&["foo"]);
    claude(&world, "PreToolUse", "s1");
    world.write("foo/a.md", "mine");
    assert_eq!(world.entry("record --actor user")["actor"], "user");
    world.write("foo/a.md", "not the agent's");
    assert_eq!(world.entry("record --actor unknown")["actor"], "unknown");
    claude(&world, "PostToolUse", "s1");
    world.write("foo/notes.md", "nobody's");
    world.ok("snapshot create after");
    assert_eq!(edit_of_notes(&world)["actor"], "unknown");
}

#[test]
fn every_root_flag_takes_a_name_or_a_path() {
    for root in ["team", "work/team", "./work/../work/team/", "link"] {
        let world = World::with(&["foo"]);
        world.add_skill("../work/team/bar");
        world.add_skill("../release/new");
        world.link("../link", "work/team");
        put(&world.home.join("reply"), manifest("brew-tea"));
        put(&world.home.join("chat.json"), r#"[{"role": "user", "content": "Hello."}]"#);
        let preparation = "skledger root add work/team; skledger snapshot create start
            skledger bundle publish release --name r
            skledger config set learn.command 'cat > /dev/null; cat reply'; skledger learn chat.json";
        world.shell(preparation).exits(0);
        let with_root = |line: &str| world.json(&format!("{line} --root {root} -y"));

        assert_eq!(with_root("skill remove-file bar references/a.md")["entries"][0]["root"], "team");
        assert_eq!(with_root("bundle pull r")["entries"][0]["root"], "team");
        assert_eq!(with_root("trust approve drafts:brew-tea")["entries"][0]["root"], "team");
        assert_eq!(BTreeSet::from_iter(column(&with_root("log"), "root")), ["team".to_owned()].into());
        assert_eq!(BTreeSet::from_iter(column(&with_root("diff start"), "root")), ["team".to_owned()].into());
        assert_eq!(with_root("export hermes hermes")["root"], "team");
        assert_eq!(with_root("snapshot restore start")["entries"][0]["root"], "team");
        assert!(world.has("../work/team/bar/references/a.md") && !world.has("../work/team/new"));

        let manifest = world.json("check run --skill bar -- true")["manifest"].take();
        let copy = Path::new(manifest.as_str().unwrap()).ancestors().nth(2).unwrap();
        world.shell(&format!("cp -a {}/. work/team", copy.display())).exits(0);
        assert_eq!(with_root("check validate work/team/.check/manifest.json")["valid"], true);
    }
}

#[test]
fn each_sort_of_failure_has_its_code_in_json() {
    let world = World::with(&["a/foo", "b/foo", "bad"]);
    world.write("a/foo/SKILL.md", "one");
    let id = world.record();
    world.write("a/foo/SKILL.md", "two");
    world.shell("skledger trust block bad -y; skledger snapshot create s; skledger snapshot export s s.tgz").exits(0);
    let fails = |line: &str, exit_code: i32, code: &str| {
        let error = world.run(&format!("{line} --json")).exits(exit_code).json();
        assert_eq!(error["code"], code, "{line}: {error}");
        assert!(error["error"].is_string() && error["candidates"].is_array(), "{line}: {error}");
        error
    };
    fails("--store nowhere log", 1, "no_store");
    fails("show 0000", 1, "not_found");
    assert_eq!(fails("log --skill foo", 1, "ambiguous")["candidates"].as_array().unwrap().len(), 2);
    assert_eq!(fails(&format!("undo {id} -y"), 3, "conflict")["plan"][0]["decision"], "conflict");
    fails(&format!("undo {id} --dry-run"), 3, "conflict");
    fails(&format!("undo {id} --force"), 1, "needs_consent");
    fails("log --frobnicate", 2, "usage");
    fails("log --since never", 2, "usage");
    fails("sync", 1, "no_remote");
    fails("trust approve bad -y", 1, "blocked");
    fails("trust approve a/foo --require-check -y", 1, "check_needed");
    fails("config set keep soon", 1, "invalid");

    world.ok("config set import.max_members 2");
    assert!(fails("snapshot import s.tgz --name t", 1, "invalid")["hint"].as_str().unwrap().contains("max_members"));

    world.shell("skledger remote set file://$HOME/bucket; rm -r bucket").exits(0);
    fails("sync", 1, "offline");

    world.ok("config set lock_timeout 10ms");
    let lock = File::open(world.store.join("locks/roots")).unwrap();
    lock.lock().unwrap();
    fails("record", 1, "locked");
    drop(lock);

    world.ok("config set enabled false");
    fails("snapshot create t", 1, "disabled");
}

#[test]
fn a_store_that_may_not_be_written_is_denied() {
    let world = World::with(&["foo"]).unprivileged();
    world.write("foo/SKILL.md", "edited");
    let ran = world.shell("chmod -R a-w store/log; skledger record --json").exits(1);
    assert_eq!(ran.json()["code"], "denied");
}

#[test]
fn a_test_time_that_is_left_set_repeats_no_id() {
    let mut world = World::with(&["foo"]);
    world.variables.push(("SKLEDGER_TEST_TIME", "2026-12-01T00:00:00Z".into()));
    for text in ["one", "two", "one"] {
        world.write("foo/SKILL.md", text);
        world.record();
    }
    let entries = world.json("log --action edit");
    assert_eq!(column(&entries, "ts"), ["2026-12-01T00:00:00.000000Z"; 3]);
    assert_eq!(BTreeSet::from_iter([column(&entries, "id"), column(&entries, "batch")].concat()).len(), 6);
}

#[test]
fn the_log_of_steps_covers_each_layer_and_holds_no_content_or_message() {
    let mut world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "PRIVATE content");
    let id = world.record();
    let mut stderr_with = |level: &str, line: &str| {
        world.variables.push(("SKLEDGER_LOG", level.into()));
        let ran = world.run(line).exits(0);
        world.variables.pop();
        assert!(!ran.json().is_null());
        ran.err
    };

    let traced = stderr_with("trace", &format!("undo {id} -y --json -m PRIVATE"));
    for layer in ["skledger::", "ledger_core::", "ledger_fs::"] {
        assert!(traced.contains(layer), "{layer} is not in {traced}");
    }
    assert!(!traced.contains("PRIVATE"), "{traced}");

    assert!(stderr_with("1", "record --json").contains("DEBUG"));
    assert_eq!(stderr_with("", "record --json"), "");
    assert_eq!(
        stderr_with("ledger_fs=loud", "record --json"),
        "warning: SKLEDGER_LOG must be like debug, or info,ledger_fs=trace\n"
    );
}

#[test]
fn a_manifest_in_utf16_is_converted_or_refused_by_name() {
    let world = World::with(&["foo"]);
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    world.feed("skill create bar", utf16(manifest("bar"))).exits(1).warns("UTF-16 without a byte-order mark");
    world.feed("skill create bar", utf16(format!("\u{feff}{}", manifest("bar")))).exits(0);
    assert_eq!(world.read("bar/SKILL.md"), manifest("bar"));
}
