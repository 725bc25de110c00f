//! Old versions are packed, and everything that reads or erases a blob works as before.

mod automatic;
mod damage;
mod sizes;

use std::fs;
use std::path::PathBuf;

use ledger_core::Digest;
use serde_json::Value;

use crate::fleet::Remote;
use crate::manual::shell_blocks;
use crate::world::{World, snapshot};

/// About `size` bytes of lines that compress as prose does. One line depends on `version`.
fn text(size: usize, version: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..500).map(|_| (0..6).map(|_| rng.lowercase()).collect()).collect();
    let mut line = || (0..9).map(|_| words[rng.usize(..words.len())].as_str()).collect::<Vec<_>>().join(" ") + "\n";
    let mut lines: Vec<String> = (0..size / 63).map(|_| line()).collect();
    let changed = version * 7 % lines.len();
    lines[changed] = format!("This is version {version}.\n");
    lines.concat()
}

fn version(number: usize) -> String {
    text(4000, number)
}

/// Records the versions of `foo/notes.md` with these numbers, and returns the id of each one's entry.
fn record_versions(world: &World, numbers: std::ops::Range<usize>) -> Vec<String> {
    let record = |number| {
        world.write("foo/notes.md", version(number));
        world.record()
    };
    numbers.map(record).collect()
}

/// `foo/notes.md` has had the versions 0 to 11, of which all but the last are packed.
fn packed_world() -> (World, Vec<String>) {
    let world = World::with(&["foo", "bar"]);
    let ids = record_versions(&world, 0..12);
    assert_eq!(world.json("gc")["packed_blobs"], 11);
    (world, ids)
}

fn files_in_packs(world: &World, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(world.store.join("packs")).into_iter().flatten().map(|file| file.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|own| own == extension)).collect()
}

