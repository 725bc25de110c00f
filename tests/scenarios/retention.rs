//! The store stays bounded, and what must survive does.

use std::fs;

use crate::world::{World, column, manifest, snapshot};

#[test]
fn one_command_undoes_a_mass_deletion_after_200_edits_and_five_weeks() {
    let doomed: Vec<_> = (0..50).map(|number| format!("old/s{number}")).collect();
    let world = World::with(&doomed.iter().map(String::as_str).chain(["kept"]).collect::<Vec<_>>());
    let before = snapshot(&world.root.join("old"));
    world.remove("old");
    let alarm = world.ok("record").warns("!!! WARNING: 50 skills deleted").err;
    for edit in 0..200 {
        world.write("kept/SKILL.md", edit.to_string());
        world.ok("record");
    }
    world.wait("840h");
    world.ok("config set keep 30d");
    world.ok("gc -y").prints("the oldest 300 entries");
    world.ok("status").warns("50 skills deleted");
    world.shell(&format!("{} -y", alarm.split_once("To bring them back: ").unwrap().1.trim())).exits(0);
    assert_eq!((snapshot(&world.root.join("old")), world.read("kept/SKILL.md")), (before, "199".into()));
}

#[test]
fn the_oldest_entry_of_a_full_log_can_be_undone_though_the_undo_trims_it() {
    let world = World::with(&["foo", "bar"]);
    world.write("foo/SKILL.md", "unwanted");
    let oldest = world.record();
    for edit in 0..30 {
        world.write("bar/SKILL.md", edit.to_string());
        world.ok("record");
    }
    let cap = world.log_bytes().len();
    world.ok(&format!("config set max_log_bytes {cap}"));
    world.ok("config set gc_grace 0");
    let gc = world.command("gc -y").spawn().unwrap();
    world.undo(&oldest);
    assert!(gc.wait_with_output().unwrap().status.success());
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
    assert!(world.log_bytes().len() <= cap * 4 / 5 && !world.blob(manifest("bar")).exists());
    world.run(&format!("show {oldest}")).exits(1);
    world.refuses("restore --all --at 1d -y", 1, "trimmed");
    world.assert_settled();
}

#[test]
fn a_wiped_root_returns_after_gc_and_a_dry_run_shows_what_gc_costs() {
    let world = World::with(&["a", "dev/b"]);
    world.write("a/SKILL.md", "the last version");
    world.record();
    let before = world.files();
    fs::remove_dir_all(&world.root).unwrap();
    world.ok("record").warns("!!! WARNING");
    world.ok("config set keep 1d");
    world.wait("48h");
    let log = world.log_bytes();
    world.ok("gc --dry-run").prints("the oldest 4 entries").prints("Restore points up to").prints("1 blob");
    world.run("gc").exits(1).warns("-y");
    assert_eq!(world.log_bytes(), log);
    let freed = world.json("gc -y")["bytes_freed"].as_u64().unwrap() as usize;
    assert_eq!(freed, log.len() - world.log_bytes().len() + manifest("a").len());
    world.ok("restore --all -y");
    assert_eq!(world.files(), before);
    world.assert_settled();
}

#[test]
fn an_undo_never_trims_the_versions_that_it_overwrote() {
    let skills = ["a", "b", "c", "d", "e"];
    let world = World::with(&skills);
    let edit_all = |text: &str| {
        skills.iter().for_each(|skill| world.write(&format!("{skill}/SKILL.md"), format!("{skill} {text}")))
    };
    edit_all("recorded");
    let batch = column(&world.json("record")["entries"], "batch").remove(0);
    edit_all("unrecorded");
    world.ok("config set max_log_bytes 1000");
    world.ok("config set gc_grace 0");
    world.run("config set keep 6m").exits(1).warns("minutes or months");
    world.undo(&format!("--batch {batch} --force")).warns("were trimmed");
    assert!(skills.iter().all(|skill| world.blob(format!("{skill} unrecorded")).exists()));
}
