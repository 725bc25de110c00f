//! All that agents load is tracked, or is named as a gap.

mod appearing;
mod doctor;
mod every_agent;
mod instructions;
mod links;
mod moving;
mod plugins;
mod projects;
mod upgrade;
mod watching;

use std::path::Path;

use serde_json::{Value, json};

use crate::hooks::fire;
use crate::world::{Ran, World, binary, chmod, column, manifest, put};

/// A world whose paths are relative to the home, with these folders in it and no store yet.
///
/// Its `systemctl` is a script that fails, as it does on a machine without a user's service manager.
pub(crate) fn home_with(folders: &[&str]) -> World {
    let mut world = World::empty();
    std::fs::remove_dir(&world.root).unwrap();
    world.root = world.home.clone();
    for folder in folders {
        std::fs::create_dir_all(world.home.join(folder)).unwrap();
    }
    put_program(&world, "systemctl", "exit 1");
    let folders = [world.home.join("bin"), binary().parent().unwrap().into()];
    let path = format!("{}:{}", std::env::join_paths(folders).unwrap().display(), std::env::var("PATH").unwrap());
    world.variables.push(("PATH", path));
    world
}

/// A shell script in `~/bin`, which is first on the `PATH`.
fn put_program(world: &World, name: &str, script: &str) {
    // A file that this process has had open for writing may still be busy when it is run.
    put(&world.home.join("bin/source"), format!("#!/bin/sh\n{script}\n"));
    world.shell(&format!("cp bin/source bin/{name}; rm bin/source")).exits(0);
    chmod(&world.home.join("bin").join(name), 0o755);
}

/// Claude Code with one skill and a hook, after `init`.
fn hooked_claude() -> World {
    let world = home_with(&[]);
    world.add_skill(".claude/skills/mine");
    world.ok("init");
    world.ok("hook install -y");
    world
}

fn event_in(world: &World, name: &str, working_folder: impl Into<Value>) {
    let event = json!({"hook_event_name": name, "session_id": "s1", "tool_name": "Bash", "cwd": working_folder.into()});
    fire(world, "claude", &event);
}

/// Has Claude Code run `script` as a tool call, in this folder of the home.
fn tool_call(world: &World, folder: &str, script: &str) {
    let working_folder = world.home.join(folder);
    event_in(world, "PreToolUse", working_folder.to_str());
    world.shell(&format!("cd '{}'; {script}", working_folder.display())).exits(0);
    event_in(world, "PostToolUse", working_folder.to_str());
}

fn run_in(world: &World, folder: &str, line: &str) -> Ran {
    world.command(line).current_dir(world.home.join(folder)).output().unwrap().into()
}

fn in_home(world: &World, path: &str) -> String {
    Path::new(path).strip_prefix(&world.home).map_or(path.into(), |path| path.to_str().unwrap().into())
}

/// The roots' paths in the home, sorted.
fn tracked(world: &World) -> Vec<String> {
    let mut paths: Vec<_> = column(&world.json("root list"), "path").iter().map(|path| in_home(world, path)).collect();
    paths.sort();
    paths
}

/// Each gap as its code and its path in the home.
fn gaps(world: &World) -> Vec<String> {
    gaps_in(world, "")
}

fn gaps_in(world: &World, folder: &str) -> Vec<String> {
    let report = run_in(world, folder, "--json doctor").json();
    let describe =
        |gap: &Value| format!("{} {}", gap["code"].as_str().unwrap(), in_home(world, gap["path"].as_str().unwrap()));
    report["gaps"].as_array().unwrap().iter().map(describe).collect()
}

#[track_caller]
fn assert_no_gaps(world: &World) {
    world.ok("doctor").prints("No gaps");
}

/// Runs the command that the first gap gives as its fix.
#[track_caller]
fn run_the_fix(world: &World) {
    let fix = world.run("--json doctor").json()["gaps"][0]["fix"].as_str().unwrap().to_owned();
    let fix = fix.rsplit(": ").next().unwrap();
    world.shell(&fix.replacen("skledger", "skledger -y", 1)).exits(0);
}

/// A shell command that makes a skill of one file.
fn write_skill(folder: &str) -> String {
    format!("mkdir -p {folder}; printf %s '{}' > {folder}/SKILL.md", manifest(folder))
}
