use std::io::Write;
use std::process::Stdio;

use super::*;
use crate::watch::Watching;
use crate::world::manifest;

const PROGRAM: &str = "claude/claude_agent_sdk/_bundled/claude";

fn bash(command: &str) -> ToolCall {
    ("Bash", json!({"command": command}))
}

/// Claude Code edits only a file that it has read.
fn read(world: &World, skill: &str) -> ToolCall {
    ("Read", json!({"file_path": manifest_path(world, skill)}))
}

fn edit(world: &World, skill: &str) -> ToolCall {
    ("Edit", json!({"file_path": manifest_path(world, skill), "old_string": "Do ", "new_string": "Skip "}))
}

fn with_variables(mut command: Command, world: &World, model: &Model) -> Command {
    command.env("ANTHROPIC_BASE_URL", &model.url).env("ANTHROPIC_API_KEY", "dummy");
    command.env("CLAUDE_CODE_TMPDIR", world.home.join("tmp"));
    let switches = [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_AUTOUPDATER",
    ];
    command.envs(switches.map(|name| (name, "1")));
    command
}

/// A session without a terminal, in which a hook answers the questions.
fn session(world: &World, model: &Model, project: &str, script: &str) -> Command {
    let answer = |behavior| json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": behavior}}});
    let person = json!({"type": "command", "command": refusing_person(world, &answer("deny"), &answer("allow"))});
    let settings = json!({"hooks": {"PermissionRequest": [{"hooks": [person]}]}});
    let mut command = with_variables(agent_in(world, project, &installed(PROGRAM)), world, model);
    command.args([
        "-p",
        &format!("PLAY:{script}"),
        "--permission-mode",
        "default",
        "--settings",
        &settings.to_string(),
        "--allowedTools",
        "Read",
    ]);
    command
}

#[test]
#[ignore = "needs the real agent"]
fn every_change_of_a_session_gets_the_right_name() {
    let world = home_of("claude");
    protect(&world);
    let before = world.files();
    let shell = |command: &str| bash(&in_root(&world, command));
    let main = vec![
        ["edited", "left", "right", "refused"].map(|skill| read(&world, skill)).into(),
        vec![edit(&world, "edited")],
        vec![shell("rm -r SKILLS/deleted")],
        vec![shell("echo more >> SKILLS/failing/SKILL.md; false")],
        vec![edit(&world, "left"), edit(&world, "right")],
        vec![edit(&world, "refused")],
        vec![bash(LONG_COMMAND)],
        vec![("Agent", json!({"description": "Tidy", "prompt": "PLAY:child", "subagent_type": "general-purpose"}))],
        vec![bash("until test -e ~/returned; do sleep 0.1; done")],
        vec![("Bash", json!({"command": in_root(&world, BACKGROUND_COMMAND), "run_in_background": true}))],
    ];
    let child = vec![vec![shell("echo more >> SKILLS/delegated/SKILL.md")], vec![bash("touch ~/returned")]];
    let second = vec![vec![bash("rm -r .agents/skills/theirs")]];
    let model = Model::start(vec![("main", main), ("child", child), ("second", second)]);

    edit_by_hand_meanwhile(&world, session(&world, &model, "first", "main"));
    wait_for("the end of the background command", || world.home.join("finished").exists());
    assert_named_and_undone(&world, "claude", &before, "unknown");
    assert_second_project_is_covered(&world, "claude", session(&world, &model, "second", "second"));
}

#[test]
#[ignore = "needs the real agent"]
fn undoing_a_session_that_ran_git_checkout_leaves_the_branch_as_it_is() {
    let world = home_of("claude");
    protect(&world);
    world.add_skill("../../second/.agents/skills/on-the-branch");
    let branches = "cd second; git checkout -qb main; git add .agents/skills/theirs; git commit -qm one
        git checkout -qb work; git add .; git commit -qm two";
    world.shell(branches).exits(0);
    let script = vec![vec![bash("echo spoilt > .agents/skills/theirs/SKILL.md")], vec![bash("git checkout main")]];
    let model = Model::start(vec![("main", script)]);
    Ran::from(session(&world, &model, "second", "main").output().unwrap()).exits(0);

    world.undo("--last").warns("what git did is left out");
    assert_eq!(world.shell("cd second; git branch --show-current; git status --porcelain").out, "main\n");
}

