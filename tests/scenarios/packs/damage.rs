//! A damaged pack costs as few versions as it can, and `verify` names them.

use std::collections::BTreeSet;

use super::*;

fn flip_byte(world: &World, offset: u64) {
    let pack = &files_in_packs(world, "pack")[0];
    let mut bytes = fs::read(pack).unwrap();
    bytes[offset as usize] ^= 0x10;
    fs::write(pack, bytes).unwrap();
}

fn offset_of(world: &World, number: usize) -> u64 {
    member(world, &version(number)).unwrap()["offset"].as_u64().unwrap()
}

/// The numbers of the versions that `verify` names. It has to name the pack too.
#[track_caller]
fn lost_versions(world: &World) -> Vec<usize> {
    let report = world.run("verify --json").exits(1).json();
    let faults = report["faults"].as_array().unwrap();
    assert_eq!(faults[0]["kind"], "damaged_pack");
    assert!(faults[1..].iter().all(|fault| fault["problem"].as_str().unwrap().contains("foo/notes.md")), "{report:#}");
    let blobs: BTreeSet<_> = faults.iter().filter_map(|fault| fault["blob"].as_str()).collect();
    (0..12).filter(|number| blobs.contains(&*Digest::of(version(*number)).to_string())).collect()
}

#[test]
fn a_damaged_frame_costs_its_version_and_those_that_build_on_it() {
    for (damaged, lost) in [(5, vec![5]), (4, vec![4, 5, 6, 7])] {
        let (world, ids) = packed_world();
        flip_byte(&world, offset_of(&world, damaged) + 12);
        assert_eq!(lost_versions(&world), lost);
        assert!(cat_at(&world, &ids[3]) == version(3) && cat_at(&world, &ids[9]) == version(9));
        world.refuses(&format!("restore foo --at {} -y", ids[5]), 1, "should hold foo/notes.md");
        world
            .run("verify")
            .prints(&format!("builds on the blob(s) {} comes back", Digest::of(version(damaged)).short()));
        assert_eq!(world.run(&format!("cat foo notes.md --at {}", ids[5])).exits(1).out, "");

        // Neither a repair nor a later packing makes it worse, and one version that comes back mends all.
        world.run("verify --repair").exits(1);
        record_versions(&world, 12..14);
        world.ok("gc");
        assert_eq!(lost_versions(&world), lost);
        world.write("bar/found", version(damaged));
        world.ok("verify --repair").prints("damaged place(s) mended");
        assert_all_readable(&world, &ids);
    }
}

#[test]
fn a_damaged_label_costs_nothing() {
    let (world, ids) = packed_world();
    flip_byte(&world, offset_of(&world, 0) - 30);
    assert_eq!(lost_versions(&world), [0; 0]);
    assert!(cat_at(&world, &ids[0]) == version(0) && cat_at(&world, &ids[7]) == version(7));
    world.ok("verify --repair");
    assert_all_readable(&world, &ids);
}

#[test]
fn an_index_that_is_lost_or_spoilt_costs_nothing_and_is_rebuilt() {
    for (spoil, mend) in [("rm", "verify --repair"), ("truncate -s 500", "gc"), ("sed -i s/1/2/g", "verify --repair")] {
        let (world, ids) = packed_world();
        let index = files_in_packs(&world, "jsonl").remove(0);
        let lines = fs::read(&index).unwrap();
        world.shell(&format!("{spoil} {}", index.display())).exits(0);
        assert_all_readable(&world, &ids);
        world.ok("verify").prints("is missing or wrong");
        world.ok(mend);
        assert_eq!(fs::read(&index).unwrap(), lines);
    }
}

#[test]
fn a_pack_that_is_cut_short_costs_only_its_end_and_the_loss_can_be_accepted() {
    let (world, ids) = packed_world();
    let pack = fs::File::options().write(true).open(&files_in_packs(&world, "pack")[0]).unwrap();
    pack.set_len(offset_of(&world, 9) + 5).unwrap();
    assert_eq!(lost_versions(&world), [9, 10]);
    world.run("gc --unpack").exits(1).prints("Unpacked 9 blobs").warns("a pack is damaged");
    for number in [9, 10] {
        world.ok(&format!("redact {} -y", Digest::of(version(number))));
    }
    assert_all_readable(&world, &ids[..9]);
}

