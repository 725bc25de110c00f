use serde_json::json;

use super::*;
use crate::world::{Terminal, column, put};

#[test]
fn it_follows_a_skill_through_moves_recorded_or_not_and_takes_any_of_its_names() {
    let world = World::with(&["foo"]);
    world.shell("mkdir team; skledger root add team").exits(0);
    let first = with_lines(&world, "foo", "one\n");
    world.ok("snapshot create then");
    world.rename("foo", "ops/bar");
    world.record();
    with_lines(&world, "ops/bar", "two\n");
    world.rename("ops/bar", "../team/baz");

    for name in ["baz", "team:baz", "foo", "bar"] {
        for at in [&*first, "then"] {
            assert_eq!(world.ok(&format!("cat {name} --at {at}")).out, manifest("foo") + "one\n", "{name} {at}");
        }
        assert_eq!(world.ok(&format!("cat {name}")).out, manifest("foo") + "two\n", "{name}");
    }
    assert_eq!(world.json("cat baz scripts/run.sh --at then")["path"], "foo/scripts/run.sh");
    world.refuses("cat baz nothing.md --at then", 1, "references/a.md");
    world.refuses("cat baz scripts", 1, "is a folder");
    world.refuses("cat baz ../x", 1, "outside the skill");
    world.refuses("cat nobody", 1, "no skill named nobody");
}

#[test]
fn a_name_that_was_another_skills_never_passes_for_this_one() {
    let world = World::with(&["foo", "gone"]);
    let baseline = column(&world.json("log"), "id")[0].clone();
    world.rename("foo", "bar");
    world.remove("gone");
    world.ok("record");
    assert_eq!(world.ok("cat gone scripts/run.sh").warns("last version").out, "#!/bin/sh\necho gone\n");
    world.write("foo/SKILL.md", "A stranger.\n");
    world.write("gone/SKILL.md", "Nothing like it.\n");
    world.ok("record");

    world.refuses(&format!("cat foo --at {baseline}"), 1, "another skill had that name then");
    assert_eq!(world.ok(&format!("cat gone --at {baseline}")).warns("another skill").out, manifest("gone"));
    world.refuses("cat gone scripts/run.sh", 1, "no file named");
}

#[test]
fn a_pipe_gets_the_bytes_and_a_terminal_no_control_character() {
    let world = World::with(&["foo"]);
    world.write("foo/raw", b"\x00\xff\r\n");
    world.write("foo/loud", "\x1b]0;title\x07\tend");
    assert_eq!(world.ok("cat foo raw").bytes, b"\x00\xff\r\n");
    assert_eq!(world.json("cat foo raw")["hex"], "00ff0d0a");
    let on_terminal = |line: &str| Terminal::start(world.command(line)).finish();
    on_terminal("cat foo raw").exits(1).prints("binary");
    on_terminal("cat foo loud").exits(0).prints("\\x1b]0;title\\x07\tend");
}

#[test]
fn links_inner_skills_and_single_files_are_read_and_a_redacted_version_is_not() {
    let world = World::with(&["foo", "foo/inner"]);
    put(&world.home.join("notes/CLAUDE.md"), "Be brief.\n");
    world.ok("root add notes/CLAUDE.md");
    world.link("foo/notes.md", "../../notes/CLAUDE.md");
    world.link("foo/loop", "loop");
    world.link("foo/out", "/etc/hostname");
    world.write("foo/.env", "KEY=secret\n");
    let id = world.record();
    world.shell("echo more | tee -a notes/CLAUDE.md >> skills/foo/inner/SKILL.md; rm skills/foo/.env").exits(0);
    world.ok("redact --path foo/.env -y");

    for (what, then) in [
        ("notes/CLAUDE.md", "Be brief.\n".into()),
        ("foo notes.md", "Be brief.\n".into()),
        ("inner", manifest("foo/inner")),
    ] {
        assert_eq!(world.ok(&format!("cat {what} --at {id}")).out, then);
        assert_eq!(world.ok(&format!("cat {what}")).out, then + "more\n");
        assert_eq!(world.json(&format!("blame {what}")).as_array().unwrap().last().unwrap()["text"], json!("more"));
    }
    world.refuses("cat foo loop", 1, "link");
    world.refuses("cat foo out", 1, "not tracked");
    for line in [format!("cat foo .env --at {id}"), "cat foo .env".into(), "blame foo .env".into()] {
        world.refuses(&line, 1, "was redacted");
    }
}

#[test]
fn the_path_of_any_tracked_file_will_do() {
    let world = World::with(&["foo"]);
    world.write("README.md", "one\n");
    let id = world.record();
    world.shell("echo two | tee skills/README.md > skills/foo/SKILL.md").exits(0);
    assert_eq!(world.shell(&format!("cd skills; skledger cat README.md --at {id}")).exits(0).out, "one\n");
    assert_eq!(world.ok(&format!("cat skills/foo/SKILL.md --at {id}")).out, manifest("foo"));
    assert_eq!(column(&world.json("blame skills/foo/SKILL.md"), "text"), ["two"]);
    assert_eq!(world.shell("cd skills/foo; skledger cat .").exits(0).out, "two\n");
    world.shell("skledger record; rm -r skills/foo; skledger record").exits(0);
    for path in ["./skills/foo/SKILL.md", "./skills/foo"] {
        assert_eq!(world.ok(&format!("cat {path}")).warns("last version").out, "two\n");
    }
}

#[test]
fn a_version_that_cannot_be_had_is_refused_with_the_cause() {
    let world = World::with(&["foo", "gone"]);
    world.rename("foo", "bar");
    world.record();
    world.remove("gone");
    let deletion = world.record();
    world.refuses("cat bar --at 2020-01-01", 1, "nothing was tracked yet");
    world.refuses(&format!("cat gone --at {deletion}"), 1, "did not exist at that point");
    trim_all(&world);
    world.refuses("cat gone", 1, "trimmed");
}

#[test]
fn a_file_that_is_given_counts_whatever_path_names_the_skill() {
    let world = World::with(&["foo"]);
    assert_eq!(world.ok("cat ./skills/foo/SKILL.md references/a.md").out, "Notes on foo.\n");
    world.rename("foo", "moved");
    world.record();
    assert_eq!(world.ok("cat ./skills/foo references/a.md").out, "Notes on foo.\n");
}
