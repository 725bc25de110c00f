//! Damage to the log costs no blob and no decision, and a full disk can still be freed.

use std::fs;

use crate::trust::level;
use crate::world::{Snapshot, World, column, manifest, put, snapshot};

pub(crate) fn accept_every_loss(world: &World) {
    for name in column(&world.json("gc --dry-run")["unaccepted"], "name") {
        world.run(&format!("verify --accept {name}")).exits(1).warns("add -y");
        world.ok(&format!("verify --accept {name} -y"));
    }
}

fn blobs(world: &World) -> Snapshot {
    snapshot(&world.store.join("blobs"))
}

/// A deleted skill, a snapshot, a block and an unapproved change, and some edits after them.
fn eventful() -> World {
    let world = World::with(&["gone", "blocked", "changed", "kept"]);
    world.ok("config set gc_grace 0");
    world.ok("snapshot create good");
    world.ok("trust block blocked -y");
    world.remove("gone");
    for version in ["one", "two", "three"] {
        world.write("changed/SKILL.md", version);
        world.ok("record");
    }
    world
}

const TRIM: &str = "skledger config set max_log_bytes 1500; skledger gc -y; skledger config set max_log_bytes 0";
const DAMAGES: [(&str, &str); 8] = [
    ("", "tail -n 2 $log > log/00000002.jsonl; rm $log"),
    ("", "sed -i 5,7d $log"),
    ("", "sed -i '6s/\"id\"/id/' $log"),
    ("", "head -n 4 $log > kept; mv kept $log"),
    ("", "truncate -s 2000 $log"),
    ("", "rm -r log"),
    (TRIM, "rm log/checkpoint.json"),
    (TRIM, "sed -i 's/snapshot.good/snapshot\\/evil/; s/\"blocked\",/\"trusted\",/' log/checkpoint.json"),
];

fn damage(world: &World, (before, damage): (&str, &str)) {
    world.shell(&format!("{before}\ncd store; log=log/00000001.jsonl; {damage}")).exits(0);
}

#[test]
fn what_was_known_before_damage_works_after_a_repair_and_no_blob_goes_until_the_loss_is_accepted() {
    for (index, way) in DAMAGES.into_iter().enumerate() {
        let world = eventful();
        damage(&world, way);
        put(&world.blob("unnamed"), "unnamed");
        let stored = blobs(&world);
        if index % 2 == 0 {
            // A hook may well run before anybody notices.
            world.write("changed/SKILL.md", "after the damage");
            world.ok("record");
        }
        world.ok("config set max_log_bytes 1");
        world.run("gc -y").exits(1).warns("verify --repair");
        world.run("verify").exits(1);
        world.ok("verify --repair").warns("verify --accept");
        world.ok("gc -y").warns("verify --accept");
        assert!(stored.keys().all(|blob| blobs(&world).contains_key(blob)), "{way:?}");

        accept_every_loss(&world);
        assert_eq!(world.ok("gc -y").err, "");
        assert!(!world.blob("unnamed").exists(), "{way:?}");
        fs::remove_dir_all(world.store.join("cache")).unwrap();
        let levels = ["blocked", "changed", "kept"].map(|skill| level(&world, skill));
        assert_eq!(levels, ["blocked", "quarantined", "trusted"], "{way:?}");
        world.ok("restore --all -y");
        world.ok("restore changed --at good -y");
        assert_eq!(world.files(), World::with(&["gone", "changed", "kept"]).files(), "{way:?}");
        world.assert_settled();
    }
}

#[test]
fn with_the_cache_lost_too_the_blobs_stay_and_nothing_becomes_trusted() {
    for way in [DAMAGES[0], DAMAGES[5], DAMAGES[6], (TRIM, "printf x > log/checkpoint.json")] {
        let world = eventful();
        damage(&world, way);
        fs::remove_dir_all(world.store.join("cache")).unwrap();
        let stored = blobs(&world);
        world.ok("record").warns("has lost entries");
        world.run("status").warns("has lost entries");
        world.ok("verify --repair");
        world.ok("gc -y");
        assert!(stored.keys().all(|blob| blobs(&world).contains_key(blob)), "{way:?}");
        assert_eq!(level(&world, "changed"), "quarantined");
        world.assert_settled();
    }
}

#[test]
fn a_point_before_the_repair_of_a_lost_start_is_refused_rather_than_restored_in_part() {
    let world = eventful();
    damage(&world, DAMAGES[0]);
    let line = format!("restore --all --at {} -y", column(&world.json("log"), "id")[1]);
    world.refuses(&line, 1, "not known");
    world.ok("verify --repair");
    world.refuses(&line, 1, "not known");
    world.changes_nothing(&format!("restore --all --at {} -y", column(&world.json("log"), "id")[0])).exits(0);
}

