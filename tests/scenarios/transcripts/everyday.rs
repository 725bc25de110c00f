//! Tracking, recording, reading and undoing.

use insta::assert_snapshot;

use super::Transcript;
use crate::hooks::claude;
use crate::world::{chmod, manifest, put};

#[test]
fn init_root_and_config() {
    let t = Transcript::new(&["deploy"]);
    put(&t.world.home.join(".claude/skills/tea/SKILL.md"), manifest("tea"));
    t.run(&[
        "skledger status",
        "skledger init",
        "skledger init",
        "skledger root add skills --name team",
        "mv skills moved; skledger root list",
        "skledger root move team moved",
        "skledger list",
        "skledger root remove team",
        "skledger config set host laptop",
        "skledger config set ignore '*.log' build/",
        "skledger config get ignore",
        "skledger config unset ignore",
        "skledger config get",
    ]);
    assert_snapshot!(t.finish());
}

#[test]
fn status_record_log_show_and_diff() {
    let t = Transcript::tracking(&["dev/foo", "dev/bar", "baz"]);
    t.world.wait("72h");
    t.rewrite("dev/foo", "Do less.\nThen stop.");
    t.run(&[
        "skledger status",
        "skledger diff",
        "skledger record --actor curator --session s7 --tool skill_manage",
        "skledger record",
        "skledger log --since yesterday -p",
    ]);
    t.world.rename("dev/bar", ".archive/bar");
    chmod(&t.world.root.join("baz/scripts/run.sh"), 0o644);
    t.world.write("baz/references/a.md", "Notes on baz.\r\n");
    t.world.write("dev/foo/logo.png", b"\x89PNG\0");
    t.run(&["skledger record -m tidy", "skledger log", "skledger diff yesterday --skill baz"]);
    t.run(&[&format!("skledger show {}", t.newest_id()), "skledger list --deleted", "skledger status"]);
    assert_snapshot!(t.finish());
}

#[test]
fn undo_and_restore() {
    let t = Transcript::tracking(&["a", "b", "c", "d", "e", "f"]);
    t.rewrite("a", "First.");
    let first = t.world.record();
    t.run(&[&format!("skledger undo {first} --dry-run"), &format!("skledger undo {first}")]);
    t.rewrite("a", "Second.");
    t.run(&[&format!("skledger undo {first} -y"), &format!("skledger undo {first} --force -y")]);
    t.run(&[
        "rm -r skills/*; skledger record",
        "skledger status",
        "skledger restore a -y",
        "skledger restore --all -y",
        &format!("skledger restore a --at {first} -y"),
        &format!("skledger restore a --at {first} -y"),
    ]);
    assert_snapshot!(t.finish());
}

#[test]
fn skill_commands() {
    let t = Transcript::tracking(&["old"]);
    put(&t.world.home.join("new.md"), manifest("deploy"));
    t.run(&[
        "skledger skill create deploy --category ops < new.md",
        "sed s/Do/Try/ new.md | skledger skill edit deploy",
        "skledger skill patch deploy --old Try --new Finish",
        "echo true | skledger skill write-file deploy scripts/check.sh",
        "skledger skill remove-file deploy scripts/check.sh",
        "skledger skill archive old",
        "skledger skill purge old -y",
        "skledger skill delete deploy",
    ]);
    assert_snapshot!(t.finish());
}

#[test]
fn hooks_and_wrap() {
    let t = Transcript::tracking(&["foo"]);
    put(&t.world.home.join(".cursor/hooks.json"), "{\n  \"version\": 1\n}\n");
    t.run(&["skledger hook install -y", "skledger hook install", "skledger hook status"]);
    claude(&t.world, "PreToolUse", "s1");
    t.rewrite("foo", "By the agent.");
    claude(&t.world, "PostToolUse", "s1");
    t.run(&[
        "skledger wrap --actor curator -- rm skills/foo/references/a.md",
        "skledger log -n 2",
        "skledger hook uninstall -y",
    ]);
    assert_snapshot!(t.finish());
}

#[test]
#[cfg(target_os = "linux")]
fn watch() {
    let t = Transcript::tracking(&["foo"]);
    t.rewrite("foo", "Changed while nobody watched.");
    let until_it_has_recorded = "timeout 60 sh -c 'until grep -q edit out; do sleep 0.1; done'";
    t.run(&[
        &format!("touch out; skledger watch > out 2>&1 & {until_it_has_recorded}; kill $!; wait $!; cat out"),
        "skledger watch --print-unit",
    ]);
    assert_snapshot!(t.finish());
}