/// The lines of all indexes.
fn members(world: &World) -> Vec<Value> {
    let text: String = files_in_packs(world, "jsonl").iter().map(|index| fs::read_to_string(index).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn member(world: &World, content: &str) -> Option<Value> {
    members(world).into_iter().find(|member| member["sha256"] == Digest::of(content).to_string())
}

fn cat_at(world: &World, id: &str) -> String {
    world.ok(&format!("cat foo notes.md --at {id}")).out
}

#[track_caller]
fn assert_all_readable(world: &World, ids: &[String]) {
    for (number, id) in ids.iter().enumerate() {
        assert!(cat_at(world, id) == version(number), "version {number}");
    }
    world.ok("verify");
}

/// What the manual's recipe gives for a packed `content`.
pub(crate) fn by_the_recipe(world: &World, digest: &str) -> Vec<u8> {
    let recipe = shell_blocks("docs/format.md").into_iter().find(|block| block.contains("--patch-from")).unwrap();
    let recipe = recipe.replace("DIGEST", digest).replace("/tmp/version", "$HOME/version");
    world.shell(&format!("cd {}; {recipe}", world.store.display())).exits(0).prints("OK");
    fs::read(world.home.join("version")).unwrap()
}

#[test]
fn gc_packs_old_versions_and_leaves_present_files_and_deleted_skills_plain() {
    let world = World::with(&["foo", "bar"]);
    let ids = record_versions(&world, 0..12);
    world.write("bar/last", "the last version of a deleted skill");
    world.record();
    world.remove("bar");
    world.record();
    assert_eq!(world.changes_nothing("gc --dry-run --json").json()["packed_blobs"], 11);
    world.ok("gc").prints("Packed 11 old versions");

    assert!((0..11).all(|number| !world.blob(version(number)).exists()));
    assert!(world.blob(version(11)).exists() && world.blob("the last version of a deleted skill").exists());
    assert!(fs::metadata(&files_in_packs(&world, "pack")[0]).unwrap().len() < 4000);
    assert_all_readable(&world, &ids);
    world.ok("log -p").prints("+This is version 3.");
    world.changes_nothing("gc").prints("Nothing to free");
}

#[test]
fn later_versions_join_the_group_of_the_earlier_ones() {
    let (world, mut ids) = packed_world();
    for start in [12, 15, 18] {
        ids.extend(record_versions(&world, start..start + 3));
        assert_eq!(world.json("gc")["packed_blobs"], 3);
    }
    assert_eq!(files_in_packs(&world, "pack").len(), 1);
    assert_eq!(members(&world).iter().filter(|member| member["base"].is_null()).count(), 1);
    assert_all_readable(&world, &ids);
}

#[test]
fn a_file_that_is_rewritten_starts_a_new_group() {
    let world = World::with(&["foo"]);
    let mut rng = fastrand::Rng::with_seed(3);
    world.write("foo/notes.md", (0..8000).map(|_| rng.alphanumeric()).collect::<String>());
    world.record();
    record_versions(&world, 0..10);
    world.ok("gc");
    let deltas = members(&world).into_iter().filter(|member| !member["base"].is_null());
    assert_eq!(deltas.filter(|delta| delta["length"].as_u64().unwrap() < 200).count(), 8);
}

#[test]
fn jq_and_zstd_recover_every_packed_version() {
    let (world, _) = packed_world();
    // Large versions are encoded in other ways: as deltas with a wide window, and whole.
    let large = [text(2 << 20, 0), text(2 << 20, 1), "large\n".repeat(3 << 20)];
    for content in large.iter().map(String::as_str).chain(["small"]) {
        world.write("foo/large", content);
        world.record();
    }
    world.ok("gc");
    assert!(member(&world, &large[1]).unwrap()["length"].as_u64().unwrap() < 2000);
    for content in (0..11).map(version).chain(large) {
        assert!(by_the_recipe(&world, &Digest::of(&content).to_string()) == content.as_bytes());
    }
    world.ok("verify");
}

#[test]
fn a_packed_version_that_becomes_present_or_a_deleted_skills_last_is_plain_again() {
    let (world, ids) = packed_world();
    world.ok(&format!("restore foo --at {} -y", ids[4]));
    assert!(world.read("foo/notes.md") == version(4) && world.blob(version(4)).exists());

    // A file that leaves shortly before its skill comes back with the skill.
    world.remove("foo/notes.md");
    world.record();
    world.ok("gc");
    assert!(!world.blob(version(4)).exists());
    world.remove("foo");
    world.record();
    assert!(world.blob(version(4)).exists());
    world.ok("gc");
    assert!(world.blob(version(4)).exists());
    assert_eq!(members(&world).len(), 12);
}

#[test]
fn a_redaction_erases_a_packed_version_and_keeps_those_that_built_on_it() {
    let world = World::with(&["foo"]);
    // It does not compress, so a pack that has it has these very bytes.
    let mut rng = fastrand::Rng::with_seed(2);
    let secret: Vec<u8> = (0..3000).map(|_| rng.u8(..)).collect();
    let shared: Vec<u8> = (0..3000).map(|_| rng.u8(..)).collect();
    let contents =
        [[&shared[..], &secret].concat(), [&shared[..], b"1"].concat(), [&shared[..], b"2"].concat(), vec![3]];
    for content in &contents {
        world.write("foo/data", content);
        world.record();
    }
    world.ok("gc");
    let holds_the_secret =
        |file: &PathBuf| fs::read(file).unwrap().windows(40).any(|bytes| *bytes == secret[1000..1040]);
    assert!(files_in_packs(&world, "pack").iter().any(holds_the_secret));

    world.feed("redact --containing - -y", &secret[1000..1040]).exits(0);
    assert!(!files_in_packs(&world, "pack").iter().any(holds_the_secret));
    assert!(snapshot(&world.store.join("tmp")).is_empty());
    assert_eq!(members(&world).len(), 2);
    for content in &contents[1..3] {
        assert!(by_the_recipe(&world, &Digest::of(content).to_string()) == *content);
    }
    world.ok("verify");
}

#[test]
fn gc_reclaims_packed_versions_after_their_grace_and_says_what_it_freed() {
    let (world, ids) = packed_world();
    let keep = world.log_bytes().len() / 3;
    world.ok(&format!("config set max_log_bytes {keep}"));
    assert_eq!(world.json("gc -y")["blobs"], 0);

    world.ok("config set gc_grace 0");
    let size = || fs::metadata(&files_in_packs(&world, "pack")[0]).unwrap().len();
    let before = size();
    let report = world.json("gc -y");
    assert!(report["blobs"].as_u64() > Some(5));
    assert_eq!(report["bytes_freed"], before - size());
    assert!(member(&world, &version(0)).is_none());
    assert!(cat_at(&world, &ids[10]) == version(10));
    world.ok("verify");
}

#[test]
fn packed_versions_are_synced_offloaded_and_fetched_back() {
    let remote = Remote::folder();
    let world = remote.host("a");
    let ids = record_versions(&world, 0..6);
    world.shell("skledger gc; skledger sync; skledger verify --remote").exits(0);
    assert_eq!(
        fs::read_to_string(remote.folder.path().join("blobs").join(Digest::of(version(2)).to_string())).unwrap(),
        version(2)
    );
    world.ok("gc --offload -y");
    assert!(files_in_packs(&world, "pack").is_empty() && files_in_packs(&world, "jsonl").is_empty());
    assert_all_readable(&world, &ids);
    assert_all_readable(&remote.recover("a").0, &ids);
}

#[test]
fn with_the_setting_off_nothing_is_packed_and_packs_are_still_read() {
    let (world, mut ids) = packed_world();
    world.ok("config set pack false");
    ids.extend(record_versions(&world, 12..14));
    assert_eq!(world.json("gc")["packed_blobs"], 0);
    assert!(world.blob(version(12)).exists());
    assert_all_readable(&world, &ids);
}

#[test]
fn unpacking_makes_every_blob_plain_and_says_what_still_needs_format_2() {
    let (world, ids) = packed_world();
    assert_eq!(world.changes_nothing("gc --unpack --dry-run --json").json()["blobs"], 11);
    world
        .ok("gc --unpack")
        .prints("Unpacked 11 blobs")
        .prints("stays of format 2, since it has paths that are relative");
    assert!((0..12).all(|number| fs::read_to_string(world.blob(version(number))).unwrap() == version(number)));
    assert!(!world.store.join("packs").exists());
    assert_eq!(world.json("gc")["packed_blobs"], 0);
    assert_all_readable(&world, &ids);
}

#[test]
fn a_large_file_that_changes_while_cat_is_being_read_comes_out_as_it_was() {
    let world = World::with(&["foo"]);
    let content = "A line.\n".repeat(1 << 20);
    world.write("foo/large", &content);
    world.record();
    let edit = "printf X | dd of=skills/foo/large bs=1 seek=8000000 conv=notrunc status=none";
    world.shell(&format!("skledger cat foo large | {{ dd bs=1 count=1 status=none; {edit}; cat; }} > out")).exits(0);
    assert!(world.read("../out") == content);
}

#[test]
fn cat_does_not_ask_the_bucket_for_a_large_file_that_is_not_recorded_yet() {
    let remote = Remote::folder();
    let content = "A line.\n".repeat(1 << 20);
    let other = remote.host("other");
    other.write("foo/large", &content);
    other.shell("skledger record; skledger sync").exits(0);
    let world = remote.host("a");
    world.write("foo/large", &content);
    assert!(world.ok("cat foo large").out == content);
    assert!(!world.blob(&content).exists());
}

#[test]
fn a_config_that_is_made_anew_beside_packs_is_of_format_2() {
    let (world, ids) = packed_world();
    fs::remove_file(world.store.join("config.toml")).unwrap();
    world.ok("init skills");
    assert!(fs::read_to_string(world.store.join("config.toml")).unwrap().contains("format = 2"));
    assert_all_readable(&world, &ids);
}
