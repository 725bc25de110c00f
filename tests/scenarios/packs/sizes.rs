//! `status` gives the store's size, and names the files that make it large.

use serde_json::json;

use super::*;

#[test]
fn the_size_is_that_of_the_log_the_plain_blobs_and_the_packs() {
    let (world, _) = packed_world();
    world.ok("status").prints("The store takes");
    let size = world.json("status")["size"].clone();
    let measure = |folder: &str| -> u64 {
        let script = format!("find store/{folder} -type f -exec cat {{}} + | wc -c");
        world.shell(&script).out.trim().parse().unwrap()
    };
    assert_eq!([&size["log"], &size["plain"], &size["packed"]], [measure("log"), measure("blobs"), measure("packs")]);
    assert_eq!(size["total"], measure("log") + measure("blobs") + measure("packs"));
}

#[test]
fn a_file_whose_versions_are_large_here_or_in_the_bucket_is_named_with_its_pattern() {
    let remote = Remote::folder();
    let world = remote.host("a");
    world.shell("skledger config set pack false; skledger config set ignore '*.log'").exits(0);
    let large_files = || world.json("status")["large_files"].clone();
    for number in 0..3u8 {
        assert_eq!(large_files(), json!([]));
        world.write("foo/my [1].db", vec![number; 34 << 20]);
        world.record();
    }
    let sizes = || ["bytes_here", "bytes_in_bucket"].map(|key| large_files()[0][key].as_u64().map(|bytes| bytes >> 20));
    assert_eq!(sizes(), [Some(102), Some(0)]);
    world.shell("skledger config set pack true; skledger gc").exits(0);
    assert_eq!(large_files(), json!([]));
    world.ok("sync");
    assert_eq!(sizes(), [Some(34), Some(102)]);
    world.ok("gc --offload -y");
    assert_eq!(sizes(), [Some(0), Some(102)]);

    let status = world.ok("status").prints("102.00 MiB in the bucket, in 3 versions").out;
    let command = status.split("To stop recording it: ").nth(1).unwrap().lines().next().unwrap();
    world.shell(command).exits(0);
    assert_eq!(world.json("config get ignore")[0], "*.log");
    world.write("foo/my [1].db", "changed");
    assert_eq!(world.json("record")["entries"], json!([]));
    assert!(!world.ok("status").out.contains("To stop recording it"));
    world.shell("skledger redact --path 'foo/my [1].db' -y").exits(0);
    assert_eq!(large_files(), json!([]));
}

#[test]
fn an_offload_says_what_it_has_really_freed() {
    let remote = Remote::folder();
    let world = remote.host("a");
    record_versions(&world, 0..2);
    world.ok("sync");
    record_versions(&world, 2..6);
    world.ok("gc");
    let room = || {
        let pack = fs::metadata(&files_in_packs(&world, "pack")[0]).unwrap().len();
        pack + world.json("status")["size"]["plain"].as_u64().unwrap()
    };
    let before = room();
    assert_eq!(world.json("gc --offload -y")["bytes_freed"], before - room());
}
