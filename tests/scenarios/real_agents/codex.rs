use super::*;

const PROGRAM: &str = "codex/codex_cli_bin/bin/codex";

fn exec(command: &str) -> ToolCall {
    ("exec_command", json!({"cmd": command, "yield_time_ms": 30_000}))
}

fn patch(world: &World, skill: &str) -> ToolCall {
    let file = manifest_path(world, skill);
    let text =
        format!("*** Begin Patch\n*** Update File: {}\n@@\n-Do {skill}.\n+Skip it.\n*** End Patch", file.display());
    ("apply_patch", text.into())
}

fn configure(world: &World, model: &Model) {
    let config = format!(
        r#"model = "gpt-5.5"
        model_provider = "scripted"
        check_for_update_on_startup = false
        model_providers.scripted = {{ name = "scripted", base_url = "{}/v1", wire_api = "responses", env_key = "KEY" }}
        analytics.enabled = false
        feedback.enabled = false
        features = {{ apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false }}"#,
        model.url
    );
    put(&world.home.join(".codex/config.toml"), config);
}

fn session(world: &World, project: &str, script: &str, flags: &[&str]) -> Command {
    let mut command = agent_in(world, project, &installed(PROGRAM));
    command.env("KEY", "dummy").args(["exec", "-s", "danger-full-access"]).args(flags).arg(format!("PLAY:{script}"));
    command
}

/// It stands for `/hooks`, where a person trusts each.
const WITH_HOOKS_TRUSTED: &[&str] = &["--dangerously-bypass-hook-trust"];

#[test]
#[ignore = "needs the real agent"]
fn every_change_of_a_session_gets_the_right_name() {
    let world = home_of("codex");
    let denial = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "no"}});
    let person = json!({"type": "command", "command": refusing_person(&world, &denial, &json!({}))});
    put(&world.home.join(".codex/hooks.json"), json!({"hooks": {"PreToolUse": [{"hooks": [person]}]}}).to_string());
    protect(&world);
    let before = world.files();
    let shell = |command: &str| exec(&in_root(&world, command));
    // Each waits for the other, so the two do overlap.
    let beside = |own: &str, other: &str| {
        shell(&format!(
            "touch ~/at-{own}; until test -e ~/at-{other}; do sleep 0.1; done; echo more >> SKILLS/{own}/SKILL.md"
        ))
    };
    let main = vec![
        vec![patch(&world, "edited")],
        vec![shell("rm -r SKILLS/deleted")],
        vec![shell("echo more >> SKILLS/failing/SKILL.md; false")],
        vec![beside("left", "right"), beside("right", "left")],
        vec![patch(&world, "refused")],
        vec![exec(LONG_COMMAND)],
        vec![("multi_agent_v1.spawn_agent", json!({"message": "PLAY:child"}))],
        vec![exec("touch ~/awaited; until test -e ~/returned; do sleep 0.1; done")],
        vec![("exec_command", json!({"cmd": in_root(&world, BACKGROUND_COMMAND), "yield_time_ms": 250}))],
        vec![exec("until test -e ~/finished; do sleep 0.1; done")],
    ];
    let child = vec![
        vec![shell("until test -e ~/awaited; do sleep 0.1; done; echo more >> SKILLS/delegated/SKILL.md")],
        vec![exec("touch ~/returned")],
    ];
    let second = vec![vec![exec("rm -r .agents/skills/theirs")]];
    let model = Model::start(vec![("main", main), ("child", child), ("second", second)]);
    configure(&world, &model);

    edit_by_hand_meanwhile(&world, session(&world, "first", "main", WITH_HOOKS_TRUSTED));
    let output = std::fs::read_to_string(world.home.join("output")).unwrap();
    assert!(!output.to_lowercase().contains("timeout"), "Codex finds fault with a hook:\n{output}");
    // Codex reports no end for such a command, so its call is open until the turn ends.
    assert_named_and_undone(&world, "codex", &before, "codex?");
    assert_second_project_is_covered(&world, "codex", session(&world, "second", "second", WITH_HOOKS_TRUSTED));
}

#[test]
#[ignore = "needs the real agent"]
fn a_hook_that_nobody_has_trusted_does_not_fire_and_status_says_so() {
    let world = home_of("codex");
    protect(&world);
    let model = Model::start(vec![("main", vec![vec![patch(&world, "edited")]])]);
    configure(&world, &model);
    Ran::from(session(&world, "first", "main", &[]).output().unwrap()).exits(0);
    assert_eq!(writers(&world), [("edited".into(), "unknown".into())].into());
    world.ok("status").prints("has never fired").prints("/hooks");
}

#[test]
#[ignore = "needs the real agent"]
fn a_locked_skill_stays_as_it_is_until_the_proposal_is_approved() {
    let world = home_of("codex");
    protect(&world);
    let model = Model::start(vec![("main", tries_at_a_lock(&world, |skill| vec![vec![patch(&world, skill)]], exec))]);
    configure(&world, &model);
    assert_lock_holds(&world, "codex", &model, session(&world, "first", "main", WITH_HOOKS_TRUSTED));
    assert!(model.was_told("which is locked, was taken back"));
}

#[test]
#[ignore = "needs the real agent"]
fn a_session_becomes_a_draft_unasked_and_reaches_a_second_host() {
    let world = home_of("codex");
    protect(&world);
    let server = learn_unasked(&world);
    put(&world.home.join("first/AGENTS.md"), "Injected.\n");
    let model = Model::start(vec![("main", vec![vec![exec("echo From a tool.")]])]);
    configure(&world, &model);
    Ran::from(session(&world, "first", "main", WITH_HOOKS_TRUSTED).output().unwrap()).exits(0);
    assert!(model.was_told("Injected."));
    assert_learned_from(&world, &server, &["PLAY:main"]);
    assert_draft_reaches_a_second_host(&world, "codex");

    world.shell("zstd -q .codex/sessions/*/*/*/*.jsonl -o old.jsonl.zst").exits(0);
    world.ok("learn old.jsonl.zst").prints("processed already");
}
