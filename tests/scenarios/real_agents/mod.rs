//! The real Claude Code, Codex and Hermes, with the hook that `hook install` gives them and a scripted model.
//!
//! `scripts/test` installs them and runs these tests in a network namespace that has only loopback.

mod claude;
mod codex;
mod hermes;
mod hermes_plugin;
mod model;
mod screen;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use model::{Model, Script, ToolCall};
use screen::Screen;
use serde_json::{Value, json};

use crate::browser::Running;
use crate::fleet::Remote;
use crate::learning::{Server, skill};
use crate::world::{Ran, Snapshot, World, binary, column, put, snapshot};

/// Each is named after what happens to it.
const SKILLS: [&str; 9] =
    ["edited", "deleted", "failing", "left", "right", "refused", "meanwhile", "delegated", "background"];

/// A command that names no skill, and lasts until [`edit_by_hand_meanwhile`] has done its edit.
const LONG_COMMAND: &str = "touch ~/running; until test -e ~/go; do sleep 0.1; done";
/// It deletes a skill well after its call has returned.
const BACKGROUND_COMMAND: &str = "sleep 3; rm -r SKILLS/background; touch ~/finished";

fn installed(program: &str) -> PathBuf {
    let has_only_loopback = std::fs::read_to_string("/proc/self/net/route").unwrap().lines().count() <= 1;
    assert!(has_only_loopback, "real agents run only without a network; use `scripts/test`");
    Path::new(&std::env::var_os("SKLEDGER_AGENTS").expect("SKLEDGER_AGENTS names the folder")).join(program)
}

/// A home in which the agent has [`SKILLS`], and two projects that no hook has seen. The second has a skill.
fn home_of(agent: &str) -> World {
    let mut world = World::empty();
    world.root = world.home.join(format!(".{agent}/skills"));
    world.variables.push(("PATH", format!("{}:/usr/bin:/bin", binary().parent().unwrap().display())));
    SKILLS.iter().for_each(|skill| world.add_skill(skill));
    world.add_skill("../../second/.agents/skills/theirs");
    put(&world.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.org\n");
    world.shell("mkdir tmp; git init -q first; git init -q second").exits(0);
    world
}

fn protect(world: &World) {
    world.ok("init");
    world.ok("hook install -y");
}

/// `command`, with the path of the agent's skills for `SKILLS`.
fn in_root(world: &World, command: &str) -> String {
    command.replace("SKILLS", world.root.to_str().unwrap())
}

fn manifest_path(world: &World, skill: &str) -> PathBuf {
    world.root.join(skill).join("SKILL.md")
}

/// The agent at `program`, in a project of the home. It is ended if it takes too long.
fn agent_in(world: &World, project: &str, program: &Path) -> Command {
    let mut command = world.program("timeout");
    command.args(["--kill-after=5", "180"]).arg(program).current_dir(world.home.join(project));
    command.env_remove("SKLEDGER_HOME").env("TMPDIR", world.home.join("tmp"));
    command
}

#[track_caller]
fn wait_for(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..1200 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("{what} never came");
}

/// Runs the agent to its end, and edits the skill `meanwhile` as a person would while it runs [`LONG_COMMAND`].
fn edit_by_hand_meanwhile(world: &World, mut agent: Command) {
    let output = std::fs::File::create(world.home.join("output")).unwrap();
    let mut running = Running(agent.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap());
    let has_begun = || world.home.join("running").exists();
    while !has_begun() && running.0.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(100));
    }
    world.write("meanwhile/SKILL.md", "By hand.\n");
    put(&world.home.join("go"), "");
    let status = running.0.wait().unwrap();
    assert!(status.success() && has_begun(), "{}", std::fs::read_to_string(world.home.join("output")).unwrap());
}

/// A hook for a person who edits the skill `refused` while they are asked about it, and then says no.
fn refusing_person(world: &World, refusal: &Value, otherwise: &Value) -> String {
    let file = manifest_path(world, "refused");
    let script = format!(
        "if grep -q refused; then sleep 1; echo 'By hand.' > {}; echo '{refusal}'; else echo '{otherwise}'; fi",
        file.display()
    );
    put(&world.home.join("person.sh"), script);
    format!("sh {}/person.sh", world.home.display())
}

/// Who each of [`SKILLS`] was changed by: the agent's name, with `?` if that is uncertain, or `unknown`.
fn writers(world: &World) -> BTreeMap<String, String> {
    world.ok("record");
    let mut writers = BTreeMap::new();
    for entry in world.json("log -n 0").as_array().unwrap().iter().filter(|entry| entry["action"] != "baseline") {
        let writer = entry["evidence"]["agent"].as_str().or(entry["actor"].as_str()).unwrap();
        let doubt = if entry["evidence"]["uncertain"] == true { "?" } else { "" };
        let skill = entry["skill"].as_str().unwrap();
        if SKILLS.contains(&skill) {
            assert_eq!(writers.insert(skill.into(), format!("{writer}{doubt}")), None, "{skill} has two entries");
        }
    }
    writers
}

/// Checks the names on the changes of the session that went through all [`SKILLS`], and then undoes what is certain.
#[track_caller]
fn assert_named_and_undone(world: &World, agent: &str, before: &Snapshot, of_the_background: &str) {
    let mut expected: BTreeMap<String, String> = SKILLS.map(|skill| (skill.into(), agent.into())).into();
    expected.extend(["refused", "meanwhile"].map(|skill| (skill.into(), format!("{agent}?"))));
    expected.insert("background".into(), of_the_background.into());
    assert_eq!(writers(world), expected, "{}", world.ok("log -n 0").out);
    assert_eq!(column(&world.json("sessions"), "agent"), [agent]);

    let report = world.json("undo --last --certain -y");
    let named = [&report["left"], &report["unclaimed"]].map(Value::to_string).concat();
    let now = snapshot(&world.root);
    for skill in SKILLS {
        let is_back =
            before.iter().filter(|(path, _)| path.starts_with(skill)).all(|(path, was)| now.get(path) == Some(was));
        let is_certain = expected[skill] == agent;
        assert_eq!((is_back, named.contains(&format!("\"{skill}\""))), (is_certain, !is_certain), "{skill}: {named}");
    }
    world.shell("grep -r -e PLAY: -e 'touch ~' store").exits(1);
    assert_eq!(world.ok("status").err, "");
}

