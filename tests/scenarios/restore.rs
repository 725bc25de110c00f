//! `restore` needs no id.

use std::fs;

use crate::world::{World, chmod, column, snapshot};

#[test]
fn an_archived_skill_returns_to_its_category_under_the_listed_name() {
    let world = World::with(&["dev/foo", "dev/bar"]);
    let before = world.files();
    for _ in 0..2 {
        world.rename("dev/foo", ".archive/foo-20260727-010203");
        world.record();
        let listed = world.ok("list --deleted").out;
        world.ok(&format!("restore {} -y", listed.lines().nth(1).unwrap().split(' ').next().unwrap()));
        assert_eq!(world.files(), before);
    }
    assert_eq!(world.json("list --deleted"), serde_json::json!([]));
}

#[test]
fn an_archived_skill_returns_with_its_edits_or_after_a_purge() {
    let world = World::with(&["dev/foo"]);
    world.rename("dev/foo", ".archive/foo");
    world.record();
    world.write(".archive/foo/SKILL.md", "edited in the archive");
    world.ok("restore foo -y");
    assert!(world.read("dev/foo/SKILL.md") == "edited in the archive" && !world.has(".archive"));

    let before = world.files();
    world.rename("dev/foo", ".archive/foo");
    world.record();
    world.remove(".archive");
    world.record();
    assert_eq!(column(&world.json("list --deleted"), "skill"), ["dev/foo"]);
    world.ok("restore foo -y");
    assert_eq!(world.files(), before);
}

#[test]
fn a_skill_archived_before_tracking_began_can_be_restored() {
    let world = World::with(&[".archive/foo-20260727010203"]);
    assert_eq!(column(&world.json("list --deleted"), "skill"), ["foo"]);
    world.ok("restore foo -y");
    assert!(world.has("foo/scripts/run.sh") && !world.has(".archive/foo-20260727010203"));
}

#[test]
fn a_prefix_or_an_ambiguous_name_lists_candidates_that_are_valid_input() {
    let world = World::with(&["git-helpers", "a/foo", "b/foo", "live"]);
    ["git-helpers", "a/foo", "b/foo"].iter().for_each(|skill| world.remove(skill));
    world.ok("record");
    world.refuses("restore git -y", 1, "skills:git-helpers");
    world.refuses("restore live -y", 1, "is not deleted");
    for name in world.refuses("restore foo -y --json", 1, "more than one").json()["candidates"].as_array().unwrap() {
        world.ok(&format!("restore {} -y", name.as_str().unwrap()));
    }
    assert!(world.has("a/foo/SKILL.md") && world.has("b/foo/SKILL.md"));
}

#[test]
fn a_wiped_root_is_announced_and_comes_back_recorded_or_not() {
    for record in [true, false] {
        let world = World::empty();
        ["a", "dev/b", ".archive/c"].iter().for_each(|skill| world.add_skill(skill));
        world.write("README.md", "outside any skill");
        chmod(&world.root, 0o750);
        world.ok("init skills");
        let before = world.files();
        fs::remove_dir_all(&world.root).unwrap();
        if record {
            assert!(
                world.ok("record").err.contains("!!! WARNING: 3 skills deleted at once; no skill is left in skills")
            );
            world.ok("status").warns("!!! WARNING").warns("restore --all");
        }
        world.ok("restore --all -y");
        assert_eq!(world.files(), before);
        assert_eq!(snapshot(&world.home)[std::path::Path::new("skills")], "other 750");
        assert_eq!(world.ok("status --exit-code").err, "");
    }
}

#[test]
fn the_announced_command_undoes_the_deletions_and_keeps_edits_of_the_same_scan() {
    let world = World::with(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "kept"]);
    ["f", "g", "h", "i"].iter().for_each(|skill| world.remove(skill));
    assert_eq!(world.ok("record").err, "");
    ["a", "b", "c", "d", "e"].iter().for_each(|skill| world.remove(skill));
    world.write("kept/SKILL.md", "edited");
    let alarm = world.ok("record").err;
    world.shell(&format!("{} -y", alarm.split_once("To bring them back: ").unwrap().1.trim())).exits(0);
    assert_eq!(column(&world.json("list"), "skill"), ["a", "b", "c", "d", "e", "kept"]);
    assert_eq!(world.read("kept/SKILL.md"), "edited");
}

