//! Naming a state, going back to it, and moving it as a file.

use std::fs;

use serde_json::json;

use crate::world::{World, chmod, column, fixtures, manifest, put, snapshot};

#[test]
fn a_snapshot_copies_nothing_outlives_history_and_restores_as_one_undoable_batch() {
    let world = World::with(&["foo", "bar"]);
    world.write("foo/SKILL.md", "unrecorded");
    let (good, blobs) = (world.files(), || {
        snapshot(&world.store.join("blobs")).values().filter(|kind| kind.starts_with("file")).count()
    });
    let before = blobs();
    world.ok("snapshot create good");
    assert_eq!(blobs(), before + 2, "the new content, and the list of files");
    world.refuses("snapshot create good", 1, "exists already");
    world.refuses("snapshot create ../x", 1, "not a name");
    world.ok("status --against good --exit-code");

    world.remove("bar");
    world.write("foo/SKILL.md", "bad");
    world.add_skill("new");
    world
        .shell("skledger record; skledger config set max_log_bytes 1; skledger config set gc_grace 0; skledger gc -y")
        .exits(0);
    world.ok("config set max_log_bytes 0");
    world.run("status --against good --exit-code").exits(1).prints("3 changes");
    ["diff good", "snapshot diff good"].iter().for_each(|line| _ = world.ok(line).prints("-unrecorded"));
    let bad = world.files();
    world.refuses("snapshot restore good", 1, "add -y");
    let batches = column(&world.json("snapshot restore good -y")["entries"], "batch");
    assert_eq!((world.files(), &batches), (good, &vec![batches[0].clone(); 3]));
    world.undo(&format!("--batch {}", batches[0]));
    assert_eq!(world.files(), bad);
    world.ok("restore foo --at good -y");
    assert_eq!(world.read("foo/SKILL.md"), "unrecorded");

    world.refuses("snapshot delete good", 1, "add -y");
    world.ok("snapshot delete good -y");
    assert_eq!(world.json("snapshot list"), json!([]));
    world.assert_settled();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs names that are not UTF-8")]
fn an_export_is_deterministic_and_comes_back_exactly_with_metadata_and_attachments() {
    let (world, other) = (World::with(&["foo"]), World::with(&["own"]));
    world.link("elsewhere", "/no/such/place");
    world.write("foo/index", "a file with an attachment's name");
    world.shell(r"mkdir skills/foo/empty; echo x > skills/foo/$(printf 'caf\351')").exits(0);
    chmod(&world.root.join("foo/index"), 0o600);
    let metadata = json!({"pins": {"a": 1798191437.9693983, "b": {"__file": "x"}}, "history": ["export API_KEY=hunter2"], "sessions": [{"session_id": "s", "odd": 1, "env": {"API_KEY": "hunter2"}}]});
    put(&world.home.join("meta.json"), format!("\u{feff}{metadata}"));
    put(&world.home.join("cached"), "cached bytes");
    world.ok("snapshot create plain");
    world.ok("snapshot create v1 --meta meta.json --attach foo/index=cached");
    world.ok("diff plain v1").prints("# metadata pins differs").prints("# attachment foo/index differs");
    world.ok("snapshot export v1 a.tar.gz").warns("API_KEY");
    world.run("snapshot export plain a.tar.gz").exits(1).warns("a.tar.gz exists");
    world.run("bundle pack skills/foo -o cached").exits(1).warns("cached exists");
    world.run("snapshot export v1 store/config.toml -y").exits(1).warns("inside the store");
    world.wait("5h");
    world.shell("skledger snapshot export v1 b.tar.gz; cmp a.tar.gz b.tar.gz; mkdir x; tar -xzf a.tar.gz -C x; cd x; sha256sum -c SHA256SUMS").exits(0);
    world
        .shell("skledger snapshot export v1 c.tar.gz --redact-env; zcat c.tar.gz | grep -a hunter2")
        .exits(1)
        .prints("Wrote");

    let own = other.files();
    other.ok(&format!("snapshot import {}/a.tar.gz", world.home.display()));
    assert_eq!((other.files(), &other.json("snapshot show v1")["metadata"]), (own, &metadata));
    other.ok("snapshot restore v1 --into out");
    assert_eq!(snapshot(&other.home.join("out/skills")), world.files());
    other.refuses("snapshot restore v1 --into out", 1, "not empty");
    other.ok("snapshot show v1 --attachment foo/index -o got");
    assert_eq!(fs::read(other.home.join("got")).unwrap(), b"cached bytes");
    other.ok("snapshot restore v1 -y");
    assert_eq!(other.files(), world.files());

    world.ok("snapshot export v1 m.tar --format mirage").warns("elsewhere is not exact");
    world.ok("snapshot import m.tar");
    let state = world.json("snapshot show m")["metadata"].take();
    assert_eq!(state["sessions"], json!([{"session_id": "s", "env": {"API_KEY": "hunter2"}}]));
    assert_eq!(state["cache"]["entries"][0]["size"], 12);
}

#[test]
fn a_tampered_or_newer_or_oversized_export_is_refused_and_leaves_nothing() {
    let world = World::with(&["foo"]);
    world.shell("skledger snapshot create s; skledger snapshot export s s.tgz").exits(0);
    let store = snapshot(&world.store.join("blobs"));
    let resum = "sha256sum manifest.json > SHA256SUMS";
    for (damage, cause) in [
        ("echo x >> blobs/$(ls blobs | head -1)".into(), "another checksum"),
        ("sed -i s/644/777/ manifest.json".into(), "checksum"),
        (format!("sed -i s,foo/SKILL,../SKILL, manifest.json; {resum}"), "`..`"),
        (format!("sed -i s,foo/references/,foo/SKILL.md/, manifest.json; {resum}"), "not a folder"),
        (format!(r#"sed -i 's,"skills",".."',  manifest.json; {resum}"#), "not a name"),
        (r#"sed -i 's/"version": 1/"version": 2/' manifest.json"#.into(), "format version 2"),
    ] {
        world.shell(&format!("rm -rf x; mkdir x; cd x; tar -xzf ../s.tgz; {damage}; tar -czf ../bad.tgz .")).exits(0);
        world.refuses("snapshot import bad.tgz --name bad", 1, cause);
    }
    world.ok("config set import.max_members 2");
    world.refuses("snapshot import s.tgz --name big", 1, "import.max_members");
    assert_eq!(
        (snapshot(&world.store.join("blobs")), column(&world.json("snapshot list"), "name")),
        (store, vec!["s".into()])
    );
}

#[test]
fn a_curators_backup_keeps_its_only_category_and_restores_into_a_chosen_root() {
    let world = World::with(&["ops/web"]);
    let files = world.files();
    world
        .shell(
            "mkdir 2026-12-01T10-00-00Z; tar -C skills -czf 2026-12-01T10-00-00Z/skills.tar.gz ops; rm -r skills/ops",
        )
        .exits(0);
    world.ok("snapshot import 2026-12-01T10-00-00Z/skills.tar.gz");
    world.refuses("snapshot restore 2026-12-01T10-00-00Z -y", 1, "--root NAME");
    world.ok("snapshot restore 2026-12-01T10-00-00Z --root skills -y");
    assert_eq!((world.files(), world.read("ops/web/SKILL.md")), (files, manifest("ops/web")));
}

#[test]
#[ignore = "needs files written by Mirage"]
fn interoperates_with_mirages_tars() {
    for release in ["0.0.3", "0.0.7"] {
        let world = World::with(&[]);
        world.ok(&format!("snapshot import {}/mirage-{release}.tar --name theirs", fixtures().display()));
        world
            .shell("skledger snapshot export theirs ours.tar --format mirage; skledger snapshot import ours.tar")
            .exits(0);
        let [theirs, ours] = ["theirs", "ours"].map(|name| {
            world.ok(&format!("snapshot restore {name} --into {name}"));
            let mut shown = world.json(&format!("snapshot show {name}"));
            let kept = ["sessions", "fingerprints", "cache", "history"].map(|key| shown["metadata"][key].take());
            (snapshot(&world.home.join(name)), kept, shown["attachments"].take())
        });
        assert_eq!(theirs, ours);
        assert_eq!(fs::read(world.home.join("ours/m/sub/é.bin")).unwrap(), [0, 1, 0xfe, 0xff]);
        assert!(world.home.join("ours/m/emptydir").is_dir() && !world.home.join("ours/root/m").exists());
    }
}
