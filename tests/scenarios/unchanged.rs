//! A scan that finds nothing new builds no tree, and still sees every change.

use std::time::Duration;

use crate::world::World;

/// Whether `record` could tell by fingerprints alone that nothing has changed.
fn is_quick(world: &World) -> bool {
    world.shell("SKLEDGER_LOG=debug skledger record").exits(0).err.contains("which is as it was")
}

#[track_caller]
fn settle(world: &World) {
    // A file's times are trusted only once they are this old.
    std::thread::sleep(Duration::from_millis(60));
    assert!((0..5).any(|_| is_quick(world)));
}

fn varied_world() -> World {
    let world = World::with(&["plain", "dev/linked", "dev/untidy"]);
    world.write("plain/references/a.md", "aaaa");
    world.link("dev/linked/link", "SKILL.md");
    world.write("dev/untidy/.DS_Store", "clutter");
    world.write("dev/untidy/__pycache__/x.pyc", "compiled");
    world.write("venv/bin/python", "not yet a skill");
    world.write("loose.md", "in no skill");
    world.ok("record");
    world
}

#[test]
fn every_kind_of_change_is_recorded_after_quick_scans() {
    let world = varied_world();
    for change in [
        "touch -r plain/references/a.md ../time; printf bbbb > plain/references/a.md; touch -r ../time plain/references/a.md",
        "chmod 700 plain/references",
        "chmod 700 plain",
        "mkdir plain/references/empty",
        "ln -sfn elsewhere dev/linked/link",
        "echo more >> dev/untidy/SKILL.md",
        "echo more >> loose.md",
        "echo A skill. > venv/SKILL.md",
        "rm -r venv",
        "mv dev ../moved; ln -s ../moved dev",
        "mv plain renamed",
        "rm -r renamed",
    ] {
        settle(&world);
        world.shell(&format!("cd skills; {change}")).exits(0);
        assert_ne!(world.json("record")["entries"], serde_json::json!([]), "{change}");
        world.assert_settled();
    }
}

#[test]
fn a_change_that_only_status_has_seen_is_still_recorded() {
    let world = varied_world();
    settle(&world);
    world.write("plain/references/a.md", "bbbb");
    // This brings the stat cache up to date, so that the skill looks unchanged to the next scan.
    std::thread::sleep(Duration::from_millis(60));
    world.run("status --exit-code").exits(1);
    assert_eq!(world.entry("record")["skill"], "plain");
}

#[test]
fn a_change_of_the_rules_or_of_the_recorded_state_is_noticed() {
    let world = varied_world();
    settle(&world);
    world.ok("config set ignore !.DS_Store");
    assert_eq!(world.entry("record")["skill"], "dev/untidy");

    world.ok("config unset ignore");
    world.shell("cp -a store/log old-log").exits(0);
    world.write("plain/references/a.md", "bbbb");
    world.record();
    settle(&world);
    world.shell("rm -r store/log store/cache/state store/cache/last; mv old-log store/log").exits(0);
    assert_eq!(world.entry("record")["skill"], "plain");
}

#[test]
fn a_quick_scan_warns_of_what_it_skips() {
    let world = varied_world();
    world.shell("mkfifo skills/plain/pipe").exits(0);
    settle(&world);
    world.ok("record").warns("plain/pipe");
}