#[test]
fn a_whole_frame_needs_neither_label_nor_index() {
    let (world, ids) = packed_world();
    flip_byte(&world, offset_of(&world, 0) - 30);
    fs::remove_file(&files_in_packs(&world, "jsonl")[0]).unwrap();
    assert_eq!(lost_versions(&world), [0; 0]);
    assert_eq!(world.json("gc")["dry_run"], false);
    assert_all_readable(&world, &ids);
}

#[test]
fn a_damaged_frame_without_its_label_is_not_taken_for_another_blob() {
    let world = World::with(&["foo"]);
    let mut rng = fastrand::Rng::with_seed(4);
    let secret: Vec<u8> = (0..3000).map(|_| rng.u8(..)).collect();
    for content in [&secret[..], b"gone"] {
        world.write("foo/data", content);
        world.record();
    }
    world.ok("gc");
    flip_byte(&world, 40);
    flip_byte(&world, 500);
    fs::remove_file(&files_in_packs(&world, "jsonl")[0]).unwrap();
    let search = world.feed("redact --containing - -y", &secret[1000..1040]);
    search.exits(1).warns("cannot be searched").warns("not all of history could be searched");
    world.ok(&format!("redact {} -y", Digest::of(&secret)));
    assert!(files_in_packs(&world, "pack").is_empty() && !world.store.join("set-aside").exists());
}

#[test]
fn bytes_that_nothing_explains_are_set_aside_until_a_redaction() {
    for mend in ["verify --repair", "gc", "gc --unpack"] {
        let (world, _) = packed_world();
        flip_byte(&world, offset_of(&world, 5) - 30);
        fs::remove_file(&files_in_packs(&world, "jsonl")[0]).unwrap();
        assert_eq!(lost_versions(&world), [5]);
        world.run(mend);
        assert_eq!(snapshot(&world.store.join("set-aside")).len(), 1, "{mend}");
        world.ok(&format!("redact {} -y", Digest::of(version(5)))).warns("set-aside/pack-*");
        assert!(snapshot(&world.store.join("set-aside")).is_empty());
        world.ok("verify");
    }
}

#[test]
fn a_pack_that_is_cut_between_members_is_named_as_the_cause() {
    let (world, _) = packed_world();
    let pack = fs::File::options().write(true).open(&files_in_packs(&world, "pack")[0]).unwrap();
    pack.set_len(offset_of(&world, 10) - 80).unwrap();
    assert_eq!(lost_versions(&world), [10]);
    pack.set_len(0).unwrap();
    assert_eq!(lost_versions(&world).len(), 11);
    fs::remove_file(&files_in_packs(&world, "pack")[0]).unwrap();
    world.run("verify").exits(1).prints(".pack is gone");
}

#[test]
fn a_pack_that_is_cut_to_nothing_is_not_called_mended_and_does_not_block_an_unpacking() {
    for tidy in ["gc", "verify --repair"] {
        let (world, _) = packed_world();
        fs::write(&files_in_packs(&world, "pack")[0], "").unwrap();
        assert!(!world.run(tidy).out.contains("mended"));
        if tidy == "gc" {
            assert_eq!(lost_versions(&world).len(), 11);
        }
        for number in 0..11 {
            world.ok(&format!("redact {} -y", Digest::of(version(number))));
        }
        world.ok("verify");
        world.ok("gc --unpack");
        assert!(files_in_packs(&world, "pack").is_empty());
    }
}

#[test]
fn a_redaction_warns_if_it_takes_what_a_repair_would_need() {
    let (world, _) = packed_world();
    let plan_for = |number| world.ok(&format!("redact {} --dry-run", Digest::of(version(number))));
    assert_eq!(plan_for(4).err, "");
    flip_byte(&world, offset_of(&world, 0) + 100);
    plan_for(4).warns("try `skledger verify --repair` first");
    assert_eq!(plan_for(5).err, "");
}

