//! `init`, `root` and `config`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::world::{Ran, World, column, put, snapshot};

fn skill_in(world: &World, folder: &str) {
    put(&world.home.join(folder).join("x/SKILL.md"), folder);
}

#[test]
fn init_finds_every_agents_folders_once_and_twice_is_harmless() {
    let world = World::empty();
    let folders =
        [".hermes/skills", ".hermes/profiles/work/skills", "team", ".claude/skills", ".agents/skills", ".codex/skills"];
    let more = [".openclaw/skills", "claws", ".gemini/skills", ".config/zeph/skills", "repo/.cursor/skills"];
    folders.iter().chain(&more).for_each(|folder| skill_in(&world, folder));
    put(&world.home.join(".hermes/config.yaml"), "skills:\n  external_dirs:\n    - ~/team\n    - ${UNSET}/x\n");
    put(&world.home.join(".openclaw/openclaw.json"), "{ // comment\n skills: {load: {extraDirs: ['$HOME/claws',]}}}");
    put(&world.home.join("repo/.git/HEAD"), "");
    put(&world.home.join("repo/src/main.rs"), "");
    fs::create_dir(world.home.join(".cursor")).unwrap();
    symlink("../.claude/skills", world.home.join(".cursor/skills")).unwrap();
    let init = || Ran::from(world.command("init").current_dir(world.home.join("repo/src")).output().unwrap()).exits(0);
    init().prints("11 skills in 11 roots").prints("~/.hermes/profiles/work/skills");
    let names = "hermes hermes-extra hermes-work claude agents codex openclaw openclaw-extra gemini zeph repo-cursor";
    assert_eq!(column(&world.json("root list"), "name").join(" "), names);

    let log = world.log_bytes();
    put(&world.home.join(".cursor/skills/x/SKILL.md"), "edited through the other path");
    init().prints("Already tracking");
    assert_eq!(world.log_bytes(), log);
    world.undo(&world.record());
    assert_eq!(world.read("../.claude/skills/x/SKILL.md"), ".claude/skills");
}

#[test]
fn init_follows_the_agents_variables_and_fails_plainly_with_nothing_to_track() {
    let world = World::empty();
    world.run("init").exits(1).warns("skledger init DIR");
    assert!(!world.store.exists());
    world.run("log").exits(1).warns("skledger init");
    skill_in(&world, "moved/skills");
    world.command("init").env("CLAUDE_CONFIG_DIR", world.home.join("moved")).output().unwrap();
    assert_eq!(column(&world.json("root list"), "name"), ["claude"]);
}

#[test]
fn init_tracks_what_linked_skills_point_to_and_a_later_link_is_only_reported() {
    let world = World::empty();
    skill_in(&world, "src");
    skill_in(&world, "my later");
    world.link("linked", "../src/x");
    world.link("unrelated", "/usr");
    world.ok("init skills").prints("linked from skills:linked");
    assert_eq!(column(&world.json("root list"), "name"), ["skills", "x"]);

    world.link("later", "../my later/x");
    let report = world.ok("record").err;
    world.ok("status").prints("not tracked: ~/my later/x");
    assert_eq!(column(&world.json("root list"), "name").len(), 2);
    world.shell(report.split_once("to track it: ").unwrap().1).exits(0);
    assert_eq!(column(&world.json("status")["gaps"], "path"), ["/usr"]);
}

#[test]
fn nested_roots_and_a_store_inside_a_root_are_refused_without_a_trace() {
    let world = World::empty();
    world.add_skill("dev/foo");
    world.refuses("init skills --store skills/ledger", 1, "inside the root");
    world.refuses("init skills skills/dev", 1, "nested");
    world.refuses("init nowhere", 1, "nowhere");
    assert!(!world.store.exists());
    world.ok("init skills/dev");
    world.refuses("root add skills", 1, "nested");
    world.refuses("root add skills/dev/foo", 1, "nested");
    world.refuses("root add store/log", 1, "inside the store");
    world.refuses("init --store skills store", 1, "not a store");
}

#[test]
fn a_moved_root_keeps_its_history() {
    let world = World::with(&["foo"]);
    let before = world.files();
    world.write("foo/SKILL.md", "edited");
    let id = world.record();
    fs::rename(&world.root, world.home.join("moved")).unwrap();
    world.ok("status").warns("root move skills");
    world.ok("root move skills moved");
    world.assert_settled();
    world.undo(&id);
    assert_eq!(snapshot(&world.home.join("moved")), before);
}

#[test]
fn a_removed_root_is_not_taken_for_deleted_and_no_other_inherits_its_name() {
    let world = World::with(&["foo"]);
    world.ok("root remove skills");
    world.ok("record").prints("Nothing to record");
    skill_in(&world, "other/skills");
    assert_eq!(world.json("root add other/skills")["name"], "skills-2");
    world.run("root add skills --name skills-2").exits(1);
    assert_eq!(world.json("root add skills")["entries"], serde_json::json!([]));
    world.assert_settled();
}

#[test]
fn settings_are_checked_and_keep_the_files_comments() {
    let world = World::with(&[]);
    let file = world.store.join("config.toml");
    fs::write(&file, format!("# mine\nmax_file_bytes = 5 # why\nignroe = []\n{}", fs::read_to_string(&file).unwrap()))
        .unwrap();
    world.ok("config set max_file_bytes 1.5MiB").warns("did you mean `ignore`");
    assert!(fs::read_to_string(&file).unwrap().starts_with("# mine\nmax_file_bytes = \"1.5MiB\" # why\n"));
    assert_eq!(world.ok("config get max_file_bytes").out, "1572864\n");
    world.run("config set max_file_bytes lots").exits(1).warns("not a size");
    world.run("config set max_file_byte 1").exits(1).warns("max_file_bytes");
    world.run("config set ignore a{").exits(1).warns("pattern");
    world.ok("config unset max_file_bytes");
    assert_eq!(world.json("config get")["max_file_bytes"], 256 << 20);
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let world = World::with(&["foo"]);
    world
        .shell("sed 's/^format = 2/format = 3/' store/config.toml > new; cat new > store/config.toml; rm -r skills/foo")
        .exits(0);
    let store = snapshot(&world.store);
    for line in ["init skills", "record", "log", "config set ignore x", "restore --all -y"] {
        world.refuses(line, 1, "format version 3");
    }
    assert_eq!(snapshot(&world.store), store);
}
