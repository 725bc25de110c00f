//! Skills inside another skill.

use serde_json::json;

use crate::trust::level;
use crate::world::{World, column, manifest};

const INNER: [&str; 6] = ["pack/s1", "pack/s2", "pack/s3", "pack/s4", "pack/more/s5", "pack/s6"];

fn with_a_pack() -> World {
    World::with(&[&["other", "pack", "pack/references/example"][..], &INNER].concat())
}

fn remove_five(world: &World) {
    INNER[..5].iter().for_each(|skill| world.remove(skill));
}

#[test]
fn deleting_five_is_one_entry_and_an_alarm_whose_command_brings_them_back() {
    for is_edited_too in [false, true] {
        for is_trimmed in [false, true] {
            let world = with_a_pack();
            if is_edited_too {
                world.write("pack/SKILL.md", "edited in the same scan");
            }
            let expected = world.files();
            remove_five(&world);
            let recorded = world.ok("--json record").warns("5 skills deleted at once");
            assert_eq!(column(&recorded.json()["entries"], "skill"), ["pack"]);
            if is_trimmed {
                world.ok("config set max_log_bytes 1");
                world.ok("config set gc_grace 0");
                world.ok("snapshot create newer");
                world.ok("gc -y");
                assert!(!column(&world.json("log"), "action").contains(&"edit".to_owned()));
            }
            let alarm = world.ok("status").warns("pack/more/s5, pack/s1").err;
            world.shell(&format!("{} -y", alarm.split_once("bring them back: ").unwrap().1.trim())).exits(0);
            assert_eq!(world.files(), expected);
            assert_eq!(world.ok("status").err, "");
            assert_eq!(world.json("list --deleted"), json!([]));
        }
    }
}

#[test]
fn restore_all_brings_them_back_and_keeps_an_edit_beside_them() {
    let world = with_a_pack();
    world.write("pack/s6/SKILL.md", "edited");
    let expected = world.files();
    remove_five(&world);
    world.ok("restore --all -y");
    assert_eq!(world.files(), expected);
}

#[test]
fn each_comes_back_by_name_into_its_pack_wherever_that_is_now() {
    let world = with_a_pack();
    remove_five(&world);
    world.ok("record");
    assert_eq!(column(&world.json("list --deleted"), "inside"), ["pack"; 5]);
    world.ok("restore s1 -y");
    assert!(world.has("pack/s1/scripts/run.sh") && !world.has("pack/s2"));
    world.rename("pack", "tools/pack");
    world.ok("restore s5 -y");
    assert_eq!(world.read("tools/pack/more/s5/SKILL.md"), manifest("pack/more/s5"));
    assert_eq!(column(&world.json("list --deleted"), "skill"), ["tools/pack/s2", "tools/pack/s3", "tools/pack/s4"]);
    world.refuses("restore example -y", 1, "example");
    world.assert_settled();
}

#[test]
fn a_whole_pack_counts_with_all_that_it_holds_unless_it_only_moves() {
    let world = with_a_pack();
    world.rename("pack", "moved");
    assert_eq!(world.ok("record").err, "");
    for skill in ["s1", "s2", "s3", "s4", "s6"] {
        world.rename(&format!("moved/{skill}"), skill);
    }
    assert_eq!(world.ok("record").err, "");

    let world = with_a_pack();
    let before = world.files();
    world.remove("pack");
    world.ok("record").warns("7 skills deleted at once");
    world.ok("restore s2 -y");
    assert!(world.has("pack/s2/SKILL.md") && !world.has("pack/SKILL.md"));
    world.ok("restore pack -y");
    assert_eq!(world.files(), before);
    assert_eq!(world.json("list --deleted"), json!([]));
}

#[test]
fn an_inner_skill_is_named_in_every_command() {
    let world = with_a_pack();
    assert_eq!(world.json("list").as_array().unwrap().len(), 8);
    let start = world.json("log -n 1")[0]["id"].as_str().unwrap().to_owned();
    world.ok("skill patch s1 --old 'Do pack' --new 'Do more'");
    world.ok("skill patch s2 --old 'Do pack' --new 'Do more'");
    world.rename("pack", "moved");
    world.ok("record s1");
    assert_eq!(column(&world.json("log --skill s1"), "action"), ["move", "patch", "baseline"]);
    world.write("moved/s1/new.md", "new");
    world.write("moved/s2/new.md", "new");
    assert_eq!(column(&world.json("diff --skill s1"), "path"), ["moved/s1/new.md"]);

    world.ok(&format!("restore s1 --at {start} --path new.md -y"));
    assert!(!world.has("moved/s1/new.md") && world.read("moved/s1/SKILL.md").contains("Do more"));
    world.ok(&format!("restore s1 --at {start} -y"));
    assert_eq!(world.read("moved/s1/SKILL.md"), manifest("pack/s1"));
    assert!(world.has("moved/s2/new.md") && !world.has("pack"));
    world.ok("skill delete s3");
    world.ok("restore s3 -y");
    world.ok("check run --skill s3 -- true");
}

#[test]
fn an_inner_skill_stands_as_its_pack_does_until_it_is_decided_on() {
    let world = with_a_pack();
    assert_eq!(column(&world.json("trust list"), "skill"), ["other", "pack"]);
    world.ok("trust verify s1");
    world.write("pack/s2/SKILL.md", "edited");
    world.run("trust verify s1").exits(1);
    world.ok("trust approve pack -y");
    world.ok("trust verify s1");

    world.ok("trust block s1 -y");
    assert!(!world.has("pack/s1") && world.has("pack/s2"));
    world.ok("trust approve pack -y");
    world.add_skill("pack/s1");
    world.ok("trust approve pack -y");
    assert_eq!(level(&world, "pack/s1"), "blocked");
    world.run("trust verify").exits(1);
}

#[test]
fn an_outer_skill_keeps_a_name_that_an_inner_one_has_too() {
    let world = World::with(&["dev/foo", "pack", "pack/foo"]);
    assert_eq!(world.entry("skill patch foo --old Do --new Try")["skill"], "dev/foo");
}
