//! The skills of plugins and extensions.

use super::*;

const VERSIONS: &str = ".claude/plugins/cache/market/kit";

/// Unpacks a version of a Claude plugin, and lists it as the installed one.
pub(super) fn install_plugin(world: &World, version: &str, skills: &[&str]) {
    for skill in skills {
        world.add_skill(&format!("{VERSIONS}/{version}/skills/{skill}"));
        world.write(&format!("{VERSIONS}/{version}/skills/{skill}/references/a.md"), format!("For {version}.\n"));
        world.write(&format!("{VERSIONS}/{version}/skills/{skill}/scripts/run.sh"), "#!/bin/sh\n");
    }
    let installation = json!({"version": version, "installPath": world.home.join(VERSIONS).join(version)});
    let list = json!({"version": 2, "plugins": {"kit@market": [installation]}});
    world.write(".claude/plugins/installed_plugins.json", list.to_string());
}

#[test]
fn a_new_version_of_a_plugin_is_an_edit_that_can_be_undone() {
    for keeps_the_old_version in [true, false] {
        let world = home_with(&[]);
        install_plugin(&world, "1.9.0", &["lint"]);
        world.ok("init");
        install_plugin(&world, "1.10.0", &["lint"]);
        if !keeps_the_old_version {
            world.remove(&format!("{VERSIONS}/1.9.0"));
        }

        world.ok("diff").prints("-For 1.9.0.").prints("+For 1.10.0.");
        let entry = world.entry("record");
        assert_eq!([&entry["action"], &entry["skill"]], ["edit", "lint"]);
        world.undo(entry["id"].as_str().unwrap());
        assert_eq!(world.read(&format!("{VERSIONS}/1.10.0/skills/lint/references/a.md")), "For 1.9.0.\n");
        world.assert_settled();
    }
}

#[test]
fn an_extension_that_is_installed_later_is_tracked_and_its_update_is_a_diff() {
    let world = hooked_claude();
    world.add_skill(".gemini/extensions/docs/skills/write");
    world.ok("record");
    world.write(".gemini/extensions/docs/skills/write/references/a.md", "Updated.\n");
    world.ok("record");
    world.ok("log --skill write -p -n 1").prints("+Updated.");
}

#[test]
fn a_plugin_that_is_uninstalled_raises_no_alarm() {
    let world = hooked_claude();
    install_plugin(&world, "1.0.0", &["a", "b", "c", "d", "e", "f"]);
    world.ok("record");
    world.write(".claude/plugins/installed_plugins.json", r#"{"version":2,"plugins":{}}"#);
    world.remove(VERSIONS);
    assert_eq!(world.ok("record").err, "");
    assert_eq!(world.json("list --deleted").as_array().unwrap().len(), 6);
    assert_no_gaps(&world);
}

#[test]
fn a_list_of_plugins_that_cannot_be_read_is_a_gap_and_no_deletion() {
    let world = hooked_claude();
    install_plugin(&world, "1.0.0", &["lint"]);
    world.ok("record");
    world.write(".claude/plugins/installed_plugins.json", "{\"version\":");
    world.ok("status --exit-code");
    assert_eq!(gaps(&world), ["not_searched .claude/plugins/installed_plugins.json"]);
}

#[test]
fn a_new_skill_goes_to_the_users_root_and_not_to_a_plugins() {
    let world = hooked_claude();
    install_plugin(&world, "1.0.0", &["lint"]);
    world.ok("record");
    world.feed("skill create fresh", manifest("fresh")).exits(0);
    assert!(world.has(".claude/skills/fresh"));
}

#[test]
fn a_version_that_keeps_its_skills_in_another_folder_has_moved_them() {
    let world = hooked_claude();
    install_plugin(&world, "1.0.0", &["lint"]);
    world.ok("record");
    install_plugin(&world, "2.0.0", &["lint"]);
    world.rename(&format!("{VERSIONS}/2.0.0/skills"), &format!("{VERSIONS}/2.0.0/custom"));
    assert_eq!(world.ok("record").err, "");
    assert_eq!(world.json("log --skill lint")[0]["action"], "move");
    assert_no_gaps(&world);
}
