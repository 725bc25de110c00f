//! `config.toml` is lost, emptied or cut down, and the history is still there.

use std::fs;

use ledger_core::Error;
use ledger_fs::Store;

use crate::world::{World, column, manifest, put, snapshot};

/// Tracks `one/skills` as `skills` and `two/skills` as `skills-2`, each with the named skill.
fn two_roots(first: &str, second: &str) -> World {
    let world = World::empty();
    put(&world.home.join(format!("one/skills/{first}/SKILL.md")), manifest(first));
    put(&world.home.join(format!("two/skills/{second}/SKILL.md")), manifest(second));
    world.ok("init one/skills two/skills");
    world
}

fn lose_config(world: &World) {
    fs::remove_file(world.store.join("config.toml")).unwrap();
}

#[track_caller]
fn assert_root_is(world: &World, name: &str, folder: &str) {
    let roots = world.json("root list");
    let root = roots.as_array().unwrap().iter().find(|root| root["name"] == name).unwrap();
    assert_eq!(root["path"], world.home.join(folder).to_str().unwrap());
}

#[test]
fn commands_name_the_missing_or_empty_file_and_the_way_forward() {
    let world = World::with(&["foo"]);
    let commands =
        ["log", "status", "record", "restore --all -y", "config get", "root list", "skill delete foo", "gc -y"];
    put(&world.store.join("config.toml"), "");
    for command in commands {
        world.refuses(command, 1, "config.toml is empty").warns("`skledger init`");
    }
    lose_config(&world);
    for command in commands {
        world.refuses(command, 1, "config.toml is missing").warns("`skledger init`");
    }
    for command in ["wrap -- true", "hook status"] {
        world.ok(command).warns("config.toml is missing");
    }
}

#[test]
fn a_hook_leaves_word_of_the_missing_file_for_status() {
    let world = World::with(&["foo"]);
    lose_config(&world);
    let hook = world.feed("hook run claude", "{}").exits(0);
    assert_eq!(hook.out + &hook.err, "");
    world.ok("init skills");
    world.ok("status").warns("the claude hook could not record").warns("config.toml is missing");
}

#[test]
fn init_in_another_order_gives_each_folder_its_own_history() {
    let world = two_roots("a", "b");
    let log = world.log_bytes();
    put(&world.store.join("config.toml"), "\n");
    world
        .ok("init two/skills one/skills")
        .warns("last recorded in skills-2")
        .warns("`keep`, `max_log_bytes`, `ignore`");
    assert_root_is(&world, "skills", "one/skills");
    assert_root_is(&world, "skills-2", "two/skills");
    world.ok("record");
    assert_eq!(world.log_bytes(), log);
}

#[test]
fn folders_with_equal_skills_get_a_history_only_by_name() {
    let world = two_roots("a", "a");
    lose_config(&world);
    world.refuses("init two/skills one/skills", 1, "may be the folder of skills or skills-2");
    world.refuses("root add two/skills", 1, "root add two/skills --name NAME");
    world.ok("root add two/skills --name skills-2").warns("the root skills (a) has history");
    world.ok("root add one/skills --name skills");
    assert_root_is(&world, "skills-2", "two/skills");
    assert_eq!(world.ok("status --exit-code").err, "");
}

#[test]
fn an_agents_folder_that_changed_meanwhile_is_tracked_by_the_printed_command() {
    let world = World::empty();
    let file = world.home.join(".hermes/skills/a/SKILL.md");
    put(&file, manifest("a"));
    world.ok("init");
    lose_config(&world);
    put(&file, "edited");
    world.refuses("import hermes .hermes", 1, "may be the folder of hermes");
    let refusal = world.refuses("init", 1, "may be the folder of hermes").err;
    let advice = refusal.lines().find(|line| line.contains("may be the folder")).unwrap();
    world.shell(advice.split('`').nth(1).unwrap()).exits(0);
    assert_eq!(world.entry("record")["action"], "edit");
}

#[test]
fn another_folder_never_takes_the_name_of_a_root_deleted_by_hand() {
    let world = World::with(&["foo"]);
    put(&world.store.join("config.toml"), "format = 1\n");
    put(&world.home.join("other/skills/bar/SKILL.md"), manifest("bar"));
    assert_eq!(world.json("root add other/skills")["name"], "skills-2");
    world.ok("record");
    assert_eq!(column(&world.json("log"), "action"), ["baseline", "baseline"]);
    world.ok("status").warns("`skledger root add DIR --name skills`");
}

#[test]
fn a_wiped_folder_that_got_a_new_name_can_have_its_history_back() {
    let world = World::with(&["foo"]);
    let before = world.files();
    lose_config(&world);
    world.remove("foo");
    world.ok("init skills").prints("skills-2").warns("the root skills (foo) has history");
    world.ok("root add skills --name skills");
    world.ok("restore --all -y");
    assert_eq!(world.files(), before);
    assert_eq!(column(&world.json("root list"), "name"), ["skills"]);
}

#[test]
fn recover_refuses_a_store_that_has_history_and_no_config() {
    let world = World::with(&["foo"]);
    world.shell("skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    let host = world.json("config get host");
    lose_config(&world);
    let recover = format!("skledger recover file://$HOME/bucket --host {host} --into back");
    world.shell(&recover).exits(1).warns("it has the history of skills");
    assert!(!world.store.join("config.toml").exists());
}

#[test]
fn the_new_config_trims_nothing_and_uploads_no_file_that_was_kept_local() {
    let world = World::with(&["foo"]);
    world.ok("config set local_only *.private");
    world.write("foo/my [1].private", "first secret");
    world.record();
    let host = world.json("config get host");
    lose_config(&world);
    world.ok("init skills");
    assert_eq!(world.json("config get max_log_bytes"), 0);
    assert_eq!(world.json("config get host"), host);

    world.write("foo/my [1].private", "second secret");
    world.shell("skledger record; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    let uploaded = snapshot(&world.home.join("bucket/blobs"));
    let is_uploaded = |content: &str| uploaded.keys().any(|name| world.blob(content).ends_with(name));
    assert!(is_uploaded(&manifest("foo")));
    assert!(!is_uploaded("first secret") && !is_uploaded("second secret"));
}

#[test]
fn the_library_gives_a_lost_name_only_to_the_folder_that_it_is_moved_to() {
    let world = two_roots("a", "b");
    lose_config(&world);
    assert!(matches!(Store::open(&world.store), Err(Error::NotFound { kind: "config file", .. })));
    let mut store = Store::open_or_new(&world.store).unwrap();
    let added = store.edit(|config| config.add_root(&world.home.join("two/skills"), "skills")).unwrap();
    assert_eq!(added.name, "skills-3");
    store.edit(|config| config.move_root("skills", &world.home.join("one/skills"))).unwrap();
    assert_root_is(&world, "skills", "one/skills");
}

#[test]
fn a_refused_recovery_leaves_a_store_with_its_own_bucket() {
    let other = World::with(&["bar"]);
    other.shell("skledger config set host other; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    let world = World::with(&["foo"]);
    world.shell("skledger remote set file://$HOME/bucket").exits(0);
    let own = world.json("config get remote.url");
    world.run(&format!("recover file://{}/bucket --host other --into skills", other.home.display())).exits(1);
    assert_eq!(world.json("config get remote.url"), own);
}