fn on_a_screen<'a>(world: &'a World, model: &Model, more_arguments: &[&str]) -> Screen<'a> {
    let project = world.home.join("first");
    let without_dialogs = json!({
        "hasCompletedOnboarding": true,
        "theme": "dark",
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {project.to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    put(&world.home.join(".claude.json"), without_dialogs.to_string());
    let arguments = ["--permission-mode", "default", "PLAY:main", "--allowedTools", "Read"];
    Screen::start(world, &installed(PROGRAM), &[&arguments, more_arguments].concat(), |command| {
        with_variables(command, world, model)
    })
}

#[test]
#[ignore = "needs the real agent"]
fn after_esc_and_after_exit_the_watcher_records_a_persons_edits_and_never_as_certainly_the_agents() {
    let world = home_of("claude");
    protect(&world);
    let _watching = Watching::start(&world, "");
    let model = Model::start(vec![("main", vec![vec![read(&world, "refused")], vec![edit(&world, "refused")]])]);
    let writer_of_an_edit = |skill: &str, text: &str| {
        world.write(&format!("{skill}/SKILL.md"), manifest(skill) + text);
        let entry = world.eventually(&format!("log --grep {text}"), |log| log[0].is_object())[0].take();
        (entry["actor"].clone(), entry["evidence"]["uncertain"] == true)
    };

    let screen = on_a_screen(&world, &model, &[]);
    screen.shows("Do you want to make this edit");
    screen.press("Escape");
    wait_for("the end of the question", || !screen.text().unwrap().contains("Do you want to make this edit"));
    assert_eq!(writer_of_an_edit("refused", "after-esc"), (json!("agent"), true));
    assert_eq!(writer_of_an_edit("edited", "elsewhere"), (json!("unknown"), false));

    screen.press("/exit");
    screen.shows("/exit");
    screen.press("Enter");
    wait_for("the end of Claude Code", || screen.text().is_none());
    assert_eq!(writer_of_an_edit("refused", "after-exit"), (json!("unknown"), false));
    world.changes_nothing("undo --last --certain -y").exits(0);
}

#[test]
#[ignore = "needs the real agent"]
fn a_locked_skill_stays_as_it_is_until_the_proposal_is_approved() {
    let world = home_of("claude");
    protect(&world);
    let script = tries_at_a_lock(&world, |skill| vec![vec![read(&world, skill)], vec![edit(&world, skill)]], bash);
    let model = Model::start(vec![("main", script)]);
    assert_lock_holds(&world, "claude", &model, session(&world, &model, "first", "main"));
    assert!(model.was_told("which is locked, was taken back"));
}

#[test]
#[ignore = "needs the real agent"]
fn a_mass_deletion_appears_on_the_screen_with_the_command_that_undoes_it() {
    let world = home_of("claude");
    protect(&world);
    let before = world.files();
    let model = Model::start(vec![(
        "main",
        vec![vec![bash(&in_root(&world, "cd SKILLS; rm -r left right edited deleted failing"))]],
    )]);
    let screen = on_a_screen(&world, &model, &[]);
    screen.shows("Do you want to proceed");
    screen.press("Enter");
    screen.shows("5 skills deleted at once");
    let text = screen.text().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    let command = regex::Regex::new("undo --batch [0-9a-f]+ --only-deletions").unwrap().find(&text).unwrap();
    world.ok(&format!("{} -y", command.as_str()));
    assert_eq!(world.files(), before);
}

#[test]
#[ignore = "needs the real agent"]
fn a_session_becomes_a_draft_unasked_and_reaches_a_second_host() {
    let world = home_of("claude");
    protect(&world);
    let server = learn_unasked(&world);
    put(&world.home.join("first/CLAUDE.md"), "Injected.\n");
    let model =
        Model::start(vec![("main", vec![vec![bash(LONG_COMMAND)], vec![bash("echo From a tool.")]]), ("next", vec![])]);
    let mut claude = with_variables(agent_in(&world, "first", &installed(PROGRAM)), &world, &model);
    claude.args([
        "-p",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        "--allowedTools=Bash",
    ]);
    let mut running = Running(claude.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
    let mut keyboard = running.0.stdin.take().unwrap();
    let mut write = |text: &str| {
        writeln!(keyboard, "{}", json!({"type": "user", "message": {"role": "user", "content": text}})).unwrap()
    };
    write("PLAY:main");
    wait_for("the command", || world.home.join("running").exists());
    write("Typed during the turn.");
    wait_for("the queue", || world.shell("grep -rq 'Typed during' .claude/projects").code == 0);
    put(&world.home.join("go"), "");
    drop(keyboard);
    assert!(running.0.wait().unwrap().success() && model.was_told("Injected."));
    world.shell("grep -rq queued_command .claude/projects").exits(0);
    assert_learned_from(&world, &server, &["PLAY:main", "Typed during the turn."]);

    Ran::from(
        session(&world, &model, "first", "next").args(["--output-format=stream-json", "--verbose"]).output().unwrap(),
    )
    .exits(0)
    .prints("trust approve drafts:rotate-logs");
    world.ok("config unset learn.auto");
    assert_draft_reaches_a_second_host(&world, "claude");
}

#[test]
#[ignore = "needs the real agent"]
fn through_mcp_it_finds_a_deletion_and_restores_the_skill_only_once_the_person_agrees() {
    let world = home_of("claude");
    protect(&world);
    let before = world.files();
    world.remove("deleted");
    world.record();
    let script = vec![
        vec![("mcp__skledger__log", json!({"action": "delete"}))],
        vec![("mcp__skledger__restore", json!({"skill": "deleted"}))],
    ];
    let model = Model::start(vec![("main", script)]);
    let server = json!({"command": binary(), "args": ["mcp", "--store", world.home.join("store")]});
    let config = json!({"mcpServers": {"skledger": server}}).to_string();
    let with_the_server = ["mcp__skledger", "--mcp-config", &config];

    Ran::from(session(&world, &model, "first", "main").args(with_the_server).output().unwrap()).exits(0);
    assert!(model.was_told("deleted/scripts/run.sh") && model.was_told("gave no answer") && !world.has("deleted"));

    let screen = on_a_screen(&world, &model, &with_the_server);
    screen.shows("To bring back: deleted.");
    screen.shows("❯ Decline");
    assert!(!world.has("deleted"));
    screen.press("Left");
    screen.shows("❯ Accept");
    screen.press("Enter");
    screen.shows("All played.");
    assert!(world.files() == before);
    assert_eq!(column(&world.json("log -n 1"), "actor"), ["user"]);
}
