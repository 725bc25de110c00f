//! What people read.

use std::process::Stdio;

use crate::world::{Terminal, World, chmod, snapshot};

#[test]
fn a_piped_diff_is_a_patch_that_git_applies_both_ways() {
    let world = World::with(&["foo", "gone", "moved"]);
    for (path, content) in [
        ("foo/bin", &b"\0one"[..]),
        ("foo/crlf", b"a\nb\n"),
        ("foo/to-link", b"x"),
        ("foo/latin", b"caf\xe9\rx\n"),
        ("foo/empty", b""),
    ] {
        world.write(path, content);
    }
    let start = world.record();
    let before = world.files();
    world.shell("cp -a skills copy").exits(0);
    world.write("foo/bin", (0..=255).cycle().take(700).collect::<Vec<u8>>());
    world.write("foo/new bin", b"\0");
    world.write("foo/crlf", "a\r\nb\r\n");
    world.write("foo/latin", b"caf\xe8\rx");
    world.write("foo/with space/and \"quote\"\n\u{7dd1}.md", "-- a\n\x1b[31m");
    world.write("foo/plain space.md", "x\n");
    ["foo/to-link", "foo/empty", "gone"].iter().for_each(|path| world.remove(path));
    world.link("foo/to-link", "SKILL.md");
    world.rename("moved", "there/moved");
    chmod(&world.root.join("foo/scripts/run.sh"), 0o644);
    let pending = world
        .ok("diff")
        .prints("foo/bin (binary)")
        .prints("(mode only 755 -> 644)")
        .prints("foo/crlf (line endings only)");
    world.ok("record");
    assert!(world.ok(&format!("diff {start}")).bytes.ends_with(&pending.bytes));
    world.shell(&format!("skledger diff {start} > patch; cd copy; git apply ../patch")).exits(0);
    assert_eq!(snapshot(&world.home.join("copy")), world.files());
    let end = world.json("log")[0]["id"].take();
    world.shell(&format!("cd copy; skledger diff {} {start} | git apply", end.as_str().unwrap())).exits(0);
    assert_eq!(snapshot(&world.home.join("copy")), before);

    chmod(&world.root.join("foo/SKILL.md"), 0o600);
    world.write("foo/references/a.md", "beside a mode that git cannot express\n");
    world.shell(&format!("cd copy; skledger show {} | git apply", world.record())).exits(0);
    assert_eq!(world.read("../copy/foo/references/a.md"), world.read("foo/references/a.md"));
}

#[test]
fn a_terminal_gets_colour_unless_told_and_never_a_skills_control_characters() {
    let world = World::with(&["foo"]);
    world.write("foo/\x1b]0;name\x07", "\x1b]0;title\x07\u{9b}2J\u{202e}\n");
    world.ok("record -m \x1b]0;message\x07");
    for line in ["log -p", "log", "log --json", "diff 1d", "show \x1b]0;id"] {
        let seen = Terminal::start(world.command(line)).finish().out;
        assert!(!seen.contains("\x1b]") && !seen.contains(['\x07', '\u{9b}']), "{line}: {seen:?}");
    }
    Terminal::start(world.command("log -p")).finish().prints("\x1b[32m+");
    let mut plain = world.command("log -p");
    plain.env("NO_COLOR", "1");
    assert!(!Terminal::start(plain).finish().out.contains('\x1b'));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_long_capture_shows_a_progress_bar() {
    let world = World::with(&["foo"]);
    (0..20).for_each(|number| world.write(&format!("foo/{number}"), number.to_string()));
    let mut slow = world.program("strace");
    slow.args(["-o", "trace", "-e", "inject=renameat2:delay_enter=30000", "skledger", "record"]);
    Terminal::start(slow).finish().exits(0).prints("storing [").prints("/20 files");
}

#[test]
fn a_closed_pipe_is_silent() {
    let world = World::with(&["foo"]);
    for line in ["log -p", "log --json", "list", "status"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = world.command(line).stdout(Stdio::from(writer)).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
fn with_json_stdout_is_one_value_whatever_happens() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "one");
    let id = world.record();
    world.write("foo/SKILL.md", "two");
    let plain = [
        "init skills",
        "status",
        "diff",
        "list",
        "log --skill foo",
        "log --action none",
        "verify",
        "root list",
        "config get",
        "show nope",
    ];
    for line in plain
        .map(String::from)
        .into_iter()
        .chain(["", "--force", "--force --dry-run"].map(|flags| format!("undo {id} {flags}")))
    {
        let value = world.run(&format!("{line} --json")).json();
        assert!(value.is_array() || value.is_object(), "{line}");
    }
}

#[test]
fn the_tour_gets_every_byte_back() {
    let world = World::empty();
    let mut tour = world.program(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/tour.sh"));
    crate::world::Ran::from(tour.env("SKLEDGER", crate::world::binary()).output().unwrap())
        .exits(0)
        .prints("Every byte is back");
}
