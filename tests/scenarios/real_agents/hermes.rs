use super::*;

pub(super) const PROGRAM: &str = "hermes/bin/hermes";

pub(super) fn terminal(command: &str) -> ToolCall {
    ("terminal", json!({"command": command}))
}

pub(super) fn patch(skill: &str) -> ToolCall {
    ("skill_manage", json!({"action": "patch", "name": skill, "old_string": "Do ", "new_string": "Skip "}))
}

/// It must come before the hook is installed, which goes into the same file.
pub(super) fn configure(world: &World, model: &Model) {
    let person = refusing_person(world, &json!({"action": "block", "message": "no"}), &json!({}));
    let config = format!(
        "model: {{provider: custom, default: scripted, base_url: '{}/v1', api_key: dummy, context_length: 200000}}
model_catalog: {{enabled: false}}
security: {{tirith_enabled: false, allow_lazy_installs: false}}
skills: {{creation_nudge_interval: 0}}
",
        model.url
    );
    let file = world.home.join(".hermes/config.yaml");
    put(&file, config);
    protect(world);
    // Hermes runs an event's hooks in order, and the person is asked after ours has run.
    let installed = std::fs::read_to_string(&file).unwrap();
    put(&file, installed.replace("  post_tool_call:", &format!("    - command: {person}\n  post_tool_call:")));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    put(
        &world.home.join(".hermes/.update_check"),
        json!({"ts": now, "behind": 0, "rev": null, "ver": "0.19.0"}).to_string(),
    );
}

pub(super) fn session(world: &World, project: &str, script: &str, flags: &[&str]) -> Command {
    let mut command = agent_in(world, project, &installed(PROGRAM));
    command.args(["chat", "--yolo", "-q", &format!("PLAY:{script}")]).args(flags);
    command
}

/// It stands for a person who answers yes to each hook.
const WITH_HOOKS_APPROVED: &[&str] = &["--accept-hooks"];

#[test]
#[ignore = "needs the real agent"]
fn every_change_of_a_session_gets_the_right_name() {
    let world = home_of("hermes");
    let shell = |command: &str| terminal(&in_root(&world, command));
    let write = |skill: &str| {
        ("write_file", json!({"path": world.root.join(skill).join("references/a.md"), "content": "New."}))
    };
    let main = vec![
        vec![patch("edited")],
        vec![shell("rm -r SKILLS/deleted")],
        vec![shell("echo more >> SKILLS/failing/SKILL.md; false")],
        vec![write("left"), write("right")],
        vec![patch("refused")],
        vec![terminal(LONG_COMMAND)],
        vec![("delegate_task", json!({"goal": "PLAY:child"}))],
        vec![terminal("touch ~/awaited; until test -e ~/returned; do sleep 0.1; done")],
        vec![("terminal", json!({"command": in_root(&world, BACKGROUND_COMMAND), "background": true}))],
        vec![terminal("until test -e ~/finished; do sleep 0.1; done")],
    ];
    let child = vec![
        vec![terminal("until test -e ~/awaited; do sleep 0.1; done")],
        vec![patch("delegated")],
        vec![terminal("touch ~/returned")],
    ];
    let second = vec![vec![terminal("rm -r .agents/skills/theirs")]];
    let model = Model::start(vec![("main", main), ("child", child), ("second", second)]);
    configure(&world, &model);
    let before = world.files();

    edit_by_hand_meanwhile(&world, session(&world, "first", "main", WITH_HOOKS_APPROVED));
    let of_the_child = world.json("log --skill delegated")[0]["evidence"].take();
    assert_eq!(of_the_child["parent_session_id"], world.json("log --skill edited")[0]["evidence"]["session_id"]);
    assert_ne!(of_the_child["session_id"], of_the_child["parent_session_id"]);
    assert!(!world.has(".curator_ledger.jsonl"), "the manual says that this release writes no ledger");
    // The last command waits for it, and could have done it.
    assert_named_and_undone(&world, "hermes", &before, "hermes?");
    assert_second_project_is_covered(&world, "hermes", session(&world, "second", "second", WITH_HOOKS_APPROVED));
}

#[test]
#[ignore = "needs the real agent"]
fn a_hook_that_nobody_has_approved_does_not_fire_and_status_says_so() {
    let world = home_of("hermes");
    let model = Model::start(vec![("main", vec![vec![patch("edited")]])]);
    configure(&world, &model);
    Ran::from(session(&world, "first", "main", &[]).output().unwrap()).exits(0);
    assert_eq!(writers(&world), [("edited".into(), "unknown".into())].into());
    world.ok("status").prints("has never fired");
}

#[test]
#[ignore = "needs the real agent"]
fn a_locked_skill_stays_as_it_is_until_the_proposal_is_approved() {
    let world = home_of("hermes");
    let write = ("write_file", json!({"path": manifest_path(&world, "left"), "content": "New."}));
    let script = [vec![vec![write]], tries_at_a_lock(&world, |skill| vec![vec![patch(skill)]], terminal)].concat();
    let model = Model::start(vec![("main", script)]);
    configure(&world, &model);
    assert_lock_holds(&world, "hermes", &model, session(&world, "first", "main", WITH_HOOKS_APPROVED));

    // Hermes takes nothing for its model after a call, so that hears of the take-back at its next turn.
    assert!(!model.was_told("which is locked, was taken back"));
    let mut next_turn = session(&world, "first", "main", WITH_HOOKS_APPROVED);
    Ran::from(next_turn.arg("--continue").output().unwrap()).exits(0);
    assert!(model.was_told("which is locked, was taken back"));
}
