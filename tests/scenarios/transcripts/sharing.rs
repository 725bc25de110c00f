//! The bucket, snapshots, bundles and Hermes' ledger.

use insta::assert_snapshot;

use super::Transcript;
use crate::world::put;

#[test]
fn remote_sync_fleet_and_recover() {
    let t = Transcript::tracking(&["foo", "bar"]);
    t.world.write("foo/.env", "KEY=1\n");
    t.world.record();
    t.run(&[
        "skledger sync",
        "skledger remote set file://$HOME/bucket",
        "skledger sync",
        "skledger sync",
        "skledger status",
        "skledger --store new recover file://$HOME/bucket --into again",
        "skledger --store new recover file://$HOME/bucket --host laptop --into again 2>&1 | sed 's/on as .*/on as NEW./'",
        "skledger --store new config set host desk; rm -r again/bar; skledger --store new record",
        "skledger --store new sync",
        "skledger fleet",
        "skledger log --host desk -n 1",
        "skledger verify --remote",
        "skledger gc --offload -y",
        "skledger gc --remote --trim -y",
        "skledger remote unset",
    ]);
    assert_snapshot!(t.finish());
}

#[test]
fn snapshots() {
    let t = Transcript::tracking(&["foo", "bar"]);
    put(&t.world.home.join("pins.json"), r#"{"model": "small"}"#);
    t.rewrite("foo", "Good.");
    t.run(&[
        "skledger snapshot list",
        "skledger snapshot create good --meta pins.json --attach pins.json",
        "skledger snapshot show good",
        "skledger snapshot show good --attachment pins.json -o copy.json; cat copy.json; echo",
    ]);
    t.rewrite("foo", "Bad.");
    t.run(&[
        "skledger status --against good --exit-code",
        "skledger snapshot diff good",
        "skledger snapshot restore good -y",
        "skledger snapshot restore good --into look",
        "skledger snapshot export good good.tar.gz",
        "skledger snapshot import good.tar.gz --name again",
        "skledger snapshot delete good -y",
        "skledger snapshot list",
    ]);
    assert_snapshot!(t.finish());
}

#[test]
fn bundles() {
    let t = Transcript::tracking(&["foo"]);
    t.world.add_skill("../team/deploy");
    t.world.write("../team/deploy/.env", "KEY=1\n");
    t.run(&[
        "skledger bundle list",
        "skledger bundle pack team -o team.tar.gz",
        "skledger bundle publish team.tar.gz --name team",
        "skledger bundle publish team.tar.gz --name team",
        "skledger bundle pull team -y",
        "echo More. >> team/deploy/SKILL.md; skledger bundle publish team --name team",
        "skledger bundle revert team",
        "skledger bundle list",
        "ls \"$(skledger bundle load team)\"",
        "skledger bundle evict team",
    ]);
    assert_snapshot!(t.finish());
}

#[test]
fn hermes_export_and_import() {
    let t = Transcript::tracking(&["foo"]);
    t.rewrite("foo", "Edited.");
    t.world.record();
    t.run(&[
        "mkdir hermes; cp -r skills hermes; skledger export hermes hermes",
        "skledger --store new import hermes hermes",
        "skledger --store new log",
    ]);
    assert_snapshot!(t.finish());
}
