//! A plan that is carried out after things have changed destroys nothing that it did not show.

use futures::executor::block_on;
use skledger::{ErrorKind, RedactRequest, SnapshotExportRequest, UndoRequest, Who};

use super::{SECRET, bucket, open};
use crate::world::{World, manifest, put};

#[test]
fn a_plan_that_has_gone_stale_changes_nothing() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "spoilt");
    let id = world.record();
    let ledger = open(&world);
    block_on(async {
        let mut request = UndoRequest::entries([id]);
        let undo = ledger.plan(request.clone()).await.unwrap();
        world.write("foo/SKILL.md", "mended by hand");
        request.options.expected_plan = Some(undo.report.plan.fingerprint());
        assert_eq!(ledger.plan(request).await.unwrap_err().kind(), ErrorKind::StalePlan);
        assert_eq!(undo.carry_out().await.unwrap_err().kind(), ErrorKind::StalePlan);
        assert_eq!(world.read("foo/SKILL.md"), "mended by hand");

        ledger.set_remote(bucket(&world)).await.unwrap();
        ledger.sync().await.unwrap();
        let offload = ledger.plan_offload().await.unwrap();
        world.shell("cp -a bucket sound; find bucket/blobs -type f -exec truncate -s 1 {} +").exits(0);
        assert_eq!(offload.carry_out().await.unwrap_err().kind(), ErrorKind::StalePlan);
        world.shell("rm -r bucket; mv sound bucket").exits(0);

        let offload = ledger.plan_offload().await.unwrap();
        ledger.unset_remote().await.unwrap();
        assert_eq!(offload.carry_out().await.unwrap_err().kind(), ErrorKind::NoRemote);
        assert!(world.blob(manifest("foo")).exists());
    });
}

#[test]
fn a_planned_file_never_replaces_one_that_was_written_after_the_plan() {
    let world = World::with(&["foo"]);
    world.ok("snapshot create s");
    let file = world.home.join("s.tgz");
    for written_meanwhile in ["a new file", "and a change to it"] {
        let plan = block_on(open(&world).plan_snapshot_export(SnapshotExportRequest::new("s", &file))).unwrap();
        put(&file, written_meanwhile);
        assert_eq!(block_on(plan.carry_out()).unwrap_err().kind(), ErrorKind::StalePlan);
        assert_eq!(world.read("../s.tgz"), written_meanwhile);
    }
}

#[test]
fn a_hook_install_that_stops_halfway_names_the_files_that_it_has_edited() {
    let world = World::with(&["foo"]);
    put(&world.home.join(".claude/settings.json"), "{}");
    put(&world.home.join(".gemini/settings.json"), "{}");
    let plan = block_on(open(&world).plan_hook_install(None, "/bin/skledger".as_ref())).unwrap();
    put(&world.home.join(".gemini/settings.json"), r#"{"theme": "dark"}"#);
    let error = block_on(plan.carry_out()).unwrap_err().to_string();
    assert!(error.starts_with("edited ") && error.contains(".claude/settings.json, and then failed: "), "{error}");
    assert_eq!(world.read("../.gemini/settings.json"), r#"{"theme": "dark"}"#);
}

#[test]
fn nothing_is_offloaded_to_a_remote_that_is_unset_while_the_offload_runs() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "spoilt");
    world.shell("skledger record; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    // The warning about an unknown key comes just after the call has read the config.
    world.shell("sed -i '1i colour = true' store/config.toml").exits(0);
    let config = world.store.join("config.toml");
    let ledger = open(&world).with_observer(move |_| {
        let text = std::fs::read_to_string(&config).unwrap();
        put(&config, text.replace("url =", "# url ="));
    });
    assert_eq!(block_on(ledger.offload()).unwrap_err().kind(), ErrorKind::StalePlan);
    assert!(world.blob(manifest("foo")).exists());
}

#[test]
fn a_redaction_is_stale_once_another_version_holds_the_text() {
    let world = World::with(&["foo"]);
    let ledger = open(&world);
    let carry_out_after_recording = |text: &str| {
        let plan = block_on(ledger.plan_redact(RedactRequest::Containing(SECRET.into()))).unwrap();
        world.write("foo/notes.md", text);
        world.record();
        block_on(plan.carry_out(Who::user()))
    };
    world.write("foo/notes.md", SECRET);
    world.record();
    assert_eq!(carry_out_after_recording(&format!("{SECRET} again")).unwrap_err().kind(), ErrorKind::StalePlan);
    assert_eq!(carry_out_after_recording("clean").unwrap().blobs.len(), 2);
}

#[test]
fn a_redaction_that_found_nothing_stored_is_stale_once_the_text_is_recorded() {
    let world = World::with(&["foo"]);
    world.write("foo/notes.md", SECRET);
    let plan = block_on(open(&world).plan_redact(RedactRequest::Containing(SECRET.into()))).unwrap();
    world.record();
    assert_eq!(block_on(plan.carry_out(Who::user())).unwrap_err().kind(), ErrorKind::StalePlan);
}

#[test]
fn an_offload_and_a_change_of_the_remote_wait_for_each_other() {
    let world = World::with(&["foo"]);
    block_on(open(&world).set_remote(bucket(&world))).unwrap();
    world.ok("sync");
    world.ok("config set lock_timeout 0");
    let lock = ledger_fs::Store::open(&world.store).unwrap().lock("remote").unwrap();
    for line in ["gc --offload -y", "remote unset", "remote set file:///dev/null/bucket"] {
        assert_eq!(world.run(&format!("--json {line}")).exits(1).json()["code"], "locked");
    }
    drop(lock);
    world.ok("gc --offload -y");
}