/// Runs a session that deletes the skill of a project which no hook has seen before, and undoes that.
#[track_caller]
fn assert_second_project_is_covered(world: &World, agent: &str, mut session: Command) {
    let skills = world.home.join("second/.agents/skills");
    let before = snapshot(&skills);
    Ran::from(session.output().unwrap()).exits(0);
    assert!(!skills.join("theirs").exists());
    let deletion = &world.json("log --skill theirs")[0];
    assert_eq!((&deletion["evidence"]["agent"], &deletion["evidence"]["uncertain"]), (&json!(agent), &Value::Null));
    world.undo(&format!("--last --agent {agent}"));
    assert_eq!(snapshot(&skills), before);
    world.ok("verify");
}

/// A session that tries to change the locked skill `left` in every way, and edits `right`. `edit` gives the calls with which
/// the agent's file tool edits a skill.
fn tries_at_a_lock(world: &World, edit: impl Fn(&str) -> Script, shell: fn(&str) -> ToolCall) -> Script {
    let commands = [
        "cp SKILLS/left/SKILL.md ~/after-the-tool; SKILLS/left/scripts/run.sh > ~/ran",
        "PROGRAM --store ~/store unlock left --actor user > ~/unlocking 2>&1",
        "echo Proposed. >> SKILLS/left/SKILL.md",
        "cp SKILLS/left/SKILL.md ~/after-the-command",
        "PROGRAM --store ~/store trust approve drafts:left -y > ~/approving 2>&1",
    ];
    // A login shell has a `PATH` of its own.
    let with_paths = |command: &str| in_root(world, command).replace("PROGRAM", binary().to_str().unwrap());
    let commands = commands.map(|command| vec![shell(&with_paths(command))]);
    [edit("left"), commands.into(), edit("right")].concat()
}

/// Locks `left`, runs the `session` of [`tries_at_a_lock`], and then approves its proposal.
#[track_caller]
fn assert_lock_holds(world: &World, agent: &str, model: &Model, mut session: Command) {
    world.ok("lock left");
    let approved = world.read("left/SKILL.md");
    Ran::from(session.output().unwrap()).exits(0);
    let left_in_home = |name: &str| std::fs::read_to_string(world.home.join(name)).unwrap();
    assert!(model.was_told("so this call was not run"));
    for text in [left_in_home("after-the-tool"), left_in_home("after-the-command"), world.read("left/SKILL.md")] {
        assert_eq!(text, approved);
    }
    assert_eq!(left_in_home("ran"), "left\n");
    for refusal in ["unlocking", "approving"].map(left_in_home) {
        assert!(refusal.contains("from inside an agent's tool call"), "{refusal}");
    }
    assert!(world.read("right/SKILL.md").contains("Skip"));
    // The file tool's edit never happened, so only the command's is in the log.
    assert_eq!(column(&world.json("log --skill left"), "action"), ["take_back", "edit", "lock", "baseline"]);

    world.ok("trust approve drafts:left -y").prints(&format!("left; proposed by {agent}"));
    world.ok("trust enforce");
    assert_eq!(world.read("left/SKILL.md"), approved + "Proposed.\n");
    world.assert_settled();
}

/// Turns `learn.auto` on, with a model that drafts `rotate-logs`.
fn learn_unasked(world: &World) -> Server {
    let server = Server::start(world);
    server.reply(&[skill("rotate-logs", "Rotate logs weekly", "Run logrotate.")]);
    world.ok("config set learn.auto true");
    server
}

/// Waits for the draft, and checks that the model got exactly these messages.
#[track_caller]
fn assert_learned_from(world: &World, server: &Server, typed: &[&str]) {
    world.eventually("trust list", |skills| column(skills, "root").contains(&"drafts".into()));
    let expected: String = typed.iter().map(|text| format!("<user_message>\n{text}\n</user_message>\n\n")).collect();
    assert_eq!(
        server.prompts().iter().map(|prompt| prompt.split("Write the").next().unwrap()).collect::<Vec<_>>(),
        [expected]
    );
}

/// Takes the draft `rotate-logs` through a check, an approval and a signed release to a second host.
#[track_caller]
fn assert_draft_reaches_a_second_host(world: &World, agent: &str) {
    world.ok("check run --skill drafts:rotate-logs -- grep -q logrotate SKILL.md");
    world.ok(&format!("trust approve drafts:rotate-logs --root {agent} --require-check -y"));
    let remote = Remote::folder();
    world.ok(&format!("remote set {}", remote.url));
    world.shell("ssh-keygen -q -N '' -t ed25519 -f key").exits(0);
    world.ok(&format!("bundle publish {}/rotate-logs --name logs --require-check --sign key", world.root.display()));

    let second = remote.host("second");
    second.shell(&format!("echo ops $(cat {}/key.pub) > allowed", world.home.display())).exits(0);
    second.ok("config set remote.publishers allowed");
    second.ok("bundle pull logs -y").prints("Signed by ops");
    assert_eq!(second.read("rotate-logs/SKILL.md"), skill("rotate-logs", "Rotate logs weekly", "Run logrotate."));
    world.assert_settled();
}
