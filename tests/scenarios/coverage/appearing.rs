//! Folders and agents that appear after `init`.

use super::*;

#[test]
fn an_agents_first_skill_is_a_creation_that_can_be_undone() {
    let world = home_with(&[".claude"]);
    world.ok("init");
    assert!(!world.has(".claude/skills"));
    world.ok("status --exit-code");

    tool_call(&world, "", &write_skill(".claude/skills/first"));
    let entry = &world.json("log -n 1")[0];
    assert_eq!([&entry["action"], &entry["actor"], &entry["skill"]], ["create", "agent", "first"]);
    world.undo(entry["id"].as_str().unwrap());
    assert!(!world.has(".claude/skills/first"));
}

#[test]
fn an_agent_that_is_installed_later_is_tracked_before_the_next_tool_runs() {
    let world = hooked_claude();
    world.add_skill(".qwen/skills/later");
    assert!(gaps(&world).contains(&"untracked_folder .qwen/skills".into()));
    assert!(!world.ok("status").out.contains("Everything is recorded"));

    tool_call(&world, "", "rm -r .qwen/skills/later");
    world.ok("restore later -y");
    assert_eq!(world.read(".qwen/skills/later/SKILL.md"), manifest(".qwen/skills/later"));
}

#[test]
fn a_root_that_was_removed_is_never_added_again_by_itself() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    tool_call(&world, "app", "true");
    world.ok("root remove app-claude");
    world.ok("root remove claude");

    tool_call(&world, "app", "true");
    world.ok("doctor --fix -y").prints("Removed on purpose, and so not tracked: ~/.claude/skills");
    assert_eq!(tracked(&world), [""; 0]);
    assert_eq!(world.json("root add app/.claude/skills")["name"], "app-claude");
}

#[test]
fn a_store_for_named_folders_adds_nothing_and_names_what_it_leaves_out() {
    let world = home_with(&["team"]);
    world.add_skill(".claude/skills/mine");
    world.ok("init team");
    tool_call(&world, "", "true");
    world.ok("record");
    assert_eq!(tracked(&world), ["team"]);
    assert_eq!(column(&world.json("status")["gaps"], "code"), ["untracked_folder", "hook_missing"]);
}

#[test]
fn each_variable_moves_its_agent() {
    let moves = [
        ("CLAUDE_CONFIG_DIR", "skills"),
        ("CODEX_HOME", "skills"),
        ("COPILOT_HOME", "skills"),
        ("HERMES_HOME", "skills"),
        ("OPENCLAW_STATE_DIR", "skills"),
        ("GEMINI_CLI_HOME", ".gemini/skills"),
        ("XDG_CONFIG_HOME", "opencode/skills"),
    ];
    for (variable, folder) in moves {
        let mut world = home_with(&[]);
        world.variables.push((variable, world.home.join("moved").to_str().unwrap().into()));
        world.add_skill(&format!("moved/{folder}/x"));
        world.ok("init");
        assert_eq!(column(&world.json("list"), "skill"), ["x"], "{variable}");
    }
}

#[test]
fn an_agent_that_the_table_lacks_is_found_by_its_layout() {
    let world = home_with(&[".empty/skills"]);
    for skill in [".novel/skills/a", ".config/other/skills/b", ".Trash/skills/c", "notes/skills/d"] {
        world.add_skill(skill);
    }
    world.ok("init");
    assert_eq!(tracked(&world), [".config/other/skills", ".novel/skills"]);
}

#[test]
fn a_root_that_only_gave_way_to_a_larger_one_is_added_again() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    tool_call(&world, "app", "true");
    world.ok("root add app/.claude --name large");
    world.ok("root remove large");
    tool_call(&world, "app", "true");
    assert_eq!(column(&world.json("root list"), "name"), ["claude", "app-claude"]);
}

#[test]
fn the_fix_tracks_a_projects_folder_around_a_skill_that_was_found_by_its_link() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/linked");
    world.add_skill("app/.claude/skills/other");
    tool_call(&world, "", "ln -s ~/app/.claude/skills/linked .claude/skills/");
    tool_call(&world, "app", "true");
    assert_eq!(gaps(&world), ["untracked_folder app/.claude/skills"]);
    world.ok("doctor --fix -y");
    assert_eq!(tracked(&world), [".claude/skills", "app/.claude/skills"]);
}
