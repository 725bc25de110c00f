//! One home with everything in it.

use super::*;
use crate::world::{project, snapshot};

/// The folders in the table of `docs/agents.md`: the user's, and those of a project.
fn documented_folders() -> (Vec<String>, Vec<String>) {
    let page = std::fs::read_to_string(project("docs/agents.md")).unwrap();
    let table = page.split("| Agent | The user's skills |").nth(1).unwrap().split("\n\n").next().unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(2).map(|row| row.split('|').collect()).collect();
    for agent in skledger::Agent::all() {
        assert!(rows.iter().any(|cells| cells[1].trim() == agent.title()), "{agent:?} is not in the table");
    }
    let paths_in = |index: usize| {
        let paths = rows.iter().flat_map(|cells| cells[index].split('`').skip(1).step_by(2));
        let paths = paths.filter(|path| !path.starts_with('/'));
        paths.map(|path| path.trim_start_matches("~/").replace('*', "any")).collect()
    };
    (paths_in(2), paths_in(3))
}

#[test]
fn every_skill_that_is_deleted_comes_back_by_name_or_was_named_as_a_gap() {
    let world = home_with(&["one/.git", "two/.git", "three/.git", "three/.claude"]);
    let (of_the_user, of_a_project) = documented_folders();
    assert!(skledger::Agent::all().count() >= 20);
    // Each skill's folder, and the project in which an agent deletes it.
    let mut skills = Vec::new();
    let mut add = |folder: &str, project: &'static str| {
        let skill = format!("{folder}/s{}", skills.len());
        world.add_skill(&skill);
        skills.push((skill.clone(), project));
        skill
    };
    for folder in &of_the_user {
        add(folder, "");
    }
    let linked = add("dotfiles", "");
    for agent in [".claude", ".codex", ".cursor"] {
        world.shell(&format!("ln -s ~/{linked} {agent}/skills/")).exits(0);
    }
    world.shell("mv .qwen/skills dotfiles/qwen; ln -s ../dotfiles/qwen .qwen/skills").exits(0);
    let with_linked_manifest = add(".claude/skills", "");
    world.rename(&format!("{with_linked_manifest}/SKILL.md"), "dotfiles/manifest.md");
    world.link(&format!("{with_linked_manifest}/SKILL.md"), world.home.join("dotfiles/manifest.md"));
    super::plugins::install_plugin(&world, "1.0.0", &[]);
    add(".claude/plugins/cache/market/kit/1.0.0/skills", "");
    world.ok("init");

    add(".gemini/extensions/docs/skills", "");
    for folder in &of_a_project {
        add(&format!("one/{folder}"), "one");
    }
    add("two/packages/web/.claude/skills", "two");
    let behind_a_link = add("elsewhere", "three");
    world.link("three/.claude/skills", "../../elsewhere");

    let mut in_gaps = Vec::new();
    for (skill, project) in &skills {
        let folder = world.home.join(skill);
        let before = snapshot(&folder);
        let working_folder = world.home.join(project);
        event_in(&world, "PreToolUse", working_folder.to_str());
        let gaps_before = column(&world.json("status")["gaps"], "path");
        world.remove(skill);
        event_in(&world, "PostToolUse", working_folder.to_str());
        let name = skill.rsplit('/').next().unwrap();
        if world.run(&format!("restore {name} -y")).code == 0 {
            assert_eq!(snapshot(&folder), before, "{skill}");
        } else {
            let holds_it =
                |gap: &String| Path::new(gap).canonicalize().is_ok_and(|real| folder.parent() == Some(&real));
            assert!(gaps_before.iter().any(holds_it), "{skill} was lost silently");
            in_gaps.push(skill);
        }
    }
    assert_eq!(in_gaps, [&behind_a_link]);
    world.assert_settled();
}