#[test]
fn restore_all_takes_back_only_the_latest_run_of_deletions() {
    let world = World::with(&["old", "a", "b", "kept"]);
    for step in ["old", "", "a/scripts", "a", "b", ""] {
        if step.is_empty() {
            world.write("kept/SKILL.md", world.read("kept/SKILL.md") + "x")
        } else {
            world.remove(step)
        }
        world.record();
        world.wait("2h");
    }
    world.ok("restore --all -y");
    assert!(
        world.has("a/scripts/run.sh")
            && world.has("b")
            && !world.has("old")
            && world.read("kept/SKILL.md").ends_with("xx")
    );
    world.changes_nothing("restore --all -y").exits(0).prints("Nothing to do");
}

#[test]
fn a_skill_that_lost_its_manifest_first_and_the_rest_later_returns_whole() {
    let world = World::with(&["foo", "bar"]);
    let before = world.files();
    world.remove("foo/SKILL.md");
    assert_eq!(world.entry("record")["action"], "delete");
    world.remove("foo");
    world.record();
    world.ok("restore foo -y");
    assert_eq!(world.files(), before);
}

#[test]
fn at_gives_exactly_the_state_of_that_time_and_skips_roots_tracked_later() {
    let world = World::empty();
    world.set_time("2026-11-30T12:00:00Z");
    ["a", "b"].iter().for_each(|skill| world.add_skill(skill));
    let first_baseline = world.json("init skills")["entries"][0]["id"].take();
    let then = world.files();
    world.wait("48h");
    crate::world::put(&world.home.join("later/x/SKILL.md"), "x");
    world.ok("root add later");
    world.write("a/SKILL.md", "edited");
    world.write("a/extra.md", "added");
    world.remove("b");
    world.ok("record");
    world.add_skill("unrecorded");

    world.ok("restore a --at yesterday -y");
    assert!(world.read("a/SKILL.md") != "edited" && !world.has("a/extra.md") && !world.has("b"));
    world.ok("restore --all --at 2026-12-01 -y").warns("later was not tracked yet");
    assert!(world.files() == then && world.has("../later/x/SKILL.md"));
    let at_the_start = format!("restore --all --at {} -y", first_baseline.as_str().unwrap());
    world.changes_nothing(&at_the_start).exits(0).prints("Nothing to do");
    world.refuses("restore --all --at 30d -y", 1, "tracked at that point");
    world.ok("restore unrecorded -y");
}

#[test]
fn skills_merged_into_their_category_count_as_deleted() {
    let world = World::with(&["dev/a", "dev/b", "dev/c", "dev/d", "dev/e", "other"]);
    let before = world.files();
    world.remove("dev");
    world.write("dev/SKILL.md", "all in one");
    world.ok("record").warns("5 skills deleted");
    assert_eq!(column(&world.json("list --deleted"), "skill").len(), 5);
    world.undo(&format!("--batch {}", world.json("log")[0]["batch"].as_str().unwrap()));
    assert_eq!(world.files(), before);
}

#[test]
fn undoing_only_a_batchs_deletions_leaves_a_recreated_skill_alone() {
    let world = World::with(&["foo", "bar"]);
    ["foo", "bar"].iter().for_each(|skill| world.remove(skill));
    let batch = world.json("record")["entries"][0]["batch"].as_str().unwrap().to_owned();
    world.write("foo/SKILL.md", "made again");
    world.record();
    world.undo(&format!("--batch {batch} --only-deletions")).warns("exist again");
    assert!(world.has("bar/SKILL.md") && world.read("foo/SKILL.md") == "made again");
}

#[test]
fn restoring_a_wipe_leaves_earlier_archives_and_recreated_skills_alone() {
    let world = World::with(&["retired", "seeded", "lost"]);
    world.rename("retired", ".archive/retired");
    world.record();
    fs::remove_dir_all(&world.root).unwrap();
    world.ok("record");
    world.write("seeded/SKILL.md", "a fresh copy");
    world.ok("restore --all -y").warns("exist again");
    assert!(world.has("lost") && world.has(".archive/retired") && !world.has("retired"));
    assert_eq!(world.read("seeded/SKILL.md"), "a fresh copy");
}

#[test]
fn a_file_that_the_archived_skill_has_again_is_not_filled_in() {
    let world = World::with(&["foo"]);
    world.remove("foo/references/a.md");
    world.record();
    let before = world.files();
    world.write("foo/references/a.md", "Written anew.\n");
    world.rename("foo", ".archive/foo");
    world.undo(&world.record());
    assert_eq!(world.files(), before);
}

#[test]
fn restore_all_brings_no_earlier_skill_to_a_path_that_is_blocked() {
    let world = World::with(&["foo", "other"]);
    world.remove("foo");
    world.record();
    crate::identity::another_skill_named(&world, "foo");
    world.ok("trust block foo -y");
    world.changes_nothing("restore --all -y").exits(0).warns("a later skill of that path is blocked or quarantined");
    world.ok("restore --all --force -y").warns("foo stays blocked");
}