#[test]
fn a_last_entry_that_is_cut_short_is_no_fault_but_its_blobs_are_kept() {
    let world = eventful();
    world.ok("snapshot create last");
    world.shell("truncate -s -10 store/log/00000001.jsonl").exits(0);
    world.ok("verify");
    let stored = blobs(&world);
    world.run("gc -y").exits(1).warns("verify --repair");
    world.ok("verify --repair");
    assert_eq!(
        (blobs(&world), column(&world.json("snapshot list"), "name")),
        (stored, vec!["good".into(), "last".into()])
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs unshare")]
fn gc_frees_a_full_disk_on_which_a_trim_is_due() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("this test DID NOT RUN: only the superuser can mount");
    }
    let world = World::empty();
    world.add_skill("foo");
    // The small disk lives in a namespace of its own, and ends with it.
    let commands = "mkdir store; mount -t tmpfs -o size=2m none store; skledger init skills
        for version in 1 2 3 4 5 6; do head -c 100000 /dev/urandom > skills/foo/data; skledger record; done
        skledger config set max_log_bytes 1; skledger config set gc_grace 0
        rm -f store/cache/scan-*; cat /dev/zero > store/filler || true
        skledger gc -y; skledger verify; rm -r skills/foo; skledger restore foo -y";
    world.shell(&format!("unshare --mount sh -ec '{commands}'")).exits(0).warns("No space left").prints("Freed");
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
}

#[test]
fn a_repair_keeps_the_files_of_a_carried_deletion_in_a_ref_which_the_first_release_honours() {
    let world = eventful();
    damage(&world, DAMAGES[5]);
    world.ok("verify --repair");
    let repair = world.json("log").as_array().unwrap()[0].clone();
    let (_, kept) = repair["refs"].as_object().unwrap().iter().find(|(name, _)| name.starts_with("carried/")).unwrap();
    let list = kept["trees"][0].as_str().unwrap();
    let files = fs::read_to_string(world.store.join("blobs").join(&list[..2]).join(list)).unwrap();
    assert!(files.contains("gone/SKILL.md"));
}

#[test]
fn a_restore_finds_a_skill_whose_move_was_lost_from_the_log() {
    // The log has the baseline, 12 edits, the snapshot in line 15, the move, and two more edits.
    let losses = ["sed -i 14,16d $log", "sed -i '14,$d' $log", "sed -i '3,$d' $log", "rm -r log"];
    for loss in losses {
        for repair in ["", "skledger verify --repair"] {
            let world = World::with(&["old", "busy"]);
            let edits =
                |numbers: &str| format!("for n in {numbers}; do echo $n > skills/busy/n; skledger record; done");
            world.shell(&format!("{}; skledger snapshot create start", edits("$(seq 12)"))).exits(0);
            world.shell(&format!("mv skills/old skills/new; skledger record; {}", edits("13 14"))).exits(0);
            damage(&world, ("", &format!("{loss}\n{repair}")));
            world.ok("restore new --at start -y");
            assert!(world.read("old/SKILL.md") == manifest("old") && !world.has("new"), "{loss}; {repair}");
        }
    }
}

#[test]
fn an_undo_across_a_gap_writes_nothing_into_a_skill_that_may_be_another() {
    for repair in ["", "skledger verify --repair"] {
        let world = World::with(&["foo", "busy"]);
        world.write("foo/x.md", "Of the first foo.");
        world.record();
        world.remove("foo/x.md");
        let removal = world.record();
        world.rename("foo", "bar");
        world.record();
        world.write("foo/SKILL.md", "Another skill.");
        world.record();
        world.write("busy/SKILL.md", "edited");
        world.record();
        damage(&world, ("", &format!("sed -i 5,6d $log\n{repair}")));
        world.run(&format!("undo {removal} -y")).exits(3);
        assert!(!world.has("foo/x.md"));
    }
}

#[test]
fn a_snapshot_from_the_lost_end_of_the_log_counts_as_older_than_every_new_entry() {
    for repair in ["", "skledger verify --repair"] {
        let world = World::with(&["old", "busy"]);
        world.shell("for n in $(seq 12); do echo $n > skills/busy/n; skledger record; done").exits(0);
        world.ok("snapshot create start");
        damage(&world, ("", &format!("sed -i '4,$d' $log\n{repair}")));
        world.rename("old", "new");
        world.record();
        world.write("new/SKILL.md", "Nothing of the first text.");
        world.record();
        world.ok("trust block new -y");
        world.ok("snapshot restore start -y");
        assert_eq!(level(&world, "old"), "blocked", "{repair}");
    }
}

#[test]
fn a_restore_across_a_gap_takes_no_copy_for_the_skill_that_was_deleted() {
    for going in ["rm -r skills/a; skledger record", "rm -r skills/a", "skledger trust block a -y"] {
        let world = World::with(&["a", "busy"]);
        world.shell("for n in $(seq 6); do echo $n > skills/busy/n; skledger record; done").exits(0);
        world.ok("snapshot create start");
        damage(&world, ("", "sed -i 5,6d $log"));
        world.shell(&format!("cp -r skills/a skills/copy; skledger record; {going}")).exits(0);
        world.ok("restore a --at start -y").warns("the log has lost entries");
        assert!(world.has("a/SKILL.md") && world.has("copy/SKILL.md"), "{going}");
    }
}
