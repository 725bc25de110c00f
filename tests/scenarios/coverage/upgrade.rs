//! A trimmed store that release 0.1.0 made, with leftovers and a `skill.md` in its root.

use super::*;
use crate::trust::level;
use crate::world::project;

fn upgraded() -> World {
    let world = home_with(&[]);
    let frozen = project("tests/frozen/v1-leftovers");
    let thaw = r#"sh $FROZEN/make files; cp -R $FROZEN/store .; sed -i "s|/HOME|$HOME|" store/config.toml"#;
    world.shell(&format!("FROZEN={}; {thaw}", frozen.display())).exits(0);
    world
}

#[test]
fn it_opens_with_no_false_change_and_no_changed_trust_level() {
    let world = upgraded();
    let levels =
        || ["plain", "littered", "approved", "lower", "pack", "new", "edited"].map(|skill| level(&world, skill));
    let as_released = ["trusted", "trusted", "trusted", "trusted", "trusted", "quarantined", "quarantined"];
    world.assert_settled();
    assert_eq!(levels(), as_released);

    world.write(".claude/skills/littered/.DS_Store", "second");
    world.remove(".claude/skills/approved/.SKILL.md.swp");
    assert_eq!(world.json("record")["entries"], json!([]));
    assert_eq!(levels(), as_released);

    world.write(".claude/skills/lower/skill.md", "changed");
    assert_eq!(level(&world, "lower"), "quarantined");
}

#[test]
fn it_tracks_nothing_new_until_init_or_the_fix() {
    for command in ["init", "doctor --fix -y"] {
        let world = upgraded();
        let config = world.read("store/config.toml");
        world.add_skill(".qwen/skills/later");
        world.add_skill("app/.claude/skills/deploy");
        tool_call(&world, "app", "true");
        world.ok("record");
        world.ok("status").prints("not tracked: ~/.qwen/skills").prints("config set auto_track true");
        assert_eq!(tracked(&world), [".claude/skills"]);
        assert_eq!(world.read("store/config.toml"), config);

        let ran = world.ok(command);
        tool_call(&world, "app", "true");
        assert_eq!(tracked(&world), [".claude/skills", ".qwen/skills", "app/.claude/skills"]);
        let is_format_2 = world.read("store/config.toml").contains("format = 2");
        assert_eq!((is_format_2, ran.out.contains("format 2")), (command != "init", command != "init"));
    }
}

#[test]
fn a_hook_that_runs_the_old_release_is_kept_and_is_a_gap_once_projects_are_to_be_tracked() {
    let world = upgraded();
    world.ok("hook install -y");
    put_program(&world, "skledger-0.1.0", r#"case "$*" in *auto_track*) exit 1; esac"#);
    let old_program = world.home.join("bin/skledger-0.1.0");
    let settings =
        world.read(".claude/settings.json").replace(binary().to_str().unwrap(), old_program.to_str().unwrap());
    world.write(".claude/settings.json", &settings);
    assert_no_gaps(&world);

    world.run("doctor --fix -y").exits(1).prints("an older release that tracks no new projects");
    assert_eq!(world.read(".claude/settings.json"), settings);
    assert!(world.read("store/config.toml").contains("format = 1"));
}

#[test]
fn the_format_stays_while_a_hook_goes_through_a_launcher() {
    for event in ["PostToolUse", "AnotherEvent"] {
        let world = upgraded();
        world.ok("hook install -y");
        let settings = world.read(".claude/settings.json").replace(binary().to_str().unwrap(), "uvx skledger-cli");
        world.write(".claude/settings.json", settings.replace("\"PostToolUse\"", &format!("\"{event}\"")));
        world.ok("doctor --fix -y");
        assert!(world.read("store/config.toml").contains("format = 1"), "{event}");
    }
}
