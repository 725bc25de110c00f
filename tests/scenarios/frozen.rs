//! What a release wrote opens, whole, in every later one. Nothing in `tests/frozen/v1` or `v2` may ever change.

use std::collections::BTreeSet;

use serde_json::json;

use crate::manual::shell_blocks;
use crate::trust::level;
use crate::world::{World, column, project, snapshot};

const ACTIONS: &str = "approve archive baseline block check create delete discard edit import learn move patch pull purge \
    quarantine redact remove_file repair restore rollback snapshot snapshot_delete unblock write_file";

/// Copies a frozen folder to the home, and writes each root to its place with nothing but `jq` and `cp`.
fn thaw(folder: &str, roots: &[(&str, &str)]) -> World {
    let mut world = World::empty();
    world.root = world.home.join("main");
    let copy = format!(r#"cp -R {}/. .; sed -i "s|/HOME|$HOME|" store/*.toml store/*.json"#, project(folder).display());
    world.shell(&copy).exits(0);
    let script = shell_blocks("docs/format.md").pop().unwrap();
    for (root, place) in roots {
        let script =
            script.replace("root=claude", &format!("root={root}")).replace("/tmp/recovered", &format!("$HOME/{place}"));
        world.shell(&format!("cd store; {script}")).exits(0);
    }
    world
}

/// The store and the bucket of format 1.
fn thawed() -> World {
    thaw("tests/frozen/v1", &[("main", "main"), ("skills", "hermes/skills")])
}

#[test]
fn a_version_1_store_opens_verifies_and_rolls_back() {
    let world = thawed();
    world.assert_settled();
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(column(&world.json("log -n 0"), "action"))).join(" "), ACTIONS);
    let one_file = shell_blocks("docs/format.md").remove(0).replace("devops/log-rotation", "untouched");
    world.shell(&format!("cd store; {one_file} cmp SKILL.md ../main/untouched/SKILL.md; rm SKILL.md")).exits(0);
    world.ok("log -n 0 -p").prints("+More.");
    let levels = ["kept", "imported", "odd", "held", "drafts:tea"].map(|skill| level(&world, skill));
    assert_eq!(levels, ["trusted", "trusted", "quarantined", "quarantined", "quarantined"]);
    assert_eq!(world.json("snapshot show good")["metadata"], json!({"pins": 1}));
    world.ok("trust approve kept --require-check -y");
    world.ok("snapshot import snapshot.tar.gz --name file");
    assert_eq!(world.json("diff good file"), json!([]));

    for line in [
        "undo --session edit",
        "undo row",
        "restore early",
        "restore made",
        "trust approve held",
        "trust approve drafts:tea --root main",
    ] {
        world.ok(&format!("{line} -y"));
    }
    assert!(!world.read("kept/SKILL.md").contains("More.") && !world.has("../hermes/skills/imported"));
    assert!(
        ["early", "made", "held", "tea", "untouched"].iter().all(|skill| world.has(&format!("{skill}/SKILL.md")))
            && world.has("made/left")
    );
    world.ok("snapshot restore good -y");
    world.ok("status --against good --exit-code");
    world.ok("sync");
    world.assert_settled();
}

#[test]
fn a_version_1_bucket_verifies_and_gives_back_its_hosts_and_releases() {
    let world = thawed();
    world.ok("verify --remote");
    assert_eq!(column(&world.json("fleet"), "host"), ["new", "old"]);
    assert_eq!(column(&world.json("bundle list"), "current"), ["true", "false"]);
    world.remove("odd/.env");
    for host in ["new", "old"] {
        world.ok(&format!(
            "--store {host}-store recover file://{}/bucket --host {host} --into {host}",
            world.home.display()
        ));
        assert_eq!(snapshot(&world.home.join(host).join("main")), world.files());
        world.ok(&format!("--store {host}-store undo --session edit -y"));
    }
    world.ok("bundle pull team@2 -y");
    assert!(world.read("shared/SKILL.md").ends_with("Bad.\n"));
}

#[test]
fn a_version_1_store_is_packed_only_once_its_user_asks_and_goes_back_to_format_1() {
    let world = thawed();
    let config = || std::fs::read_to_string(world.store.join("config.toml")).unwrap();
    let original = config();
    world.ok("status").prints("config set pack true");
    assert_eq!(world.json("gc -y")["packed_blobs"], 0);
    let blobs =
        snapshot(&world.store.join("blobs")).into_keys().filter(|path| path.as_os_str().len() > 2).collect::<Vec<_>>();
    let history = world.ok("log -n 0 -p").out;

    world.ok("config set pack true").warns("will take the store to format 2");
    assert!(config().contains("format = 1"));
    world.ok("gc").prints("Packed").warns("now of format 2");
    assert!(config().contains("format = 2"));
    world.assert_settled();
    assert_eq!(world.ok("log -n 0 -p").out, history);

    world.ok("gc --unpack").prints("is of format 1");
    assert_eq!(config(), original);
    assert!(blobs.iter().all(|blob| snapshot(&world.store.join("blobs")).contains_key(blob)));
    world.assert_settled();
}

#[test]
fn a_version_2_store_opens_verifies_and_gives_back_its_packed_versions() {
    let world = thaw("tests/frozen/v2", &[("main", "main"), ("AGENTS.md", "."), ("app-claude", "app/.claude/skills")]);
    world.assert_settled();
    assert_eq!(column(&world.json("root list"), "name").len(), 3);
    let numbers = |first: usize| (first..=999).map(|number| format!("{number}\n")).collect::<String>();
    for version in (1..=20).filter(|version| *version != 3) {
        let id = &column(&world.json(&format!("log --session v{version}")), "id")[0];
        assert!(world.ok(&format!("cat edited numbers --at {id}")).out == numbers(version), "version {version}");
    }
    let digest = ledger_core::Digest::of(numbers(16)).to_string();
    assert!(crate::packs::by_the_recipe(&world, &digest) == numbers(16).as_bytes());

    for line in ["undo --session large", "undo --session wordy", "undo --session v20", "restore deleted", "gc"] {
        world.ok(&format!("{line} -y"));
    }
    assert_eq!(world.read("edited/large").len(), 17 << 20);
    assert_eq!(world.read("../AGENTS.md"), "Be brief.\n");
    assert!(world.read("edited/numbers") == numbers(19) && world.has("deleted/SKILL.md"));
    world.assert_settled();
}