#[test]
fn neither_an_offload_nor_a_trim_takes_the_damaged_base_of_versions_that_stay() {
    for free_room in ["gc --offload -y", "gc -y"] {
        let remote = Remote::folder();
        let world = remote.host("a");
        let mut ids = record_versions(&world, 0..2);
        world.ok("sync");
        ids.extend(record_versions(&world, 2..12));
        world.shell("skledger gc; skledger config set gc_grace 0; skledger config set max_log_bytes 1").exits(0);
        flip_byte(&world, offset_of(&world, 0) + 100);
        world.ok(free_room);
        assert!(member(&world, &version(0)).is_some());
        world.ok("config unset max_log_bytes");
        world.ok("verify --repair");
        assert!((2..12).all(|number| cat_at(&world, &ids[number]) == version(number)), "{free_room}");
    }
}

#[test]
fn a_search_for_a_secret_is_not_content_with_a_corrupt_copy() {
    let (world, _) = packed_world();
    fs::create_dir_all(world.blob(version(4)).parent().unwrap()).unwrap();
    fs::write(world.blob(version(4)), "spoilt").unwrap();
    world.feed("redact --containing - -y", "This is version 4.").exits(1).warns("not all of history could be searched");
    world.ok("verify --repair");
    world.feed("redact --containing - -y", "This is version 4.").exits(0);
}

#[test]
fn a_search_that_meets_versions_beyond_repair_names_their_file_and_the_way_out() {
    let (world, _) = packed_world();
    flip_byte(&world, offset_of(&world, 0) + 100);
    world.ok(&format!("redact {} -y", Digest::of(version(0))));
    let search = world.feed("redact --containing - -y", "This is version 4.");
    search.exits(1).warns("10 damaged version(s) cannot be searched, of foo/notes.md").warns("redact --path");
    world.ok("redact --path foo/notes.md -y");
    assert!(files_in_packs(&world, "pack").is_empty());
    world.ok("verify");
}

#[test]
fn a_search_does_not_suggest_erasing_what_is_only_out_of_reach() {
    let remote = Remote::folder();
    let world = remote.host("a");
    record_versions(&world, 0..3);
    world.shell("skledger sync; skledger gc --offload -y").exits(0);
    fs::remove_dir_all(remote.folder.path()).unwrap();
    let search = world.feed("redact --containing - -y", "This is version 1.").exits(1);
    assert!(!search.warns("not all of history could be searched").err.contains("--path"));
}

#[test]
fn a_pack_that_cannot_be_read_holds_up_only_a_redaction() {
    let (world, _) = packed_world();
    world.ok(&format!("redact {} -y", Digest::of(version(1))));
    let pack = files_in_packs(&world, "pack").remove(0);
    fs::remove_file(&pack).unwrap();
    std::os::unix::fs::symlink(&pack, &pack).unwrap();
    assert_eq!(lost_versions(&world).len(), 10);
    world.run("verify --repair").exits(1).prints("foo/notes.md");
    world.ok("gc -y");
    world.run("gc --unpack").exits(1).prints("stays of format 2");
    world
        .run(&format!("redact {} -y", Digest::of(version(2))))
        .exits(1)
        .warns("is recorded, but the content may still be");
}

#[test]
fn a_repair_takes_what_a_damaged_pack_hides_from_the_bucket() {
    let remote = Remote::folder();
    let world = remote.host("a");
    let ids = record_versions(&world, 0..12);
    world.shell("skledger sync; skledger gc").exits(0);
    flip_byte(&world, offset_of(&world, 0) + 100);
    assert_eq!(lost_versions(&world).len(), 11);
    world.ok("verify --repair").prints("from the bucket");
    world.ok("gc");
    fs::remove_dir_all(remote.folder.path().join("blobs")).unwrap();
    assert_all_readable(&world, &ids);
}

#[test]
fn a_corrupt_plain_blob_is_not_packed_and_is_mended_from_a_pack_that_has_it() {
    let (world, ids) = packed_world();
    world.ok(&format!("restore foo --at {} -y", ids[4]));
    fs::write(world.blob(version(11)), "spoilt").unwrap();
    assert_eq!(world.json("gc")["packed_blobs"], 0);
    assert!(world.blob(version(11)).exists());

    world.write("foo/notes.md", version(11));
    world.record();
    fs::write(world.blob(version(4)), "spoilt").unwrap();
    world.ok("verify --repair").prints("from a pack");
    assert_all_readable(&world, &ids);
}
