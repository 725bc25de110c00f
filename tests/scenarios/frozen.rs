//! What a release wrote opens, whole, in every later one. Nothing in `tests/frozen/v1` may ever change.

use std::collections::BTreeSet;

use serde_json::json;

use crate::manual::shell_blocks;
use crate::trust::level;
use crate::world::{World, column, project, snapshot};

const ACTIONS: &str = "approve archive baseline block check create delete discard edit import learn move patch pull purge \
    quarantine redact remove_file repair restore rollback snapshot snapshot_delete unblock write_file";

/// The store and the bucket, with the roots written by nothing but `jq` and `cp`.
fn thawed() -> World {
    let mut world = World::empty();
    world.root = world.home.join("main");
    let script = shell_blocks("docs/format.md").pop().unwrap();
    let roots = [("main", "main"), ("skills", "hermes/skills")].map(|(root, place)| {
        format!(
            "(cd store; {})",
            script.replace("root=claude", &format!("root={root}")).replace("/tmp/recovered", &format!("$HOME/{place}"))
        )
    });
    let copy = format!(
        r#"cp -R {}/. .; sed -i "s|/HOME|$HOME|" store/config.toml store/sync.json"#,
        project("tests/frozen/v1").display()
    );
    world.shell(&format!("{copy}; {}", roots.join("; "))).exits(0);
    world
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
